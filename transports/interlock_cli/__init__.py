"""The `interlock` command."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.settings import Assembly

INTERLOCK_API = 1


@hookimpl
def interlock_transport(name: str, assembly: "Assembly") -> Callable[[Sequence[str]], int] | None:
    if name != "cli":
        return None
    from interlock_cli.app import main

    return partial(main, assembly=assembly)


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"demo": "interlock_cli.demo:demo"}

"""The `interlock` command."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.plane import Plane
    from interlock.screen import Screen
    from interlock.settings import Assembly

INTERLOCK_API = 1


@hookimpl
def interlock_transport(name: str, assembly: "Assembly") -> Callable[[Sequence[str]], int] | None:
    if name != "cli":
        return None
    from interlock_cli.app import main

    return partial(main, assembly=assembly)


@hookimpl(optionalhook=True)
def interlock_command_line(
    plane: "Plane", argv: Sequence[str], environ: Mapping[str, str], screen: "Screen"
) -> tuple[int, bytes, bytes] | None:
    from interlock_cli.served import answer

    return answer(plane, argv, environ, screen)


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"demo": "interlock_cli.demo:demo"}

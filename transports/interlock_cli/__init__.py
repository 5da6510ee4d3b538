"""The `interlock` command."""

from collections.abc import Callable, Sequence

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_transport(name: str) -> Callable[[Sequence[str]], int] | None:
    if name != "cli":
        return None
    from interlock_cli.app import main

    return main


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"demo": "interlock_cli.demo:demo"}

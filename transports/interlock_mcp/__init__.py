"""`interlock-mcp`: every operation as an MCP tool or resource, over stdio."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.settings import Assembly

INTERLOCK_API = 1


@hookimpl
def interlock_transport(name: str, assembly: "Assembly") -> Callable[[Sequence[str]], int] | None:
    if name != "mcp":
        return None
    from interlock_mcp.command import main

    return lambda argv: main(argv, assembly)

"""`interlock-mcp`: every operation as an MCP tool or resource, over stdio."""

from collections.abc import Callable, Sequence

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_transport(name: str) -> Callable[[Sequence[str]], int] | None:
    if name != "mcp":
        return None
    from interlock_mcp.command import main

    return main

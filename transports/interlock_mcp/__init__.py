"""`interlock-mcp`: every operation as an MCP tool or resource, over stdio."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from pathlib import Path

    from interlock.plane import Plane
    from interlock.settings import Assembly
    from interlock.store import Store

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_current_intent(self, plane: "Plane") -> str | None:
        """The intent of the agent that works in the plane's worktree; None if you know of none."""

    @hookspec(firstresult=True)
    def interlock_caller_folder(self, plane: "Plane", meta: Mapping[str, object]) -> "Path | None":
        """The worktree that a tool call with this `_meta` comes from; None for the server's own."""

    @hookspec
    def interlock_news(self, plane: "Plane", intent_id: str, paths: Sequence[str]) -> Sequence[str] | None:
        """Short lines for an agent's next hook reply or tool result; `paths` are the files it just edited.

        Runs outside any transaction on every such call, so it must be quick, and say each thing once.
        """

    @hookspec
    def interlock_unread(self, plane: "Plane", agent: str) -> Sequence[str] | None:
        """A line for each kind of thing that waits for an agent, on every tool result. It changes nothing."""

    @hookspec
    def interlock_other_stores(self, plane: "Plane") -> "Sequence[Store] | None":
        """The stores besides the plane's own that your resources read, once a client subscribes to any."""


@hookimpl
def interlock_transport(name: str, assembly: "Assembly") -> Callable[[Sequence[str]], int] | None:
    if name != "mcp":
        return None
    from interlock_mcp.command import main

    return lambda argv: main(argv, assembly)

"""Shared memory, signals and a whiteboard for the agents of a repository."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock.plane import Plane
    from interlock.store import Store, Tx

INTERLOCK_API = 1

_VERBS = {
    "learning": ("learn", "forget"),
    "search": ("recall", "memories"),
    "graph": ("knowledge-graph",),
    "constitution": ("who-am-i", "constitution"),
    "signals": ("signal", "read-signals", "ack-signals"),
    "agents": ("list-agents",),
    "whiteboard": ("write-whiteboard", "read-whiteboard", "whiteboard"),
    "waiting": ("wait",),
}


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_current_intent(self, plane: "Plane") -> str | None:
        """The intent of the agent that works in the plane's worktree; None if you know of none."""

    @hookspec
    def interlock_tasks(self, tx: "Tx", intent_ids: Sequence[str]) -> Mapping[str, str] | None:
        """What these agents are doing, where you know it and their intents do not say. It is only shown.

        Runs inside a read transaction.
        """


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        verb: f"interlock_memory.{module}:{verb.replace('-', '_')}"
        for module, verbs in _VERBS.items()
        for verb in verbs
    }


@hookimpl
def interlock_news(plane: "Plane", intent_id: str, paths: Sequence[str]) -> list[str]:
    from interlock_memory.news import news

    return news(plane, intent_id, paths)


@hookimpl
def interlock_unread(plane: "Plane", agent: str) -> list[str]:
    from interlock_memory.news import reminders

    return reminders(plane, agent)


@hookimpl
def interlock_other_stores(plane: "Plane") -> list["Store"]:
    from interlock_memory.storage import Scope, store_of

    return [store_of(plane, Scope.USER)]

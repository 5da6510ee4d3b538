"""The verbs that people run on agents, and the entry of the agents' hooks.

hook.py   a host's payload becomes an `events.Event`, which `decide.py` answers.
log/      `interlock log`
status/   `interlock status`
sync/     `interlock sync`
upkeep/   `init`, `clean`, `doctor` and `uninstall`
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from pathlib import Path

    from interlock import Plane

INTERLOCK_API = 1


class Hookspecs:
    @hookspec
    def interlock_news(self, plane: "Plane", intent_id: str, paths: Sequence[str]) -> Sequence[str] | None:
        """Short lines for an agent's next hook reply or tool result; `paths` are the files it just edited.

        Runs outside any transaction on every such call, so it must be quick, and say each thing once.
        """

    @hookspec
    def interlock_before_sync(self, plane: "Plane", before: str, after: str, head: str) -> None:
        """A sync is about to take the plane's worktree from one snapshot to another, and HEAD to `head`.

        Runs outside any transaction. Raise an InterlockError to refuse it, with nothing changed.
        """


@hookimpl(optionalhook=True)
def interlock_caller_folder(plane: "Plane", meta: Mapping[str, object]) -> "Path | None":
    from interlock_agents.mcp_calls import worktree_of_call

    return worktree_of_call(plane, meta)


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "init": "interlock_agents.upkeep.init:init",
        "start": "interlock_agents.start:start",
        "status": "interlock_agents.status.verb:status",
        "sync": "interlock_agents.sync:sync",
        "log": "interlock_agents.log:log",
        "comment": "interlock_agents.comment:comment",
        "undo": "interlock_agents.undo:undo",
        "env": "interlock_agents.env:env",
        "hold": "interlock_agents.hold:hold",
        "clean": "interlock_agents.upkeep.clean:clean",
        "doctor": "interlock_agents.upkeep.doctor:doctor",
        "uninstall": "interlock_agents.upkeep.uninstall:uninstall",
        "equip": "interlock_agents.upkeep.equip:equip",
        "check-commit": "interlock_agents.precommit:check_commit",
        "hook": "interlock_agents.hook:hook",
    }

"""The broker: a server that reads and writes a worktree on behalf of a worker that cannot reach it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_admit_edit(
        self, plane: "Plane", intent_id: str, files: Mapping[str, bytes | None]
    ) -> str | None:
        """A reason of your own why the broker may not write these files. None deletes a file."""

    @hookspec(firstresult=True)
    def interlock_current_intent(self, plane: "Plane") -> str | None:
        """The intent of the agent that works in the plane's worktree; None if you know of none."""

    @hookspec
    def interlock_news(self, plane: "Plane", intent_id: str, paths: Sequence[str]) -> Sequence[str] | None:
        """Short lines for an agent's next hook reply or tool result; `paths` are the files it just edited.

        Runs outside any transaction on every such call, so it must be quick, and say each thing once.
        """


@hookimpl
def interlock_operations() -> dict[str, str]:
    verbs = ("broker-serve", "broker-call", "broker-run")
    return {verb: f"interlock_broker.verbs:{verb.replace('-', '_')}" for verb in verbs}


@hookimpl
def interlock_before_sync(plane: "Plane", before: str, after: str, head: str) -> None:
    from interlock_broker.lease import home
    from interlock_git.repo import repo_of

    if home(repo_of(plane)).exists():  # most worktrees never had a broker
        from interlock_broker.syncing import before_sync

        before_sync(plane, before, after, head)

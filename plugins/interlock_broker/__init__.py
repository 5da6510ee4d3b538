"""The broker: a server that reads and writes a worktree on behalf of a worker that cannot reach it."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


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

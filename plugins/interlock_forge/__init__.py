"""Pull requests: push tested work to a forge, such as GitHub, and follow its review."""

from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock import Plane
    from interlock_forge.forge import Forge
    from interlock_land.request import Options
    from interlock_land.watch.runs import Answer, Sending

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_forge(self, plane: "Plane", url: str) -> "Forge | None":
        """The forge that holds the remote at `url`, or None if it is not yours. Runs before `pr` pushes."""

    @hookspec
    def interlock_before_sync(self, plane: "Plane", before: str, after: str, head: str) -> None:
        """As for `sync`. Runs before a reviewer's commit is brought into the plane's worktree."""


@hookimpl(trylast=True)
def interlock_forge(plane: "Plane", url: str) -> "Forge | None":
    from interlock_forge.clients.hosts import forge_at

    return forge_at(plane, url)


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"pr": "interlock_forge.pr:pr"}


@hookimpl
def interlock_propose_commit(
    plane: "Plane", target: str, branch: str, commit: str, title: str, body: str
) -> str:
    from interlock_forge.one_commit import propose_commit

    return propose_commit(plane, target, branch, commit, title, body)


@hookimpl
def interlock_follow_requests(plane: "Plane", options: "Options", how: "Sending") -> "Answer":
    from interlock_forge.follow import follow

    return follow(plane, options, how)

"""The work that an event saved, and the command that restores it."""

import shlex
from collections.abc import Iterator

import attrs

from interlock import Plane
from interlock.audit import Event
from interlock_git.repo import Repo
from interlock_work.branch import staged_backups


@attrs.frozen
class Saved:
    what: str
    commit: str
    restore: str  # a shell command. It makes a new worktree, so it overwrites nothing.


@attrs.define
class SavedWork:
    plane: Plane
    _staged: dict[str, dict[str, str]] = attrs.Factory(dict)  # by agent

    def by(self, event: Event) -> tuple[Saved, ...]:
        """Only what this clone still has."""
        if not isinstance(repo := self.plane.repository, Repo):
            return ()
        found = ((what, repo.resolve(revision or "")) for what, revision in self._revisions(repo, event))
        return tuple(Saved(what, commit, _command(repo, commit)) for what, commit in found if commit)

    def _revisions(self, repo: Repo, event: Event) -> Iterator[tuple[str, str | None]]:
        found, name = event.payload_json, event.intent_id or ""
        if event.event_type == "agent_removed" and found.get("saved_at"):
            yield "its work", found["saved_at"]
        elif event.event_type == "staged_saved":
            yield "what was staged", found.get("saved")
        elif event.event_type == "agent_synced" and (before := found.get("before")) != found.get("after"):
            # A branch keeps its commits through a sync, unless that backs work out.
            if before != found.get("head") or None in found.get("holds", {}).values():
                yield "its files before", before
            if name not in self._staged:
                self._staged[name] = staged_backups(repo, name)
            if staged := self._staged[name].get(str(before)):
                yield "what was staged", staged


def _command(repo: Repo, commit: str) -> str:
    folder = f"{repo.main_root}.restored/{commit[:7]}"
    return shlex.join(["git", "worktree", "add", "--detach", folder, commit[:12]])

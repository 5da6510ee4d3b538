"""What one change of a file touches: its lines and its symbols."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import attrs

from interlock import Plane
from interlock.model.changes import Change
from interlock_agents.merging.large_files import abridged
from interlock_agents.state.work import Unreadable, Work, content_of
from interlock_git.repo import Repo
from interlock_git.trees import Entry
from interlock_verify.changes import FileChange, file_change


@attrs.frozen
class Rewrite:
    """One file, from its entry in a commit to another."""

    plane: Plane = attrs.field(eq=False)
    repo: Repo
    path: str
    commit: str = attrs.field(eq=False)
    old: Entry | None
    new: Entry | None

    def whole(self) -> FileChange:
        kind: Literal["added", "deleted", "modified"]
        kind = "added" if self.old is None else "deleted" if self.new is None else "modified"
        return FileChange(self.path, self.commit, kind)

    def texts(self) -> tuple[bytes | None, bytes | None]:
        """Both contents, abridged. None is no file, or one with no text of its own."""
        old, new = (content_of(self.repo, e) if e and e.regular else None for e in (self.old, self.new))
        if old and new:
            old, new = abridged(self.plane, self.path, old, new)
        return old, new

    def exact(self) -> FileChange:
        return attrs.evolve(_exact(self), base_commit=self.commit)


@lru_cache(maxsize=512)
def _exact(rewrite: Rewrite) -> FileChange:
    ends = [entry for entry in (rewrite.old, rewrite.new) if entry]
    if not all(entry.regular for entry in ends):
        return rewrite.whole()
    old, new = (content_of(rewrite.repo, entry) for entry in (rewrite.old, rewrite.new))
    change = file_change(rewrite.plane, rewrite.path, "", old, new)
    return attrs.evolve(change, mode_changed=ends[0].mode != ends[-1].mode)


def own_rewrites(work: Work, edit: Mapping[str, Entry | None]) -> list[Rewrite]:
    """The files that differ from what the agent took from the target and its producers."""
    start = work.standing.foundation
    rewrites = (
        Rewrite(work.plane, work.repo.main, p, start, work.entry(start, p), e) for p, e in edit.items()
    )
    return [rewrite for rewrite in rewrites if rewrite.old != rewrite.new]


def plain(change: FileChange) -> Change:
    return Change(change.path, change.base_commit, change.kind, change.hunks)


@lru_cache(maxsize=2048)
def _symbols(rewrite: Rewrite) -> frozenset[str]:
    change = file_change(rewrite.plane, rewrite.path, "", *rewrite.texts())
    return frozenset(name for hunk in change.hunks for name in hunk.symbols if name)


def symbols_changed(work: Work, path: str, old: Entry | None, new: Entry | None) -> frozenset[str]:
    if old != new and work.plane.extractor(path):
        with suppress(Unreadable):
            return _symbols(Rewrite(work.plane, work.repo.main, path, "", old, new))
    return frozenset()

"""Whether the target has taken a landing out again, by `undo` or in any other way."""

from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock.tables import Table
from interlock_git.history import changed_paths
from interlock_git.repo import repo_of
from interlock_merge.trees import changes_between
from interlock_work.agents import Landed
from interlock_work.content import Log, first_with_change

Change = tuple[str, str]  # from one commit to another


@attrs.frozen
class Undo:
    """The commit that `undo` last wrote for a worker. It counts only once the target has its change.

    That change is not always the landing's in reverse: if ann and bob both added an import, it stays.
    """

    name: str
    landings: tuple[Landed, ...]  # what it takes out, as the agent's row has them
    before: str  # the target's tip then
    after: str
    evidence_path: str = ""
    synced: str = ""  # the same revert, as a child of the target's commit that the agent had last synced to
    finished: bool = False  # the work has been given back, and the event logged


UNDOS = Table("work.undos", Undo, key=lambda undo: (undo.name,))


def _last_to_make(plane: Plane, log: Log, forms: Sequence[Change], by: str | None = None) -> str | None:
    """The commit that made a change in any of its forms, unless a later one reversed it.

    `by` made it before `log` starts.
    """
    while True:
        found = (first_with_change(plane, log, *(form[::-1] if by else form)) for form in forms)
        if (position := min((each for each in found if each is not None), default=None)) is None:
            return by
        log, by = log[position + 1 :], None if by else log[position][0]


def reverted_by(plane: Plane, landed: Landed, log: Log) -> str | None:
    """The commit that took a landing out, unless a later one put it back."""
    change = (landed.after, landed.before)
    if log and log[0][0] == landed.commit:  # as `git merge -s ours` does, it may have left the change out
        log = [(landed.commit, frozenset(changes_between(repo_of(plane).main, *change))), *log[1:]]
    return _last_to_make(plane, log, [change])


def undone_by(plane: Plane, undo: Undo, landed: Landed, tip: str) -> str | None:
    """The undo's commit or the target's copy of it, unless the target lacks that or has the work again."""
    repo = repo_of(plane).main
    if not all(map(repo.has_object, (undo.before, undo.after))):
        return None
    by = undo.after if repo.is_ancestor(undo.after, tip) else None
    log = changed_paths(repo, by or undo.before, tip)
    return _last_to_make(plane, log, [(undo.before, undo.after), (landed.after, landed.before)], by)

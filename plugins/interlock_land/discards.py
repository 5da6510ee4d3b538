"""Telling a worktree that was tidied from one whose agent means to undo something.

Work that is in the files but not in HEAD is a parent of each snapshot. After `git stash`, `git restore .`,
`git clean` or a change of branch it is no longer in the files, and such a snapshot would undo it.
"""

import os
import posixpath
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING

from interlock_git.index import last_matched
from interlock_git.reflog import HeadMove, moves_since
from interlock_git.repo import Repo
from interlock_git.text import LineChange
from interlock_git.trees import Delta, Entry, diff, hunks, touched_since

if TYPE_CHECKING:
    from interlock_land.agents import Agent


class Fate(Enum):
    """What has become of the work that an agent last landed."""

    KEPT = auto()  # the files go on from it, so whatever they now lack was taken back on purpose
    TIDIED = auto()  # git's log shows that git took it away
    UNCLEAR = auto()  # it is gone as after `git restore .` or `git clean`, which edits can look like


def carried_is_gone(worktree: Repo, commit: str, head: str, tree: str, undone: Container[str]) -> bool:
    """Whether all that other people's `commit` changed, or all that it added, is gone, and not by edits."""
    fork = worktree.merge_base(head, commit)
    if fork is None or fork == commit:
        return fork is None
    theirs = diff(worktree, fork, commit)
    swept = _unmeant(_swept(worktree, fork, theirs, commit, head, tree), commit, undone)
    return swept or _is_restored(worktree, fork, theirs, commit, tree, undone)


def swept_from(worktree: Repo, commit: str, head: str, tree: str, undone: Container[str]) -> set[str]:
    """The files that `commit` added, if they are gone, and not by edits, while the rest of it is there."""
    if (fork := worktree.merge_base(head, commit)) is None or fork == commit:
        return set()
    theirs = diff(worktree, fork, commit)
    swept = {p for p in _swept(worktree, fork, theirs, commit, head, tree) if _unmeant([p], commit, undone)}
    return swept if swept and not _is_restored(worktree, fork, theirs, commit, tree, undone) else set()


def _is_restored(
    worktree: Repo, fork: str, theirs: Sequence[Delta], commit: str, tree: str, undone: Container[str]
) -> bool:
    # Tidying leaves new files behind unless it is asked not to.
    telling = {delta.path for delta in theirs if delta.old} or {delta.path for delta in theirs}
    return _unmeant(telling, commit, undone) and telling.isdisjoint(
        delta.path for delta in diff(worktree, fork, tree)
    )


def _unmeant(paths: Iterable[str], commit: str, undone: Container[str]) -> bool:
    """Whether a commit's change to one of these paths was taken back by anything but an admitted edit."""
    return any(f"{commit}:{path}" not in undone for path in paths)


def fate_of_landed(worktree: Repo, agent: "Agent", head: str, tree: str) -> Fate:
    landed, old_head = agent.landed, agent.landed_head
    if landed is None or old_head is None or worktree.is_ancestor(landed, head):
        return Fate.KEPT
    moves = moves_since(worktree, agent.landed_log, old_head)
    if not (worktree.is_ancestor(old_head, head) or _only_rewritten(worktree, moves, old_head, landed)):
        return Fate.TIDIED
    reset = any(move.command == "reset" for move in moves)
    uncommitted = diff(worktree, old_head, landed)
    tracked = {delta.path: delta.old for delta in uncommitted if delta.old}
    swept = _unmeant(_swept(worktree, old_head, uncommitted, landed, head, tree), landed, agent.undone)
    if _is_put_back(worktree, agent, tracked, head, tree, reset=reset) if tracked else swept:
        return Fate.TIDIED if reset else Fate.UNCLEAR
    return Fate.UNCLEAR if swept else Fate.KEPT


def _swept(worktree: Repo, start: str, work: Sequence[Delta], end: str, head: str, tree: str) -> set[str]:
    """The untracked files that `work`, from `start` to `end`, added, if they are gone as by `git clean`."""
    added = {delta.path for delta in work if delta.old is None}
    if not (gone := {path for path in added if not os.path.lexists(worktree.root / path)}):
        return set()
    renamed = [delta.renamed_from for delta in diff(worktree, end, tree, renames=True)]
    loose = added.difference(
        renamed, touched_since(worktree, start, head), last_matched(worktree, sorted(added))
    )
    gone &= loose
    # Without -d, it spares the folders that git does not know.
    folders = sorted({posixpath.dirname(path) for path in loose})
    found = worktree.objects([f"{head}:{folder and folder + '/'}" for folder in folders], contents=False)
    known = {folder for folder, item in zip(folders, found, strict=True) if item}
    return gone if gone in (loose, {path for path in loose if posixpath.dirname(path) in known}) else set()


def _is_put_back(
    worktree: Repo, agent: "Agent", tracked: Mapping[str, Entry], head: str, tree: str, *, reset: bool
) -> bool:
    """Whether git may have undone the landed edits to these files, which had those entries before."""
    landed, old_head = str(agent.landed), str(agent.landed_head)
    staged = last_matched(worktree, tracked)
    unstaged = {path: entry for path, (entry, _) in staged.items()} == tracked
    restored = unstaged and all(matched > agent.landed_at for _, matched in staged.values())
    if unstaged and not (restored or reset):
        return False
    # Where git may have put the files back, a new line in the place of a landed one need not be its heir.
    lacks = _nearer_the_start if restored or reset else _leaves_all_alone
    committed = worktree.commits_since(old_head, head)
    return all(lacks(worktree, old_head, landed, state, tracked) for state in (tree, *committed[::-1]))


def _only_rewritten(worktree: Repo, moves: Sequence[HeadMove], *before: str) -> bool:
    """Whether history changed and the files did not, as in an amend or a squash."""
    trees = {worktree.tree(commit) for commit in before}
    for move in reversed(moves):
        if worktree.resolve(move.commit) and worktree.tree(move.commit) in trees:
            return True
        if move.command != "commit":
            return False
    return bool(moves)


def _changes(worktree: Repo, old: str, new: str, paths: Container[str]) -> dict[str, list[LineChange]]:
    return hunks(worktree, old, new, [delta for delta in diff(worktree, old, new) if delta.path in paths])


def _nearer_the_start(worktree: Repo, start: str, landed: str, state: str, paths: Container[str]) -> bool:
    def lines_from(commit: str) -> int:  # a change without lines counts as one
        changes = _changes(worktree, commit, state, paths).values()
        return sum(sum(removed + added for _, removed, _, added in found) or 1 for found in changes)

    return lines_from(start) < lines_from(landed)


def _leaves_all_alone(worktree: Repo, start: str, landed: str, state: str, paths: Container[str]) -> bool:
    """Whether every place that the landed work changed is as it was at the start."""
    then, now = (_changes(worktree, start, end, paths) for end in (landed, state))
    return all(
        then[path] and now[path] and not any(_touch(one, other) for one in then[path] for other in now[path])
        for path in now
    )


def _touch(one: LineChange, other: LineChange) -> bool:
    return one[0] <= other[0] + other[1] and other[0] <= one[0] + one[1]

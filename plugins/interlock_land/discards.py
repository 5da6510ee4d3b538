"""Telling a worktree that was tidied from one whose agent means to undo something.

Work that is in the files but not in HEAD is a parent of each snapshot. After `git stash`, `git restore .` or
a change of branch it is no longer in the files, and such a snapshot would take it off the target too.
"""

import os
from collections.abc import Container

from interlock_git.index import Index
from interlock_git.repo import Repo
from interlock_git.trees import diff, hunks


def carried_is_gone(worktree: Repo, commit: str, head: str, tree: str, undone: Container[str]) -> bool:
    """Whether every file that other people's `commit` changed is back as it was, and not all by edits."""
    fork = worktree.merge_base(head, commit)
    if fork is None or fork == commit:
        return fork is None
    theirs = diff(worktree, fork, commit)
    # Tidying leaves new files behind unless it is asked not to.
    telling = {delta.path for delta in theirs if delta.old} or {delta.path for delta in theirs}
    meant = all(f"{commit}:{path}" in undone for path in telling)
    return not meant and telling.isdisjoint(delta.path for delta in diff(worktree, fork, tree))


def landed_is_gone(
    worktree: Repo, landed: str, old_head: str | None, since: float, head: str, tree: str
) -> bool:
    """Whether git, and not an edit, took away all the work that landed."""
    if old_head is None or worktree.is_ancestor(landed, head):
        return False
    if not worktree.is_ancestor(old_head, head):
        return True
    uncommitted = diff(worktree, old_head, landed)
    if tracked := {delta.path: delta.old for delta in uncommitted if delta.old}:
        index = Index(worktree)
        restored = index.entries(tracked) == tracked and all(index.last_matched(p) > since for p in tracked)
        # A stash may have been popped again.
        return restored and _distance(worktree, old_head, tree, tracked) < _distance(
            worktree, landed, tree, tracked
        )
    if not uncommitted or any(os.path.lexists(worktree.root / delta.path) for delta in uncommitted):
        return False
    log = worktree.git_dir / "logs" / "HEAD"
    return log.exists() and log.stat().st_mtime > since and b"\treset: " in log.read_bytes().splitlines()[-1]


def _distance(worktree: Repo, old: str, new: str, paths: Container[str]) -> int:
    """The lines that differ in these files. A change without lines counts as one."""
    changes = hunks(worktree, old, new, [delta for delta in diff(worktree, old, new) if delta.path in paths])
    return sum(sum(removed + added for _, removed, _, added in found) or 1 for found in changes.values())

"""Conflict markers that a merge left behind and nobody settled."""

from interlock.wording import listing
from interlock_git.repo import Repo
from interlock_git.text import marked_conflicts
from interlock_git.trees import diff
from interlock_land.job import Refusal, Result, Work

_USUAL_SIZE = ("unspecified", "7")


def unsettled(repo: Repo, work: Work, patch: bytes) -> Refusal | None:
    """As for git itself, a `conflict-marker-size` attribute says that a file may hold the usual markers."""
    if b"\n+<<<<<<< " not in patch:
        return None
    deltas = [d for d in diff(repo, work.base, work.snapshot.tree, renames=True) if d.new and d.new.regular]
    blobs = repo.blobs(side.oid for delta in deltas for side in (delta.old, delta.new) if side)
    paths = []
    for delta in deltas:
        old, new = (
            marked_conflicts(blobs.get(side.oid, b"")) if side else 0 for side in (delta.old, delta.new)
        )
        worktree = work.worker.worktree or repo
        if new > old and worktree.attribute("conflict-marker-size", [delta.path])[delta.path] in _USUAL_SIZE:
            paths.append(delta.path)
    hint = "Settle them. If they are meant, give the file `conflict-marker-size=32` in .gitattributes."
    reason = f"it has conflict markers in {listing(paths)}"
    return Refusal(Result.CONFLICT, reason, hint, paths=tuple(paths)) if paths else None

"""The change of each file between two trees."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from interlock.plane import Plane
from interlock.syntax import Outline
from interlock_git import trees
from interlock_git.process import GitError
from interlock_git.repo import Repo
from interlock_git.text import LineChange
from interlock_git.trees import Delta, Entry
from interlock_verify.changes import FileChange, file_change, outlines_of

_BATCH = 256  # files whose contents are in memory at once


class FileDiff(NamedTuple):
    change: FileChange
    old: bytes  # empty unless it is a regular file
    new: bytes
    renamed: bytes  # what the file contained under its old name
    outlines: Sequence[Outline]  # of those three


def _contents(repo: Repo, deltas: Sequence[Delta]) -> dict[Entry | None, bytes]:
    wanted = {side: d.path for d in deltas for side in (d.old, d.new) if side and side.regular}
    blobs = repo.blobs(side.oid for side in wanted)
    if lacking := next((path for side, path in wanted.items() if side.oid not in blobs), None):
        hint = "Fetch it if this is a partial clone, or else run `git fsck`."
        raise GitError(f"the repository lacks a version of {lacking}", hint=hint)
    return {side: blobs[side.oid] for side in wanted}


def _renames(repo: Repo, base: str, tree: str, deltas: Sequence[Delta]) -> Mapping[str, Delta]:
    if all(delta.old for delta in deltas) or all(delta.new for delta in deltas):
        return {}
    return {delta.path: delta for delta in trees.diff(repo, base, tree, renames=True) if delta.renamed_from}


def _diff(
    plane: Plane,
    base: str,
    delta: Delta,
    rename: Delta | None,
    contents: Mapping[Entry | None, bytes],
    lines: Sequence[LineChange] | None,
) -> FileDiff:
    old, new = (contents.get(side, b"") if side else None for side in (delta.old, delta.new))
    versions = old or b"", new or b"", contents.get(rename.old, b"") if rename else b""
    outlines = outlines_of(plane, delta.path, *versions)
    change = file_change(plane, delta.path, base, old, new, lines, outlines[:2])
    if not all(side.regular for side in (delta.old, delta.new) if side):
        change = FileChange(delta.path, base, change.kind, additive=old is None)
    if delta.old and delta.new and delta.old.mode != delta.new.mode:
        change = attrs.evolve(change, mode_changed=True)
    if rename:
        change = attrs.evolve(change, renamed_from=rename.renamed_from)
    return FileDiff(change, *versions, outlines)


def tree_diffs(plane: Plane, repo: Repo, base: str, tree: str) -> Iterator[FileDiff]:
    """Every file that differs in a tree or commit. A rename is a deletion and an addition."""
    deltas = trees.diff(repo, base, tree)
    lines = trees.hunks(repo, base, tree, deltas) if any(d.old and d.new for d in deltas) else {}
    renames = _renames(repo, base, tree, deltas)
    for at in range(0, len(deltas), _BATCH):
        batch = deltas[at : at + _BATCH]
        contents = _contents(repo, [*batch, *(renames[d.path] for d in batch if d.path in renames)])
        for delta in batch:
            yield _diff(plane, base, delta, renames.get(delta.path), contents, lines.get(delta.path))

"""Merging commits: finding their merge base, and storing the merged tree in git."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from interlock.errors import InvalidInput
from interlock_git import trees
from interlock_git.process import GitError
from interlock_git.repo import repo_of
from interlock_merge.checks.conflict import Conflict
from interlock_merge.results import Trial as Trial
from interlock_merge.trees import Lockfile, Overlay, TreeMerger

if TYPE_CHECKING:
    from interlock import Plane

_MERGED_BASES: dict[tuple[object, ...], str] = {}
_MAX_MERGED_BASES = 1024


@attrs.frozen
class MergedTree:
    tree: str | None  # None if there is any conflict
    marked_tree: str  # the same tree or, on a conflict, one with markers in the files whose text conflicts
    base: str
    trials: tuple[Trial, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    lockfiles: tuple[Lockfile, ...] = ()
    other_orders: int = 0  # `order` may go from 1 to this


def merge_commits(
    plane: "Plane",
    left: str,
    right: str,
    *,
    names: tuple[str, str] = ("left", "right"),
    order: int = 0,
    base: str | None = None,
) -> MergedTree:
    """Merge two commits from their common ancestor. Given `base`, all three may be trees."""
    repo = repo_of(plane)
    if order < 0:
        raise InvalidInput(f"there is no order {order}", hint="Orders count from 0.")
    if base is not None:
        ancestor = repo.resolve(base) or trees.commit_tree(repo, repo.tree(base), [], "base", fixed=True)
    elif shared := common_base(plane, [left], [right]):
        ancestor = shared
    else:
        hint = "Run `git fetch --unshallow`." if repo.shallow else "Start the work from the target branch."
        raise GitError(f"{names[0]} and {names[1]} share no history", hint=hint)
    merger = TreeMerger(plane)
    merged = merger.merge(ancestor, Overlay(repo.tree(left)), Overlay(repo.tree(right)), names, order=order)
    tree = merger.store(merged.result)
    return MergedTree(
        None if merged.conflicts else tree,
        tree,
        ancestor,
        merged.trials,
        merged.conflicts,
        merged.lockfiles,
        merged.other_orders,
    )


def common_base(
    plane: "Plane", ours: Sequence[str], theirs: Sequence[str], grafts: Sequence[tuple[str, str]] = ()
) -> str | None:
    """The commit that a merge of all `ours` and a merge of all `theirs` both start from, if there is one.

    A graft is an original and its copy, and makes the first count as a parent of the second. Say ann's
    `x = 2` is squashed, main changes it to `x = 3`, and ann merges main. The base has `x = 3`, as her commit
    counts as older.
    """
    repo = repo_of(plane)

    def originals(commits: Sequence[str]) -> list[str]:
        return [original for original, copy in grafts if any(repo.is_ancestor(copy, c) for c in commits)]

    few, many = sorted((list(dict.fromkeys([*side, *originals(side)])) for side in (ours, theirs)), key=len)
    bases = repo.independent([base for commit in few for base in repo.merge_bases(commit, *many)])
    bases = [
        base
        for base in bases
        if not any(repo.is_ancestor(base, each) for each in originals([b for b in bases if b != base]))
    ]
    return _virtual_base(plane, bases, ours, grafts) if bases else None


def _virtual_base(
    plane: "Plane", bases: Sequence[str], ours: Sequence[str], grafts: Sequence[tuple[str, str]]
) -> str:
    """Merge several merge bases into one, as git does, but by structure, which leaves fewer conflicts."""
    if not bases[1:]:
        return bases[0]
    repo = repo_of(plane)
    # Two insertions at one place stand in the order of merging, so the base takes the order that `ours` did.
    merged, *others = repo.in_merge_order(bases, ours)
    key = repo.common_dir, merged, *others, *grafts
    if (known := _MERGED_BASES.get(key)) and repo.resolve(known):  # no ref keeps it from being pruned
        return known
    for other in others:
        start = common_base(plane, [merged], [other], grafts) or trees.empty_tree(repo)
        tree = merge_commits(plane, merged, other, base=start).marked_tree
        merged = trees.commit_tree(repo, tree, [merged, other], "base", fixed=True)
    if len(_MERGED_BASES) >= _MAX_MERGED_BASES:
        _MERGED_BASES.clear()
    _MERGED_BASES[key] = merged
    return merged

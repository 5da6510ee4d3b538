"""What stands in the way of an agent's work landing.

The hook asks `obstacles` of one edit, `status` of each agent, and `land` before it merges.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import attrs

from interlock_git.repo import Repo
from interlock_git.text import marked_conflicts
from interlock_git.trees import Delta, Entry, folders_of
from interlock_work import scopes
from interlock_work.conflict_search import Merges, changed_on_target
from interlock_work.obstacle_kinds import Kind, Obstacle
from interlock_work.work import Work

_MOST_REMEMBERED = 20_000
_without_markers: set[str] = set()  # blob ids


def obstacles(
    work: Work, others: Sequence[Work], paths: Collection[str] | None = None, merges: Merges | None = None
) -> list[Obstacle]:
    """Why the work could not land beside the others', or only those reasons that lie in some of its files.

    `others` must have all the producers of everyone involved. Nothing is written anywhere.
    """
    mine = work.files.keys() if paths is None else paths
    found = [Obstacle(Kind.CLAIM, path, why) for path, why in scopes.claimed(work, mine).items()]
    outside = (each for each in scopes.out_of_scope(work, mine) if not each.contingent)
    found += [Obstacle(Kind.SCOPE, each.change.path, each.reason) for each in outside]
    changes = [Delta(p, work.entry(work.bases.own_base, p), new) for p, new in work.own_files(mine).items()]
    marked = with_markers(work.worktree or work.repo, changes, work.read)
    found += [Obstacle(Kind.MARKERS, path, "it has conflict markers") for path in marked]
    if paths is None:
        return found + (merges or Merges(work.plane, work.bases.tip)).conflicts(work, others)
    if not _changed_by_others(work, others, paths):
        return found
    conflicts = Merges(work.plane, work.bases.tip).conflicts(work, others)
    return found + [at for each in conflicts if (at := _in_paths(each, work, others, paths))]


def with_markers(
    worktree: Repo, changes: Sequence[Delta], read: Callable[[str, Entry | None], bytes | None]
) -> list[str]:
    """The files that gain conflict markers. As in git, `conflict-marker-size` lets a file have them."""

    def count(path: str, entry: Entry | None) -> int:
        if entry is None or entry.oid in _without_markers:
            return 0
        if (content := read(path, entry)) and b"<<<<<<< " in content:
            return marked_conflicts(content)
        if len(_without_markers) > _MOST_REMEMBERED:
            _without_markers.clear()
        _without_markers.update([] if content is None else [entry.oid])
        return 0

    # A new file may be a deleted one renamed, so it may have as many markers as any of those had.
    gone = cache(lambda: max((count(each.path, each.old) for each in changes if not each.new), default=0))
    marked = [
        each.path
        for each in changes
        if (new := count(each.path, each.new)) and new > (count(each.path, each.old) if each.old else gone())
    ]
    sizes = worktree.attribute("conflict-marker-size", marked)
    return [path for path in marked if sizes[path] in ("unspecified", "7")]


def related_paths(work: Work, paths: Collection[str]) -> set[str]:
    """The paths and, if one is a new file, those that the agent deleted: it may have been renamed."""
    is_new = any(work.entry(work.bases.merge_base, path) is None for path in paths)
    return {*paths, *(path for path, entry in work.files.items() if is_new and entry is None)}


def shares_path(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Whether the two have a path in common, or one has a file where the other has a folder."""
    return any(path in theirs for path in ours) or any(
        folder in two
        for one, two in ((ours, theirs), (theirs, ours))
        for p in one
        for folder in folders_of(p)
    )


def _changed_by_others(work: Work, others: Sequence[Work], paths: Collection[str]) -> bool:
    ours = related_paths(work, paths)
    theirs = (changed_on_target(work), work.borrowed_paths, *(other.files.keys() for other in others))
    return any(shares_path(ours, each) for each in theirs)


def _in_paths(found: Obstacle, work: Work, others: Sequence[Work], paths: Collection[str]) -> Obstacle | None:
    """The obstacle, if it is in one of these files, which the merge may know under another name."""
    if found.kind is Kind.CROSS_FILE or found.path in paths:
        return None if found.kind is Kind.CROSS_FILE else found
    is_new_name = work.entry(work.bases.merge_base, found.path) is None
    for path in paths:
        versions = (
            work.entry(work.bases.tip, path),
            *(w.files[path] for w in (work, *others) if path in w.files),
        )
        deleted = None in versions and work.entry(work.bases.merge_base, path)
        if (deleted and is_new_name) or shares_path([path], [found.path]):
            return attrs.evolve(found, path=path)
    return None

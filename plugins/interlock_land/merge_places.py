"""The places where work merges only by a trial, or not at all, for a person to read."""

from collections.abc import Iterator, Sequence

import attrs

from interlock import Plane
from interlock.wording import clip
from interlock_git.patches import file_changes
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import Snapshot
from interlock_git.text import LineChange, line_changes
from interlock_git.trees import commit_tree
from interlock_land.sources import Source, own_change
from interlock_merge.commits import MergedTree, merge_commits
from interlock_merge.results import Tier, Trial
from interlock_merge.trees import changes_between
from interlock_work.history import merge_base
from interlock_work.tables import Bases

CONTEXT_LINES = 3
MOST_LINES = 40  # on each side of a place
MOST_PLACES = 50  # of one merge


@attrs.frozen
class Excerpt:
    start: int  # the number of the first line
    lines: tuple[str, ...]
    changed: tuple[int, ...]  # the numbers of the lines that the merge base lacks


@attrs.frozen
class MergePlace:
    tier: Tier
    other: str  # the target, or the worker that was merged first
    path: str
    line: int  # in the result
    symbol: str
    reason: str
    theirs: Excerpt | None = None  # these three are of a trial
    ours: Excerpt | None = None
    result: Excerpt | None = None
    markers: str = ""  # both sides of a conflict of text


def merge_places(
    plane: Plane, name: str, snapshot: Snapshot, bases: Bases, target: str, others: Sequence[Source]
) -> Iterator[MergePlace]:
    """Of the work's merge onto the target, and then onto the target with each of `others` in turn."""
    repo, tip = repo_of(plane).main, bases.tip

    def merge(onto: str, names: tuple[str, str], work: Snapshot, of: Bases) -> MergedTree:
        base = merge_base(plane, [onto, *of.theirs[1:]], [work.commit, *of.ours])
        return merge_commits(plane, onto, work.commit, names=names, base=base)

    yield from _places(repo, target, merge(tip, (target, name), snapshot, bases), tip, snapshot.commit)
    for other in others:
        first, its_bases = own_change(plane, repo, other, target)
        tree = merge(tip, (target, other.name), first, its_bases).marked_tree
        onto = commit_tree(repo, tree, [tip, first.commit], "Merge", fixed=True)
        merged = merge(onto, (other.name, name), snapshot, bases)
        changed = changes_between(repo, tip, tree).keys()
        related = {each.path for each in merged.conflicts if each.related in changed}
        found = _places(repo, other.name, merged, onto, snapshot.commit)
        yield from (each for each in found if each.path in changed or each.path in related)


def _places(repo: Repo, other: str, merged: MergedTree, theirs: str, ours: str) -> Iterator[MergePlace]:
    for each in merged.conflicts[:MOST_PLACES]:
        place = (each.path, each.line, each.symbol, each.message)
        yield MergePlace(Tier.CONFLICT, other, *place, markers=each.span)
    for trial in merged.trials[:MOST_PLACES]:
        commits = (merged.base, theirs, ours, merged.marked_tree)
        texts = [_text(repo, commit, merged.marked_tree, trial.path) for commit in commits]
        place = (trial.path, trial.line, trial.symbol, trial.reason)
        yield MergePlace(Tier.TRIAL, other, *place, *_excerpts(trial, *texts))


def _text(repo: Repo, commit: str, result: str, path: str) -> bytes:
    """The file that is at `path` in the result, where one side may have moved it."""
    if (text := repo.read(commit, path)) is not None:
        return text
    earlier = (each.renamed_from for each in file_changes(repo, commit, result) if each.path == path)
    return (repo.read(commit, was) or b"") if (was := next(earlier, None)) else b""


def _excerpts(
    trial: Trial, base: bytes, theirs: bytes, ours: bytes, result: bytes
) -> tuple[Excerpt, Excerpt, Excerpt]:
    """The changed lines around the trial's line in the result, and the same stretch of each side."""
    runs = (range(at, at + added) for _, _, at, added in line_changes(base, result))
    run = next((each for each in runs if trial.line in each), range(trial.line, trial.line + 1))
    start = max(run.start - CONTEXT_LINES, trial.line - MOST_LINES, 1)
    stop = min(run.stop + CONTEXT_LINES, trial.line + MOST_LINES)

    def excerpt(text: bytes) -> Excerpt:
        changes = line_changes(result, text)
        first, end = _moved(start, changes, is_end=False), _moved(stop, changes, is_end=True)
        lines = text.decode(errors="replace").removesuffix("\n").split("\n") if text else []
        shown = [clip(each.rstrip("\r"), 500) for each in lines[first - 1 : end - 1][: 2 * MOST_LINES]]
        new = {n for _, _, at, added in line_changes(base, text) for n in range(at, at + added)}
        return Excerpt(first, tuple(shown), tuple(n for n in range(first, first + len(shown)) if n in new))

    return excerpt(theirs), excerpt(ours), excerpt(result)


def _moved(edge: int, changes: Sequence[LineChange], *, is_end: bool) -> int:
    """Where the edge above a line is after the changes. Within a change, it moves outward."""
    shift = 0
    for start, removed, at, added in changes:
        if edge <= start:
            break
        if edge < start + removed:
            return at + added if is_end else at
        shift += added - removed
    return edge + shift

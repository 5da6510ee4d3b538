"""What only shows when several manifests are seen together."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, permutations
from operator import attrgetter

from interlock.model.changes import Region
from interlock.model.intent import Access, Kind, name_key
from interlock.model.symbols import signature_key
from interlock.paths import path_key, plain_path
from interlock.plane import Plane
from interlock_verify.changes import FileChange
from interlock_verify.contracts import Contract
from interlock_verify.model import Artifact, Finding, error
from interlock_verify.work import Work

Found = Iterator[tuple[str, Finding]]  # each with the intent that it is about


def _by_path(works: Sequence[Work]) -> dict[str, list[tuple[Work, FileChange]]]:
    changed: dict[str, list[tuple[Work, FileChange]]] = {}
    for work in works:
        for change in work.changes:
            changed.setdefault(path_key(work.plane, change.path), []).append((work, change))
    return changed


def _spans(change: FileChange) -> list[Region]:
    """An insertion is the empty region at its gap, which meets only lines that lie on both sides of it."""
    return [Region(hunk.start, hunk.start + hunk.removed - 1) for hunk in change.hunks]


def _overlap(plane: Plane, one: FileChange, other: FileChange) -> bool:
    if not all(change.hunks and change.kind == "modified" for change in (one, other)):
        return True
    mine, theirs = sorted(_spans(one)), _spans(other)
    if one.base_commit != other.base_commit:
        repository = plane.repository
        old, new = (repository and repository.read(c.base_commit, c.path) for c in (other, one))
        if not (repository and old and new):
            return True
        between = repository.line_changes(old, new)
        theirs = [span.moved(between) for span in theirs]
    reach = list(accumulate((span.end for span in mine), max))
    for span in theirs:
        above = bisect_right(mine, span.end, key=attrgetter("start"))
        if above and reach[above - 1] >= span.start:
            return True
    return not set(mine).isdisjoint(theirs)


def overlapping_hunks(works: Sequence[Work]) -> Found:
    for sharing in _by_path(works).values():
        for (one, mine), (other, theirs) in combinations(sharing, 2):
            if _overlap(one.plane, mine, theirs):
                message = f"{mine.path}: {one.name} and {other.name} change the same lines."
                yield one.name, error("cross_intent_collision", message, mine.path, None, other.name)
                yield other.name, error("cross_intent_collision", message, theirs.path, None, one.name)


def missing_dependencies(works: Sequence[Work]) -> Found:
    changed = _by_path(works)
    for work in works:
        reads = (a.resource for a in work.accesses() if a.mode is Access.READ and a.resource.is_path)
        for path in () if work.intent.open else dict.fromkeys(plain_path(r.identifier) for r in reads):
            sharing = [other for other, _ in changed.get(path_key(work.plane, path), ())]
            # Workers with their own parts of one file each have to read it.
            for other in () if any(each is work for each in sharing) else sharing:
                if other.name not in work.intent.dependencies:
                    message = f"{path} was read, and {other.name} changes it. Add that to `dependencies`."
                    yield work.name, error("observed_dependency_missing", message, path, None, other.name)


def on_top(work: Work, producers: Sequence[Work]) -> list[Artifact]:
    """A consumer's artifacts as they will be once its producers' changes are beneath its own."""
    place = attrgetter("path", "qualified_identifier")
    own = {place(each) for each in work.manifest.artifacts if each.touched}
    theirs = [a for other in producers for a in other.manifest.artifacts if a.touched and place(a) not in own]
    # An overload stands beside its namesakes, and replaces none of them.
    replaced = {place(each) for each in theirs if each.signature and not each.metadata.get("overloaded")}
    return [*(each for each in work.manifest.artifacts if place(each) not in replaced), *theirs]


def _same_function(one: tuple[Work, list[Artifact]], other: tuple[Work, list[Artifact]]) -> bool:
    """Namesakes in different modules are unrelated, unless an intent makes their name a contract."""
    mine, theirs = one[1][0], other[1][0]
    if mine.path == theirs.path:
        return True
    names = (mine.qualified_identifier, theirs.qualified_identifier)
    return bool(mine.subject_concept_id) and (
        None in names
        or any(
            Contract.of(work.plane, operation.resource).among(work.plane, found)
            for work, found in (one, other)
            for operation in work.intent.operations
            if operation.resource.kind is Kind.CONTRACT
        )
    )


def rival_signatures(works: Sequence[Work]) -> Found:
    written: dict[tuple[str, str], dict[tuple[str, str], tuple[Work, list[Artifact]]]] = {}
    for work in works:
        for each in () if work.intent.open else work.manifest.artifacts:
            if each.kind is Kind.CONTRACT and each.touched and each.signature:
                key = name_key(each.subject_concept_id or each.path), name_key(each.identifier)
                written.setdefault(key, {}).setdefault((work.name, each.path), (work, []))[1].append(each)
    for versions in written.values():
        for one, other in permutations(versions.values(), 2):
            (work, mine), (rival, theirs) = one, other
            ours, others = ({signature_key(str(each.signature)) for each in side} for side in (mine, theirs))
            if work is not rival and ours.isdisjoint(others) and _same_function(one, other):
                message = f"{work.name} has {mine[0].signature}, but {rival.name} has {theirs[0].signature}."
                yield (
                    work.name,
                    error("contract_mismatch", message, mine[0].path, mine[0].identifier, rival.name),
                )

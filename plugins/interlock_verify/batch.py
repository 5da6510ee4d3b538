"""Checks across several manifests: shared lines, undeclared dependencies and differing signatures."""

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
from interlock_verify.submission import Submission

Found = Iterator[tuple[str, Finding]]  # each with the intent that it is about


def _by_path(submissions: Sequence[Submission]) -> dict[str, list[tuple[Submission, FileChange]]]:
    changed: dict[str, list[tuple[Submission, FileChange]]] = {}
    for submission in submissions:
        for change in submission.changes:
            changed.setdefault(path_key(submission.plane, change.path), []).append((submission, change))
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


def overlapping_hunks(submissions: Sequence[Submission]) -> Found:
    for sharing in _by_path(submissions).values():
        for (one, mine), (other, theirs) in combinations(sharing, 2):
            if _overlap(one.plane, mine, theirs):
                message = f"{mine.path}: {one.name} and {other.name} change the same lines."
                yield one.name, error("cross_intent_collision", message, mine.path, None, other.name)
                yield other.name, error("cross_intent_collision", message, theirs.path, None, one.name)


def missing_dependencies(submissions: Sequence[Submission]) -> Found:
    changed = _by_path(submissions)
    for submission in submissions:
        reads = (a.resource for a in submission.accesses() if a.mode is Access.READ and a.resource.is_path)
        for path in () if submission.intent.open else dict.fromkeys(plain_path(r.identifier) for r in reads):
            sharing = [other for other, _ in changed.get(path_key(submission.plane, path), ())]
            # Two workers that change different parts of a file both read it, and need no dependency.
            for other in () if any(each is submission for each in sharing) else sharing:
                if other.name not in submission.intent.dependencies:
                    message = f"{path} was read, and {other.name} changes it. Add that to `dependencies`."
                    yield (
                        submission.name,
                        error("observed_dependency_missing", message, path, None, other.name),
                    )


def artifacts_with_producers(submission: Submission, producers: Sequence[Submission]) -> list[Artifact]:
    """A consumer's artifacts as they will be once its producers' changes are applied before its own."""
    place = attrgetter("path", "qualified_identifier")
    own = {place(each) for each in submission.manifest.artifacts if each.touched}
    theirs = [a for other in producers for a in other.manifest.artifacts if a.touched and place(a) not in own]
    # An overload is added to the functions of its name, and replaces none of them.
    replaced = {place(each) for each in theirs if each.signature and not each.metadata.get("overloaded")}
    return [*(each for each in submission.manifest.artifacts if place(each) not in replaced), *theirs]


def _same_function(one: tuple[Submission, list[Artifact]], other: tuple[Submission, list[Artifact]]) -> bool:
    """Like names in different modules are unrelated, unless an intent makes their name a contract."""
    mine, theirs = one[1][0], other[1][0]
    if mine.path == theirs.path:
        return True
    names = (mine.qualified_identifier, theirs.qualified_identifier)
    return bool(mine.subject_concept_id) and (
        None in names
        or any(
            Contract.of(submission.plane, operation.resource).among(submission.plane, found)
            for submission, found in (one, other)
            for operation in submission.intent.operations
            if operation.resource.kind is Kind.CONTRACT
        )
    )


def conflicting_signatures(submissions: Sequence[Submission]) -> Found:
    written: dict[tuple[str, str], dict[tuple[str, str], tuple[Submission, list[Artifact]]]] = {}
    for submission in submissions:
        for each in () if submission.intent.open else submission.manifest.artifacts:
            if each.kind is Kind.CONTRACT and each.touched and each.signature:
                key = name_key(each.subject_concept_id or each.path), name_key(each.identifier)
                written.setdefault(key, {}).setdefault((submission.name, each.path), (submission, []))[
                    1
                ].append(each)
    for versions in written.values():
        for one, other in permutations(versions.values(), 2):
            (submission, mine), (rival, theirs) = one, other
            ours, others = ({signature_key(str(each.signature)) for each in side} for side in (mine, theirs))
            if submission is not rival and ours.isdisjoint(others) and _same_function(one, other):
                message = (
                    f"{submission.name} has {mine[0].signature}, but {rival.name} has {theirs[0].signature}."
                )
                yield (
                    submission.name,
                    error("contract_mismatch", message, mine[0].path, mine[0].identifier, rival.name),
                )

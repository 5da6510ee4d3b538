"""The landed work that relies on a landing, and how."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import StrEnum
from functools import cache

import attrs

from interlock_git.ancestry import line_of_descent
from interlock_git.trees import commit_tree
from interlock_land.candidates import Candidate
from interlock_land.evidence import Step
from interlock_land.probes import Probes
from interlock_land.test_results import TestResult
from interlock_land.undo.revert import Reverted, Reverter
from interlock_merge.checks.conflict import Conflict

_MOST_SEARCHES = 20


class Why(StrEnum):
    BORROWED = "borrowed"
    SAME_CHANGE = "same-change"  # it made some of the same changes, which stay
    IMPORTS = "imports"  # it uses imports that the landing added, which stay
    LINES = "lines"
    NAMES = "names"
    TESTS = "tests"


@attrs.frozen
class Dependant:
    name: str  # a worker's or, for a commit that is no worker's, its id and subject
    why: Why
    where: tuple[str, ...] = ()  # files, names or tests


def candidate_of(reverter: Reverter, onto: str, tree: str) -> Candidate:
    commit = commit_tree(reverter.repo, tree, [onto], "Undo", fixed=True)
    return Candidate(commit, (Step(f"undo of {reverter.landing.name}", commit, commit, tree),))


def by_history(reverter: Reverter, reverted: Reverted) -> list[Dependant]:
    landings, own = reverter.landings, reverter.landing
    others = (each for each in reverter.others if landings.borrowed(each, own))
    borrowers = dict.fromkeys(each.name for each in others if not landings.reverted_by(each))
    found = [Dependant(name, Why.BORROWED) for name in borrowers]
    return found + [Dependant(name, Why.SAME_CHANGE, paths) for name, paths in reverted.shared.items()]


def by_content(reverter: Reverter, reverted: Reverted) -> list[Dependant]:
    def keys(found: Reverted) -> Iterator[tuple[Why, str]]:
        for each in found.merged.conflicts:
            yield Why.NAMES if each.kind in ("dangling", "signature") else Why.LINES, _place(each)
        for each in found.kept_imports if found.merged.tree else ():
            yield Why.IMPORTS, _place(each)

    def keys_at(tip: str) -> set[tuple[Why, str]]:
        found = reverter.at(tip)
        return {*keys(found), *((Why.IMPORTS, _place(each)) for each in found.kept_imports)}

    return _first_to_cause(reverter, keys(reverted), keys_at)


def _place(conflict: Conflict) -> str:
    return f"`{conflict.symbol}` in {conflict.path}" if conflict.symbol else conflict.path


def by_tests(reverter: Reverter, probes: Probes, failed: TestResult) -> list[Dependant]:
    def keys(result: TestResult) -> list[tuple[Why, str]]:
        names = [each.name for each in result.failures] if failed.failures else [""]
        return [] if result.ok else [(Why.TESTS, name) for name in names]

    def failures(tip: str) -> Collection[tuple[Why, str]]:
        tree = reverter.at(tip).merged.tree
        return keys(probes.probe(candidate_of(reverter, tip, tree))) if tree else ()

    return _first_to_cause(reverter, keys(failed), failures)


def _first_to_cause(
    reverter: Reverter,
    problems: Iterable[tuple[Why, str]],
    problems_at: Callable[[str], Collection[tuple[Why, str]]],
) -> list[Dependant]:
    """Bisects the target's commits since the landing for the first from which an undo has each problem."""
    line = line_of_descent(reverter.repo, reverter.landing.commit, reverter.landings.tip)
    known, found = cache(problems_at), dict[tuple[str, Why], list[str]]()
    for problem in list(dict.fromkeys(problems))[:_MOST_SEARCHES]:
        if at := bisect_left(line[:-1], True, key=lambda commit: problem in known(commit)):
            name = reverter.landings.author(line[at], reverter.others)
            found.setdefault((name, problem[0]), []).extend(filter(None, problem[1:]))
    return [Dependant(name, why, tuple(where)) for (name, why), where in found.items()]

"""Testing a candidate in the search for a culprit: by the failing tests alone, where the runner allows."""

import re
from collections.abc import Sequence

import attrs

from interlock_land.candidates import Candidate
from interlock_land.results.tester import Tester
from interlock_land.runners import Failure, only_failing, ran_nothing
from interlock_land.test_results import Status, Suite, TestResult


def _gist(failure: Failure) -> str:
    return re.sub(r"0x\w+|\d+", "", failure.message)


@attrs.define
class Probes:
    """A probe that passes proves nothing: what lands must pass `whole`."""

    tester: Tester
    _failing: dict[str, Failure] = attrs.field(init=False)  # what a probe runs; if empty, the whole command
    _can_narrow: bool = True
    _failed_in: dict[str, Suite] = attrs.Factory(dict)  # by tree, the probe that it has failed

    def __attrs_post_init__(self) -> None:
        self._failing = {each.name: each for each in self.tester.job.shortcuts.failed_before}

    @property
    def is_narrow(self) -> bool:
        return bool(self._failing)

    def whole(self, candidate: Candidate) -> TestResult:
        job = self.tester.job
        return self.tester.test(candidate.commit, job.tests, candidate.label(job.target))

    def verdict(self, candidate: Candidate) -> TestResult:
        """As `whole`, unless a probe shows that a test fails as it has under that."""
        if not self.tester.known(candidate.commit, self.tester.job.tests) and (
            again := self._failing_as_before(candidate)
        ):
            return attrs.evolve(self.probe(candidate), failures=again)
        return self.whole(candidate)

    def _failing_as_before(self, candidate: Candidate) -> tuple[Failure, ...]:
        seen = {(each.name, _gist(each)) for each in self._failing.values()}
        failures = self.probe(candidate).failures if seen else ()
        return tuple(each for each in failures if (each.name, _gist(each)) in seen)

    def probe(self, candidate: Candidate, *, confirm: bool = False, fresh: bool = True) -> TestResult:
        """`confirm` and `fresh` are as in `Tester.confirm`."""
        job, commit = self.tester.job, candidate.commit
        tree, label = job.repo.tree(commit), candidate.label(job.target)

        def run(suite: Suite) -> TestResult:
            result = self.tester.test(commit, suite, label)
            if confirm and (suite == job.tests or not ran_nothing(result)):
                return self.tester.confirm(commit, suite, label, fresh=fresh)
            return result

        if (suite := self._suite(commit)) == job.tests:
            return run(suite)
        result = run(suite)
        if result.ok or ran_nothing(result):
            self._failed_in.pop(tree, None)
            return attrs.evolve(result, status=Status.PASSED)
        if result.status is not Status.FAILED or not result.failures:
            return run(job.tests)
        self._failed_in[tree] = suite
        return attrs.evolve(result, reason=f"`{job.tests.commands[-1]}` fails")

    def _suite(self, commit: str) -> Suite:
        job, tree = self.tester.job, self.tester.job.repo.tree(commit)
        whole = self.tester.known(commit, job.tests)
        if not self._failing or (whole and whole.result.ok):
            return job.tests
        if tree in self._failed_in:  # more tests would fail it too
            return self._failed_in[tree]
        command = only_failing(job.plane, job.tests.commands[-1], [*self._failing.values()], job.repo, tree)
        if command is None:
            return job.tests
        commands = (command,) if command else ()
        return attrs.evolve(job.tests, commands=commands, must_find_tests=False, forbid_changes=False)

    def probe_at_once(self, candidates: Sequence[Candidate]) -> None:
        target = self.tester.job.target
        self.tester.test_at_once([(c.commit, self._suite(c.commit), c.label(target)) for c in candidates])

    def learn_from(self, candidate: Candidate) -> None:
        """Make a probe fail on a candidate that has failed the whole command, unless that was a flake."""
        job, failures = self.tester.job, self.verdict(candidate).failures
        target = Candidate(job.tip)
        before, self._failing = self._failing, self._failing | {each.name: each for each in failures}
        if not (failures and job.reruns and self._can_narrow) or self._suite(candidate.commit) == job.tests:
            self._give_up()
        elif {each.name for each in self.probe(candidate).failures}.isdisjoint(f.name for f in failures):
            self._failing = before
            if not self.tester.confirm(candidate.commit, job.tests, candidate.label(job.target)).ok:
                self._give_up()  # they fail only beside other tests
        elif not self.probe(target, confirm=True, fresh=False).ok and self.whole(target).ok:
            self._give_up()  # they need other tests to run first

    def misleads_about(self, candidate: Candidate) -> bool:
        """Whether it fails only when probed, as with a new test that needs another to run first.

        The whole command is asked only if no test fails as it did under that.
        """
        if not self._failing or self._failing_as_before(candidate):
            return False
        if misleads := self.whole(candidate).ok:
            self._give_up()
        return misleads

    def _give_up(self) -> None:
        self._failing, self._can_narrow = {}, False

"""Testing commits for one job. A suite runs only if its result on that tree is not known."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import attrs

from interlock_git.scratch import has_scratch
from interlock_land.evidence import Merge
from interlock_land.job import Job
from interlock_land.results.fingerprint import of_surroundings
from interlock_land.results.flaky import any_flaky, note_flaky
from interlock_land.results.recorded import Recorded, RecordedResults
from interlock_land.test_results import Status, Suite, TestResult
from interlock_land.test_runs import TestCheckout, open_test_checkout

FAILURES_TO_BLAME = 2  # runs in a row
FAILURES_IF_FLAKY = 4  # for a test that is known to be flaky, or beside one that comes and goes
FAILURES_IF_ALL_DIFFER = 8  # if no test has failed in all the runs

Request = tuple[str, Suite, str]  # a commit, what to run on it, and its label for the progress message


@attrs.define
class Tester:
    job: Job
    checkout: TestCheckout
    pool: ThreadPoolExecutor  # for Python's own work, while this thread waits for git or the tests
    _stack: ExitStack
    flaky: dict[str, None] = attrs.Factory(dict)  # the tests that this job has seen both fail and pass
    _files: RecordedResults | None = None
    _known: dict[tuple[str, Suite], Recorded] = attrs.Factory(dict)  # by tree and suite
    _more_checkouts: list[TestCheckout] = attrs.Factory(list)
    _trusts_old_failures: bool = True

    def known(self, commit: str, suite: Suite) -> Recorded | None:
        key = (self.job.repo.tree(commit), suite)
        if key not in self._known and self._files and suite.commands and suite.trusted:
            found = self._files.get(self._files.place(*key))
            if found and (found.result.ok or (self._trusts_old_failures and self.job.runs_tests)):
                self._known[key] = found
        return self._known.get(key)

    def expect(self, commit: str) -> None:
        """Get the checkout ready for a test of this commit, which is likely to come next."""
        job = self.job
        if job.tests.commands and job.runs_tests and not self.known(commit, job.tests):
            self.checkout.prepare(commit, job.tests)

    def test(self, commit: str, suite: Suite, label: str) -> TestResult:
        """A failure may be a recorded one, or a flake. Ask `confirm` before anybody is blamed for it."""
        return (self.known(commit, suite) or self._run(self.checkout, commit, suite, label)).result

    def confirm(self, commit: str, suite: Suite, label: str, *, fresh: bool = True) -> TestResult:
        """Run a failure again until it passes or is beyond doubt. With `fresh`, this job must run it."""
        last = self.known(commit, suite) or self._run(self.checkout, commit, suite, label)
        failing: list[set[str]] = []  # the tests of each run
        while self.job.reruns and last.result.status is Status.FAILED:
            failing.append({*self._names(last.result)})
            is_ours = last.run_id == self.job.run_id
            if last.failures >= self._failures_needed(failing) and (is_ours or not fresh):
                break
            last = self._run(self.checkout, commit, suite, f"{label} again", last.failures)
            if last.result.ok and is_ours:
                self.flaky |= dict.fromkeys(names := sorted(set.union(*failing)))
                with self.job.plane.write() as tx:
                    note_flaky(tx, names)
            elif last.result.ok:  # something outside the fingerprint was fixed, such as a database
                self._forget_old_failures()
        return last.result

    def _failures_needed(self, failing: Sequence[set[str]]) -> int:
        """If one run fails in test_a and the next in test_b, neither failure has happened twice."""
        always, ever = set.intersection(*failing), set.union(*failing)
        if not always:
            return FAILURES_IF_ALL_DIFFER
        with self.job.plane.read() as tx:
            return FAILURES_IF_FLAKY if always != ever or any_flaky(tx, always) else FAILURES_TO_BLAME

    def noted_in(self, merge: Merge, commit: str | None) -> Merge:
        """The record, with the flaky tests and the earlier run whose pass on `commit` was reused."""
        known = self.known(commit, self.job.tests) if commit else None
        tested_in = known.run_id if known and known.run_id != self.job.run_id else None
        return attrs.evolve(merge, tested_in=tested_in, flaky=tuple(self.flaky))

    def _names(self, failed: TestResult) -> Sequence[str]:
        return [each.name for each in failed.failures] or [each.command for each in failed.runs[-1:]]

    def may_be_flaky(self, failed: TestResult) -> bool:
        with self.job.plane.read() as tx:
            return any_flaky(tx, self._names(failed))

    def _forget_old_failures(self) -> None:
        self._trusts_old_failures = False
        ours = self.job.run_id
        self._known = {
            key: each for key, each in self._known.items() if each.result.ok or each.run_id == ours
        }

    def test_at_once(self, requests: Sequence[Request]) -> None:
        """Run those that are not known, each in a checkout of its own."""
        job = self.job
        by_tree = {(job.repo.tree(each[0]), each[1]): each for each in requests if not self.known(*each[:2])}
        wanted = list(by_tree.values())
        while len(self._more_checkouts) < len(wanted) - 1:
            opened = open_test_checkout(job.plane, job.repo, job.secrets)
            self._more_checkouts.append(self._stack.enter_context(opened))
        others = [self._start(*each) for each in zip(self._more_checkouts, wanted[1:], strict=False)]
        for request in wanted[:1]:
            self._run(self.checkout, *request)
        for other in others:
            other.result()

    def _start(self, checkout: TestCheckout, request: Request) -> "Future[Recorded]":
        """In a daemon thread, as a pool's threads would make Ctrl-C wait for the tests."""
        future: Future[Recorded] = Future()

        def run() -> None:
            try:
                future.set_result(self._run(checkout, *request))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    def _run(
        self, checkout: TestCheckout, commit: str, suite: Suite, label: str, failed: int = 0
    ) -> Recorded:
        tree = self.job.repo.tree(commit)
        if not (suite.commands and self.job.runs_tests):
            return Recorded(TestResult(Status.NOT_RUN, tree, tree), self.job.run_id, 0)
        place = self._files.place(tree, suite) if self._files and suite.trusted else None
        result = checkout.test(commit, suite, label)
        recorded = Recorded(result, self.job.run_id, time.time(), 0 if result.ok else failed + 1)
        self._known[tree, suite] = recorded
        if self._files and place:
            self._files.put(place, recorded)
        return recorded


@contextmanager
def open_tester(job: Job) -> Iterator[Tester]:
    with ExitStack() as stack:
        checkout = stack.enter_context(open_test_checkout(job.plane, job.repo, job.secrets))
        if job.tests.commands and job.runs_tests and not has_scratch(job.repo):  # the first is slow
            checkout.prepare(job.tip, job.tests)
        pool, files = ThreadPoolExecutor(1), None
        stack.callback(pool.shutdown, cancel_futures=True)
        if job.records:
            surroundings = pool.submit(of_surroundings, job.plane, job.repo)
            files = RecordedResults(job.plane, job.repo, surroundings, reuse=not job.retest)
        yield Tester(job, checkout, pool, stack, files=files)

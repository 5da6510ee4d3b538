"""Tries proposed settings on the target, in the test checkout."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

import attrs

from interlock import Plane
from interlock_git.repo import repo_of
from interlock_land.projects import Proposal, by_products
from interlock_land.settings import land_settings
from interlock_land.test_results import Status, Suite, TestResult
from interlock_land.test_runs import TestCheckout, open_test_checkout
from interlock_merge.checks.lockfiles import from_root

_HEADER_LINES = 5  # so many may differ in a lockfile, as when it names the version of its tool


class Verdict(StrEnum):
    PASSED = "passed"
    TESTS_FAIL = "tests_fail"  # the commands work, and the target's tests fail
    BROKEN_ENVIRONMENT = "broken_environment"  # the commands gave no answer about the code


@attrs.frozen
class Proof:
    verdict: Verdict
    target: str
    commit: str
    reason: str = ""
    output: str = ""
    notes: tuple[str, ...] = ()


def _verdict(result: TestResult) -> Verdict:
    if result.ok:
        return Verdict.PASSED
    failed = result.status is Status.FAILED and not result.missing
    return Verdict.TESTS_FAIL if failed else Verdict.BROKEN_ENVIRONMENT


def _suite(plane: Plane, command: str) -> Suite:
    settings = land_settings(plane)
    return Suite((command,), settings.sandbox, settings.timeout, trusted=True)


def _with(plane: Plane, proposal: Proposal) -> Plane:
    """The plane as it would be with the proposal saved."""
    other, settings = plane.at(repo_of(plane).main_root), plane.settings
    land = settings.sections.get("land", {}) | ({"keep": list(proposal.keep)} if proposal.keep else {})
    other.settings = attrs.evolve(
        settings,
        test=proposal.test or settings.test,
        setup=proposal.setup or settings.setup,
        sections=settings.sections | {"land": land},
    )
    return other


def _lockfile_problem(checkout: TestCheckout, commit: str, path: str, command: str) -> str | None:
    """A command that rewrites an unchanged project's lockfile would put unwanted changes in each merge."""
    checkout.plane.progress(f"Trying `{command}` on {path}")
    tree = checkout.check_out(commit)
    run = checkout.run(from_root(path, command), tree, _suite(checkout.plane, command).writable())
    if not run.passed:
        return f"failed with status {run.returncode}"
    made = checkout.changes(tree, commit)[0]
    before, after = (Counter((tree.read(each, path) or b"").splitlines()) for each in (commit, made))
    count = max((before - after).total(), (after - before).total())
    return f"changes {count} lines with nothing to merge" if count > _HEADER_LINES else None


@attrs.define
class ProposalProver:
    """`proposal` is amended as the runs go. What it lacks comes from the settings."""

    plane: Plane
    proposal: Proposal
    target: str
    commit: str
    ignore: Callable[[Sequence[str]], None]  # makes git ignore these patterns

    def _test(self, proposal: Proposal) -> TestResult:
        """Runs again if git does not ignore a known by-product of the commands, such as `.coverage`."""
        plane, repo = _with(self.plane, proposal), repo_of(self.plane).main
        self.ignore(known := self.proposal.ignore)
        with open_test_checkout(plane, repo) as checkout:
            result = checkout.test(self.commit, _suite(plane, str(plane.settings.test)), self.target)
        if unknown := set(by_products(repo, self.commit, result.mutation_paths)).difference(known):
            self.proposal = attrs.evolve(self.proposal, ignore=(*known, *sorted(unknown)))
            return self._test(proposal)
        return result

    def _test_or_build_first(self) -> TestResult:
        proposal, result = self.proposal, self._test(self.proposal)
        if result.ok or result.status is Status.SETUP_FAILED or not (proposal.test and proposal.build):
            return result
        command = f"{proposal.build} && {proposal.test}"
        built = self._test(attrs.evolve(proposal, test=command))
        if not built.ok and _verdict(result) is Verdict.TESTS_FAIL:
            return result
        self.proposal = attrs.evolve(self.proposal, test=command)
        return built

    def _try_lockfiles(self) -> Iterator[str]:
        """Drops each command that does not work, and says why."""
        plane, working = _with(self.plane, self.proposal), {}
        with open_test_checkout(plane, repo_of(plane).main) as checkout:
            for path, command in self.proposal.lockfiles.items():
                if problem := _lockfile_problem(checkout, self.commit, path, command):
                    yield f"{path} gets no command, as `{command}` {problem}. Changes to it will conflict."
                else:
                    working[path] = command
        self.proposal = attrs.evolve(self.proposal, lockfiles=working)

    def prove(self) -> Proof:
        result = self._test_or_build_first()
        verdict = _verdict(result)
        is_broken = verdict is Verdict.BROKEN_ENVIRONMENT
        notes = tuple(filter(None, [result.mend]) if is_broken else self._try_lockfiles())
        reason = result.reason.removeprefix("not verified: ")
        reason += f", as it cannot find {result.missing}" if result.missing else ""
        output = "" if result.ok else result.output
        return Proof(verdict, self.target, self.commit, reason, output, notes)

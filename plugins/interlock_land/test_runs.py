"""The test checkout, where commands run on exactly one commit's tree."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from functools import cached_property
from pathlib import Path

import attrs

from interlock import Plane, sandbox
from interlock.sandbox import CommandResult, SandboxPolicy
from interlock.wording import listing
from interlock_git.repo import Repo
from interlock_git.scratch import changes_since, has_scratch, remove_untracked, scratch, switch
from interlock_git.worktrees import copy_included, list_worktrees
from interlock_land.settings import land_settings

_STARTUP = str(Path(__file__).with_name("startup"))
_NO_RESULT = {
    sandbox.TIMED_OUT: "timed out",
    sandbox.UNAVAILABLE: "could not get its sandbox",
    126: "could not be started",
    127: "could not be started",
}
_PYTEST_FOUND_NONE = 5
_KEPT_OUTPUT = 4000  # longer output has lost its start, where tests may have run
# How pytest, unittest, go, cargo, jest and vitest say that they ran no tests, and that they ran some.
_RAN_NONE = re.compile(
    r"no tests ran|^Ran 0 tests|\[no test files\]|\[no tests to run\]"
    r"|^running 0 tests|^No test( file)?s found",
    re.MULTILINE,
)
_RAN_SOME = re.compile(r"\b[1-9]\d* pass|^Ran [1-9]|^ok\s(?!.*\[no tests to run\])|^PASS\s+\S", re.MULTILINE)


class Status(StrEnum):
    PASSED = "passed"
    NOT_RUN = "not_run"  # there was no command
    FAILED = "failed"
    NOT_VERIFIED = "not_verified"  # the command gave no answer about the code
    SETUP_FAILED = "setup_failed"
    CHANGED_TREE = "changed_tree"


@attrs.frozen
class Suite:
    """Commands, with their sandbox and limits."""

    commands: tuple[str, ...] = ()
    policy: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    timeout: int = 600
    trusted: bool = False  # the operator's own commands, which get the user's environment
    forbid_changes: bool = True  # changing a file that git does not ignore is a failure
    must_find_tests: bool = True

    def writable(self) -> "Suite":
        return attrs.evolve(self, policy=attrs.evolve(self.policy, repository_writable=True))


@attrs.frozen
class TestResult:
    status: Status
    tree_before: str
    tree_after: str
    runs: tuple[CommandResult, ...] = ()
    mutation_paths: tuple[str, ...] = ()
    reason: str = ""  # such as "`pytest` timed out"

    @property
    def ok(self) -> bool:
        return self.status in (Status.PASSED, Status.NOT_RUN)

    @property
    def output(self) -> str:
        return self.runs[-1].output if self.runs else ""


def _found_no_tests(run: CommandResult) -> bool:
    if run.returncode == _PYTEST_FOUND_NONE:
        return "fail" not in run.output.lower()  # some runners exit with the number of failures
    whole = max(len(run.stdout_tail), len(run.stderr_tail)) < _KEPT_OUTPUT
    return run.passed and whole and bool(_RAN_NONE.search(run.output)) and not _RAN_SOME.search(run.output)


def _status_of(run: CommandResult, suite: Suite) -> tuple[Status, str]:
    empty = suite.must_find_tests and _found_no_tests(run)
    if why := _NO_RESULT.get(run.returncode, "found no tests" if empty else None):
        return Status.NOT_VERIFIED, f"not verified: `{run.command}` {why}"
    if run.passed:
        return Status.PASSED, ""
    return Status.FAILED, f"`{run.command}` failed with status {run.returncode}"


@attrs.define
class TestCheckout:
    """One scratch checkout, made when it is first needed and then switched from commit to commit."""

    plane: Plane
    repo: Repo
    secrets: Sequence[str | None]
    _cleanup: ExitStack
    _threads: ExitStack  # unwinds first, so that the checkout is never released while a thread writes it
    _first_checkout: Future[Repo] | None = None
    _scratch: Repo | None = None
    _results: dict[tuple[str, Suite], TestResult] = attrs.Factory(dict)

    def prepare(self, commit: str) -> None:
        """A repository's first checkout is slow, so start it in the background."""
        if not has_scratch(self.repo):
            self._first_checkout = self._threads.enter_context(ThreadPoolExecutor(1)).submit(
                self._switch, commit
            )

    def _switch(self, commit: str) -> Repo:
        keep = land_settings(self.plane).keep
        if self._scratch is None:
            self._scratch = self._cleanup.enter_context(scratch(self.repo, commit, keep=keep))
        else:
            switch(self._scratch, commit, keep=keep)
        return self._scratch

    def check_out(self, commit: str) -> Repo:
        if self._first_checkout:
            self._first_checkout.result()
        checkout = self._switch(commit)
        copy_included(checkout, refresh=True)
        return checkout

    def changes(self, checkout: Repo, tree: str) -> tuple[str, list[str]]:
        """The tree that a checkout of `tree` now holds, and the paths that differ."""
        after, changed = changes_since(checkout, tree)
        if changed:  # otherwise a folder in `keep` could carry the changes into the next run
            remove_untracked(checkout)
        return after, changed

    @cached_property
    def _worktrees(self) -> list[str]:
        return [str(worktree.path) for worktree in list_worktrees(self.repo)]

    def run(self, command: str, checkout: Repo, suite: Suite) -> CommandResult:
        env = {
            "INTERLOCK_CHECKOUTS": "\n".join([str(checkout.root), *self._worktrees]),
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")])),
        }
        policy = attrs.evolve(suite.policy, readable_paths=(*suite.policy.readable_paths, _STARTUP))
        return sandbox.run(
            self.plane,
            command,
            checkout.root,
            policy=policy,
            timeout=suite.timeout,
            trusted=suite.trusted,
            secrets=self.secrets,
            env=env,
        )

    def test(self, commit: str, suite: Suite, label: str) -> TestResult:
        """Test a commit, or reuse the result for its tree. With no commands, nothing is checked out."""
        tree = self.repo.tree(commit)
        if not suite.commands:
            return TestResult(Status.NOT_RUN, tree, tree)
        if (tree, suite) not in self._results:
            self.plane.progress(f"Testing {label}: {' && '.join(suite.commands)}")
            checkout = self.check_out(commit)
            self._results[tree, suite] = self._set_up(checkout, tree, suite) or self._test(
                checkout, tree, suite
            )
        return self._results[tree, suite]

    def _set_up(self, checkout: Repo, tree: str, suite: Suite) -> TestResult | None:
        if not (command := self.plane.settings.setup):
            return None
        # Set-up runs the candidate's own build scripts, so it is confined as the tests are.
        run = self.run(command, checkout, suite.writable())
        if run.passed and not suite.forbid_changes:
            return None
        after, changed = self.changes(checkout, tree)
        if run.passed and not changed:
            return None
        how = f"changed {listing(changed)}" if run.passed else f"failed with status {run.returncode}"
        reason = f"not verified: the set-up command `{command}` {how}"
        return TestResult(Status.SETUP_FAILED, tree, after, (run,), tuple(changed), reason)

    def _test(self, checkout: Repo, tree: str, suite: Suite) -> TestResult:
        runs, status, reason = [], Status.PASSED, ""
        for command in suite.commands:
            runs.append(self.run(command, checkout, suite))
            status, reason = _status_of(runs[-1], suite)
            if status is not Status.PASSED:
                break
        after, changed = self.changes(checkout, tree)
        if status is Status.PASSED and changed and suite.forbid_changes:
            status, reason = Status.CHANGED_TREE, f"the tests changed the tree: {listing(changed)}"
        return TestResult(status, tree, after, tuple(runs), tuple(changed), reason)


@contextmanager
def open_test_checkout(
    plane: Plane, repo: Repo, secrets: Sequence[str | None] = ()
) -> Iterator[TestCheckout]:
    with ExitStack() as cleanup, ExitStack() as threads:
        yield TestCheckout(plane, repo, secrets, cleanup, threads)

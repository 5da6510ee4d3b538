"""Running commands on exactly one commit's tree, and saying what that proves."""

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
_UNPROVEN = {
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
    """Commands, and the terms on which they run."""

    commands: tuple[str, ...] = ()
    policy: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    timeout: int = 600
    trusted: bool = False  # the operator's own commands, which get the user's environment
    must_leave_tree: bool = True
    must_find_tests: bool = True

    def writable(self) -> "Suite":
        return attrs.evolve(self, policy=attrs.evolve(self.policy, repository_writable=True))


@attrs.frozen
class Verdict:
    status: Status
    tree_before: str
    tree_after: str
    outcomes: tuple[CommandResult, ...] = ()
    mutation_paths: tuple[str, ...] = ()
    reason: str = ""  # completes a sentence, as in "`pytest` timed out"

    @property
    def good(self) -> bool:
        return self.status in (Status.PASSED, Status.NOT_RUN)

    @property
    def output(self) -> str:
        return self.outcomes[-1].output if self.outcomes else ""


def _found_no_tests(outcome: CommandResult) -> bool:
    if outcome.returncode == _PYTEST_FOUND_NONE:
        return "fail" not in outcome.output.lower()  # some runners exit with the number of failures
    whole = max(len(outcome.stdout_tail), len(outcome.stderr_tail)) < _KEPT_OUTPUT
    return (
        outcome.passed
        and whole
        and bool(_RAN_NONE.search(outcome.output))
        and not _RAN_SOME.search(outcome.output)
    )


def _judge(outcome: CommandResult, suite: Suite) -> tuple[Status, str]:
    empty = suite.must_find_tests and _found_no_tests(outcome)
    if why := _UNPROVEN.get(outcome.returncode, "found no tests" if empty else None):
        return Status.NOT_VERIFIED, f"not verified: `{outcome.command}` {why}"
    if outcome.passed:
        return Status.PASSED, ""
    return Status.FAILED, f"`{outcome.command}` failed with status {outcome.returncode}"


@attrs.define
class Bench:
    """One scratch checkout, made when it is first needed and then switched from commit to commit."""

    plane: Plane
    repo: Repo
    secrets: Sequence[str | None]
    _slot: ExitStack
    _threads: ExitStack  # unwinds first, so that no thread is still at work in the slot
    _warming: Future[Repo] | None = None
    _checkout: Repo | None = None
    _verdicts: dict[tuple[str, Suite], Verdict] = attrs.Factory(dict)

    def warm_up(self, commit: str) -> None:
        """Start on the first checkout of a repository, which is slow, while other steps go on."""
        if not has_scratch(self.repo):
            self._warming = self._threads.enter_context(ThreadPoolExecutor(1)).submit(self._switch, commit)

    def _switch(self, commit: str) -> Repo:
        keep = land_settings(self.plane).keep
        if self._checkout is None:
            self._checkout = self._slot.enter_context(scratch(self.repo, commit, keep=keep))
        else:
            switch(self._checkout, commit, keep=keep)
        return self._checkout

    def check_out(self, commit: str) -> Repo:
        if self._warming:
            self._warming.result()
        checkout = self._switch(commit)
        copy_included(checkout, refresh=True)
        return checkout

    def changes(self, checkout: Repo, tree: str) -> tuple[str, list[str]]:
        """What commands did to a checkout of `tree`."""
        after, changed = changes_since(checkout, tree)
        if changed:  # or a folder that is to be kept could carry them into the next run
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

    def test(self, commit: str, suite: Suite, label: str) -> Verdict:
        """A tree is tested once. With no commands there is no checkout."""
        tree = self.repo.tree(commit)
        if not suite.commands:
            return Verdict(Status.NOT_RUN, tree, tree)
        if (tree, suite) not in self._verdicts:
            self.plane.progress(f"Testing {label}: {' && '.join(suite.commands)}")
            checkout = self.check_out(commit)
            self._verdicts[tree, suite] = self._set_up(checkout, tree, suite) or self._test(
                checkout, tree, suite
            )
        return self._verdicts[tree, suite]

    def _set_up(self, checkout: Repo, tree: str, suite: Suite) -> Verdict | None:
        if not (command := self.plane.settings.setup):
            return None
        # Set-up runs the candidate's own build scripts, so it is confined as the tests are.
        outcome = self.run(command, checkout, suite.writable())
        if outcome.passed and not suite.must_leave_tree:
            return None
        after, changed = self.changes(checkout, tree)
        if outcome.passed and not changed:
            return None
        how = f"changed {listing(changed)}" if outcome.passed else f"failed with status {outcome.returncode}"
        reason = f"not verified: the set-up command `{command}` {how}"
        return Verdict(Status.SETUP_FAILED, tree, after, (outcome,), tuple(changed), reason)

    def _test(self, checkout: Repo, tree: str, suite: Suite) -> Verdict:
        outcomes, status, reason = [], Status.PASSED, ""
        for command in suite.commands:
            outcomes.append(self.run(command, checkout, suite))
            status, reason = _judge(outcomes[-1], suite)
            if status is not Status.PASSED:
                break
        after, changed = self.changes(checkout, tree)
        if status is Status.PASSED and changed and suite.must_leave_tree:
            status, reason = Status.CHANGED_TREE, f"the tests changed the tree: {listing(changed)}"
        return Verdict(status, tree, after, tuple(outcomes), tuple(changed), reason)


@contextmanager
def open_bench(plane: Plane, repo: Repo, secrets: Sequence[str | None] = ()) -> Iterator[Bench]:
    with ExitStack() as slot, ExitStack() as threads:
        yield Bench(plane, repo, secrets, slot, threads)

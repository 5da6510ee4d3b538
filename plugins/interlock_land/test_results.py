"""What is asked of the test checkout, and what it answers."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

import attrs

from interlock.sandbox import CommandResult, SandboxPolicy
from interlock_land.runners import Failure, missing_dependency, plain_output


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
    must_find_tests: bool = True  # and they must be shown to load the tree's own code
    head: str = ""  # a commit for HEAD, so that the tree's changes since then are staged
    originals: tuple[Path, ...] = ()  # files of another checkout that the commands are meant to run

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
    mend: str = ""  # set if the commands may have loaded other code, which is no fault of the tree
    failures: tuple[Failure, ...] = ()  # of a failed run, as far as its runner is known

    @property
    def missing(self) -> str:
        """The program or package that the last command could not find."""
        return missing_dependency(self.runs[-1]) if self.runs else ""

    def broken_environment(self, on_target: Callable[[], "TestResult"]) -> "TestResult | None":
        """This result as `not_verified`, if neither the tree nor the target is to blame for it.

        If only the tree lacks a package, it is the work that uses one without declaring it.
        """
        if self.mend:
            return self
        if self.status in (Status.NOT_VERIFIED, Status.SETUP_FAILED):
            return self if on_target().reason == self.reason else None
        if self.status is not Status.FAILED or not self.missing or on_target().missing != self.missing:
            return None
        reason = f"not verified: `{self.runs[-1].command}` cannot find {self.missing} in the test checkout"
        mend = "Install it with `setup` in .interlock.toml. `interlock init` proposes a command."
        return attrs.evolve(self, status=Status.NOT_VERIFIED, reason=reason, mend=mend)

    @property
    def ok(self) -> bool:
        return self.status in (Status.PASSED, Status.NOT_RUN)

    @property
    def output(self) -> str:
        return plain_output(self.runs[-1]) if self.runs else ""

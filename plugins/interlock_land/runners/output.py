"""What a test runner's output says beyond its exit status."""

import re
from collections.abc import Sequence
from typing import Protocol

from interlock.sandbox import CommandResult
from interlock_land.runners.catalogue import TestRunner, built_in, search
from interlock_land.runners.failures import Failure

_PYTEST_FOUND_NONE = 5
_KEPT_OUTPUT = 4000  # longer output has lost its start, where tests may have run
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\r(?=\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
_MISSING = re.compile(
    r"No module named '?([\w.-]+)"
    r"|Cannot find (?:module|package) '([^']+)'"
    r"|^\S*sh: .*?([\w./+-]+): (?:command )?not found$"
    r"|^make(?:\[\d+\])?: ([\w./+-]+): No such file"
    r"|^env: .?([\w+-]+).?: No such file|Failed to spawn: `([^`]+)`|Command \"([^\"]+)\" not found"
    r"|no such command: `([^`]+)`|Could not find (?:gem )?'?([\w.-]+).* in locally installed gems"
    r"|Cannot connect to (the Docker daemon)|cannot load such file -- (\S+)|(JAVA_HOME) is not set"
    r"|pytest.*: error: unrecognized arguments: (--[\w-]+)|Could not resolve (?:all )?(dependencies|files)"
    r"|(?<!\S)(\S+) or one of its dependencies could not be resolved"
    r"|failed to get `([^`]+)` as a dependency",
    re.MULTILINE,
)


class _Tested(Protocol):
    @property
    def runs(self) -> tuple[CommandResult, ...]: ...

    @property
    def failures(self) -> tuple[Failure, ...]: ...


def plain(text: str) -> str:
    """Without the colours that some projects force on, or anything else that a terminal would act on."""
    return _CONTROL.sub("", text).replace("\r", "\n")


def plain_output(run: CommandResult) -> str:
    return plain(run.output)


def found_no_tests(run: CommandResult, runners: Sequence[TestRunner] = ()) -> bool:
    output, runners = plain_output(run), runners or built_in()
    whole = max(len(run.stdout_tail), len(run.stderr_tail)) < _KEPT_OUTPUT
    says_so = whole and any(search(runner.ran_none, output) for runner in runners)
    says_so = says_so and not any(search(runner.ran_some, output) for runner in runners)
    if run.returncode == _PYTEST_FOUND_NONE:
        return says_so or "fail" not in output.lower()  # some runners exit with the number of failures
    return run.passed and says_so


def reports_passes(run: CommandResult, runners: Sequence[TestRunner]) -> bool:
    """A line with no number, such as a script's own "ok", is no runner's report."""
    lines = "\n".join(line for line in plain_output(run).splitlines() if re.search(r"\d", line))
    return any(search(runner.ran_some, lines) for runner in runners)


def ran_nothing(result: _Tested) -> bool:
    """Whether the runner found none of the tests it was asked for. pytest then fails, and others pass."""
    return bool(result.runs) and not result.failures and found_no_tests(result.runs[-1])


def missing_dependency(run: CommandResult) -> str:
    """The program or package that a failed command could not find, if it names one."""
    found = None if run.passed else _MISSING.search(plain_output(run))
    return next(filter(None, found.groups())) if found else ""

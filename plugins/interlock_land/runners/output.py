"""What a test runner's output says beyond its exit status."""

import re
from typing import Protocol

from interlock.sandbox import CommandResult

_PYTEST_FOUND_NONE = 5
_KEPT_OUTPUT = 4000  # longer output has lost its start, where tests may have run
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# How the runners of Python, Go, Rust, JavaScript, Ruby, Java, PHP and .NET say that they ran none, and some.
_RAN_NONE = re.compile(
    r"no tests ran|^Ran 0 tests"
    r"|^[= ]*\d+ (skipped|deselected)(, \d+ (deselected|warnings?))* in \d"
    r"|\[no test files\]|\[no tests to run\]|^running 0 tests"
    r"|^No test( file)?s (were )?found|^[#ℹ] pass 0$|^1\.\.0\b|^\s*0 passing"
    r"|^0 (examples|runs|tests|specs), |No tests to run\.|Tests run: 0,"
    r"|^No tests executed|No test is available",
    re.MULTILINE,
)
_RAN_SOME = re.compile(
    r"\b[1-9]\d* pass|^Ran [1-9]|^ok\s(?!.*(\[no tests to run\]|# SKIP))|^PASS\s+\S|^[#ℹ] pass [1-9]"
    r"|^[1-9]\d* (examples?|runs|tests?|specs?), |Tests run: [1-9]|^100% tests passed|^OK \([1-9]|^Passed!",
    re.MULTILINE,
)
_MISSING = re.compile(
    r"No module named '?([\w-]+)(?![\w.-])(?!' in the tree under test)"
    r"|Cannot find (?:module|package) '([^./'][^']*)'"
    r"|^\S*sh: .*?([\w./+-]+): (?:command )?not found$"
    r"|^make(?:\[\d+\])?: ([\w./+-]+): No such file"
    r"|^env: .?([\w+-]+).?: No such file|Failed to spawn: `([^`]+)`|Command \"([^\"]+)\" not found"
    r"|no such command: `([^`]+)`|Could not find (?:gem )?'?([\w.-]+).* in locally installed gems"
    r"|Cannot connect to (the Docker daemon)|cannot load such file -- (\S+)|(JAVA_HOME) is not set"
    r"|pytest.*: error: unrecognized arguments: (--[\w-]+)|Could not resolve (?:all )?(dependencies)",
    re.MULTILINE,
)


class _Tested(Protocol):
    @property
    def runs(self) -> tuple[CommandResult, ...]: ...


def plain(text: str) -> str:
    """Without the colours that some projects force on."""
    return _COLOUR.sub("", text)


def plain_output(run: CommandResult) -> str:
    return plain(run.output)


def ran_nothing(result: _Tested) -> bool:
    """Whether the runner found none of the tests that it was asked for, whatever its exit status."""
    return bool(result.runs) and found_no_tests(result.runs[-1])


def found_no_tests(run: CommandResult) -> bool:
    output = plain_output(run)
    if run.returncode == _PYTEST_FOUND_NONE:
        return "fail" not in output.lower()  # some runners exit with the number of failures
    whole = max(len(run.stdout_tail), len(run.stderr_tail)) < _KEPT_OUTPUT
    return run.passed and whole and bool(_RAN_NONE.search(output)) and not _RAN_SOME.search(output)


def missing_dependency(run: CommandResult) -> str:
    """The program or package that a failed command could not find, if it names one."""
    found = None if run.passed else _MISSING.search(plain_output(run))
    return next(filter(None, found.groups())) if found else ""

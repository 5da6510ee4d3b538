"""The test runners that we know, and how to make a test command run only some files."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable

import attrs

from interlock_land.test_files import is_test

_SCRIPT = r"[^/]*[-_.](test|spec)\.[cm]?[jt]sx?$|(^|/)(__tests__|test)/.*\.[cm]?[jt]sx?$"
_PYTHON = r"(^|/)(test[^/]*|[^/]*_test)\.py$"
_SKIPS_A_PATH = ("--ignore", "--deselect", "--exclude", "--rootdir", "--config", "-c")


def _as_path(path: str) -> tuple[str, ...]:
    return (f"./{path}" if path.startswith("-") else path,)


@attrs.frozen
class Runner:
    name: str
    command: str  # a pattern for the words that start it
    files: str  # a pattern for the paths that it can run
    select: Callable[[str], tuple[str, ...]] = _as_path  # the arguments that run one of them
    everything: str = ""  # a pattern for its arguments, other than test paths, that would run the rest too


RUNNERS = (
    Runner("pytest", r"py\.?test", _PYTHON),
    Runner("unittest", r"-m unittest", _PYTHON, everything=r"discover|-s"),
    Runner("Jest", r"jest", _SCRIPT),
    Runner("Vitest", r"vitest", _SCRIPT),
    Runner("node", r"node( -\S+)* --test", _SCRIPT),
    Runner("go", r"go test", r"_test\.go$", lambda path: (f"./{posixpath.dirname(path)}",), r"\S*\.\.\."),
    Runner(
        "cargo", r"cargo test", r"(^|/)tests/[^/]+\.rs$", lambda p: ("--test", posixpath.basename(p)[:-3])
    ),
)


def only_running(command: str, paths: Iterable[str]) -> str:
    """The command, changed to run just the tests among `paths`. It stays as it is if we cannot tell how.

    The new command may be wrong, so its failure means something only where it is seen to pass as well.
    """
    before, joiner, last = command.rpartition("&& ")  # as after `. .venv/bin/activate &&`
    if re.search(r"[;|&<>()`#\n]|\s--\s", last) or re.search(r"\bcd\s", before):
        return command
    for runner in RUNNERS:
        start = re.search(rf"(^|[\s/]){runner.command}(?=\s|$)", last)
        if start and (files := sorted(path for path in paths if re.search(runner.files, path))):
            try:
                words = shlex.split(last[start.end() :], posix=False)
            except ValueError:
                return command
            kept = [
                word
                for previous, word in zip(["", *words], words, strict=False)
                if previous in _SKIPS_A_PATH or not _selects_tests(runner, word)
            ]
            chosen = [shlex.join(each) for each in dict.fromkeys(map(runner.select, files))]
            if sorted(words) != sorted([*kept, *chosen]):
                return " ".join([before + joiner + last[: start.end()], *kept, *chosen])
    return command


def _selects_tests(runner: Runner, word: str) -> bool:
    names_tests = not word.startswith("-") and (word == "." or is_test(word) or is_test(f"{word}/"))
    return names_tests or bool(re.fullmatch(runner.everything, word))

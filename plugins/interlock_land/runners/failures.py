"""The failing tests of one run."""

import posixpath
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from interlock import Plane
from interlock_git.repo import Repo
from interlock_land.runners.catalogue import TestRunner, known_runners, matches
from interlock_land.runners.output import plain

_LINES, _WIDTH = 8, 240  # of a message


@attrs.frozen
class Failure:
    """A test that failed, or a file that could not be imported or compiled."""

    name: str  # the same in every run and checkout
    file: str = ""  # from the tree's root
    message: str = ""


@attrs.define
class Recording:
    """Made just before a command runs in a checkout, and given its output."""

    plane: Plane
    checkout: Repo
    command: str
    secrets: Sequence[str | None] = ()
    output: str = ""

    def hear(self, output: str) -> None:
        self.output = output

    def failures(self, tree: str) -> tuple[Failure, ...]:
        found: dict[str, Failure] = {}
        for runner in known_runners(self.plane):
            for failure in _read(runner, plain(self.output) + "\n", self.checkout.root):
                found.setdefault(failure.name, failure)
        return tuple(found.values())


def _read(runner: TestRunner, output: str, root: Path) -> Iterator[Failure]:
    def groups(match: re.Match[str]) -> dict[str, str]:
        given = {key: value or "" for key, value in match.groupdict().items()}
        for old, new in runner.rename:
            given["test"] = re.sub(old, new, given.get("test", ""))
        return given

    details = {
        each["test"] or each["file"]: each["body"] for each in map(groups, matches(runner.details, output))
    }
    for pattern in runner.failures:
        for each in map(groups, matches(pattern, output)):
            file = posixpath.normpath(each["file"].removeprefix(f"{root}/"))
            body = details.get(each["test"] or file, each["body"])
            lines = [
                line[1] for wanted in runner.message for line in matches(wanted, body)
            ] or body.splitlines()
            message = textwrap.dedent("\n".join(line[:_WIDTH] for line in lines[:_LINES])).strip()
            yield Failure(f"{file}::{each['test']}" if each["test"] else file, file, message)

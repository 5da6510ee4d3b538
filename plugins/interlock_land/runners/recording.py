"""All that one run of a test command says of its tests."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import attrs

from interlock import Plane, sandbox
from interlock_git.repo import Repo
from interlock_land.runners.calls import calls
from interlock_land.runners.catalogue import known_runners
from interlock_land.runners.failures import MOST, Failure
from interlock_land.runners.output import plain
from interlock_land.runners.paths import TreePaths
from interlock_land.runners.reading import Reader
from interlock_land.runners.shell import steps
from interlock_land.settings import land_settings

_LINE = 2000  # characters, which bounds the time that a pattern can take
# `pnpm -r` and Turborepo put it before each line.
_PACKAGE = re.compile(r"^(\S+ test|\S+:test): ", re.MULTILINE)


@attrs.define
class Recording:
    """Made just before the command starts, and then given its output."""

    plane: Plane
    checkout: Repo
    command: str
    secrets: Sequence[str | None] = ()
    _output: str = ""
    _started: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        # Files have a coarser clock than ours.
        with tempfile.TemporaryFile(dir=self.checkout.git_dir) as mark:
            self._started = os.fstat(mark.fileno()).st_mtime_ns

    def hear(self, output: str) -> None:
        self._output = output

    def failures(self, tree: str) -> tuple[Failure, ...]:
        """From the output or, if that names none, from JUnit XML. The checkout must be as the run left it."""
        from interlock_land.runners import junit

        folders = list(dict.fromkeys(step.folder for step in steps(self.command)))[::-1]
        paths = TreePaths(self.checkout, tree, folders)
        lines = _PACKAGE.sub("", self._portable(self._output)).split("\n")
        output = "".join(f"{line[:_LINE]}\n" for line in lines)
        runners = known_runners(self.plane)
        # A test may print another runner's output, so those that the command names come first.
        for each in ([call.runner for call in calls(runners, self.command)], runners):
            if found := _distinct(Reader(runner, output, paths).failures() for runner in each):
                return found
        reports = junit.reports(paths, self.command, land_settings(self.plane).junit, self._started)
        return _distinct(junit.read(report, paths, self._as_if_printed) for report in reports)

    def _portable(self, text: str) -> str:
        for root in (self.checkout.root.resolve(), self.checkout.root):
            text = text.replace(f"{root.as_uri()}/", "").replace(f"{root}/", "")
        return plain(text)

    def _as_if_printed(self, text: str) -> str:
        return self._portable(sandbox.without_secrets(self.plane, text, self.secrets))


def _distinct(groups: Iterable[Iterable[Failure]]) -> tuple[Failure, ...]:
    found: dict[str, Failure] = {}
    for failure in islice(chain.from_iterable(groups), MOST):
        found.setdefault(failure.name, failure)
    return tuple(found.values())

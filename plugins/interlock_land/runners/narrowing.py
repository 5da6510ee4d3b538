"""Changing a test command so that it runs only some tests."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence

import attrs

from interlock import Plane
from interlock_git.repo import Repo
from interlock_land.runners.calls import Call, calls
from interlock_land.runners.catalogue import TestRunner, built_in, find, known_runners, search
from interlock_land.runners.failures import Failure
from interlock_land.runners.shell import Step, steps

_MOST = 50  # failures that one command names
_RUNS_SCRIPT = re.compile(
    r"(?P<variables>(?:\w+=\S* )*)(?:npx |corepack )?(?P<tool>npm|pnpm|yarn)(?: -s| --silent)?"
    r"(?: run(?:-script)?)? (?P<script>\w[\w:-]*)(?: -s| --silent)?(?: --(?P<arguments> .*))?"
)


def only_running(command: str, paths: Iterable[str], runners: Sequence[TestRunner] = ()) -> str:
    """The command, changed to run just the tests among `paths`. It stays as it is if we cannot tell how.

    The new command may be wrong, so its failure means something only where it is seen to pass as well.
    """
    paths = sorted(paths)
    for call in calls(runners or built_in(), command):
        files = [path for path in paths if call.reaches(path) and search(call.runner.files, path)]
        if files and sorted((narrow := call.selecting(files)).arguments) != sorted(call.arguments):
            return f"{narrow.line} {call.step.after}".rstrip()
    return command


def only_failing(
    plane: Plane, command: str, failures: Sequence[Failure], repo: Repo, tree: str
) -> str | None:
    """The command for just these tests on `tree`: "" if it has none of their files, None if we cannot tell.

    A test that the tree lacks is passed over. If it lacks them all, `ran_nothing` says so of the result.
    The command may run a few other tests too, so judge it by the names that fail.
    """
    return _Narrower(known_runners(plane), failures, repo, tree).command(command)


@attrs.frozen
class _Narrower:
    runners: Sequence[TestRunner]
    failures: Sequence[Failure]
    repo: Repo
    tree: str

    def command(self, command: str) -> str | None:
        for call in calls(self.runners, command):
            if own := self._failures_of(call):
                narrow = self._narrow(call, own)
                return narrow.line if isinstance(narrow, Call) else narrow
        for step in reversed(list(steps(command))):
            if step.decides and (line := self._through_script(step)) is not None:
                return line
        return None

    def _failures_of(self, call: Call) -> list[Failure]:
        """Those that this call can have run. Without a file, only a runner that needs none can say."""
        runner, by_name = call.runner, _goes_by_name(call)
        return [
            each
            for each in self.failures
            if (each.file and call.reaches(each.file) and search(runner.sources, each.file))
            or (not each.file and by_name and search(runner.filter_word, each.name))
        ]

    def _narrow(self, call: Call, failures: Sequence[Failure]) -> Call | str | None:
        files = {each.file for each in failures}
        there = {file for file in files if not file or self._exists(file)}
        if not (present := [each for each in failures if each.file in there][:_MOST]):
            return ""
        tests = [
            each.name.removeprefix(f"{each.file}::") if each.name != each.file else "" for each in present
        ]
        if not _goes_by_name(call):
            narrow = call.selecting((each.file for each in present), self._exists).filtering(tests)
        elif not any(tests) and call.runner.load_only:
            return call.adding(call.runner.load_only.split())
        elif (narrow := call.filtering(tests)) == call:
            return None
        settings = "\n".join([" ".join(call.step.words), *self._settings(call)])
        for wanted, words in call.runner.additions.items():
            narrow = narrow.adding(words.split()) if search(wanted, settings) else narrow
        return narrow

    def _exists(self, path: str) -> bool:
        if (path := posixpath.normpath(path)).startswith(("../", "/")) or path in (".", "..") or "\n" in path:
            return False
        return bool(self.repo.objects([f"{self.tree}:{path}"], contents=False)[0])

    def _read(self, folder: str, name: str) -> bytes:
        path = posixpath.join(folder, name)
        return (self._exists(path) and self.repo.read(self.tree, path)) or b""

    def _settings(self, call: Call) -> list[str]:
        """The options in the runner's settings files, without comments."""
        texts = (self._read(call.step.folder, name) for name in call.runner.settings)
        text = re.sub(r"(?m)^[ \t]*(#|//).*", "", b"\n".join(texts).decode(errors="replace"))
        return [part[0] for part in find(call.runner.settings_part, text)]

    def _through_script(self, step: Step) -> str | None:
        """For `npm test` and the like, if the script in package.json starts a runner."""
        if not (asked := _RUNS_SCRIPT.fullmatch(" ".join(step.words))):
            return None
        scripts = self._scripts(step.folder)
        script = scripts.get(asked["script"], "") + (asked["arguments"] or "")
        for call in calls(self.runners, script, step.folder):
            if not (own := self._failures_of(call)):
                continue
            if not isinstance(narrow := self._narrow(call, own), Call):
                return narrow
            if narrow.line.startswith(script):
                separator = " --" * (asked["tool"] == "npm" and not asked["arguments"])
                return step.line([asked[0] + separator + narrow.line.removeprefix(script)])
            # A package manager can only add arguments, and this script names tests that must not run.
            line = " && ".join(filter(None, [scripts.get(f"pre{asked['script']}"), narrow.line]))
            path = 'PATH="$PWD/node_modules/.bin:$PATH"'
            return step.line([asked["variables"] + path, "sh", "-c", shlex.quote(line)])
        return None

    def _scripts(self, folder: str) -> dict[str, str]:
        try:
            scripts = json.loads(self._read(folder, "package.json"))
            return {name: line.strip() for name, line in scripts["scripts"].items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            return {}


def _goes_by_name(call: Call) -> bool:
    return bool(search(call.runner.by_name, " ".join(call.arguments)))

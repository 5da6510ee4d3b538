"""Changing a test command so that it runs only some tests."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

import attrs

from interlock import Plane
from interlock_git.repo import Repo
from interlock_land.runners.catalogue import TestRunner, built_in, known_runners, matches
from interlock_land.runners.failures import Failure
from interlock_land.runners.shell import Step, steps, unquoted
from interlock_land.test_files import is_test

_MOST = 50  # failures that one command names


@attrs.frozen
class _Call:
    """The step of a command line that starts a runner."""

    runner: TestRunner
    step: Step
    program: tuple[str, ...]
    arguments: tuple[str, ...]

    def inside(self, path: str) -> bool:
        return not self.step.folder or path.startswith(f"{self.step.folder}/")

    def selecting(self, files: Iterable[str]) -> list[str]:
        """Its arguments, with these files in place of the tests that it named."""
        kept = [
            word
            for previous, word in zip(["", *self.arguments], self.arguments, strict=False)
            if re.fullmatch(self.runner.options or "-c", previous) or not self._selects_tests(unquoted(word))
        ]
        return [*kept, *(word for each in dict.fromkeys(map(self._select, files)) for word in each)]

    def _selects_tests(self, word: str) -> bool:
        names_tests = not word.startswith("-") and (word == "." or is_test(word) or is_test(f"{word}/"))
        return names_tests or bool(re.fullmatch(self.runner.everything, word))

    def _select(self, file: str) -> tuple[str, ...]:
        path = posixpath.relpath(file, self.step.folder or ".")
        folder, name = posixpath.split(path)
        parts = {
            "path": f"./{path}" if path[0] in "-@" else path,
            "folder": folder,
            "stem": name.partition(".")[0],
        }
        return tuple(shlex.quote(word.format_map(parts)) for word in self.runner.select.split())

    def filtering(self, arguments: list[str], tests: Sequence[str]) -> list[str]:
        """`arguments`, and those that pick out these tests if the runner can pick out them all."""
        runner = self.runner
        found = [matches(runner.filter_word, test) for test in tests]
        if not all(found):
            return arguments
        ours = runner.filter_join.join(
            dict.fromkeys(runner.filter_each.format(word=each[0][1]) for each in found)
        )
        if runner.filter_option in arguments[:-1]:
            at = arguments.index(runner.filter_option)
            ours = runner.filter_both.format(theirs=unquoted(arguments[at + 1]), ours=ours)
            arguments = arguments[:at] + arguments[at + 2 :]
        return [*arguments, *(shlex.quote(word.format(filter=ours)) for word in runner.filter.split())]

    def line(self, arguments: Iterable[str]) -> str:
        return self.step.before + " ".join([*self.program, *arguments, *self.step.redirections])


def _calls(runners: Sequence[TestRunner], command: str) -> Iterator[_Call]:
    for step in steps(command):
        if step.after.strip(" ;\n") and not step.after.startswith("&&"):
            continue  # its exit status is not the command's
        for runner in runners:
            for count in range(1, len(step.words) + 1):
                if matches(runner.command and rf"(^|[\s/])({runner.command})$", " ".join(step.words[:count])):
                    if "--" not in step.words[count:]:
                        yield _Call(runner, step, step.words[:count], step.words[count:])
                    break


def only_running(command: str, paths: Iterable[str]) -> str:
    """The command, changed to run just the tests among `paths`. It stays as it is if we cannot tell how.

    The new command may be wrong, so its failure means something only where it is seen to pass as well.
    """
    paths = sorted(paths)
    for call in _calls(built_in(), command):
        files = [path for path in paths if call.inside(path) and matches(call.runner.files, path)]
        if files and sorted(arguments := call.selecting(files)) != sorted(call.arguments):
            return f"{call.line(arguments)} {call.step.after}".rstrip()
    return command


def only_failing(
    plane: Plane, command: str, failures: Sequence[Failure], repo: Repo, tree: str
) -> str | None:
    """The command for just these tests on `tree`: "" if it has none of their files, None if we cannot tell.

    A test that the tree lacks is passed over. If it lacks them all, `ran_nothing` says so of the result.
    """
    for call in _calls(known_runners(plane), command):
        own = [
            each for each in failures if call.inside(each.file) and matches(call.runner.sources, each.file)
        ]
        if not (own := own[:_MOST]):
            continue
        found = repo.objects([f"{tree}:{each.file}" for each in own], contents=False)
        if not (present := [each for each, there in zip(own, found, strict=True) if there]):
            return ""
        tests = [each.name.removeprefix(each.file).removeprefix("::") for each in present]
        return call.line(call.filtering(call.selecting(each.file for each in present), tests))
    return None

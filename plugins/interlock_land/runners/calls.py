"""The step of a command line that starts a test runner, and the arguments that narrow it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs

from interlock_land.runners.catalogue import TestRunner, search
from interlock_land.runners.shell import Step, steps, unquoted
from interlock_land.test_files import is_test

# In `make pytest` and `pip install pytest`, the word starts no runner that we could give arguments to.
_ONLY_NAMES_IT = {"make", "just", "task", "tox", "nox", "echo", "install", "uninstall", "add", "which"}
# In `pnpm --filter core exec vitest`, the runner starts in a folder that the words do not give.
_IN_OTHER_FOLDER = re.compile(
    r"(?:^| )(?:npm|npx|pnpm|yarn|bun)(?: \S+)*? "
    r"(?:-[CFrw]|--(?:filter|dir|cwd|recursive|workspaces?)|workspaces?)[ =]"
)


@attrs.frozen
class Call:
    """Its words keep the quotes that they were typed with."""

    runner: TestRunner
    step: Step
    program: tuple[str, ...]
    arguments: tuple[str, ...]
    passed_on: tuple[str, ...]  # `--` and what follows it

    def reaches(self, path: str) -> bool:
        return not self.step.folder or path.startswith(f"{self.step.folder}/")

    def adding(self, words: Iterable[str]) -> "Call":
        own, passed_on = _split([shlex.quote(word) for word in words])
        passed_on = (*self.passed_on, *passed_on[bool(self.passed_on) :])
        return attrs.evolve(self, arguments=self.arguments + own, passed_on=passed_on)

    def selecting(self, files: Iterable[str], exists: Callable[[str], bool] = lambda _: False) -> "Call":
        """With these files in place of the tests that it named. `exists` knows the tree's paths."""

        def names_tests(previous: str, word: str) -> bool:
            if re.fullmatch(self.runner.options, previous or " "):
                return False
            if re.fullmatch(self.runner.everything, word or " "):
                return True
            if word.startswith("-") or word == ".":
                return word == "."
            may_be_value = previous.startswith("--") and "=" not in previous
            is_path = not may_be_value and exists(posixpath.join(self.step.folder, word))
            return is_path or is_test(word) or is_test(f"{word}/")

        pairs = zip(["", *self.arguments], self.arguments, strict=False)
        kept = tuple(word for previous, word in pairs if not names_tests(previous, unquoted(word)))
        chosen = dict.fromkeys(map(self._select, files))
        return attrs.evolve(self, arguments=kept).adding(word for each in chosen for word in each)

    def _select(self, file: str) -> tuple[str, ...]:
        path = file.removeprefix(f"{self.step.folder}/")
        folder, name = posixpath.split(path)
        path = f"./{path}" if path[0] in "-@" else path
        stem = posixpath.splitext(name)[0]
        return tuple(word.format(path=path, folder=folder, stem=stem) for word in self.runner.select.split())

    def filtering(self, tests: Sequence[str]) -> "Call":
        """Running only these tests, if its filter can pick out every one."""
        runner, arguments = self.runner, self.arguments
        words = [found[1] for test in tests if (found := search(runner.filter_word, test))]
        if len(words) < len(tests):
            return self
        ours = [runner.filter_each.format(word=word, pattern=_literal(word)) for word in dict.fromkeys(words)]
        ours = [runner.filter_join.join(ours)] if runner.filter_join else ours
        for at, word in enumerate(arguments):
            if runner.filter_option and re.match(runner.filter_option, word):
                is_plain = re.fullmatch(runner.filter_option, word) and "$" not in "".join(arguments[at:])
                if not (runner.filter_both and is_plain and arguments[at + 1 :]):
                    return self  # a second filter would replace the user's, and run tests that it leaves out
                ours = [runner.filter_both.format(theirs=unquoted(arguments[at + 1]), ours=ours[0])]
                arguments = arguments[:at] + arguments[at + 2 :]
                break
        return attrs.evolve(self, arguments=arguments).adding(
            word.format(filter=each)
            for word in runner.filter.split()
            for each in (ours if "{filter}" in word else [""])
        )

    @property
    def line(self) -> str:
        """The command line up to the end of this step."""
        return self.step.line([*self.program, *self.arguments, *self.passed_on])


def _literal(text: str) -> str:
    """A regular expression for this text. `re.escape` also escapes what JavaScript's may not."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def _split(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    at = words.index("--") if "--" in words else len(words)
    return tuple(words[:at]), tuple(words[at:])


def calls(runners: Sequence[TestRunner], command: str, folder: str = "") -> Iterator[Call]:
    """Last first. A step whose exit status may not be the command's is left out."""
    for step in reversed([each for each in steps(command, folder) if each.decides]):
        for runner in (each for each in runners if each.command):
            # The longest, for `uv run --with pytest python -m pytest`.
            for count in range(len(step.words), 0, -1):
                program = step.words[:count]
                is_runner = search(rf"(^|[\s/])({runner.command})$", " ".join(program))
                if is_runner and _IN_OTHER_FOLDER.search(" ".join(program)):
                    break
                if is_runner and _ONLY_NAMES_IT.isdisjoint(program):
                    call = Call(runner, step, program, *_split(step.words[count:]))
                    if not call.passed_on or "--" in runner.filter.split():
                        yield call
                    break

"""Turns CooperBench tasks into repositories with a branch for each feature, and judges merged trees."""

import argparse
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from support import ENV, git

TIMEOUT = 900  # seconds for one feature's tests


class Task(NamedTuple):
    folder: Path  # holds the Dockerfile, and featureN/feature.patch and tests.patch
    clone: Path  # of the repository that the task is set in

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name.removesuffix('_task')} {self.folder.name.removeprefix('task')}"

    @property
    def base(self) -> str:
        found = re.search(r"git checkout (\w+)", (self.folder / "Dockerfile").read_text())
        if not found:
            raise SystemExit(f"{self.folder}/Dockerfile names no base commit")
        return found[1]

    @property
    def features(self) -> list[str]:
        names = [patch.parent.name for patch in self.folder.glob("feature*/feature.patch")]
        return sorted(names, key=lambda name: int(name.removeprefix("feature")))

    def pairs(self) -> Iterator[tuple[str, str]]:
        return combinations(self.features, 2)

    def test_files(self, features: Sequence[str]) -> list[str]:
        patches = "\n".join((self.folder / feature / "tests.patch").read_text() for feature in features)
        return list(dict.fromkeys(re.findall(r"^\+\+\+ b/(\S+)", patches, re.MULTILINE)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="CooperBench's dataset folder")
    parser.add_argument(
        "tasks", nargs="+", metavar="TASK=CLONE", help="as in pallets_click_task/task2068=../click"
    )
    parser.add_argument("--check", help="runs tests in a checkout; {tests} stands for a feature's test files")


def tasks_of(arguments: argparse.Namespace) -> list[Task]:
    named = (word.split("=", 1) for word in arguments.tasks)
    return [Task((arguments.dataset / task).resolve(), Path(clone).resolve()) for task, clone in named]


def prepare(task: Task, folder: Path, patches: Sequence[str] = ("feature.patch",)) -> Path:
    """A repository with `main` checked out at the base, and each feature on a branch of its name."""
    git(folder.parent, "clone", "-q", "--shared", "--no-checkout", task.clone, folder)
    git(folder, "remote", "remove", "origin")
    for feature in task.features:
        git(folder, "checkout", "-q", "-f", "-B", feature, task.base)
        for patch in patches:
            git(folder, "apply", "--index", "--ignore-whitespace", task.folder / feature / patch)
        git(folder, "commit", "-q", "-m", feature)
    git(folder, "checkout", "-q", "-B", "main", task.base)
    return folder


def start_over(task: Task, repository: Path) -> None:
    """Put `main` back at the base, with no record of what landed or was tested since."""
    git(repository, "reset", "-q", "--hard", task.base)
    git(repository, "reflog", "expire", "--expire=all", "--all")  # else a feature is one that main dropped
    shutil.rmtree(repository / ".git" / "interlock" / "results", ignore_errors=True)


def command_for(check: str, files: Sequence[str]) -> str:
    return check.replace("{tests}", shlex.join(files))


class Judge:
    """A result is right if each feature's tests pass, applied alone to it with the base's test files."""

    def __init__(self, task: Task, check: str) -> None:
        self._task, self._check = task, check
        self._verdicts: dict[str, bool] = {}  # by tree

    def is_right(self, repository: Path, pair: Sequence[str]) -> bool:
        return all(self._passes(repository, pair, feature) for feature in pair)

    def _passes(self, repository: Path, pair: Sequence[str], feature: str) -> bool:
        task = self._task
        git(repository, "reset", "-q", "--hard")
        git(repository, "reset", "-q", task.base, "--", *task.test_files(pair))
        git(repository, "checkout-index", "-a", "-f", "-u")
        git(repository, "clean", "-q", "-d", "-f")
        git(repository, "apply", "--index", "--ignore-whitespace", task.folder / feature / "tests.patch")
        if (tree := git(repository, "write-tree")) not in self._verdicts:
            self._verdicts[tree] = _succeeds(command_for(self._check, task.test_files([feature])), repository)
        return self._verdicts[tree]


def _succeeds(command: str, folder: Path) -> bool:
    # Python would reuse the bytecode of a file that was replaced within a second by one of the same size.
    env = ENV | {"PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = subprocess.run(
            command, shell=True, cwd=folder, env=env, input=b"", capture_output=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        return False
    return not done.returncode

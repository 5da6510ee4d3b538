"""Turns CooperBench tasks into repositories with a branch for each feature, and judges merged trees.

As a script it is the test command for a pair: it runs each feature's tests in the current folder.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from support import ENV, git, run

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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="CooperBench's dataset folder")
    parser.add_argument(
        "tasks", nargs="+", metavar="TASK=CLONE", help="as in pallets_click_task/task2068=../click"
    )
    parser.add_argument("--check", help="runs tests in a checkout; {tests} stands for a feature's test files")


def tasks_of(arguments: argparse.Namespace) -> list[Task]:
    named = (word.split("=", 1) for word in arguments.tasks)
    return [Task((arguments.dataset / task).resolve(), Path(clone).resolve()) for task, clone in named]


def prepare(task: Task, folder: Path) -> Path:
    """A repository with `main` checked out at the base, and each feature on a branch of its name."""
    git(folder.parent, "clone", "-q", "--shared", "--no-checkout", task.clone, folder)
    git(folder, "remote", "remove", "origin")
    for feature in task.features:
        git(folder, "checkout", "-q", "-f", "-B", feature, task.base)
        git(folder, "apply", "--index", "--ignore-whitespace", task.folder / feature / "feature.patch")
        git(folder, "commit", "-q", "-m", feature)
    git(folder, "checkout", "-q", "-B", "main", task.base)
    return folder


def test_command(task: Task, features: Sequence[str], check: str, verdicts: Path) -> str:
    """Passes where each feature's tests, applied alone, pass. `verdicts` saves testing one tree twice."""
    patches = (task.folder / feature / "tests.patch" for feature in features)
    return shlex.join(map(str, (sys.executable, Path(__file__).resolve(), check, verdicts, *patches)))


def is_right(repository: Path, command: str) -> bool:
    return run(["sh", "-c", command], repository, ok=(0, 1)).code == 0


def _passes(check: str, patch: Path) -> bool:
    files = re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.MULTILINE)
    apply = ["git", "apply", "--ignore-whitespace", "--whitespace=nowarn", patch]
    before = {Path(name): Path(name).read_bytes() if Path(name).exists() else None for name in files}
    if subprocess.run(apply).returncode:
        return False
    try:
        command = check.replace("{tests}", shlex.join(dict.fromkeys(files)))
        return not subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT).returncode
    except subprocess.TimeoutExpired:
        return False
    finally:
        for path, content in before.items():
            path.unlink() if content is None else path.write_bytes(content)


def _tree() -> str:
    """The id of what is on disk here."""
    with tempfile.TemporaryDirectory() as scratch:
        env = ENV | {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        subprocess.run(["git", "add", "-A"], env=env, check=True)
        return subprocess.check_output(["git", "write-tree"], env=env, text=True).strip()


def main(check: str, verdicts: str, *patches: str) -> int:
    tree = _tree()
    for patch in map(Path, patches):
        verdict = Path(verdicts, f"{tree}-{patch.parent.name}")
        if not verdict.exists():
            verdict.write_text("passed" if _passes(check, patch) else "failed")
        if verdict.read_text() != "passed":
            print(f"the tests of {patch.parent.name} fail")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

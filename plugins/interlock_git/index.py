"""A worktree's index, or a private copy through which its files are read without disturbing it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import attrs

from interlock_git.process import join, split
from interlock_git.repo import Repo
from interlock_git.trees import PRIVATE_INDEX, Entry


@attrs.frozen
class Index:
    repo: Repo
    copy: str | None = None  # None is the worktree's real index

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        if self.copy is None:
            return self.repo.run(*args, stdin=stdin).stdout
        return self.repo.run(
            *args, stdin=stdin, env={"GIT_INDEX_FILE": self.copy}, config=PRIVATE_INDEX
        ).stdout

    def status(self, *options: str) -> list[str]:
        """Of a private copy, which is saved refreshed so that later commands read no file twice."""
        assert self.copy
        # The permission would reach the real indexes of submodules too.
        may_save = not (self.repo.root / ".gitmodules").exists()
        env = {"GIT_INDEX_FILE": self.copy, "GIT_OPTIONAL_LOCKS": str(int(may_save))}
        return split(self.repo.run("status", "-z", *options, env=env, config=PRIVATE_INDEX).stdout)

    def update(self, paths: Iterable[str], *options: str) -> None:
        if listed := join(paths):
            self.run("update-index", *options, "-z", "--stdin", stdin=listed)

    def stage(self, *, present: Iterable[str], absent: Iterable[str]) -> None:
        self.update(absent, "--force-remove")
        self.update(present, "--add", "--remove", "--replace")

    def entries(self, paths: Iterable[str]) -> dict[str, Entry | None]:
        """What is staged at each path. An unmerged path gets an entry that equals no real one."""
        found: dict[str, Entry | None] = dict.fromkeys(paths)
        narrowed = list(found) if len(found) <= 100 else []
        for line in split(self.run("ls-files", "-z", "--stage", "--", *narrowed)) if found else ():
            details, _, path = line.partition("\t")
            if path in found:
                mode, oid, stage = details.split()
                found[path] = Entry(mode, oid if stage == "0" else "unmerged")
        return found

    def last_matched(self, path: str) -> float:
        """The modification time that a file had when git last saw it equal to what is staged."""
        found = re.search(rb"mtime: (\d+):(\d+)\n[^\0]*$", self.run("ls-files", "-z", "--debug", "--", path))
        return int(found[1]) + int(found[2]) / 1e9 if found else 0

    def hidden(self) -> tuple[list[str], list[str]]:
        """The paths marked assume-unchanged, and those marked skip-worktree: git looks at neither."""
        marked = [line for line in split(self.run("ls-files", "-z", "-v")) if line[0] != "H"]
        return [line[2:] for line in marked if line[0].islower()], [
            line[2:] for line in marked if line[0] in "Ss"
        ]

    def reveal(self) -> tuple[list[str], set[str]]:
        """Make git look at hidden files. Returns the skip-worktree paths that are on disk, and the rest."""
        assumed, skipped = self.hidden()
        present = [path for path in skipped if os.path.lexists(self.repo.root / path)]
        self.update(assumed, "--no-assume-unchanged")
        self.update(present, "--no-skip-worktree")
        return present, set(skipped).difference(present)

    def write_tree(self) -> str:
        return self.run("write-tree", "--missing-ok").decode().strip()

    @contextmanager
    def private(self) -> Iterator["Index"]:
        with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
            # The copy must keep its time stamp: git compares it with the files' to notice very recent edits.
            with suppress(FileNotFoundError):
                shutil.copy2(self.copy or self.repo.git_dir / "index", f"{folder}/index")
            yield Index(self.repo, f"{folder}/index")

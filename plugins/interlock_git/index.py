"""A worktree's index, or a private copy through which its files are read without disturbing it."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs

from interlock.files import file_version
from interlock_git.process import batches, join_nul, split_nul
from interlock_git.repo import Repo
from interlock_git.trees import PRIVATE_INDEX, Entry

_REFRESHED = "interlock-index-"  # a refreshed copy of one version of the index
_NONE_HIDDEN = "interlock-plain"  # names a version of the index in which no file is hidden
_MARKED = re.compile(rb"\0([^H\0]) ([^\0]+)")


def _pathspecs(paths: Collection[str]) -> Collection[str]:
    """None for many paths: git matches each with every entry, so listing the whole index is quicker."""
    return paths if len(paths) <= 100 else ()


@attrs.frozen
class Index:
    repo: Repo
    copy: str | None = None  # None is the worktree's real index
    origin: str = ""  # the version of the real index that it is a copy of, if that is known
    initial: str = ""  # the copy's version before any change to it

    def version(self) -> str:
        """Which version of the real index this has the entries of. Empty if none, or if that is not known."""
        if self.copy is None:
            return file_version(self.repo.git_dir / "index")
        return self.origin if file_version(self.copy) == self.initial else ""

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        if self.copy is None:
            return self.repo.run(*args, stdin=stdin).stdout
        env = {"GIT_INDEX_FILE": self.copy}
        return self.repo.run(*args, stdin=stdin, env=env, config=PRIVATE_INDEX).stdout

    def status(self, *options: str) -> list[str]:
        """`git status` on a private copy. The refreshed copy is saved, so later calls reread no file."""
        assert self.copy
        # With optional locks allowed, git would also rewrite the real indexes of submodules.
        # A scratch checkout gets a new index before it is read again.
        may_save = not (self.repo.is_scratch or (self.repo.root / ".gitmodules").exists())
        env = {"GIT_INDEX_FILE": self.copy, "GIT_OPTIONAL_LOCKS": str(int(may_save))}
        version = self.version()
        lines = split_nul(self.repo.run("status", "-z", *options, env=env, config=PRIVATE_INDEX).stdout)
        if version and not self.version():
            self._save_refreshed(self.copy, self.repo.git_dir / f"{_REFRESHED}{version}")
        return lines

    @staticmethod
    def _save_refreshed(copy: str, path: Path) -> None:
        """Until a refresh, git rereads each file that is as new as the index: in a new worktree, all."""
        with suppress(OSError):  # it only saves time
            for old in path.parent.glob(f"{_REFRESHED}*"):
                old.unlink()
            draft = path.with_name(f"{_REFRESHED}{os.urandom(4).hex()}")
            _copy_with_time(copy, draft)
            draft.replace(path)

    def update(self, paths: Iterable[str], *options: str) -> None:
        if listed := join_nul(paths):
            self.run("update-index", *options, "-z", "--stdin", stdin=listed)

    def stage(self, *, present: Iterable[str], absent: Iterable[str]) -> None:
        self.update(absent, "--force-remove")
        self.update(present, "--add", "--remove", "--replace")

    def set_entries(self, entries: Mapping[str, Entry]) -> None:
        """Stage blobs or submodule commits, whatever is on disk."""
        lines = (f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items())
        if entries:
            self.run("update-index", "-z", "--index-info", stdin=join_nul(lines))

    def reset(self, commit: str, paths: Collection[str]) -> None:
        """Stage what a commit has at these paths. Those marked assume-unchanged stay so."""
        if paths:  # git would take none to mean all
            assumed = set(self.hidden()[0]).intersection(paths)
            options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
            self.run("reset", *options, commit, stdin=join_nul(paths))
            self.update(self.tracked(assumed), "--assume-unchanged")

    def tracked(self, paths: Collection[str]) -> set[str]:
        """The tracked files at or under `paths`."""
        return set(split_nul(self.run("ls-files", "-z", "--", *paths))) if paths else set()

    def entries(self, paths: Collection[str]) -> dict[str, Entry | None]:
        """What is staged at each path. An unmerged path gets an entry that equals no real one."""
        return self.entries_and_tags(paths)[0]

    def entries_and_tags(self, paths: Collection[str]) -> tuple[dict[str, Entry | None], dict[str, str]]:
        """With the tags that `git ls-files -v` gives. H alone says that the file on disk is as staged."""
        found, tags = dict[str, Entry | None].fromkeys(paths), dict.fromkeys(paths, "")
        query = ("ls-files", "-z", "-v", "--stage", "--modified", "--", *_pathspecs(found))
        for line in split_nul(self.run(*query)) if found else ():
            details, _, path = line.partition("\t")
            if path in found:
                tag, mode, oid, stage = details.split()
                found[path] = Entry(mode, oid if stage == "0" else "unmerged")
                tags[path] += tag
        return found, tags

    def hidden(self) -> tuple[list[str], list[str]]:
        """The paths marked assume-unchanged, and those marked skip-worktree: git looks at neither."""
        if (version := self.version()) and read_cache(self.repo, _NONE_HIDDEN) == version:
            return [], []
        marked = _MARKED.findall(b"\0" + self.run("ls-files", "-z", "-v"))
        if not marked and version == self.version():
            self.mark_none_hidden()
        assumed = [os.fsdecode(path) for mark, path in marked if mark.islower()]
        return assumed, [os.fsdecode(path) for mark, path in marked if mark in b"Ss"]

    def mark_none_hidden(self) -> None:
        """Record that this version has no hidden file, so that `hidden` need not ask git."""
        if version := self.version():
            write_cache(self.repo, _NONE_HIDDEN, version)

    def reveal(self, hidden: tuple[list[str], list[str]] | None = None) -> tuple[list[str], set[str]]:
        """Make git look at hidden files. Returns the skip-worktree paths that are on disk, and the rest."""
        assumed, skipped = hidden or self.hidden()
        present = [path for path in skipped if os.path.lexists(self.repo.root / path)]
        self.update(assumed, "--no-assume-unchanged")
        self.update(present, "--no-skip-worktree")
        return present, set(skipped).difference(present)

    def write_tree(self) -> str:
        return self.run("write-tree", "--missing-ok").decode().strip()

    @contextmanager
    def private(self) -> Iterator["Index"]:
        source = self.copy or self.repo.git_dir / "index"
        version = file_version(source)
        refreshed = self.repo.git_dir / f"{_REFRESHED}{version}"
        with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
            copy = f"{folder}/index"
            for origin in (refreshed, source):
                # The copy must keep its time stamp: git compares it with the files' to notice recent edits.
                with suppress(FileNotFoundError):
                    _copy_with_time(origin, copy)
                    break
            known = self.copy is None and version == file_version(source)
            yield Index(self.repo, copy, version if known else "", file_version(copy))


def staged_paths(repo: Repo, index_file: str = "") -> set[str]:
    """The files that a commit of this index would change. In a merge, those that differ from both parents."""
    env = {"GIT_INDEX_FILE": index_file} if index_file else {}
    parents = [[], ["MERGE_HEAD"]] if (repo.git_dir / "MERGE_HEAD").exists() else [[]]
    query = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--ignore-submodules")
    return set.intersection(
        *(set(split_nul(repo.run(*query, *each, "--", env=env).stdout)) for each in parents)
    )


def is_staged_only(line: str) -> bool:
    """Whether a line of `git status --porcelain` shows staged content that neither HEAD nor the disk has."""
    return line[0] not in " ?!" and line[1] != " "


def staged_only(repo: Repo) -> str | None:
    """The index as a tree, if it has staged content that neither HEAD nor the disk has."""
    with Index(repo).private() as index:
        lines = index.status("--porcelain", "--no-renames", "-uno")
        return index.write_tree() if any(map(is_staged_only, lines)) else None


def write_cache(repo: Repo, name: str, line: str) -> None:
    """Cache one line beside a worktree's index. It only saves time, so it may be lost."""
    with suppress(OSError):
        (repo.git_dir / name).write_text(f"{line}\n")


def read_cache(repo: Repo, name: str) -> str | None:
    with suppress(OSError):
        line, whole, _ = (repo.git_dir / name).read_text(errors="replace").partition("\n")
        return line if whole else None
    return None


def _copy_with_time(source: str | Path, copy: str | Path) -> None:
    """From one open file, so that the time belongs to the content even if git replaces the source."""
    with open(source, "rb") as file, open(copy, "wb") as out:
        shutil.copyfileobj(file, out)  # in chunks, as a server copies many large indexes at once
        written = os.fstat(file.fileno()).st_mtime_ns
    os.utime(copy, ns=(written, written))


def refresh_entries(repo: Repo, paths: Collection[str]) -> None:
    """Do for these files what `git status` does for all, so that a new change time is not taken for an edit.

    Nothing is staged. If another git has the index locked, that one is left to do it.
    """
    for batch in batches(paths):
        if tracked := repo.run("ls-files", "-z", "--", *batch, ok=(0, 128)).stdout:
            from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
            repo.run("add", "--refresh", *from_input, stdin=tracked, ok=(0, 1, 128))

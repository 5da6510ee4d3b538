"""Notices any difference between a worktree and the tree that the broker's journal says it has."""

import os
import posixpath
import stat
import threading
import time
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from interlock.wording import listing
from interlock_broker.disk import Disk, Signature, TooLarge, signature
from interlock_broker.protocol import BrokerError
from interlock_git.hashing import Conversions, MemoryTree
from interlock_git.inotify import Inotify
from interlock_git.repo import Repo, discover
from interlock_git.snapshots import worktree_tree
from interlock_git.trees import SUBMODULE, SYMLINK, Entry, diff, entries

# inotify cannot see a write through a link elsewhere or from another host, so a thread also sweeps:
# it calls `stat` on every file.
SWEEP_SECONDS, SWEEP_SHARE = 2.0, 0.005  # the shortest pause, and the most of one core
_BATCH = 4096  # paths that are examined at once


class OutsideChange(BrokerError):
    code = "out-of-band-change"


def listed(paths: Iterable[str]) -> str:
    return listing(sorted(paths))


def is_rule_file(path: str) -> bool:
    """In any letter case, since some file systems give git the file all the same."""
    return posixpath.basename(path).lower() in (".gitignore", ".gitattributes")


def _outside_change(paths: Iterable[str]) -> OutsideChange:
    hint = "Undo that, and the broker carries on. It has touched nothing."
    return OutsideChange(f"{listed(paths)} changed outside the broker", hint=hint)


def _lstat(path: str | Path, folder: int | None = None) -> os.stat_result | None:
    try:
        return os.stat(path or ".", dir_fd=folder, follow_symlinks=False)
    except OSError:
        return None


def _stable_signature(found: os.stat_result | None) -> Signature | None:
    """A file's signature, or None while a further write could still leave its times as they are."""
    tick = 0.02 if found and found.st_ctime_ns % 10**7 else 2.0
    return None if found and abs(time.time() - found.st_ctime) < tick else signature(found)


class _WatchedFiles:
    """A few of git's own files, to ask git again when one changes."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.seen = {path: signature(_lstat(path)) for path in paths}

    def changed(self) -> bool:
        return any(signature(_lstat(path)) != seen for path, seen in self.seen.items())


class Guard:
    """Where there is inotify, a check only reads its queue. Elsewhere it calls `stat` on each file."""

    def __init__(
        self, repo: Repo, disk: Disk, base: str, landed: Callable[[], str | None], *, notify: bool
    ) -> None:
        """`landed` gives the commit that last landed, which landing moves HEAD to."""
        self.repo, self.disk, self.base, self._landed = repo, disk, base, landed
        self._head: _WatchedFiles | None = None
        self._check_head()
        self._inotify: Inotify | None = None
        self._seen: dict[str, Signature | None] = {}
        self._linked: set[str] = set()
        self._ignored: dict[tuple[str, bool], bool] = {}
        self._swept: set[str] = set()
        self._closed = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(worktree_tree, repo)
            self.base_files = entries(repo, base)
            self.tree = MemoryTree(self.base_files, like=base)
        if notify:
            with suppress(OSError):
                self._inotify = Inotify(str(repo.root))
        self.adopt(base, found.result())
        if self._inotify:
            threading.Thread(target=self._sweep_in_background, daemon=True).start()

    def adopt(self, base: str, tree: str) -> None:
        """Expect this HEAD and this tree from now on."""
        self._head, self._seen, self._ignored, self._matches_tree = None, {}, {}, False
        self.base_files, self.base = self.files_of(base), base
        if tree != self.tree.id:
            files = self.files_of(tree)
            self.tree.apply({path: files.get(path) for path in self.differences(files)})
        self._rules = self._read_rules()
        # Start watching without reading the files. If git then finds that tree, they were right.
        self._examine([""], trusting=True)
        self.absent = {path for path, seen in self._seen.items() if seen == ()}  # outside a sparse checkout
        self._matches_tree = worktree_tree(self.repo) == tree

    def _sweep_in_background(self) -> None:
        cost = 0.0
        while not self._closed.wait(max(SWEEP_SECONDS, cost / SWEEP_SHARE)):
            began = time.thread_time()
            self._swept.update(self._sweep(relist=False))
            cost = time.thread_time() - began

    def close(self) -> None:
        """Stop watching. Any further check sweeps."""
        self._closed.set()
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    @property
    def method(self) -> str:
        return "inotify" if self._inotify else "sweep"

    def check(self) -> None:
        """Raise unless the worktree is the one we opened, at its base, and contains exactly our tree."""
        here = _lstat(self.repo.root)
        if not here or not os.path.samestat(here, os.fstat(self.disk.root)):
            raise OutsideChange(f"{self.repo.root} was moved or replaced", hint="Start the broker again.")
        self._check_head()
        needs_scan = (
            not self._matches_tree or self._rules.changed() or self._examine(self._possibly_changed())
        )
        if needs_scan and (found := self.full_scan()):
            raise _outside_change(found)

    def require(self, tree: str) -> None:
        """Raise unless a tree that git has just made of the files is ours."""
        if tree != self.tree.id:
            self._matches_tree = False
            raise _outside_change(self.differences(self.files_of(tree)))

    def full_scan(self) -> set[str]:
        """The paths that differ, by listing every folder and then by asking git."""
        self._matches_tree = False
        self._rules = self._read_rules()
        self._ignored.clear()
        found = self._examine(self._sweep(relist=True))
        if not found and (actual := worktree_tree(self.repo)) != self.tree.id:
            found = self.differences(self.files_of(actual))
        self._matches_tree = not found
        return found

    def files_of(self, tree: str) -> dict[str, Entry]:
        """Made from the base's, so that what they share is neither read nor stored twice."""
        files = self.base_files.copy()
        for delta in diff(self.repo, self.base, tree) if tree != self.base else ():
            if delta.new:
                files[delta.path] = delta.new
            else:
                del files[delta.path]
        return files

    def differences(self, files: Mapping[str, Entry]) -> set[str]:
        return {path for path, _ in self.tree.files.items() ^ files.items()}

    def read(self, path: str, limit: int | None = None) -> tuple[bytes, os.stat_result]:
        """A regular file of the tree. Whatever happens meanwhile, these are the bytes that the tree has."""
        content, found = self.disk.read(path) if limit is None else self.disk.read(path, limit)
        if signature(found) != self._seen.get(path) and not self._matches_entry(path, content, found):
            self._matches_tree = False
            raise _outside_change([path])
        return content, found

    def expect(self, paths: Iterable[str], *, doubt: bool = False) -> None:
        """Take note that the tree has changed at these paths. With `doubt`, the next check is a full scan."""
        self._matches_tree &= not doubt
        self._seen.update(dict.fromkeys(paths))

    def _check_head(self) -> None:
        if self._head and not self._head.changed():
            return
        own, shared, self._head = self.repo.git_dir, self.repo.common_dir, None
        places = [own / "HEAD", own / "commondir", shared / "packed-refs"]
        places += [folder / "reftable/tables.list" for folder in (own, shared)]
        places += [self.repo.root / ".git"] if own != self.repo.root / ".git" else []
        watched = _WatchedFiles(places)
        if discover(self.repo.root) != self.repo:
            raise OutsideChange(
                f"{self.repo.root} is no longer the same repository", hint="Start the broker again."
            )
        if branch := self.repo.branch():
            watched.seen |= _WatchedFiles([shared / "refs/heads" / branch]).seen
        if (head := self.repo.resolve("HEAD")) != self.base and head and head == self._landed():
            self.adopt(head, self.tree.id)
        if head != self.base:
            hint = "Put it back there, or amend the intent to pin it to the new commit."
            raise OutsideChange(f"HEAD of {self.repo.root} is not at the base, {self.base[:12]}", hint=hint)
        self._head = watched

    def _read_rules(self) -> _WatchedFiles:
        shared = [self.repo.common_dir / name for name in ("config", "info/exclude", "info/attributes")]
        rules = _WatchedFiles([self.repo.git_dir / "index", *shared])
        self.conversions = Conversions(self.repo, self.tree.files)
        return rules

    def _possibly_changed(self) -> Iterable[str]:
        paths = self._inotify.drain() if self._inotify else set()
        if paths is None:
            return self._sweep(relist=True)
        paths = {self.normalized(path) for path in paths} - {".git"}
        while self._swept:
            paths.add(self._swept.pop())
        return paths.union(self._linked if self._inotify else self._sweep(relist=False))

    def _sweep(self, *, relist: bool) -> list[str]:
        if relist:
            self._seen = {path: seen for path, seen in self._seen.items() if path in self.tree.files}
            self._seen[""] = None
        root = self.disk.root
        return [path for path, seen in self._seen.copy().items() if signature(_lstat(path, root)) != seen]

    def normalized(self, path: str) -> str:
        return unicodedata.normalize("NFC", path) if self.conversions.precomposes else path

    def _examine(self, paths: Iterable[str], *, trusting: bool = False) -> set[str]:
        """Which of these paths, or of those in a changed folder among them, differ from the tree."""
        differing, waiting = set(), list(paths)
        while waiting:
            found = {path: _lstat(path, self.disk.root) for path in waiting[-_BATCH:]}
            del waiting[-_BATCH:]
            found = {path: each for path, each in found.items() if signature(each) != self._seen.get(path)}
            self._learn_ignored(found)
            for path, each in found.items():
                stable = _stable_signature(each)  # before looking, so that a change meanwhile shows later
                if path in self.tree.files:
                    fine = trusting or self._file_matches(path, each)
                    if each and each.st_nlink > 1 and stat.S_ISREG(each.st_mode):
                        self._linked.add(path)
                elif each and stat.S_ISDIR(each.st_mode) and not self._ignored.get((path, True)):
                    fine = True
                    waiting += self._children(path)
                elif path in self.tree.folders:
                    fine = trusting or (each is None and path in self.absent)
                else:
                    self._seen.pop(path, None)
                    differing.update([] if self._git_skips(path, each) else [path])
                    continue
                self._seen[path] = stable if fine else None
                differing.update([] if fine else [path])
        return differing

    def _learn_ignored(self, found: dict[str, os.stat_result | None]) -> None:
        untracked = {
            (path, stat.S_ISDIR(each.st_mode))
            for path, each in found.items()
            if each and path not in self.tree.files and path not in self.tree.folders
        }
        # Git refuses to look beyond a link or into a submodule, and the folder above is reported anyway.
        asked = {key for key in untracked - self._ignored.keys() if self.disk.stat(key[0])}
        ignored = self.repo.ignored(path for path, _ in asked)
        self._ignored |= {key: key[0] in ignored for key in asked}

    def _git_skips(self, path: str, found: os.stat_result | None) -> bool:
        """Whether git would leave an untracked path out of the tree."""
        if found is None or not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return True
        if is_rule_file(path):
            self._rules.seen.setdefault(self.repo.root / path, signature(found))
        return self._ignored.get((path, False), False)

    def _children(self, folder: str) -> list[str]:
        if self._inotify:
            try:
                self._inotify.watch(folder)
            except OSError:
                self.close()
        try:
            names = set(map(self.normalized, os.listdir(self.repo.root / folder)))
        except OSError:
            names = set()
        if ".git" in names and folder not in self.tree.folders:
            nested = discover(self.repo.root / folder)
            if nested and nested.common_dir == self.repo.common_dir:
                return []  # another worktree of ours
        names.discard(".git")
        above = folder and f"{folder}/"
        return [above + name for name in names.union(self.tree.names(folder))]

    def _file_matches(self, path: str, found: os.stat_result | None) -> bool:
        entry = self.tree.files[path]
        if found is None or entry.mode == SUBMODULE:
            return stat.S_ISDIR(found.st_mode) if found else path in self.absent
        try:
            if stat.S_ISLNK(found.st_mode):
                target = os.fsencode(self.disk.link(path))
                return (entry.mode, entry.oid) == (SYMLINK, self.tree.blob_id(target))
            return self._matches_entry(path, *self.disk.read(path))
        except TooLarge:
            return worktree_tree(self.repo) == self.tree.id
        except (OSError, BrokerError):
            return False

    def _matches_entry(self, path: str, content: bytes, found: os.stat_result) -> bool:
        entry = self.tree.files[path]
        if entry.mode != self.conversions.mode(found.st_mode, self.base_files.get(path)):
            return False
        blob_id = self.tree.blob_id
        return entry.oid == blob_id(content) or entry.oid == blob_id(self.conversions.stored(path, content))

"""Which worktrees have been edited, as far as the system tells. It is only a hint of what to read first."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from interlock import InterlockError
from interlock_git.inotify import Inotify
from interlock_git.process import split_nul
from interlock_git.repo import Repo
from interlock_git.trees import folders_of
from interlock_work.work import Work

_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_SHARE = 4  # one part in so many of that limit is ours, as editors need theirs
_MOST_IGNORED = 10_000


@lru_cache(maxsize=8)
def _folders_in(repo: Repo, commit: str) -> list[str]:
    return split_nul(repo.run("ls-tree", "-r", "-d", "-z", "--name-only", commit).stdout)


class Edits:
    """Listens to the folders that hold each agent's files."""

    def __init__(self) -> None:
        self._queue: Inotify | None = None
        self._room = 0
        self._worktrees: dict[str, tuple[str, Repo]] = {}  # by root, with the agent's name
        self._listening: dict[str, object] = {}  # by agent, what its folders were last listed from
        self._folders: set[str] = set()
        self._ignored: set[str] = set()
        self._names: set[str] = set()
        self._open()

    def _open(self) -> None:
        self._listening, self._folders = {}, set()
        with suppress(OSError):
            self._room = int(_LIMIT.read_text()) // _SHARE
            self._queue = Inotify("/")

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        self._queue = None

    @property
    def hears_all(self) -> bool:
        return self._queue is not None and self._queue.watched < self._room

    def _listen(self, folders: Iterable[str]) -> None:
        for folder in folders:
            if not (self._queue and self.hears_all):
                return
            try:
                self._queue.watch(folder)
            except OSError:  # others have taken the rest
                self._room = 0
            self._folders.add(folder)

    def follow(self, works: Mapping[str, Work]) -> None:
        """Listen to these agents' folders. An edit may have come first, so new ones count as edited."""
        self._worktrees = {
            str(w.worktree.root): (name, w.worktree) for name, w in works.items() if w.worktree
        }
        for root, (name, _) in self._worktrees.items():
            work = works[name]
            state = (root, work.bases.head, work.files, work.record.created_at)
            if self.hears_all and self._listening.get(name) != state:
                self._listening[name] = state
                own = (folder for path, entry in work.files.items() if entry for folder in folders_of(path))
                with suppress(InterlockError):  # its reading says what is wrong
                    inner = {*_folders_in(work.repo, work.bases.head), *own}
                    folders = {root, *(f"{root}/{each}" for each in inner)}
                    self._names |= {name} if folders - self._folders else set()
                    self._listen(folders)

    def take(self) -> set[str]:
        """The agents whose files may have changed since the last call."""
        paths = self._queue.drain() if self._queue else set()
        names, self._names = self._names, set()
        if paths is None:
            self.close()
            self._open()
            return {name for name, _ in self._worktrees.values()}
        by_root: dict[str, list[str]] = {}
        for path in paths - self._ignored:
            if root := next((str(up) for up in Path(path).parents if str(up) in self._worktrees), None):
                by_root.setdefault(root, []).append(path.removeprefix(f"{root}/"))
        return names | {self._worktrees[root][0] for root in by_root if self._count(root, by_root[root])}

    def _count(self, root: str, paths: list[str]) -> bool:
        """Whether git sees any of these, which it does not if a server only writes to its log."""
        ignored: set[str] = set()
        with suppress(InterlockError, OSError):
            ignored = self._worktrees[root][1].ignored(paths)
        if len(self._ignored) > _MOST_IGNORED or any(path.endswith(".gitignore") for path in paths):
            self._ignored.clear()
        self._ignored.update(f"{root}/{path}" for path in ignored)
        seen = [f"{root}/{path}" for path in paths if path not in ignored]
        self._listen(folder for path in seen for folder in _below(path))
        return bool(seen)


def _below(path: str) -> Iterator[str]:
    if not os.path.islink(path):
        for folder, inner, _ in os.walk(path):
            inner[:] = [each for each in inner if each != ".git"]
            yield folder

"""A worktree's files, reached through no symlink, and changed in single steps that can be taken back."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from interlock_broker.protocol import BrokerError
from interlock_observe.journal import Effect

NEW_FILE_MODE = 0o644
MAX_FILE_BYTES = 256 * 2**20
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

Signature = tuple[int, ...]


class TooLarge(BrokerError):
    code = "too-large"


def signature(found: os.stat_result | None) -> Signature:
    """What changes whenever a file does. No program can set the last of these."""
    return (found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) if found else ()


def _just_changed(path: str | None) -> BrokerError:
    return BrokerError(f"{path} was just changed outside the broker", hint="Undo that change, and try again.")


def _read_unchecked(name: str, folder: int, limit: int) -> bytes | None:
    try:
        opened = os.open(name, _FILE, dir_fd=folder)
    except FileNotFoundError:
        return None
    try:
        found = os.fstat(opened)
        return (
            os.read(opened, found.st_size) if stat.S_ISREG(found.st_mode) and found.st_size <= limit else None
        )
    finally:
        os.close(opened)


def _staging_for(root: Path, home: Path) -> Path:
    """A folder from which a rename reaches the worktree: in its git directory, if on the same mount."""
    try:
        os.rename(home / "absent", root / "absent")
    except OSError as error:
        if error.errno != errno.EXDEV and home.stat().st_dev == root.stat().st_dev:
            return home / "staging"
    hidden = root / ".interlock-broker"
    hidden.mkdir(exist_ok=True)
    (hidden / ".gitignore").write_text("*\n")
    return hidden / "staging"


class Disk:
    """Paths are relative, with no `..`. `name` keeps one operation's staged files apart from another's."""

    def __init__(self, root: Path, home: Path) -> None:
        self.staging = _staging_for(root, home)
        self.staging.mkdir(mode=0o700, exist_ok=True)
        self.root = os.open(root, _FOLDER)

    def close(self) -> None:
        os.close(self.root)

    @contextmanager
    def _parent(self, path: str) -> Iterator[tuple[int, str]]:
        """The open folder that contains `path`, and its name there. A link on the way is an OSError."""
        *folders, name = path.split("/")
        current = os.dup(self.root)
        try:
            for folder in folders:
                inner = os.open(folder, _FOLDER, dir_fd=current)
                os.close(current)
                current = inner
            yield current, name or "."
        finally:
            os.close(current)

    def stat(self, path: str) -> os.stat_result | None:
        try:
            with self._parent(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise

    def link(self, path: str) -> str:
        with self._parent(path) as (folder, name):
            return os.readlink(name, dir_fd=folder)

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> tuple[bytes, os.stat_result]:
        with self._parent(path) as (folder, name):
            opened = os.open(name, _FILE, dir_fd=folder)
        try:
            found = os.fstat(opened)
            if not stat.S_ISREG(found.st_mode):
                raise BrokerError(f"{path} is not a regular file", hint="Name a file.")
            if found.st_size > limit:
                hint = "The operator can raise --max-read-bytes." if limit < MAX_FILE_BYTES else ""
                raise TooLarge(f"{path} is larger than {limit} bytes", hint=hint)
            with open(opened, "rb", buffering=0, closefd=False) as file:
                return file.readall(), os.fstat(opened)
        finally:
            os.close(opened)

    def read_unchecked(self, paths: Iterable[str], limit: int) -> Generator[tuple[str, bytes], None, None]:
        """The contents of sorted paths, less any that are gone or too large. Never send these to a worker."""
        for above, inside in groupby(paths, lambda path: path[: path.rfind("/") + 1]):
            with suppress(FileNotFoundError, NotADirectoryError), self._parent(above) as (folder, _):
                for path in inside:
                    if content := _read_unchecked(path[len(above) :], folder, limit):
                        yield path, content

    def stage(self, effect: Effect, name: str, content: bytes, old: os.stat_result | None) -> None:
        """Make the new file, durably, where nothing sees it."""
        if effect.kind in ("create", "replace"):
            with open(self.staging / f"{name}.new", "xb") as file:
                file.write(content)
                file.flush()
                if old:
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), NEW_FILE_MODE if effect.new_mode is None else effect.new_mode)
                os.fsync(file.fileno())

    def _back_up(self, effect: Effect, name: str) -> bool:
        """Keep the old file. False if what is kept is only a copy."""
        kept, linked = self.staging / f"{name}.old", True
        try:
            with self._parent(effect.path) as (folder, leaf):
                os.link(leaf, kept, src_dir_fd=folder, follow_symlinks=False)
        except OSError:  # not every file system has hard links
            content, found = self.read(effect.path)
            self.stage(Effect("create", effect.path, new_mode=effect.old_mode), f"{name}.old", content, found)
            os.rename(self.staging / f"{name}.old.new", kept)
            linked = False
        with self._open_parent(kept) as (folder, _):
            os.fsync(folder)
        return linked

    def _move(self, source: str | Path, target: str | Path) -> None:
        """One durable rename. A `Path` is in the staging folder."""
        with self._open_parent(source) as (old_folder, old), self._open_parent(target) as (new_folder, new):
            os.rename(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder)
            os.fsync(new_folder)
            if isinstance(source, str):
                os.fsync(old_folder)

    @contextmanager
    def _open_parent(self, place: str | Path) -> Iterator[tuple[int, str]]:
        if isinstance(place, str):
            with self._parent(place) as found:
                yield found
            return
        folder = os.open(place.parent, _FOLDER)
        try:
            yield folder, place.name
        finally:
            os.close(folder)

    def apply(self, effect: Effect, name: str, old: os.stat_result | None) -> None:
        """Make a staged change, unless the file is no longer `old`."""
        taken = effect.target_path and self.stat(effect.target_path)
        if taken or signature(self.stat(effect.path)) != signature(old):
            raise _just_changed(effect.target_path if taken else effect.path)
        for path in effect.new_folders:
            with self._parent(path) as (folder, leaf):
                os.mkdir(leaf, dir_fd=folder)
                os.fsync(folder)
        linked = effect.kind == "replace" and self._back_up(effect, name)
        if effect.kind in ("create", "replace"):
            self._move(self.staging / f"{name}.new", effect.path)
        else:
            self._move(effect.path, effect.target_path or self.staging / f"{name}.old")
        # A write since the check above is in the kept file, which `undo` puts back. Keeping it set its ctime.
        if linked or effect.kind == "delete":
            kept = (self.staging / f"{name}.old").lstat()
            if signature(kept)[:-1] != signature(old)[:-1]:
                raise _just_changed(effect.path)

    def sha256(self, path: str) -> str | None:
        found = self.stat(path)
        return (
            hashlib.sha256(self.read(path)[0]).hexdigest() if found and stat.S_ISREG(found.st_mode) else None
        )

    def undo(self, effect: Effect, name: str) -> None:
        """Take back as much of a change as was made. What somebody has changed since is left alone."""
        kept = self.staging / f"{name}.old"
        if effect.kind == "create":
            if not (self.staging / f"{name}.new").exists() and self.sha256(effect.path) == effect.sha256:
                self._move(effect.path, kept)
        elif effect.target_path:
            if self.stat(effect.target_path) and not self.stat(effect.path):
                self._move(effect.target_path, effect.path)
        elif os.path.lexists(kept) and (
            self.sha256(effect.path) == effect.sha256
            if effect.kind == "replace"
            else not self.stat(effect.path)
        ):
            self._move(kept, effect.path)
        for path in reversed(effect.new_folders):
            self.remove_if_empty(path)

    def remove_if_empty(self, path: str) -> bool:
        with suppress(OSError), self._parent(path) as (folder, leaf):
            os.rmdir(leaf, dir_fd=folder)
            return True
        return False

    def discard(self, name: str) -> None:
        for suffix in ("new", "old"):
            (self.staging / f"{name}.{suffix}").unlink(missing_ok=True)

    def discard_all(self) -> None:
        shutil.rmtree(self.staging)
        self.staging.mkdir(mode=0o700)

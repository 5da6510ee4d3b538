"""Linux's queue of file events. The kernel fills it before a change returns, so draining it misses none."""

import ctypes
import errno
import os
import posixpath
import struct
import sys
from contextlib import suppress

_CHANGES = 0x3CE  # modify, attrib, close_write, moved_from, moved_to, create, delete
_MOVED, _UNMOUNTED_OR_OVERFLOWED, _DROPPED = 0xC0, 0x6000, 0x8000
_IS_FOLDER, _ONLY_A_REAL_FOLDER = 0x40000000, 0x03000000
_EVENT = struct.Struct("iIII")
# By `statfs`: ext4, XFS, Btrfs, tmpfs, ZFS, F2FS, overlayfs and bcachefs.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x2FC12FC1, 0xF2F52010, 0x794C7630, 0xCA451A4E}


class Inotify:
    """Raises OSError where there is no inotify, or its limits are reached."""

    def __init__(self, root: str) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "there is no inotify")
        self.root: str = root
        self._libc: ctypes.CDLL = ctypes.CDLL(None, use_errno=True)
        self._queue: int = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._folders: dict[int, str] = {}

    @property
    def watched(self) -> int:
        """How many folders."""
        return len(self._folders)

    def close(self) -> None:
        os.close(self._queue)

    def hears_all_changes(self, folder: str) -> bool:
        """Not so on a network drive, or in a folder that a virtual machine shares with its host."""
        facts = (ctypes.c_ulong * 32)()
        _checked(self._libc.statfs(os.fsencode(os.path.join(self.root, folder)), facts))
        return facts[0] in _LOCAL

    def watch(self, folder: str) -> None:
        path = os.fsencode(os.path.join(self.root, folder))
        with suppress(FileNotFoundError, NotADirectoryError):  # its parent tells of that
            number = self._libc.inotify_add_watch(self._queue, path, _CHANGES | _ONLY_A_REAL_FOLDER)
            self._folders[_checked(number)] = folder

    def drain(self) -> set[str] | None:
        """The paths that changed since the last call, or None if it cannot say."""
        paths, complete = set(), True
        with suppress(BlockingIOError):
            while events := os.read(self._queue, 1 << 16):
                at = 0
                while at < len(events):
                    number, mask, _, length = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + length
                    name = os.fsdecode(events[at - length : at].rstrip(b"\0"))
                    # A moved folder takes its watches along, under their old names.
                    if mask & _UNMOUNTED_OR_OVERFLOWED or (mask & _MOVED and mask & _IS_FOLDER):
                        complete = False
                    elif mask & _DROPPED:
                        self._folders.pop(number, None)
                    elif name and number in self._folders:
                        paths.add(posixpath.join(self._folders[number], name))
        return paths if complete else None


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result

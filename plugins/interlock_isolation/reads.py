"""Sees which files get read, by their access times.

Linux and APFS record a read only while a file's access time is before its modification time. So that time is
set back first. Nothing else of the file changes.
"""

import os
import subprocess
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import attrs

from interlock_git.process import batches

_HOUR = 3600


def _statuses(files: Iterable[Path]) -> dict[Path, os.stat_result]:
    found = {}
    for path in files:
        with suppress(OSError):
            found[path] = path.stat()
    return found


def _is_unread(status: os.stat_result) -> bool:
    return status.st_atime_ns < status.st_mtime_ns


def _mark_unread(files: Iterable[Path]) -> dict[Path, os.stat_result]:
    found = _statuses(files)
    if read := {str(path): status.st_mtime for path, status in found.items() if not _is_unread(status)}:
        stamp = time.strftime("%Y%m%d%H%M", time.gmtime(max(min(read.values()) - _HOUR, 0)))
        # `os.utime` also sets the modification time, and so could hide an edit made at that moment.
        for batch in batches(read):
            with suppress(OSError):
                touch = ["touch", "-a", "-c", "-t", stamp, *batch]
                subprocess.run(touch, env={"PATH": os.defpath, "TZ": "UTC"}, capture_output=True, check=False)
    return _statuses(found)


def _records_reads(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        file.read(1)
        return not _is_unread(os.fstat(file.fileno()))
    return False


@attrs.frozen
class Reads:
    """Made by `watch`. It cannot tell who reads."""

    _before: dict[Path, os.stat_result]
    unseen: frozenset[Path]  # another user's, on a `noatime` disk, or read again as soon as they were marked

    def so_far(self) -> set[Path]:
        """A new change time counts too: another landing may have marked the file unread again."""
        return {
            path
            for path, now in _statuses(self._before).items()
            if not _is_unread(now) or now.st_ctime_ns != self._before[path].st_ctime_ns
        }


def watch(files: Collection[Path]) -> Reads:
    before = _mark_unread(files)
    marked = [path for path, status in before.items() if _is_unread(status)]
    samples = {before[path].st_dev: path for path in sorted(marked, key=lambda path: before[path].st_size)}
    disks = {disk for disk, path in samples.items() if _records_reads(path)}
    before |= _mark_unread(samples.values())
    seen = {path: before[path] for path in marked if before[path].st_dev in disks}
    return Reads(seen, frozenset(before.keys() - seen.keys()))

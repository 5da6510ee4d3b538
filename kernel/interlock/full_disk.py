"""Telling that a write failed because the disk is full. Git and SQLite often say only that it failed."""

import os
import re
from contextlib import suppress
from pathlib import Path

MAKE_ROOM = "Free some disk space, and run the same command again."
_SAYS_SO = re.compile(r"No space left|Out of diskspace|disk is full|Dis[ck] quota exceeded")
_LEAST_BYTES = 1 << 18  # not 0, as a program that fails removes what it had begun to write
_LITTLE_BYTES = 1 << 30  # for a build, which may remove much more


def _is_full(folder: Path, least: int = _LEAST_BYTES) -> bool:
    with suppress(OSError):
        disk = os.statvfs(folder)
        lacks_inodes = disk.f_files and not disk.f_favail
        return bool(lacks_inodes or (disk.f_blocks and disk.f_bavail * disk.f_frsize < least))
    return False


def with_disk_state(message: str, hint: str, *folders: Path) -> tuple[str, str]:
    """The message and hint for a failure to write in these folders. They change only if a disk is full."""
    if _SAYS_SO.search(message):
        return message, MAKE_ROOM
    if full := next(filter(_is_full, folders), None):
        return f"{message.rstrip('.')}. No space is left on the disk of {full}", MAKE_ROOM
    return message, hint


def ran_out_of_room(output: str, *folders: Path) -> bool:
    """Whether a command failed for that. Its word is not enough, as a test may only simulate a full disk."""
    return bool(_SAYS_SO.search(output)) and any(_is_full(folder, _LITTLE_BYTES) for folder in folders)

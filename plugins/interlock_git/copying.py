"""Copies files from one checkout to another, by reflink where the file system can."""

import fcntl
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

_FICLONE = 0x40049409  # Linux's request to share all of a file's blocks
# The files in which a virtual environment names its own folder, and the sources of its editable installs.
_NAMES_A_FOLDER = re.compile(
    r"bin/[^/]+|lib[^/]*/[^/]+/site-packages/([^/]+\.(pth|egg-link)|__editable__[^/]+)"
)


@cache
def _clonefile() -> Callable[[bytes, bytes, int], int]:
    import ctypes

    return ctypes.CDLL(None).clonefile


def _reflink(source: Path, copy: Path) -> bool:
    """Whether the copy was made by sharing the source's blocks, as APFS, Btrfs and XFS can."""
    if sys.platform == "darwin":
        return _clonefile()(bytes(source), bytes(copy), 0) == 0
    with suppress(OSError), source.open("rb") as old, copy.open("wb") as new:
        shutil.copymode(source, copy)  # first, as the content may be private
        fcntl.ioctl(new, _FICLONE, old.fileno())
        return True
    copy.unlink(missing_ok=True)
    return False


def _repoint(file: Path, old: Path, new: Path) -> None:
    if not file.is_symlink() and b"\0" not in (text := file.read_bytes()):
        changed = re.sub(re.escape(bytes(old)) + rb"""(?=[/\s"']|\Z)""", lambda _: bytes(new), text)
        if changed != text:
            file.chmod(file.stat().st_mode | stat.S_IWUSR)
            file.write_bytes(changed)


def copy_files(source: Path, destination: Path, paths: Sequence[str]) -> None:
    """Keeps modes, times and links. A virtual environment among the files becomes the destination's own."""
    for folder in {os.path.dirname(path) for path in paths}:
        (destination / folder).mkdir(parents=True, exist_ok=True)
    can_reflink = True
    for path in paths:
        original, final = source / path, destination / path
        copy = final.with_name(".interlock-copy")  # so that half a copy never passes for a whole one
        copy.unlink(missing_ok=True)
        if can_reflink and not original.is_symlink() and (can_reflink := _reflink(original, copy)):
            shutil.copystat(original, copy)
        else:
            shutil.copy2(original, copy, follow_symlinks=False)
        copy.replace(final)
    venvs = {path[: found.start() + 1] for path in paths for found in re.finditer("/(?=bin/|lib)", path)}
    for venv in (each for each in venvs if (source / each / "pyvenv.cfg").exists()):
        for path in paths:
            if path.startswith(venv) and _NAMES_A_FOLDER.fullmatch(path, len(venv)):
                _repoint(destination / path, source, destination)

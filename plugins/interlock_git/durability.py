"""Forcing to disk what git leaves in the cache: by default it syncs packs, but no loose object or ref."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from interlock_git.repo import Repo


def _flush(files: Iterable[Path]) -> None:
    """The files that exist, and then their folders."""
    present = [file for file in files if file.exists()]
    for path in (*present, *{file.parent for file in present}):
        with suppress(FileNotFoundError, PermissionError):  # git has packed it meanwhile
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
                    raise
            finally:
                os.close(descriptor)


def flush_objects(repo: Repo, commit: str, known: str) -> None:
    """All that a commit needs, beyond what the commit `known` has."""
    listing = ("--objects", "--no-object-names", "--missing=allow-any", commit, f"^{known}", "--")
    folder = repo.common_dir / "objects"
    _flush(folder / oid[:2] / oid[2:] for oid in repo.text("rev-list", *listing).split())
    _flush([folder])


def flush_branch(repo: Repo, branch: str) -> None:
    tables = (repo.common_dir / "reftable").glob("*")
    _flush([repo.common_dir / "refs/heads" / branch, *tables])

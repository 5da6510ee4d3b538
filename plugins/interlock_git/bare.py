"""A bare repository has no main checkout, so the worktree of its default branch counts as one."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from interlock_git.process import run

_BARE = re.compile(rb"^\s*bare\s*=\s*(true|yes|on|1)\b", re.IGNORECASE | re.MULTILINE)
_LISTED = re.compile(rb"worktree ([^\0]+)\0HEAD \w+\0(?:branch refs/heads/([^\0]+))?")


@lru_cache(maxsize=64)
def _is_bare(common_dir: Path) -> bool:
    files = (common_dir / "config", common_dir / "config.worktree")
    return any(file.is_file() and _BARE.search(file.read_bytes()) for file in files)


@lru_cache(maxsize=64)
def _default_worktree(common_dir: Path, changed: int) -> Path | None:
    """One that is named after the branch comes first, so that it stays the main checkout during a rebase."""
    head = run(common_dir, "symbolic-ref", "--quiet", "HEAD", ok=(0, 1, 128)).stdout
    default = head.strip().removeprefix(b"refs/heads/")
    listed = _LISTED.findall(run(common_dir, "worktree", "list", "--porcelain", "-z", ok=(0, 128)).stdout)
    named = [
        path
        for path, branch in listed
        if path.endswith(b"/" + default) and not branch.startswith(b"interlock/")
    ]
    found = (*named, *(path for path, branch in listed if default and branch == default))
    present = (Path(os.fsdecode(path)).resolve() for path in found if os.path.exists(path + b"/.git"))
    return next(present, None)


def default_worktree(common_dir: Path) -> Path | None:
    """None if the repository is not bare, or has no such worktree."""
    if _is_bare(common_dir):
        with suppress(FileNotFoundError):
            changed = (common_dir / "worktrees").stat().st_mtime_ns
            if (found := _default_worktree(common_dir, changed)) and not found.exists():  # it has been moved
                _default_worktree.cache_clear()
                return _default_worktree(common_dir, changed)
            return found
    return None

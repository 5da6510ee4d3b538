"""What has been done to a worktree's HEAD since some moment."""

from pathlib import Path
from typing import NamedTuple

from interlock_git.repo import Repo


class HeadMove(NamedTuple):
    command: str  # the first word of git's message, such as "commit" or "reset"; a stash is a reset
    commit: str


def _log(repo: Repo) -> Path:
    return repo.git_dir / "logs" / "HEAD"


def bookmark(repo: Repo) -> int | None:
    """The end of HEAD's log, if it is kept in a file. Its time stamps are too coarse to mark a moment."""
    return _log(repo).stat().st_size if _log(repo).exists() else None


def moves_since(repo: Repo, mark: int | None, head: str) -> list[HeadMove]:
    """Oldest first, from a bookmark taken at `head`. Empty if the log has expired since."""
    if mark is None or not _log(repo).exists():
        return []
    lines = _log(repo).read_bytes()[mark:].decode(errors="replace").split("\n")[:-1]
    if not (lines and lines[0].startswith(f"{head} ")):
        return []
    return [HeadMove(line.partition("\t")[2].split(" ")[0].rstrip(":"), line.split(" ")[1]) for line in lines]

"""What has been done to a worktree's HEAD since some moment."""

from itertools import pairwise
from typing import NamedTuple

from interlock_git.repo import Repo


class HeadMove(NamedTuple):
    command: str  # the first word of git's message, such as "commit" or "reset"; a stash is a reset
    commit: str


def _log(repo: Repo) -> bytes | None:
    """HEAD's log, oldest first: on each line the old commit and the new, and after a tab the message."""
    if not repo.reftable:
        file = repo.git_dir / "logs" / "HEAD"
        return file.read_bytes() if file.exists() else None
    listed = repo.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %x09%gs", "HEAD", "--")
    lines = [b"0 ", *reversed(listed.stdout.split(b"\n")[:-1])]
    return b"".join(b"%b %b\n" % (old.partition(b" ")[0], new) for old, new in pairwise(lines))


def bookmark(repo: Repo) -> int | None:
    """The end of HEAD's log, if one is kept. Its time stamps are too coarse to mark a moment."""
    return None if (log := _log(repo)) is None else len(log)


def moves_since(repo: Repo, mark: int | None, head: str) -> list[HeadMove]:
    """Oldest first, from a bookmark taken at `head`. Empty if the log has expired since."""
    if mark is None or (log := _log(repo)) is None:
        return []
    lines = log[mark:].decode(errors="replace").split("\n")[:-1]
    if not (lines and lines[0].startswith(f"{head} ")):
        return []
    return [HeadMove(line.partition("\t")[2].split(" ")[0].rstrip(":"), line.split(" ")[1]) for line in lines]

"""Listing, adding and removing linked worktrees."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs

from interlock_git.index import Index, is_staged_only
from interlock_git.process import run, split_nul
from interlock_git.repo import Repo, open_repo

INCLUDE_FILE = ".worktreeinclude"


@attrs.frozen
class Worktree:
    path: Path
    head: str | None
    branch: str | None  # without refs/heads/
    locked: bool = False
    missing: bool = False  # its folder is gone


def list_worktrees(repo: Repo) -> list[Worktree]:
    """Every checkout, the main one first. A bare repository is not a checkout."""
    found = []
    for number, record in enumerate(repo.text("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]):
        fields = dict(line.partition(" ")[::2] for line in record.split("\0"))
        if "bare" not in fields:
            path = Path(fields["worktree"]).resolve() if number else repo.main_root
            branch = fields.get("branch", "").removeprefix("refs/heads/") or None
            missing = not (path / ".git").exists()
            found.append(Worktree(path, fields.get("HEAD"), branch, "locked" in fields, missing))
    return found


def add_worktree(repo: Repo, path: Path, branch: str) -> Repo:
    """Check an existing branch out in a new worktree."""
    repo.run("worktree", "add", "--quiet", "--", str(path), branch, config=["checkout.workers=0"])
    return open_repo(path)


def create_sample_repo(root: Path, files: Mapping[str, str], worktrees: Iterable[Path]) -> None:
    """A new repository with one commit and linked worktrees. The user's hooks and signing key stay unused."""
    config = ("user.name=test", "user.email=test@localhost", "commit.gpgSign=false", "core.hooksPath=none")
    run(root.parent, "init", "--quiet", "--template=", root.name)
    for name, text in files.items():
        (root / name).write_text(text)
    run(root, "add", "--force", ".", config=config)
    run(root, "commit", "-m", "Start", config=config)
    for path in worktrees:
        run(root, "worktree", "add", str(path), config=config)


def remove_worktree(repo: Repo, path: Path, *, force: bool = False) -> None:
    """Delete a worktree, ignored files and all. Unless forced, git refuses if it has uncommitted work."""
    repo.main.run("worktree", "remove", *(["--force"] if force else []), "--", str(path))


@attrs.frozen
class NotInSnapshot:
    """What a worktree holds that a snapshot of it leaves out."""

    ignored: list[str]  # a wholly ignored folder is one name that ends in a slash
    staged_only: bool


def not_in_snapshot(repo: Repo) -> NotInSnapshot:
    with Index(repo).private() as index:
        status = index.status("--porcelain", "--no-renames", "--ignored=matching", "-unormal")
    return NotInSnapshot(
        [line[3:] for line in status if line.startswith("!!")], any(map(is_staged_only, status))
    )


def included_files(repo: Repo) -> list[str]:
    """The main checkout's ignored files that its `.worktreeinclude` names."""
    main = repo.main
    if not (main.root / INCLUDE_FILE).is_file():
        return []
    listed = main.run("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}").stdout
    return sorted(main.ignored(path for path in split_nul(listed) if not path.endswith("/")))


def _size_and_time(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_size, status.st_mtime_ns


def copy_included(destination: Repo, *, refresh: bool = False) -> list[str]:
    """Copy `included_files` that the destination lacks or, with `refresh`, has in another state."""
    wanted = []
    for path in included_files(destination):
        source, copy = destination.main_root / path, destination.root / path
        needed = not os.path.lexists(copy) or (refresh and _size_and_time(copy) != _size_and_time(source))
        if needed and copy.parent.resolve() == copy.parent:
            wanted.append(path)
    # A copy that is not ignored would be in the snapshot of the work, and land.
    copied = sorted(destination.ignored(wanted))
    for path in copied:
        copy = destination.root / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy2(destination.main_root / path, copy, follow_symlinks=False)
    return copied

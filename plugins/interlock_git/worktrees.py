"""Listing, adding and removing linked worktrees."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from interlock_git.copying import copy_files
from interlock_git.process import GitError, run, split_nul
from interlock_git.repo import Repo, open_repo

INCLUDE_FILE = ".worktreeinclude"
_FILTER_SECTION = re.compile(r"^\s*\[filter (.*(?:\n(?!\s*\[).*)*)", re.IGNORECASE | re.MULTILINE)
_GITS_OWN = frozenset({"hooks", "info", "lfs", "logs", "modules", "objects", "refs", "reftable", "worktrees"})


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
    return sorted(found, key=lambda tree: tree.path != repo.main_root)


def _filter_folders(repo: Repo) -> list[Path]:
    """The folders of the main checkout's git directory that are named like a filter, or by its command."""
    config = os.fsdecode((repo.common_dir / "config").read_bytes())
    names = {"git-crypt", *re.findall(r"\w[\w.-]*", " ".join(_FILTER_SECTION.findall(config)))} - _GITS_OWN
    return [folder for name in sorted(names) if os.path.isdir(folder := repo.main.git_dir / name)]


def share_filter_keys(checkout: Repo) -> None:
    """A filter such as git-crypt looks for its key in the git directory of whichever checkout it runs in."""
    for folder in _filter_folders(checkout):
        with suppress(FileExistsError):
            (checkout.git_dir / folder.name).symlink_to(folder)


def add_worktree(repo: Repo, path: Path, branch: str) -> Repo:
    """Check an existing branch out in a new worktree."""
    parallel = ["checkout.workers=0"]
    if not _filter_folders(repo):
        repo.run("worktree", "add", "--quiet", "--", str(path), branch, config=parallel)
        return open_repo(path)
    # Git's own steps, with the keys put in before the files are.
    repo.run("worktree", "add", "--quiet", "--no-checkout", "--lock", "--", str(path), branch)
    share_filter_keys(worktree := open_repo(path))
    try:
        worktree.run("reset", "--hard", "--quiet", "--no-recurse-submodules", config=parallel)
    except GitError:
        repo.run("worktree", "remove", "--force", "--force", "--", str(path))
        raise
    repo.run("worktree", "unlock", "--", str(path))
    head = worktree.commit("HEAD")
    worktree.run("hook", "run", "--ignore-missing", "post-checkout", "--", "0" * len(head), head, "1")
    return worktree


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
    root, main = destination.root, destination.main_root

    def is_needed(path: str) -> bool:
        if not os.path.lexists(root / path):
            return True
        return refresh and _size_and_time(root / path) != _size_and_time(main / path)

    wanted = list(filter(is_needed, included_files(destination)))
    folders = {os.path.dirname(path) for path in wanted}
    behind_links = {folder for folder in folders if (root / folder).resolve() != root / folder}
    wanted = [path for path in wanted if os.path.dirname(path) not in behind_links]
    copy_files(main, root, first := [path for path in wanted if _ignores_a_new_folder(main, root, path)])
    # A copy that is not ignored would show in the agent's `git status`, and be committed.
    copied = destination.ignored(wanted)
    copy_files(main, root, sorted(copied.difference(first)))
    return sorted(copied)


def _ignores_a_new_folder(main: Path, root: Path, path: str) -> bool:
    """As `.venv/.gitignore` does. Until that is copied, nothing else in the folder is ignored."""
    folder, name = os.path.split(path)
    is_new = name == ".gitignore" and not os.path.lexists(root / folder) and (main / path).is_file()
    return is_new and b"*" in (main / path).read_bytes().splitlines()

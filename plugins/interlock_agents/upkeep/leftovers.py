"""What a worktree has the only copy of, besides the work that a snapshot holds."""

import filecmp
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from interlock import Plane
from interlock.errors import InterlockError
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.equip import remove_entries
from interlock_git.files import disk_entry
from interlock_git.provided import copies, files_under, unchanged, with_whole_caches
from interlock_git.repo import Repo
from interlock_git.uncommitted import BeyondCommit, submodules_with_own_commits
from interlock_hosts.registry import all_hosts
from interlock_work.work import Work


def _only_ours(plane: Plane, root: Path) -> set[Path]:
    """The hosts' settings files that hold nothing but our entries."""
    drafts = Drafts()
    for adapter in all_hosts(plane).values():
        with suppress(InterlockError):  # somebody has edited it, so it is theirs
            remove_entries(drafts, root, adapter)
    return {path for path in drafts.changed() if not drafts.read(path)}


def _has_content(path: Path, *, links: bool) -> bool:
    status = path.lstat()
    return links if stat.S_ISLNK(status.st_mode) else stat.S_ISREG(status.st_mode) and status.st_size > 0


def _main_has_the_same(worktree: Repo, name: str) -> bool:
    own, other = worktree.root / name, worktree.main_root / name
    with suppress(OSError):
        if own.is_symlink():
            return os.readlink(own) == os.readlink(other)
        return not other.resolve().is_relative_to(worktree.root) and filecmp.cmp(own, other, shallow=False)
    return False


def _only_copies(plane: Plane, worktree: Repo, names: Sequence[str], *, links: bool) -> Iterator[str]:
    """The files at or under `names` that are in no other place, and that `start` would not make again."""
    root = worktree.root
    files = [file for name in names for file in files_under(root, name)]
    if not (files := [file for file in files if _has_content(root / file, links=links)]):
        return
    orphans = {name for name in copies(worktree) if not os.path.lexists(worktree.main_root / name)}
    provided, ours = unchanged(worktree, files) - orphans, _only_ours(plane, root)
    for file in files:
        if not (file in provided or root / file in ours or _main_has_the_same(worktree, file)):
            yield file


def _is_in(work: Work, worktree: Repo, path: str) -> bool:
    entry = work.files[path] if path in work.files else work.entry(work.bases.merge_base, path)
    return entry is not None and disk_entry(worktree, path, entry) == entry


def left_out(work: Work, worktree: Repo, found: BeyondCommit) -> list[str]:
    """The only copies that git does not ignore, and that are no part of the work all the same."""
    names = [path for path in found.changed if not _is_in(work, worktree, path)]
    head = work.bases.head  # an edit to a tracked file is work, even in a folder named like a cache
    tracked = {path for path in names if work.entry(head, path)}
    new = with_whole_caches(worktree.root, (p for p in (*names, *found.in_submodules) if p not in tracked))
    commits = [f"commits of the submodule {name}" for name in submodules_with_own_commits(worktree, found)]
    return [*_only_copies(work.plane, worktree, [*sorted(tracked), *new], links=True), *commits]


def ignored_data(work: Work, worktree: Repo, found: BeyondCommit) -> list[str]:
    """Links do not count here, as build tools leave them."""
    files = _only_copies(work.plane, worktree, with_whole_caches(worktree.root, found.ignored), links=False)
    hosts = all_hosts(work.plane).values() if work.agent.started else ()
    patterns = [pattern for host in hosts for pattern in host.own_files]
    return [file for file in files if not any(fnmatchcase(file, pattern) for pattern in patterns)]

"""Reusable checkouts for running commands on a commit. Switching one rewrites only the files that differ."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from interlock_git.index import Index
from interlock_git.locks import Locked, file_lock
from interlock_git.process import GitError, run, split_nul
from interlock_git.refs import escape_name
from interlock_git.repo import OBJECT_ID, Repo, discover
from interlock_git.snapshots import worktree_tree
from interlock_git.submodules import submodule_checkouts
from interlock_git.trees import PRIVATE_INDEX, SUBMODULE, diff, entries
from interlock_git.worktrees import share_filter_keys

OWN_GIT = "own"  # in the git directory of a scratch checkout: the repository that its commands see
MAX_IDLE_SECONDS = 7 * 24 * 3600
_FULL_CHECKOUT = (*PRIVATE_INDEX, "core.sparseCheckout=false", "core.ignoreStat=false", "checkout.workers=0")
_UNTRACKED = ("ls-files", "-z", "--others", "--directory")
# Patterns, or a function from a checkout and the paths that a switch changed (None if unknown) to patterns.
Keep = Sequence[str] | Callable[[Repo, Sequence[str] | None], Sequence[str]]


def _cache(repo: Repo) -> Path:
    """Outside the repository, because tools search parent folders for settings and some skip `.git`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "interlock", "checkouts")
    with suppress(OSError):
        if cache.is_absolute():
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(cache, os.W_OK):
                return cache.resolve()
    (repo.state_dir / "checkouts").mkdir(parents=True, exist_ok=True)
    return repo.state_dir / "checkouts"


def _remove(path: Path) -> None:
    for folder, inner, _ in os.walk(path):  # some tools leave read-only folders
        for child in (Path(folder, name) for name in inner):
            with suppress(OSError):
                if not child.is_symlink():
                    child.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)


def _link_worktree(repo: Repo, root: Path, git_dir: Path, commit: str) -> Repo:
    """A worktree that git does not list, so a crash leaves nothing in the repository."""
    for folder in (root, git_dir):
        folder.mkdir(parents=True, exist_ok=True)
    if repo.reftable:
        (git_dir / "reftable").mkdir(exist_ok=True)
    (git_dir / "commondir").write_bytes(bytes(repo.common_dir) + b"\n")
    (git_dir / "HEAD").write_text(f"{commit}\n")
    point_at(root, git_dir)
    share_filter_keys(checkout := Repo(root, git_dir, repo.common_dir))
    return checkout


def point_at(root: Path, git_dir: Path) -> None:
    """Write a checkout's `.git` file, whatever a command has left in its place."""
    if (marker := root / ".git").is_symlink():
        marker.unlink()
    _remove(marker)
    if root.is_dir():
        marker.write_bytes(b"gitdir: " + bytes(git_dir) + b"\n")


def switch(checkout: Repo, commit: str, *, keep: Keep = ()) -> None:
    """Reset a scratch checkout to `commit`. Untracked files are deleted, except `keep` patterns."""
    _require_scratch(checkout)
    commit = commit if OBJECT_ID.fullmatch(commit) else checkout.commit(commit)
    # Filters apply only as a file is written, so after a change of attributes every file is written again.
    index = Index(checkout)
    changing = _paths_that_change(checkout, commit) if index.version() else None
    new_attributes = changing is None or ".gitattributes" in map(os.path.basename, changing)
    if index.version() and (new_attributes or any(index.hidden())):
        (checkout.git_dir / "index").unlink()
        changing = None  # git no longer knows which files in a kept folder were the last commit's
    checkout.run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit, config=_FULL_CHECKOUT)
    index.mark_none_hidden()
    move_head(checkout, commit)
    _clean(checkout, keep(checkout, changing) if callable(keep) else keep)
    if (checkout.root / ".gitmodules").exists():
        _fill_submodules(checkout, commit)
    _remove(checkout.git_dir / OWN_GIT)


def _clean(checkout: Repo, keep: Sequence[str]) -> None:
    """No link is kept: `ln -s` in the next set-up would follow it, and write where it leads."""
    untracked = split_nul(checkout.run(*_UNTRACKED, config=_FULL_CHECKOUT).stdout)
    for link in filter(Path.is_symlink, (checkout.root / name for name in untracked)):
        link.unlink()
    if untracked:
        checkout.run("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keep), config=_FULL_CHECKOUT)


def move_head(checkout: Repo, commit: str) -> None:
    """As `git reset --soft`, in a scratch checkout."""
    if _require_scratch(checkout).reftable:
        checkout.run("update-ref", "--no-deref", "HEAD", commit, config=_FULL_CHECKOUT)
    else:
        (checkout.git_dir / "HEAD").write_text(f"{commit}\n")


def _backdate_files(checkout: Repo) -> None:
    """Make the files older than the index, because every git command rereads those that are as new."""
    second = int((checkout.git_dir / "index").stat().st_mtime)
    index = Index(checkout)
    for name in split_nul(index.run("ls-files", "-z")):
        if os.lstat(path := f"{checkout.root}/{name}").st_mtime >= second:
            os.utime(path, (second - 1, second - 1), follow_symlinks=False)
    checkout.run("update-index", "-q", "--refresh", config=_FULL_CHECKOUT)
    index.mark_none_hidden()


def remove_untracked(checkout: Repo) -> None:
    """Delete the untracked files of a scratch checkout that git does not ignore."""
    _require_scratch(checkout).run("clean", "-ffdq", config=_FULL_CHECKOUT)


def _require_scratch(checkout: Repo) -> Repo:
    if not checkout.is_scratch:
        raise ValueError(f"{checkout.root} is not a scratch checkout")
    return checkout


def _paths_that_change(checkout: Repo, commit: str) -> list[str] | None:
    done = checkout.run("diff-index", "--cached", "--name-only", "-z", commit, "--", ok=(0, 128))
    return None if done.returncode else split_nul(done.stdout)


def untracked_paths(root: Path) -> list[str]:
    """Of any checkout, ignored or not. A folder with no tracked file is one path."""
    listed = run(root, *_UNTRACKED, ok=(0, 128)).stdout
    return [path.removesuffix("/") for path in split_nul(listed)]


def paths_that_differ(repo: Repo, tree: str) -> list[str]:
    """Where the tracked files of any checkout, as they are on disk, are not those of `tree`."""
    query = ("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", tree, "--")
    with Index(repo).private() as index:  # `git diff` writes the index that it refreshes
        return split_nul(index.run(*query))


def filled_submodules(checkout: Repo) -> Iterator[Repo]:
    """The scratch checkouts of a scratch checkout's submodules, at any depth."""
    for record in checkout.git_dir.glob("submodules/*/root"):
        with suppress(GitError):
            found = discover(Path(os.fsdecode(record.read_bytes())))
            if found and found.git_dir == record.parent:
                yield from (found, *filled_submodules(found))


def _fill_submodules(checkout: Repo, commit: str) -> None:
    """Check each out from any worktree that has its commit. If none has, it is left empty."""
    for path, entry in entries(checkout, commit).items():
        if entry.mode != SUBMODULE:
            continue
        root = checkout.root / path
        if source := next(
            (copy for copy in submodule_checkouts(checkout, path) if copy.resolve(entry.oid)), None
        ):
            git_dir = checkout.git_dir / "submodules" / escape_name(path)
            switch(_link_worktree(source, root, git_dir, entry.oid), entry.oid)
            (git_dir / "root").write_bytes(bytes(root))
        else:
            _remove(root)
            root.mkdir(exist_ok=True)


def missing_submodules(checkout: Repo, commit: str) -> list[str]:
    """Those that are empty here, though the user has them checked out."""
    if not (checkout.root / ".gitmodules").exists():
        return []
    paths = (path for path, entry in entries(checkout, commit).items() if entry.mode == SUBMODULE)
    empty = (path for path in paths if not any((checkout.root / path).glob("*")))
    return [path for path in empty if any(submodule_checkouts(checkout, path))]


def changes_since(checkout: Repo, commit: str) -> tuple[str, list[str]]:
    """The tree that a checkout holds now, and the paths where that differs from a commit or tree."""
    tree = worktree_tree(checkout, strict=False)
    return tree, [] if tree == commit else [delta.path for delta in diff(checkout, commit, tree)]


def has_scratch(repo: Repo) -> bool:
    """Whether `scratch` is likely to find a checkout to reuse."""
    return any(_cache(repo).glob(f"{_prefix(repo)}-*"))


def _abandoned(slot: Path) -> bool:
    """Whether an unlocked slot, the folder of one checkout, can never be used again."""
    try:
        owner = os.fsdecode((slot / "owner").read_bytes())
        idle = time.time() - (slot / "owner").stat().st_mtime
    except FileNotFoundError:
        return True
    # `busy` is left by a crash. The commands that were running then may still write to the checkout.
    return (slot / "busy").exists() or idle > MAX_IDLE_SECONDS or not os.path.exists(owner)


def _unlocked_slots(cache: Path, prefix: str) -> Iterator[tuple[Path, ExitStack]]:
    for slot in sorted(cache.glob(f"{prefix}*-*")):
        lock = ExitStack()
        with suppress(Locked):
            lock.enter_context(file_lock(slot / "lock", wait=False))
            yield slot, lock


def _prefix(repo: Repo) -> str:
    return hashlib.sha256(bytes(repo.common_dir)).hexdigest()[:12]


def _lock_slot(repo: Repo, pool: str) -> tuple[Path, ExitStack]:
    """Lock an idle slot of the pool, or a new one. Abandoned slots are deleted on the way."""
    cache, prefix, chosen = _cache(repo), f"{_prefix(repo)}{pool}-", None
    with file_lock(cache / "lock"):
        for slot, lock in _unlocked_slots(cache, ""):
            if _abandoned(slot):
                _remove(slot)
            elif chosen is None and slot.name.startswith(prefix):
                chosen = slot, lock
                continue
            lock.close()
        if chosen is None:
            chosen = Path(tempfile.mkdtemp(prefix=prefix, dir=cache)), ExitStack()
            chosen[1].enter_context(file_lock(chosen[0] / "lock"))
    return chosen


@contextmanager
def scratch(repo: Repo, commit: str, *, keep: Keep = (), pool: str = "") -> Iterator[Repo]:
    """A checkout of `commit` that is the caller's alone until the block ends. `switch` changes its commit.

    It is reused only within its `pool`, so what one kind of command leaves behind cannot reach another.
    """
    slot, lock = _lock_slot(repo, pool)
    with lock:
        (slot / "busy").touch()
        (slot / "owner").write_bytes(bytes(repo.common_dir))
        checkout = _link_worktree(repo, slot / "tree" / repo.main_root.name, slot / "git", commit)
        empty = os.listdir(checkout.root) == [".git"]
        switch(checkout, commit, keep=keep)
        if empty:
            _backdate_files(checkout)
        yield checkout
        (slot / "busy").unlink()


def drop_scratch(repo: Repo, *, abandoned_only: bool = False) -> int:
    """Delete this repository's idle scratch checkouts, and say how many there were."""
    cache, count = _cache(repo), 0
    with file_lock(cache / "lock"):
        for slot, lock in _unlocked_slots(cache, _prefix(repo)):
            with lock:
                if not abandoned_only or _abandoned(slot):
                    _remove(slot)
                    count += 1
    return count


def permanent_checkout(repo: Repo, commit: str, folder: Path) -> Repo:
    """A checkout under a new `folder` that stays until that is deleted."""
    checkout = _link_worktree(repo, folder / "tree", folder / "git", commit)
    switch(checkout, commit)
    return checkout

"""A worktree's commits, edits and untracked files as one commit. Its index and files are not touched."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import attrs

from interlock.errors import InterlockError
from interlock_git.files import is_on_disk
from interlock_git.index import Index, read_cache, write_cache
from interlock_git.left_out import LeftOut, Omissions, Uncommitted, left_out_of, summary
from interlock_git.refs import interlock_ref, set_ref
from interlock_git.repo import OBJECT_ID, Repo, discover
from interlock_git.trees import SUBMODULE, Entry, commit_tree, folders_of

_STATUS = (
    "--porcelain=v2",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=all",
    "--no-renames",
    "--ignore-submodules=none",
)
LARGE_BYTES = 1 << 18
_BYTECODE = re.compile(r"\? (.*/)?__pycache__/[^/]+\.pyc")  # other caches ignore themselves
_LAST_TREE = "interlock-tree"  # a fingerprint of the last reading, and the tree that it gave
# During these, HEAD holds only part of the work.
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisect"}
_PAUSED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer")


class CannotSnapshot(InterlockError):
    code = "cannot-freeze"


@attrs.frozen
class Snapshot:
    commit: str  # HEAD itself, when that is all there is
    tree: str
    head: str
    left_out: tuple[LeftOut, ...] = ()  # besides the files that the worktree itself ignores
    is_draft: bool = False  # the commit was made for this snapshot, and is not HEAD or another parent


@attrs.frozen
class _Reading:
    head: str  # as it was when the files were read
    tree: str
    index: str = ""  # its version
    obstacle: tuple[str, str] | None = None  # work that the tree leaves out, and the way forward
    lacks_blobs: bool = False
    omit: Omissions | None = None
    left_out: Mapping[str, str] = attrs.Factory(dict)  # by path, the reason
    changes: Sequence[Uncommitted] = ()  # those left out too
    assumed: Sequence[str] = ()  # the paths marked assume-unchanged
    is_kept: bool = False  # from an earlier block, since when the reasons may have changed


Kept = dict[Repo, _Reading | None]
_once: ContextVar[Kept] = ContextVar("once")


@contextmanager
def read_once(repo: Repo, kept: Kept | None = None) -> Iterator[Callable[[], None]]:
    """In this block and thread, a worktree is read again only if its HEAD or index has changed.

    Yields a function that has it read again all the same. A block within another shares its reading.
    `kept` carries a reading from one block to the next, for a caller who knows that no file has changed.
    """
    once = _once.get({})
    if repo not in once:
        once = {} if kept is None else kept
        once[repo] = attrs.evolve(last, is_kept=True) if (last := once.get(repo)) else None
    token = _once.set(once)
    try:
        yield lambda: once.update({repo: None})
    finally:
        _once.reset(token)


def snapshot_ref(name: str) -> str:
    return interlock_ref("snapshots", name)


def _is_own_worktree(repo: Repo, path: str) -> bool:
    nested = discover(repo.root / path)
    return nested is not None and nested.root != repo.root and nested.common_dir == repo.common_dir


def _uncommitted(line: str) -> Uncommitted | None:
    """One line of `git status`. None for a header, or a conflict."""
    if line[0] != "1":
        return Uncommitted(line[2:].rstrip("/")) if line[0] == "?" else None
    *_, head_mode, staged_mode, _, head, staged, path = line.split(" ", 8)
    sides = ((head_mode, head), (staged_mode, staged))
    return Uncommitted(path, *(Entry(mode, oid) if int(mode) else None for mode, oid in sides))


def _reasons(repo: Repo, reading: _Reading) -> dict[str, str]:
    """By path, why a change is left out."""
    if (omit := reading.omit) and reading.changes:
        omit = attrs.evolve(omit, coming=(*omit.coming, *merge_heads(repo)))
    return left_out_of(repo, reading.changes, reading.assumed, omit)


def _leave_out(
    status: list[str], changes: Mapping[str, Uncommitted], reasons: Mapping[str, str]
) -> tuple[list[str], dict[str, Entry | None]]:
    """The lines of `status` that count, and HEAD's entry for each other path that is staged."""
    # Where a link that is left out replaces a folder, the folder's files stay too.
    dropped = {
        line: each for line, each in changes.items() if reasons.keys() & {each.path, *folders_of(each.path)}
    }
    staged = {each.path: each.committed for each in dropped.values() if each.staged != each.committed}
    return [line for line in status if line not in dropped], staged


def _differences(
    repo: Repo, status: list[str], refuse: Callable[[str, str], object]
) -> tuple[list[str], list[str]]:
    """The paths to read from disk, and those to drop, for the index to match the files."""
    present: list[str] = []
    absent: list[str] = []
    for line in status:
        if line[0] == "u":
            present.append(path := line.split(" ", 10)[10])
            refuse(
                f"{path} has an unresolved merge conflict", "Resolve it and `git add` it, or abort the merge."
            )
        elif line[0] == "?" and not line.endswith("/"):
            present.append(line[2:])
        elif line[0] == "?" and not _is_own_worktree(repo, line[2:]):
            refuse(
                f"{line[2:]} is a git repository of its own", "Ignore it, or add it with `git submodule add`."
            )
        elif line[0] == "1":
            _, state, submodule, _, staged_mode, mode, _, staged, path = line.split(" ", 8)
            if submodule[2:] != "..":
                refuse(f"the submodule {path} has uncommitted changes", "Commit them inside the submodule.")
            if state[1] == "D" or (mode == SUBMODULE and _is_own_worktree(repo, path)):
                absent.append(path)
            # Git calls an untouched file modified if it predates a filter or a rule on line ends.
            elif state[1] != "." and not (
                mode == staged_mode and is_on_disk(repo, path, Entry(mode, staged), any_mode=True)
            ):
                present.append(path)
    return present, absent


def worktree_tree(
    repo: Repo, *, omit: Omissions | None = None, strict: bool = True, store_large: bool = True
) -> str:
    """The tree of the files as they are now, less ignored files, new `.pyc` caches and nested worktrees.

    Where `omit` leaves a change out, the tree has what HEAD has.
    With `strict`, work that a tree cannot hold raises CannotSnapshot. Without it, such work is left out,
    and a conflicted file is taken with its markers.
    Without `store_large`, a file over `LARGE_BYTES` is hashed but its blob is not written: a local database
    that changes with each command would otherwise fill the repository.
    """
    return _reading(repo, omit, strict=strict, store_large=store_large).tree


def head_and_tree(repo: Repo, omit: Omissions) -> tuple[str, str]:
    """HEAD as the files were read, and their `worktree_tree` without `strict` or `store_large`."""
    reading = _reading(repo, omit, strict=False, store_large=False)
    return reading.head, reading.tree


def require_can_snapshot(repo: Repo, omit: Omissions | None = None) -> None:
    """Raise what a strict `take_snapshot` would."""
    require_finished(repo)
    _reading(repo, omit, strict=True, store_large=False)


def require_finished(repo: Repo) -> None:
    for marker, command in _UNFINISHED.items():
        if (repo.git_dir / marker).exists():
            raise CannotSnapshot(f"a {command} is under way in {repo.root}", hint="Finish or abort it first.")


def _reading(repo: Repo, omit: Omissions | None, *, strict: bool, store_large: bool = True) -> _Reading:
    once = _once.get({})
    reading = _if_current(repo, last, omit) if (last := once.get(repo)) else None
    if reading is None or (store_large and reading.lacks_blobs):
        reading = _read(repo, omit, store_large=store_large)
    if repo in once:
        once[repo] = reading
    if strict and reading.obstacle:
        problem, hint = reading.obstacle
        raise CannotSnapshot(f"in {repo.root}, {problem}", hint=hint)
    return reading


def _if_current(repo: Repo, last: _Reading, omit: Omissions | None) -> _Reading | None:
    """A reading of the same files also serves under another rule, if that leaves out the same."""
    if (last.head, last.index) != (repo.resolve("HEAD"), Index(repo).version()):
        return None
    if last.omit == omit and not last.is_kept:
        return last
    reading = attrs.evolve(last, omit=omit, is_kept=False)
    return reading if _reasons(repo, reading) == last.left_out and repo.has_object(last.tree) else None


def _read(repo: Repo, omit: Omissions | None, *, store_large: bool) -> _Reading:
    obstacles: list[tuple[str, str]] = []
    with Index(repo).private() as index:
        skipped, _ = index.reveal(hidden := index.hidden())
        status = [line for line in index.status(*_STATUS) if not _BYTECODE.fullmatch(line)]
        head = status[0].removeprefix("# branch.oid ")
        changes = {line: change for line in status if (change := _uncommitted(line))}
        reading = _Reading(head, "", index.origin, omit=omit, changes=[*changes.values()], assumed=hidden[0])
        reading = attrs.evolve(reading, left_out=_reasons(repo, reading))
        status, unstage = _leave_out(status, changes, reading.left_out)
        if OBJECT_ID.fullmatch(head) and all(line[0] == "#" for line in status):
            return attrs.evolve(reading, tree=repo.tree(head))
        present, absent = _differences(repo, status, lambda *obstacle: obstacles.append(obstacle))
        # People mark a file skip-worktree to keep local values, often secrets, out of commits.
        if private := set(skipped).intersection(present):
            hint = "Undo the edit, or include it with `git update-index --no-skip-worktree FILE`."
            obstacles.append((f"{min(private)} is edited but marked skip-worktree", hint))
        present = [path for path in present if path not in private]
        large = [] if store_large else [path for path in present if _is_large(repo.root / path)]
        absent += [path for path, entry in unstage.items() if entry is None]
        restored = {path: entry for path, entry in unstage.items() if entry}
        tree = _tree_with(index, present, absent, restored, large)
        return attrs.evolve(reading, tree=tree, obstacle=next(iter(obstacles), None), lacks_blobs=bool(large))


def _is_large(file: Path) -> bool:
    with suppress(OSError):
        return file.lstat().st_size > LARGE_BYTES
    return False


def _tree_with(
    index: Index, present: list[str], absent: list[str], restored: dict[str, Entry], large: list[str]
) -> str:
    """Staging costs as much as the index is large, so it is not done again for the same changes."""
    repo, fingerprint = index.repo, _fingerprint(index, present, absent, restored)
    cache = f"{_LAST_TREE}-partial" if large else _LAST_TREE
    known, _, tree = (read_cache(repo, cache) or "").partition(" ")
    if known == fingerprint and OBJECT_ID.fullmatch(tree) and repo.has_object(tree):
        return tree
    index.stage(present=sorted(set(present).difference(large)), absent=absent)
    index.update(large, "--add", "--remove", "--replace", "--info-only")
    index.set_entries(restored)
    tree = index.write_tree()
    if fingerprint and fingerprint == _fingerprint(index, present, absent, restored):
        write_cache(repo, cache, f"{fingerprint} {tree}")
    return tree


def _fingerprint(
    index: Index, present: list[str], absent: list[str], restored: dict[str, Entry]
) -> str | None:
    """Of all that a tree is made from. Contents count, as time stamps can miss a quick edit."""
    repo = index.repo
    rules = (repo.common_dir / "config", repo.common_dir / "info/attributes")
    facts: list[object] = [index.origin, present, absent, restored]
    try:
        for path in (*(repo.root / path for path in present), *filter(os.path.exists, rules)):
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                facts.append(os.readlink(path))
            elif stat.S_ISREG(status.st_mode):
                with path.open("rb", buffering=0) as file:
                    facts += status.st_mode, status.st_ctime_ns, hashlib.file_digest(file, "sha256").digest()
            else:  # a submodule
                return None
    except OSError:
        return None
    return hashlib.sha256(ascii(facts).encode()).hexdigest() if index.origin else None


def merge_heads(repo: Repo) -> list[str]:
    """The commits that an unfinished `git merge` is bringing in."""
    with suppress(FileNotFoundError):
        return (repo.git_dir / "MERGE_HEAD").read_text().split()
    return []


def is_busy(repo: Repo) -> bool:
    """Whether git is in the middle of a merge, rebase, pick or bisect, so that HEAD must stay as it is."""
    return any((repo.git_dir / name).exists() for name in (*_UNFINISHED, *_PAUSED))


def take_snapshot(
    repo: Repo,
    name: str | None = None,
    *,
    parents: Callable[[str, str], Sequence[str]] = lambda head, tree: (),
    message: str = "Snapshot of uncommitted work",
    omit: Omissions | None = None,
    strict: bool = True,
) -> Snapshot:
    """The worktree as a commit on top of HEAD, kept at `snapshot_ref(name)` if a name is given.

    Given HEAD and the files' tree, `parents` names further commits that the snapshot builds on.
    """
    if strict:
        require_finished(repo)
    while True:
        reading = _reading(repo, omit, strict=strict)
        head, tree = reading.head, reading.tree
        if not OBJECT_ID.fullmatch(head):
            raise CannotSnapshot(f"{repo.root} has no commit yet", hint="Make a first commit.")
        if repo.commit("HEAD") == head:  # otherwise the agent committed or pulled while we read
            break
    tips = repo.independent([head, *merge_heads(repo), *parents(head, tree)])
    last = repo.resolve(snapshot_ref(name)) if name else None
    if len(tips) == 1 and tree == repo.tree(tips[0]):
        commit = tips[0]
    elif last and (repo.tree(last), repo.parents(last)) == (tree, tips):
        commit = last  # so whoever holds the last snapshot still holds the latest
    else:
        commit = commit_tree(repo, tree, tips, message)
    if name and commit != last:
        set_ref(repo, snapshot_ref(name), commit)
    return Snapshot(commit, tree, head, summary(repo, tree, reading.left_out), is_draft=commit not in tips)

"""A worktree's commits, edits and untracked files as one commit. Its index and files are not touched."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import attrs

from interlock.errors import InterlockError
from interlock_git.files import is_on_disk
from interlock_git.index import Index, read_cache, write_cache
from interlock_git.refs import interlock_ref, set_ref
from interlock_git.repo import OBJECT_ID, Repo, discover
from interlock_git.trees import SUBMODULE, Entry, commit_tree

_STATUS = (
    "--porcelain=v2",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=all",
    "--no-renames",
    "--ignore-submodules=none",
)
_BYTECODE = re.compile(r"\? (.*/)?__pycache__/[^/]+\.pyc")  # other caches ignore themselves
_LAST_TREE = "interlock-tree"  # a fingerprint of the last reading, and the tree that it gave
# During these, HEAD holds only part of the work.
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisect"}


class CannotSnapshot(InterlockError):
    code = "cannot-freeze"


@attrs.frozen
class Snapshot:
    commit: str  # HEAD itself, when that is all there is
    tree: str
    head: str


@attrs.frozen
class _Reading:
    head: str  # as it was when the files were read
    tree: str
    index: str = ""  # its version
    obstacle: tuple[str, str] | None = None  # work that the tree leaves out, and the way forward


_once: ContextVar[dict[Repo, _Reading | None]] = ContextVar("once")


@contextmanager
def read_once(repo: Repo) -> Iterator[Callable[[], None]]:
    """In this block and thread, a worktree is read again only if its HEAD or index has changed.

    Yields a function that has it read again all the same. A block within another shares its reading.
    """
    outer = _once.get({})
    once: dict[Repo, _Reading | None] = outer if repo in outer else {repo: None}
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


def worktree_tree(repo: Repo, *, strict: bool = True) -> str:
    """The tree of the files as they are now, less ignored files, new `.pyc` caches and nested worktrees.

    With `strict`, work that a tree cannot hold raises CannotSnapshot. Without it, such work is left out,
    and a conflicted file is taken with its markers.
    """
    return _reading(repo, strict=strict).tree


def require_can_snapshot(repo: Repo) -> None:
    """Raise what a strict `take_snapshot` would."""
    _require_finished(repo)
    _reading(repo, strict=True)


def _require_finished(repo: Repo) -> None:
    for marker, command in _UNFINISHED.items():
        if (repo.git_dir / marker).exists():
            raise CannotSnapshot(f"a {command} is under way in {repo.root}", hint="Finish or abort it first.")


def _reading(repo: Repo, *, strict: bool) -> _Reading:
    once = _once.get({})
    reading = once.get(repo)
    if reading is None or (reading.head, reading.index) != (repo.resolve("HEAD"), Index(repo).version()):
        reading = _read(repo)
        if repo in once:
            once[repo] = reading
    if strict and reading.obstacle:
        problem, hint = reading.obstacle
        raise CannotSnapshot(f"in {repo.root}, {problem}", hint=hint)
    return reading


def _read(repo: Repo) -> _Reading:
    obstacles: list[tuple[str, str]] = []
    with Index(repo).private() as index:
        skipped, _ = index.reveal()
        status = [line for line in index.status(*_STATUS) if not _BYTECODE.fullmatch(line)]
        head = status[0].removeprefix("# branch.oid ")
        if OBJECT_ID.fullmatch(head) and all(line[0] == "#" for line in status):
            return _Reading(head, repo.tree(head), index.origin)
        present, absent = _differences(repo, status, lambda *obstacle: obstacles.append(obstacle))
        # People mark a file skip-worktree to keep local values, often secrets, out of commits.
        if private := set(skipped).intersection(present):
            hint = "Undo the edit, or include it with `git update-index --no-skip-worktree FILE`."
            obstacles.append((f"{min(private)} is edited but marked skip-worktree", hint))
        tree = _tree_with(index, [path for path in present if path not in private], absent)
        return _Reading(head, tree, index.origin, next(iter(obstacles), None))


def _tree_with(index: Index, present: list[str], absent: list[str]) -> str:
    """Staging costs as much as the index is large, so it is not done again for the same changes."""
    repo, fingerprint = index.repo, _fingerprint(index, present, absent)
    known, _, tree = (read_cache(repo, _LAST_TREE) or "").partition(" ")
    if known == fingerprint and OBJECT_ID.fullmatch(tree) and repo.has_object(tree):
        return tree
    index.stage(present=present, absent=absent)
    tree = index.write_tree()
    if fingerprint and fingerprint == _fingerprint(index, present, absent):
        write_cache(repo, _LAST_TREE, f"{fingerprint} {tree}")
    return tree


def _fingerprint(index: Index, present: list[str], absent: list[str]) -> str | None:
    """Of all that a tree is made from. Contents count, as time stamps can miss a quick edit."""
    repo = index.repo
    rules = (repo.common_dir / "config", repo.common_dir / "info/attributes")
    facts: list[object] = [index.origin, present, absent]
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


def take_snapshot(
    repo: Repo,
    name: str | None = None,
    *,
    parents: Sequence[str] | Callable[[str, str], Sequence[str]] = (),
    message: str = "Snapshot of uncommitted work",
    strict: bool = True,
) -> Snapshot:
    """The worktree as a commit on top of HEAD, kept at `snapshot_ref(name)` if a name is given.

    `parents` are further commits whose work is in the files, though HEAD may lack them; or a function
    that picks those, given HEAD and the frozen tree.
    """
    if strict:
        _require_finished(repo)
    while True:
        reading = _reading(repo, strict=strict)
        head, tree = reading.head, reading.tree
        if not OBJECT_ID.fullmatch(head):
            raise CannotSnapshot(f"{repo.root} has no commit yet", hint="Make a first commit.")
        if repo.commit("HEAD") == head:  # otherwise the agent committed or pulled while we read
            break
    merging = repo.git_dir / "MERGE_HEAD"
    further = parents(head, tree) if callable(parents) else parents
    tips = repo.independent([head, *(merging.read_text().split() if merging.exists() else ()), *further])
    last = repo.resolve(snapshot_ref(name)) if name else None
    if len(tips) == 1 and tree == repo.tree(tips[0]):
        commit = tips[0]
    elif last and (repo.tree(last), repo.parents(last)) == (tree, tips):
        commit = last  # so whoever holds the last snapshot still holds the latest
    else:
        commit = commit_tree(repo, tree, tips, message)
    if name and commit != last:
        set_ref(repo, snapshot_ref(name), commit)
    return Snapshot(commit, tree, head)

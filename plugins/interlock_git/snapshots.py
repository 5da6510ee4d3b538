"""Freezing a worktree: its commits, edits and untracked files, without touching its index or files."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import attrs

from interlock.errors import InterlockError
from interlock_git.index import Index
from interlock_git.quick import blob_id
from interlock_git.refs import own_ref, set_ref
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
_MAX_COMPARED = 1 << 26  # bytes
# During these, HEAD holds only part of the work.
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisect"}


class CannotFreeze(InterlockError):
    code = "cannot-freeze"


@attrs.frozen
class Snapshot:
    commit: str  # HEAD itself, when that is all there is
    tree: str
    head: str


def snapshot_ref(name: str) -> str:
    return own_ref("snapshots", name)


def _is_own_worktree(repo: Repo, path: str) -> bool:
    nested = discover(repo.root / path)
    return nested is not None and nested.root != repo.root and nested.common_dir == repo.common_dir


def _as_stored(repo: Repo, path: str, staged: Entry) -> bool:
    """Git calls a file modified, untouched, if it was committed before a filter or line ending was set."""
    with suppress(OSError):
        if staged.regular and (file := repo.root / path).stat().st_size <= _MAX_COMPARED:
            return blob_id(file.read_bytes(), staged.oid) == staged.oid
    return False


def _differences(repo: Repo, status: list[str], *, strict: bool) -> tuple[list[str], list[str]]:
    """The paths to read from disk, and those to drop, for the index to match the files."""
    present: list[str] = []
    absent: list[str] = []

    def refuse(problem: str, hint: str) -> None:
        if strict:
            raise CannotFreeze(f"in {repo.root}, {problem}", hint=hint)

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
            elif state[1] != "." and not (
                mode == staged_mode and _as_stored(repo, path, Entry(mode, staged))
            ):
                present.append(path)
    return present, absent


def worktree_tree(repo: Repo, *, strict: bool = True) -> str:
    """The tree of the files as they are now, less ignored files, new `.pyc` caches and nested worktrees.

    With `strict`, work that a tree cannot hold raises CannotFreeze. Without it, such work is left out, and a
    conflicted file is taken with its markers.
    """
    return _read(repo, strict=strict)[1]


def _read(repo: Repo, *, strict: bool) -> tuple[str, str]:
    """HEAD as it was when the files were read, and their tree."""
    with Index(repo).private() as index:
        skipped, _ = index.reveal()
        status = [line for line in index.status(*_STATUS) if not _BYTECODE.fullmatch(line)]
        head = status[0].removeprefix("# branch.oid ")
        if OBJECT_ID.fullmatch(head) and all(line[0] == "#" for line in status):
            return head, repo.tree(head)
        present, absent = _differences(repo, status, strict=strict)
        # People mark a file skip-worktree to keep local values, often secrets, out of commits.
        if private := sorted(set(skipped).intersection(present)):
            if strict:
                raise CannotFreeze(
                    f"in {repo.root}, {private[0]} is edited but marked skip-worktree",
                    hint="Undo the edit, or include it with `git update-index --no-skip-worktree FILE`.",
                )
            present = [path for path in present if path not in private]
        index.stage(present=present, absent=absent)
        return head, index.write_tree()


def freeze(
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
    for marker, command in _UNFINISHED.items():
        if strict and (repo.git_dir / marker).exists():
            raise CannotFreeze(f"a {command} is under way in {repo.root}", hint="Finish or abort it first.")
    while True:
        head, tree = _read(repo, strict=strict)
        if not OBJECT_ID.fullmatch(head):
            raise CannotFreeze(f"{repo.root} has no commit yet", hint="Make a first commit.")
        now, head_tree = repo.text("rev-parse", "HEAD", "HEAD^{tree}", "--").split()[:2]
        if now == head:  # otherwise the agent committed or pulled while we read
            break
    merging = repo.git_dir / "MERGE_HEAD"
    further = parents(head, tree) if callable(parents) else parents
    tips = repo.independent([head, *(merging.read_text().split() if merging.exists() else ()), *further])
    if len(tips) == 1 and tree == (head_tree if tips == [head] else repo.tree(tips[0])):
        commit = tips[0]
    else:
        commit = (name and _same_as_last(repo, name, tree, tips)) or commit_tree(repo, tree, tips, message)
    if name:
        set_ref(repo, snapshot_ref(name), commit)
    return Snapshot(commit, tree, head)


def _same_as_last(repo: Repo, name: str, tree: str, parents: list[str]) -> str | None:
    """Unchanged work keeps its id, so that whoever holds the last snapshot still holds the latest."""
    last = repo.text("for-each-ref", "--format=%(objectname) %(tree) %(parent)", snapshot_ref(name)).split()
    return last[0] if last[1:] == [tree, *parents] else None

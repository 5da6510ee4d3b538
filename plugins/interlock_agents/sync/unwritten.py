"""The changes of a sync that writing files does not make.

Left out, each would look like the agent's own undoing of the work that it took in, and would land as that.
"""

import os
from collections.abc import Iterator, Sequence

from interlock.errors import WrongState
from interlock_git.checkout import detach_head
from interlock_git.index import Index
from interlock_git.refs import fetch_commit
from interlock_git.repo import Repo, discover
from interlock_git.snapshots import worktree_tree
from interlock_git.submodules import submodule_checkouts
from interlock_git.trees import SUBMODULE, Delta, diff


def _moved_submodules(repo: Repo, deltas: Sequence[Delta]) -> Iterator[tuple[str, Repo, str]]:
    """The path, checkout and new commit of each that is checked out in this worktree."""
    for delta in deltas:
        if delta.new and delta.new.mode == SUBMODULE:
            found = discover(repo.root / delta.path)
            if found and found.root == repo.root / delta.path:
                yield delta.path, found, delta.new.oid


def fetch_submodules(repo: Repo, deltas: Sequence[Delta]) -> None:
    """Get the commits that `move_submodules` will need from other worktrees, or refuse."""
    for path, checkout, commit in _moved_submodules(repo, deltas):
        if checkout.resolve(commit):
            continue
        if (
            holder := next((copy for copy in submodule_checkouts(repo, path) if copy.resolve(commit)), None)
        ) is None:
            hint = f"Run `git fetch` in {checkout.root}, and sync again. Nothing was changed."
            raise WrongState(f"no copy of the submodule {path} has its commit {commit[:12]}", hint=hint)
        fetch_commit(checkout, holder, commit)


def move_submodules(repo: Repo, deltas: Sequence[Delta]) -> None:
    for _, checkout, commit in _moved_submodules(repo, deltas):
        detach_head(checkout, commit)


def stage_the_rest(repo: Repo, deltas: Sequence[Delta], wanted: str) -> None:
    """Stage those of the changes towards `wanted` that only the index can hold.

    They are to files that are ignored or outside a sparse checkout, to submodules that are not checked out,
    and to modes where git reads none from disk.
    """
    changed = {delta.path for delta in deltas}
    lacking = diff(repo, worktree_tree(repo, strict=False), wanted) if changed else []
    if not (rest := {delta.path: delta.new for delta in lacking if delta.path in changed}):
        return
    index = Index(repo)
    index.update((path for path, entry in rest.items() if entry is None), "--force-remove")
    kept = {path: entry for path, entry in rest.items() if entry}
    index.set_entries(kept)
    index.update((path for path in kept if not os.path.lexists(repo.root / path)), "--skip-worktree")

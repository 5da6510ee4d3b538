"""A submodule's commits. Each worktree has its own copy of a submodule, which is deleted with it."""

from collections.abc import Iterator

from interlock.errors import WrongState
from interlock_git.refs import NAMESPACE, delete_refs, fetch_commit, interlock_ref, list_refs, set_ref
from interlock_git.repo import Repo, discover
from interlock_git.worktrees import list_worktrees


def submodule_checkouts(repo: Repo, path: str) -> Iterator[Repo]:
    """Wherever the submodule at `path` is checked out, the main checkout first."""
    for worktree in list_worktrees(repo):
        if (found := discover(worktree.path / path)) and found.root == worktree.path / path:
            yield found


def keep_submodule_commit(repo: Repo, path: str, commit: str) -> None:
    """Make sure that tests will find a submodule's commit, and that it outlives the worktree that made it."""
    if not (found := list(submodule_checkouts(repo, path))):
        return
    if (source := next((copy for copy in found if copy.resolve(commit)), None)) is None:
        hint = f"Run `git fetch` in {found[0].root}."
        raise WrongState(f"no copy of the submodule {path} has its commit {commit[:12]}", hint=hint)
    if found[0].root == repo.main_root / path:
        if source != found[0]:
            _fetch_and_keep(found[0], source, commit)
    elif source.text("rev-list", "-1", commit, "--not", "--remotes", "--tags"):
        hint = f"Push it from there, or check the submodule out in {repo.main_root}."
        message = f"the commit {commit[:12]} of the submodule {path} is only in {source.root}"
        raise WrongState(message, hint=hint)


def _fetch_and_keep(copy: Repo, source: Repo, commit: str) -> None:
    """A ref keeps the commit from being pruned, and replaces the refs that kept its ancestors."""
    fetch_commit(copy, source, commit)
    set_ref(copy, interlock_ref("landed", commit), commit)
    kept = list_refs(copy, f"{NAMESPACE}landed/")
    delete_refs(copy, [ref for ref, old in kept.items() if old != commit and copy.is_ancestor(old, commit)])

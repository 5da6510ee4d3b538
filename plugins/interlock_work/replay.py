"""Copying commits in a line onto another commit, as `git rebase` does, but by structure and in memory."""

from collections.abc import Sequence

from interlock import Plane
from interlock_git.committing import is_signed
from interlock_git.history import copy_commit
from interlock_git.repo import repo_of
from interlock_git.trees import edit_tree, empty_tree, entry_at
from interlock_work.branch import merge_or_take


def replay(
    plane: Plane, onto: str, commits: Sequence[str], tree: str, *, sign: bool, last: bool = True
) -> str:
    """The new head. `commits` are oldest first, and none is a merge. `tree` is where the work should end.

    A file that does not merge is taken from `tree`, from that commit on: its conflict was resolved in a merge
    commit. If these commits are the `last` of the work, the newest has exactly `tree`.
    """
    repo, taken = repo_of(plane).main, set[str]()
    for commit in commits:
        parents = repo.parents(commit)
        base = parents[0] if parents else empty_tree(repo)
        if last and commit == commits[-1]:
            result = tree
        elif repo.tree(base) == repo.tree(onto):
            result = repo.tree(commit)
        else:
            result, unmerged = merge_or_take(plane, repo, base, onto, commit, fallback=tree)
            taken |= unmerged
            result = edit_tree(repo, result, {path: entry_at(repo, tree, path) for path in taken})
        if (parents, repo.tree(commit)) == ([onto], result) and (not sign or is_signed(repo, commit)):
            onto = commit
        elif taken or result != repo.tree(onto) or repo.tree(base) == repo.tree(commit):
            onto = copy_commit(repo, commit, result, [onto], sign=sign)
        # Otherwise `onto` has the change already.
    return onto

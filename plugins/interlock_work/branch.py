"""Committing landed or borrowed work on an agent's branch. Its files are never touched."""

from collections.abc import Sequence

from interlock import Plane
from interlock.audit import log
from interlock_git.committing import signs
from interlock_git.history import COMMIT_REASON, message_of, reflog
from interlock_git.index import Index, staged_only
from interlock_git.process import GitError
from interlock_git.refs import interlock_ref, set_ref_with_reflog, swap_ref
from interlock_git.repo import Repo
from interlock_git.trees import commit_tree, diff, entry_at
from interlock_merge.trees import Overlay, TreeMerger
from interlock_work.agents import Agent
from interlock_work.history import is_in_files, merge_base
from interlock_work.reviews import submitted_snapshot
from interlock_work.tables import Ancestor

_WITH_INDEX = "Worktree before sync"


def backup_ref(name: str) -> str:
    return interlock_ref("before-sync", name)


def back_up(repo: Repo, name: str, commit: str) -> None:
    """Keep a commit and the index, as a staged version may be in no file. Earlier ones stay in the reflog."""
    if staged := staged_only(repo):
        index = commit_tree(repo, staged, [repo.commit("HEAD")], "Staged before sync")
        commit = commit_tree(repo, repo.tree(commit), [commit, index], _WITH_INDEX)
    set_ref_with_reflog(repo, backup_ref(name), commit, reason="interlock sync")


def staged_backups(repo: Repo, name: str) -> dict[str, str]:
    """By the commit that `back_up` was given, the commit of the index that it kept too."""
    commits = (each.new for each in reflog(repo, backup_ref(name)))
    pairs = (repo.parents(each) for each in commits if message_of(repo, each).strip() == _WITH_INDEX.encode())
    return {each[0]: each[-1] for each in pairs}


def merge_onto(
    plane: Plane,
    repo: Repo,
    head: str,
    other: str,
    message: str,
    *,
    fallback: str,
    sign: bool,
    ours: Sequence[Ancestor] = (),
    theirs: Sequence[Ancestor] = (),
    order: int = 0,
) -> str:
    """A commit that has both `head` and `other`. `ours` and `theirs` only count for the merge base.

    A file that does not merge is taken from the `fallback` tree: markers are never committed.
    """
    if repo.is_ancestor(other, head):
        return head
    if repo.is_ancestor(head, other) and not ours:
        return other
    base = merge_base(plane, [head, *ours], [other, *theirs])
    tree, _ = merge_or_take(plane, repo, base, head, other, fallback=fallback, order=order)
    return commit_tree(repo, tree, [head, other], message, sign=sign)


def merge_or_take(
    plane: Plane, repo: Repo, base: str, head: str, other: str, *, fallback: str, order: int = 0
) -> tuple[str, set[str]]:
    """The merged tree, and the files that it takes from the `fallback` tree as they do not merge."""
    merger = TreeMerger(plane)
    merged = merger.merge(base, Overlay(head), Overlay(other), ("ours", "theirs"), order=order, checks=False)
    paths = {each.path for each in merged.conflicts} | {each.path for each in merged.lockfiles}
    # Git sets a file aside, under a name that neither side has, where the other side made a folder.
    added = merged.result.changes(repo, head).keys() & merged.result.changes(repo, other).keys()
    paths |= {path for path in added if "~" in path and path.rpartition("~")[0] in paths}
    files = {**merged.result.files, **{path: entry_at(repo, fallback, path) for path in paths}}
    return merger.store(Overlay(merged.result.start, files, merged.result.texts)), paths


def move_head(repo: Repo, old: str, new: str, *, is_own: bool) -> bool:
    """Move the index and HEAD, unless HEAD has left `old`. If this is killed, it can be run again.

    `is_own` marks `new` in the reflog as the agent's own commit, which `commits_made_in` reads later.
    """
    if old == new or repo.commit("HEAD") != old:
        return old == new
    Index(repo).reset(new, [delta.path for delta in diff(repo, old, new)])
    return swap_ref(repo, "HEAD", new, old, reason=COMMIT_REASON if is_own else "interlock sync")


def commit_carried(plane: Plane, repo: Repo, agent: Agent, head: str, tree: str, *, sign: bool) -> str | None:
    """Commit those carried commits that the files still have. The new HEAD; None if it moved meanwhile.

    Raises GitError if that takes a merge commit which must be signed, and the caller may not `sign`.
    """
    with plane.read() as tx:
        own = {submitted_snapshot(tx, agent.name): "Merge work in review", agent.landed: "Merge landed work"}
    new, kept = head, [each for each in agent.carried if is_in_files(plane, agent, each, head, tree)]
    tips = repo.independent([head, *kept])
    if tips[1:] and not sign and signs(repo):
        raise GitError("the merge must be signed", hint="Run `interlock sync`.")
    for commit in filter(tips.__contains__, kept):
        message = own.get(commit, "Merge borrowed work")
        new = merge_onto(plane, repo, new, commit, message, fallback=tree, sign=sign)
    if new != head and staged_only(repo):
        back_up(repo, agent.name, head)
        saved = repo.parents(repo.commit(backup_ref(agent.name)))[-1]
        with plane.write() as tx:
            log(tx, "staged_saved", agent.name, None, {"saved": saved})
    return new if move_head(repo, head, new, is_own=new in own or new not in agent.carried) else None

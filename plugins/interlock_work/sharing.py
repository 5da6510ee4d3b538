"""Sending an agent's snapshot to the remote, and rebuilding one of an agent on another host."""

from interlock import Plane
from interlock.errors import NotFound, WrongState
from interlock_git.files import store_blob
from interlock_git.process import GitError
from interlock_git.remote import ContainsSecret, remote_of
from interlock_git.repo import repo_of
from interlock_git.snapshots import Snapshot, snapshot_ref
from interlock_git.trees import SUBMODULE, commit_tree, edit_tree
from interlock_work import news, other_hosts
from interlock_work.agents import Agent
from interlock_work.history import work_message
from interlock_work.work import Work, recorded, snapshot_of


def publish(work: Work, *, only_commits: bool = False) -> None:
    """Push the agent's snapshot. The store has its files already, so often only new commits call for it."""
    remote = remote_of(work.plane, work.repo)
    if remote is None or not work.agent.base or (only_commits and not remote.lacks(*work.bases.parents)):
        return
    try:
        commit = snapshot_of(work.plane, work.agent, strict=False)[0].commit
        if remote.lacks(commit):
            remote.share(snapshot_ref(work.name), commit, f"the work of {work.name}")
    except (ContainsSecret, GitError) as error:
        with work.plane.write() as tx:
            news.tell_once(
                tx, work.name, "not_shared", f"Other hosts cannot take in your work: {error.explained}"
            )


def remote_snapshot(plane: Plane, agent: Agent) -> tuple[Snapshot, Work]:
    """From the history that the agent pushed, and its files as its hooks last saw them."""
    repo, name, what = repo_of(plane).main, agent.name, f"the work of {agent.name}"
    if (remote := remote_of(plane, repo)) is None:
        raise WrongState(f"{name} works on another host", hint=other_hosts.SET_REMOTE)
    with plane.read() as tx:
        last = recorded(tx, repo, [name], agent.target).get(name)
    if last is None or not last.versions:
        hint = "Run `interlock sync` in its worktree, or land it on its own host."
        raise NotFound(f"{name} works on another host, and none of its work is under way", hint=hint)
    remote.fetch(agent.target)
    other_hosts.require(plane, agent.target, [*last.check.bases.parents, *last.lent], what)
    work = last.work(plane, other_hosts.target_tip(plane, agent.target))
    for path, entry in work.files.items():
        if entry and entry.mode != SUBMODULE and not repo.has_object(entry.oid):
            if (text := work.read_unstored(path, entry)) is not None and store_blob(repo, text) != entry.oid:
                raise ContainsSecret(what, path)  # it was masked
            other_hosts.require(plane, agent.target, [entry.oid], what)
    tree, parents = edit_tree(repo, work.bases.merge_base, work.files), repo.independent(work.bases.parents)
    for commit in filter(None, (*parents, repo.resolve(remote.mirror(snapshot_ref(name))))):
        if repo.tree(commit) == tree and all(repo.is_ancestor(parent, commit) for parent in parents):
            break
    else:
        commit = commit_tree(repo, tree, parents, work_message(agent))
    return Snapshot(commit, tree, work.bases.head, is_draft=commit not in parents), work

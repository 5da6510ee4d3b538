"""What a NAME given to `land` stands for: an agent, a worktree or a branch."""

import os
from collections.abc import Callable
from pathlib import Path

import attrs

from interlock import Plane
from interlock.errors import NotFound, WrongState, nearest
from interlock.wording import listing
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo, discover, open_repo
from interlock_git.snapshots import Snapshot, read_once, take_snapshot
from interlock_git.trees import diff
from interlock_git.worktrees import Worktree, list_worktrees
from interlock_land.agents import AGENTS, Agent, agent_at, is_local, snapshot_of, turn_of, worktree_of
from interlock_land.discards import Fate, fate_of_landed
from interlock_land.job import FrozenWorker, Job, Worker
from interlock_land.targets import branches, tip_of


@attrs.frozen
class Source:
    name: str  # the id of its intent
    worktree: Repo | None = None
    revision: str | None = None  # the branch; all there is to land when there is no worktree
    agent: Agent | None = None

    def left_behind(self, snapshot: Snapshot, target: str) -> str:
        """What to say if its files have lost work that it landed. Raises if that may be meant to land."""
        agent, repo = self.agent, self.worktree
        if not (agent and repo and agent.landed) or repo.is_ancestor(agent.landed, snapshot.commit):
            return ""
        fork = repo.merge_base(agent.landed, snapshot.commit)
        if fork is None or not repo.is_ancestor(agent.landed, tip_of(repo, target)):
            return ""
        differing = {delta.path for delta in diff(repo, agent.landed, snapshot.tree)}
        paths = listing([delta.path for delta in diff(repo, fork, agent.landed) if delta.path in differing])
        if fate_of_landed(repo, agent, snapshot.head, snapshot.tree) is Fate.UNCLEAR:
            raise WrongState(
                f"what it landed in {paths} is gone from its worktree: tidied away, or meant to be undone?",
                hint="Run `interlock sync` there to bring it back. To undo it, commit, then undo it again.",
            )
        how = "To take it back, run `interlock sync`, then undo it."
        return paths and f"Its worktree lacks earlier work in {paths}, which stays on {target}. {how}"

    def freeze(self, plane: Plane, repo: Repo, review: Callable[[], object] = lambda: None) -> Snapshot:
        """An agent's `review` comes first, and one reading of the files serves both."""
        if self.agent:
            return _freeze_agent(plane, repo, self.agent, review)
        if self.worktree:
            return take_snapshot(self.worktree, message=f"Work of {self.name}")
        commit = repo.commit(str(self.revision))
        return Snapshot(commit, repo.tree(commit), commit)


def _freeze_agent(plane: Plane, repo: Repo, agent: Agent, review: Callable[[], object]) -> Snapshot:
    def latest() -> Agent:  # a repair may have synced since
        with plane.read() as tx:
            return AGENTS.get(tx, agent.name) or agent

    if not is_local(repo, before := latest()):
        review()
        found = plane.host.hook.interlock_work_from_afar(plane=plane, intent_id=agent.name)
        commit, head = plane.host.require(found, "a way to reach another host's work")
        return Snapshot(commit, repo.tree(commit), head)
    with read_once(worktree_of(before)) as forget:
        review()
        # Between the halves of a sync, its files would hold work that its record does not name.
        with turn_of(repo, agent.name):
            if (now := latest()) != before:
                forget()
            return snapshot_of(plane, now)


def frozen_worker(job: Job, worker: Worker, snapshot: Snapshot) -> FrozenWorker:
    """Raises unless the snapshot has a merge base with the target."""
    repo = job.repo
    if not repo.merge_bases(snapshot.commit, job.tip):
        hint = "Run `git fetch --unshallow`." if repo.shallow else f"Start the work from {job.target}."
        raise WrongState(f"{worker.name} shares no history with {job.target}", hint=hint)
    return FrozenWorker(worker, snapshot, frozenset(repo.commits_since(job.tip, snapshot.commit)))


def find_source(plane: Plane, repo: Repo, name: str) -> Source:
    """An agent's name wins, then a branch's, then a worktree's path or folder, then any revision."""
    with plane.read() as tx:
        agent = AGENTS.get(tx, name)
    if agent:
        return _of_agent(agent)
    worktrees = [each for each in list_worktrees(repo) if not each.missing]
    if branch_tip(repo, name):
        # What is lying about in the main checkout is a person's, and lands only if they name its path.
        linked = (each for each in worktrees if each.branch == name and each.path != repo.main_root)
        found = next(linked, None)
        return _of_worktree(plane, found) if found else Source(name, revision=f"refs/heads/{name}")
    path = Path(os.path.realpath(plane.cwd / name)) if name else None
    named = [each for each in worktrees if each.path == path] or [w for w in worktrees if w.path.name == name]
    if len(named) == 1:
        return _of_worktree(plane, named[0])
    if repo.resolve(name):
        return Source(name, revision=name)
    with plane.read() as tx:
        known = [*(each.name for each in AGENTS.scan(tx)), *branches(repo)]
    raise NotFound(f"there is no agent, branch or worktree named {name!r}", hint=nearest(name, known))


def _of_agent(agent: Agent) -> Source:
    worktree = discover(Path(agent.worktree))
    return Source(
        agent.name,
        worktree if worktree and str(worktree.root) == agent.worktree and is_local(worktree, agent) else None,
        None,
        agent,
    )


def _of_worktree(plane: Plane, worktree: Worktree) -> Source:
    name = worktree.branch or worktree.path.name
    with plane.read() as tx:
        agent, namesake = agent_at(tx, worktree.path), AGENTS.get(tx, name)
    if agent:
        return _of_agent(agent)
    revision = worktree.branch and f"refs/heads/{worktree.branch}"
    return Source(str(worktree.path) if namesake else name, open_repo(worktree.path), revision)

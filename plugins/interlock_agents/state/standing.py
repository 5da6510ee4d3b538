"""Where an agent's files sit in history: what they have of the target, and of its producers."""

from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock.lifecycle.records import fetch
from interlock_agents.state import other_hosts
from interlock_agents.state.tables import Standing, Watch
from interlock_agents.state.work import Work, shared_base
from interlock_git.repo import Repo
from interlock_git.snapshots import worktree_tree
from interlock_land.agents import AGENTS, Agent, clone_id, inherited, snapshot_of


def _parents_and_tree(
    plane: Plane, repo: Repo, agent: Agent, head: str, known: Sequence[str]
) -> tuple[tuple[str, ...], str]:
    if not known:
        return (head,), worktree_tree(repo, strict=False)
    other_hosts.require(plane, repo, agent.target, known)
    snapshot = snapshot_of(plane, agent, strict=False)
    if snapshot.commit in (snapshot.head, *known):
        return (snapshot.commit,), snapshot.tree
    return tuple(repo.parents(snapshot.commit)), snapshot.tree


def is_intact(repo: Repo, standing: Standing) -> bool:
    """Whether git still has its commits. No ref holds one that was merged from several ancestors."""
    made = {standing.ground, standing.foundation} - {standing.head, standing.tip}
    return None not in repo.objects(list(made), contents=False)


def stand(
    plane: Plane, repo: Repo, agent: Agent, old: Standing | None, *, read: bool
) -> tuple[Standing, str | None]:
    """Where the agent stands now and, if that has changed or `read` asks for it, the tree of its files."""
    with plane.read() as tx:
        known = tuple(inherited(tx, agent))
    head, tip = repo.commit("HEAD"), other_hosts.target_tip(plane, repo, agent.target)
    parents, tree = old.parents if old else (), None
    if read or old is None or (old.head, old.inherited) != (head, known):
        parents, tree = _parents_and_tree(plane, repo, agent, head, known)
    if old and (old.parents, old.inherited, old.tip) == (parents, known, tip):
        return attrs.evolve(old, head=head), tree
    ground = shared_base(plane, repo, [tip], parents)
    foundation = shared_base(plane, repo, [tip, *agent.holds.values()], parents) if agent.holds else ground
    if tree is None and old and (old.ground, old.foundation) != (ground, foundation):
        tree = worktree_tree(repo, strict=False)
    return Standing(head, known, parents, tip, ground, foundation), tree


def glance(plane: Plane, repo: Repo, agent: Agent) -> Work:
    """An agent as it stands, whatever the state of its intent. Nothing is judged or recorded."""
    with plane.read() as tx:
        agent = AGENTS.get(tx, agent.name) or agent
        record, known = fetch(tx, agent.name), tuple(inherited(tx, agent))
    other_hosts.require(plane, repo, agent.target, known)
    head, tip = repo.commit("HEAD"), other_hosts.target_tip(plane, repo, agent.target)
    parents = (head, *known)
    ground, foundation = (
        shared_base(plane, repo, [tip, *held], parents) for held in ((), agent.holds.values())
    )
    standing = Standing(head, known, parents, tip, ground, foundation)
    return Work(
        plane,
        repo,
        agent,
        record,
        Watch(agent.name, agent.worktree, clone_id(repo), agent.target, standing, 0),
    )

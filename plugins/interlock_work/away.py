"""Whether an agent's worktree has something other than its work checked out, as read from HEAD's reflog.

After `git switch -c fix`, ann's work goes on in `fix`. After `git checkout experiment`, which has commits by
somebody else, her work stays where she left it.
"""

import shlex
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from interlock import Plane
from interlock.lifecycle.records import find
from interlock_git.history import Place, commits_made_in, switches
from interlock_git.left_out import Omissions
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo
from interlock_git.snapshots import CannotSnapshot, require_finished, worktree_tree
from interlock_work import other_hosts
from interlock_work.agents import Agent
from interlock_work.history import commits_beyond

_MOST_SWITCHES = 20  # of the latest, which are looked at


def away_from(plane: Plane, agent: Agent, worktree: Repo) -> Place | None:
    """Where the agent left its work, if it has not come back there."""
    moves = switches(worktree, agent.branch, _began_at(plane, agent))[-_MOST_SWITCHES:]
    if not moves or moves[-1][1].name == agent.branch:
        return None
    moves = [move for move in moves if all(worktree.has_object(place.commit) for place in move)]
    ends = [*(left.commit for left, _ in moves[1:]), worktree.commit("HEAD")]
    home, own = None, list[str]()
    for (left, to), end in zip(moves, ends, strict=False):
        home = home or left
        own.append(home.commit)
        is_back = to.name in (agent.branch, home.name) or to.commit == home.commit
        if is_back or _goes_on(plane, agent, worktree, own, to.commit, end):
            home = None
    return None if home and agent.branch and worktree.branch() == agent.branch else home  # as after a rebase


def _began_at(plane: Plane, agent: Agent) -> float:
    """The work of an agent that was enrolled on no branch begins wherever HEAD was then."""
    if agent.branch:
        return 0
    with plane.read() as tx:
        record = find(tx, agent.name)
    return datetime.fromisoformat(record.created_at).timestamp() if record else 0


def _goes_on(plane: Plane, agent: Agent, worktree: Repo, own: Sequence[str], start: str, end: str) -> bool:
    """Whether the work goes on from `start`, which was checked out, to `end`. It was last at `own[-1]`."""
    unlanded = partial(commits_beyond, worktree, other_hosts.target_tip(plane, agent.target))
    landed = list(filter(worktree.has_object, (each.after for each in agent.landings)))
    made_here = commits_made_in(worktree)
    foreign = (unlanded([start]) & unlanded([end])) - unlanded([*own, *landed]) - made_here.keys()
    if foreign:
        upstream = worktree.resolve(f"{agent.target}@{{upstream}}")
        if not (upstream and foreign <= unlanded([upstream])):
            return False
    if unlanded(own[-1:]) <= unlanded([end, *landed]):
        return True
    if end in made_here and not worktree.is_ancestor(end, own[-1]):
        return True
    on_branch = end == worktree.commit("HEAD") and worktree.branch() is not None
    files = on_branch and worktree_tree(worktree, omit=Omissions(), strict=False, store_large=False)
    return on_branch and files != worktree.tree(end)


def require_at_home(plane: Plane, agent: Agent, worktree: Repo) -> None:
    if home := away_from(plane, agent, worktree):
        require_finished(worktree)  # a bisect checks commits out too
        here = worktree.branch() or worktree.commit("HEAD")[:7]
        back = home.name if branch_tip(worktree, home.name) else home.commit[:12]
        hint = (
            f"Run `git checkout {shlex.quote(back)}` in {worktree.root}."
            f" To make {here} part of that work, then run `git merge {shlex.quote(here)}`."
        )
        raise CannotSnapshot(f"{agent.name} has {here} checked out, and its own work is at {back}", hint=hint)

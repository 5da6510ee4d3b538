"""Which agents have finished their work, as `--all` and `watch` take them."""

import os

from interlock import Plane
from interlock.lifecycle.records import Record, State, find
from interlock_git.repo import repo_of
from interlock_work.agents import AGENTS, Agent, is_local
from interlock_work.tables import READY, TURNS, Activity, Turn


def is_mid_turn(turn: Turn | None, record: Record) -> bool:
    """A session that was killed never says that its turn has ended, but its lease lapses."""
    if turn is None or turn.activity is Activity.IDLE or record.state is State.RELEASED:
        return False
    return not (turn.activity is Activity.WORKING and record.state is State.EXPIRED)


def finished_agents(
    plane: Plane, *, only_ready: bool = False, other_hosts: bool = False
) -> tuple[list[Agent], list[Agent]]:
    """The ready, in the order that they said so, then the idle. And apart from them, those mid-turn."""
    repo, finished, busy = repo_of(plane), [], []
    with plane.read() as tx:
        ready = {each.agent: each.since for each in READY.scan(tx)}
        for agent in AGENTS.scan(tx):
            record = find(tx, agent.name)
            in_reach = os.path.exists(agent.worktree) if is_local(repo, agent) else other_hosts
            if not (record and in_reach) or record.state is State.RELEASED:
                continue
            if agent.name in ready or not (only_ready or is_mid_turn(TURNS.get(tx, agent.name), record)):
                finished.append(agent)
            elif not only_ready:
                busy.append(agent)
    return sorted(finished, key=lambda agent: (ready.get(agent.name, float("inf")), agent.name)), busy

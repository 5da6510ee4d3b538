"""An agent's own changes, for verifying it between landings."""

from interlock import Plane
from interlock_git.refs import branch_tip
from interlock_git.repo import repo_of
from interlock_land.agents import agent_at, snapshot_of


def own_work(plane: Plane, intent_id: str) -> tuple[str, str] | None:
    repo = repo_of(plane)
    with plane.read() as tx:
        agent = agent_at(tx, repo.root)
    if agent is None or agent.name != intent_id:
        return None
    from interlock_merge.commits import common_base  # slow to import, and most intents have no agent

    snapshot = snapshot_of(plane, agent).commit
    others = [branch_tip(repo, agent.target) or agent.base, *agent.holds.values()]
    return snapshot, common_base(plane, [snapshot], others) or agent.base

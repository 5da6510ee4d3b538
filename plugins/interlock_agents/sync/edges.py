"""What `sync --with` makes an agent depend on, for the kernel's graph."""

from collections.abc import Sequence

from interlock.lifecycle.dependencies import Edge
from interlock.lifecycle.records import fetch
from interlock.store import Tx
from interlock_land.agents import AGENTS


def edges_from(tx: Tx, names: Sequence[str]) -> list[Edge]:
    """An edge has no times of its own, so it shows those of its consumer's intent."""
    edges = []
    for agent in AGENTS.get_many(tx, [(name,) for name in names]):
        for producer in agent.holds:
            record = fetch(tx, agent.name)
            edges.append(
                Edge(agent.name, producer, "snapshot", "", "active", record.created_at, record.updated_at)
            )
    return edges

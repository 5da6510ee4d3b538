"""Agents' unlanded work, and what stands in the way of its landing.

Start with `obstacles.py`, the one answer to "will this land?", and `refresh.py`, which every event runs.
docs/architecture.md follows an edit and a landing through the rest.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane
    from interlock.lifecycle.dependencies import Edge
    from interlock.store import Tx

INTERLOCK_API = 1


@hookimpl
def interlock_current_intent(plane: "Plane") -> str | None:
    from interlock_work.agents import current_agent

    return agent.name if (agent := current_agent(plane)) else None


@hookimpl
def interlock_dependencies(tx: "Tx", intent_ids: Sequence[str]) -> "list[Edge]":
    from interlock.lifecycle.dependencies import Edge
    from interlock.lifecycle.records import fetch
    from interlock_work.agents import AGENTS

    agents = AGENTS.get_many(tx, [(name,) for name in intent_ids])
    return [  # an edge has no times of its own, so it shows those of its dependant's intent
        Edge(agent.name, producer, "snapshot", "", "active", record.created_at, record.updated_at)
        for agent in agents
        if agent.holds
        for record in [fetch(tx, agent.name)]
        for producer in agent.holds
    ]


@hookimpl
def interlock_tasks(tx: "Tx", intent_ids: Sequence[str]) -> dict[str, str]:
    from interlock_work.tables import FIRST_PROMPTS

    return {each.agent: each.text for each in FIRST_PROMPTS.get_many(tx, [(name,) for name in intent_ids])}


@hookimpl
def interlock_promoted(tx: "Tx", intent_id: str, version: int) -> None:
    """A promotion only permits more, so the agent's files need not be checked again."""
    import attrs

    from interlock_work.tables import LAST_CHECKS

    if (last := LAST_CHECKS.get(tx, intent_id)) and last.intent_version == version:
        LAST_CHECKS.put(tx, attrs.evolve(last, intent_version=version + 1))


@hookimpl(tryfirst=True)
def interlock_news(plane: "Plane", intent_id: str) -> list[str]:
    from interlock_work.news import deliver

    return deliver(plane, intent_id)


@hookimpl
def interlock_refresh_edits(
    plane: "Plane", intent_ids: Sequence[str], patterns: Sequence[str], partly: Sequence[str]
) -> None:
    from interlock_work.declarations import refresh_edits

    refresh_edits(plane, intent_ids, patterns, partly)


@hookimpl
def interlock_own_work(plane: "Plane", intent_id: str) -> tuple[str, str] | None:
    from interlock_work.agents import agent_at

    with plane.read() as tx:
        agent = plane.repository and agent_at(tx, plane.repository.root)
    if not agent or agent.name != intent_id:
        return None
    from interlock_work.work import snapshot_of  # slow to import, and most intents have no agent

    snapshot, work = snapshot_of(plane, agent)
    return snapshot.commit, work.bases.own_base

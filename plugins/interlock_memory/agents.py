"""Who is calling, when each agent was last heard from, and the list of agents."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Annotated, Literal

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import stamp
from interlock.compat import NAMELESS_CLIENT, named_agent
from interlock.errors import InvalidInput
from interlock.lifecycle.records import LIVE, RECORDS, Record, State, as_of
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Range, Table
from interlock_memory.text import USER, quoted, quoted_name, row_limit

EVERYONE = "*"
PRECISION_SECONDS = 60  # of the time at which an agent was last heard from
IDLE_SECONDS = 5 * 60
STALE_SECONDS = 60 * 60
LISTED_SECONDS = 24 * 60 * 60
MAX_FINISHED = 20

AgentId = Annotated[str | None, Param("Who you are, if not the agent of this worktree.", caller=True)]


def caller(plane: Plane, given: str | None) -> str:
    """The name given, else the worktree's agent, else the environment's."""
    own: str | None = plane.host.hook.interlock_current_intent(plane=plane)
    named = named_agent()
    name = clean_name(given or own or named or (NAMELESS_CLIENT if plane.client else USER), "an agent's name")
    if named and name != own and not f"{name}.".startswith(f"{named.strip()}."):
        hint = f"Leave the name out, or extend it after a dot, as in {named}.helper."
        raise InvalidInput(f"this process is the agent {named!r}, so it cannot act as {name!r}", hint=hint)
    if name == EVERYONE or (name == USER and plane.client):
        raise InvalidInput(f"the name {name!r} is reserved", hint="Choose another name for the agent.")
    return name


@attrs.frozen
class Presence:
    agent: str
    harness: str | None
    joined_at: str
    seen_at: str
    asleep: bool = False


PRESENCE = Table(
    "memory.presence", Presence, key=lambda row: (row.agent,), indexes={"seen": lambda row: [(row.seen_at,)]}
)


def joined_at(seen: Presence | None, record: Record | None, default: str) -> str:
    return min(seen.joined_at if seen else default, record.created_at if record else default)


def mark_seen(tx: Tx, plane: Plane, agent: str, *, asleep: bool = False) -> None:
    """Record that an agent was heard from. Nothing is written if that was recorded in the last minute."""
    known, now = PRESENCE.get(tx, agent), stamp(tx.now())
    harness = plane.client.name if plane.client else known.harness if known else None
    fresh = known and known.seen_at > stamp(tx.now() - PRECISION_SECONDS)
    if not (known and fresh and (known.harness, known.asleep) == (harness, asleep)):
        PRESENCE.put(tx, Presence(agent, harness, known.joined_at if known else now, now, asleep))


@attrs.frozen(kw_only=True)
class Member:
    id: str
    harness: str | None
    substrate: None = None  # no host reports its model
    status: Literal["active", "idle", "sleeping", "stale"]
    last_heartbeat: str
    run_token: None = None
    joined_at: str
    intent_state: State | None
    task: str | None


def _recently_seen(tx: Tx, limit: int) -> list[str]:
    """Agents heard from in the last day. Of those unstated since their intent ended, only the latest few."""
    since = Range(stamp(tx.now() - LISTED_SECONDS))
    seen = {
        str(key[0]): at for (at,), key in PRESENCE.probe(tx, "seen", [(since,)], limit=limit, reverse=True)
    }
    ended = RECORDS.probe(tx, "live", [("ended", since)], limit=limit, reverse=True)
    finished = [name for (_, at), (name,) in ended if name in seen and seen[str(name)] <= at]
    return sorted(seen.keys() - finished[MAX_FINISHED:])


def names(tx: Tx, limit: int) -> list[str]:
    """Agents with a live intent, then those heard from. Sorted by name, so a heartbeat keeps the order."""
    working = RECORDS.probe(tx, "live", [("until", Range(stamp(tx.now())))], limit=limit, reverse=True)
    found = dict.fromkeys([*sorted(str(key[0]) for _, key in working), *_recently_seen(tx, limit + 1)])
    return [name for name in found if name != USER][:limit]


def tasks_of(plane: Plane, tx: Tx, records: Iterable[Record]) -> dict[str, str]:
    """Each intent's task: the one that it states, or else one that a plugin knows."""
    stated = {each.intent_id: each.intent.metadata.get("task") or each.task_id for each in records}
    unstated = [name for name, task in stated.items() if task in (name, "")]
    learned = plane.host.hook.interlock_tasks(tx=tx, intent_ids=unstated) if unstated else ()
    tasks = ChainMap({name: task for name, task in stated.items() if task not in (name, "")}, *learned)
    return {name: str(task)[:200] for name, task in tasks.items()}


def _member(tx: Tx, name: str, seen: Presence | None, record: Record | None, task: str | None) -> Member:
    working = record is not None and record.state in LIVE
    last = max(seen.seen_at if seen else "", record.updated_at if record else "")
    status: Literal["active", "idle", "sleeping", "stale"]
    if seen and seen.asleep:
        status = "sleeping"
    elif working or last > stamp(tx.now() - IDLE_SECONDS):
        status = "active"
    else:
        status = "idle" if last > stamp(tx.now() - STALE_SECONDS) else "stale"
    return Member(
        id=name,
        harness=seen.harness if seen else None,
        status=status,
        last_heartbeat=last,
        joined_at=joined_at(seen, record, last),
        intent_state=record.state if record else None,
        task=task,
    )


def members(plane: Plane, tx: Tx, chosen: list[str]) -> list[Member]:
    keys = [(name,) for name in chosen]
    seen = {row.agent: row for row in PRESENCE.get_many(tx, keys)}
    records = {record.intent_id: as_of(tx, record) for record in RECORDS.get_many(tx, keys)}
    tasks = tasks_of(plane, tx, records.values())
    return [_member(tx, name, seen.get(name), records.get(name), tasks.get(name)) for name in chosen]


def _view(found: list[Member]) -> str:
    lines = (
        f"{quoted_name(m.id):<20} {m.status:<9} {quoted(m.task) if m.task else ''}".rstrip() for m in found
    )
    return "\n".join(lines) or "No agents."


@operation(section="Memory", read_only=True, for_agents=True, uri="interlock://agents", text=True, view=_view)
def list_agents(
    plane: Plane, *, limit: Annotated[int, Param("How many at most.", rare=True)] = 500
) -> list[Member]:
    """List the agents at work or heard from in the last day."""
    limit = row_limit(plane, limit)
    with plane.read() as tx:
        return members(plane, tx, sorted(names(tx, limit)))

"""The agents of the swarm: those that hold an intent, and those that only talk."""

from collections import ChainMap
from collections.abc import Iterable
from typing import Annotated, Literal

import attrs

from interlock.codec import stamp
from interlock.lifecycle.records import LIVE, RECORDS, Record, State, as_of
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Range
from interlock_memory.identity import USER, most, named, quoted
from interlock_memory.presence import PRESENCE, Presence, joined_at

IDLE_SECONDS = 5 * 60
STALE_SECONDS = 60 * 60
LISTED_SECONDS = 24 * 60 * 60
MAX_FINISHED = 20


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


def _heard(tx: Tx, limit: int) -> list[str]:
    """In the last day. Of those who have been silent since their intent ended, only the latest few."""
    since = Range(stamp(tx.now() - LISTED_SECONDS))
    seen = {
        str(key[0]): at for (at,), key in PRESENCE.probe(tx, "seen", [(since,)], limit=limit, reverse=True)
    }
    ended = RECORDS.probe(tx, "live", [("ended", since)], limit=limit, reverse=True)
    finished = [name for (_, at), (name,) in ended if name in seen and seen[str(name)] <= at]
    return sorted(seen.keys() - finished[MAX_FINISHED:])


def names(tx: Tx, limit: int) -> list[str]:
    """Those with a live intent, then those heard from. Each by name, so that a heartbeat changes nothing."""
    working = RECORDS.probe(tx, "live", [("until", Range(stamp(tx.now())))], limit=limit, reverse=True)
    found = dict.fromkeys([*sorted(str(key[0]) for _, key in working), *_heard(tx, limit + 1)])
    return [name for name in found if name != USER][:limit]


def tasks_of(plane: Plane, tx: Tx, records: Iterable[Record]) -> dict[str, str]:
    """By intent: what it says itself, or else what a plugin has learned."""
    said = {each.intent_id: each.intent.metadata.get("task") or each.task_id for each in records}
    silent = [name for name, task in said.items() if task in (name, "")]
    learned = plane.host.hook.interlock_tasks(tx=tx, intent_ids=silent) if silent else ()
    tasks = ChainMap({name: task for name, task in said.items() if task not in (name, "")}, *learned)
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
    lines = (f"{named(m.id):<20} {m.status:<9} {quoted(m.task) if m.task else ''}".rstrip() for m in found)
    return "\n".join(lines) or "No agents."


@operation(section="Memory", read_only=True, for_agents=True, uri="interlock://agents", text=True, view=_view)
def list_agents(
    plane: Plane, *, limit: Annotated[int, Param("How many at most.", rare=True)] = 500
) -> list[Member]:
    """List the agents at work or heard from in the last day."""
    limit = most(plane, limit)
    with plane.read() as tx:
        return members(plane, tx, sorted(names(tx, limit)))

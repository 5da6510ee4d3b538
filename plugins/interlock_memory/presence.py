"""When each agent was last heard from."""

import attrs

from interlock.codec import stamp
from interlock.lifecycle.records import Record
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Table

PRECISION_SECONDS = 60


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


def touch(tx: Tx, plane: Plane, agent: str, *, asleep: bool = False) -> None:
    """Note that an agent is there. Most calls find it noted lately, and write nothing."""
    known, now = PRESENCE.get(tx, agent), stamp(tx.now())
    harness = plane.client.name if plane.client else known.harness if known else None
    fresh = known and known.seen_at > stamp(tx.now() - PRECISION_SECONDS)
    if not (known and fresh and (known.harness, known.asleep) == (harness, asleep)):
        PRESENCE.put(tx, Presence(agent, harness, known.joined_at if known else now, now, asleep))

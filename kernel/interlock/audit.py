"""The append-only record of what happened."""

from pathlib import Path
from typing import Annotated, Any

import attrs

from interlock.codec import pretty, stamp
from interlock.errors import InvalidInput
from interlock.files import write_durably
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Table

CLAIM_DECIDED = "claim_decided"
_PLUGIN_SECTIONS = (
    "verification_reports",
    "observation_sessions",
    "observation_events",
    "broker_instances",
    "broker_operations",
)


@attrs.frozen
class Event:
    id: int
    occurred_at: str
    event_type: str
    intent_id: str | None
    owner: str | None
    payload_json: dict[str, Any]


EVENTS = Table("kernel.events", Event, key=lambda event: (event.id,))


def log(tx: Tx, event_type: str, intent_id: str | None, owner: str | None, payload: Any = None) -> None:
    """Append an event, in the transaction of the change that it records. `payload` is a model or a dict."""
    EVENTS.put(tx, Event(EVENTS.next_id(tx), stamp(tx.now()), event_type, intent_id, owner, payload or {}))


@attrs.frozen
class Audit:
    claims: list[dict[str, Any]]
    events: list[Event]


@operation(section="Upkeep", read_only=True, operator=True)
def audit(
    plane: Plane,
    *,
    last: Annotated[int | None, Param("Only the latest this many decisions and events.")] = None,
    out: Annotated[Path | None, Param("Write the whole audit bundle to this file.")] = None,
) -> Audit | str:
    """Show every decision and event, oldest first."""
    from interlock.lifecycle.dependencies import EDGES
    from interlock.lifecycle.notices import NOTICES

    if last is not None and not 0 < last < 2**63:
        raise InvalidInput(f"there cannot be {last} latest events", hint="Give a number from 1 up.")
    with plane.read() as tx:
        everything = EVENTS.scan(tx, limit=last, reverse=True)[::-1]
        bundle: dict[str, Any] = {"dependencies": EDGES.scan(tx), "notices": NOTICES.scan(tx)} if out else {}
    decided = [event for event in everything if event.event_type == CLAIM_DECIDED]
    claims = [{"id": event.id, "decided_at": event.occurred_at} | event.payload_json for event in decided]
    events = [event for event in everything if event.event_type != CLAIM_DECIDED]
    if out is None:
        return Audit(claims, events)
    bundle |= {"claim_decisions": claims, "coordination_events": events} | {s: [] for s in _PLUGIN_SECTIONS}
    for sections in plane.host.hook.interlock_audit(plane=plane):
        bundle |= sections
    write_durably(out, pretty(bundle))
    return f"Wrote audit bundle to {out}"

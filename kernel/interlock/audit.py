"""The append-only record of what happened."""

from typing import Any

import attrs

from interlock.codec import stamp
from interlock.store import Tx
from interlock.tables import Table

CLAIM_DECIDED = "claim_decided"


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

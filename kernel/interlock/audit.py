"""The append-only record of what happened."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from typing import Any

import attrs

from interlock.codec import stamp
from interlock.store import Tx
from interlock.tables import Range, Table, compact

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


def latest(
    tx: Tx, types: Collection[str], name: str | None = None, *, since: str = "", before: int | None = None
) -> Iterator[Event]:
    """The events of these types, newest first. `since` is a `stamp`, and `before` an id.

    An index would lack the events of earlier versions, and slow every write. So the others are passed over
    by their stored text, undecoded.
    """

    def is_recent(number: int) -> bool:
        return all(event.occurred_at >= since for event in EVENTS.scan(tx, Range(number), limit=1))

    newest = EVENTS.scan(tx, limit=1, reverse=True) if since else []
    first = bisect_left(range(newest[0].id + 1), True, key=is_recent) if newest else 0
    has_type = re.compile(
        b'"event_type":(?:%s)' % b"|".join(re.escape(compact(each)) for each in types)
    ).search
    has_name = b"" if name is None else b'"intent_id":' + compact(name)
    for event in EVENTS.sift(
        tx, Range(first, before), may_match=lambda row: has_name in row and has_type(row)
    ):
        if event.event_type in types and name in (None, event.intent_id):
            yield event

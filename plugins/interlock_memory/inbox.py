"""Stored signals, and which of them each agent has yet to acknowledge.

A direct signal gets an UNREAD row for each reader when it is sent. A broadcast has no list of readers, so it
is unread for every reader whose cursor is before it. If a reader acknowledges broadcast 5 but not 4, its
cursor moves to 5, and 4 gets an UNREAD row. So finding unread signals never scans the acknowledged ones.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from itertools import accumulate

import attrs

from interlock.codec import stamp
from interlock.lifecycle.records import RECORDS
from interlock.store import Tx
from interlock.tables import Key, Range, Table
from interlock_memory.agents import EVERYONE, PRESENCE, joined_at

BACKLOG_SECONDS = 24 * 60 * 60  # a new agent gets the broadcasts from this long before it joined
BACKLOG = 50  # the most that it gets: one page of read_signals


class SignalType(StrEnum):
    INFORM = "inform"
    QUERY = "query"
    DELEGATE = "delegate"
    ACK = "ack"
    WARN = "warn"
    SLEEP_EVENT = "sleep_event"
    SLEEP_REQUEST = "sleep_request"


@attrs.frozen(kw_only=True)
class Signal:
    id: str
    sequence: int
    timestamp: str
    sender: str
    recipient: str
    type: SignalType
    content: str
    vector_clock: dict[str, int] = attrs.field(factory=dict)

    @property
    def readers(self) -> list[str]:
        """A signal to `a.b` is for `a` too."""
        return list(accumulate(self.recipient.split("."), "{}.{}".format))

    @property
    def is_broadcast(self) -> bool:
        return self.readers[0] == EVERYONE


@attrs.frozen
class Unread:
    reader: str
    sequence: int


@attrs.frozen
class Cursor:
    reader: str
    filed: int  # broadcasts up to this one are in UNREAD, or acknowledged
    told: int = 0  # the last signal that was announced to it


def _index_terms(signal: Signal) -> Iterator[Key]:
    yield from (("id", signal.id), ("from", signal.sender, signal.timestamp))
    yield from (("to", reader, signal.sequence) for reader in signal.readers)
    if signal.recipient == EVERYONE:
        yield "broadcast", signal.timestamp


SIGNALS = Table("memory.signals", Signal, key=lambda s: (s.sequence,), indexes={"by": _index_terms})
UNREAD = Table("memory.unread", Unread, key=lambda row: (row.reader, row.sequence))
CURSORS = Table("memory.cursors", Cursor, key=lambda row: (row.reader,))


def _sequences(tx: Tx, *term: str | Range, limit: int | None = None, reverse: bool = False) -> list[int]:
    return [int(key[0]) for _, key in SIGNALS.probe(tx, "by", [term], limit=limit, reverse=reverse)]


def cursor(tx: Tx, reader: str) -> Cursor:
    if stored := CURSORS.get(tx, reader):
        return stored
    if not _sequences(tx, "broadcast", limit=1):
        return Cursor(reader, 0)
    joined = joined_at(PRESENCE.get(tx, reader), RECORDS.get(tx, reader), stamp(tx.now()))
    since = stamp(datetime.fromisoformat(joined).timestamp() - BACKLOG_SECONDS)
    too_old = _sequences(tx, "broadcast", Range(stop=since), limit=1, reverse=True)
    too_many = _sequences(tx, "broadcast", Range(since, joined), limit=BACKLOG + 1, reverse=True)[BACKLOG:]
    return Cursor(reader, max([*too_old, *too_many], default=0))


def ever_signalled(tx: Tx, reader: str) -> bool:
    """Most agents never get a signal, and this tells so in one read."""
    return bool(SIGNALS.probe(tx, "by", [("to", reader), ("to", EVERYONE)], limit=1))


def deliver(tx: Tx, signal: Signal) -> None:
    SIGNALS.put(tx, signal)
    if not signal.is_broadcast:
        UNREAD.put(tx, *(Unread(reader, signal.sequence) for reader in signal.readers))


def unread(tx: Tx, position: Cursor, limit: int, *, after: int = 0) -> list[int]:
    """The sequence numbers of a reader's oldest unacknowledged signals."""
    listed = [row.sequence for row in UNREAD.scan(tx, position.reader, Range(after + 1), limit=limit)]
    broadcasts = _sequences(tx, "to", EVERYONE, Range(max(position.filed, after) + 1), limit=limit)
    return sorted([*listed, *broadcasts])[:limit]


def latest(tx: Tx, reader: str, limit: int) -> list[int]:
    """The newest signals to a reader, acknowledged or not, oldest first."""
    found = [n for name in (reader, EVERYONE) for n in _sequences(tx, "to", name, limit=limit, reverse=True)]
    return sorted(found)[-limit:]


def acknowledge(tx: Tx, reader: str, signals: Sequence[Signal]) -> None:
    """Only broadcasts that the reader skips get an UNREAD row, so acknowledging in order adds none."""
    position, done = cursor(tx, reader), {signal.sequence for signal in signals}
    if (last := max((s.sequence for s in signals if s.is_broadcast), default=0)) > position.filed:
        skipped = set(_sequences(tx, "to", EVERYONE, Range(position.filed + 1, last))) - done
        UNREAD.put(tx, *(Unread(reader, sequence) for sequence in skipped))
        CURSORS.put(tx, attrs.evolve(position, filed=last))
    UNREAD.delete(tx, *(Unread(reader, sequence) for sequence in done))

"""Removes old signals and what is known of agents long gone, a batch at a time as others work."""

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import TypeVar

import attrs

from interlock.codec import stamp
from interlock.lifecycle.records import LIVE, RECORDS, as_of
from interlock.store import Tx
from interlock.tables import Range, Table
from interlock_memory.inbox import CURSORS, SIGNALS, UNREAD
from interlock_memory.pins import SHOWN
from interlock_memory.presence import PRESENCE

T = TypeVar("T")

DAY = 24 * 60 * 60
KEPT_SECONDS = 30 * DAY
BATCH = 200

Place = str | int  # the first part of a row's key


@attrs.frozen
class Round:
    """How far the day's round has come."""

    cutoff: str
    stage: int = 0
    start: Place = ""


ROUND = Table("memory.pruning", Round, key=lambda _: ("round",))


def _batch(tx: Tx, table: Table[T], start: Place) -> tuple[list[T], Place | None]:
    """Some rows, and where the rest begin."""
    rows = table.scan(tx, Range(start), limit=BATCH + 1)
    return rows[:BATCH], table.key(rows[BATCH])[0] if len(rows) > BATCH else None


def _gone(tx: Tx, agents: Iterable[str], cutoff: str) -> set[str]:
    names = set(agents)
    keys = [(name,) for name in names]
    records = (as_of(tx, record) for record in RECORDS.get_many(tx, keys))
    working = {record.intent_id for record in records if record.state in LIVE or record.updated_at >= cutoff}
    return names - working - {row.agent for row in PRESENCE.get_many(tx, keys) if row.seen_at >= cutoff}


def _signals(tx: Tx, cutoff: str, start: Place) -> Place | None:
    """A direct signal stays while a reader has yet to acknowledge it. A broadcast expires."""
    rows, rest = _batch(tx, SIGNALS, start)
    old = list(takewhile(lambda signal: signal.timestamp < cutoff, rows))
    if broadcasts := [signal.sequence for signal in old if signal.is_broadcast]:
        span = Range(broadcasts[0], broadcasts[-1] + 1)
        readers = [at.reader for at in CURSORS.scan(tx) if at.filed >= broadcasts[0]]
        filed = (row for reader in readers for row in UNREAD.scan(tx, reader, span))
        UNREAD.delete(tx, *(row for row in filed if row.sequence in broadcasts))
    addressed = [(reader, signal.sequence) for signal in old for reader in signal.readers]
    unread = {row.sequence for row in UNREAD.get_many(tx, addressed)}
    SIGNALS.delete(tx, *(signal for signal in old if signal.sequence not in unread))
    return rest if len(old) == len(rows) else None


def _cursors(tx: Tx, cutoff: str, start: Place) -> Place | None:
    rows, rest = _batch(tx, CURSORS, start)
    gone = _gone(tx, (row.reader for row in rows), cutoff)
    CURSORS.delete(tx, *(row for row in rows if row.reader in gone))
    return rest


def _presence(tx: Tx, cutoff: str, start: Place) -> Place | None:
    rows, rest = _batch(tx, PRESENCE, start)
    gone = _gone(tx, (row.agent for row in rows if row.seen_at < cutoff), cutoff)
    PRESENCE.delete(tx, *(row for row in rows if row.agent in gone))
    return rest


def _shown(tx: Tx, cutoff: str, start: Place) -> Place | None:
    rows, rest = _batch(tx, SHOWN, start)
    if rows and rest == rows[0].number:  # one memory fills the batch
        rows, rest = SHOWN.scan(tx, rows[0].number), rows[0].number + 1
    gone = _gone(tx, (row.agent for row in rows if "" < row.since < cutoff), cutoff)
    SHOWN.delete(tx, *(row for row in rows if row.agent in gone))
    return rest


# Signals come first, as the cursors say who may have filed a broadcast.
_STAGES: list[Callable[[Tx, str, Place], Place | None]] = [_signals, _cursors, _presence, _shown]


def prune(tx: Tx) -> None:
    """Go on with the round, or start one if the last began over a day ago. Mostly this reads one row."""
    at, cutoff = ROUND.get(tx, "round"), tx.now() - KEPT_SECONDS
    if at and at.stage == len(_STAGES) and at.cutoff > stamp(cutoff - DAY):
        return
    if at is None or at.stage == len(_STAGES):
        at = Round(stamp(cutoff))
    while at.stage < len(_STAGES):
        if (rest := _STAGES[at.stage](tx, at.cutoff, at.start)) is not None:
            at = attrs.evolve(at, start=rest)
            break
        at = Round(at.cutoff, at.stage + 1)
    ROUND.put(tx, at)

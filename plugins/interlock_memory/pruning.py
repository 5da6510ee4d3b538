"""Removes old signals and the rows of long inactive agents. Other operations each prune one batch."""

from collections.abc import Iterable
from itertools import takewhile
from typing import TypeVar

import attrs

from interlock.codec import stamp
from interlock.lifecycle.records import LIVE, RECORDS, as_of
from interlock.store import Tx
from interlock.tables import Range, Table
from interlock_memory.agents import PRESENCE
from interlock_memory.inbox import CURSORS, SIGNALS, UNREAD
from interlock_memory.pins import SHOWN

T = TypeVar("T")

DAY = 24 * 60 * 60
KEPT_SECONDS = 30 * DAY
BATCH = 200

KeyStart = str | int  # the first part of a row's key


@attrs.frozen
class Progress:
    """How far today's pruning has got."""

    cutoff: str
    stage: int = 0
    start: KeyStart = ""


PROGRESS = Table("memory.pruning", Progress, key=lambda _: ("round",))


def _batch(tx: Tx, table: Table[T], start: KeyStart) -> tuple[list[T], KeyStart | None]:
    """Some rows, and where the rest begin."""
    rows = table.scan(tx, Range(start), limit=BATCH + 1)
    return rows[:BATCH], table.key(rows[BATCH])[0] if len(rows) > BATCH else None


def _inactive(tx: Tx, agents: Iterable[str], cutoff: str) -> set[str]:
    names = set(agents)
    keys = [(name,) for name in names]
    records = (as_of(tx, record) for record in RECORDS.get_many(tx, keys))
    working = {record.intent_id for record in records if record.state in LIVE or record.updated_at >= cutoff}
    return names - working - {row.agent for row in PRESENCE.get_many(tx, keys) if row.seen_at >= cutoff}


def _prune_signals(tx: Tx, cutoff: str, start: KeyStart) -> KeyStart | None:
    """A direct signal stays while a reader has yet to acknowledge it. A broadcast expires."""
    rows, rest = _batch(tx, SIGNALS, start)
    old = list(takewhile(lambda signal: signal.timestamp < cutoff, rows))
    if broadcasts := [signal.sequence for signal in old if signal.is_broadcast]:
        span = Range(broadcasts[0], broadcasts[-1] + 1)
        readers = [each.reader for each in CURSORS.scan(tx) if each.filed >= broadcasts[0]]
        listed = (row for reader in readers for row in UNREAD.scan(tx, reader, span))
        UNREAD.delete(tx, *(row for row in listed if row.sequence in broadcasts))
    addressed = [(reader, signal.sequence) for signal in old for reader in signal.readers]
    unread = {row.sequence for row in UNREAD.get_many(tx, addressed)}
    SIGNALS.delete(tx, *(signal for signal in old if signal.sequence not in unread))
    return rest if len(old) == len(rows) else None


def _prune_cursors(tx: Tx, cutoff: str, start: KeyStart) -> KeyStart | None:
    rows, rest = _batch(tx, CURSORS, start)
    inactive = _inactive(tx, (row.reader for row in rows), cutoff)
    CURSORS.delete(tx, *(row for row in rows if row.reader in inactive))
    return rest


def _prune_presence(tx: Tx, cutoff: str, start: KeyStart) -> KeyStart | None:
    rows, rest = _batch(tx, PRESENCE, start)
    inactive = _inactive(tx, (row.agent for row in rows if row.seen_at < cutoff), cutoff)
    PRESENCE.delete(tx, *(row for row in rows if row.agent in inactive))
    return rest


def _prune_shown(tx: Tx, cutoff: str, start: KeyStart) -> KeyStart | None:
    rows, rest = _batch(tx, SHOWN, start)
    if rows and rest == rows[0].number:  # one memory fills the batch
        rows, rest = SHOWN.scan(tx, rows[0].number), rows[0].number + 1
    inactive = _inactive(tx, (row.agent for row in rows if "" < row.since < cutoff), cutoff)
    SHOWN.delete(tx, *(row for row in rows if row.agent in inactive))
    return rest


# Each prunes one batch, and returns where the next starts, or None at the end of its table.
# Signals come first, because the cursors say which readers may have an UNREAD row for a broadcast.
_STAGES = [_prune_signals, _prune_cursors, _prune_presence, _prune_shown]


def prune(tx: Tx) -> None:
    """Prune the next batch. After the last one, do nothing until a day after the first."""
    progress, cutoff = PROGRESS.get(tx, "round"), tx.now() - KEPT_SECONDS
    if progress and progress.stage == len(_STAGES) and progress.cutoff > stamp(cutoff - DAY):
        return
    if progress is None or progress.stage == len(_STAGES):
        progress = Progress(stamp(cutoff))
    while progress.stage < len(_STAGES):
        if (rest := _STAGES[progress.stage](tx, progress.cutoff, progress.start)) is not None:
            progress = attrs.evolve(progress, start=rest)
            break
        progress = Progress(progress.cutoff, progress.stage + 1)
    PROGRESS.put(tx, progress)

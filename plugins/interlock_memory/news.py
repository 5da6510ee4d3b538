"""What an agent is told in passing: unread signals, and memories pinned to the code that it edits."""

from collections.abc import Sequence

import attrs

from interlock.paths import fold
from interlock.plane import Plane
from interlock.records import RECORDS, Record
from interlock.store import Tx
from interlock_memory import inbox, pins
from interlock_memory.pins import SHOWN, Pin, Pinned, Shown

MAX_COUNTED = 100
MAX_PINS = 3  # at one edit; the rest come with the next
MAX_SHOWN_CHARACTERS = 800


def _count(tx: Tx, at: inbox.Cursor) -> list[str]:
    count = len(inbox.unread(tx, at, MAX_COUNTED))
    amount = f"{count}{'+' * (count == MAX_COUNTED)} unread signal{'s' * (count > 1)}"
    return [f"{at.reader} has {amount}. Use read_signals, then ack_signals."] if count else []


def reminders(plane: Plane, agent: str) -> list[str]:
    with plane.read() as tx:
        return _count(tx, inbox.cursor(tx, agent)) if inbox.ever_signalled(tx, agent) else []


def _announce(plane: Plane, agent: str) -> list[str]:
    with plane.write() as tx:
        at = inbox.cursor(tx, agent)
        if not inbox.unread(tx, at, 1, after=at.told):
            return []
        inbox.CURSORS.put(tx, attrs.evolve(at, told=inbox.latest(tx, agent, 1)[0]))
        return _count(tx, at)


def _unshown(tx: Tx, found: Sequence[Pinned], agent: str, since: str) -> list[Pinned]:
    shown = SHOWN.get_many(tx, [(row.number, agent) for row in found])
    numbers = {row.number for row in shown if row.since == since}
    return [row for row in found if row.number not in numbers]


def _doubt(plane: Plane, pin: Pin, record: Record | None) -> bool | None:
    """Whether the pinned code had changed before this agent came to it; None if it edited elsewhere."""
    if not pins.doubtful(plane, pin):
        return None if pin.symbol else False
    repository = plane.repository
    base = (repository and (record.payload_json.base_commit if record else None)) or "HEAD"
    source = repository.read(base, pin.path) if repository else None
    before = pins.fingerprint(plane, pin.path, pin.symbol, source)
    if pin.symbol and before == pins.fingerprint(plane, pin.path, pin.symbol, pins.on_disk(plane, pin.path)):
        return None
    return before != pin.fingerprint


def _pinned(plane: Plane, agent: str, found: Sequence[Pinned]) -> list[str]:
    with plane.read() as tx:
        record = RECORDS.get(tx, agent)
        since = record.created_at if record else ""
        found = _unshown(tx, found, agent, since)
    due: dict[Pinned, bool] = {}
    for row in sorted(found, key=lambda row: (row.pin.symbol is None, -row.number)):
        if len(due) < MAX_PINS and (doubtful := _doubt(plane, row.pin, record)) is not None:
            due[row] = doubtful
    if not due:
        return []
    from interlock_memory.rows import MEMORIES
    from interlock_memory.shown import line, present

    with plane.write() as tx:
        mine = _unshown(tx, list(due), agent, since)  # another of its calls may have got there first
        SHOWN.put(tx, *(Shown(row.number, agent, since) for row in mine))
        memories = MEMORIES.get_many(tx, [(row.number,) for row in mine])
    lines = []
    for row, memory in zip(mine, memories, strict=True):
        cut = memory.content[:MAX_SHOWN_CHARACTERS] + "…" * (len(memory.content) > MAX_SHOWN_CHARACTERS)
        shown = present(plane, attrs.evolve(memory, content=cut), doubtful=due[row])
        lines.append(f"A memory is pinned here, in its author's words: {line(shown)}")
    return lines


def news(plane: Plane, agent: str, paths: Sequence[str]) -> list[str]:
    keys = [fold(plane, path) for path in paths]
    with plane.read() as tx:
        at = inbox.cursor(tx, agent) if inbox.ever_signalled(tx, agent) else None
        signalled = at and inbox.unread(tx, at, 1, after=at.told)
        found = pins.covering(tx, keys)
    return (_announce(plane, agent) if signalled else []) + (_pinned(plane, agent, found) if found else [])

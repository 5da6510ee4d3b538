"""What an agent is told in passing: unread signals, and memories pinned to the code that it edits."""

from collections.abc import Sequence
from functools import cache

import attrs

from interlock.lifecycle.records import RECORDS
from interlock.paths import path_key
from interlock.plane import Plane
from interlock.store import Tx
from interlock.wording import clip, counted
from interlock_memory import inbox, pins
from interlock_memory.identity import named
from interlock_memory.pins import SHOWN, Code, Pin, Pinned, Shown

MAX_COUNTED = 20  # counting is a cost of every tool call
MAX_PINS = 3  # at one edit; the rest come with the next
MAX_SHOWN_CHARACTERS = 800


def _count(tx: Tx, at: inbox.Cursor) -> list[str]:
    count = len(inbox.unread(tx, at, MAX_COUNTED))
    amount = counted(count, "unread signal", MAX_COUNTED)
    return [f"{named(at.reader)} has {amount}. Use read_signals, then ack_signals."] if count else []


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


class _Edit:
    """An agent's files as they are and as it found them. Each is read once, as old pins pile up on a file."""

    def __init__(self, plane: Plane, base: str) -> None:
        repository = plane.repository
        self.now = pins.Worktree(plane).code
        self.before = cache(
            lambda path: Code(plane, path, repository.read(base, path) if repository else None)
        )

    def doubt(self, pin: Pin) -> bool | None:
        """Whether the pinned code had changed before the agent came to it; None if it edited elsewhere."""
        if pin.fingerprint is None or (now := self.now(pin.path).fingerprint(pin.symbol)) == pin.fingerprint:
            return None if pin.symbol else False
        before = self.before(pin.path).fingerprint(pin.symbol)
        return None if pin.symbol and before == now else before != pin.fingerprint


def _pinned(plane: Plane, agent: str, found: Sequence[Pinned]) -> list[str]:
    with plane.read() as tx:
        record = RECORDS.get(tx, agent)
        since = record.created_at if record else ""
        found = _unshown(tx, found, agent, since)
    edit = _Edit(plane, (record.intent.base_commit if record else None) or "HEAD")
    due: dict[Pinned, bool] = {}
    for row in sorted(found, key=lambda row: (row.pin.symbol is None, -row.number)):
        if len(due) < MAX_PINS and (doubtful := edit.doubt(row.pin)) is not None:
            due[row] = doubtful
    if not due:
        return []
    from interlock_memory.pruning import prune
    from interlock_memory.rows import MEMORIES
    from interlock_memory.shown import line, present

    with plane.write() as tx:
        mine = _unshown(tx, list(due), agent, since)  # another of its calls may have got there first
        SHOWN.put(tx, *(Shown(row.number, agent, since) for row in mine))
        memories = MEMORIES.get_many(tx, [(row.number,) for row in mine])
        prune(tx)
    lines = []
    for row, memory in zip(mine, memories, strict=True):
        cut = clip(memory.content, MAX_SHOWN_CHARACTERS)
        shown = present(attrs.evolve(memory, content=cut), due[row])
        lines.append(f"A memory is pinned here, in its author's words: {line(shown)}")
    return lines


def news(plane: Plane, agent: str, paths: Sequence[str]) -> list[str]:
    keys = [path_key(plane, path) for path in paths]
    with plane.read() as tx:
        at = inbox.cursor(tx, agent) if inbox.ever_signalled(tx, agent) else None
        signalled = at and inbox.unread(tx, at, 1, after=at.told)
        found = pins.covering(tx, keys)
    return (_announce(plane, agent) if signalled else []) + (_pinned(plane, agent, found) if found else [])

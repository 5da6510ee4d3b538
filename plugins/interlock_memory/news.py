"""What an agent is told unasked: unread signals, and memories pinned to the code that it edits."""

from collections.abc import Sequence
from functools import cache

import attrs

from interlock.lifecycle.records import RECORDS
from interlock.paths import path_key
from interlock.plane import Plane
from interlock.store import Tx
from interlock.wording import clip, counted
from interlock_memory import inbox, pins
from interlock_memory.pins import SHOWN, FileVersion, Pin, Pinned, Shown
from interlock_memory.text import quoted_name

MAX_COUNTED = 20  # signals; every tool call pays for counting them
MAX_PINS = 3  # at one edit; the rest come with the next
MAX_SHOWN_CHARACTERS = 800


def _unread_line(tx: Tx, position: inbox.Cursor) -> list[str]:
    count = len(inbox.unread(tx, position, MAX_COUNTED))
    amount = counted(count, "unread signal", MAX_COUNTED)
    line = f"{quoted_name(position.reader)} has {amount}. Use read_signals, then ack_signals."
    return [line] if count else []


def reminders(plane: Plane, agent: str) -> list[str]:
    with plane.read() as tx:
        return _unread_line(tx, inbox.cursor(tx, agent)) if inbox.ever_signalled(tx, agent) else []


def _announce(plane: Plane, agent: str) -> list[str]:
    """Mention unread signals, once for each new one."""
    with plane.write() as tx:
        position = inbox.cursor(tx, agent)
        if not inbox.unread(tx, position, 1, after=position.told):
            return []
        inbox.CURSORS.put(tx, attrs.evolve(position, told=inbox.latest(tx, agent, 1)[0]))
        return _unread_line(tx, position)


def _unshown(tx: Tx, found: Sequence[Pinned], agent: str, since: str) -> list[Pinned]:
    shown = SHOWN.get_many(tx, [(row.number, agent) for row in found])
    numbers = {row.number for row in shown if row.since == since}
    return [row for row in found if row.number not in numbers]


class _EditedFiles:
    """An agent's files now and at its base commit. Each is read once, however many pins it has."""

    def __init__(self, plane: Plane, base: str) -> None:
        repository = plane.repository
        self.now = pins.Worktree(plane).code
        self.before = cache(
            lambda path: FileVersion(plane, path, repository.read(base, path) if repository else None)
        )

    def is_doubtful(self, pin: Pin) -> bool | None:
        """Whether the pinned code changed before this agent's edits. None if it did not edit the symbol."""
        if pin.fingerprint is None or (now := self.now(pin.path).fingerprint(pin.symbol)) == pin.fingerprint:
            return None if pin.symbol else False
        before = self.before(pin.path).fingerprint(pin.symbol)
        return None if pin.symbol and before == now else before != pin.fingerprint


def _show_pinned(plane: Plane, agent: str, found: Sequence[Pinned]) -> list[str]:
    with plane.read() as tx:
        record = RECORDS.get(tx, agent)
        since = record.created_at if record else ""
        found = _unshown(tx, found, agent, since)
    edit = _EditedFiles(plane, (record.intent.base_commit if record else None) or "HEAD")
    due: dict[Pinned, bool] = {}
    for row in sorted(found, key=lambda row: (row.pin.symbol is None, -row.number)):
        if len(due) < MAX_PINS and (doubtful := edit.is_doubtful(row.pin)) is not None:
            due[row] = doubtful
    if not due:
        return []
    from interlock_memory.pruning import prune
    from interlock_memory.recalled import as_recalled, describe
    from interlock_memory.storage import MEMORIES

    with plane.write() as tx:
        mine = _unshown(tx, list(due), agent, since)  # another of its calls may have got there first
        SHOWN.put(tx, *(Shown(row.number, agent, since) for row in mine))
        memories = MEMORIES.get_many(tx, [(row.number,) for row in mine])
        prune(tx)
    lines = []
    for row, memory in zip(mine, memories, strict=True):
        cut = clip(memory.content, MAX_SHOWN_CHARACTERS)
        shown = as_recalled(attrs.evolve(memory, content=cut), due[row])
        lines.append(f"A memory is pinned here, in its author's words: {describe(shown)}")
    return lines


def news(plane: Plane, agent: str, paths: Sequence[str]) -> list[str]:
    keys = [path_key(plane, path) for path in paths]
    with plane.read() as tx:
        position = inbox.cursor(tx, agent) if inbox.ever_signalled(tx, agent) else None
        signalled = position and inbox.unread(tx, position, 1, after=position.told)
        found = pins.covering(tx, keys)
    lines = _announce(plane, agent) if signalled else []
    return lines + _show_pinned(plane, agent, found) if found else lines

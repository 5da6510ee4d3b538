"""Messages that wait for an agent's next hook reply. Each is delivered once, in replies of bounded size."""

from collections.abc import Sequence
from typing import Any

import attrs

from interlock import Plane
from interlock.codec import digest
from interlock.lifecycle.notices import Notice, acknowledge, inbox, notify
from interlock.store import Tx
from interlock.wording import clip
from interlock_work.tables import TOLD, Told, is_about_edits

REPLY_LIMIT = 2800  # characters of news in one reply; the rest waits for the next
ITEM_LIMIT = 1800
CONFLICT = "edit_conflict"  # the kind that is delivered first, and even as a turn ends
_MORE = "More news follows with your next tool call."


def tell(
    tx: Tx, agent: str, sender: str, kind: str, message: str, *, topic: str = "", **payload: Any
) -> None:
    """Queue a message. It replaces one that is still queued on the same topic."""
    key = digest(topic)[:16]
    notify(tx, agent, sender, kind, clip(message, ITEM_LIMIT), key=key, from_edits=True, **payload)


def tell_once(tx: Tx, agent: str, kind: str, message: str, *about: object) -> None:
    """Unless the agent has had this very message about the same thing."""
    if first_time(tx, agent, message, *about):
        tell(tx, agent, agent, kind, message, topic=message)


def _told(agent: str, what: Sequence[object]) -> Told:
    return Told(agent, digest(what)[:24])


def was_told(tx: Tx, agent: str, *what: object) -> bool:
    return TOLD.get(tx, *TOLD.key(_told(agent, what))) is not None


def first_time(tx: Tx, agent: str, *what: object) -> bool:
    """Whether this is new to the agent. From now on it is not."""
    if was_told(tx, agent, *what):
        return False
    TOLD.put(tx, attrs.evolve(_told(agent, what), at=tx.now()))
    return True


def forget_told(tx: Tx, agent: str, *what: object) -> None:
    TOLD.delete(tx, *TOLD.get_many(tx, [TOLD.key(_told(agent, what))]))


def withdraw(tx: Tx, agent: str, kind: str, topic: str) -> None:
    """Take back a message that is no longer true, if it has not been delivered."""
    key = digest(topic)[:16]
    for notice in inbox(tx, agent):
        if (notice.notice_type, notice.resource_key) == (kind, key):
            acknowledge(tx, notice)


def _delivery(notice: Notice) -> Told:
    return Told(notice.recipient_intent_id, f"{notice.id}@{notice.created_at}")


def undelivered(tx: Tx, agent: str) -> list[Notice]:
    """Conflicts first. The kernel's own notices stay pending until the agent acknowledges them."""
    waiting = inbox(tx, agent)
    shown = set(TOLD.get_many(tx, [TOLD.key(_delivery(notice)) for notice in waiting]))
    return sorted((n for n in waiting if _delivery(n) not in shown), key=lambda n: n.notice_type != CONFLICT)


def deliver(plane: Plane, agent: str, *, only_conflicts: bool = False) -> list[str]:
    """What waits for an agent, as far as it fits one reply."""

    def due(tx: Tx) -> list[Notice]:
        return [n for n in undelivered(tx, agent) if n.notice_type == CONFLICT or not only_conflicts]

    with plane.read() as tx:
        if not due(tx):
            return []
    lines: list[str] = []
    with plane.write() as tx:
        for notice in due(tx):
            line = clip(
                notice.message or f"{notice.notice_type} from {notice.producer_intent_id}", ITEM_LIMIT
            )
            if sum(map(len, lines)) + len(line) > REPLY_LIMIT:
                return [*lines, _MORE]
            lines.append(line)
            if is_about_edits(notice):
                acknowledge(tx, notice)
            else:
                TOLD.put(tx, _delivery(notice))
    return lines

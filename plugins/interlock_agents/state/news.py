"""Telling an agent each thing once, in replies of bounded size."""

import shlex
from collections.abc import Sequence
from typing import Any

import attrs

from interlock import Plane
from interlock.codec import digest
from interlock.lifecycle.notices import Notice, acknowledge, inbox, notify
from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.state.tables import TOLD, Told, is_ours

BUDGET = 2800  # characters of news in one reply; the rest waits for the next
ITEM = 1800
CONFLICT = "edit_conflict"
_MORE = "More news follows with your next tool call."


def sync_command(rivals: Sequence[str], *, markers: bool = False, flag: str = "--with") -> str:
    words = ["interlock", "sync", *(word for name in rivals for word in (flag, name))]
    return shlex.join([*words, *["--markers"] * markers])


def tell(
    tx: Tx, agent: str, producer: str, kind: str, message: str, *, topic: str = "", **payload: Any
) -> None:
    """Queue a message. One that is still queued on the same topic gives way to it."""
    notify(tx, agent, producer, kind, clip(message, ITEM), key=digest(topic)[:16], from_edits=True, **payload)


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


def untell(tx: Tx, agent: str, *what: object) -> None:
    TOLD.delete(tx, *TOLD.get_many(tx, [TOLD.key(_told(agent, what))]))


def withdraw(tx: Tx, agent: str, kind: str, topic: str) -> bool:
    """Take back a message that is no longer true, if it has not been delivered."""
    key = digest(topic)[:16]
    queued = [n for n in inbox(tx, agent) if (n.notice_type, n.resource_key) == (kind, key)]
    for notice in queued:
        acknowledge(tx, notice)
    return bool(queued)


def withdraw_about(tx: Tx, agent: str, path: str, *kinds: str) -> None:
    """The same for all messages of these kinds on one file."""
    for notice in inbox(tx, agent):
        if notice.notice_type in kinds and notice.payload_json.get("path") == path:
            acknowledge(tx, notice)


def _mark(notice: Notice) -> Told:
    return Told(notice.recipient_intent_id, f"{notice.id}@{notice.created_at}")


def undelivered(tx: Tx, agent: str) -> list[Notice]:
    """Conflicts first. The kernel's own notices stay pending until the agent acknowledges them."""
    waiting = inbox(tx, agent)
    shown = set(TOLD.get_many(tx, [TOLD.key(_mark(notice)) for notice in waiting]))
    return sorted((n for n in waiting if _mark(n) not in shown), key=lambda n: n.notice_type != CONFLICT)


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
            line = clip(notice.message or f"{notice.notice_type} from {notice.producer_intent_id}", ITEM)
            if sum(map(len, lines)) + len(line) > BUDGET:
                return [*lines, _MORE]
            lines.append(line)
            if is_ours(notice):
                acknowledge(tx, notice)
            else:
                TOLD.put(tx, _mark(notice))
    return lines


def all_news(plane: Plane, agent: str, paths: Sequence[str]) -> list[str]:
    """The same, and then what other plugins have to say. `paths` were just edited."""
    answers = plane.host.hook.interlock_news(plane=plane, intent_id=agent, paths=paths)
    return [line for lines in answers for line in lines]

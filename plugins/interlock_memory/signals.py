"""Messages between agents: ordered, durable, and acknowledged by each reader."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import digest, load, stamp
from interlock.errors import InterlockError, InvalidInput, NotFound
from interlock.lifecycle.records import RECORDS
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Range, starting
from interlock_memory import inbox
from interlock_memory.agents import EVERYONE, PRESENCE, AgentId, caller, mark_seen
from interlock_memory.inbox import SIGNALS, Signal, SignalType
from interlock_memory.pruning import prune
from interlock_memory.text import USER, clean_text, origin, quoted, quoted_name, require_range, row_limit
from interlock_secrets.masking import mask

MAX_CONTENT = 8000
MAX_CLOCKS = 1000
PAGE = 50


class RateLimited(InterlockError):
    code = "rate-limited"


@attrs.frozen
class MemorySettings:
    signals_per_minute: int = attrs.field(default=10, validator=attrs.validators.gt(0))


@attrs.frozen
class Sent:
    id: str
    sequence: int
    message: str


@attrs.frozen(kw_only=True)
class Received(Signal):
    origin: str


def received(tx: Tx, sequences: Sequence[int]) -> list[Received]:
    found = SIGNALS.get_many(tx, [(sequence,) for sequence in sequences])
    return [Received(**attrs.asdict(each), origin=origin(each.sender)) for each in found]


def show(signals: Sequence[Received]) -> str:
    lines = (
        f"{s.id[:12]} {s.type} from {quoted_name(s.sender)} to {quoted_name(s.recipient)}: "
        + quoted(s.content)
        for s in signals
    )
    return "\n".join(lines) or "No signals."


def _check_rate(tx: Tx, sender: str, allowed: int) -> None:
    recent = SIGNALS.probe(tx, "by", [("from", sender, Range(stamp(tx.now() - 60)))], limit=allowed)
    if len(recent) == allowed:
        seconds = math.ceil(datetime.fromisoformat(recent[0][0][2]).timestamp() + 60 - tx.now())
        hint = f"Send it again in {seconds} s, and put several points in one signal."
        raise RateLimited(f"{sender!r} is at its rate limit of {allowed} signals a minute", hint=hint)


def _recipient(typed: str) -> str:
    name = clean_name(typed, "the recipient")
    if name.startswith(f"{EVERYONE}."):
        raise InvalidInput(f"the recipient {name!r} is a pattern", hint="Name one agent, or give * for all.")
    return name


def _clock(given: dict[str, int] | None) -> dict[str, int]:
    clock = load(given or {}, dict[str, int], source="vector_clock")
    require_range(len(clock), "the number of entries in vector_clock", 0, MAX_CLOCKS)
    for name, count in clock.items():
        clean_name(name, "a name in vector_clock")
        require_range(count.bit_length(), "the number of bits of a count in vector_clock", 0, 64)
    return clock


def _has_reader(tx: Tx, sent: Signal) -> bool:
    keys = [(reader,) for reader in sent.readers]
    return sent.recipient in (EVERYONE, USER) or bool(
        PRESENCE.get_many(tx, keys) or RECORDS.get_many(tx, keys)
    )


@operation(
    section="Memory",
    for_agents=True,
    harmless=True,
    text=True,
    view=lambda sent: f"{sent.message} ID: {sent.id}",
)
def signal(
    plane: Plane,
    to: Annotated[str, Param("An agent, or * for all.")],
    content: Annotated[str, Param("The message.")],
    *,
    type: Annotated[SignalType, Param("What kind of message it is.")] = SignalType.INFORM,
    vector_clock: Annotated[dict[str, int] | None, Param("Passed on to the reader.", rare=True)] = None,
    sender_id: AgentId = None,
) -> Sent:
    """Send another agent a message.

    It is kept until its reader acknowledges it, even if no such agent has started yet. One to * is kept for
    30 days. Secrets are masked.
    """
    sender, recipient = caller(plane, sender_id), _recipient(to)
    type, clock = load(type, SignalType, source="type"), _clock(vector_clock)
    typed = clean_text(content, "a signal", MAX_CONTENT)
    content = mask(typed)
    allowed = plane.settings.section("memory", MemorySettings).signals_per_minute
    with plane.write() as tx:
        _check_rate(tx, sender, allowed)
        sequence, now = SIGNALS.next_id(tx), stamp(tx.now())
        sent = Signal(
            id=digest([sequence, now, sender, recipient, content]),
            sequence=sequence,
            timestamp=now,
            sender=sender,
            recipient=recipient,
            type=type,
            content=content,
            vector_clock=clock,
        )
        inbox.deliver(tx, sent)
        mark_seen(tx, plane, sender, asleep=type is SignalType.SLEEP_EVENT)
        prune(tx)
        warning = (
            "" if _has_reader(tx, sent) else f" No agent {recipient!r} is known yet; it is kept for one."
        )
    return Sent(sent.id, sequence, f"Sent{', with secrets masked' if content != typed else ''}.{warning}")


@operation(
    section="Memory",
    read_only=True,
    for_agents=True,
    uri="interlock://agents/{agent_id}/inbox",
    text=True,
    view=show,
)
def read_signals(
    plane: Plane,
    *,
    unread_only: Annotated[bool, Param("Leave out those that you acknowledged.", "--all")] = True,
    limit: Annotated[
        int, Param("How many at most: the oldest unread, or else the newest.", rare=True)
    ] = PAGE,
    causal_delivery: Annotated[bool, Param("No effect: the order is always causal.", rare=True)] = True,
    agent_id: AgentId = None,
) -> list[Received]:
    """Read your signals, oldest first. They stay unread until acknowledged."""
    reader, limit = caller(plane, agent_id), row_limit(plane, limit)
    with plane.read() as tx:
        if unread_only:
            return received(tx, inbox.unread(tx, inbox.cursor(tx, reader), limit))
        return received(tx, inbox.latest(tx, reader, limit))


@attrs.frozen
class SignalsAcknowledged:
    acknowledged: list[str]


def _addressed(tx: Tx, reader: str, signal_id: str) -> Signal:
    """The signal with this id, which must be for `reader`."""
    start = signal_id.strip().lower()
    found = SIGNALS.find(tx, "by", "id", starting(start), limit=2) if len(start) >= 8 else []
    if len(found) != 1:
        hint = "Give an id that read_signals shows. Nothing was acknowledged."
        raise NotFound(f"{signal_id[:80]!r} is not the id of a signal", hint=hint)
    if not found[0].is_broadcast and reader not in found[0].readers:
        hint = "Acknowledge only your own. Nothing was acknowledged."
        raise InvalidInput(f"signal {start} is for {found[0].recipient!r}, not {reader!r}", hint=hint)
    return found[0]


@operation(
    section="Memory",
    for_agents=True,
    harmless=True,
    text=True,
    view=lambda r: f"Acknowledged {len(r.acknowledged)}.",
)
def ack_signals(
    plane: Plane,
    signal_ids: Annotated[tuple[str, ...], Param("Their ids, or the first 8 digits.")] = (),
    *,
    agent_id: AgentId = None,
) -> SignalsAcknowledged:
    """Mark signals as read, for you alone."""
    reader = caller(plane, agent_id)
    with plane.write() as tx:
        found = [_addressed(tx, reader, signal_id) for signal_id in dict.fromkeys(signal_ids)]
        inbox.acknowledge(tx, reader, found)
        mark_seen(tx, plane, reader)
    return SignalsAcknowledged([each.id for each in found])

"""Observation sessions: a hash chain of accesses that only a key's holder can add to or seal."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from hashlib import sha256
from itertools import count
from typing import Any, Literal, NamedTuple, TypeVar

import attrs

from interlock.admission.canonical import clean_name
from interlock.audit import log
from interlock.codec import canonical, digest, dump, stamp
from interlock.errors import InvalidInput, NotFound, WrongState
from interlock.lifecycle.records import USABLE, fetch
from interlock.store import Tx
from interlock.tables import Range, Table
from interlock_observe.access import Observed
from interlock_observe.keys import ALGORITHM, Key, same

T = TypeVar("T")

_PAGE = 1000
PROTOCOL = "claim-plane.observation-session.v1"
_ATTESTED = (
    "session_id intent_id monitor_id key_id coverage required_tools event_count head_hash complete "
    "started_at sealed_at"
)


class Coverage(StrEnum):
    """What observes the worker's accesses."""

    BROKERED_PROXY = "brokered_proxy"
    TOOL_PROXY = "tool_proxy"
    OS_MONITOR = "os_monitor"
    DECLARED = "declared"


@attrs.frozen(kw_only=True)
class Session:
    session_id: str
    intent_id: str
    monitor_id: str
    key_id: str
    coverage: Coverage
    state: Literal["open", "sealed"] = "open"
    complete: bool = False
    event_count: int = 0
    head_hash: str = ""
    started_at: str
    sealed_at: str | None = None
    broker_instance_id: str | None = None
    required_tools: tuple[str, ...] = ()
    attestation: dict[str, Any] | None = None
    broker_attestation: dict[str, Any] | None = None
    # Signs the other fields once a key has been used, so that events cannot be cut off an open chain.
    session_hmac: str = ""


@attrs.frozen
class Event:
    session_id: str
    seq: int
    occurred_at: str
    access_json: Observed
    prev_hash: str
    event_hash: str = ""
    event_hmac: str = ""

    def hash(self) -> str:
        linked = {"session_id": self.session_id, "seq": self.seq, "prev_hash": self.prev_hash}
        return digest(linked | {"occurred_at": self.occurred_at, "access": self.access_json})


SESSIONS = Table(
    "observe.sessions",
    Session,
    key=lambda session: (session.session_id,),
    indexes={"intent": lambda session: [(session.intent_id, session.started_at)]},
)
EVENTS = Table("observe.events", Event, key=lambda event: (event.session_id, event.seq))


def fetch_session(tx: Tx, session_id: str) -> Session:
    if session := SESSIONS.get(tx, session_id.strip()):
        return session
    hint = "Start one with `interlock observe-start` or `interlock broker-serve`."
    raise NotFound(f"there is no observation session {session_id!r}", hint=hint)


def begin(
    tx: Tx,
    session_id: str,
    intent_id: str,
    *,
    monitor_id: str,
    key_id: str,
    coverage: Coverage,
    required_tools: Sequence[str],
) -> Session:
    record = fetch(tx, intent_id, USABLE)
    session = Session(
        session_id=clean_name(session_id, "the session's id"),
        intent_id=intent_id,
        monitor_id=clean_name(monitor_id, "the monitor's id"),
        key_id=clean_name(key_id, "the key's id"),
        coverage=coverage,
        started_at=stamp(tx.now()),
        required_tools=tuple(dict.fromkeys(clean_name(tool, "a tool") for tool in required_tools)),
    )
    if SESSIONS.get(tx, session.session_id):
        raise WrongState(f"the observation session {session_id!r} exists already", hint="Choose a new id.")
    SESSIONS.put(tx, session)
    log(tx, "observation_session_started", intent_id, record.owner, session)
    return session


def authentic(session: Session, key: Key) -> bool:
    if not session.session_hmac:
        return session.state == "open" and session.event_count == 0
    return same(session.session_hmac, key.sign(session, ["session_hmac"]))


def require_open(tx: Tx, session_id: str, key: Key) -> Session:
    """The session, if this key may add to it. With two keys in it, a chain could never be valid."""
    session = fetch_session(tx, session_id)
    if session.state != "open":
        raise WrongState(f"the observation session {session_id!r} is sealed", hint="Start a new session.")
    if not authentic(session, key):
        message = f"the session {session_id!r} was recorded with another key, or has been altered"
        raise InvalidInput(message, hint="Use the key that recorded its first access.")
    return session


def save(tx: Tx, session: Session, key: Key, **changes: Any) -> Session:
    """Sign and store a change to a session that was read in this transaction."""
    changed = attrs.evolve(session, **changes)
    changed = attrs.evolve(changed, session_hmac=key.sign(changed, ["session_hmac"]))
    SESSIONS.replace(tx, [session], [changed])
    return changed


def append(tx: Tx, session: Session, key: Key, accesses: Sequence[Observed]) -> list[Event]:
    """Add accesses to a session that `require_open` gave in this transaction."""
    events, head, now = [], session.head_hash, stamp(tx.now())
    for seq, access in enumerate(accesses, session.event_count + 1):
        event = Event(session.session_id, seq, now, access, head)
        head = event.hash()
        events.append(attrs.evolve(event, event_hash=head, event_hmac=key.mac(head.encode())))
    EVENTS.put(tx, *events)
    save(tx, session, key, event_count=session.event_count + len(events), head_hash=head)
    return events


def _attestation(session: Session, key: Key) -> dict[str, Any]:
    fields = dump(session)
    claims = {"protocol": PROTOCOL} | {name: fields[name] for name in _ATTESTED.split()}
    return claims | {"algorithm": ALGORITHM, "signature": key.sign(claims)}


def seal(tx: Tx, session: Session, key: Key, *, complete: bool) -> Session:
    session = attrs.evolve(session, state="sealed", complete=complete, sealed_at=stamp(tx.now()))
    session = save(tx, session, key, attestation=_attestation(session, key))
    log(tx, "observation_session_sealed", session.intent_id, None, session.attestation)
    return session


@attrs.frozen
class Verified:
    """A session, checked against a key. It is valid if it has no errors."""

    valid: bool
    errors: tuple[str, ...]
    session: Session
    accesses: tuple[Observed, ...]
    digest: str


def numbered(tx: Tx, table: Table[T], name: str) -> Iterator[T]:
    """The rows whose key is (name, number), in order. They are read a page at a time to save memory."""
    for start in count(0, _PAGE):
        if not (page := table.scan(tx, name, Range(start, start + _PAGE))):
            return
        yield from page


class Chain(NamedTuple):
    """A session's events, checked against a key."""

    errors: list[str]  # empty if the session is sealed and all its records match the key
    accesses: list[Observed]
    hashes: list[str]
    digest: str  # of the session and its events


def _event_errors(event: Event, expected: tuple[str, int, str], key: Key) -> Iterator[str]:
    if (event.session_id, event.seq, event.prev_hash) != expected:
        yield f"Event {expected[1]} is missing or out of order."
    elif event.event_hash != event.hash():
        yield f"Event {event.seq} was altered."
    elif not same(event.event_hmac, key.mac(event.event_hash.encode())):
        yield f"Event {event.seq} was not recorded with this key."


def read_chain(tx: Tx, session: Session, key: Key) -> Chain:
    errors: list[str] = []
    accesses, hashes, head = [], [], ""
    total = sha256(b'{"events":[')  # equals `digest` of the whole, without holding every event
    for seq, event in enumerate(numbered(tx, EVENTS, session.session_id), 1):
        errors = errors or list(_event_errors(event, (session.session_id, seq, head), key))
        total.update(b"," * (seq > 1) + canonical(event))
        accesses.append(event.access_json)
        hashes.append(head := event.event_hash)
    total.update(b'],"session":%b}' % canonical(session))
    if not errors and (len(hashes), head) != (session.event_count, session.head_hash):
        errors.append(f"The {len(hashes)} events found are not the {session.event_count} that were recorded.")
    if session.state != "sealed":
        errors.append("The session is not sealed.")
    if not authentic(session, key) or session.attestation not in (None, _attestation(session, key)):
        errors.append("The session was altered, or was made with another key.")
    return Chain(errors, accesses, hashes, total.hexdigest())


def verify(session: Session, chain: Chain, earlier: Sequence[Observed] = ()) -> Verified:
    """Check a session. The `earlier` accesses, of sessions that it continues, count as its own."""
    accesses = (*earlier, *chain.accesses)
    unseen = sorted(map(str, set(session.required_tools) - {access.tool for access in accesses}))
    errors = (*chain.errors, *(f"The required tool {tool!r} was never seen." for tool in unseen))
    return Verified(not errors, errors, session, accesses, chain.digest)

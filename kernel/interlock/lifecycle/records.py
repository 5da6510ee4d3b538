"""Stored intents: their states, versions and leases."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Any

import attrs

from interlock.audit import log
from interlock.codec import converter, stamp
from interlock.errors import InvalidInput, NotFound, VersionMismatch, WrongState
from interlock.lifecycle.reservations import drop_reservations
from interlock.model.intent import ChangeIntent, Decision
from interlock.store import Tx
from interlock.tables import Key, Range, Table


class State(StrEnum):
    ADMITTED = "admitted"
    ACTIVE = "active"
    BLOCKED = "blocked"
    STALE = "stale"
    EXPIRED = "expired"
    COMPLETED = "completed"
    RELEASED = "released"


MAX_LEASE = 366 * 86400
LIVE = (State.ADMITTED, State.ACTIVE)  # their scope is reserved
USABLE = (*LIVE, State.COMPLETED)  # others may build on these

_NEXT_STEP = {
    State.BLOCKED: "Admit it again once its scope is free, or amend it.",
    State.STALE: "Something that it relies on changed. Read `interlock notices`, then amend it.",
    State.EXPIRED: "Its lease expired, so it reserves nothing. Admit it again before you go on.",
}


@attrs.frozen
class Record:
    """An intent and where it stands."""

    intent_id: str
    task_id: str
    owner: str
    base_revision: str
    state: State
    fingerprint: str
    payload_json: ChangeIntent
    admission_json: Decision
    created_at: str
    updated_at: str
    lease_expires_at: str | None
    version: int
    content_version: int

    # The two `_json` fields are named as claim-plane's output names them. Code uses these properties.
    @property
    def intent(self) -> ChangeIntent:
        return self.payload_json

    @property
    def decision(self) -> Decision:
        return self.admission_json

    @staticmethod
    def reshape(data: Any) -> Any:
        """The decision nearly always contains the same intent, so that is built once."""
        with suppress(KeyError, TypeError):
            if data["admission_json"]["intent"] == data["payload_json"]:
                intent = converter.structure(data["payload_json"], ChangeIntent)
                return data | {
                    "payload_json": intent,
                    "admission_json": data["admission_json"] | {"intent": intent},
                }
        return data


def _live_terms(record: Record) -> Iterator[Key]:
    if record.state in LIVE:
        yield "until", str(record.lease_expires_at)
        yield "owner", record.owner
        if record.intent.open:
            yield ("open",)
    elif record.state in (State.BLOCKED, State.STALE):
        yield "waiting", record.updated_at
    else:
        yield "ended", record.updated_at


RECORDS = Table("kernel.intents", Record, key=lambda r: (r.intent_id,), indexes={"live": _live_terms})


def check_lease(seconds: int) -> int:
    if not 0 < seconds <= MAX_LEASE:
        raise InvalidInput(f"a lease cannot last {seconds} seconds", hint=f"Give 1 to {MAX_LEASE}.")
    return seconds


def as_of(tx: Tx, record: Record) -> Record:
    """The record as `expire_leases` will leave it, so that readers see an expiry without a write lock."""
    if record.state not in LIVE or str(record.lease_expires_at) > stamp(tx.now()):
        return record
    expired_at = str(record.lease_expires_at)
    return attrs.evolve(record, state=State.EXPIRED, version=record.version + 1, updated_at=expired_at)


def expire_leases(tx: Tx) -> None:
    for record in RECORDS.find(tx, "live", "until", Range(stop=stamp(tx.now()) + "!")):
        RECORDS.put(tx, as_of(tx, record))
        drop_reservations(tx, record.intent_id, keep_edits=True)  # a lease ends claims, and not work
        log(tx, "intent_expired", record.intent_id, record.owner)


def find(tx: Tx, intent_id: str) -> Record | None:
    record = RECORDS.get(tx, intent_id)
    return record and as_of(tx, record)


def fetch(
    tx: Tx, intent_id: str, states: Collection[State] = tuple(State), *, version: int | None = None
) -> Record:
    """The record, or an error with the next step if it is unknown or in none of `states`."""
    record = find(tx, intent_id)
    if record is None:
        raise NotFound(f"there is no intent {intent_id!r}", hint="`interlock intents` lists them.")
    if record.state not in states:
        hint = _NEXT_STEP.get(record.state, "Admit it again to go on with it.")
        raise WrongState(f"intent {intent_id!r} is {record.state}", hint=hint)
    if version not in (None, record.version):
        hint = f"Read it again with `interlock intent`, and retry with version {record.version}."
        raise VersionMismatch(
            f"intent {intent_id!r} is at version {record.version}, not {version}", hint=hint
        )
    return record


def live(tx: Tx, *term: str) -> list[Record]:
    """The live intents, oldest first: all of them, `"open"` ones, or `"owner", name`."""
    found = (as_of(tx, record) for record in RECORDS.find(tx, "live", *(term or ["until"])))
    return sorted((record for record in found if record.state in LIVE), key=lambda r: r.created_at)


def update(tx: Tx, record: Record, **changes: Any) -> Record:
    """Store the next version of a record. One that is no longer live loses its reservations."""
    changed = attrs.evolve(record, version=record.version + 1, updated_at=stamp(tx.now()), **changes)
    RECORDS.put(tx, changed)
    if changed.state not in LIVE:
        drop_reservations(tx, record.intent_id)
    return changed


def extend(tx: Tx, intent_id: str, seconds: int | None = None) -> bool:
    """Renew a lease without an audit event. False if the intent is no longer live."""
    record = find(tx, intent_id)
    if record is None or record.state not in LIVE:
        return False
    seconds = seconds or record.intent.lease_seconds
    # Skipping a lease that was just renewed saves a synced write on most calls.
    if str(record.lease_expires_at) < stamp(tx.now() + 0.9 * seconds):
        RECORDS.put(tx, attrs.evolve(record, lease_expires_at=stamp(tx.now() + seconds)))
    return True

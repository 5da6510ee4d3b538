"""Admitting and amending intents: each is decided and stored in one transaction."""

from collections.abc import Sequence
from typing import Annotated, Any

import attrs

from interlock.admission.canonical import canonical_intent
from interlock.admission.edits import unreserved_edits
from interlock.admission.evaluation import evaluate
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.admission.places import reservations_for
from interlock.audit import log
from interlock.codec import digest, stamp
from interlock.errors import InvalidInput, WrongState
from interlock.lifecycle.dependencies import EdgeChanges
from interlock.lifecycle.records import LIVE, RECORDS, Record, State, fetch, find, update
from interlock.lifecycle.reservations import RESERVATIONS, Reservation
from interlock.lifecycle.staleness import changed_keys, changed_signatures, invalidate
from interlock.model.intent import ChangeIntent, Decision, Kind
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx

ExpectedVersion = Annotated[int | None, Param("Fail unless the intent is at this version.")]

_OUR_METADATA = ("semantic_resolution", "_amendment", "_scope_expansion")
_RESUMABLE = set(State) - {State.STALE}


def refused(decision: Decision) -> bool:
    return not decision.allowed


def prepare(plane: Plane, intent: ChangeIntent, *, any_base: bool = False) -> list[Reservation]:
    """The reservations of a canonical intent. Call it before the transaction, as it runs git and parsers.

    It also has plugins record what other intents have changed under the same paths.
    """
    reservations = reservations_for(plane, intent, any_base=any_base)
    exclusive = [
        reservation
        for reservation in reservations
        if reservation.operation.writes and reservation.resource.kind is not Kind.CONTRACT
    ]
    if patterns := [place.path for reservation in exclusive for place in reservation.places]:
        with plane.read() as tx:
            others = [str(key[0]) for _, key in RECORDS.probe(tx, "live", [("open",)])]
            others += [edit.intent_id for each in exclusive for edit in unreserved_edits(tx, each)]
        if others := [name for name in dict.fromkeys(others) if name != intent.intent_id]:
            partly = [
                p.path
                for reservation in exclusive
                for p in reservation.places
                if p.symbol or reservation.resource.region
            ]
            plane.host.hook.interlock_refresh_edits(
                plane=plane, intent_ids=others, patterns=patterns, partly=partly
            )
    return reservations


def save(tx: Tx, previous: Record | None, decision: Decision, state: State, *, revised: bool = False) -> None:
    """Store the intent with its decision and a new lease. `revised` counts it as new content."""
    intent, now = decision.intent, stamp(tx.now())
    fields: dict[str, Any] = {
        "task_id": intent.task_id,
        "base_revision": intent.base_revision,
        "state": state,
        "fingerprint": digest(intent)[:20],
        "payload_json": intent,
        "admission_json": decision,
        "lease_expires_at": stamp(tx.now() + intent.lease_seconds),
    }
    if previous:
        update(tx, previous, content_version=previous.content_version + revised, **fields)
    else:
        first: dict[str, Any] = {"created_at": now, "updated_at": now, "version": 1, "content_version": 1}
        RECORDS.replace(tx, [], [Record(intent_id=intent.intent_id, owner=intent.owner, **first, **fields)])


def reserve(tx: Tx, reservations: Sequence[Reservation], edge_changes: EdgeChanges) -> None:
    """Replace an intent's reservations and dependency edges."""
    RESERVATIONS.replace(tx, RESERVATIONS.scan(tx, edge_changes.intent_id), reservations)
    edge_changes.apply(tx)


def _content_digest(intent: ChangeIntent) -> str:
    return digest(
        attrs.evolve(intent, metadata={k: v for k, v in intent.metadata.items() if k not in _OUR_METADATA})
    )


def _admit(tx: Tx, lookups: Lookups, intent: ChangeIntent, reservations: Sequence[Reservation]) -> Decision:
    previous = find(tx, intent.intent_id)
    if previous and _content_digest(previous.intent) != _content_digest(intent):
        hint = "Amend it, or give the new work another intent_id."
        raise WrongState(f"intent {intent.intent_id!r} exists with other content", hint=hint)
    if previous and previous.state in LIVE:
        return previous.decision  # still true, as its scope is still reserved
    decision, edge_changes = evaluate(tx, lookups, intent, reservations)
    if decision.allowed:
        save(tx, previous, decision, State.ADMITTED)
        reserve(tx, reservations, edge_changes)
    else:
        # Others may rely on finished work, and a stale intent still has its notices to answer.
        keeps = previous and previous.state in (State.STALE, State.COMPLETED)
        save(tx, previous, decision, previous.state if previous and keeps else State.BLOCKED)
    outcome = "admitted" if decision.allowed else "blocked"
    event = f"intent_re{outcome}" if previous else f"intent_{outcome}"
    log(tx, event, intent.intent_id, intent.owner, decision)
    return decision


@operation(section="Intents", tool="admit_change_intent", refused=refused)
def admit(plane: Plane, intent: Annotated[ChangeIntent, Param("The ChangeIntent.")]) -> Decision:
    """Check an intent against all live work and, if it fits, reserve its scope.

    An intent whose scope is no longer reserved is checked afresh when it is admitted again.
    """
    intent = canonical_intent(plane, intent)
    reservations = prepare(plane, intent)
    return write_with_lookups(plane, lambda tx, lookups: _admit(tx, lookups, intent, reservations))


def resume(plane: Plane, intent_id: str) -> Decision:
    """Admit a stored intent afresh, unless it is still live. A stale one has to be amended instead."""
    with plane.read() as tx:
        record = fetch(tx, intent_id, _RESUMABLE)
    if record.state in LIVE:
        return record.decision
    reservations = prepare(plane, record.intent)

    def body(tx: Tx, lookups: Lookups) -> Decision:
        fetch(tx, intent_id, _RESUMABLE)  # it may have gone stale meanwhile
        return _admit(tx, lookups, record.intent, reservations)

    return write_with_lookups(plane, body)


def revise(
    plane: Plane, intent: ChangeIntent, states: Sequence[State], expected_version: int | None = None
) -> Decision:
    """Replace an intent that is in one of `states`. `amend` is this, for the states that users may amend."""
    intent = canonical_intent(plane, attrs.evolve(intent, metadata=intent.metadata | {"_amendment": True}))
    reservations = prepare(plane, intent)

    def body(tx: Tx, lookups: Lookups) -> Decision:
        previous = fetch(tx, intent.intent_id, states, version=expected_version)
        if previous.owner != intent.owner:
            hint = "Keep the owner, or release it and admit a new intent."
            raise InvalidInput(f"intent {intent.intent_id!r} belongs to {previous.owner!r}", hint=hint)
        decision, edge_changes = evaluate(tx, lookups, intent, reservations, replacing=previous.intent)
        if not decision.allowed:
            log(tx, "intent_amendment_rejected", intent.intent_id, intent.owner, decision)
            return decision
        old = previous.intent
        save(tx, previous, decision, State.ADMITTED, revised=True)
        keys, signatures = changed_keys(old, intent), changed_signatures(old, intent)
        stale = invalidate(tx, intent.intent_id, keys, "producer_amended", signatures)
        edge_changes.keep_edges_of(stale)
        reserve(tx, reservations, edge_changes)
        payload = {"decision": decision, "changed_resources": sorted(keys), "stale_dependents": stale}
        log(tx, "intent_amended", intent.intent_id, intent.owner, payload)
        return decision

    return write_with_lookups(plane, body)


@operation(section="Intents", tool="amend_change_intent", refused=refused)
def amend(
    plane: Plane,
    intent: Annotated[ChangeIntent, Param("The whole new ChangeIntent.")],
    *,
    expected_version: ExpectedVersion = None,
) -> Decision:
    """Replace an intent and renew its lease. Intents that relied on what changed go stale.

    A refused amendment changes nothing.
    """
    return revise(plane, intent, (*LIVE, State.BLOCKED, State.STALE), expected_version)

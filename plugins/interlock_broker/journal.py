"""Writes one run's journal. Every step checks again, in its own transaction, that the run may go on."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from interlock.codec import digest, stamp
from interlock.lifecycle.records import LIVE, Record, extend, fetch
from interlock.store import Tx
from interlock.tables import Table
from interlock_broker.lease import Lease, Writer
from interlock_broker.options import Secrets
from interlock_broker.protocol import BrokerError, Request
from interlock_observe import sessions
from interlock_observe.access import Observed
from interlock_observe.journal import INSTANCES, OPERATIONS, Instance, OperationRecord
from interlock_observe.keys import Key


class Tampered(BrokerError):
    code = "broker-records-altered"

    def __init__(self) -> None:
        super().__init__("the broker's records in the store were altered", hint="Do the work again.")


@attrs.frozen
class Answered:
    """Where to find what became of a request."""

    scope: str  # for a change, all runs that continue one another; for other requests, the session
    request_id: str
    instance_id: str
    seq: int


ANSWERED = Table("broker.requests", Answered, key=lambda row: (row.scope, row.request_id))


class RunState(NamedTuple):
    """The lease, intent and session of a run, as one transaction found them."""

    writer: Writer
    record: Record
    session: sessions.Session


def close_entry(
    tx: Tx, instance: Instance, entry: OperationRecord, key: Key, **outcome: Any
) -> OperationRecord:
    """End an instance's next operation, and move its tree on if that committed."""
    entry = attrs.evolve(entry, committed_at=stamp(tx.now()), **outcome).finished(key)
    moved = attrs.evolve(instance, operation_count=entry.seq, head_hmac=entry.commit_hmac)
    if entry.state == "committed":
        head = entry.post_head or instance.expected_head
        moved = attrs.evolve(moved, expected_tree_hash=entry.post_tree_hash, expected_head=head)
    OPERATIONS.put(tx, entry)
    INSTANCES.put(tx, moved.signed(key))
    return entry


def operation_id() -> str:
    return f"op-{secrets.token_hex(16)}"


class Journal:
    def __init__(self, instance: Instance, lease: Lease, keys: Secrets) -> None:
        self.attested = instance.attestation
        self.lease = lease
        self.keys = keys
        self._reached = 0  # the store may not fall behind what we have seen in it

    def instance(self, tx: Tx) -> Instance:
        found = INSTANCES.get(tx, self.attested.instance_id)
        if not found or not found.authentic(self.keys.broker_key) or found.operation_count < self._reached:
            raise Tampered
        self._reached = found.operation_count
        return found

    def check(self, tx: Tx) -> RunState:
        """Raises unless the lease, the intent and the session all still allow work."""
        writer = self.lease.check(tx)
        record = fetch(tx, self.attested.intent_id, LIVE)
        if record.intent.base_commit != self.attested.base_commit:
            hint = "Start a broker on a clean worktree of the new base."
            raise BrokerError(f"the base of intent {record.intent_id!r} has changed", hint=hint)
        session = sessions.require_open(tx, self.attested.session_id, self.keys.observation_key)
        return RunState(writer, record, session)

    def renew(self, tx: Tx, run_state: RunState) -> None:
        self.lease.renew(tx, run_state.writer)
        extend(tx, self.attested.intent_id)

    def _scopes(self) -> tuple[str, str]:
        return f"lineage {self.attested.first_instance_id}", f"session {self.attested.session_id}"

    def earlier(self, tx: Tx, request: Request) -> OperationRecord | None:
        """What became of this request_id. A change that was rolled back never happened."""
        for row in ANSWERED.get_many(tx, [(scope, request.request_id) for scope in self._scopes()]):
            entry = OPERATIONS.get(tx, row.instance_id, row.seq)
            if (
                not entry
                or not entry.authentic(self.keys.broker_key)
                or entry.request_id != request.request_id
            ):
                raise Tampered
            if entry.request_digest != digest(request):
                raise BrokerError("this request_id was used for another request", hint="Give each its own.")
            return entry
        return None

    def _next(
        self, tx: Tx, record: Record, instance: Instance, request: Request, **change: Any
    ) -> OperationRecord:
        entry = OperationRecord(
            operation_id=operation_id(),
            instance_id=instance.instance_id,
            seq=instance.operation_count + 1,
            request_id=request.request_id,
            request_digest=digest(request),
            operation=request.op,
            fencing_token=self.lease.fencing_token,
            intent_content_version=record.content_version,
            intent_fingerprint=record.fingerprint,
            pre_tree_hash=instance.expected_tree_hash,
            post_tree_hash=instance.expected_tree_hash,
            prepared_at=stamp(tx.now()),
            prev_hmac=instance.head_hmac,
        )
        return attrs.evolve(entry, **change).prepared(self.keys.broker_key)

    def prepare(self, tx: Tx, run_state: RunState, request: Request, **change: Any) -> OperationRecord:
        """Store the next entry ahead of a change on disk, which the fields in `change` describe."""
        entry = self._next(tx, run_state.record, self.instance(tx), request, **change)
        OPERATIONS.put(tx, entry)
        return entry

    def finish(self, tx: Tx, entry: OperationRecord, accesses: Sequence[Observed], **outcome: Any) -> None:
        """End a prepared entry."""
        self._close(tx, self.check(tx), self.instance(tx), entry, accesses, **outcome)

    def record(self, tx: Tx, request: Request, accesses: Sequence[Observed], **outcome: Any) -> None:
        """An operation that leaves the disk alone, in one step."""
        run_state, instance = self.check(tx), self.instance(tx)
        self._close(
            tx, run_state, instance, self._next(tx, run_state.record, instance, request), accesses, **outcome
        )

    def _close(
        self,
        tx: Tx,
        run_state: RunState,
        instance: Instance,
        entry: OperationRecord,
        accesses: Sequence[Observed],
        **outcome: Any,
    ) -> None:
        """Record an operation's end along with its accesses, so that neither exists without the other."""
        if (instance.head_hmac, instance.expected_tree_hash) != (entry.prev_hmac, entry.pre_tree_hash):
            raise Tampered
        origin = {
            "broker_instance_id": entry.instance_id,
            "broker_operation_id": entry.operation_id,
            "fencing_token": entry.fencing_token,
            "intent_content_version": entry.intent_content_version,
            "request_id": entry.request_id,
        }
        marked = [
            attrs.evolve(access, tool=f"broker.{entry.operation}", metadata=access.metadata | origin)
            for access in accesses
        ]
        events = sessions.append(tx, run_state.session, self.keys.observation_key, marked)
        hashes = tuple(event.event_hash for event in events)
        close_entry(tx, instance, entry, self.keys.broker_key, event_hashes=hashes, **outcome)
        scope = self._scopes()[entry.effect is None]
        ANSWERED.put(tx, Answered(scope, entry.request_id, entry.instance_id, entry.seq))
        self.renew(tx, run_state)

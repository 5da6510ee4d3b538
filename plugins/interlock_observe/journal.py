"""The broker's signed journal, and its verification. They are here so that landing needs no broker."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from interlock.codec import digest
from interlock.store import Tx
from interlock.tables import Table
from interlock_observe.keys import ALGORITHM, Key, same
from interlock_observe.sessions import numbered

PROTOCOL = "claim-plane.broker-instance.v2"


@attrs.frozen(kw_only=True)
class Attestation:
    """What one run of a broker was bound to when it started."""

    protocol: str = PROTOCOL
    instance_id: str
    intent_id: str
    intent_content_version: int
    intent_fingerprint: str
    session_id: str
    monitor_id: str
    key_id: str
    root_path: str
    repo_identity: str
    base_commit: str
    initial_tree_hash: str
    writer_lease_seconds: int
    fencing_token: int
    policy_digest: str
    binary_digest: str
    started_at: str
    # The run that this one continues, and its last `instance_hmac`. None starts from a clean root.
    previous_instance_id: str | None = None
    previous_instance_hmac: str | None = None
    first_instance_id: str
    algorithm: str = ALGORITHM
    signature: str = ""

    def signed(self, key: Key) -> "Attestation":
        return attrs.evolve(self, signature=key.sign(self, ["algorithm", "signature"]))


@attrs.frozen(kw_only=True)
class Instance:
    """One run of a broker, and the last entry of its journal."""

    instance_id: str
    intent_id: str
    session_id: str
    state: Literal["running", "stopped", "superseded"] = "running"
    expected_tree_hash: str
    expected_head: str  # the intent's base, until a sync moves it
    operation_count: int = 0  # finished ones; a prepared operation has the next number
    head_hmac: str  # the last `commit_hmac`, or else the attestation's signature
    stopped_at: str | None = None
    policy: dict[str, Any]
    attestation: Attestation
    instance_hmac: str = ""

    def signed(self, key: Key) -> "Instance":
        return attrs.evolve(self, instance_hmac=key.sign(self, ["instance_hmac"]))

    def authentic(self, key: Key) -> bool:
        return same(self.instance_hmac, self.signed(key).instance_hmac)


@attrs.frozen
class Effect:
    """A change on disk, with all that is needed to undo it."""

    kind: Literal["create", "replace", "delete", "rename"]
    path: str
    target_path: str | None = None
    sha256: str | None = None  # of the bytes that a create or replace writes
    old_mode: int | None = None
    new_mode: int | None = None
    new_folders: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class OperationRecord:
    """One request. A mutation is stored as `prepared` before the disk is touched."""

    operation_id: str
    instance_id: str
    seq: int
    request_id: str
    request_digest: str
    operation: str
    fencing_token: int
    intent_content_version: int
    intent_fingerprint: str
    effect: Effect | None = None
    pre_tree_hash: str
    post_tree_hash: str
    post_head: str | None = None  # only for a sync
    prepared_at: str
    prev_hmac: str
    prepare_hmac: str = ""
    state: Literal["prepared", "committed", "refused", "rolled_back"] = "prepared"
    response_json: dict[str, Any] | None = None  # only for a change of one file, as others hold file contents
    error: str | None = None
    event_hashes: tuple[str, ...] = ()
    committed_at: str | None = None
    commit_hmac: str = ""

    def prepared(self, key: Key) -> "OperationRecord":
        return attrs.evolve(self, prepare_hmac=key.sign(self, _AFTER_PREPARE))

    def finished(self, key: Key) -> "OperationRecord":
        return attrs.evolve(self, commit_hmac=key.sign(self, ["commit_hmac"]))

    def authentic(self, key: Key) -> bool:
        was_prepared = same(self.prepare_hmac, self.prepared(key).prepare_hmac)
        return was_prepared and (
            self.state == "prepared" or same(self.commit_hmac, self.finished(key).commit_hmac)
        )


_AFTER_PREPARE = (
    "prepare_hmac",
    "state",
    "response_json",
    "error",
    "event_hashes",
    "committed_at",
    "commit_hmac",
)

INSTANCES = Table("observe.broker_instances", Instance, key=lambda instance: (instance.instance_id,))
OPERATIONS = Table(
    "observe.broker_operations", OperationRecord, key=lambda entry: (entry.instance_id, entry.seq)
)


def lineage(tx: Tx, instance_id: str | None) -> list[Instance]:
    """A run of the broker and those that it continues, oldest first, as far as they can be found."""
    runs: dict[str, Instance] = {}
    while instance_id and instance_id not in runs and (instance := INSTANCES.get(tx, instance_id)):
        runs[instance_id] = instance
        instance_id = instance.attestation.previous_instance_id
    return list(reversed(runs.values()))


def entries_of(tx: Tx, run: Instance) -> Iterator[OperationRecord]:
    return numbered(tx, OPERATIONS, run.instance_id)


def _run_errors(tx: Tx, instance: Instance, key: Key, recorded: list[str]) -> Iterator[str]:
    """The hashes of the events that the run's entries name are added to `recorded`."""
    attested = instance.attestation
    name = f"broker {instance.instance_id}"
    if not instance.authentic(key) or attested.policy_digest != digest(instance.policy):
        yield f"The record of {name} was altered, or was made with another key."
        return
    head, tree = attested.signature, attested.initial_tree_hash
    for seq, entry in enumerate(entries_of(tx, instance), 1):
        recorded += entry.event_hashes
        if not entry.authentic(key):
            yield f"Operation {seq} of {name} was altered."
            return
        if (entry.seq, entry.prev_hmac, entry.pre_tree_hash) != (seq, head, tree):
            yield f"Operation {seq} of {name} is missing or out of order."
            return
        if entry.state == "prepared":
            yield f"Operation {seq} of {name} was cut short; start the broker again to recover it."
            return
        head, tree = entry.commit_hmac, entry.post_tree_hash if entry.state == "committed" else tree
    if (head, tree) != (instance.head_hmac, instance.expected_tree_hash):
        yield f"The last operations of {name} are missing."


def journal_errors(
    tx: Tx, runs: Sequence[Instance], events: Mapping[str, list[str]], key: Key
) -> Iterator[str]:
    """What is wrong with a series of runs, given the hashes of the events of each session that it used."""
    previous: tuple[str | None, str | None] = (None, None)
    tree = None
    recorded: dict[str, list[str]] = {session_id: [] for session_id in events}
    for instance in runs:
        attested = instance.attestation
        yield from _run_errors(tx, instance, key, recorded[instance.session_id])
        follows = (attested.previous_instance_id, attested.previous_instance_hmac) == previous
        if not follows or tree not in (None, attested.initial_tree_hash):
            yield f"The run before broker {instance.instance_id} is missing or was altered."
        previous, tree = (instance.instance_id, instance.instance_hmac), instance.expected_tree_hash
    for session_id, hashes in recorded.items():
        if hashes != events[session_id]:
            yield f"The events of session {session_id!r} are not those that the broker recorded."

"""Starting a run, which recovers and carries on from the last one, and stopping it."""

from collections.abc import Collection

import attrs

from interlock.admission.admit import resume
from interlock.audit import log
from interlock.codec import digest, dump, stamp
from interlock.errors import InvalidInput, WrongState
from interlock.lifecycle.records import LIVE, Record, State, fetch
from interlock.plane import Plane
from interlock.store import Tx
from interlock_broker.disk import Disk
from interlock_broker.guard import Guard, OutsideChange, listed
from interlock_broker.journal import Journal, Tampered, close_entry
from interlock_broker.lease import Lease
from interlock_broker.options import Options, Secrets
from interlock_broker.syncing import got_through
from interlock_git.repo import Repo
from interlock_observe import sessions
from interlock_observe.journal import INSTANCES, OPERATIONS, Attestation, Instance, entries_of, lineage
from interlock_observe.keys import Key
from interlock_observe.source import source_digest
from interlock_work.agents import AGENTS


def revive(plane: Plane, intent_id: str, states: Collection[State]) -> None:
    """An agent from `interlock start` has no intent file to admit again, so it is admitted as it returns."""
    with plane.read() as tx:
        state = fetch(tx, intent_id).state
    if state in states and plane.host.hook.interlock_current_intent(plane=plane) == intent_id:
        resume(plane, intent_id)


def pinned(tx: Tx, intent_id: str) -> tuple[Record, str]:
    record = fetch(tx, intent_id, LIVE)
    if base := record.intent.base_commit:
        return record, base
    raise InvalidInput(
        f"intent {intent_id!r} is not pinned", hint="Run `interlock pin-intent`, and amend it."
    )


def recover(plane: Plane, lease: Lease, disk: Disk, key: Key) -> Instance | None:
    """The worktree's last run, with any change that it did not commit taken back.

    None if there was none, or if another key signed it: such a record must not make us change files.
    """
    with plane.read() as tx:
        name = lease.check(tx).instance_id
        last = INSTANCES.get(tx, name) if name else None
        if last is None or not last.authentic(key):
            return None
        entry = OPERATIONS.get(tx, last.instance_id, last.operation_count + 1)
    if entry:
        if not entry.authentic(key) or entry.prev_hmac != last.head_hmac:
            raise Tampered
        if entry.effect:
            disk.undo(entry.effect, entry.operation_id)
        synced = entry.post_head and got_through(plane, last.intent_id, entry)
        state = "committed" if synced else "rolled_back"
        with plane.write() as tx:
            lease.check(tx)
            close_entry(tx, last, entry, key, state=state, error="the broker ended during this operation")
            log(tx, f"broker_operation_{state}", last.intent_id, None, {"operation_id": entry.operation_id})
            last = INSTANCES.get(tx, last.instance_id)
    disk.discard_all()
    return last


def landed_commit(plane: Plane, intent_id: str) -> str | None:
    with plane.read() as tx:
        agent = AGENTS.get(tx, intent_id)
    return agent.landed if agent else None


def expected_head(plane: Plane, repo: Repo, last: Instance | None, intent_id: str, base: str) -> str:
    """Where HEAD may be: at the intent's base, or where a landing or its last broker's sync left it."""
    allowed = [landed_commit(plane, intent_id)]
    if last and (last.intent_id, last.attestation.base_commit) == (intent_id, base):
        allowed.append(last.expected_head)
    return head if (head := repo.resolve("HEAD")) and head in allowed else base


def _binary_digest() -> str:
    """Of the source that enforces the boundary and keeps its records."""
    plugins = ("git", "treesitter", "observe", "verify", "broker")
    return digest([source_digest(name) for name in ("interlock", *(f"interlock_{p}" for p in plugins))])


def _unexplained(plane: Plane, last: Instance, guard: Guard, changed: set[str]) -> set[str]:
    """The paths whose content the journal does not account for."""
    with plane.read() as tx:
        journal = (entry for run in lineage(tx, last.instance_id) for entry in entries_of(tx, run))
        entries = [each for each in journal if each.state == "committed" and (each.effect or each.post_head)]
    if syncs := [entry for entry in entries if entry.post_head]:  # git has the whole tree that a sync made
        entries = entries[entries.index(syncs[-1]) :]
        changed = guard.differences(guard.files_of(syncs[-1].post_tree_hash))
    written: dict[str, str | None] = {}  # a digest, None for a file that went, or "" for one that was moved
    for effect in (entry.effect for entry in entries if entry.effect):
        if effect.target_path:
            written[effect.target_path] = written.get(effect.path) or ""
        written[effect.path] = effect.sha256
    unexplained = {
        path for path, sha256 in written.items() if sha256 != "" and guard.disk.sha256(path) != sha256
    }
    return unexplained | (changed - written.keys()) or changed


def _continues_last_run(plane: Plane, last: Instance | None, options: Options, guard: Guard) -> bool:
    """Whether the work so far is the last run's. Raises unless it is, or there is none."""
    changed = guard.differences(guard.base_files)
    landed = landed_commit(plane, options.intent_id)
    if last and last.intent_id == options.intent_id and guard.base in (last.expected_head, landed):
        if last.expected_tree_hash == guard.tree.id:
            return bool(changed) or last.session_id == options.session_id
        if changed:
            unexplained = listed(_unexplained(plane, last, guard, changed))
            hint = "Undo what was changed after it stopped, or start from a clean worktree."
            raise OutsideChange(f"{options.root} is not as its last broker left it: {unexplained}", hint=hint)
    if changed:
        hint = "Use a fresh worktree or, to carry on a broker's work, its intent and keys."
        raise OutsideChange(f"{options.root} is not clean: {listed(changed)}", hint=hint)
    return False


def _retire(tx: Tx, last: Instance, keys: Secrets, *, complete: bool) -> Instance:
    """Close what a run that was killed left open."""
    if last.state == "running":
        last = attrs.evolve(last, state="superseded", stopped_at=stamp(tx.now())).signed(keys.broker_key)
        INSTANCES.put(tx, last)
    session = sessions.SESSIONS.get(tx, last.session_id)
    if session and session.state == "open" and sessions.authentic(session, keys.observation_key):
        sessions.seal(tx, session, keys.observation_key, complete=complete)
    return last


def _session(tx: Tx, options: Options, previous: Instance | None, key: Key) -> sessions.Session:
    if previous:
        session = sessions.fetch_session(tx, previous.session_id)
        if not sessions.authentic(session, key):
            message = f"the session {session.session_id!r} was recorded with another key, or has been altered"
            raise InvalidInput(message, hint="Use the same keys to carry on its work.")
        if session.session_id == options.session_id:
            log(
                tx, "observation_session_resumed", session.intent_id, None, {"session_id": session.session_id}
            )
            tools = tuple(dict.fromkeys([*session.required_tools, *options.required_tools]))
            return attrs.evolve(
                session, state="open", complete=False, sealed_at=None, attestation=None, required_tools=tools
            )
    return sessions.begin(
        tx,
        options.session_id,
        options.intent_id,
        monitor_id=options.monitor_id,
        key_id=options.key_id,
        coverage=sessions.Coverage.BROKERED_PROXY,
        required_tools=options.required_tools,
    )


def register(
    plane: Plane, options: Options, keys: Secrets, lease: Lease, guard: Guard, last: Instance | None
) -> Journal:
    continues, binary_digest = _continues_last_run(plane, last, options, guard), _binary_digest()
    with plane.write() as tx:
        record, base = pinned(tx, options.intent_id)
        if INSTANCES.get(tx, options.instance_id):
            raise WrongState(
                f"a broker was already called {options.instance_id!r}", hint="Omit --instance-id."
            )
        last = last and _retire(tx, last, keys, complete=last.expected_tree_hash == guard.tree.id)
        previous = last if continues else None
        session = _session(tx, options, previous, keys.observation_key)
        attested = Attestation(
            instance_id=options.instance_id,
            intent_id=record.intent_id,
            intent_content_version=record.content_version,
            intent_fingerprint=record.fingerprint,
            session_id=session.session_id,
            monitor_id=options.monitor_id,
            key_id=options.key_id,
            root_path=options.root,
            repo_identity=digest([str(guard.repo.common_dir), lease.worktree]),
            base_commit=base,
            initial_tree_hash=guard.tree.id,
            writer_lease_seconds=lease.seconds,
            fencing_token=lease.fencing_token,
            policy_digest=digest(options),
            binary_digest=binary_digest,
            started_at=stamp(tx.now()),
            previous_instance_id=previous.instance_id if previous else None,
            previous_instance_hmac=previous.instance_hmac if previous else None,
            first_instance_id=previous.attestation.first_instance_id if previous else options.instance_id,
        ).signed(keys.broker_key)
        instance = Instance(
            instance_id=attested.instance_id,
            intent_id=attested.intent_id,
            session_id=attested.session_id,
            expected_tree_hash=attested.initial_tree_hash,
            expected_head=guard.base,
            head_hmac=attested.signature,
            policy=dump(options),
            attestation=attested,
        )
        INSTANCES.put(tx, instance.signed(keys.broker_key))
        bound = {"broker_instance_id": attested.instance_id, "broker_attestation": dump(attested)}
        sessions.save(tx, session, keys.observation_key, **bound)
        lease.register(tx, attested.instance_id)
        log(tx, "broker_instance_registered", record.intent_id, record.owner, attested)
    return Journal(instance, lease, keys)


def stop(tx: Tx, journal: Journal, *, complete: bool) -> None:
    journal.lease.check(tx)
    stopped = attrs.evolve(journal.instance(tx), state="stopped", stopped_at=stamp(tx.now()))
    INSTANCES.put(tx, stopped.signed(journal.keys.broker_key))
    _retire(tx, stopped, journal.keys, complete=complete)
    log(tx, "broker_instance_stopped", stopped.intent_id, None, {"instance_id": stopped.instance_id})

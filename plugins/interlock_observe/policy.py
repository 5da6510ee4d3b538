"""How much observation a worker's result needs before it may be integrated."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import attrs

from interlock.codec import digest
from interlock.errors import InterlockError
from interlock.lifecycle.records import fetch
from interlock.plane import Plane
from interlock.store import Tx
from interlock_git.repo import open_repo
from interlock_observe.access import Observed
from interlock_observe.journal import Instance, journal_errors, lineage
from interlock_observe.keys import BROKER_KEY, OBSERVATION_KEY, Key
from interlock_observe.sessions import SESSIONS, Chain, Coverage, Session, fetch_session, read_chain, verify
from interlock_observe.traces import read_trace


class PolicyViolation(InterlockError):
    code = "observation-policy"


@attrs.frozen
class ObservationPolicy:
    """`required` takes a trace or a session, `trusted` a sealed session, `brokered` the broker's own."""

    mode: Literal["optional", "required", "trusted", "brokered"] = "optional"
    require_complete: bool = True
    allowed_coverages: tuple[Coverage, ...] = (
        Coverage.BROKERED_PROXY,
        Coverage.TOOL_PROXY,
        Coverage.OS_MONITOR,
    )

    @staticmethod
    def reshape(given: object) -> object:
        return {"mode": given} if isinstance(given, str) else given


@attrs.frozen
class ObservationEvidence:
    observation_trusted: bool = False
    observation_trace_sha256: str | None = None
    observation_session_id: str | None = None
    observation_session_digest: str | None = None
    broker_instance_id: str | None = None
    broker_instance_digest: str | None = None
    broker_policy_digest: str | None = None
    broker_expected_tree_hash: str | None = None


@attrs.frozen
class Observation:
    accesses: tuple[Observed, ...] = ()
    evidence: ObservationEvidence = attrs.Factory(ObservationEvidence)


@attrs.frozen
class _Records:
    """A session with, if a broker made it, the runs and earlier sessions that led up to it."""

    session: Session
    runs: list[Instance]
    earlier: list[Session]
    chains: dict[str, Chain]


def _records(tx: Tx, session: Session, key_env: str) -> _Records:
    key, runs = Key.from_env(key_env), lineage(tx, session.broker_instance_id)
    names = dict.fromkeys(run.session_id for run in runs if run.session_id != session.session_id)
    earlier = [fetch_session(tx, name) for name in names]
    chains = {each.session_id: read_chain(tx, each, key) for each in (*earlier, session)}
    return _Records(session, runs, earlier, chains)


def _refuse(session: Session, errors: Iterable[str], hint: str) -> None:
    """Raise PolicyViolation if there are any errors."""
    if found := " ".join(errors):
        message = f"the session {session.session_id!r} of {session.intent_id!r} cannot be accepted. {found}"
        raise PolicyViolation(message, hint=hint)


def _check_session(records: _Records, policy: ObservationPolicy) -> Observation:
    session = records.session
    if session.state != "sealed":
        hint = "Stop its broker; if that was killed, start and stop it."
        _refuse(session, ["It is not sealed."], hint if records.runs else "Run `interlock observe-seal`.")
    earlier, hint = [], "Check the key, or observe the work again."
    for each in records.earlier:
        _refuse(each, records.chains[each.session_id].errors, hint)
        earlier += records.chains[each.session_id].accesses
    checked = verify(session, records.chains[session.session_id], earlier)
    _refuse(session, checked.errors, hint)
    if policy.require_complete and not session.complete:
        hint = "Observe the work again, or unset require_complete."
        _refuse(session, ["It was sealed as incomplete."], hint)
    if session.coverage not in policy.allowed_coverages:
        _refuse(session, [f"Its coverage is {session.coverage}."], "Use a monitor in allowed_coverages.")
    evidence = ObservationEvidence(
        observation_trusted=True,
        observation_session_id=session.session_id,
        observation_session_digest=checked.digest,
    )
    return Observation(checked.accesses, evidence)


def _check_broker(
    tx: Tx, records: _Records, found: Observation, worktree: Path, tree: str, key_env: str
) -> Observation:
    session, again = records.session, "Do the work through `interlock broker-serve`."
    if not records.runs or records.runs[-1].session_id != session.session_id:
        _refuse(session, ["No broker made it."], again)
    hashes = {name: chain.hashes for name, chain in records.chains.items()}
    errors = journal_errors(tx, records.runs, hashes, Key.from_env(key_env))
    _refuse(session, errors, "Check the broker's key, or do the work again.")
    last = records.runs[-1]
    if not found.accesses:
        _refuse(session, ["It holds no access."], again)
    if last.attestation.root_path != str(open_repo(worktree).root):
        _refuse(session, [f"Its broker served {last.attestation.root_path}."], "Name that worktree.")
    if last.attestation.base_commit != fetch(tx, session.intent_id).intent.base_commit:
        _refuse(session, ["Its broker worked on another base."], again)
    if last.expected_tree_hash != tree:
        hint = "Undo what was changed outside the broker, or name the session of its latest run."
        _refuse(session, [f"The files in {worktree} are not as its broker left them."], hint)
    evidence = attrs.evolve(
        found.evidence,
        broker_instance_id=last.instance_id,
        broker_instance_digest=digest(last),
        broker_policy_digest=last.attestation.policy_digest,
        broker_expected_tree_hash=last.expected_tree_hash,
    )
    return Observation(found.accesses, evidence)


def observe_worker(
    plane: Plane,
    policy: ObservationPolicy,
    intent_id: str,
    worktree: Path,
    tree: str,
    *,
    trace: Path | None = None,
    session_id: str | None = None,
    key_env: str | None = None,
    broker_key_env: str | None = None,
) -> Observation:
    """A worker's accesses and their evidence, or PolicyViolation. `tree` is the snapshot of its work.

    If the policy needs observation and none is named, the intent's latest session is taken.
    """
    strict = policy.mode in ("trusted", "brokered")
    if trace and strict:
        message = f"the {policy.mode} policy does not accept the trace file of {intent_id!r}"
        raise PolicyViolation(message, hint="A worker can edit that file. Name a sealed session instead.")
    if not (session_id or trace) and policy.mode != "optional":
        with plane.read() as tx:
            latest = SESSIONS.find(tx, "intent", intent_id, limit=1, reverse=True)
        if not latest:
            hint = "Run the work under `interlock broker-serve`, or record it with `interlock observe-start`."
            raise PolicyViolation(f"the {policy.mode} policy needs observation of {intent_id!r}", hint=hint)
        session_id = latest[0].session_id
    found = Observation()
    if session_id:
        with plane.read() as tx:
            session = fetch_session(tx, session_id)
            if session.intent_id != intent_id:
                _refuse(session, [f"It did not observe {intent_id!r}."], "Name that worker's session.")
            records = _records(tx, session, key_env or OBSERVATION_KEY)
            found = _check_session(records, policy)
            if policy.mode == "brokered":
                found = _check_broker(tx, records, found, worktree, tree, broker_key_env or BROKER_KEY)
    if trace:
        accesses, sha256 = read_trace(trace)
        evidence = attrs.evolve(found.evidence, observation_trusted=False, observation_trace_sha256=sha256)
        found = Observation((*found.accesses, *accesses), evidence)
    return found

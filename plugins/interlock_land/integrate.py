"""The `integrate` operation: all the workers of a run spec as one commit, or none. No branch moves."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.admission.canonical import clean_name
from interlock.codec import digest, pretty
from interlock.errors import InvalidInput, WrongState
from interlock.lifecycle.leases import kept_alive, set_state
from interlock.lifecycle.records import LIVE, USABLE, State, fetch
from interlock.sandbox import SandboxPolicy
from interlock_git.locks import file_lock
from interlock_git.refs import delete_refs, fetch_commit, require_interlock_ref, set_ref
from interlock_git.repo import OBJECT_ID, Repo, open_repo
from interlock_git.trees import commit_tree
from interlock_land import runs
from interlock_land.attempts import AttemptResult, clean_merge, failed_merge, record_attempt, run_attempts
from interlock_land.culprits import CulpritSearch
from interlock_land.evidence import Attempt, Merge, StoppedReason
from interlock_land.job import FrozenWorker, Job, Refusal, Worker, drop_refused
from interlock_land.merge import Merger
from interlock_land.producers import order_workers
from interlock_land.repair import expand
from interlock_land.results.tester import Tester
from interlock_land.settings import land_settings
from interlock_land.signing import Method, Signer
from interlock_land.sources import Source, frozen_worker, require_shared_history
from interlock_land.test_results import Suite
from interlock_land.verify import ChangeReader, verify_changes
from interlock_observe.policy import ObservationPolicy
from interlock_verify.repair import INTEGRATE
from interlock_work.agents import agent_at
from interlock_work.history import merge_base
from interlock_work.tables import Bases

DEFAULT_RUNS = ".claim-plane/runs"
MAX_ATTEMPTS = 100
_POSITIVE = attrs.validators.gt(0)


@attrs.frozen
class WorkerSpec:
    intent_id: str
    repo_path: str
    repair_command: str | None = None
    observation_trace: str | None = None
    observation_session_id: str | None = None


@attrs.frozen(kw_only=True)
class RunSpec:
    """Which worktrees to integrate on which base, and how. Paths start at the current folder."""

    run_id: str
    base_repo: str
    base_revision: str
    base_commit: str | None = None
    workers: tuple[WorkerSpec, ...] = attrs.field(validator=attrs.validators.min_len(1))
    integration_commands: tuple[str, ...] = ()
    max_attempts: int = attrs.field(default=1, validator=[_POSITIVE, attrs.validators.le(MAX_ATTEMPTS)])
    repair_timeout: int = attrs.field(default=900, validator=_POSITIVE)
    integration_timeout: int = attrs.field(default=600, validator=_POSITIVE)
    run_worker_acceptance: bool = True
    require_clean_worker_acceptance: bool = True
    require_clean_integration_commands: bool = True
    artifact_dir: str = DEFAULT_RUNS
    keep_integration_worktree: bool = False
    complete_on_success: bool = False
    result_ref: str | None = None
    worker_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    integration_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    repair_sandbox: SandboxPolicy = attrs.field(factory=SandboxPolicy)
    observation_policy: ObservationPolicy = attrs.field(factory=ObservationPolicy)
    observation_key_env: str | None = None
    broker_key_env: str | None = None
    evidence_signing_key_env: str | None = None
    evidence_signing_method: Method = "hmac-sha256"
    evidence_key_id: str = "default"


@attrs.frozen(kw_only=True)
class RunResult:
    protocol: str = "claim-plane.integration-run.v4"
    run_id: str
    clean: bool
    stopped_reason: StoppedReason
    artifact_dir: str
    attempts: list[Attempt]
    evidence_path: str | None = None
    evidence_sha256: str | None = None
    evidence_file_sha256: str | None = None
    evidence_signature_path: str | None = None
    result_commit: str | None = None
    result_tree: str | None = None
    result_patch_path: str | None = None
    result_patch_sha256: str | None = None


def _view(result: RunResult) -> str:
    last = result.attempts[-1]
    if result.clean:
        names = ", ".join(last.reports)
        return f"Integrated {names} as {result.result_commit}.\nEvidence: {result.evidence_path}"
    lines = [f"{result.run_id} failed at attempt {last.number} ({result.stopped_reason.replace('_', ' ')})."]
    lines += [f"  {name}: {a.instruction}" for name, plan in last.repair_plans.items() for a in plan.actions]
    return "\n".join([*lines, f"Files: {result.artifact_dir}"])


@operation(
    section="Verifying", tool="run_integration", runs_commands=True, refused=lambda r: not r.clean, view=_view
)
def integrate(plane: Plane, spec: Annotated[RunSpec, Param("The run spec.")]) -> RunResult:
    """Freeze, verify, merge and test several worktrees, and record evidence of the result.

    The result is a single commit on the base; your branches and files stay as they are.
    """
    repo = open_repo(plane.cwd / spec.base_repo)
    spec = attrs.evolve(spec, base_commit=_base(repo, spec))
    if repeated := [name for name, n in Counter(w.intent_id for w in spec.workers).items() if n > 1]:
        raise InvalidInput(f"the spec lists {repeated[0]!r} more than once", hint="List each worker once.")
    job = _job(plane, repo, spec)
    workers = [_worker(each, plane.cwd) for each in sorted(spec.workers, key=lambda w: w.intent_id)]
    _require_pinned(job, workers)
    runs.check_run_folder(job.folder)
    with file_lock(job.folder / ".lock", on_wait=lambda: plane.progress(f"Waiting for run {spec.run_id}")):
        runs.open_run_folder(job.folder)
        if spec.artifact_dir == DEFAULT_RUNS:  # only the default folder is pruned
            _prune(job)
        (job.folder / "spec.json").write_bytes(pretty(spec))
        result = _result(job, *run_attempts(job, workers, partial(_attempt, job, spec, workers)))
        (job.folder / "result.json").write_bytes(pretty(result))
    if result.clean and spec.complete_on_success:
        with plane.write() as tx:
            for worker in workers:
                if fetch(tx, worker.name).state in LIVE:
                    set_state(tx, worker.name, LIVE, State.COMPLETED)
    return result


def _prune(job: Job) -> None:
    """Delete the old runs beside this one, and the refs that kept their results."""
    folders = list(job.folder.parent.iterdir())
    runs.prune_runs(job.folder.parent, land_settings(job.plane).keep_runs)
    delete_refs(job.repo, [runs.run_ref(folder) for folder in folders if not folder.exists()])


def _attempt(job: Job, spec: RunSpec, workers: list[Worker], tester: Tester, number: int) -> AttemptResult:
    """Freeze, verify, merge and test. One worker's refusal fails the attempt, and its error ends the run."""
    with ThreadPoolExecutor(4) as pool:
        batch = {each.name: each for each in pool.map(partial(_freeze, job), workers)}
    _require_pinned(job, workers)
    groups = order_workers(job, batch)
    batch = {each.name: each for group in groups for each in group}
    refusals: dict[str, Refusal] = {}
    merger, folder, merge = Merger(job, tester), job.attempt_folder(number), None
    with kept_alive(job.plane, list(batch)):
        merger.merge_ahead(batch.values())  # while a first checkout is being written
        reader = ChangeReader(job, merger, batch, folder)
        changes = drop_refused({name: reader.read(each) for name, each in batch.items()}, refusals)
        reports = verify_changes(job, changes, refusals, waived={})
        if not refusals:
            search = CulpritSearch(job, merger, refusals)
            search.require_all(groups)
            merge = _merge_record(job, spec, search, folder)
    return record_attempt(job, number, batch, changes, reports, refusals, merge, lambda name: INTEGRATE)


def _merge_record(job: Job, spec: RunSpec, search: CulpritSearch, folder: Path) -> Merge:
    """If every worker passed, make the one commit that is the run's result."""
    if search.refusals:
        commit, applied = search.merged.commit, len(search.merged.steps) == len(spec.workers)
        tested = search.test(search.merged) if applied else None
        merge = failed_merge(search.merged, tested, search.refusals, applied=applied)
    else:
        accepted = search.accepted
        message = f"Integrate {job.run_id}\n\n" + "\n".join(f"- {name}" for name in accepted.names)
        commit = commit_tree(job.repo, accepted.steps[-1].tree, [job.tip], message)
        merge = clean_merge(job, accepted, search.test(accepted), commit, folder)
        set_ref(job.repo, spec.result_ref or runs.run_ref(job.folder), commit)
        merge = attrs.evolve(merge, result_ref=spec.result_ref)
    if spec.keep_integration_worktree:
        kept = runs.keep_checkout(job.repo, commit, folder)
        merge = attrs.evolve(merge, worktree_path=str(kept.root), worktree_kept=True)
    return merge


def _base(repo: Repo, spec: RunSpec) -> str:
    pinned = (spec.base_commit or spec.base_revision).strip().lower()
    if not OBJECT_ID.fullmatch(pinned):
        hint = "Set base_commit to the full hash that the intents are pinned to."
        raise InvalidInput(f"run {spec.run_id!r} is not pinned to a commit", hint=hint)
    return repo.commit(pinned)


def _job(plane: Plane, repo: Repo, spec: RunSpec) -> Job:
    assert spec.base_commit
    if spec.result_ref is not None:
        require_interlock_ref(repo, spec.result_ref)
    key, method = spec.evidence_signing_key_env, spec.evidence_signing_method
    timeout, keep_clean = spec.integration_timeout, spec.require_clean_integration_commands
    home = plane.cwd / spec.base_repo / spec.artifact_dir
    commands = tuple(filter(str.strip, spec.integration_commands))
    acceptance = Suite((), spec.worker_sandbox, timeout, forbid_changes=spec.require_clean_worker_acceptance)
    return Job(
        plane=plane.at(repo.root),
        repo=repo,
        run_id=spec.run_id,
        folder=home.resolve() / runs.file_name(clean_name(spec.run_id, "run_id")),
        target=spec.base_revision,
        tip=spec.base_commit,
        tests=Suite(commands, spec.integration_sandbox, timeout, forbid_changes=keep_clean),
        acceptance=acceptance,
        run_acceptance=spec.run_worker_acceptance,
        repairs=Suite((), spec.repair_sandbox, spec.repair_timeout),
        max_attempts=spec.max_attempts,
        observation=spec.observation_policy,
        observation_key_env=spec.observation_key_env,
        broker_key_env=spec.broker_key_env,
        signer=Signer.from_env(key, method, spec.evidence_key_id) if key else None,
        signing_method=method,
        secrets=(key, spec.observation_key_env, spec.broker_key_env),
        spec_sha256=digest(spec),
    )


def _worker(spec: WorkerSpec, cwd: Path) -> Worker:
    worktree = open_repo(cwd / spec.repo_path)
    expand(spec.repair_command or "")  # raises on an unknown placeholder, before any work is done
    trace = cwd / spec.observation_trace if spec.observation_trace else None
    return Worker(spec.intent_id, worktree, spec.repair_command, trace, spec.observation_session_id)


def _require_pinned(job: Job, workers: list[Worker]) -> None:
    for name in (worker.name for worker in workers):
        with job.plane.read() as tx:
            pinned = fetch(tx, name, USABLE).intent.base_commit
        if pinned != job.tip:
            hint = "Amend it onto the run's base, or use `interlock land`, which takes work on any base."
            raise WrongState(f"intent {name!r} is pinned to {pinned or 'nothing'}, not {job.tip}", hint=hint)


def _freeze(job: Job, worker: Worker) -> FrozenWorker:
    name, worktree = worker.name, worker.worktree
    assert worktree
    with job.plane.read() as tx:
        agent = agent_at(tx, worktree.root)
    source = Source(name, worktree, agent=agent if agent and agent.name == name else None)
    snapshot = source.snapshot(job.plane, worktree)
    if worktree.common_dir != job.repo.common_dir:
        fetch_commit(job.repo, worktree, snapshot.commit)
    require_shared_history(job, name, snapshot)
    base = merge_base(job.plane, [job.tip], [snapshot.commit])  # a run goes by ancestry alone
    return frozen_worker(job, worker, snapshot, Bases(snapshot.head, job.tip, (snapshot.commit,), base, base))


def _result(job: Job, results: list[AttemptResult], stopped: StoppedReason) -> RunResult:
    last, written = results[-1].attempt, results[-1].evidence
    result = RunResult(
        run_id=job.run_id,
        clean=last.clean,
        stopped_reason=stopped,
        artifact_dir=str(job.folder),
        attempts=[each.attempt for each in results],
    )
    if not (last.clean and last.merge):
        return result
    return attrs.evolve(
        result,
        evidence_path=str(written.path),
        evidence_sha256=written.canonical_sha256,
        evidence_file_sha256=written.file_sha256,
        evidence_signature_path=str(written.signature_path) if written.signature_path else None,
        result_commit=last.merge.result_commit,
        result_tree=last.merge.result_tree,
        result_patch_path=last.merge.result_patch_path,
        result_patch_sha256=last.merge.result_patch_sha256,
    )

"""Integrating declared work from a run spec: all of it or none, and no branch moves."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.admission.canonical import clean_name
from interlock.codec import digest, pretty
from interlock.errors import InvalidInput, WrongState
from interlock.lifecycle.leases import set_state
from interlock.lifecycle.records import LIVE, USABLE, State, fetch
from interlock_git.locks import file_lock
from interlock_git.refs import fetch_commit, require_interlock_ref
from interlock_git.repo import OBJECT_ID, Repo, open_repo
from interlock_git.snapshots import Snapshot
from interlock_land import pipeline, runs
from interlock_land.agents import agent_at
from interlock_land.bench import Suite
from interlock_land.job import Job, Worker
from interlock_land.model import Attempt, StoppedReason
from interlock_land.repairing import expand
from interlock_land.settings import land_settings
from interlock_land.signing import Signer
from interlock_land.sources import Source
from interlock_land.spec import DEFAULT_RUNS, RunSpec, WorkerSpec

if TYPE_CHECKING:
    from interlock_land.attempting import Tried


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
    workers = [_worker(job, each, plane.cwd) for each in sorted(spec.workers, key=lambda w: w.intent_id)]
    for worker in workers:
        worker.admit()
    runs.check_run_folder(job.folder)
    with file_lock(job.folder / ".lock", on_wait=lambda: plane.progress(f"Waiting for run {spec.run_id}")):
        runs.open_run_folder(job.folder)
        if spec.artifact_dir == DEFAULT_RUNS:  # a folder that the spec names is its writer's to tidy
            runs.prune_runs(job.folder.parent, land_settings(job.plane).keep_runs)
        (job.folder / "spec.json").write_bytes(pretty(spec))
        tries, stopped = pipeline.run(job, workers)
        result = _result(job, tries, stopped)
        (job.folder / "result.json").write_bytes(pretty(result))
    if result.clean and spec.complete_on_success:
        with plane.write() as tx:
            for worker in workers:
                if fetch(tx, worker.name).state in LIVE:
                    set_state(tx, worker.name, LIVE, State.COMPLETED)
    return result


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
    key, method, timeout = (
        spec.evidence_signing_key_env,
        spec.evidence_signing_method,
        spec.integration_timeout,
    )
    home = plane.cwd / spec.base_repo / spec.artifact_dir
    commands = tuple(filter(str.strip, spec.integration_commands))
    acceptance = Suite((), spec.worker_sandbox, timeout, must_leave_tree=spec.require_clean_worker_acceptance)
    return Job(
        plane=plane.at(repo.root),
        repo=repo,
        run_id=spec.run_id,
        folder=home.resolve() / runs.file_name(clean_name(spec.run_id, "run_id")),
        target=spec.base_revision,
        tip=spec.base_commit,
        landing=False,
        tests=Suite(
            commands,
            spec.integration_sandbox,
            timeout,
            must_leave_tree=spec.require_clean_integration_commands,
        ),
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
        result_ref=spec.result_ref,
        keep_worktree=spec.keep_integration_worktree,
    )


def _worker(job: Job, spec: WorkerSpec, cwd: Path) -> Worker:
    plane, name, worktree = job.plane, spec.intent_id, open_repo(cwd / spec.repo_path)
    expand(spec.repair_command or "")

    def admit() -> None:
        with plane.read() as tx:
            pinned = fetch(tx, name, USABLE).intent.base_commit
        if pinned != job.tip:
            hint = "Amend it onto the run's base, or use `interlock land`, which takes work on any base."
            raise WrongState(f"intent {name!r} is pinned to {pinned or 'nothing'}, not {job.tip}", hint=hint)

    def frozen() -> tuple[Snapshot, None]:
        with plane.read() as tx:
            agent = agent_at(tx, worktree.root)
        source = Source(name, worktree, agent=agent if agent and agent.name == name else None)
        snapshot = source.freeze(plane, worktree)
        if worktree.common_dir != job.repo.common_dir:
            fetch_commit(job.repo, worktree, snapshot.commit)
        return snapshot, None

    trace = cwd / spec.observation_trace if spec.observation_trace else None
    return Worker(name, worktree, frozen, admit, spec.repair_command, trace, spec.observation_session_id)


def _result(job: Job, tries: list["Tried"], stopped: StoppedReason) -> RunResult:
    last, written = tries[-1].attempt, tries[-1].evidence
    result = RunResult(
        run_id=job.run_id,
        clean=last.clean,
        stopped_reason=stopped,
        artifact_dir=str(job.folder),
        attempts=[tried.attempt for tried in tries],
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

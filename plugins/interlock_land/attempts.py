"""Running attempts with repairs between them, and recording each one.

An attempt freezes, verifies, merges and tests the workers. `land` and `integrate` each have their own.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs

from interlock.codec import pretty
from interlock.lifecycle.leases import kept_alive
from interlock_git.trees import patch
from interlock_land import evidence
from interlock_land.candidates import Candidate
from interlock_land.evidence import Attempt, Evidence, Merge, StoppedReason
from interlock_land.job import FrozenWorker, Job, Refusal, Result, Worker
from interlock_land.repair import repair, repair_plans
from interlock_land.results.tester import Tester, open_tester
from interlock_land.test_results import TestResult
from interlock_land.verify import Changes
from interlock_verify.model import Report


@attrs.frozen
class AttemptResult:
    attempt: Attempt
    evidence: evidence.WrittenFile
    workers: Mapping[str, FrozenWorker]
    changes: Mapping[str, Changes]
    refusals: Mapping[str, Refusal]


def run_attempts(
    job: Job, workers: Sequence[Worker], attempt: Callable[[Tester, int], AttemptResult]
) -> tuple[list[AttemptResult], StoppedReason]:
    """Call `attempt` with the numbers 1, 2 and so on, until one is clean or no repair can help."""
    results: list[AttemptResult] = []
    while True:
        number = len(results) + 1
        with open_tester(job) as tester:
            tester.pool.submit(evidence.provenance, job)  # its slow parts are cached
            result = attempt(tester, number)
        plans = result.attempt.repair_plans
        repairable = [
            each for each in workers if each.name in plans and each.repair_command and each.worktree
        ]
        stopped: StoppedReason | None = None
        if result.attempt.clean:
            stopped = "clean_integration"
        elif number >= job.max_attempts:
            stopped = "max_attempts_exhausted"
        elif not repairable:
            stopped = "repair_adapter_unavailable"
        else:
            result = _repair(job, repairable, result)
            if not all(execution.passed for execution in result.attempt.repair_executions):
                stopped = "repair_command_failed"
        (job.attempt_folder(number) / "attempt.json").write_bytes(pretty(result.attempt))
        results.append(result)
        if stopped:
            return results, stopped


def _repair(job: Job, workers: Sequence[Worker], result: AttemptResult) -> AttemptResult:
    attempt, executions = result.attempt, []
    with kept_alive(job.plane, list(result.workers)):
        for worker in workers:
            refusal = result.refusals[worker.name]
            error = "" if refusal.result is Result.REFUSED else f"{refusal.reason}\n{refusal.details}".strip()
            executions.append(repair(job, worker, attempt, job.attempt_folder(attempt.number), error))
    return attrs.evolve(result, attempt=attrs.evolve(attempt, repair_executions=tuple(executions)))


def failed_merge(
    candidate: Candidate, tested: TestResult | None, refusals: Mapping[str, Refusal], *, applied: bool
) -> Merge:
    """The record of a merge with no result. `applied` says whether every worker merged."""
    name, refusal = min(refusals.items(), key=lambda item: item[1].result is Result.WAITING)
    culprit, error = (name, f"{name}: {refusal.reason}") if refusal.is_culprit else (None, refusal.reason)
    return attrs.evolve(_merge(candidate, tested), applied=applied, failed_worker=culprit, error=error)


def clean_merge(job: Job, candidate: Candidate, tested: TestResult, commit: str, folder: Path) -> Merge:
    """The record of a merge whose result is `commit`. Writes the result's patch."""
    assert tested.ok, "only a tree that passed is ever a result"
    path = folder / "result.patch"
    return attrs.evolve(
        _merge(candidate, tested),
        applied=True,
        clean=True,
        result_tree=candidate.steps[-1].tree,
        result_commit=commit,
        result_patch_path=str(path),
        result_patch_sha256=evidence.write_patch(path, patch(job.repo, job.tip, commit)),
    )


def _merge(candidate: Candidate, tested: TestResult | None) -> Merge:
    merge = Merge(applied=False, clean=False, applied_order=tuple(candidate.names), steps=candidate.steps)
    if tested is None:
        return merge
    return attrs.evolve(
        merge,
        tests=tested.status.value,
        acceptance_results=tested.runs,
        tree_before_commands=tested.tree_before,
        tree_after_commands=tested.tree_after,
        commands_immutable=not tested.mutation_paths,
        mutation_paths=tested.mutation_paths,
    )


def record_attempt(
    job: Job,
    number: int,
    workers: Mapping[str, FrozenWorker],
    changes: Mapping[str, Changes],
    reports: dict[str, Report],
    refusals: Mapping[str, Refusal],
    merge: Merge | None,
    check: Callable[[str], str],
) -> AttemptResult:
    """Write the evidence. If the merge has a result, the evidence lists only the workers that are in it."""
    attempt = Attempt(
        number=number,
        clean=not refusals,
        reports=reports,
        repair_plans=repair_plans(job, reports, refusals, check),
        worker_evidence={name: changes[name].evidence for name in reports},
        merge=merge,
    )
    names = list(merge.applied_order if merge and merge.clean else reports)
    document = Evidence(
        run_id=job.run_id,
        attempt=number,
        base_revision=job.target,
        base_commit=job.tip,
        base_tree=job.repo.tree(job.tip),
        spec_sha256=job.spec_sha256,
        worker_order=names,
        workers={name: changes[name].evidence for name in names},
        reports={name: reports[name] for name in names},
        left_out={name: refusal.reason for name, refusal in refusals.items()},
        merge=merge,
        clean=bool(merge and merge.clean),
        provenance=evidence.provenance(job),
    )
    written = evidence.write_evidence(job, job.attempt_folder(number), document)
    return AttemptResult(attempt, written, workers, changes, refusals)

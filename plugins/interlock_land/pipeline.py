"""The one pipeline behind `land` and `integrate`: freeze, verify, merge, test, record, repair."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import attrs

from interlock.codec import pretty
from interlock.lifecycle import kept_alive
from interlock_git.refs import set_ref
from interlock_git.scratch import lasting_checkout
from interlock_git.trees import commit_tree, patch
from interlock_land import evidence, judging
from interlock_land.bench import open_bench
from interlock_land.composing import Composer
from interlock_land.gathering import gather
from interlock_land.job import Job, Refusal, Result, Work, Worker
from interlock_land.model import Attempt, Evidence, Merge, StoppedReason
from interlock_land.repairing import repair
from interlock_land.selection import Candidate, Selection


@attrs.frozen
class Tried:
    """An attempt, with what a caller needs in order to act on it."""

    attempt: Attempt
    folder: Path
    evidence: evidence.Written
    works: dict[str, Work]
    judged: dict[str, judging.Judged]
    refusals: dict[str, Refusal]


def run(job: Job, workers: Sequence[Worker]) -> tuple[list[Tried], StoppedReason]:
    """Attempts, with repairs between them, until one is clean or no more can be done."""
    tries: list[Tried] = []
    while True:
        tried = _attempt(job, workers, len(tries) + 1)
        stopped = _why_stop(job, workers, tried)
        if stopped is None:
            tried = _repair(job, workers, tried)
            if not all(execution.passed for execution in tried.attempt.repair_executions):
                stopped = "repair_command_failed"
        (tried.folder / "attempt.json").write_bytes(pretty(tried.attempt))
        tries.append(tried)
        if stopped:
            return tries, stopped


def _repairable(workers: Sequence[Worker], tried: Tried) -> list[Worker]:
    return [w for w in workers if w.name in tried.attempt.repair_plans and w.repair_command and w.worktree]


def _why_stop(job: Job, workers: Sequence[Worker], tried: Tried) -> StoppedReason | None:
    if tried.attempt.clean:
        return "clean_integration"
    if tried.attempt.number >= job.max_attempts:
        return "max_attempts_exhausted"
    return None if _repairable(workers, tried) else "repair_adapter_unavailable"


def _repair(job: Job, workers: Sequence[Worker], tried: Tried) -> Tried:
    executions = []
    with kept_alive(job.plane, list(tried.works)):
        for worker in _repairable(workers, tried):
            refusal = tried.refusals[worker.name]
            error = "" if refusal.result is Result.REFUSED else f"{refusal.reason}\n{refusal.details}".strip()
            executions.append(repair(job, worker, tried.attempt, tried.folder, error))
    return attrs.evolve(tried, attempt=attrs.evolve(tried.attempt, repair_executions=tuple(executions)))


def _attempt(job: Job, workers: Sequence[Worker], number: int) -> Tried:
    folder = job.folder / f"attempt-{number:02}"
    with open_bench(job.plane, job.repo, job.secrets) as bench, ExitStack() as leases:
        if job.tests.commands:
            bench.warm_up(job.tip)
        groups, refusals = gather(job, workers)
        works = {work.name: work for group in groups for work in group}
        leases.enter_context(kept_alive(job.plane, list(works)))
        composer = Composer(job, bench, needed={name for work in works.values() for name in work.needs})
        judged = judging.judge(job, bench, composer, works, refusals, folder)
        selection = Selection(job, bench, composer, refusals, Candidate(job.tip))
        merge = None
        if job.landing or not refusals:
            selection.choose(groups)
            merge = _conclude(job, selection, works, folder)
    attempt = Attempt(
        number=number,
        clean=not refusals,
        reports={name: each.report for name, each in judged.items()},
        repair_plans=judging.repair_plans(job, judged, refusals),
        worker_evidence={name: each.evidence for name, each in judged.items()},
        merge=merge,
    )
    written = evidence.write_evidence(job, folder, _evidence(job, attempt, refusals))
    return Tried(attempt, folder, written, works, judged, refusals)


def _conclude(job: Job, selection: Selection, works: Mapping[str, Work], folder: Path) -> Merge:
    refusals = selection.refusals
    clean = bool(selection.accepted.steps) if job.landing else not refusals
    candidate = selection.accepted if clean else selection.batch or selection.accepted
    merge = Merge(
        applied=clean or (bool(works) and len(candidate.steps) == len(works)),
        clean=clean,
        applied_order=tuple(candidate.names),
        steps=candidate.steps,
    )
    if candidate.steps and (job.landing or merge.applied):
        verdict = selection.verdict(candidate)
        assert verdict.good or not clean, "only a tree that passed is ever a result"
        merge = attrs.evolve(
            merge,
            tests=verdict.status.value,
            acceptance_results=verdict.outcomes,
            tree_before_commands=verdict.tree_before,
            tree_after_commands=verdict.tree_after,
            commands_immutable=not verdict.mutation_paths,
            mutation_paths=verdict.mutation_paths,
        )
    if clean:
        merge = _with_result(job, merge, candidate, folder)
    else:
        name, refusal = min(refusals.items(), key=lambda item: item[1].result is Result.WAITING)
        culprit, error = (
            (name, f"{name}: {refusal.reason}") if refusal.singled_out else (None, refusal.reason)
        )
        merge = attrs.evolve(merge, failed_worker=culprit, error=error)
    if job.keep_worktree:
        kept = lasting_checkout(job.repo, merge.result_commit or candidate.commit, folder / "integration")
        merge = attrs.evolve(merge, worktree_path=str(kept.root), worktree_kept=True)
    return merge


def _with_result(job: Job, merge: Merge, candidate: Candidate, folder: Path) -> Merge:
    tree, commit = candidate.steps[-1].tree, candidate.commit
    if not job.landing:
        message = f"Integrate {job.run_id}\n\n" + "\n".join(f"- {name}" for name in candidate.names)
        commit = commit_tree(job.repo, tree, [job.tip], message)
    if job.result_ref:
        set_ref(job.repo, job.result_ref, commit)
    path = folder / "result.patch"
    return attrs.evolve(
        merge,
        result_tree=tree,
        result_commit=commit,
        result_ref=job.result_ref,
        result_patch_path=str(path),
        result_patch_sha256=evidence.write_patch(path, patch(job.repo, job.tip, commit)),
    )


def _evidence(job: Job, attempt: Attempt, refusals: Mapping[str, Refusal]) -> Evidence:
    """It vouches for the result, so where there is one it lists only the work that is in it."""
    clean = attempt.merge is not None and attempt.merge.clean
    names = list(attempt.merge.applied_order if attempt.merge and clean else attempt.reports)
    return Evidence(
        run_id=job.run_id,
        attempt=attempt.number,
        base_revision=job.target,
        base_commit=job.tip,
        base_tree=job.repo.tree(job.tip),
        spec_sha256=job.spec_sha256,
        worker_order=names,
        workers={name: attempt.worker_evidence[name] for name in names},
        reports={name: attempt.reports[name] for name in names},
        left_out={name: refusal.reason for name, refusal in refusals.items()},
        merge=attempt.merge,
        clean=clean,
        provenance=evidence.policies(job),
    )

"""One attempt on a frozen batch: verify, merge, test and record."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from interlock.lifecycle.leases import kept_alive
from interlock_git.refs import set_ref
from interlock_git.scratch import permanent_checkout
from interlock_git.trees import commit_tree, patch
from interlock_land import evidence, judging
from interlock_land.bench import Bench
from interlock_land.composing import Composer
from interlock_land.freezing import Frozen
from interlock_land.gathering import gather
from interlock_land.job import Job, Refusal, Result, Work
from interlock_land.model import Attempt, Evidence, Merge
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


def attempt(job: Job, bench: Bench, frozen: Iterable[tuple[str, Frozen | Refusal]], number: int) -> Tried:
    folder, provenance = job.folder / f"attempt-{number:02}", evidence.policies(job)
    groups, refusals = gather(job, dict(frozen))
    works = {work.name: work for group in groups for work in group}
    with kept_alive(job.plane, list(works)):
        composer = Composer(job, bench, needed={name for work in works.values() for name in work.needs})
        judged = judging.judge(job, bench, composer, works, refusals, folder)
        selection = Selection(job, bench, composer, refusals, Candidate(job.tip))
        merge = None
        if job.landing or not refusals:
            selection.choose(groups)
            merge = _conclude(job, selection, works, folder)
    made = Attempt(
        number=number,
        clean=not refusals,
        reports={name: each.report for name, each in judged.items()},
        repair_plans=judging.repair_plans(job, judged, refusals),
        worker_evidence={name: each.evidence for name, each in judged.items()},
        merge=merge,
    )
    written = evidence.write_evidence(job, folder, _evidence(job, made, refusals, provenance))
    return Tried(made, folder, written, works, judged, refusals)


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
        kept = permanent_checkout(job.repo, merge.result_commit or candidate.commit, folder / "integration")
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


def _evidence(
    job: Job, attempt: Attempt, refusals: Mapping[str, Refusal], provenance: dict[str, Any]
) -> Evidence:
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
        provenance=provenance,
    )

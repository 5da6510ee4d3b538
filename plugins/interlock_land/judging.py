"""Holding each worker's real changes against its intent and everyone else's."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import attrs

from interlock import ChangeIntent
from interlock.codec import dump
from interlock.lifecycle.records import Record, State, fetch
from interlock_git.repo import Repo
from interlock_git.submodules import keep_submodule_commit
from interlock_git.trees import SUBMODULE, diff, patch
from interlock_land.agents import AGENTS
from interlock_land.bench import Bench, Status, Verdict
from interlock_land.composing import Composer
from interlock_land.evidence import write_document, write_patch
from interlock_land.job import Job, Refusal, Result, Work, or_refusal
from interlock_land.markers import unsettled
from interlock_land.model import WorkerEvidence
from interlock_land.ordering import reachable
from interlock_land.runs import file_name
from interlock_observe.policy import Observation, observe_worker
from interlock_verify.acceptance import AcceptanceRun
from interlock_verify.collecting import collect
from interlock_verify.model import Code, Manifest, Report
from interlock_verify.repair import INTEGRATE, RepairPlan, plan_after_merge, plan_repair
from interlock_verify.verifier import verify


@attrs.frozen
class Judged:
    record: Record
    manifest: Manifest
    evidence: WorkerEvidence
    report: Report


@attrs.frozen
class _Collector:
    job: Job
    bench: Bench
    composer: Composer
    works: Mapping[str, Work]  # in merging order
    folder: Path

    def collect(self, work: Work) -> tuple[Record, Manifest, WorkerEvidence] | Refusal:
        job, snapshot = self.job, work.snapshot
        with job.plane.read() as tx:
            record = fetch(tx, work.name)
        source = (work.worker.worktree or job.repo).root
        seen = self._observe(work, source)
        folder = self.folder / "workers" / file_name(work.name)
        content = patch(job.repo, work.base, snapshot.tree)
        if job.landing and (refusal := unsettled(job.repo, work, content)):
            return refusal
        _keep_submodules(job.repo, work)
        patch_sha256 = write_patch(folder / "worker.patch", content)
        facts = {
            "repo_path": str(source),
            "verified_snapshot_commit": snapshot.commit,
            "verified_snapshot_tree": snapshot.tree,
            "verified_patch_sha256": patch_sha256,
            "verified_patch_size": len(content),
            "observation_policy": dump(job.observation),
            "observation_trace_count": len(seen.accesses),
            **dump(seen.evidence),
        }
        intent = record.intent
        read = partial(collect, job.plane, job.repo, intent, snapshot, base=work.base)
        manifest, verdict = self._accept(work, intent, partial(read, accesses=seen.accesses, metadata=facts))
        written = write_document(folder / "manifest.json", manifest)
        evidence = WorkerEvidence(
            intent_id=work.name,
            source_repo=str(source),
            base_commit=work.base,
            snapshot_commit=snapshot.commit,
            snapshot_tree=snapshot.tree,
            patch_path=str(folder / "worker.patch"),
            patch_sha256=patch_sha256,
            patch_size=len(content),
            manifest_path=str(written.path),
            manifest_sha256=written.canonical_sha256,
            manifest_file_sha256=written.file_sha256,
            acceptance_tree_before=verdict.tree_before,
            acceptance_tree_after=verdict.tree_after,
            acceptance_immutable=not verdict.mutation_paths,
            mutation_paths=verdict.mutation_paths,
            **attrs.asdict(seen.evidence),
        )
        return record, manifest, evidence

    def _observe(self, work: Work, source: Path) -> Observation:
        job, worker = self.job, work.worker
        return observe_worker(
            job.plane,
            job.observation,
            work.name,
            source,
            work.snapshot.tree,
            trace=worker.observation_trace,
            session_id=worker.observation_session_id,
            key_env=job.observation_key_env,
            broker_key_env=job.broker_key_env,
        )

    def _accept(
        self, work: Work, intent: ChangeIntent, read: Callable[[], Manifest]
    ) -> tuple[Manifest, Verdict]:
        """The work is read while its commands run. They stay in this thread, where Ctrl-C ends them."""
        commands = intent.acceptance if self.job.run_acceptance else ()
        suite = attrs.evolve(self.job.acceptance, commands=commands, must_find_tests=False)
        if commands and (commit := self._on_producers(work)):
            with ThreadPoolExecutor(1) as pool:
                reading, verdict = pool.submit(read), self.bench.test(commit, suite, work.name)
            manifest = reading.result()
        else:
            manifest, verdict = read(), Verdict(Status.NOT_RUN, work.snapshot.tree, work.snapshot.tree)
        trial = AcceptanceRun(verdict.outcomes, verdict.tree_after, verdict.mutation_paths)
        manifest = trial.recorded_in(manifest, require_clean=suite.must_leave_tree)
        facts = manifest.metadata | {"acceptance_executed": bool(verdict.outcomes)}
        return attrs.evolve(manifest, metadata=facts), verdict

    def _on_producers(self, work: Work) -> str | None:
        """The target with a worker and all that it relies on. None if it does not merge with them."""
        wanted = reachable({name: each.needs | each.follows for name, each in self.works.items()}, work.name)
        commit, before = self.job.tip, list[str]()
        for name in (name for name in self.works if name in wanted):
            step = self.composer.merge(commit, before, self.works[name])
            if not isinstance(step, Refusal):
                commit, before = step.commit, [*before, name]
            elif name == work.name:  # its acceptance cannot run, so it may not land in any other company
                self.composer.barred[name] = step
        return commit if work.name in before else None


def _keep_submodules(repo: Repo, work: Work) -> None:
    for delta in diff(repo, work.base, work.snapshot.tree):
        if delta.new and delta.new.mode == SUBMODULE:
            keep_submodule_commit(repo, delta.path, delta.new.oid)


def judge(
    job: Job,
    bench: Bench,
    composer: Composer,
    works: Mapping[str, Work],
    refusals: dict[str, Refusal],
    folder: Path,
) -> dict[str, Judged]:
    """Write each worker's patch and manifest, and add to `refusals` those whose report is not clean."""
    eligible = {name: work for name, work in works.items() if name not in refusals}
    collector, collected = _Collector(job, bench, composer, eligible, folder), {}
    for name, work in eligible.items():
        if isinstance(found := or_refusal(job, collector.collect, work), Refusal):
            refusals[name] = found
        else:
            collected[name] = found
    manifests = [manifest for _, manifest, _ in collected.values()]
    reports = verify(job.plane, manifests, states=tuple(State), merging=True, waive=_waived(job, collected))
    refusals |= {name: _refusal(report) for name, report in reports.items() if not report.clean}
    return {name: Judged(*collected[name], report) for name, report in reports.items()}


def _waived(job: Job, names: Iterable[str]) -> dict[str, tuple[Code, ...]]:
    """Work lands from any base, and what an intent requires need only land once."""
    if not job.landing:
        return {}
    with job.plane.read() as tx:
        again = {name for name in names if (agent := AGENTS.get(tx, name)) and agent.landed}
    once: tuple[Code, ...] = ("missing_declared_change", "contract_missing")
    return {name: ("stale_base", *(once if name in again else ())) for name in names}


def _refusal(report: Report) -> Refusal:
    first, *others = errors = report.errors
    details = [finding.message for finding in others[:10]] + [f.output for f in errors if f.output]
    result = Result.FAILED if first.code == "acceptance_failed" else Result.REFUSED
    paths = tuple(sorted({finding.path for finding in errors if finding.path}))
    related = tuple(sorted({finding.related_intent_id for finding in errors if finding.related_intent_id}))
    return Refusal(result, first.message, "", "\n".join(details), paths, related)


def repair_plans(
    job: Job, judged: Mapping[str, Judged], refusals: Mapping[str, Refusal]
) -> dict[str, RepairPlan]:
    """For the culprits alone, and only where changing the work could help."""
    plans = {}
    for name, each in judged.items():
        refusal = refusals.get(name)
        if not each.report.clean:
            plans[name] = plan_repair(each.report)
        elif refusal and refusal.result in (Result.CONFLICT, Result.FAILED, Result.NOT_VERIFIED):
            conflict = refusal.result is Result.CONFLICT
            plans[name] = plan_after_merge(
                name,
                f"{name}: {refusal.reason}",
                refusal.details,
                conflict=conflict,
                paths=refusal.paths,
                commands=() if conflict else job.tests.commands,
                related=refusal.related,
                check=f"interlock land {name}" if job.landing else INTEGRATE,
            )
    return plans

"""Verifying each worker's changes against its own intent and the others'."""

from collections.abc import Callable, Mapping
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
from interlock_land.evidence import WorkerEvidence, write_document, write_patch
from interlock_land.job import FrozenWorker, Job, Refusal, Result
from interlock_land.merge import Merger
from interlock_land.runs import file_name
from interlock_land.test_results import Status, TestResult
from interlock_observe.policy import Observation, observe_worker
from interlock_verify.acceptance import AcceptanceRun
from interlock_verify.collecting import collect
from interlock_verify.model import Code, Manifest, Report
from interlock_verify.verifier import verify
from interlock_work.agents import reachable


@attrs.frozen
class Changes:
    """What a worker changed, as written to the attempt's folder."""

    record: Record
    manifest: Manifest
    evidence: WorkerEvidence


@attrs.frozen
class ChangeReader:
    job: Job
    merger: Merger
    workers: Mapping[str, FrozenWorker]  # in merge order
    folder: Path
    check_patch: Callable[[FrozenWorker, bytes], Refusal | None] = lambda worker, patch: None

    def read(self, frozen: FrozenWorker) -> Changes | Refusal:
        """Run the worker's acceptance commands, and write its patch and manifest."""
        job, snapshot = self.job, frozen.snapshot
        with job.plane.read() as tx:
            record = fetch(tx, frozen.name)
        source = (frozen.worker.worktree or job.repo).root
        observed = self._observe(frozen, source)
        folder = self.folder / "workers" / file_name(frozen.name)
        content = patch(job.repo, frozen.base, snapshot.tree)
        if refusal := self.check_patch(frozen, content):
            return refusal
        _keep_submodules(job.repo, frozen)
        patch_sha256 = write_patch(folder / "worker.patch", content)
        facts = {
            "repo_path": str(source),
            "verified_snapshot_commit": snapshot.commit,
            "verified_snapshot_tree": snapshot.tree,
            "verified_patch_sha256": patch_sha256,
            "verified_patch_size": len(content),
            "observation_policy": dump(job.observation),
            "observation_trace_count": len(observed.accesses),
            **dump(observed.evidence),
        }
        read = partial(collect, job.plane, job.repo, record.intent, snapshot, base=frozen.base)
        read = partial(read, accesses=observed.accesses, metadata=facts)
        manifest, tested = self._run_acceptance(frozen, record.intent, read)
        written = write_document(folder / "manifest.json", manifest)
        evidence = WorkerEvidence(
            intent_id=frozen.name,
            source_repo=str(source),
            base_commit=frozen.base,
            snapshot_commit=snapshot.commit,
            snapshot_tree=snapshot.tree,
            patch_path=str(folder / "worker.patch"),
            patch_sha256=patch_sha256,
            patch_size=len(content),
            manifest_path=str(written.path),
            manifest_sha256=written.canonical_sha256,
            manifest_file_sha256=written.file_sha256,
            acceptance_tree_before=tested.tree_before,
            acceptance_tree_after=tested.tree_after,
            acceptance_immutable=not tested.mutation_paths,
            mutation_paths=tested.mutation_paths,
            **attrs.asdict(observed.evidence),
        )
        return Changes(record, manifest, evidence)

    def _observe(self, frozen: FrozenWorker, source: Path) -> Observation:
        job, worker = self.job, frozen.worker
        return observe_worker(
            job.plane,
            job.observation,
            frozen.name,
            source,
            frozen.snapshot.tree,
            trace=worker.observation_trace,
            session_id=worker.observation_session_id,
            key_env=job.observation_key_env,
            broker_key_env=job.broker_key_env,
        )

    def _run_acceptance(
        self, frozen: FrozenWorker, intent: ChangeIntent, read: Callable[[], Manifest]
    ) -> tuple[Manifest, TestResult]:
        """Another thread reads the manifest. The commands run in this one, so that Ctrl-C ends them."""
        commands = intent.acceptance if self.job.run_acceptance else ()
        suite = attrs.evolve(self.job.acceptance, commands=commands, must_find_tests=False)
        if commands and (commit := self._merge_with_producers(frozen)):
            with ThreadPoolExecutor(1) as pool:
                reading, tested = pool.submit(read), self.merger.tester.test(commit, suite, frozen.name)
            manifest = reading.result()
        else:
            tree = frozen.snapshot.tree
            manifest, tested = read(), TestResult(Status.NOT_RUN, tree, tree)
        run = AcceptanceRun(tested.runs, tested.tree_after, tested.mutation_paths)
        manifest = run.recorded_in(manifest, require_clean=suite.forbid_changes)
        facts = manifest.metadata | {"acceptance_executed": bool(tested.runs)}
        return attrs.evolve(manifest, metadata=facts), tested

    def _merge_with_producers(self, frozen: FrozenWorker) -> str | None:
        """The target merged with a worker and its producers. None if the worker does not merge."""
        edges = {name: each.needs | each.follows for name, each in self.workers.items()}
        wanted = reachable(edges, frozen.name)
        commit, before = self.job.tip, list[str]()
        for name in (name for name in self.workers if name in wanted):
            step = self.merger.merge(commit, before, self.workers[name])
            if not isinstance(step, Refusal):
                commit, before = step.commit, [*before, name]
            elif name == frozen.name:  # its acceptance cannot run, so it must not land at all
                self.merger.excluded[name] = step
        return commit if frozen.name in before else None


def _keep_submodules(repo: Repo, frozen: FrozenWorker) -> None:
    for delta in diff(repo, frozen.base, frozen.snapshot.tree):
        if delta.new and delta.new.mode == SUBMODULE:
            keep_submodule_commit(repo, delta.path, delta.new.oid)


def verify_changes(
    job: Job,
    changes: Mapping[str, Changes],
    refusals: dict[str, Refusal],
    waived: Mapping[str, tuple[Code, ...]],
) -> dict[str, Report]:
    """Adds each worker whose report is not clean to `refusals`. `waived` has the findings to ignore."""
    manifests = [each.manifest for each in changes.values()]
    reports = verify(job.plane, manifests, states=tuple(State), merging=True, waive=waived)
    refusals |= {name: _refusal(report) for name, report in reports.items() if not report.clean}
    return reports


def _refusal(report: Report) -> Refusal:
    first, *others = errors = report.errors
    details = [finding.message for finding in others[:10]] + [f.output for f in errors if f.output]
    result = Result.FAILED if first.code == "acceptance_failed" else Result.REFUSED
    paths = tuple(sorted({finding.path for finding in errors if finding.path}))
    related = tuple(sorted({finding.related_intent_id for finding in errors if finding.related_intent_id}))
    return Refusal(result, first.message, "", "\n".join(details), paths, related)

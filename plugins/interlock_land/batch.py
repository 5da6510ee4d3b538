"""Landing a batch: the sources that one `land` command puts on one target branch."""

import os
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import cached_property, partial

import attrs

from interlock import Plane
from interlock.admission.edits import check_changes
from interlock.codec import pretty
from interlock.compat import getenv
from interlock.errors import WrongState
from interlock.lifecycle.leases import kept_alive, release_intent
from interlock.lifecycle.records import LIVE, RECORDS, Record, find
from interlock_git.branches import checkout_of
from interlock_git.checkout import CheckoutDryRun, WouldOverwrite
from interlock_git.process import GitError
from interlock_git.remote import ContainsSecret, Remote
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot, read_once
from interlock_land import runs
from interlock_land.approval.approvals import allowed_reasons
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.content import FROM_CONTENT
from interlock_land.approval.holding import accept_what_may_land
from interlock_land.attempts import AttemptResult, clean_merge, failed_merge, record_attempt, run_attempts
from interlock_land.batch_report import BatchReport
from interlock_land.candidates import Candidate
from interlock_land.finished import is_mid_turn
from interlock_land.job import FrozenWorker, Job, Refusal, Result, Worker, drop_refused, waiting_for
from interlock_land.landing_checks import LandingMerger, conflict_markers, nothing_to_land, or_refusal
from interlock_land.mode import How, Mode, last_refusal
from interlock_land.move_branch import Journal, JournalEntry, move_target
from interlock_land.outcomes import log_refusals, log_tests, note_outcomes
from interlock_land.producers import order_workers
from interlock_land.push import fast_forward, remote_for
from interlock_land.reasons import Reason
from interlock_land.repair import expand
from interlock_land.report import Landing
from interlock_land.results.tester import Tester
from interlock_land.settings import LandSettings
from interlock_land.signing import Signer
from interlock_land.sources import Source, frozen_worker, require_shared_history
from interlock_land.styles import Unwritable, style_of, write_history
from interlock_land.test_results import Suite
from interlock_land.verify import ChangeReader, Changes, verify_changes
from interlock_verify.model import Code
from interlock_work.agents import AGENTS, Agent, clone_id, current_agent, is_local
from interlock_work.enrolment import admit_open, blocking_reasons
from interlock_work.other_hosts import target_tip
from interlock_work.refresh import check_before_landing
from interlock_work.tables import READY, TURNS, Turn
from interlock_work.targets import tip_of

MAX_ROUNDS = 5  # how often to start over because the target or a claim changed during the tests


@attrs.define
class Batch:
    plane: Plane
    repo: Repo
    target: str
    sources: Sequence[Source]
    settings: LandSettings
    how: How
    changes: dict[str, OwnChanges] = attrs.Factory(dict)  # by source, as they were last tried
    _unwritable: dict[str, Refusal] = attrs.Factory(dict)  # by source: the hook refuses its message

    @cached_property
    def _report(self) -> BatchReport:
        names = [each.name for each in self.sources]
        return BatchReport(self.repo, self.target, self.test, self.how.mode, names, self.changes)

    def land(self) -> list[Landing]:
        with self.plane.read() as tx:
            before = {each.name: (find(tx, each.name), TURNS.get(tx, each.name)) for each in self.sources}
        try:
            for _ in range(MAX_ROUNDS):
                if (landings := self._round()) is not None:
                    if self.how.mode is not Mode.DRY_RUN:
                        agents = (each.name for each in self.sources if each.agent)
                        trees = {
                            name: self._report.snapshots[name].tree for name in agents if name in self.changes
                        }
                        self._announce(landings)
                        note_outcomes(self.plane, landings, self.changes, trees)
                    if self.how.mode is Mode.LAND:
                        log_refusals(self.plane, landings)
                    return landings
                self.plane.progress(f"{self.target} or a claim changed meanwhile, so starting over")
            reason = f"{self.target} kept moving while the tests ran"
            return self._report.all_refused(Refusal(Result.REFUSED, reason, "Land it again."))
        finally:
            for name, (record, turn) in before.items():
                self._restore_intent(name, record, turn)

    def _announce(self, landings: Sequence[Landing]) -> None:
        """Before a failure takes a mark away, so that nobody sees the mark gone and no reason why."""
        tip = next((each.bases.tip for each in self.changes.values()), "")
        lands = self.how.mode is Mode.LAND
        self.plane.host.hook.interlock_work_tried(plane=self.plane, landings=landings, tip=tip, lands=lands)

    @property
    def test(self) -> str | None:
        return self.plane.settings.test or None

    def _restore_intent(self, name: str, old: Record | None, turn: Turn | None) -> None:
        """Release an intent that was admitted only for a branch. A mere test renews no idle agent's lease."""
        with self.plane.read() as tx:
            record, agent, same_turn = find(tx, name), AGENTS.get(tx, name), TURNS.get(tx, name) == turn
        if record is None or record.state not in LIVE:
            return
        if record.intent.open and not agent and not (old and old.state in LIVE):
            release_intent(self.plane, name)
        elif self.how.mode is not Mode.LAND and old and old.lease_expires_at and same_turn:
            with self.plane.write() as tx:
                if (now := find(tx, name)) and now.state in LIVE and not is_mid_turn(turn, old):
                    RECORDS.put(tx, attrs.evolve(now, lease_expires_at=old.lease_expires_at))

    def _round(self) -> list[Landing] | None:
        """None if the target or a claim changed during the tests."""
        mode = self.how.mode
        remote = remote_for(self.plane, self.repo, push=self.how.push) if mode is Mode.LAND else None
        try:
            remote_tip = fast_forward(remote, self.target) if remote else None
            tip = tip_of(self.repo, self.target) if mode is Mode.LAND else target_tip(self.plane, self.target)
            checked_out = None if mode is Mode.TEST else checkout_of(self.repo, self.target)
            job, dry_run = self.job(tip), CheckoutDryRun(checked_out, tip) if checked_out else None
        except (WouldOverwrite, WrongState) as error:
            return self._report.all_refused(Refusal.of(error))
        with runs.new_run(job.folder, self.settings.keep_runs):
            workers = [self._worker(source) for source in self.sources]
            results, _ = run_attempts(job, workers, partial(self._attempt, job, dry_run))
            landings = self._landings(results[-1])
            if mode is not Mode.DRY_RUN:
                log_tests(self.plane, landings)
            if mode is Mode.LAND:
                return self._move_target(
                    job, results[-1], landings, remote if self.how.push else None, remote_tip
                )
            if mode is Mode.DRY_RUN:
                shutil.rmtree(job.folder)
            return [self._report.if_already_landed(each, tip) for each in landings]

    def _attempt(
        self, job: Job, dry_run: CheckoutDryRun | None, tester: Tester, number: int
    ) -> AttemptResult:
        """Freeze, verify, merge and test. A worker that is refused at any step is left out."""
        refusals: dict[str, Refusal] = {}
        batch = self._freeze_all(job, refusals)
        drop_refused({name: or_refusal(self._admit, job, name) for name in batch}, refusals)
        groups = order_workers(job, batch)
        ordered = {each.name: each for group in groups for each in group}
        for name in batch:
            if absent := ordered[name].absent:
                refusals.setdefault(name, waiting_for(min(absent), "has not landed"))
        producers = {name for each in ordered.values() for name in each.needs}
        merger = LandingMerger(job, tester, producers=producers, dry_run=dry_run)
        eligible = {name: each for name, each in ordered.items() if name not in refusals}
        reader = ChangeReader(
            job, merger, eligible, job.attempt_folder(number), partial(conflict_markers, job)
        )
        with kept_alive(job.plane, list(ordered)):
            if not job.run_acceptance and eligible and (likely := merger.merge_ahead(eligible.values())):
                tester.expect(likely)
            read = {name: or_refusal(reader.read, each) for name, each in eligible.items()}
            changes = drop_refused(read, refusals)
            reports = verify_changes(job, changes, refusals, {name: self._waived(name) for name in changes})
            search = accept_what_may_land(job, merger, groups, self.changes, refusals)
            accepted, merged = search.accepted, search.merged
            if accepted.steps and self.how.writes_commits:
                try:
                    accepted = self._write(job, accepted, ordered, changes)
                except Unwritable as error:
                    self._unwritable |= error.refusals
                    return self._attempt(job, dry_run, tester, number)
            if accepted.steps:
                merge = clean_merge(job, accepted, search.test(accepted), accepted.commit, reader.folder)
            else:
                tested = search.test(merged) if merged.steps else None
                merge = failed_merge(merged, tested, refusals, applied=0 < len(merged.steps) == len(ordered))
        merge = tester.noted_in(merge, accepted.commit if accepted.steps else None)
        retry_command = "interlock land {}".format
        return record_attempt(job, number, ordered, changes, reports, refusals, merge, retry_command)

    def _write(
        self, job: Job, tested: Candidate, workers: Mapping[str, FrozenWorker], changes: dict[str, Changes]
    ) -> Candidate:
        """The commits that land. The evidence then names these, as nothing keeps the scratch ones."""
        style = style_of(self.repo, self.settings.history)
        written = write_history(job, tested.steps, workers, style, self.how.message)
        self._report.written = {each.step.intent_id: each for each in written}
        for name, each in self._report.written.items():
            evidence = attrs.evolve(changes[name].evidence, snapshot_commit=each.step.snapshot_commit)
            changes[name] = attrs.evolve(changes[name], evidence=evidence)
        return Candidate(written[-1].step.commit, tuple(each.step for each in written))

    def _move_target(
        self,
        job: Job,
        result: AttemptResult,
        landings: list[Landing],
        remote: Remote | None,
        remote_tip: str | None,
    ) -> list[Landing] | None:
        tip = remote_tip if remote else job.tip
        landings = [self._report.if_already_landed(each, tip) for each in landings]
        if passed := [landing for landing in landings if landing.landed]:
            if not all(self._still_admitted(result, landing.name) for landing in passed):
                return None
            entries = tuple(self._journal_entry(result, landing) for landing in passed)
            onto = remote.name if remote else None
            journal = Journal(self.target, job.tip, str(passed[0].commit), entries, onto, remote_tip)
            try:
                if not move_target(self.plane, self.repo, journal):
                    return None
            except (GitError, ContainsSecret, WouldOverwrite, WrongState) as error:
                refusal = Refusal.of(error)
                landings = [self._report.not_landed(x.name, refusal) if x.landed else x for x in landings]
        with suppress(OSError):  # a failed write must not hide from the caller that the target moved
            (job.folder / "result.json").write_bytes(pretty(landings))
        return landings

    def job(self, tip: str) -> Job:
        settings, key = self.settings, self.settings.signing_key_env
        runs_tests = self.how.mode is not Mode.DRY_RUN
        # `run` gives an agent no key, and it must still be able to test its work.
        is_signed = key and (self.how.mode is Mode.LAND or getenv(key) or not current_agent(self.plane))
        expand(settings.repair or "")  # raises on an unknown placeholder, before any work is done
        run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{os.urandom(2).hex()}"
        return Job(
            plane=self.plane,
            repo=self.repo,
            run_id=run_id,
            folder=self.repo.state_dir / ("runs" if self.how.mode is Mode.LAND else "test-runs") / run_id,
            target=self.target,
            tip=tip,
            tests=Suite((self.test,) if self.test else (), settings.sandbox, settings.timeout, trusted=True),
            acceptance=Suite((), settings.sandbox, settings.timeout),
            run_acceptance=settings.run_acceptance and runs_tests,
            repairs=Suite((), settings.repair_sandbox, settings.timeout, trusted=True),
            max_attempts=settings.attempts,
            observation=settings.observation_policy,
            signer=Signer.from_env(key, settings.signing_method, settings.key_id)
            if key and is_signed
            else None,
            signing_method=settings.signing_method,
            secrets=(key,),
            runs_tests=runs_tests,
            reruns=runs_tests,
            records=True,
            retest=self.how.retest,
            jobs=settings.jobs,
            shortcuts=self.how.shortcuts,
        )

    def _worker(self, source: Source) -> Worker:
        return Worker(source.name, source.worktree, self.settings.repair)

    def _freeze_all(self, job: Job, refusals: dict[str, Refusal]) -> dict[str, FrozenWorker]:
        with ThreadPoolExecutor(4) as pool:
            # Freezing an agent admits its edits, and the first admitted wins, so keep the order given.
            map_sources = map if any(source.agent for source in self.sources) else pool.map
            outcomes = map_sources(
                lambda each: (each.name, or_refusal(self._freeze, job, each)), self.sources
            )
            frozen = drop_refused(dict(outcomes), refusals)
        # A worker with an objection cannot land, but it merges last so that its conflict shows both sides.
        return dict(sorted(frozen.items(), key=lambda item: item[1].objection is not None))

    def _freeze(self, job: Job, source: Source) -> FrozenWorker | Refusal:
        if source.agent and not (
            self.how.push or self.how.mode is Mode.TEST or is_local(self.repo, source.agent)
        ):
            raise WrongState("it works on another host", hint="Land it with --push, so that it learns of it.")
        with read_once(source.worktree) if source.worktree else nullcontext():
            objection = or_refusal(self._objection, source.agent) if source.agent else None
            snapshot = source.snapshot(self.plane, self.repo)
        require_shared_history(job, source.name, snapshot)
        bases, self._report.landed_in[source.name] = source.bases(job, snapshot)
        frozen = frozen_worker(job, self._worker(source), snapshot, bases)
        own = source.own_changes(self.plane, self.target, bases, snapshot.tree)
        self.changes[source.name], self._report.snapshots[source.name] = own, snapshot
        self._report.notes[source.name] = source.note(job, frozen.bases)
        if not (frozen.unlanded or frozen.bases.reverts):
            return nothing_to_land(job)
        allowed = allowed_reasons(own, self.settings.allow)
        if self.how.mode is Mode.DRY_RUN:
            objection = objection or last_refusal(own, snapshot, allowed)
            allowed |= frozenset(Reason) - FROM_CONTENT
        refusal = self._unwritable.get(source.name) or self._passed_over(own, snapshot)
        return refusal or attrs.evolve(frozen, objection=objection, allowed=allowed)

    def _passed_over(self, own: OwnChanges, snapshot: Snapshot) -> Refusal | None:
        return self.how.passed_over(own, snapshot)

    def _admit(self, job: Job, name: str) -> None:
        if not (decision := admit_open(self.plane, name, self.target, job.tip)).allowed:
            reasons = " ".join(blocking_reasons(decision))
            message = f"its intent holds nothing, and cannot be admitted now. {reasons}"
            raise WrongState(message, hint=decision.guidance)

    def _waived(self, name: str) -> tuple[Code, ...]:
        """Findings to ignore: work lands from any base, and a required change needs to land only once."""
        with self.plane.read() as tx:
            landed = (agent := AGENTS.get(tx, name)) and agent.landed
        return ("stale_base", "missing_declared_change", "contract_missing") if landed else ("stale_base",)

    def _objection(self, agent: Agent) -> Refusal | None:
        """Why the agent's edits on disk are not admitted, if so. The hooks may not have seen them all."""
        ask_plugins = partial(
            self.plane.host.hook.interlock_review_work, plane=self.plane, intent_id=agent.name
        )
        problem = check_before_landing(self.plane, agent) or ask_plugins()
        reason, _, details = (problem or "").partition("\n")
        return Refusal(Result.CONFLICT, reason, details=details) if problem else None

    def _landings(self, result: AttemptResult) -> list[Landing]:
        return self._report.of_attempt(result)

    def _still_admitted(self, result: AttemptResult, name: str) -> bool:
        """During the tests, an intent may be released or amended, files reserved, or a mark withdrawn."""
        changes = result.changes[name]
        with self.plane.read() as tx:
            now, mark = find(tx, name), READY.get(tx, name)
        if self.how.only_ready and not mark:
            return False
        if not now or now.state not in LIVE or now.content_version != changes.record.content_version:
            return False
        return all(
            found.intent_id in result.changes
            for found in check_changes(self.plane, name, changes.manifest.changes)
        )

    def _journal_entry(self, result: AttemptResult, landing: Landing) -> JournalEntry:
        name, frozen = landing.name, result.workers[landing.name]
        snapshot, worktree, enrol = frozen.snapshot, frozen.worker.worktree, None
        if worktree and snapshot.commit != snapshot.head:
            place = str(worktree.root)
            enrol = Agent(name, place, worktree.branch(), self.target, frozen.base, clone=clone_id(self.repo))
        assert landing.snapshot and landing.after
        copied = not self.repo.is_ancestor(landing.snapshot, landing.after)
        return JournalEntry(landing, landing.snapshot, frozen.base, enrol, landing.after if copied else None)

"""Taking one batch through the pipeline and onto its target."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import attrs

from interlock import Plane
from interlock.admission.edits import check_changes
from interlock.codec import pretty
from interlock.errors import InterlockError, WrongState
from interlock.lifecycle.leases import release_intent
from interlock.lifecycle.records import LIVE, find
from interlock.settings import SETTINGS_FILE, Settings, parse_settings
from interlock_git.branches import checkout_of
from interlock_git.checkout import CheckoutDryRun, WouldOverwrite
from interlock_git.locks import file_lock
from interlock_git.process import GitError
from interlock_git.reflog import bookmark
from interlock_git.remote import ContainsSecret, Remote
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_land import pipeline, runs
from interlock_land.agents import AGENTS, Agent, clone_id, is_local
from interlock_land.bench import Suite
from interlock_land.enrolling import admit_open, require_allowed
from interlock_land.job import Job, Refusal, Result, Worker, or_refusal
from interlock_land.pushing import catch_up, remote_for
from interlock_land.repairing import expand
from interlock_land.report import Landing
from interlock_land.settings import LandSettings
from interlock_land.settling import Arrival, Journal, move_target
from interlock_land.signing import Signer
from interlock_land.sources import Source
from interlock_land.targets import tip_of

if TYPE_CHECKING:
    from interlock_land.attempting import Tried

MAX_ROUNDS = 5  # how often to start over because the target or a claim changed during the tests


def trusted_settings(plane: Plane, repo: Repo, target: str, sources: Sequence[Source]) -> Settings:
    """The main checkout's, unless that holds the very work to be judged or has none; then the target's."""
    main = repo.main
    own = f"refs/heads/{main.branch()}"
    judged = any(
        each.revision == own or (each.worktree and each.worktree.root == main.root) for each in sources
    )
    if not judged and (main.root / SETTINGS_FILE).exists():
        return plane.settings
    if (committed := repo.read(tip_of(repo, target), SETTINGS_FILE)) is not None:
        return parse_settings(committed, f"{SETTINGS_FILE} on {target}")
    return Settings() if judged and main.read("HEAD", SETTINGS_FILE) is not None else plane.settings


@attrs.define
class Lander:
    plane: Plane
    repo: Repo
    target: str
    sources: Sequence[Source]
    test: str | None
    settings: LandSettings
    push: bool = False
    _frozen_at: dict[str, tuple[float, int | None]] = attrs.Factory(dict)  # by the clock, and in HEAD's log
    _notes: dict[str, str] = attrs.Factory(dict)

    def land(self) -> list[Landing]:
        with self.plane.read() as tx:
            idle = [s.name for s in self.sources if not ((r := find(tx, s.name)) and r.state in LIVE)]
        try:
            for _ in range(MAX_ROUNDS):
                if (landings := self._round()) is not None:
                    self._carry_on(landings)
                    return landings
                self.plane.progress(f"{self.target} or a claim changed meanwhile, so starting over")
            reason = f"{self.target} kept moving while the tests ran"
            return self._all_refused(Refusal(Result.REFUSED, reason, "Land it again."))
        finally:
            self._let_go(idle)

    def _carry_on(self, landings: Sequence[Landing]) -> None:
        """An agent that went on editing during the tests keeps its intent, and one that failed is told."""
        agents = {source.name for source in self.sources if source.agent}
        for landing in landings:
            if landing.landed and landing.name in agents:
                with suppress(InterlockError):  # the landing stands, and the agent's next call says why
                    self._review(landing.name)
            elif landing.result is Result.FAILED and landing.name in agents:
                with suppress(InterlockError):  # the report says so all the same
                    tell = self.plane.host.hook.interlock_work_failed
                    tell(plane=self.plane, intent_id=landing.name, reason=landing.reason)

    def _let_go(self, names: Sequence[str]) -> None:
        """A plain branch that did not land leaves no intent behind."""
        for name in names:
            with self.plane.read() as tx:
                record, agent = find(tx, name), AGENTS.get(tx, name)
            if record and record.state in LIVE and record.intent.open and not agent:
                release_intent(self.plane, name)

    def _all_refused(self, refusal: Refusal) -> list[Landing]:
        return [self._not_landed(source.name, refusal) for source in self.sources]

    def _not_landed(self, name: str, refusal: Refusal) -> Landing:
        return Landing(
            name=name,
            result=refusal.result,
            target=self.target,
            test_command=self.test,
            tests=refusal.tests,
            reason=refusal.reason,
            hint=refusal.hint,
            details=refusal.details,
        )

    def _round(self) -> list[Landing] | None:
        remote = remote_for(self.plane, self.repo, push=self.push)
        try:
            remote_tip = catch_up(remote, self.target) if remote else None
            job = self._job(tip_of(self.repo, self.target), checkout_of(self.repo, self.target))
        except (WouldOverwrite, WrongState) as error:
            return self._all_refused(Refusal.of(error))
        with file_lock(job.folder / ".lock"):
            runs.open_run_folder(job.folder)
            runs.prune_runs(job.folder.parent, self.settings.keep_runs)
            return self._run(job, remote if self.push else None, remote_tip)

    def _run(self, job: Job, remote: Remote | None, remote_tip: str | None) -> list[Landing] | None:
        tried = pipeline.run(job, [self._worker(job, source) for source in self.sources])[0][-1]
        landings = self._landings(tried)
        if arriving := [landing for landing in landings if landing.landed]:
            if not all(self._still_admitted(tried, landing.name) for landing in arriving):
                return None
            arrivals = tuple(self._arrival(tried, landing) for landing in arriving)
            onto = remote.name if remote else None
            journal = Journal(self.target, job.tip, str(arriving[0].commit), arrivals, onto, remote_tip)
            try:
                if not move_target(self.plane, self.repo, journal):
                    return None
            except (GitError, ContainsSecret, WouldOverwrite, WrongState) as error:
                refusal = Refusal.of(error)
                landings = [
                    self._not_landed(each.name, refusal) if each.landed else each for each in landings
                ]
        with suppress(OSError):  # the target may have moved, which the caller must hear of
            (job.folder / "result.json").write_bytes(pretty(landings))
        return landings

    def _job(self, tip: str, checkout: Repo | None) -> Job:
        settings, key = self.settings, self.settings.signing_key_env
        expand(settings.repair or "")
        run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{os.urandom(2).hex()}"
        return Job(
            plane=self.plane,
            repo=self.repo,
            run_id=run_id,
            folder=self.repo.state_dir / "runs" / run_id,
            target=self.target,
            tip=tip,
            landing=True,
            tests=Suite((self.test,) if self.test else (), settings.sandbox, settings.timeout, trusted=True),
            acceptance=Suite((), settings.sandbox, settings.timeout),
            run_acceptance=settings.run_acceptance,
            repairs=Suite((), settings.repair_sandbox, settings.timeout, trusted=True),
            max_attempts=settings.attempts,
            observation=settings.observation_policy,
            signer=Signer.from_env(key, settings.signing_method, settings.key_id) if key else None,
            signing_method=settings.signing_method,
            secrets=(key,),
            check_room=CheckoutDryRun(checkout, tip).check if checkout else None,
        )

    def _worker(self, job: Job, source: Source) -> Worker:
        def frozen() -> tuple[Snapshot, Refusal | None]:
            self._frozen_at[source.name] = time.time(), bookmark(source.worktree) if source.worktree else None
            if source.agent and not (self.push or is_local(self.repo, source.agent)):
                raise WrongState(
                    "it works on another host", hint="Land it with --push, so that it learns of it."
                )
            objections: list[Refusal | None] = []
            snapshot = source.freeze(
                self.plane, self.repo, lambda: objections.append(or_refusal(job, self._review, source.name))
            )
            self._notes[source.name] = source.left_behind(snapshot, self.target)
            return snapshot, next(iter(objections), None)

        def admit() -> None:
            require_allowed(admit_open(self.plane, source.name, self.target, job.tip))

        return Worker(
            source.name, source.worktree, frozen, admit, self.settings.repair, reviewed=bool(source.agent)
        )

    def _review(self, name: str) -> Refusal | None:
        """Have the edits on disk admitted, as the hooks may not have seen them all."""
        problem = self.plane.host.hook.interlock_review_work(plane=self.plane, intent_id=name)
        reason, _, details = (problem or "").partition("\n")
        return Refusal(Result.CONFLICT, reason, details=details) if problem else None

    def _landings(self, tried: "Tried") -> list[Landing]:
        merge, signature = tried.attempt.merge, tried.evidence.signature_path
        assert merge
        landings = [
            Landing(
                name=step.intent_id,
                landed=True,
                result=Result.LANDED,
                target=self.target,
                commit=merge.result_commit,
                tests=merge.tests,
                test_command=self.test,
                trials=step.trials,
                regenerated=step.regenerated,
            )
            for step in (merge.steps if merge.clean else ())
        ]
        landings += [
            self._not_landed(s.name, tried.refusals[s.name]) for s in self.sources if s.name in tried.refusals
        ]
        return [
            attrs.evolve(
                landing,
                note=self._notes.get(landing.name, ""),
                changed_files=len(judged.manifest.changed_files) if judged else 0,
                findings=judged.report.findings if judged else (),
                evidence_path=str(tried.evidence.path),
                evidence_signature_path=str(signature) if signature else None,
            )
            for landing in landings
            for judged in [tried.judged.get(landing.name)]
        ]

    def _still_admitted(self, tried: "Tried", name: str) -> bool:
        """Tests take time, in which an intent may be released or amended, or its files reserved."""
        judged = tried.judged[name]
        with self.plane.read() as tx:
            now = find(tx, name)
        if not now or now.state not in LIVE or now.content_version != judged.record.content_version:
            return False
        return all(
            found.intent_id in tried.judged
            for found in check_changes(self.plane, name, judged.manifest.changes)
        )

    def _arrival(self, tried: "Tried", landing: Landing) -> Arrival:
        name, work = landing.name, tried.works[landing.name]
        snapshot, worktree, enrol = work.snapshot, work.worker.worktree, None
        if worktree and snapshot.commit != snapshot.head:
            place = str(worktree.root)
            enrol = Agent(name, place, worktree.branch(), self.target, work.base, clone=clone_id(self.repo))
        return Arrival(landing, snapshot.commit, snapshot.head, *self._frozen_at[name], enrol)

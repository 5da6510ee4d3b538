"""Testing the target without a landing, and moving it there."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import nullcontext

import attrs

from interlock import Plane
from interlock.errors import PluginError, WrongState
from interlock.lifecycle.records import State, find
from interlock.wording import listing
from interlock_git.branches import checkout_of
from interlock_git.checkout import CheckoutDryRun, WouldOverwrite
from interlock_git.committing import AGENT_TRAILER, EVIDENCE_TRAILER, MessageRefused, write_commit
from interlock_git.process import GitError
from interlock_git.refs import escape_name, interlock_ref, set_ref
from interlock_git.remote import ContainsSecret, PushRejected, Remote
from interlock_git.repo import Repo
from interlock_git.trees import commit_tree
from interlock_land import runs
from interlock_land.approval.content import settings_question
from interlock_land.approval.waivers import ASK_TO_UNDO, require_person
from interlock_land.attempts import clean_merge, failed_merge, record_attempt
from interlock_land.batch import MAX_ROUNDS, Batch
from interlock_land.blame import fails_as, refusal_for, target_fails
from interlock_land.candidates import Candidate
from interlock_land.evidence import Merge, Step
from interlock_land.job import Job, Refusal, Result
from interlock_land.landing_checks import no_test_command
from interlock_land.merge import Merger
from interlock_land.mode import Mode
from interlock_land.move_branch import Journal, finish_landing, landing_lock, move_target
from interlock_land.probes import Probes
from interlock_land.push import fast_forward, remote_for
from interlock_land.results.tester import Tester, open_tester
from interlock_land.sources import find_source
from interlock_land.test_results import Status, TestResult
from interlock_land.undo import dependants
from interlock_land.undo.landings import Landings, read_events
from interlock_land.undo.past import PastLanding, subject_of
from interlock_land.undo.report import Outcome, UndoReport, describe
from interlock_land.undo.revert import Reverter
from interlock_land.watch.lease import goes_by_request
from interlock_merge.trees import changes_between
from interlock_secrets.masking import mask
from interlock_work.agents import AGENTS, Agent, agent_lock, current_agent, local_worktree
from interlock_work.other_hosts import target_tip
from interlock_work.refresh import follow_git, visit
from interlock_work.reverts import UNDOS, Undo
from interlock_work.reviews import review_of
from interlock_work.targets import tip_of


class _Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


@attrs.define
class Undoer:
    """`batch` has no sources. It gives the settings and the job that a landing would have."""

    batch: Batch
    name: str
    task: str  # the agent's, for the message
    as_request: bool
    report: UndoReport = attrs.field(init=False)  # what is known so far

    @property
    def plane(self) -> Plane:
        return self.batch.plane

    @property
    def repo(self) -> Repo:
        return self.batch.repo.main

    @property
    def is_dry(self) -> bool:
        return self.batch.how.mode is Mode.DRY_RUN

    def run(self) -> UndoReport:
        plane, target = self.plane, self.batch.target
        lock = landing_lock(self.repo, lambda: plane.progress("Waiting for another landing"))
        with nullcontext() if self.is_dry else lock:
            if not self.is_dry:
                finish_landing(plane, self.repo)
            try:
                for _ in range(MAX_ROUNDS):
                    self.report = UndoReport(name=self.name, result=Outcome.REFUSED, target=target)
                    if self._round():
                        return self.report
                    plane.progress(f"{target} changed meanwhile, so starting over")
                refusal = Refusal(Result.REFUSED, f"{target} kept moving while the tests ran", "Try again.")
            except _Refused as error:
                refusal = error.refusal
            except MessageRefused as error:
                refusal = Refusal(Result.REFUSED, error.reason, error.hint, error.output)
            except (ContainsSecret, WouldOverwrite, WrongState) as error:
                refusal = Refusal.of(error)
        return attrs.evolve(
            self.report,
            result=Outcome(refusal.result.value),
            commit=None,
            reason=refusal.reason,
            hint=refusal.hint,
            details=refusal.details,
            failed_tests=refusal.failures,
            target_fails=refusal.on_target,
        )

    def _note(self, **facts: object) -> None:
        self.report = attrs.evolve(self.report, **facts)  # type: ignore[arg-type]

    def _round(self) -> bool:
        """False if the target moved during the tests."""
        plane, repo, target = self.plane, self.repo, self.batch.target
        remote = remote_for(plane, repo, push=self.batch.how.push or self.as_request)
        remote_tip = fast_forward(remote, target) if remote and not self.is_dry else None
        tip = target_tip(plane, target) if self.is_dry else tip_of(repo, target)
        tip = remote_tip or tip if self.as_request else tip
        self._follow_agents()
        landings = Landings(plane, repo, target, tip, read_events(plane))
        if (landing := landings.last_of(self.name)) is None:
            find_source(plane, repo, self.name)  # raises if the name means nothing
            hint = f"If it landed elsewhere, pull {target} first. `git revert` takes out any commit."
            raise WrongState(f"it has no landing on {target}", hint=hint)
        self._note(landed_in=landing.commit)
        pushing = remote if self.batch.how.push else None
        if by := landings.reverted_by(landing):
            self._note(result=Outcome.ALREADY_UNDONE, commit=by)
            if pushing and not self.is_dry and not (remote_tip and repo.is_ancestor(by, remote_tip)):
                message = f"it was taken out in {by[:7]}, which {pushing.name} lacks"
                raise WrongState(message, hint=f"Push {target} with git.")
            return True
        is_local = not (self.as_request or self.batch.how.push or self.is_dry)
        if is_local and goes_by_request(plane) and (theirs := self._on_remote()):
            message = f"work here goes by pull request, and {theirs} would still have it"
            raise WrongState(
                message, hint=f"Run `{self._by_request}`, or add --push if you may push {target}."
            )
        job, reverter = self.batch.job(tip), Reverter(landings, landing)
        with runs.new_run(job.folder, self.batch.settings.keep_runs):
            try:
                with open_tester(job) as tester:
                    commit = self._tested_commit(job, tester, reverter)
            finally:
                if not self.report.evidence_path:
                    shutil.rmtree(job.folder)
        if self.is_dry:
            self._note(result=Outcome.WOULD_UNDO)
            return True
        self._record(reverter, tip, commit)
        if remote and self.as_request:
            return self._propose(remote, commit)
        return self._move(Journal(target, tip, commit, (), pushing.name if pushing else None, remote_tip))

    def _follow_agents(self) -> None:
        """Have each agent's landings by plain git noted."""
        with self.plane.read() as tx:
            agents = [each for each in AGENTS.scan(tx) if each.target == self.batch.target]
            live = {a.name for a in agents if (r := find(tx, a.name)) and r.state is not State.COMPLETED}
        for agent in filter(local_worktree, agents):
            if agent.name == self.name:
                with agent_lock(self.repo, agent.name):
                    follow_git(self.plane, agent)
            elif agent.name in live:
                visit(self.plane, agent)

    def _tested_commit(self, job: Job, tester: Tester, reverter: Reverter) -> str:
        candidate = self._reverted(job, Merger(job, tester), reverter)
        if (checkout := None if self.as_request else checkout_of(self.repo, job.target)) is not None:
            CheckoutDryRun(checkout, job.tip).check(candidate.commit)
        if job.plane.settings.test is None:
            raise _Refused(no_test_command(job))
        tested = tester.confirm(candidate.commit, job.tests, candidate.label(job.target))
        self._note(tests=tested.status.value, test_command=self.batch.test)
        if not tested.ok:
            refusal = self._blame(tester, reverter, candidate, tested)
            refusals = {self.name: refusal}
            self._write_evidence(job, failed_merge(candidate, tested, refusals, applied=True), refusals)
            raise _Refused(refusal)
        if self.is_dry:
            return candidate.commit
        (step,) = candidate.steps
        commit = self._commit(job, reverter.landing, step.tree)
        written = Candidate(commit, (attrs.evolve(step, snapshot_commit=commit, commit=commit),))
        merge = clean_merge(job, written, tested, commit, job.attempt_folder(1))
        self._write_evidence(job, tester.noted_in(merge, commit), {})
        return commit

    def _reverted(self, job: Job, merger: Merger, reverter: Reverter) -> Candidate:
        reverted = reverter.at(job.tip)
        merged, found = reverted.merged, dependants.by_history(reverter, reverted)
        found += dependants.by_content(reverter, reverted)
        self._note(dependants=tuple(found))
        if refusal := merger.refusal(merged):
            hint = self._way_forward() if merged.conflicts else refusal.hint
            raise _Refused(attrs.evolve(refusal, hint=hint))
        tree = merger.regenerated(merged, [job.tip])
        if isinstance(tree, Refusal):
            raise _Refused(attrs.evolve(tree, hint=self._way_forward()))
        if not (files := sorted(changes_between(self.repo, job.tip, tree))):
            raise WrongState(
                "none of its changes is left to take out", hint="Later work made or replaced each."
            )
        self._note(files=tuple(files), trials=merged.trials)
        if not self.is_dry:
            self._require_authority(files)
        candidate = dependants.candidate_of(reverter, job.tip, tree)
        lockfiles = tuple(each.path for each in merged.lockfiles)
        step: Step = attrs.evolve(candidate.steps[0], trials=merged.trials, regenerated=lockfiles)
        return Candidate(candidate.commit, (step,))

    def _require_authority(self, files: Sequence[str]) -> None:
        """An agent may take out its own work, unless the same change would need approval to land."""
        caller = current_agent(self.plane)
        is_own = caller is not None and caller.name == self.name
        if not is_own or self.batch.settings.review or settings_question(self.plane, files):
            require_person(self.plane, shlex.join(["interlock", "undo", self.name]), ASK_TO_UNDO)

    def _way_forward(self) -> str:
        stopping = (dependants.Why.LINES, dependants.Why.NAMES, dependants.Why.TESTS)
        names = list(dict.fromkeys(each.name for each in self.report.dependants if each.why in stopping))
        first = f"Take out the work of {listing(names)} first, or have" if names else "Have"
        return f"{first} an agent remove the change and mend what relies on it."

    def _blame(self, tester: Tester, reverter: Reverter, candidate: Candidate, tested: TestResult) -> Refusal:
        job, probes = tester.job, Probes(tester)
        target = Candidate(job.tip)
        if broken := tested.broken_environment(lambda: probes.whole(target)):
            return refusal_for(broken)
        if tested.status is not Status.FAILED:
            return refusal_for(tested)
        probes.learn_from(candidate)
        if not (on_target := probes.probe(target)).ok and fails_as(tested, on_target):
            return target_fails(tested, job.target)
        self._note(dependants=(*self.report.dependants, *dependants.by_tests(reverter, probes, tested)))
        return attrs.evolve(refusal_for(tested), hint=self._way_forward())

    def _write_evidence(self, job: Job, merge: Merge, refusals: dict[str, Refusal]) -> None:
        job.attempt_folder(1).mkdir(exist_ok=True)
        merge = attrs.evolve(merge, applied_order=(), undoes=self.report.landed_in)
        written = record_attempt(job, 1, {}, {}, {}, refusals, merge, str).evidence
        self._note(evidence_path=str(written.path))

    def _commit(self, job: Job, landing: PastLanding, tree: str) -> str:
        with self.plane.read() as tx:
            earlier = UNDOS.get(tx, self.name)
        is_same = earlier and earlier.before == job.tip and self.repo.has_object(earlier.after)
        if earlier and is_same and self.repo.tree(earlier.after) == tree and not self.batch.how.message:
            return earlier.after  # so an open pull request stays as it is
        subject = self.task.partition("\n")[0] or subject_of(self.repo, landing.snapshot)
        default = f'Revert "{subject}"\n\nThis takes out the work that landed in {landing.commit}.'
        trailers = [(AGENT_TRAILER, self.name), (EVIDENCE_TRAILER, job.run_id)]
        return write_commit(self.repo, tree, [job.tip], mask(self.batch.how.message or default), trailers)

    def _record(self, reverter: Reverter, tip: str, commit: str) -> None:
        """Before anything moves, so that the agent has its work back even if this process is killed."""
        with self.plane.read() as tx:
            agent, parts = AGENTS.get(tx, self.name), reverter.landing.parts
        own = [each for each in agent.landings if each.after in {p.after for p in parts}] if agent else []
        synced = self._revert_as_synced(reverter, agent) if agent and own else ""
        # No branch need have these: a forge may squash the one, and the other is only a merge base.
        both = commit_tree(self.repo, self.repo.tree(commit), [commit, synced], "Undo") if synced else commit
        set_ref(self.repo, interlock_ref("undos", self.name), both)
        parts, evidence = tuple(dict.fromkeys([*parts, *own])), self.report.evidence_path or ""
        with self.plane.write() as tx:
            UNDOS.put(tx, Undo(self.name, parts, tip, commit, evidence, synced))
        self._note(commit=commit)

    def _revert_as_synced(self, reverter: Reverter, agent: Agent) -> str:
        """What the agent's work will be measured from, if it has synced since it landed."""
        repo, worktree, tip = self.repo, local_worktree(agent), reverter.landings.tip
        base = worktree and repo.merge_base(worktree.commit("HEAD"), tip)
        if not base or base == tip or not repo.is_ancestor(reverter.landing.commit, base):
            return ""
        tree = reverter.at(base).merged.tree
        return commit_tree(repo, tree, [base], "Revert", fixed=True) if tree else ""

    def _move(self, journal: Journal) -> bool:
        try:
            moved = move_target(
                self.plane, self.repo, attrs.evolve(journal, reason=f"interlock undo {self.name}")
            )
        except GitError as error:
            is_rejected = isinstance(error.__cause__, PushRejected)
            hint = f"If {journal.target} is protected, use --pr." if is_rejected else error.hint
            raise _Refused(Refusal(Result.REFUSED, error.message, hint)) from error
        self._note(result=Outcome.UNDONE, hint="" if journal.remote else self._still_on_remote())
        return moved

    @property
    def _by_request(self) -> str:
        return shlex.join(["interlock", "undo", self.name, "--pr"])

    def _on_remote(self) -> str:
        """The remote's branch, if it has the landing."""
        target, remote = self.batch.target, remote_for(self.plane, self.repo, push=True)
        theirs = remote and self.repo.resolve(remote.tracking(target))
        has_it = theirs and self.repo.is_ancestor(str(self.report.landed_in), theirs)
        return f"{remote.name}/{target}" if remote and has_it else ""

    def _still_on_remote(self) -> str:
        step = f"Push {self.batch.target} or, if it is protected, run `{self._by_request}`."
        return f"{theirs} still has it. {step}" if (theirs := self._on_remote()) else ""

    def _propose(self, remote: Remote, commit: str) -> bool:
        report, branch = self.report, f"interlock/undo-{escape_name(self.name)}"
        remote.check(commit, "this undo")
        tests = f"`{report.test_command}` passed on it." if report.tests == "passed" else "No tests ran."
        lines = [
            f"Takes out the work of {self.name} that landed in {report.landed_in}. {tests}",
            *(f"- {describe(each)}" for each in report.dependants),
            *(f"- Trial merge at {each.path}:{each.line}: {each.reason}" for each in report.trials),
        ]
        url = self.plane.host.hook.interlock_propose_commit(
            plane=self.plane,
            target=report.target,
            branch=branch,
            commit=commit,
            title=subject_of(self.repo, commit),
            body=mask("\n".join(lines)),
        )
        if url is None:
            raise PluginError("no plugin opens pull requests", hint="Enable the plugin `forge`.")
        with self.plane.read() as tx:  # it gets another if the remote still has an earlier undo's
            review = review_of(tx, branch.removeprefix("interlock/"))
        self._note(result=Outcome.PROPOSED, branch=review.branch if review else branch, url=url or None)
        return True

"""What is done to a task's worktree and to the store, before and after each turn of its agent."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import attrs

from interlock import Plane
from interlock.codec import digest, stamp
from interlock.lifecycle import records as intents
from interlock.wording import clip, counted
from interlock_agents.sessions import set_activity
from interlock_agents.start import is_cut_short, set_up_again, start
from interlock_agents.sync import sync
from interlock_agents.upkeep.equip import equip_for
from interlock_hosts.driver import Job, Problem, Report
from interlock_land.ready import NoChanges, ready
from interlock_run import prompts
from interlock_run.programs import Program
from interlock_run.records import NextTurn, Records, State, TaskRecord
from interlock_run.settings import RunSettings, run_settings
from interlock_run.states import landed
from interlock_run.turns import Turn
from interlock_run.verdicts import forget_verdict
from interlock_run.waking import Messages, woken
from interlock_secrets.masking import mask
from interlock_work.agents import AGENTS, Agent
from interlock_work.enrolment import acting_agent, blocking_reasons
from interlock_work.other_hosts import target_tip
from interlock_work.refresh import check_before_landing
from interlock_work.tables import READY, SESSIONS, TURNS, Activity
from interlock_work.tables import Turn as Activities
from interlock_work.work import is_set_aside

_UNAVAILABLE = {
    Problem.MISSING: "is not installed",
    Problem.LOGGED_OUT: "is logged out",
    Problem.RATE_LIMITED: "is rate-limited",
}


@attrs.frozen
class Prepared:
    """A turn whose process has yet to start."""

    record: TaskRecord
    command: Mapping[str, object]
    text: str  # all that it is told but its task
    messages: Messages


@attrs.frozen
class Steps:
    plane: Plane
    records: Records
    limits: RunSettings
    programs: Mapping[str, Program]
    test: str | None  # the command that work must pass

    def program(self, record: TaskRecord) -> Program:
        return self.programs[record.task.agent]

    def exceeded(self, record: TaskRecord) -> tuple[State, str] | None:
        limits = self.limits
        if record.seconds >= limits.timeout:
            return State.TIMED_OUT, f"its agent has used its {limits.timeout:g} seconds (--timeout)"
        if limits.budget and (record.cost or 0) >= limits.budget:
            return State.OVER_BUDGET, f"it has used its ${limits.budget:g} (--budget)"
        if limits.budget_tokens and (record.tokens or 0) >= limits.budget_tokens:
            return State.OVER_BUDGET, f"it has used its {limits.budget_tokens:,} tokens (--budget-tokens)"
        return None

    def without_a_turn(self, record: TaskRecord) -> TaskRecord:
        """What becomes of a task that is due for a turn, if it needs none or may have none. Else itself."""
        turn, program = record.next, self.program(record)
        assert turn
        with self.plane.read() as tx:
            is_moot = turn.is_conflict and any(is_set_aside(tx, name) for name in turn.rivals)
        if is_moot and (again := self._queued_again(record, turn.rivals)):
            return again
        if turn.is_attempt and record.attempt >= record.attempts:
            return record.to(State.FAILED, f"after {counted(record.attempt, 'attempt')}: {turn.summary}")
        if limit := self.exceeded(record):
            return record.to(*limit)
        if not program.is_installed:
            why = f"{program.name} is not installed: there is no program `{program.executables[0]}`"
            return record.to(State.UNAVAILABLE, why, problem=Problem.MISSING)
        return record

    def _queued_again(self, record: TaskRecord, *why: object) -> TaskRecord | None:
        """Once for each cause and tip, so that it cannot go round for ever."""
        key = digest([target_tip(self.plane, acting_agent(self.plane, record.name).target), why])
        return None if key == record.retried_on else self.queue(attrs.evolve(record, retried_on=key))

    def prepare(self, record: TaskRecord, producers: Sequence[str]) -> TaskRecord | Prepared:
        """May take minutes, for `setup`. It takes in the work of `producers`, if the turn syncs."""
        plane, turn, program = self.plane, record.next, self.program(record)
        assert turn
        if isinstance(agent := self._agent(record), TaskRecord):
            return agent
        record, told = attrs.evolve(record, reserved_by=()), [turn.text]
        if turn.syncs:
            without = [name for name in turn.without if name in agent.holds]
            done = sync(plane, with_=producers, without=without, markers=True, agent=agent.name)
            needs_no_look = turn.is_conflict and not (done.conflicts or done.check)
            if needs_no_look and (again := self._queued_again(record, producers)):
                return again
            told.append(prompts.after_sync(done))
            summary, is_attempt = turn.summary, turn.is_attempt
            synced = NextTurn(text=prompts.joined(told), summary=summary, is_attempt=is_attempt)
            record = attrs.evolve(record, next=synced)
        with plane.read() as tx:
            messages = Messages.waiting(tx, agent.name).fitting()
        text = prompts.joined([*told, *prompts.news(messages, synced=turn.syncs)])
        if program.host:
            equip_for(plane, program.host, Path(agent.worktree))
        resumes = program.resumes and bool(record.report.session)
        job = Job(
            prompt=prompts.prompt(record, text, resumes=resumes, is_host=program.host is not None),
            worktree=Path(agent.worktree),
            folder=self.records.folder(agent.name) / record.conversation,
            previous=record.report,
            commands=(*filter(None, [self.test]), *run_settings(plane).commands),
            budget_usd=self.limits.budget and self.limits.budget - (record.cost or 0),
            arguments=program.arguments,
        )
        command = Turn.of(self.records, agent.name, record.turns + 1).prepare(plane, agent, program, job)
        return Prepared(record, command, text, messages)

    def _agent(self, record: TaskRecord) -> Agent | TaskRecord:
        """Its agent, which is started if need be. Otherwise the task, with why it has none."""
        task = record.task
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, task.name)
        if agent and not is_cut_short(agent):
            return agent
        done = start(self.plane, task.name, task=task.task, scope=task.scope, into=record.into)
        if not done.started:
            holders = {each.existing_intent_id for each in done.decision.conflicts if each.blocking}
            if holders and not holders <= set(record.reserved_by):
                return record.to(State.WAITING, reserved_by=tuple(sorted(holders)))
            why = " ".join([*blocking_reasons(done.decision), done.decision.guidance])
            return record.to(State.ERROR, f"it could not reserve its scope. {why}")
        if done.setup and not done.setup.passed:
            last = clip(mask(done.setup.output).strip().rpartition("\n")[2], 200)
            set_up_again(acting_agent(self.plane, task.name))
            return record.to(State.ERROR, f"`{done.setup.command}` failed in {done.path}: {last}")
        return acting_agent(self.plane, task.name)

    def begin(self, prepared: Prepared, now: float) -> TaskRecord:
        """The task as it is once its process starts. It keeps the messages, should that be cut short."""
        record, turn = prepared.record, prepared.record.next
        assert turn
        with self.plane.write() as tx:
            TURNS.put(tx, Activities(record.name, Activity.WORKING, tx.now(), unfinished=True))
            READY.delete(tx, *READY.scan(tx, record.name))
        attempt = max(1, record.attempt + turn.is_attempt)
        label = f"{record.task.agent}, attempt {attempt} of {record.attempts}"
        return record.to(
            State.WORKING,
            f"{label}: {turn.summary}" if turn.summary else label,
            next=attrs.evolve(turn, text=prepared.text),
            attempt=attempt,
            turns=record.turns + 1,
            began=record.began or now,
            is_running=True,
            problem=None,
        )

    def reported(self, record: TaskRecord, status: int | None) -> TaskRecord:
        """With what its host has said so far."""
        report = Turn.of(self.records, record.name, record.turns).report(self.program(record), status)
        return attrs.evolve(record, report=report or Report(session=record.report.session))

    def leave(self, record: TaskRecord) -> TaskRecord:
        """Note that its process has gone, as a host that was killed never says so."""
        with self.plane.write() as tx:
            SESSIONS.delete(tx, *SESSIONS.find(tx, "agent", record.name))
            if AGENTS.get(tx, record.name):
                set_activity(tx, record.name, Activity.IDLE)
        return attrs.evolve(record, is_running=False)

    def end(self, record: TaskRecord, status: int | None, error: str) -> TaskRecord:
        """After a turn that ended by itself. `error` says why its program did not start, if so."""
        turn, report = record.next, record.report
        assert turn
        problem, said = Problem.MISSING if error else report.problem, clip(mask(error or report.message), 400)
        if problem in _UNAVAILABLE:
            why = f"{record.task.agent} {'did not start' if error else _UNAVAILABLE[problem]}"
            attempt = record.attempt - turn.is_attempt
            return record.to(
                State.UNAVAILABLE, f"{why}: {said}" if said else why, attempt=attempt, problem=problem
            )
        if problem is Problem.OVER_BUDGET:
            return cut_short(record, State.OVER_BUDGET, f"its host stopped at the budget. {said}")
        if problem:
            how = (
                f"was ended by signal {-status}" if status and status < 0 else f"exited with status {status}"
            )
            summary = f"its agent {how if status else 'failed'}" + (f": {said}" if said else "")
            again = NextTurn(text=prompts.carry_on(turn.text, summary), summary=summary, is_attempt=True)
            return record.to(State.WAITING, summary, next=again)
        record = attrs.evolve(record, next=None)
        with self.plane.read() as tx:
            awake = woken(record, Messages.waiting(tx, record.name), ())
        return awake if awake and not self.exceeded(record) else self.queue(record)

    def read_worktree(self, name: str) -> None:
        """Admit what no hook has seen. Of two conflicting tasks, the first to finish then lands first."""
        check_before_landing(self.plane, acting_agent(self.plane, name))

    def queue(self, record: TaskRecord) -> TaskRecord:
        plane, name = self.plane, record.name
        with plane.read() as tx:
            had_mark = READY.get(tx, name)
        if not had_mark:  # otherwise the agent marked it, and the verdict may be on that
            forget_verdict(self.records, name)
        with suppress(NoChanges):
            marked = ready(plane, name)
            questions = {str(each.reason): each.why for each in marked.questions}
            record = attrs.evolve(record, questions=questions, left_out=marked.left_out)
            return record.to(State.QUEUED, next=None, content=marked.content)
        agent = acting_agent(plane, name)
        if record.has_landed or agent.landed != record.landed_as:
            return landed(record, agent)
        said = clip(mask(record.report.message), 400)
        return record.to(State.NO_CHANGES, f"its agent said: {said}" if said else "", next=None, resolving=())


def set_aside(plane: Plane, record: TaskRecord, *, wanted: bool) -> None:
    """Work that is set aside denies nobody's edit, and reserves nothing. `--all` takes no unfinished work."""
    name, unfinished = record.name, bool(record.turns and (record.next or record.state is State.STOPPED))
    with plane.read() as tx:
        old = TURNS.get(tx, name)
        now = (old.set_aside, old.unfinished) if old else (False, False)
        if now == (wanted, unfinished) or not AGENTS.get(tx, name):
            return
    with plane.write() as tx:
        turn = (not wanted and TURNS.get(tx, name)) or Activities(name, Activity.IDLE, tx.now())
        TURNS.put(tx, attrs.evolve(turn, set_aside=wanted, unfinished=unfinished))
        if wanted and (intent := intents.find(tx, name)) and intent.state in intents.LIVE:
            intents.RECORDS.put(tx, attrs.evolve(intent, lease_expires_at=stamp(tx.now())))
            intents.expire_leases(tx)


def unmark(plane: Plane, name: str, content: str | None = None) -> None:
    with plane.write() as tx:
        READY.delete(tx, *(each for each in READY.scan(tx, name) if content in (None, each.content)))


def cut_short(record: TaskRecord, state: State, reason: str) -> TaskRecord:
    """The rest of the turn is no new attempt."""
    text = prompts.carry_on(record.next.text if record.next else "")
    return record.to(state, reason, next=NextTurn(text=text, summary="it carries on"), is_running=False)


def new_conversation() -> str:
    return f"host-{os.urandom(4).hex()}"

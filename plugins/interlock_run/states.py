"""What has become of a task whose agent is not running, as the store and the last verdict have it."""

from collections.abc import Callable, Collection, Mapping

import attrs

from interlock.audit import latest
from interlock.lifecycle import records as intents
from interlock.store import Tx
from interlock.wording import listing
from interlock_land.approval.approvals import how_to_approve
from interlock_land.finished import is_mid_turn
from interlock_land.job import Result
from interlock_land.reasons import Reason
from interlock_run import prompts
from interlock_run.records import UNDER_WAY, NextTurn, Records, State, TaskRecord
from interlock_run.verdicts import Verdict, last_verdict
from interlock_run.waking import Messages, instructed, woken
from interlock_work.agents import AGENTS, Agent, with_producers
from interlock_work.reviews import review_of
from interlock_work.tables import APPROVALS, LAST_CHECKS, LAST_QUESTIONS, READY, TURNS, VERSIONS
from interlock_work.work import is_set_aside

_MENDABLE = {Reason.UNTESTED_MERGE, Reason.COMMIT_HOOK}  # nobody means these, so the agent is asked first
_PHRASES = {
    State.IN_REVIEW: "has yet to be merged",
    State.NEEDS_APPROVAL: "needs approval",
    State.STOPPED: "was stopped",
}


@attrs.frozen
class TaskStates:
    """Reads, and changes nothing."""

    tx: Tx
    records: Records
    own: Mapping[str, TaskRecord]  # this run's
    tips: Mapping[str, str]  # by queued task, its target's
    waived: Collection[str]
    sets_aside: Callable[[State], bool]
    follows_reviews: bool

    def of(self, record: TaskRecord) -> TaskRecord:
        tx, name = self.tx, record.name
        agent, intent = AGENTS.get(tx, name), intents.find(tx, name)
        if changed := if_removed(tx, record) or if_reverted(tx, record):
            return changed
        if record.next and record.state in (State.WAITING, State.HELD):
            is_instructed = record.turns and Messages.waiting(tx, name).has_instruction
            return self._waiting(instructed(record) if is_instructed else record)
        if record.state not in (State.OVER_BUDGET, State.UNAVAILABLE) and (
            awake := woken(record, Messages.waiting(tx, name), agent.holds if agent else ())
        ):
            return awake
        if record.state is State.LANDED or not record.turns:
            return record
        if done := _if_landed(tx, record):
            return done
        if (mark := READY.get(tx, name)) and mark.content != record.content:  # a person has mended it
            return record.to(State.QUEUED, content=mark.content, next=None, questions={})
        if not record.content:
            return record
        if not (agent and intent) or intent.state is intents.State.RELEASED:
            return record.to(State.STOPPED, "its work was dropped or given up", content="")
        return self._queued(record, agent, is_marked=mark is not None)

    def _verdict(self, record: TaskRecord) -> Verdict | None:
        found = last_verdict(self.records, record.name)
        return found if found and found.content in ("", record.content) else None

    def _queued(self, record: TaskRecord, agent: Agent, *, is_marked: bool) -> TaskRecord:
        name, verdict = record.name, self._verdict(record)
        if verdict and verdict.commit:
            return landed(record, agent)
        if gone := tuple(each for each in agent.holds if self._will_not_land(each)):
            summary = f"builds on {listing(gone)}, which will not land now"
            text = f"Your work {summary}. Finish your task without that work."
            turn = NextTurn(text=text, summary=f"it {summary}", syncs=True, without=gone)
            return record.to(State.WAITING, turn.summary, next=turn, content="")
        if verdict and verdict.result is Result.NOTHING_TO_LAND:
            return record.to(State.NO_CHANGES, f"{agent.target} has all its changes already", content="")
        if verdict and verdict.is_own_fault:
            return sent_back(record, _turn_for(verdict, agent))
        if questions := self._questions(record):
            is_asked = verdict and verdict.result is Result.NEEDS_APPROVAL
            if verdict and is_asked and questions.keys() <= _MENDABLE and record.attempt < record.attempts:
                return sent_back(record, _turn_for(verdict, agent))
            why = "; ".join(f"{why} ({reason})" for reason, why in questions.items())
            return record.to(State.NEEDS_APPROVAL, f"{why}. {how_to_approve(name)}")
        if held := self._behind_producer(record):
            return held
        return self._in_review(record) or self._in_queue(record, agent, verdict, is_marked=is_marked)

    def _in_review(self, record: TaskRecord) -> TaskRecord | None:
        review = review_of(self.tx, record.name)
        if review and review.pushed and any(each.content == record.content for each in review.pushed.workers):
            return record.to(State.IN_REVIEW, review.url or f"pushed to {review.branch}", url=review.url)
        if record.state is State.IN_REVIEW and not review and self._was_closed(record):
            return record.to(State.FAILED, f"{record.url or 'its request'} was closed unmerged", content="")
        return record if record.state is State.IN_REVIEW else None

    def _was_closed(self, record: TaskRecord) -> bool:
        ends = latest(self.tx, ("pull_request_closed", "pull_request_merged"), record.name)
        return (last := next(ends, None)) is not None and last.event_type == "pull_request_closed"

    def _in_queue(
        self, record: TaskRecord, agent: Agent, verdict: Verdict | None, *, is_marked: bool
    ) -> TaskRecord:
        if verdict and verdict.tip == self.tips.get(record.name):
            if verdict.result not in (Result.WOULD_LAND, Result.NEEDS_APPROVAL, Result.WAITING):
                return record.to(State.BLOCKED, f"{verdict.reason.rstrip('.')}. {verdict.hint}")
            if record.state is State.BLOCKED:  # the watch tries again, and tests before each refusal
                return record
        if not is_marked:
            return record.to(State.BLOCKED, withdrawn(record.name))
        return record.to(
            State.QUEUED, f"it lands after {listing(sorted(agent.holds))}" if agent.holds else ""
        )

    def _questions(self, record: TaskRecord) -> dict[str, str]:
        asked, approval = LAST_QUESTIONS.get(self.tx, record.name), APPROVALS.get(self.tx, record.name)
        found = record.questions | (asked.questions if asked and asked.content == record.content else {})
        allowed = {
            *self.waived,
            *(approval.reasons if approval and approval.content == record.content else ()),
        }
        return {reason: why for reason, why in found.items() if reason not in allowed}

    def _is_given_up(self, name: str) -> bool:
        intent = intents.find(self.tx, name)
        return not (intent and AGENTS.get(self.tx, name)) or intent.state is intents.State.RELEASED

    def _will_not_land(self, name: str) -> bool:
        is_aside = self.sets_aside(self.own[name].state) if name in self.own else is_set_aside(self.tx, name)
        return is_aside or self._is_given_up(name)

    def _producers(self, name: str) -> list[str]:
        return [each.name for each in with_producers(self.tx, [name]) if each.name != name]

    def _behind_producer(self, record: TaskRecord) -> TaskRecord | None:
        for name in self._producers(record.name):
            state = self.state_of(name)
            if state not in (*UNDER_WAY, State.IN_REVIEW, State.LANDED, State.HELD):
                return record.to(State.HELD, f"it builds on {name}, which {_phrase(state)}")
        return None

    def state_of(self, name: str) -> State:
        """Of any task or agent. One that a person started is blocked while it is idle and not ready."""
        if name in self.own:
            return self.own[name].state
        record, intent = self.records.get(name), intents.find(self.tx, name)
        if record and (record.state is State.LANDED or self.records.is_live(record)):
            return record.state
        if intent and intent.state is intents.State.COMPLETED:
            return State.LANDED
        if record:
            return State.STOPPED if record.state in UNDER_WAY else record.state
        if intent is None or self._is_given_up(name):
            return State.STOPPED
        if review_of(self.tx, name):
            return State.IN_REVIEW
        if READY.get(self.tx, name):
            return State.QUEUED
        return State.WORKING if is_mid_turn(TURNS.get(self.tx, name), intent) else State.BLOCKED

    def awaits_only_the_watch(self, record: TaskRecord) -> bool:
        names = [record.name, *self._producers(record.name)] if record.content else []
        return {self.state_of(name) for name in names} == {State.QUEUED}

    def to_borrow_from(self, record: TaskRecord) -> list[str]:
        """The rivals whose work its next turn must take in, as the target lacks that."""
        rivals = record.next.rivals if record.next else ()
        live = (name for name in rivals if not self._will_not_land(name))
        return [name for name in live if self.state_of(name) is not State.LANDED]

    def is_moving(self, name: str) -> bool:
        """Whether it can get further with no person's help, or is in a review that the run follows."""
        if (state := self.state_of(name)) is State.IN_REVIEW and self.follows_reviews:
            return bool((review := review_of(self.tx, name)) is None or review.number is not None)
        return state in UNDER_WAY

    def _waiting(self, record: TaskRecord) -> TaskRecord:
        assert record.next
        for name in self.unlanded_before(record):
            if not self.is_moving(name):
                return record.to(State.HELD, f"it starts after {name}, which {_phrase(self.state_of(name))}")
        if before := self.unlanded_before(record):
            return record.to(State.WAITING, f"it starts after {listing(before)}")
        if holders := self.scope_holders(record):
            is_moving = any(
                name in self.own and self.own[name].state is not State.WAITING for name in holders
            )
            is_moving = is_moving and all(map(self.is_moving, holders))
            why = f"its scope is reserved by {listing(holders)}"
            return record.to(State.WAITING if is_moving or self._are_free(holders) else State.HELD, why)
        return record.to(State.WAITING, record.next.summary)

    def _are_free(self, names: Collection[str]) -> bool:
        """Whether these tasks wait only for a job."""
        found = [self.own.get(name) for name in names]
        return all(each and each.state is State.WAITING and not self.scope_holders(each) for each in found)

    def unlanded_before(self, record: TaskRecord) -> list[str]:
        after = () if record.began else record.task.after
        return [name for name in after if self.state_of(name) is not State.LANDED]

    def scope_holders(self, record: TaskRecord) -> list[str]:
        found = (intents.find(self.tx, name) for name in record.reserved_by)
        return [each.intent_id for each in found if each and each.state in intents.LIVE]

    def may_start(self, record: TaskRecord) -> bool:
        """Conflicts in one file are resolved one task at a time, or each answer would spoil the others."""
        turn = record.next
        if not turn or record.state is not State.WAITING:
            return False
        if self.unlanded_before(record) or self.scope_holders(record):
            return False
        others = (each for each in self.own.values() if each.name != record.name)
        is_for_rivals = turn.is_attempt and (turn.rivals or turn.paths)
        return not (is_for_rivals and any(self._goes_first(each, turn) for each in others))

    def _goes_first(self, other: TaskRecord, turn: NextTurn) -> bool:
        """Only a task that waits for no such task goes first, so two never wait for each other."""
        is_rival = other.name in turn.rivals
        if other.state is State.WORKING:
            return is_rival or not set(other.resolving).isdisjoint(turn.paths)
        if other.state is State.WAITING:
            return is_rival and not (other.reserved_by or (other.next and other.next.rivals))
        if other.state is not State.QUEUED:
            return False
        meets = is_rival or any(VERSIONS.get(self.tx, other.name, path) for path in turn.paths)
        meets = meets or not set(other.resolving).isdisjoint(turn.paths)
        return meets and all(self.state_of(name) is State.QUEUED for name in self._producers(other.name))


def _is_completed(tx: Tx, name: str) -> bool:
    return (intent := intents.find(tx, name)) is not None and intent.state is intents.State.COMPLETED


def _if_landed(tx: Tx, record: TaskRecord) -> TaskRecord | None:
    agent = AGENTS.get(tx, record.name)
    is_new = agent.landed != record.landed_as if agent else not (record.next and record.has_landed)
    if not agent:
        return landed(record, None) if is_new and _is_completed(tx, record.name) else None
    # The intent's state is no guide. A request may be merged before the answer to its review is pushed,
    # which completes it; and a test run that was under way at the merge admits it again.
    was_all_sent = record.state is State.IN_REVIEW and not READY.get(tx, record.name)
    was_all_sent = was_all_sent and not review_of(tx, record.name)
    is_done = was_all_sent or not any(VERSIONS.scan(tx, record.name))
    return landed(record, agent) if is_new and is_done else None


def if_removed(tx: Tx, record: TaskRecord) -> TaskRecord | None:
    """The task, if its worktree was cleaned away before a run saw it land: as landed, or as stopped."""
    if not record.turns or record.has_landed or AGENTS.get(tx, record.name):
        return None
    # With no queued work, the landing may be that of an earlier task of this name.
    if _is_completed(tx, record.name) and (record.content or not record.landed_as):
        return landed(record, None)
    return record.to(State.STOPPED, "its work was dropped", content="")


def if_reverted(tx: Tx, record: TaskRecord) -> TaskRecord | None:
    """The task as stopped, if it had landed and the target has since taken its work out."""
    last = LAST_CHECKS.get(tx, record.name) if record.state is State.LANDED else None
    commit = last.bases.reverted_by[:7] if last else ""
    if commit in ("", record.reverted_by):  # a last check outlasts the next landing by a moment
        return None
    turn = NextTurn(text=prompts.reverted(commit), syncs=True)
    stopped = record.to(State.STOPPED, f"its work was reverted in {commit}", next=turn, has_landed=False)
    return attrs.evolve(stopped, reverted_by=commit, since=record.since)  # so that a `say` since then counts


def since_its_run(tx: Tx, record: TaskRecord) -> TaskRecord:
    """A person may have landed, dropped or undone its work."""
    if reverted := if_reverted(tx, record):
        return reverted
    if record.state is State.LANDED or not record.turns:
        return record
    carries_on = record.next and record.state in (*UNDER_WAY, State.HELD)
    now = if_removed(tx, record) or (None if carries_on else _if_landed(tx, record))
    return attrs.evolve(now or record, since=record.since)


def _phrase(state: State) -> str:
    return _PHRASES.get(state, "has not landed")


def _turn_for(verdict: Verdict, agent: Agent) -> NextTurn:
    return NextTurn(
        text=prompts.not_landed(verdict, agent.target),
        summary=verdict.reason.rstrip("."),
        is_attempt=True,
        syncs=True,
        rivals=verdict.rivals,
        paths=verdict.paths,
        is_conflict=verdict.result is Result.CONFLICT,
    )


def sent_back(record: TaskRecord, turn: NextTurn) -> TaskRecord:
    return record.to(State.WAITING, turn.summary, next=turn, content="")


def landed(record: TaskRecord, agent: Agent | None) -> TaskRecord:
    own = [each for each in agent.landings if not each.borrowed] if agent else []
    where = f"on {agent.target} in {own[-1].commit[:7]}" if agent and own else ""
    where += f", without {listing(record.left_out)}, which it did not commit" * bool(
        where and record.left_out
    )
    facts = {"has_landed": True, "landed_as": agent.landed if agent else None}
    return record.to(State.LANDED, where, content="", next=None, resolving=(), **facts)


def withdrawn(name: str) -> str:
    return (
        f"it was edited or withdrawn after its agent had finished. `interlock ready {name}` queues it again."
    )

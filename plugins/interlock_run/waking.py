"""The messages that wait for an agent, and which of them are worth a turn."""

from collections.abc import Collection, Sequence

import attrs

from interlock import Plane
from interlock.codec import stamp
from interlock.lifecycle.notices import NOTICES, Notice, acknowledge
from interlock.store import Tx
from interlock.wording import listing
from interlock_agents.comment import INSTRUCTION
from interlock_land.outcomes import FAILURE_NEWS
from interlock_memory import inbox
from interlock_memory.inbox import SignalType
from interlock_memory.signals import Received, received
from interlock_run.records import NextTurn, State, TaskRecord
from interlock_work import news
from interlock_work.tables import is_about_edits

REVIEW = "review"  # a kind of news
MOST_WAKES = 20  # in a row with no instruction, so that two agents cannot signal each other for ever
_FROM_PRODUCERS = (news.CONFLICT, "signature_changed")
_OUTDATED = (FAILURE_NEWS, "not_ready")  # by the prompt
_ASKING = (SignalType.QUERY, SignalType.DELEGATE)
_TELLING = (*_ASKING, SignalType.INFORM, SignalType.WARN)
_CHARACTERS = 25_000  # of messages in one prompt; the rest waits for the next


@attrs.frozen
class Messages:
    name: str
    notices: Sequence[Notice]
    signals: Sequence[Received]

    @classmethod
    def waiting(cls, tx: Tx, name: str) -> "Messages":
        """Signals to everybody are left to the hooks, as are those that a hook has announced."""
        signals = []
        if inbox.ever_signalled(tx, name):
            position = inbox.cursor(tx, name)
            signals = received(tx, inbox.unread(tx, position, 100, after=position.told))
        notices = list(filter(is_about_edits, news.undelivered(tx, name)))
        return cls(name, notices, [each for each in signals if not each.is_broadcast])

    @property
    def has_instruction(self) -> bool:
        return any(each.notice_type == INSTRUCTION for each in self.notices)

    def fitting(self) -> "Messages":
        sizes = [*(len(each.message) for each in self.notices), *(len(each.content) for each in self.signals)]
        count = sum(sum(sizes[: end + 1]) <= _CHARACTERS for end in range(len(sizes)))
        return Messages(self.name, self.notices[:count], self.signals[: max(0, count - len(self.notices))])

    def texts(self, *, synced: bool) -> list[str]:
        outdated = (*_OUTDATED, news.CONFLICT) if synced else _OUTDATED
        return [each.message for each in self.notices if each.notice_type not in outdated]

    def note_delivery(self, plane: Plane) -> None:
        if self.notices or self.signals:
            with plane.write() as tx:
                for notice in (each for each in self.notices if NOTICES.get(tx, each.id) == each):
                    acknowledge(tx, notice)
                inbox.acknowledge(tx, self.name, self.signals)


def woken(record: TaskRecord, messages: Messages, producers: Collection[str]) -> TaskRecord | None:
    """The task as it waits for a turn, if a message calls for one."""
    # What was said before a task was stopped or timed out must not start it again at once.
    cut_off = stamp(record.since) if record.next or record.state is State.STOPPED else ""
    kinds = {each.notice_type for each in messages.notices if each.created_at > cut_off}
    if INSTRUCTION in kinds:
        return instructed(record)
    if record.wakes >= MOST_WAKES or record.state is State.STOPPED:
        return None
    if REVIEW in kinds:
        return _waiting(attrs.evolve(record, attempt=0, seconds=0), "has a review to answer", is_attempt=True)
    if not (record.content or record.state in (State.NO_CHANGES, State.LANDED, State.WORKING)):
        return None
    notices = (each for each in messages.notices if each.notice_type in _FROM_PRODUCERS)
    if changed := sorted({each.producer_intent_id for each in notices}.intersection(producers)):
        summary = f"builds on {listing(changed)}, whose work has changed"
        text = f"Your work {summary}. Make yours work with it."
        return _waiting(record, summary, text=text, syncs=True, rivals=tuple(changed))
    wanted = _ASKING if record.state is State.LANDED else _TELLING
    if senders := sorted({each.sender for each in messages.signals if each.type in wanted}):
        return _waiting(record, f"has a signal from {listing(senders)}")
    return None


def instructed(record: TaskRecord) -> TaskRecord:
    """A person's word gives it its attempts and its time again."""
    afresh = attrs.evolve(record, attempt=0, seconds=0, wakes=0)
    return _waiting(afresh, "has a further instruction", is_attempt=True)


def _waiting(
    record: TaskRecord,
    summary: str,
    *,
    is_attempt: bool = False,
    text: str = "",
    syncs: bool = False,
    rivals: tuple[str, ...] = (),
) -> TaskRecord:
    """What it was yet to be told, such as why its last attempt failed, still goes with the message."""
    turn = record.next or NextTurn(text=text, syncs=syncs or record.state is State.LANDED, rivals=rivals)
    turn = attrs.evolve(turn, summary=f"it {summary}", is_attempt=is_attempt, is_conflict=False)
    return record.to(State.WAITING, turn.summary, next=turn, content="", wakes=record.wakes + 1)

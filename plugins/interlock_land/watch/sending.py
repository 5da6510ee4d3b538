"""When `watch --pr` runs `pr`: for new ready work, and at intervals while there is something to follow."""

import attrs

from interlock_land.watch.events import Event, Kind
from interlock_land.watch.runs import Answer, Process, Sending
from interlock_land.watch.view import View

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 5, 300
_NEVER_REPEATED = (Kind.COMMENT, Kind.CHECK_FAILED)  # so two that read alike are two


def without_marks(view: View) -> View:
    """For the queue, which then tests finished work together as ever, and lands none."""
    items = {name: attrs.evolve(each, marked_at=None) for name, each in view.items.items()}
    return attrs.evolve(view, items=items)


def _ready(view: View) -> dict[str, object]:
    """By ready agent, all that could change what becomes of its work."""
    ready = (each for each in view.items.values() if each.ready and not each.questions)
    return {i.name: (i.tree, i.marked_at, i.allowed, view.tips.get(i.target), view.settings) for i in ready}


@attrs.define
class Sender:
    how: Sending
    process: Process | None = None
    new_work: list[str] = attrs.Factory(list)  # the agents for whom the process was started; none for a poll
    errors: int = 0  # in a row
    _tried: dict[str, object] = attrs.Factory(dict)
    _said: set[object] = attrs.Factory(set)  # by the last round that got through, and those since
    _poll_at: float = 0

    def _untried(self, view: View) -> list[str]:
        return [name for name, state in _ready(view).items() if self._tried.get(name) != state]

    def is_due(self, view: View, now: float, *, any_open: bool, once: bool) -> bool:
        """After an error, new work waits too: it would only meet the same."""
        if self.process:
            return False
        may_poll = now >= self._poll_at and not (once and self._poll_at)
        return bool((self._untried(view) and not self.errors) or (may_poll and (any_open or _ready(view))))

    def note_start(self, view: View, process: Process) -> None:
        self.process, self.new_work, self._tried = process, self._untried(view), _ready(view)

    def note_end(self, answer: Answer, now: float) -> list[Event]:
        """The round's events, less each error or refusal that the one before had too."""
        retry = min(FIRST_RETRY_SECONDS * 2 ** min(self.errors, 10), LAST_RETRY_SECONDS)
        self._poll_at = now + max(answer.wait, retry if answer.error else 0)
        self.errors = self.errors + 1 if answer.error else 0
        keyed: list[tuple[object, Event]] = [
            ((e.event, e.names, e.commit, e.message), e) for e in answer.events
        ]
        if answer.error:  # by its code, since a lost connection is described differently each time
            keyed.append((answer.code or answer.error, Event(Kind.ERROR, message=answer.error)))
        fresh = [
            Event(e.event, e.names, e.target, e.message, e.commit)  # with the time at which it is printed
            for key, e in keyed
            if key not in self._said or e.event in _NEVER_REPEATED or {*e.names} & {*self.new_work}
        ]
        self._said = {key for key, _ in keyed} | (self._said if answer.error else set())
        self.process, self.new_work = None, []
        return fresh

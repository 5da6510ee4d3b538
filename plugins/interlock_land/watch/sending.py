"""When `watch --pr` runs `pr`: for new ready work, and at intervals while there is something to follow."""

import attrs

from interlock_land.watch.runs import Answer, Process, Sending
from interlock_land.watch.view import View

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 5, 300


def without_marks(view: View) -> View:
    """For the queue, which then tests finished work together as ever, and lands none."""
    items = {name: attrs.evolve(each, marked_at=None) for name, each in view.items.items()}
    return attrs.evolve(view, items=items)


def _ready(view: View) -> set[object]:
    """Each ready agent, with all that could change what becomes of its work."""
    ready = (each for each in view.items.values() if each.ready and not each.questions)
    return {(i.name, i.tree, i.marked_at, i.allowed, view.tips.get(i.target), view.settings) for i in ready}


@attrs.define
class Sender:
    how: Sending
    process: Process | None = None
    has_work: bool = False  # the process was started for ready work, not just to poll
    _tried: set[object] = attrs.Factory(set)
    _poll_at: float = 0
    _held_until: float = 0  # after an error, which new work would only meet again
    _errors: int = 0  # in a row

    def is_due(self, view: View, now: float, *, any_open: bool, once: bool) -> bool:
        if self.process or now < self._held_until or (once and self._errors):
            return False
        may_poll = now >= self._poll_at and not (once and self._poll_at)
        return not _ready(view) <= self._tried or (may_poll and (any_open or bool(_ready(view))))

    def note_start(self, view: View, process: Process) -> None:
        self.has_work = not _ready(view) <= self._tried
        self.process, self._tried = process, _ready(view)

    def note_end(self, answer: Answer, now: float) -> None:
        self.process, self.has_work = None, False
        self._errors = self._errors + 1 if answer.error else 0
        retry = min(FIRST_RETRY_SECONDS * 2 ** min(self._errors - 1, 10), LAST_RETRY_SECONDS)
        self._poll_at = now + max(answer.wait, retry if answer.error else 0)
        self._held_until = self._poll_at if answer.error else 0

"""Runs what a button asks for. An action goes on if its page is closed, and every page shows it."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Literal

import attrs

from interlock.errors import as_interlock_error
from interlock.wording import listing
from interlock_web.service import Service

MOST_FINISHED = 4  # that are kept until they are dismissed
WORDS = {  # by verb: while it runs, once it is done, and if it is not
    "approve": ("Approving {}", "Approved {}", "Could not approve {}"),
    "land": ("Landing {}", "Landed {}", "Could not land {}"),
    "pr": ("Opening a pull request for {}", "Pushed {}", "Could not open a pull request for {}"),
    "stop": ("Stopping {}", "Stopped {}", "Could not stop {}"),
    "undo": ("Undoing {}", "Undid {}", "Could not undo {}"),
    "clean": ("Dropping {}", "Dropped {}", "Could not drop {}"),
}
_UNDO_BY_REQUEST = ("Opening a pull request to undo {}", "Proposed to undo {}", "Could not undo {}")


@attrs.define
class Action:
    id: int
    verb: str
    arguments: Mapping[str, Any]
    state: Literal["running", "done", "refused", "error"] = "running"
    progress: deque[str] = attrs.Factory(lambda: deque(maxlen=3))
    text: str = ""
    code: str = ""  # of the error

    @property
    def names(self) -> list[str]:
        names = self.arguments.get("names")
        return list(map(str, names)) if isinstance(names, list) else [str(self.arguments.get("name", ""))]

    @property
    def title(self) -> str:
        who = listing(self.names, 3) if self.state != "refused" or len(self.names) == 1 else "all of them"
        words = _UNDO_BY_REQUEST if self.verb == "undo" and self.arguments.get("pr") else WORDS[self.verb]
        return words[{"running": 0, "done": 1}.get(self.state, 2)].format(who)


class Actions:
    def __init__(self, service: Service, changed: Callable[[], None]) -> None:
        self._service, self._changed = service, changed
        self._ids, self._lock = count(1), threading.Lock()
        self._actions: dict[int, Action] = {}

    def shown(self) -> list[Action]:
        with self._lock:
            return [attrs.evolve(each, progress=each.progress.copy()) for each in self._actions.values()]

    def start(self, verb: str, arguments: Mapping[str, Any]) -> int:
        """A second click, or one on another page, joins the action that is running."""
        with self._lock:
            for each in self._actions.values():
                if (each.state, each.verb, each.arguments) == ("running", verb, arguments):
                    return each.id
            action = Action(next(self._ids), verb, arguments)
            # Any next action clears a success. Only one on the same work clears a refusal.
            finished = [each for each in self._actions.values() if each.state != "running"]
            seen = [each for each in finished if each.state == "done" or each.names == action.names]
            for each in (*seen, *finished[: 1 - MOST_FINISHED]):
                self._actions.pop(each.id, None)
            self._actions[action.id] = action
        # A daemon, so that Ctrl-C need not wait for the tests. Every operation survives a kill.
        threading.Thread(target=self._run, args=(action,), daemon=True).start()
        self._changed()
        return action.id

    def dismiss(self, number: int) -> None:
        with self._lock:
            if number in self._actions and self._actions[number].state != "running":
                del self._actions[number]
        self._changed()

    def _run(self, action: Action) -> None:
        def progress(text: str) -> None:
            with self._lock:
                action.progress.append(text)
            self._changed()

        try:
            action.text, is_refused = self._service.outcome(action.verb, action.arguments, progress)
            action.state = "refused" if is_refused else "done"
        except (Exception, SystemExit) as error:
            known = as_interlock_error(error)
            action.text, action.code, action.state = known.explained, known.code, "error"
        self._changed()

"""The watch of a run, which does all the testing and landing."""

import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

import attrs

from interlock import InterlockError
from interlock.errors import WrongState
from interlock_land.settings import land_settings
from interlock_land.watch.events import Event, Kind
from interlock_land.watch.lease import Leadership, delivery_file, is_watched
from interlock_land.watch.loop import Watch
from interlock_run.records import NEEDS_PERSON, Records, State, TaskRecord
from interlock_run.states import withdrawn
from interlock_run.verdicts import note_stall
from interlock_run.view import Update
from interlock_work.agents import AGENTS
from interlock_work.other_hosts import target_tip
from interlock_work.targets import default_target

STALL_SECONDS = 5  # for which a watch does nothing about queued work, before that counts as blocked
# Of a task's events, the others are told as its state.
_PASSED_ON = (Kind.COMMENT, Kind.CHECK_FAILED, Kind.ERROR)
_NO_REFUSAL = (Kind.TESTING, Kind.PASSED, Kind.CANCELLED, Kind.WATCHING, Kind.STANDING_BY, Kind.FLAKY)
_NOTIFIED_AS = {State.NEEDS_APPROVAL: Kind.NEEDS_APPROVAL, State.BLOCKED: Kind.REFUSED}


def require_same_delivery(watch: Watch) -> None:
    """Another watch would otherwise land work that was meant for a pull request."""
    with suppress(FileNotFoundError):
        if (theirs := delivery_file(watch.plane).read_text()) != watch.delivery and is_watched(watch.plane):
            how = f"with {theirs}" if theirs else f"without {watch.delivery}"
            raise WrongState(f"another watch or run is at work here, {how}", hint="End it, or use its flags.")


@attrs.define
class Watching:
    watch: Watch
    leadership: Leadership
    records: Records
    expected: Collection[str] = ()  # the tasks that wait for nothing but a watch
    _idle_since: dict[str, float] = attrs.Factory(dict)
    _refusals: dict[str, str] = attrs.Factory(dict)  # the last, by task; under "" the watch's own error

    @property
    def wake(self) -> threading.Event:
        return self.watch.wake

    @property
    def waived(self) -> set[str]:
        return {*self.watch.options.allow, *land_settings(self.watch.plane).allow}

    def step(self, own: Mapping[str, TaskRecord]) -> list[Update]:
        self.watch.notifier.spared = own.keys()
        self.watch.step(self.leadership)
        updates = []
        for event in self.watch.take_events():
            for name in event.names or [""]:
                self._refusals[name] = "" if event.event in _NO_REFUSAL else event.message
            is_of_tasks = event.names and own.keys() >= set(event.names)
            if is_of_tasks and event.event is Kind.TESTING:  # nothing is said of work that is not queued
                if any(own[name].state is State.QUEUED for name in event.names):
                    updates.append(Update(event.event, event.names, event.message))
            elif is_of_tasks and event.event is Kind.IN_REVIEW:  # a rebuilt request changes no task's state
                if event.message.startswith("updated") and own[event.names[0]].state is State.IN_REVIEW:
                    updates.append(Update(event.event, event.names, event.message))
            elif event.event in _PASSED_ON or not (is_of_tasks or event.event is Kind.WATCHING):
                updates.append(Update(event.event, event.names, event.message))
        now, waiting = time.monotonic(), self.expected if self.watch.is_idle else ()
        self._idle_since = {name: self._idle_since.get(name, now) for name in waiting}
        for name in (name for name in waiting if now >= self._idle_since[name] + STALL_SECONDS):
            why = self._refusals.get(name) or self._refusals.get("") or withdrawn(name)
            note_stall(self.records, own[name], self.tip(own[name]), why)
            self._idle_since[name] = now
        return updates

    def _target(self, record: TaskRecord) -> tuple[str, bool]:
        """And whether it has an agent."""
        with self.watch.plane.read() as tx:
            agent = AGENTS.get(tx, record.name)
        return agent.target if agent else record.into or default_target(self.watch.repo), agent is not None

    def tip(self, record: TaskRecord) -> str:
        with suppress(InterlockError):
            return target_tip(self.watch.plane, self._target(record)[0])
        return ""

    def call_person(self, record: TaskRecord) -> None:
        """Through `[land] notify`, and only once the agent can do no more."""
        if record.state in NEEDS_PERSON:
            with suppress(InterlockError):  # the line is printed all the same
                (target, has_agent), kind = self._target(record), _NOTIFIED_AS.get(record.state, Kind.FAILED)
                names, lead = ([record.name], "") if has_agent else ([], f"{record.name}: ")
                event = Event(kind, names, target, f"{lead}{record.reason or record.state}")
                self.watch.notifier.call(event, "", record.name, record.reason, record.turns)

    def close(self) -> None:
        self.watch.close()
        self.watch.notifier.wait()

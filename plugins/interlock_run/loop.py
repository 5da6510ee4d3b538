"""The rounds of a run: collect what has ended, see where each task stands, and start what is due."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import attrs

from interlock.errors import StoreError, as_interlock_error
from interlock.lifecycle.records import extend
from interlock_hosts.driver import Problem
from interlock_land.settings import land_settings
from interlock_land.watch.loop import TICK_SECONDS
from interlock_run.processes import Exit, Processes
from interlock_run.records import UNDER_WAY, State, TaskRecord, sets_aside
from interlock_run.states import TaskStates
from interlock_run.steps import Prepared, Steps, cut_short, set_aside, unmark
from interlock_run.turns import Turn
from interlock_run.view import Row, Table, Update
from interlock_run.watching import Watching

MOST_PREPARING = 4  # worktrees that are set up or synced at once
RENEW_SECONDS = 60  # between renewals of the leases, as an agent may have no hooks
METER_SECONDS = 2.0  # at least, between readings of a running agent's cost
METER_SHARE = 0.002  # of the time, at most, for each agent's
RATE_LIMIT_SECONDS = 300  # after which a run that stays tries a rate-limited host again
_TABLE_SECONDS = 0.5
_LEAVE_SECONDS = 5  # for a sync to end at Ctrl-C. One that is cut short is finished by the next call.


@attrs.define
class _Running:
    began: float = attrs.Factory(time.monotonic)
    metered: TaskRecord | None = None  # with its cost so far
    meter_at: float = 0
    size: int = 0  # of its output then
    ending: tuple[State, str] | None = None  # why it is being ended


@attrs.define
class Loop:
    steps: Steps
    own: dict[str, TaskRecord]
    watching: Watching
    processes: Processes
    follows_reviews: bool
    stays_for: Callable[[TaskRecord], bool]  # whether a task that waits keeps the run going
    _running: dict[str, _Running] = attrs.Factory(dict)
    _preparing: dict[str, threading.Thread] = attrs.Factory(dict)
    _prepared: deque[TaskRecord | Prepared] = attrs.Factory(deque)
    _updates: deque[Update] = attrs.Factory(deque)
    _seen: object = None
    _renewed_at: float = 0
    _goes_on: bool = True
    _all_reviewed: bool = False

    def updates(self, until: Callable[[], bool]) -> Iterator[Update | Table]:
        drawn_at = 0.0
        while self._goes_on and not until():
            self.watching.wake.clear()
            self._round()
            is_due = bool(self._updates) or time.monotonic() >= drawn_at + _TABLE_SECONDS
            while self._updates:
                yield self._updates.popleft()
            if is_due:
                drawn_at = time.monotonic()
                yield Table([Row.of(self._so_far(name), live=True) for name in self.own])
            self.watching.wake.wait(TICK_SECONDS if self._goes_on else 0)

    def close(self) -> None:
        """End every agent. The next run resumes each, and uses no attempt on that."""
        self.processes.close()
        for name in list(self._running):
            running = self._running[name]
            running.ending = running.ending or (State.WAITING, "it was interrupted")
            self._end_turn(Exit(name), reads_worktree=False)
        deadline = time.monotonic() + _LEAVE_SECONDS
        for thread in self._preparing.values():
            thread.join(max(0, deadline - time.monotonic()))
        for each in self._prepared:
            self.own[_record_of(each).name] = _record_of(each)
        for record in (self.own[name] for name in self._preparing):
            self._save(
                record.to(State.WAITING, "it was interrupted") if record.state is State.WORKING else record
            )

    def _round(self) -> None:
        for ended in self.processes.exits():
            self._end_turn(ended)
        while self._prepared:
            self._start_process(self._prepared.popleft())
        for name in self._running:
            self._hold_to_limits(name)
        self._renew()
        self._updates += self.watching.step(self.own)
        seen = (self.steps.plane.store.wait(None, 0), self.steps.records.last_announced(), time.time() // 5)
        if seen != self._seen:
            self._seen, self._all_reviewed = seen, land_settings(self.steps.plane).review
            self._stop_those_asked()
            self._settle()

    def _save(self, record: TaskRecord, *, quietly: bool = False) -> None:
        """The mark goes first: after a kill, one that was left would pass for a person's."""
        old, name, steps = self.own[record.name], record.name, self.steps
        if record.state is State.STOPPED:
            unmark(steps.plane, name)
        elif old.content and not record.content:
            unmark(steps.plane, name, old.content)
        steps.records.put(record)
        self.own[name] = record
        if record.state is not State.WORKING:
            set_aside(steps.plane, record, wanted=self._sets_aside(record.state))
        steps.records.announce()
        if not quietly and (record.state is not old.state or record.is_running > old.is_running):
            why = record.reason.partition(": ")[0] if record.is_running else record.reason  # it was just told
            self._updates.append(Update(record.state, [name], why))
            self.watching.call_person(record)

    def _sets_aside(self, state: State) -> bool:
        return sets_aside(state, all_reviewed=self._all_reviewed)

    def _guarded(self, record: TaskRecord, step: Callable[[], TaskRecord]) -> TaskRecord:
        """One task's error is no reason for the others to stop."""
        try:
            return step()
        except StoreError:
            raise
        except Exception as error:
            return cut_short(record, State.ERROR, as_interlock_error(error).explained)

    def _so_far(self, name: str) -> TaskRecord:
        if (running := self._running.get(name)) is None:
            return self.own[name]
        record = running.metered or self.own[name]
        return attrs.evolve(record, seconds=record.seconds + time.monotonic() - running.began)

    def _hold_to_limits(self, name: str) -> None:
        running, record, now = self._running[name], self.own[name], time.monotonic()
        if now >= running.meter_at:
            size = Turn.of(self.steps.records, name, record.turns).size()
            if size != running.size:
                metered = self._guarded(record, partial(self.steps.reported, record, None))
                running.metered, running.size = attrs.evolve(record, report=metered.report), size
            running.meter_at = now + max(METER_SECONDS, (time.monotonic() - now) / METER_SHARE)
        if not running.ending and (limit := self.steps.exceeded(self._so_far(name))):
            running.ending = limit
            self.processes.end(name)

    def _end_turn(self, ended: Exit, *, reads_worktree: bool = True) -> None:
        steps, running, record = self.steps, self._running[ended.name], self.own[ended.name]
        record = steps.leave(attrs.evolve(record, seconds=self._so_far(ended.name).seconds))
        if not ended.error:
            status = None if running.ending else ended.status
            record = self._guarded(record, partial(steps.reported, record, status))

        def conclude() -> TaskRecord:
            if reads_worktree:
                steps.read_worktree(ended.name)
            return (
                cut_short(record, *running.ending)
                if running.ending
                else steps.end(record, ended.status, ended.error)
            )

        self._save(self._guarded(record, conclude) if record.state is State.WORKING else record)
        del self._running[ended.name]

    def _renew(self) -> None:
        if time.monotonic() >= self._renewed_at + RENEW_SECONDS:
            self._renewed_at = time.monotonic()
            with self.steps.plane.write() as tx:
                for record in (each for each in self.own.values() if each.state in UNDER_WAY and each.turns):
                    extend(tx, record.name)
        for record in list(self.own.values()):
            is_limited = record.state is State.UNAVAILABLE and record.problem is Problem.RATE_LIMITED
            if is_limited and time.time() >= record.since + RATE_LIMIT_SECONDS:
                self._save(record.to(State.WAITING, "its host is tried again"))

    def _stop_those_asked(self) -> None:
        for name, record in list(self.own.items()):
            if name in self._preparing or not (file := self.steps.records.stop_file(name)).exists():
                continue
            if running := self._running.get(name):
                running.ending = (State.STOPPED, "")
                self.processes.end(name)
                continue
            if record.state is not State.LANDED:
                self._save(record.to(State.STOPPED, content=""))
            file.unlink()

    def _settle(self) -> None:
        """Until nothing changes, since one task's state bears on another's."""
        while True:
            tips = {name: self.watching.tip(each) for name, each in self.own.items() if each.content}
            now, waived = dict(self.own), self.watching.waived
            idle = [name for name in now if name not in self._running and name not in self._preparing]
            with self.steps.plane.read() as tx:
                states = TaskStates(
                    tx, self.steps.records, now, tips, waived, self._sets_aside, self.follows_reviews
                )
                for name in idle:
                    now[name] = states.of(now[name])
                due = {name: states.to_borrow_from(now[name]) for name in idle if states.may_start(now[name])}
                is_moving = any(map(states.is_moving, now))
                self.watching.expected = [name for name in idle if states.awaits_only_the_watch(now[name])]
            if not (self._save_changed(now.values()) or self._start_next(due)):
                break
        self._goes_on = is_moving or any(map(self.stays_for, self.own.values()))

    def _save_changed(self, records: Iterable[TaskRecord]) -> bool:
        changed = [each for each in records if each != self.own[each.name]]
        for record in changed:
            self._save(record, quietly=record.state is State.WAITING and not record.turns)
        return bool(changed)

    def _start_next(self, due: Mapping[str, list[str]]) -> bool:
        """Whether anything was done. `due` has each task's producers. Work that has begun goes first."""
        records = sorted((self.own[name] for name in due), key=lambda each: not each.turns)
        jobs = len(self._running) + len(self._preparing)
        is_full = jobs >= self.steps.limits.jobs or len(self._preparing) >= MOST_PREPARING
        records = [each for each in records if each.turns or not is_full]
        if self._save_changed(self._guarded(r, partial(self.steps.without_a_turn, r)) for r in records):
            return True
        if is_full or not records:
            return False
        name, paths = records[0].name, records[0].next.paths if records[0].next else ()
        record = records[0].to(State.WORKING, "its worktree is being prepared", resolving=paths)
        self._save(record, quietly=True)
        self._preparing[name] = threading.Thread(target=self._prepare, args=[record, due[name]], daemon=True)
        self._preparing[name].start()
        return True

    def _prepare(self, record: TaskRecord, producers: list[str]) -> None:
        try:
            self._prepared.append(self.steps.prepare(record, producers))
        except Exception as error:
            self._prepared.append(record.to(State.ERROR, as_interlock_error(error).explained))
        self.watching.wake.set()

    def _start_process(self, prepared: TaskRecord | Prepared) -> None:
        record = _record_of(prepared)
        del self._preparing[record.name]
        if not isinstance(prepared, Prepared):
            self._save(record)
        elif self.steps.records.stop_file(record.name).exists():
            self._save(record.to(State.STOPPED))
        else:
            self._save(self.steps.begin(prepared, time.time()))
            self._running[record.name] = _Running()
            prepared.messages.note_delivery(self.steps.plane)
            self.processes.start(record.name, prepared.command)


def _record_of(prepared: TaskRecord | Prepared) -> TaskRecord:
    return prepared.record if isinstance(prepared, Prepared) else prepared

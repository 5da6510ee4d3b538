"""Blocks an agent until there is something for it to do."""

import math
import time
from typing import Annotated, Literal

import attrs

from interlock.admission.admit import prepare, resume
from interlock.admission.evaluation import evaluate
from interlock.admission.lookups import Lookups, with_lookups
from interlock.codec import stamp
from interlock.lifecycle.leases import kept_alive
from interlock.lifecycle.notices import Notice
from interlock.lifecycle.notices import inbox as pending_notices
from interlock.lifecycle.records import RECORDS, State, expire_leases, fetch, find
from interlock.lifecycle.reservations import Reservation
from interlock.model.intent import ChangeIntent
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.tables import Range
from interlock_memory import inbox
from interlock_memory.agents import AgentId, caller, mark_seen
from interlock_memory.signals import PAGE, Received, received, show
from interlock_memory.text import require_range

MAX_SECONDS = 3600
TICK_SECONDS = 0.5  # between checks, because a lease can expire or a client leave with no commit
REPORT_SECONDS = 15


@attrs.frozen
class Woken:
    reason: Literal["signal", "notice", "admissible", "admitted", "timeout"]
    message: str
    signals: tuple[Received, ...] = ()
    notices: tuple[Notice, ...] = ()


class _Admission:
    """Tells whether a blocked intent would be admitted now, without asking for it."""

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.prepared: tuple[ChangeIntent, list[Reservation]] | None = None

    def possible(self, intent: ChangeIntent) -> bool:
        if self.prepared is None or self.prepared[0] != intent:
            self.prepared = intent, prepare(self.plane, intent)
        reservations = self.prepared[1]

        def allowed(lookups: Lookups) -> bool:
            with self.plane.read() as tx:
                return evaluate(tx, lookups, intent, reservations)[0].allowed

        return with_lookups(self.plane, allowed)


def _expire_leases_if_due(plane: Plane) -> None:
    with plane.read() as tx:
        due = RECORDS.probe(tx, "live", [("until", Range(stop=stamp(tx.now())))], limit=1)
    if due:
        with plane.write() as tx:
            expire_leases(tx)


def _check(plane: Plane, agent: str, name: str, admission: _Admission | None, admit: bool) -> Woken | None:
    with plane.read() as tx:
        signals = tuple(received(tx, inbox.unread(tx, inbox.cursor(tx, agent), PAGE)))
        notices = tuple(pending_notices(tx, name))
        record = find(tx, name) if admission else None
    if record and record.state in (State.ADMITTED, State.ACTIVE):
        return Woken("admitted", f"{name} is admitted.", signals, notices)
    if admission and record and record.state is State.BLOCKED and admission.possible(record.intent):
        if not admit:
            return Woken("admissible", f"{name} can be admitted now. Admit it again.", signals, notices)
        if resume(plane, name).allowed:
            return Woken("admitted", f"{name} is admitted.", signals, notices)
    if signals or notices:
        message = "Acknowledge these when you have dealt with them, or the next wait returns at once."
        return Woken("signal" if signals else "notice", message, signals, notices)
    return None


def _view(woken: Woken) -> str:
    notices = [f"notice {notice.id}: {notice.message}" for notice in woken.notices]
    return "\n".join([*([show(woken.signals)] if woken.signals else []), *notices, woken.message])


@operation(
    section="Memory",
    for_agents=True,
    harmless=True,
    refused=lambda woken: woken.reason == "timeout",
    text=True,
    view=_view,
)
def wait(
    plane: Plane,
    *,
    timeout: Annotated[float, Param("Seconds.")] = 50,
    admit: Annotated[bool, Param("Also admit the blocked intent.")] = False,
    intent_id: Annotated[str | None, Param("The intent, if not the agent's own.", caller=True)] = None,
    agent_id: AgentId = None,
) -> Woken:
    """Block until you have a signal or notice, or your blocked intent can be admitted. Do not poll.

    The intent's lease is kept alive meanwhile. At a shell, a time-out exits with 2.
    """
    require_range(timeout, "timeout", 0, MAX_SECONDS)
    agent = caller(plane, agent_id)
    name = intent_id or agent
    with plane.write() as tx:
        record = find(tx, name) if name == agent else fetch(tx, name)
        mark_seen(tx, plane, agent)
    admission = _Admission(plane) if record and record.state is State.BLOCKED else None
    start, reported = time.monotonic(), -REPORT_SECONDS * 1.0
    checked, cursor = None, plane.store.wait(None, 0)
    with kept_alive(plane, [name]):
        # Check at least once: a client may close its input as soon as it has asked.
        while checked is None or not (plane.client and plane.client.gone()):
            if admission:
                _expire_leases_if_due(plane)
            if cursor != checked and (woken := _check(plane, agent, name, admission, admit)):
                return woken
            if (waited := time.monotonic() - start) >= timeout:
                break
            if waited - reported >= REPORT_SECONDS:
                reported = waited
                plane.progress(f"Waiting, for up to {math.ceil(timeout - waited)} s more.")
            checked, cursor = cursor, plane.store.wait(cursor, min(TICK_SECONDS, timeout - waited))
    return Woken("timeout", "Nothing has happened yet.")

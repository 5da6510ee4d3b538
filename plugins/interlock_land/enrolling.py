"""Giving an intent to work that nobody started or declared."""

import attrs

from interlock import ChangeIntent, Plane
from interlock.admission.admit import admit, resume, revise
from interlock.errors import WrongState
from interlock.lifecycle.records import LIVE, State, find
from interlock.model.intent import Decision


def admit_open(plane: Plane, name: str, target: str, base: str) -> Decision:
    """Make the intent of this name live: the declared one if there is one, else an open one."""
    intent = ChangeIntent(intent_id=name, owner=name, base_revision=target, base_commit=base, open=True)
    with plane.read() as tx:
        record = find(tx, name)
    if record is None:
        return admit(plane, intent)
    if record.intent.open and record.state not in (*LIVE, State.STALE):
        moved = attrs.evolve(record.intent, base_revision=target, base_commit=base)
        return revise(plane, moved, tuple(State))
    return resume(plane, name)


def blocking_reasons(decision: Decision) -> list[str]:
    return list(dict.fromkeys(conflict.reason for conflict in decision.conflicts if conflict.blocking))[:5]


def require_allowed(decision: Decision) -> None:
    if not decision.allowed:
        reasons = " ".join(blocking_reasons(decision))
        raise WrongState(
            f"its intent holds nothing, and cannot be admitted now. {reasons}", hint=decision.guidance
        )

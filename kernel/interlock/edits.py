"""Real changes against declarations: each way round."""

from collections.abc import Callable, Iterable, Sequence

import attrs

from interlock.admission.facts import Facts, decide
from interlock.admission.holds import EDITS, Edit, Hold, edits_under, writers
from interlock.admission.overlap import touches
from interlock.admission.rules import describe
from interlock.lifecycle.records import LIVE, fetch, find
from interlock.model.changes import Change
from interlock.model.decision import Conflict, Outcome
from interlock.model.intent import Access, Kind, Operation, Resource
from interlock.model.paths import fold
from interlock.plane import Plane
from interlock.store import Tx


@attrs.frozen
class Trespass:
    """A change to something that another live intent holds exclusively."""

    path: str
    intent_id: str
    owner: str
    operation: Operation

    def __str__(self) -> str:
        return f"{self.path} is reserved by {self.intent_id} ({describe(self.operation)})"


def trespasses(tx: Tx, facts: Facts, intent_id: str, changes: Iterable[Change]) -> list[Trespass]:
    """For use inside `facts.decide`; `check_changes` is the same on its own."""
    found = []
    for change in changes:
        key = fold(facts.plane, change.path)
        symbols = sorted({name for hunk in change.hunks for name in hunk.symbols if name})
        found += [
            Trespass(change.path, hold.intent_id, hold.owner, hold.operation)
            for hold in writers(tx, key, symbols, besides=intent_id)
            if touches(hold, change, key, facts)
        ]
    return found


def check_changes(plane: Plane, intent_id: str, changes: Sequence[Change]) -> list[Trespass]:
    return decide(plane, lambda tx, facts: trespasses(tx, facts, intent_id, changes))


def record_edits(
    plane: Plane,
    tx: Tx,
    intent_id: str,
    changes: Iterable[Change],
    *,
    replacing: Callable[[str], bool] | None = None,
) -> None:
    """Note a live intent's unlanded changes, and forget those whose path `replacing` accepts.

    They are all forgotten when the intent stops being live.
    """
    record = find(tx, intent_id)
    if record is None or record.state not in LIVE:
        return
    if replacing:
        EDITS.delete(tx, *(edit for edit in EDITS.scan(tx, intent_id) if replacing(edit.change.path)))
    EDITS.put(tx, *(Edit(intent_id, fold(plane, change.path), change) for change in changes))


def against_edits(tx: Tx, facts: Facts, hold: Hold) -> list[Conflict]:
    """Where a new declaration would take over code that somebody has already changed."""
    conflicts = []
    for edit in dict.fromkeys(edit for place in hold.places for edit in edits_under(tx, place)):
        if edit.intent_id != hold.intent_id and touches(hold, edit.change, edit.key, facts):
            path, other = edit.change.path, fetch(tx, edit.intent_id)
            theirs = Operation(Access.WRITE, Resource(Kind.FILE, path), metadata={"open_edit": True})
            reason = f"{describe(hold.operation)} meets {other.intent_id}'s unlanded edits to {path}."
            conflicts.append(
                Conflict(
                    other.intent_id, other.owner, Outcome.SERIALIZE, hold.operation, theirs, reason, True
                )
            )
    return conflicts

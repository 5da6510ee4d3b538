"""Compares real changes with reservations: a new change with existing ones, and the reverse."""

from collections.abc import Callable, Iterable, Sequence

import attrs

from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.admission.rules import describe, touches
from interlock.lifecycle.records import LIVE, State, fetch, find
from interlock.lifecycle.reservations import EDITS, Edit, Reservation, edits_under, writers
from interlock.model.changes import Change
from interlock.model.intent import Access, Conflict, DecisionKind, Kind, Operation, Resource
from interlock.paths import path_key
from interlock.plane import Plane
from interlock.store import Tx


@attrs.frozen
class ReservedChange:
    """A change to something that another live intent has reserved."""

    path: str
    intent_id: str
    owner: str
    operation: Operation

    def __str__(self) -> str:
        return f"{self.path} is reserved by {self.intent_id} ({describe(self.operation)})"


def reserved_changes(
    tx: Tx, lookups: Lookups, intent_id: str, changes: Iterable[Change]
) -> list[ReservedChange]:
    """For use inside `write_with_lookups`. `check_changes` does the same in a transaction of its own."""
    found = []
    for change in changes:
        key = path_key(lookups.plane, change.path)
        symbols = sorted({name for hunk in change.hunks for name in hunk.symbols if name})
        found += [
            ReservedChange(change.path, reservation.intent_id, reservation.owner, reservation.operation)
            for reservation in writers(tx, key, symbols, besides=intent_id)
            if touches(reservation, change, key, lookups)
        ]
    return found


def check_changes(plane: Plane, intent_id: str, changes: Sequence[Change]) -> list[ReservedChange]:
    return write_with_lookups(plane, lambda tx, lookups: reserved_changes(tx, lookups, intent_id, changes))


def record_edits(
    plane: Plane,
    tx: Tx,
    intent_id: str,
    changes: Iterable[Change],
    *,
    replacing: Callable[[str], bool] | None = None,
) -> None:
    """Note an intent's unlanded changes, and forget those whose path `replacing` accepts.

    They outlast its lease, and are forgotten when it ends in any other way.
    """
    record = find(tx, intent_id)
    if record is None or record.state not in (*LIVE, State.EXPIRED):
        return
    if replacing:
        EDITS.delete(tx, *(edit for edit in EDITS.scan(tx, intent_id) if replacing(edit.change.path)))
    EDITS.put(tx, *(Edit(intent_id, path_key(plane, change.path), change) for change in changes))


def unreserved_edits(tx: Tx, reservation: Reservation) -> list[Edit]:
    """Those under its paths that no reservation guards: their intent has no scope, or its lease lapsed."""
    if not (edits := [edit for place in reservation.places for edit in edits_under(tx, place)]):
        return []
    records = (fetch(tx, name) for name in {edit.intent_id for edit in edits})
    names = {record.intent_id for record in records if record.intent.open or record.state not in LIVE}
    return [edit for edit in dict.fromkeys(edits) if edit.intent_id in names]


def conflicts_with_edits(tx: Tx, lookups: Lookups, reservation: Reservation) -> list[Conflict]:
    """Where a new reservation covers code that an open intent has already changed."""
    conflicts = []
    for edit in unreserved_edits(tx, reservation) if reservation.operation.writes else ():
        if edit.intent_id != reservation.intent_id and touches(reservation, edit.change, edit.key, lookups):
            path, other = edit.change.path, fetch(tx, edit.intent_id)
            theirs = Operation(Access.WRITE, Resource(Kind.FILE, path), metadata={"open_edit": True})
            reason = (
                f"{describe(reservation.operation)} overlaps {other.intent_id}'s unlanded edits to {path}."
            )
            conflicts.append(
                Conflict(
                    other.intent_id,
                    other.owner,
                    DecisionKind.SERIALIZE,
                    reservation.operation,
                    theirs,
                    reason,
                    True,
                )
            )
    return conflicts

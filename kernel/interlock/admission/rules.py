"""Whether two reservations overlap, and what follows if they do. Nothing here reads the store."""

from itertools import product

import attrs

from interlock.admission.lookups import Lookups
from interlock.lifecycle.reservations import Place, Reservation, contract_key, name_keys, outer_keys
from interlock.model import globs
from interlock.model.changes import Change, Hunk, Region, parse_region
from interlock.model.intent import Access, Conflict, DecisionKind, Kind, Operation, name_key
from interlock.model.symbols import signature_key, within


def _shared_places(one: Reservation, other: Reservation) -> list[tuple[Place, Place]]:
    return [(a, b) for a, b in product(one.places, other.places) if globs.overlap(a.key, b.key)]


def _same_symbol(one: Reservation, other: Reservation) -> bool:
    shared = _shared_places(one, other)
    if any(within(str(a.symbol), str(b.symbol)) or within(str(b.symbol), str(a.symbol)) for a, b in shared):
        return True
    (my_path, mine), (their_path, theirs) = one.resource.location, other.resource.location
    if (my_path or their_path) and one.places and other.places:
        return False  # at least one names its file, so where they are is what counts
    nested = name_key(mine) in outer_keys(theirs) or name_key(theirs) in outer_keys(mine)
    return nested or _same_name(one, other)


def _same_name(one: Reservation, other: Reservation) -> bool:
    return not set(name_keys(one.resource)).isdisjoint(name_keys(other.resource))


def overlaps(one: Reservation, other: Reservation) -> bool:
    a, b = one.resource, other.resource
    if Kind.CONTRACT in (a.kind, b.kind):
        if a.kind is not b.kind or contract_key(a) != contract_key(b):
            return False
        return not (one.places and other.places) or bool(_shared_places(one, other))
    if a.is_path or b.is_path:
        return bool(_shared_places(one, other))
    return _same_symbol(one, other) if a.kind is b.kind is Kind.SYMBOL else _same_name(one, other)


def region_of(reservation: Reservation, place: Place) -> Region | None:
    """The reserved lines. A region on a glob is ignored, since it is not known which lines it means."""
    resource = reservation.resource
    bounded = resource.is_path and resource.region and "*" not in place.key and "?" not in place.key
    return parse_region(str(resource.region)) if bounded else None


def _disjoint_at(
    bounded: Reservation, place: Place, other: Reservation, other_place: Place, lookups: Lookups
) -> bool:
    region = region_of(bounded, place)
    if region is None or place.key != other_place.key:
        return False
    if other_place.symbol:
        spans = lookups.spans(bounded.commit, place.path, other_place.symbol)
        return spans is not None and not any(map(region.meets, spans))
    theirs = region_of(other, other_place)
    if theirs and (bounded.commit and other.commit):
        theirs = lookups.moved(place.path, theirs, other.commit, bounded.commit)
    return theirs is not None and not region.meets(theirs)


def disjoint(one: Reservation, other: Reservation, lookups: Lookups) -> bool:
    """Whether two reservations on the same file provably share no line."""
    return all(
        _disjoint_at(one, a, other, b, lookups)
        if one.resource.is_path
        else _disjoint_at(other, b, one, a, lookups)
        for a, b in _shared_places(one, other)
    )


def _hunk_in_region(hunk: Hunk, region: Region) -> bool:
    if hunk.removed:
        return region.meets(Region(hunk.start, hunk.start + hunk.removed - 1))
    return region.start < hunk.start <= region.end


def _changes_symbol(change: Change, symbol: str) -> bool:
    return any(within(name, symbol) for hunk in change.hunks for name in hunk.symbols)


def _touches_place(reservation: Reservation, place: Place, change: Change, lookups: Lookups) -> bool:
    if not change.hunks:
        return True
    if place.symbol:
        return _changes_symbol(change, place.symbol)
    region = region_of(reservation, place) if change.kind == "modified" else None
    region = region and lookups.moved(
        place.path, region, reservation.commit or change.base_commit, change.base_commit
    )
    return region is None or any(_hunk_in_region(hunk, region) for hunk in change.hunks)


def touches(reservation: Reservation, change: Change, path_key: str, lookups: Lookups) -> bool:
    """Whether a real change is inside a reservation."""
    if reservation.resource.kind is Kind.CONTRACT:
        return False
    if here := [place for place in reservation.places if globs.covers(place.key, path_key)]:
        return any(_touches_place(reservation, place, change, lookups) for place in here)
    if reservation.resource.kind is not Kind.SYMBOL or reservation.operation.access in ("document", "test"):
        return False
    # A symbol that is new, or that has left the files where it was, is reserved wherever it now appears.
    path, name = reservation.resource.location
    if not _changes_symbol(change, name):
        return False
    if path and not any(lookups.spans(reservation.commit, place.path, name) for place in reservation.places):
        return False  # it was to be added to that file, so it cannot have moved
    return all(lookups.spans(change.base_commit, place.path, name) == [] for place in reservation.places)


_Answer = tuple[DecisionKind, str]  # with the reason


def as_evaluated(operation: Operation) -> Operation:
    """Until it is promoted, a contingent mutation counts as a read."""
    if operation.committed or operation.access is Access.READ:
        return operation
    metadata = operation.metadata | {"contingent_projection": operation.access.value}
    return attrs.evolve(operation, access=Access.READ, required=False, metadata=metadata)


def _contracts(mine: Operation, theirs: Operation, amending: bool) -> _Answer:
    wanted, existing = mine.resource.signature, theirs.resource.signature
    differ = bool(wanted and existing and signature_key(wanted) != signature_key(existing))
    mismatch = DecisionKind.REPLAN, f"the signatures differ: {wanted} against {existing}"
    if not (mine.writes and theirs.writes):
        # An amending producer may change its contract; its consumers go stale instead.
        if differ and not (amending and mine.writes):
            return mismatch
        return DecisionKind.CONTRACT_DEPENDENCY, "the reader builds on the writer's contract"
    if differ:
        return mismatch
    if wanted and existing:
        return DecisionKind.PARALLEL_WITH_CONSTRAINT, f"both must keep the signature {existing}"
    return DecisionKind.REQUIRES_STUB, "both change it, and one gives no signature"


def _names(mine: Reservation, theirs: Reservation, amending: bool) -> _Answer:
    loose = (Access.DOCUMENT, Access.TEST)
    if not any(h.operation.access in loose or h.resource.kind is Kind.CONCEPT for h in (mine, theirs)):
        return DecisionKind.SERIALIZE, "both change it"
    if set(mine.contracts) & set(theirs.contracts):
        return DecisionKind.COMPATIBLE_OVERLAP, "both must keep the contract that they share"
    if amending and mine.contracts and theirs.contracts:  # else neither could be the first to amend
        return DecisionKind.COMPATIBLE_OVERLAP, "it goes stale until it takes up the new contract"
    return DecisionKind.REQUIRES_STUB, "they share no contract whose subject it is"


def _rule(mine: Reservation, theirs: Reservation, lookups: Lookups, amending: bool) -> _Answer:
    a, b = mine.operation, theirs.operation
    if (
        mine.base
        and theirs.base
        and mine.base != theirs.base
        and not lookups.related(mine.commit, theirs.commit)
    ):
        return DecisionKind.REPLAN, "their bases are not known to share history"
    if any(each.writes and each.access in (Access.DELETE, Access.RENAME) for each in (a, b)):
        return DecisionKind.REPLAN, "one deletes or renames it"
    if a.resource.kind is Kind.CONTRACT:
        return _contracts(a, b, amending)
    if not (a.writes and b.writes):
        return DecisionKind.NOTIFY_ON_CHANGE, "the reader is told if the writer changes its plan"
    if not (a.resource.is_path or b.resource.is_path):
        return _names(mine, theirs, amending)
    if disjoint(mine, theirs, lookups):
        return DecisionKind.PARALLEL_WITH_CONSTRAINT, "each must stay within its own lines"
    return DecisionKind.SERIALIZE, "both change it"


def describe(operation: Operation) -> str:
    resource = operation.resource
    return " ".join(filter(None, (operation.access, resource.identifier, resource.region)))


def conflict_between(
    mine: Reservation, theirs: Reservation, lookups: Lookups, *, amending: bool = False
) -> Conflict | None:
    if not (mine.operation.writes or theirs.operation.writes) or not overlaps(mine, theirs):
        return None
    outcome, why = _rule(mine, theirs, lookups, amending)
    a, b = as_evaluated(mine.operation), as_evaluated(theirs.operation)
    reason = f"{describe(a)} overlaps {theirs.intent_id}'s {describe(b)}: {why}."
    return Conflict(theirs.intent_id, theirs.owner, outcome, a, b, reason, outcome.blocks)

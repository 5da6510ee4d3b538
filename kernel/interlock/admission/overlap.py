"""Whether two holds, or a hold and a real change, concern the same thing."""

from itertools import product

from interlock.admission.facts import Facts
from interlock.admission.holds import Hold, Place, contract_key, name_keys, outer_keys
from interlock.model import globs
from interlock.model.changes import Change, Hunk
from interlock.model.intent import Kind, name_key
from interlock.model.regions import Region, parse_region
from interlock.model.symbols import within


def _shared_places(one: Hold, other: Hold) -> list[tuple[Place, Place]]:
    return [(a, b) for a, b in product(one.places, other.places) if globs.overlap(a.key, b.key)]


def _same_symbol(one: Hold, other: Hold) -> bool:
    shared = _shared_places(one, other)
    if any(within(str(a.symbol), str(b.symbol)) or within(str(b.symbol), str(a.symbol)) for a, b in shared):
        return True
    (my_path, mine), (their_path, theirs) = one.resource.location, other.resource.location
    if (my_path or their_path) and one.places and other.places:
        return False  # at least one names its file, so where they are is what counts
    nested = name_key(mine) in outer_keys(theirs) or name_key(theirs) in outer_keys(mine)
    return nested or _same_name(one, other)


def _same_name(one: Hold, other: Hold) -> bool:
    return not set(name_keys(one.resource)).isdisjoint(name_keys(other.resource))


def overlaps(one: Hold, other: Hold) -> bool:
    a, b = one.resource, other.resource
    if Kind.CONTRACT in (a.kind, b.kind):
        if a.kind is not b.kind or contract_key(a) != contract_key(b):
            return False
        return not (one.places and other.places) or bool(_shared_places(one, other))
    if a.is_path or b.is_path:
        return bool(_shared_places(one, other))
    return _same_symbol(one, other) if a.kind is b.kind is Kind.SYMBOL else _same_name(one, other)


def region_of(hold: Hold, place: Place) -> Region | None:
    """The hold's bounds. A region on a glob bounds nothing, since it is not known which lines it means."""
    resource = hold.resource
    bounded = resource.is_path and resource.region and "*" not in place.key and "?" not in place.key
    return parse_region(str(resource.region)) if bounded else None


def _apart(bounded: Hold, place: Place, other: Hold, other_place: Place, facts: Facts) -> bool:
    region = region_of(bounded, place)
    if region is None or place.key != other_place.key:
        return False
    if other_place.symbol:
        spans = facts.spans(bounded.commit, place.path, other_place.symbol)
        return spans is not None and not any(map(region.meets, spans))
    theirs = region_of(other, other_place)
    if theirs and (bounded.commit and other.commit):
        theirs = facts.moved(place.path, theirs, other.commit, bounded.commit)
    return theirs is not None and not region.meets(theirs)


def apart(one: Hold, other: Hold, facts: Facts) -> bool:
    """Whether two holds on the same file provably share no line."""
    return all(
        _apart(one, a, other, b, facts) if one.resource.is_path else _apart(other, b, one, a, facts)
        for a, b in _shared_places(one, other)
    )


def _enters(hunk: Hunk, region: Region) -> bool:
    if hunk.removed:
        return region.meets(Region(hunk.start, hunk.start + hunk.removed - 1))
    return region.start < hunk.start <= region.end


def _changes_symbol(change: Change, symbol: str) -> bool:
    return any(within(name, symbol) for hunk in change.hunks for name in hunk.symbols)


def _touches_place(hold: Hold, place: Place, change: Change, facts: Facts) -> bool:
    if not change.hunks:
        return True
    if place.symbol:
        return _changes_symbol(change, place.symbol)
    region = region_of(hold, place) if change.kind == "modified" else None
    region = region and facts.moved(place.path, region, hold.commit or change.base_commit, change.base_commit)
    return region is None or any(_enters(hunk, region) for hunk in change.hunks)


def touches(hold: Hold, change: Change, path_key: str, facts: Facts) -> bool:
    """Whether a real change falls on what a hold covers."""
    if hold.resource.kind is Kind.CONTRACT:
        return False
    if here := [place for place in hold.places if globs.covers(place.key, path_key)]:
        return any(_touches_place(hold, place, change, facts) for place in here)
    if hold.resource.kind is not Kind.SYMBOL or hold.operation.access in ("document", "test"):
        return False
    # A symbol that is new, or that has left the files where it was, is held wherever it now appears.
    path, name = hold.resource.location
    if not _changes_symbol(change, name):
        return False
    if path and not any(facts.spans(hold.commit, place.path, name) for place in hold.places):
        return False  # it was to be added to that file, so it cannot have moved
    return all(facts.spans(change.base_commit, place.path, name) == [] for place in hold.places)

"""Changes against their own intent: is each one permitted?"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter

from interlock.admission.lookups import Lookups, with_lookups
from interlock.admission.rules import describe
from interlock.lifecycle.reservations import Reservation
from interlock.model.changes import Region, parse_region
from interlock.model.intent import Access, ChangeIntent
from interlock.plane import Plane
from interlock.wording import listing
from interlock_verify.changes import FileChange, FileHunk
from interlock_verify.model import Finding, error
from interlock_verify.scope import WRITES, Scope, accesses_for, reservations_of
from interlock_verify.symbols import SymbolHolds, changes_code

_START, _END = attrgetter("start"), attrgetter("end")
_AMEND = "Undo it, or amend the intent."


def _lines(hunk: FileHunk) -> str:
    if not hunk.removed:
        return f"the insertion before line {hunk.start}"
    return (
        f"line {hunk.start}" if hunk.removed == 1 else f"lines {hunk.start}-{hunk.start + hunk.removed - 1}"
    )


def _joined(regions: Sequence[Region]) -> list[Region]:
    joined: list[Region] = []
    for region in sorted(regions):
        if joined and region.start <= joined[-1].end + 1:
            joined[-1] = Region(joined[-1].start, max(region.end, joined[-1].end))
        else:
            joined.append(region)
    return joined


def _fits(hunk: FileHunk, regions: Sequence[Region]) -> bool:
    """An insertion fits at either edge too, which is how a region grows. `regions` are apart and in order."""
    first, last = hunk.start - hunk.earlier, hunk.start + hunk.later
    near = regions[bisect_left(regions, first - 1, key=_END) : bisect_right(regions, last, key=_START)]
    return any(max(first, region.start) <= min(last, region.end + 1 - hunk.removed) for region in near)


class _Check:
    def __init__(self, scope: Scope, changes: Sequence[FileChange], facts: Lookups) -> None:
        self.scope, self.facts = scope, facts
        self.symbols = SymbolHolds(scope, changes, facts)

    def finding(self, change: FileChange) -> Finding | None:
        here = self.scope.on(change.path)
        paths = [hold for hold in here if hold.resource.is_path and hold.operation.writes]
        if any(not h.resource.region and self.scope.permits(h.operation, change) for h in paths):
            return None
        if change.renamed_from and any(map(_renames_anywhere, self.scope.on(change.renamed_from))):
            return None
        bounded = [
            hold for hold in paths if hold.resource.region and hold.operation.access is not Access.RENAME
        ]
        stray = list(self._stray(change, bounded))
        if any(hold.operation.access is Access.EXTEND and not hold.resource.region for hold in paths):
            stray = [hunk for hunk in stray if hunk.removed]
        # Code may leave a file, but only `delete` removes the file itself.
        if change.hunks and not (stray or change.mode_changed or change.kind == "deleted"):
            return None
        if any(self.scope.permits(hold.operation, change) and change.kind == "deleted" for hold in bounded):
            return None if not stray else _beyond(change, stray, bounded)
        named = filter(changes_code, here)
        limits = [*(hold for hold in bounded if self.scope.permits(hold.operation, change)), *named]
        if limits and change.kind != "deleted":
            return _beyond(change, stray, limits)
        return _undeclared(change, here)

    def _stray(self, change: FileChange, bounded: Sequence[Reservation]) -> Iterator[FileHunk]:
        def regions(*also: Access) -> list[Region]:
            accesses = {*WRITES, *accesses_for(change), *also}
            found = (self._region(hold, change) for hold in bounded if hold.operation.access in accesses)
            return _joined([region for region in found if region])

        inserting, deleting, rewriting = regions(Access.EXTEND), regions(Access.DELETE), regions()
        # Blank lines belong to nobody, and go with a definition that is changed in the same file.
        companion = next((name for hunk in change.hunks for name in hunk.inside), "")
        for hunk in change.hunks:
            if _fits(hunk, inserting if not hunk.removed else rewriting if hunk.added else deleting):
                continue
            if not all(self._declared(name, hunk, change) for name in hunk.inside or [companion]):
                yield hunk

    def _declared(self, name: str, hunk: FileHunk, change: FileChange) -> bool:
        holds = self.symbols.covering(name, change)
        return any(hold.operation.access is not Access.EXTEND or not hunk.removed for hold in holds)

    def _region(self, hold: Reservation, change: FileChange) -> Region | None:
        region = parse_region(str(hold.resource.region))
        if change.kind == "added" or not (hold.commit and change.base_commit):
            return region
        return self.facts.moved(change.path, region, hold.commit, change.base_commit)


def _renames_anywhere(hold: Reservation) -> bool:
    operation = hold.operation
    return (
        hold.resource.is_path
        and operation.writes
        and operation.access is Access.RENAME
        and not operation.destination
    )


def _described(holds: Sequence[Reservation]) -> str:
    return listing(list(dict.fromkeys(describe(hold.operation) for hold in holds)), most=8)


def _beyond(change: FileChange, stray: Sequence[FileHunk], limits: Sequence[Reservation]) -> Finding:
    declared = _described(limits)
    if not stray:
        what = "its mode" if change.mode_changed else "the file as a whole"
        return error(
            "region_violation", f"{change.path}: {what} changed, beyond {declared}. {_AMEND}", change.path
        )
    where = listing([_lines(hunk) for hunk in stray])
    names = list(dict.fromkeys(name for hunk in stray for name in hunk.inside if name))
    inside = f" (in {listing(names)})" if names else ""
    message = f"{change.path}: {where} of the base{inside} went beyond {declared}. {_AMEND}"
    return error("region_violation", message, change.path, next(iter(names), None))


def _undeclared(change: FileChange, here: Sequence[Reservation]) -> Finding:
    what = f"{change.path} was {'changed' if change.kind == 'modified' else change.kind}"
    contingent = [h.operation.access for h in here if h.resource.is_path and not h.operation.committed]
    if mode := next((access for access in accesses_for(change) if access in contingent), None):
        why = f"but is only contingent. Promote it with `interlock promote-scope --mode {mode}`."
    elif declared := _described([hold for hold in here if hold.operation.committed]):
        needed = Access.DELETE if change.kind == "deleted" else Access.WRITE
        why = f"which needs `{needed}`, but the intent has only: {declared}. {_AMEND}"
    else:
        why = f"but the intent does not declare it. {_AMEND}"
    return error("undeclared_change", f"{what}, {why}", change.path)


def outside(facts: Lookups, scope: Scope, changes: Sequence[FileChange]) -> list[Finding]:
    """For use inside `facts.decide` or `facts.informed`; `check_scope` is the same on its own."""
    check = _Check(scope, changes, facts)
    return [found for change in changes if (found := check.finding(change))]


def check_scope(
    plane: Plane,
    intent: ChangeIntent,
    changes: Sequence[FileChange],
    holds: Sequence[Reservation] | None = None,
) -> list[Finding]:
    """A finding for each change that the intent does not permit. The work may be unfinished."""
    if intent.open:
        return []
    scope = Scope(plane, reservations_of(plane, intent) if holds is None else holds)
    return with_lookups(plane, partial(outside, scope=scope, changes=changes))

"""Checks changes against their own intent: is each one permitted, and was each required one made?"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter

from interlock.admission.lookups import Lookups, with_lookups
from interlock.admission.rules import describe
from interlock.lifecycle.reservations import Reservation
from interlock.model import globs
from interlock.model.changes import Region, parse_region
from interlock.model.intent import Access, ChangeIntent
from interlock.plane import Plane
from interlock.wording import listing
from interlock_verify.changes import FileChange, FileHunk
from interlock_verify.model import Code, Finding, error
from interlock_verify.scope import WRITES, Scope, accesses_for, reservations_of
from interlock_verify.symbols import SymbolReservations, changes_code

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
        self.symbols = SymbolReservations(scope, changes, facts)

    def finding(self, change: FileChange) -> Finding | None:
        here = self.scope.on(change.path)
        paths = [each for each in here if each.resource.is_path and each.operation.writes]
        if any(not each.resource.region and self.scope.permits(each.operation, change) for each in paths):
            return None
        if change.renamed_from and any(map(_renames_anywhere, self.scope.on(change.renamed_from))):
            return None
        bounded = [
            each for each in paths if each.resource.region and each.operation.access is not Access.RENAME
        ]
        undeclared = list(self._undeclared_hunks(change, bounded))
        if any(each.operation.access is Access.EXTEND and not each.resource.region for each in paths):
            undeclared = [hunk for hunk in undeclared if hunk.removed]
        # Code may leave a file, but only `delete` removes the file itself.
        if change.hunks and not (undeclared or change.mode_changed or change.kind == "deleted"):
            return None
        if any(self.scope.permits(each.operation, change) and change.kind == "deleted" for each in bounded):
            return None if not undeclared else _region_violation(change, undeclared, bounded)
        named = filter(changes_code, here)
        limits = [
            *(each for each in bounded if self.scope.permits(each.operation, change)),
            *named,
        ]
        if limits and change.kind != "deleted":
            return _region_violation(change, undeclared, limits)
        return _undeclared(change, here)

    def _undeclared_hunks(self, change: FileChange, bounded: Sequence[Reservation]) -> Iterator[FileHunk]:
        def regions(*also: Access) -> list[Region]:
            accesses = {*WRITES, *accesses_for(change), *also}
            found = (self._region(each, change) for each in bounded if each.operation.access in accesses)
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
        reservations = self.symbols.covering(name, change)
        return any(each.operation.access is not Access.EXTEND or not hunk.removed for each in reservations)

    def _region(self, reservation: Reservation, change: FileChange) -> Region | None:
        region = parse_region(str(reservation.resource.region))
        if change.kind == "added" or not (reservation.commit and change.base_commit):
            return region
        return self.facts.moved(change.path, region, reservation.commit, change.base_commit)


def _renames_anywhere(reservation: Reservation) -> bool:
    operation = reservation.operation
    return (
        reservation.resource.is_path
        and operation.writes
        and operation.access is Access.RENAME
        and not operation.destination
    )


def _described(reservations: Sequence[Reservation]) -> str:
    return listing(list(dict.fromkeys(describe(each.operation) for each in reservations)), most=8)


def _region_violation(
    change: FileChange, undeclared: Sequence[FileHunk], limits: Sequence[Reservation]
) -> Finding:
    declared = _described(limits)
    if not undeclared:
        what = "its mode" if change.mode_changed else "the file as a whole"
        return error(
            "region_violation", f"{change.path}: {what} changed, beyond {declared}. {_AMEND}", change.path
        )
    where = listing([_lines(hunk) for hunk in undeclared])
    names = list(dict.fromkeys(name for hunk in undeclared for name in hunk.inside if name))
    inside = f" (in {listing(names)})" if names else ""
    message = f"{change.path}: {where} of the base{inside} went beyond {declared}. {_AMEND}"
    return error("region_violation", message, change.path, next(iter(names), None))


def _undeclared(change: FileChange, here: Sequence[Reservation]) -> Finding:
    what = f"{change.path} was {'changed' if change.kind == 'modified' else change.kind}"
    contingent = [
        each.operation.access for each in here if each.resource.is_path and not each.operation.committed
    ]
    if mode := next((access for access in accesses_for(change) if access in contingent), None):
        why = f"but is only contingent. Promote it with `interlock promote-scope --mode {mode}`."
    elif declared := _described([each for each in here if each.operation.committed]):
        needed = Access.DELETE if change.kind == "deleted" else Access.WRITE
        why = f"which needs `{needed}`, but the intent has only: {declared}. {_AMEND}"
    else:
        why = f"but the intent does not declare it. {_AMEND}"
    return error("undeclared_change", f"{what}, {why}", change.path)


def scope_findings(facts: Lookups, scope: Scope, changes: Sequence[FileChange]) -> list[Finding]:
    """`check_scope`, for a caller that is already inside `with_lookups`."""
    check = _Check(scope, changes, facts)
    return [found for change in changes if (found := check.finding(change))]


def check_scope(
    plane: Plane,
    intent: ChangeIntent,
    changes: Sequence[FileChange],
    reservations: Sequence[Reservation] | None = None,
) -> list[Finding]:
    """A finding for each change that the intent does not permit. The work may be unfinished."""
    if intent.open:
        return []
    scope = Scope(plane, reservations_of(plane, intent) if reservations is None else reservations)
    return with_lookups(plane, partial(scope_findings, scope=scope, changes=changes))


_CODE: Code = "missing_declared_change"
_ADVICE = 'Make the change, or amend the intent with `"required": false`.'


def missing_paths(scope: Scope, changes: Sequence[FileChange]) -> Iterator[Finding]:
    """The required changes to files that were not made, and renames that were made only in part."""
    made: dict[int, list[FileChange]] = {}
    for change in changes:
        for reservation in scope.on(change.path):
            made.setdefault(reservation.number, []).append(change)
    for reservation in scope.reservations:
        operation, path = reservation.operation, reservation.resource.identifier
        if not (operation.writes and reservation.resource.is_path):
            continue
        touched = made.get(reservation.number, [])
        done = [change for change in touched if scope.permits(operation, change)]
        if operation.access is Access.RENAME and operation.destination and not any(c.inferred for c in done):
            whole = {"added", "deleted"} <= {change.kind for change in done}
            alone = [c for c in done if not whole and not _otherwise_permitted(scope, c)]
            if alone or (operation.required and not whole and not globs.is_glob(path)):
                yield error(_CODE, f"{path} was not renamed to {operation.destination}.", path)
        elif operation.required and not globs.is_glob(path):
            removes = operation.access in (Access.DELETE, Access.RENAME)
            if not (done if removes else touched):
                yield error(_CODE, f"{describe(operation)} is required. {_ADVICE}", path)


def _otherwise_permitted(scope: Scope, change: FileChange) -> bool:
    others = (each.operation for each in scope.on(change.path) if each.resource.is_path)
    return any(op.writes and op.access is not Access.RENAME and scope.permits(op, change) for op in others)

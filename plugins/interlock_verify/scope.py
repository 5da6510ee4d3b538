"""Changes against their own intent: is each one permitted?"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter

from interlock import globs
from interlock.changes import Change
from interlock.facts import Facts, informed
from interlock.holds import HOLDS, Hold
from interlock.intent import Access, ChangeIntent, Kind, Operation
from interlock.overlap import touches
from interlock.paths import fold
from interlock.plane import Plane
from interlock.regions import Region, parse_region
from interlock.rules import describe
from interlock.symbols import within
from interlock_verify.changes import FileChange, FileHunk
from interlock_verify.model import Finding, error

WRITES = (Access.WRITE, Access.DOCUMENT, Access.TEST)
_START, _END = attrgetter("start"), attrgetter("end")
_AMEND = "Undo it, or amend the intent."


def holds_of(plane: Plane, intent: ChangeIntent) -> list[Hold]:
    """An intent's operations with their places: as admitted while it is live, and else found afresh."""
    with plane.read() as tx:
        stored = HOLDS.scan(tx, intent.intent_id)
    if tuple(hold.operation for hold in stored) == intent.operations:
        return stored
    from interlock.placement import holds_for

    return holds_for(plane, intent)


def accesses_for(change: FileChange) -> tuple[Access, ...]:
    """The accesses that permit a change, the narrowest first. A rename is judged apart."""
    if change.inferred:
        return (*WRITES, Access.EXTEND, Access.DELETE)
    if change.kind == "deleted":
        return (Access.DELETE,)
    return (Access.EXTEND, *WRITES) if change.additive and not change.mode_changed else WRITES


def changes_code(hold: Hold) -> bool:
    elsewhere = hold.operation.access in (Access.DOCUMENT, Access.TEST)
    return hold.resource.kind is Kind.SYMBOL and hold.operation.writes and not elsewhere


def _last(name: str) -> str:
    return name.replace("::", ".").rpartition(".")[2]


def _chain(path: str) -> Iterator[str]:
    """The folders above a path, and itself."""
    return accumulate(path.split("/"), "{}/{}".format)


def last_names(hold: Hold) -> set[str]:
    """What a symbol is called, less all that encloses it: as declared, as found, and once renamed."""
    names = (hold.resource.location[1], hold.operation.destination, *(place.symbol for place in hold.places))
    return {_last(str(name)) for name in names if name}


class Scope:
    """What an intent's holds say of each path."""

    def __init__(self, plane: Plane, holds: Sequence[Hold]) -> None:
        self.plane = plane
        self._named: dict[str, dict[int, Hold]] = {}
        self._exact: dict[str, list[Hold]] = {}
        self._patterns: list[tuple[str, Hold]] = []
        for hold in holds:
            if changes_code(hold):
                for last in last_names(hold):
                    self._named.setdefault(last, {})[hold.number] = hold
            for place in hold.places if hold.resource.kind is not Kind.CONTRACT else ():
                if globs.is_glob(place.key):
                    self._patterns.append((place.key, hold))
                else:
                    self._exact.setdefault(place.key, []).append(hold)

    def on(self, path: str) -> list[Hold]:
        """The holds with a place that covers a file, whatever their access."""
        key = fold(self.plane, path)
        exact = [h for above in _chain(key) for h in self._exact.get(above, ())] if self._exact else []
        return exact + [hold for pattern, hold in self._patterns if globs.covers(pattern, key)]

    @cached_property
    def _folders(self) -> set[str]:
        return {above for key in self._exact for above in _chain(key)}

    def reaches_into(self, folder: str) -> bool:
        """Whether some hold covers a file beneath a folder."""
        key = fold(self.plane, folder)
        if key in self._folders or not self._exact.keys().isdisjoint(_chain(key)):
            return True
        return any(globs.overlap(f"{globs.escape(key)}/*", pattern) for pattern, _ in self._patterns)

    def naming(self, symbol: str, path: str) -> Iterator[Hold]:
        """The symbol holds that may concern a definition, or one around it. Those on its file come first."""
        parts = symbol.split(".")
        here = {hold.number for hold in self.on(path)}
        named = [self._named.get(part, {}) for part in parts]
        yield from (holds[number] for holds in named for number in here if number in holds)
        yield from (hold for holds in named for number, hold in holds.items() if number not in here)

    def covers(self, pattern: str | None, path: str | None) -> bool:
        return bool(pattern and path and globs.covers(fold(self.plane, pattern), fold(self.plane, path)))

    def permits(self, operation: Operation, change: FileChange) -> bool:
        """Whether a path operation that covers a change is of the right access for it."""
        if operation.access is not Access.RENAME:
            whole = operation.access is Access.WRITE and operation.metadata.get("any_change") is True
            return whole or operation.access in accesses_for(change)
        if change.kind == "deleted" or change.inferred:
            return change.inferred or self.covers(operation.resource.identifier, change.path)
        return change.kind == "added" and self.covers(operation.destination, change.path)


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


class Check:
    """A scope against one set of changes."""

    def __init__(self, scope: Scope, changes: Sequence[FileChange], facts: Facts) -> None:
        self.scope, self.facts = scope, facts
        self._left: dict[str | None, list[str]] = {}  # the files that each symbol was removed from
        for change in changes:
            for symbol in change.removed_symbols:
                self._left.setdefault(symbol, []).append(change.path)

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

    def _stray(self, change: FileChange, bounded: Sequence[Hold]) -> Iterator[FileHunk]:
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
        naming = self.scope.naming(name, change.path)
        holds = (h for h in naming if h.operation.access is not Access.EXTEND or not hunk.removed)
        return any(self.concerns(hold, name, change) for hold in holds)

    def _region(self, hold: Hold, change: FileChange) -> Region | None:
        region = parse_region(str(hold.resource.region))
        if change.kind == "added" or not (hold.commit and change.base_commit):
            return region
        return self.facts.moved(change.path, region, hold.commit, change.base_commit)

    def concerns(self, hold: Hold, name: str, change: FileChange) -> bool:
        """A hold permits just the code that it keeps others out of, and that code's new home."""
        access, key = hold.operation.access, fold(self.scope.plane, change.path)
        probe = Change(change.path, change.base_commit, hunks=(FileHunk(1, 0, 0, (name,)),))
        as_written = within(name, hold.resource.location[1]) and hold in self.scope.on(change.path)
        if as_written or touches(hold, probe, key, self.facts):
            return access is not Access.DELETE or name in change.removed_symbols
        left = [
            place
            for place in hold.places
            if any(self.scope.covers(place.path, path) for path in self._left.get(place.symbol, ()))
        ]
        if access is Access.RENAME and (wanted := hold.operation.destination):
            here = (p for p in left if self.scope.covers(p.path, change.path))
            return any(within(name, renamed(str(place.symbol), str(wanted))) for place in here)
        return access is not Access.DELETE and any(within(name, str(place.symbol)) for place in left)


def renamed(symbol: str, wanted: str) -> str:
    return ".".join([*symbol.split(".")[:-1], _last(wanted)])


def _renames_anywhere(hold: Hold) -> bool:
    operation = hold.operation
    return (
        hold.resource.is_path
        and operation.writes
        and operation.access is Access.RENAME
        and not operation.destination
    )


def _beyond(change: FileChange, stray: Sequence[FileHunk], limits: Sequence[Hold]) -> Finding:
    declared = ", ".join(dict.fromkeys(describe(hold.operation) for hold in limits))
    if not stray:
        what = "its mode" if change.mode_changed else "the file as a whole"
        return error(
            "region_violation", f"{change.path}: {what} changed, beyond {declared}. {_AMEND}", change.path
        )
    where = ", ".join(map(_lines, stray[:5])) + (f" and {len(stray) - 5} more" if stray[5:] else "")
    names = list(dict.fromkeys(name for hunk in stray for name in hunk.inside if name))
    inside = f" (in {', '.join(names[:5])})" if names else ""
    message = f"{change.path}: {where} of the base{inside} went beyond {declared}. {_AMEND}"
    return error("region_violation", message, change.path, next(iter(names), None))


def _undeclared(change: FileChange, here: Sequence[Hold]) -> Finding:
    what = f"{change.path} was {'changed' if change.kind == 'modified' else change.kind}"
    contingent = [h.operation.access for h in here if h.resource.is_path and not h.operation.committed]
    if mode := next((access for access in accesses_for(change) if access in contingent), None):
        why = f"but is only contingent. Promote it with `interlock promote-scope --mode {mode}`."
    elif declared := ", ".join(dict.fromkeys(describe(h.operation) for h in here if h.operation.committed)):
        needed = Access.DELETE if change.kind == "deleted" else Access.WRITE
        why = f"which needs `{needed}`, but the intent has only: {declared}. {_AMEND}"
    else:
        why = f"but the intent does not declare it. {_AMEND}"
    return error("undeclared_change", f"{what}, {why}", change.path)


def outside(facts: Facts, scope: Scope, changes: Sequence[FileChange]) -> list[Finding]:
    """For use inside `facts.decide` or `facts.informed`; `check_scope` is the same on its own."""
    check = Check(scope, changes, facts)
    return [found for change in changes if (found := check.finding(change))]


def check_scope(
    plane: Plane, intent: ChangeIntent, changes: Sequence[FileChange], holds: Sequence[Hold] | None = None
) -> list[Finding]:
    """A finding for each change that the intent does not permit. The work may be unfinished."""
    if intent.open:
        return []
    scope = Scope(plane, holds_of(plane, intent) if holds is None else holds)
    return informed(plane, partial(outside, scope=scope, changes=changes))

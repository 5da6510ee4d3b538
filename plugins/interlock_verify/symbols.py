"""Which of an intent's symbol operations a changed definition falls under."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from interlock.admission.lookups import Lookups
from interlock.admission.rules import touches
from interlock.lifecycle.reservations import Place, Reservation
from interlock.model.changes import Change, Hunk
from interlock.model.intent import Access, Kind
from interlock.model.symbols import within
from interlock.paths import path_key
from interlock_verify.changes import FileChange
from interlock_verify.scope import Scope


def changes_code(hold: Reservation) -> bool:
    elsewhere = hold.operation.access in (Access.DOCUMENT, Access.TEST)
    return hold.resource.kind is Kind.SYMBOL and hold.operation.writes and not elsewhere


def _last(name: str) -> str:
    return name.replace("::", ".").rpartition(".")[2]


def renamed(symbol: str, wanted: str) -> str:
    return ".".join([*symbol.split(".")[:-1], _last(wanted)])


def _by_last_name(holds: Iterable[Reservation]) -> dict[str, list[Reservation]]:
    found: dict[str, list[Reservation]] = {}
    for hold in filter(changes_code, holds):
        names = (hold.resource.location[1], hold.operation.destination, *(p.symbol for p in hold.places))
        for last in {_last(str(name)) for name in names if name}:
            found.setdefault(last, []).append(hold)
    return found


class SymbolHolds:
    """A hold permits just the code that it keeps others out of, and that code's new home."""

    def __init__(self, scope: Scope, changes: Sequence[FileChange], facts: Lookups) -> None:
        self.scope, self.facts = scope, facts
        self._removed: dict[str | None, list[str]] = {}  # the files that each symbol has left
        for change in changes:
            for symbol in change.removed_symbols:
                self._removed.setdefault(symbol, []).append(change.path)
        bases = {change.base_commit for change in changes}
        # Any other symbol is still where it was found, so a namesake elsewhere is not it.
        self._roaming = _by_last_name(
            hold for hold in scope.holds if not hold.places or {hold.commit} != bases or self._left(hold)
        )
        self._in_file = lru_cache(maxsize=1)(lambda path: _by_last_name(scope.on(path)))

    def _left(self, hold: Reservation) -> list[Place]:
        return [
            place
            for place in hold.places
            if any(self.scope.covers(place.path, path) for path in self._removed.get(place.symbol, ()))
        ]

    def covering(self, name: str, change: FileChange) -> Iterator[Reservation]:
        """The holds on a changed definition, or on one around it. One may come twice."""
        for at_home, holds in ((True, self._in_file(change.path)), (False, self._roaming)):
            for part in name.split("."):
                yield from (h for h in holds.get(part, ()) if self._covers(h, name, change, at_home=at_home))

    def _covers(self, hold: Reservation, name: str, change: FileChange, *, at_home: bool) -> bool:
        access, key = hold.operation.access, path_key(self.scope.plane, change.path)
        probe = Change(change.path, change.base_commit, hunks=(Hunk(1, 0, 0, (name,)),))
        if (at_home and within(name, hold.resource.location[1])) or touches(hold, probe, key, self.facts):
            return access is not Access.DELETE or name in change.removed_symbols
        left = self._left(hold)
        if access is Access.RENAME and (wanted := hold.operation.destination):
            here = (place for place in left if self.scope.covers(place.path, change.path))
            return any(within(name, renamed(str(place.symbol), str(wanted))) for place in here)
        return access is not Access.DELETE and any(within(name, str(place.symbol)) for place in left)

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


def changes_code(reservation: Reservation) -> bool:
    elsewhere = reservation.operation.access in (Access.DOCUMENT, Access.TEST)
    return reservation.resource.kind is Kind.SYMBOL and reservation.operation.writes and not elsewhere


def _last(name: str) -> str:
    return name.replace("::", ".").rpartition(".")[2]


def renamed(symbol: str, wanted: str) -> str:
    return ".".join([*symbol.split(".")[:-1], _last(wanted)])


def _by_last_name(reservations: Iterable[Reservation]) -> dict[str, list[Reservation]]:
    found: dict[str, list[Reservation]] = {}
    for reservation in filter(changes_code, reservations):
        names = [reservation.resource.location[1], reservation.operation.destination]
        names += [place.symbol for place in reservation.places]
        for last in {_last(str(name)) for name in names if name}:
            found.setdefault(last, []).append(reservation)
    return found


class SymbolReservations:
    """A reservation permits changes to the code that it reserves, also after that moves to another file."""

    def __init__(self, scope: Scope, changes: Sequence[FileChange], facts: Lookups) -> None:
        self.scope, self.facts = scope, facts
        self._removed: dict[str | None, list[str]] = {}  # the files that each symbol has left
        for change in changes:
            for symbol in change.removed_symbols:
                self._removed.setdefault(symbol, []).append(change.path)
        bases = {change.base_commit for change in changes}
        # Any other symbol is still where it was found, so one of its name in another file is not it.
        self._anywhere = _by_last_name(
            each
            for each in scope.reservations
            if not each.places or {each.commit} != bases or self._removed_places(each)
        )
        self._in_file = lru_cache(maxsize=1)(lambda path: _by_last_name(scope.on(path)))

    def _removed_places(self, reservation: Reservation) -> list[Place]:
        return [
            place
            for place in reservation.places
            if any(self.scope.covers(place.path, path) for path in self._removed.get(place.symbol, ()))
        ]

    def covering(self, name: str, change: FileChange) -> Iterator[Reservation]:
        """The reservations on a changed definition, or on one around it. One may come twice."""
        for in_file, reservations in ((True, self._in_file(change.path)), (False, self._anywhere)):
            for part in name.split("."):
                yield from (
                    each
                    for each in reservations.get(part, ())
                    if self._covers(each, name, change, in_file=in_file)
                )

    def _covers(self, reservation: Reservation, name: str, change: FileChange, *, in_file: bool) -> bool:
        access, key = reservation.operation.access, path_key(self.scope.plane, change.path)
        probe = Change(change.path, change.base_commit, hunks=(Hunk(1, 0, 0, (name,)),))
        by_name = in_file and within(name, reservation.resource.location[1])
        if by_name or touches(reservation, probe, key, self.facts):
            return access is not Access.DELETE or name in change.removed_symbols
        left = self._removed_places(reservation)
        if access is Access.RENAME and (wanted := reservation.operation.destination):
            here = (place for place in left if self.scope.covers(place.path, change.path))
            return any(within(name, renamed(str(place.symbol), str(wanted))) for place in here)
        return access is not Access.DELETE and any(within(name, str(place.symbol)) for place in left)

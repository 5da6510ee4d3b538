"""Which of an intent's operations apply to a path, and which changes they permit."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from interlock.lifecycle.reservations import RESERVATIONS, Reservation
from interlock.model import globs
from interlock.model.intent import Access, ChangeIntent, Kind, Operation
from interlock.paths import path_key
from interlock.plane import Plane
from interlock_verify.changes import FileChange

WRITES = (Access.WRITE, Access.DOCUMENT, Access.TEST)


def reservations_of(plane: Plane, intent: ChangeIntent) -> list[Reservation]:
    """An intent's operations with their places: as admitted while it is live, and else looked up now."""
    with plane.read() as tx:
        stored = RESERVATIONS.scan(tx, intent.intent_id)
    if tuple(each.operation for each in stored) == intent.operations:
        return stored
    from interlock.admission.places import reservations_for

    return reservations_for(plane, intent)


def accesses_for(change: FileChange) -> tuple[Access, ...]:
    """The accesses that permit a change, the narrowest first. A rename is checked separately."""
    if change.inferred:
        return (*WRITES, Access.EXTEND, Access.DELETE)
    if change.kind == "deleted":
        return (Access.DELETE,)
    return (Access.EXTEND, *WRITES) if change.additive and not change.mode_changed else WRITES


def _with_parents(path: str) -> Iterator[str]:
    """A path and each folder above it, the root last, as ""."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


class Scope:
    """An intent's reservations, indexed by path."""

    def __init__(self, plane: Plane, reservations: Sequence[Reservation]) -> None:
        self.plane, self.reservations = plane, reservations
        self._exact: dict[str, list[Reservation]] = {}
        self._patterns: dict[str, list[tuple[str, Reservation]]] = {}  # by the folder that each starts with
        for reservation in reservations:
            for place in reservation.places if reservation.resource.kind is not Kind.CONTRACT else ():
                if globs.is_glob(place.key):
                    folder = globs.literal_prefix(place.key).rpartition("/")[0]
                    self._patterns.setdefault(folder, []).append((place.key, reservation))
                else:
                    self._exact.setdefault(place.key, []).append(reservation)

    def on(self, path: str) -> list[Reservation]:
        """The reservations with a place that covers a file, whatever their access."""
        key, found = path_key(self.plane, path), list[Reservation]()
        for above in _with_parents(key):
            found += self._exact.get(above, ())
            if above in self._patterns:
                found += [
                    reservation
                    for pattern, reservation in self._patterns[above]
                    if globs.covers(pattern, key)
                ]
        return found

    @cached_property
    def _folders(self) -> set[str]:
        return {above for key in (*self._exact, *self._patterns) for above in _with_parents(key)}

    def reaches_into(self, folder: str) -> bool:
        """Whether some reservation covers a file beneath a folder."""
        key = path_key(self.plane, folder)
        if key in self._folders or not self._exact.keys().isdisjoint(_with_parents(key)):
            return True
        patterns = (pattern for above in _with_parents(key) for pattern, _ in self._patterns.get(above, ()))
        return any(globs.overlap(f"{globs.escape(key)}/*", pattern) for pattern in patterns)

    def covers(self, pattern: str | None, path: str | None) -> bool:
        return bool(
            pattern and path and globs.covers(path_key(self.plane, pattern), path_key(self.plane, path))
        )

    def permits(self, operation: Operation, change: FileChange) -> bool:
        """Whether a path operation that covers a change is of the right access for it."""
        if operation.access is not Access.RENAME:
            whole = operation.access is Access.WRITE and operation.metadata.get("any_change") is True
            return whole or operation.access in accesses_for(change)
        if change.kind == "deleted" or change.inferred:
            return change.inferred or self.covers(operation.resource.identifier, change.path)
        return change.kind == "added" and self.covers(operation.destination, change.path)

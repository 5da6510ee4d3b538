"""What an intent's operations say of each path."""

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
    """An intent's operations with their places: as admitted while it is live, and else found afresh."""
    with plane.read() as tx:
        stored = RESERVATIONS.scan(tx, intent.intent_id)
    if tuple(hold.operation for hold in stored) == intent.operations:
        return stored
    from interlock.admission.places import reservations_for

    return reservations_for(plane, intent)


def accesses_for(change: FileChange) -> tuple[Access, ...]:
    """The accesses that permit a change, the narrowest first. A rename is judged apart."""
    if change.inferred:
        return (*WRITES, Access.EXTEND, Access.DELETE)
    if change.kind == "deleted":
        return (Access.DELETE,)
    return (Access.EXTEND, *WRITES) if change.additive and not change.mode_changed else WRITES


def _upwards(path: str) -> Iterator[str]:
    """A path and each folder above it, the root last, as ""."""
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


class Scope:
    """What an intent's holds say of each path."""

    def __init__(self, plane: Plane, holds: Sequence[Reservation]) -> None:
        self.plane, self.holds = plane, holds
        self._exact: dict[str, list[Reservation]] = {}
        self._patterns: dict[str, list[tuple[str, Reservation]]] = {}  # by the folder that each starts with
        for hold in holds:
            for place in hold.places if hold.resource.kind is not Kind.CONTRACT else ():
                if globs.is_glob(place.key):
                    folder = globs.literal_prefix(place.key).rpartition("/")[0]
                    self._patterns.setdefault(folder, []).append((place.key, hold))
                else:
                    self._exact.setdefault(place.key, []).append(hold)

    def on(self, path: str) -> list[Reservation]:
        """The holds with a place that covers a file, whatever their access."""
        key, found = path_key(self.plane, path), list[Reservation]()
        for above in _upwards(key):
            found += self._exact.get(above, ())
            if above in self._patterns:
                found += [hold for pattern, hold in self._patterns[above] if globs.covers(pattern, key)]
        return found

    @cached_property
    def _folders(self) -> set[str]:
        return {above for key in (*self._exact, *self._patterns) for above in _upwards(key)}

    def reaches_into(self, folder: str) -> bool:
        """Whether some hold covers a file beneath a folder."""
        key = path_key(self.plane, folder)
        if key in self._folders or not self._exact.keys().isdisjoint(_upwards(key)):
            return True
        patterns = (pattern for above in _upwards(key) for pattern, _ in self._patterns.get(above, ()))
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

"""Asks git and parsers on behalf of a transaction, which must not wait for either."""

from collections.abc import Callable
from typing import Any, TypeVar

from interlock.lifecycle.records import expire_leases
from interlock.model.changes import Region
from interlock.model.symbols import matching
from interlock.plane import Plane
from interlock.store import Tx

T = TypeVar("T")


def _related(plane: Plane, one: str, other: str) -> bool:
    return plane.repository is not None and plane.repository.related(one, other)


def _moved(plane: Plane, path: str, region: Region, source: str, target: str) -> Region | None:
    repository = plane.repository
    if repository is None or (old := repository.read(source, path)) is None:
        return None
    new = repository.read(target, path)
    if new is None:
        return None
    return region if old == new else region.moved(repository.line_changes(old, new))


def _spans(plane: Plane, commit: str, path: str, symbol: str) -> list[Region] | None:
    extractor = plane.extractor(path)
    if plane.repository is None or extractor is None or plane.repository.resolve(commit) is None:
        return None
    outline = extractor.outline(plane.repository.read(commit, path) or b"")
    found = matching(outline.definitions, path, symbol)
    if outline.has_errors and not (outline.unparsed and (found or not outline.may_hide(symbol))):
        return None
    spans = [range(d.start_line, d.end_line + 1) for d in found]
    spans += [lines for d in found for lines in outline.doubts(d.start_line, d.end_line)]
    return [Region(lines.start, lines.stop - 1) for lines in spans]


class Lookups:
    """Notes each question, and answers None or False until `run_pending` has looked it up.

    None afterwards means that the answer cannot be known, so callers treat it as a possible overlap.
    """

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.known: dict[tuple[Any, ...], Any] = {}
        self.pending: set[tuple[Any, ...]] = set()

    def _ask(self, find: Callable[..., T], *question: object) -> T | None:
        if None in question:
            return None
        if (find, *question) not in self.known:
            self.pending.add((find, *question))
        answer: T | None = self.known.get((find, *question))
        return answer

    def run_pending(self) -> None:
        while self.pending:
            find, *question = asked = self.pending.pop()
            self.known[asked] = find(self.plane, *question)

    def related(self, one: str | None, other: str | None) -> bool:
        return bool(self._ask(_related, one, other))

    def moved(self, path: str, region: Region, source: str | None, target: str | None) -> Region | None:
        """A region of `source`, in the line numbers of `target`."""
        return region if source == target else self._ask(_moved, path, region, source, target)

    def spans(self, commit: str | None, path: str, symbol: str) -> list[Region] | None:
        """The lines of each definition of a symbol."""
        return self._ask(_spans, commit, path, symbol)


class _LookupsPending(Exception):
    pass


def write_with_lookups(plane: Plane, body: Callable[[Tx, Lookups], T]) -> T:
    """Run `body` in a write transaction, after ending the leases that have expired.

    If it asked a new question, it is rolled back, the answer is looked up, and it runs again.
    """
    lookups = Lookups(plane)
    while True:
        try:
            with plane.write() as tx:
                expire_leases(tx)
                result = body(tx, lookups)
                if lookups.pending:
                    raise _LookupsPending
                return result
        except _LookupsPending:
            lookups.run_pending()


def with_lookups(plane: Plane, body: Callable[[Lookups], T]) -> T:
    """Run `body`, which needs no transaction, until every question that it asks has its answer."""
    lookups = Lookups(plane)
    while True:
        result = body(lookups)
        if not lookups.pending:
            return result
        lookups.run_pending()

"""Typed tables with indexes, on any store."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from interlock.codec import converter, encoder, narrowed
from interlock.errors import InvalidInput, StoreError
from interlock.store import Span, Tx

T = TypeVar("T")

FORMAT_VERSION = 1
MAX_KEY_BYTES = 2400  # what every store can index

_encode = encoder()


class Range(NamedTuple):
    """As the last part of a query: the values from `start` up to, but without, `stop`."""

    start: str | int = ""
    stop: str | int | None = None


Key = tuple[str | int, ...]
Query = tuple[str | int | Range, ...]


def starting(text: str) -> Range:
    return Range(text, text + "\U0010ffff")


def pack(parts: Sequence[str | int]) -> bytes:
    try:
        joined = "\0".join(parts)  # type: ignore[arg-type]
    except TypeError:  # most keys hold no number
        joined = "\0".join([part if isinstance(part, str) else f"{part:020d}" for part in parts])
    if parts and joined.count("\0") >= len(parts):
        part_with_nul = next(part for part in parts if "\0" in str(part))
        raise InvalidInput(f"{part_with_nul!r} holds a NUL character", hint="Remove it.")
    return joined.encode("utf-8", "surrogatepass") + b"\0" if parts else b""


def unpack(key: bytes) -> list[str]:
    return key.decode(errors="surrogatepass").split("\0")[:-1]


def compact(value: object) -> bytes:
    """How every value is stored."""
    return _encode(value).encode()


def _span(*parts: Any) -> Span:
    if type(last := parts[-1]) is not Range:
        head = pack(parts)
        return head, head + b"\xff"
    start, stop = last
    end = pack(parts[:-1]) + b"\xff" if stop is None else pack((*parts[:-1], stop))[:-1]
    return pack((*parts[:-1], start))[:-1], end


def _exactly(key: bytes) -> Span:
    return key, key + b"\0"


def _row(value: bytes, kind: Any) -> Any:
    return converter.structure(json.loads(value.decode()), kind)


_reader: ContextVar[Callable[[bytes, Any], Any]] = ContextVar("reader", default=_row)


@contextmanager
def sharing_rows() -> Iterator[None]:
    """In the block, a row that is read again unchanged is the same object, and so must not be altered."""
    token = _reader.set(lru_cache(maxsize=2048)(_row) if _reader.get() is _row else _reader.get())
    try:
        yield
    finally:
        _reader.reset(token)


class Table(Generic[T]):
    """Rows of one attrs class, ordered by `key`. An index gives each row any number of terms.

    Name a table `plugin.rows`. A field added to a released row class needs a default.
    """

    def __init__(
        self,
        name: str,
        row: type[T],
        *,
        key: Callable[[T], Key],
        indexes: Mapping[str, Callable[[T], Iterable[Key]]] | None = None,
    ) -> None:
        self.name = name
        self.row = row
        self.key = key
        self.indexes = indexes or {}

    def get(self, tx: Tx, *key: str | int) -> T | None:
        found = self._read(tx, [_exactly(pack((self.name, *key)))])
        return found[0] if found else None

    def get_many(self, tx: Tx, keys: Iterable[Sequence[str | int]]) -> list[T]:
        """The rows that exist, in the order asked for."""
        return self._read(tx, [_exactly(pack((self.name, *key))) for key in keys])

    def scan(
        self, tx: Tx, *prefix: str | int | Range, limit: int | None = None, reverse: bool = False
    ) -> list[T]:
        """The rows whose key starts with `prefix`."""
        return self._read(tx, [_span(self.name, *prefix)], limit, reverse)

    def pages(self, tx: Tx, *prefix: str | int | Range) -> Iterator[T]:
        """A `scan` that holds one page of rows at a time."""
        start, end = _span(self.name, *prefix)
        while page := tx.read([(start, end)], limit=1000):
            yield from (self._decode(value) for _, value in page)
            start = page[-1][0] + b"\0"

    def sift(self, tx: Tx, *prefix: str | int | Range, may_match: Callable[[bytes], object]) -> Iterator[T]:
        """A reverse `scan`, a page at a time, that decodes only the rows whose stored JSON `may_match`."""
        start, end = _span(self.name, *prefix)
        while page := tx.read([(start, end)], limit=1000, reverse=True):
            yield from (self._decode(value) for _, value in page if may_match(value))
            end = page[-1][0]

    def find(
        self, tx: Tx, index: str, *prefix: str | int | Range, limit: int | None = None, reverse: bool = False
    ) -> list[T]:
        """The rows with a term that starts with `prefix`, in the order of their terms."""
        hits = self.probe(tx, index, [prefix], limit=limit, reverse=reverse)
        return self.get_many(tx, dict.fromkeys(key for _, key in hits)) if hits else []

    def probe(
        self, tx: Tx, index: str, queries: Iterable[Query], *, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[list[str], Key]]:
        """The (term, key) pairs for many queries at once, without reading any row."""
        name, hits = f"{self.name}#{index}", []
        for at, pointer in tx.read([_span(name, *query) for query in queries], limit=limit, reverse=reverse):
            key = tuple(json.loads(pointer.decode()))
            hits.append((unpack(at)[1 : -len(key) or None], key))
        return hits

    def put(self, tx: Tx, *rows: T) -> None:
        self.replace(tx, self.get_many(tx, dict.fromkeys(map(self.key, rows))) if self.indexes else [], rows)

    def delete(self, tx: Tx, *rows: T) -> None:
        """Remove rows as they were read in this transaction."""
        self.replace(tx, rows, [])

    def replace(self, tx: Tx, old: Sequence[T], new: Iterable[T]) -> None:
        """Swap rows, as read in this transaction, for others. `old` must have each that is overwritten."""
        writes: dict[bytes, bytes | None] = {at: None for row in old for at in self._places(row)}
        before = set(writes)
        for key, row in {self.key(row): row for row in new}.items():
            at, *entries = self._places(row)
            writes[at], pointer = compact(narrowed(row, self.row)), compact(key) if entries else None
            for entry in entries:
                if entry in before:
                    writes.pop(entry, None)
                else:
                    writes[entry] = pointer
        if not writes:
            return
        if max(map(len, writes)) > MAX_KEY_BYTES:
            raise InvalidInput(f"a name is too long to store in {self.name}", hint="Use a shorter one.")
        tx.write(writes)

    def next_id(self, tx: Tx) -> int:
        """1, 2, 3 and so on; a number is never given twice."""
        key = pack(["kernel.counters", self.name])
        found = tx.read([_exactly(key)])
        number = int(found[0][1]) + 1 if found else 1
        tx.write({key: b"%d" % number})
        return number

    def _places(self, row: T) -> list[bytes]:
        """The store's key for a row, and then that of each of its index entries."""
        key = self.key(row)
        places = [pack((self.name, *key))]
        for index, terms in self.indexes.items():
            places += [pack((f"{self.name}#{index}", *term, *key)) for term in terms(row)]
        return places

    def _read(self, tx: Tx, spans: list[Span], limit: int | None = None, reverse: bool = False) -> list[T]:
        if not (found := spans and tx.read(spans, limit=limit, reverse=reverse)):
            return []
        return [self._decode(value) for _, value in found]

    def _decode(self, value: bytes) -> T:
        try:
            return _reader.get()(value, self.row)  # type: ignore[no-any-return]
        except Exception as error:
            hint = "Upgrade Interlock if a later version wrote it; else restore the store from an export."
            raise StoreError(f"a row of {self.name} cannot be read", hint=hint) from error


FORMAT_KEY = pack(["kernel.format"])


def stored_format(tx: Tx) -> int | None:
    return next((int(value) for _, value in tx.read([_exactly(FORMAT_KEY)])), None)

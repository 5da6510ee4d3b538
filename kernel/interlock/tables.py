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


def _span(name: str, query: Query) -> Span:
    parts: list[Any] = [name, *query]
    if not isinstance(last := parts[-1], Range):
        head = pack(parts)
        return head, head + b"\xff"
    del parts[-1]
    stop = pack(parts) + b"\xff" if last.stop is None else pack([*parts, last.stop])[:-1]
    return pack([*parts, last.start])[:-1], stop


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
        return next(iter(self.get_many(tx, [key])), None)

    def get_many(self, tx: Tx, keys: Iterable[Sequence[str | int]]) -> list[T]:
        """The rows that exist, in the order asked for."""
        return self._decode(tx.read([_exactly(pack([self.name, *key])) for key in keys]))

    def scan(
        self, tx: Tx, *prefix: str | int | Range, limit: int | None = None, reverse: bool = False
    ) -> list[T]:
        """The rows whose key starts with `prefix`."""
        return self._decode(tx.read([_span(self.name, prefix)], limit=limit, reverse=reverse))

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
        name = f"{self.name}#{index}"
        spans = [_span(name, query) for query in queries]
        found = [
            (unpack(at), json.loads(key.decode())) for at, key in tx.read(spans, limit=limit, reverse=reverse)
        ]
        return [(parts[1 : len(parts) - len(key)], tuple(key)) for parts, key in found]

    def put(self, tx: Tx, *rows: T) -> None:
        self.replace(tx, self.get_many(tx, dict.fromkeys(map(self.key, rows))) if self.indexes else [], rows)

    def delete(self, tx: Tx, *rows: T) -> None:
        """Remove rows as they were read in this transaction."""
        self.replace(tx, rows, [])

    def replace(self, tx: Tx, old: Sequence[T], new: Iterable[T]) -> None:
        """Swap rows, as read in this transaction, for others. `old` must have each that is overwritten."""
        latest = {self.key(row): row for row in new}
        if not (old or latest):
            return
        before, after = self._entries(old), self._entries(latest.values())
        writes: dict[bytes, bytes | None] = dict.fromkeys(before.keys() - after.keys())
        writes |= {pack([self.name, *key]): None for key in map(self.key, old)}
        writes |= {entry: key for entry, key in after.items() if entry not in before}
        for key, row in latest.items():
            writes[pack([self.name, *key])] = compact(narrowed(row, self.row))
        if max(map(len, writes), default=0) > MAX_KEY_BYTES:
            raise InvalidInput(f"a name is too long to store in {self.name}", hint="Use a shorter one.")
        tx.write(writes)

    def next_id(self, tx: Tx) -> int:
        """1, 2, 3 and so on; a number is never given twice."""
        key = pack(["kernel.counters", self.name])
        number = next((int(value) for _, value in tx.read([_exactly(key)])), 0) + 1
        tx.write({key: b"%d" % number})
        return number

    def _entries(self, rows: Iterable[T]) -> dict[bytes, bytes]:
        entries: dict[bytes, bytes] = {}
        for row in rows:
            key = self.key(row)
            pointer = compact(key)
            for index, terms in self.indexes.items():
                entries |= {pack([f"{self.name}#{index}", *term, *key]): pointer for term in terms(row)}
        return entries

    def _decode(self, found: list[tuple[bytes, bytes]]) -> list[T]:
        try:
            read = _reader.get()
            return [read(value, self.row) for _, value in found]
        except Exception as error:
            hint = "Upgrade Interlock if a later version wrote it; else restore the store from an export."
            raise StoreError(f"a row of {self.name} cannot be read", hint=hint) from error


FORMAT_KEY = pack(["kernel.format"])


def stored_format(tx: Tx) -> int | None:
    return next((int(value) for _, value in tx.read([_exactly(FORMAT_KEY)])), None)

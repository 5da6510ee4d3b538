"""Ties a memory to code, and tells whether that code is still as it was."""

import hashlib
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial
from itertools import accumulate

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import MAX_BYTES
from interlock.errors import InvalidInput, NotFound, nearest
from interlock.model import globs
from interlock.model.intent import Kind, Resource
from interlock.model.symbols import matching
from interlock.paths import normalize_path, path_key, root_of
from interlock.plane import Plane
from interlock.store import Tx
from interlock.syntax import Definition
from interlock.tables import Table

MAX_CANDIDATES = 200  # files that are parsed to find a symbol given without its path


@attrs.frozen
class Pin:
    path: str  # a file, or a glob
    key: str  # the path as it is compared: see `path_key`
    symbol: str | None = None
    fingerprint: str | None = None  # of the code when it was pinned; a glob has none

    @property
    def label(self) -> str:
        return f"{self.path}::{self.symbol}" if self.symbol else self.path


@attrs.frozen
class Pinned:
    """A live memory's pin."""

    number: int  # the memory's
    pin: Pin


@attrs.frozen
class Shown:
    """A pinned memory was shown to an agent, which will not be shown it again."""

    number: int
    agent: str
    since: str  # when the agent started, as a later agent may take the same name


def _indexed_path(pin: Pin) -> str:
    """The file, or else the folder above all that the glob can match."""
    return pin.key if pin.fingerprint else globs.literal_prefix(pin.key).rpartition("/")[0]


PINS = Table("memory.pins", Pinned, key=lambda row: (_indexed_path(row.pin), row.number))
SHOWN = Table("memory.shown", Shown, key=lambda row: (row.number, row.agent))


def attach(tx: Tx, pin: Pin, number: int) -> None:
    PINS.put(tx, Pinned(number, pin))


def detach(tx: Tx, pin: Pin, number: int) -> None:
    PINS.delete(tx, Pinned(number, pin))
    SHOWN.delete(tx, *SHOWN.scan(tx, number))


def covering(tx: Tx, keys: Iterable[str]) -> list[Pinned]:
    """The pins on any of these paths, each given as its `path_key`."""
    by_prefix: dict[str, list[str]] = {}
    for key in keys:
        for prefix in ("", *accumulate(key.split("/"), "{}/{}".format)):
            by_prefix.setdefault(prefix, []).append(key)
    return [
        row
        for prefix, paths in by_prefix.items()
        for row in PINS.scan(tx, prefix)
        if any(path == row.pin.key or globs.covers(row.pin.key, path) for path in paths)
    ]


class FileVersion:
    """One version of a file, parsed once for all its pins. `source` is None if there is no such file."""

    def __init__(self, plane: Plane, path: str, source: bytes | None) -> None:
        self.plane, self.path, self.source = plane, path, source

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        extractor = self.plane.extractor(self.path)
        return extractor.outline(self.source).definitions if extractor and self.source else ()

    @cached_property
    def _lines(self) -> list[bytes]:
        return (self.source or b"").removeprefix(b"\xef\xbb\xbf").split(b"\n")

    def fingerprint(self, symbol: str | None) -> str | None:
        """The same wherever in the file a symbol moves, and whatever the line endings. None if it is gone."""
        found = [d for d in self.definitions if d.qualified == symbol] if symbol else []
        if self.source is None or (symbol and not found):
            return None
        lines = [line for d in found for line in self._lines[d.start_line - 1 : d.end_line]] or self._lines
        return hashlib.sha256(b"\n".join(filter(None, map(bytes.rstrip, lines)))).hexdigest()[:32]


def on_disk(plane: Plane, path: str) -> FileVersion:
    """Reads at most one byte more than can be pinned."""
    file = root_of(plane) / path
    if not file.is_file():
        return FileVersion(plane, path, None)
    with file.open("rb") as opened:
        return FileVersion(plane, path, opened.read(min(file.stat().st_size, MAX_BYTES + 1)))


class Worktree:
    """Caches the files on disk during one call, because many pins may be on one file."""

    def __init__(self, plane: Plane) -> None:
        self.code = lru_cache(maxsize=16)(partial(on_disk, plane))

    def has_changed(self, pin: Pin | None) -> bool:
        """Whether the code here differs from what the memory was learned on."""
        if pin is None or pin.fingerprint is None:
            return False
        return self.code(pin.path).fingerprint(pin.symbol) != pin.fingerprint


def _pin(plane: Plane, path: str, symbol: str | None) -> Pin:
    code = on_disk(plane, path)
    if len(code.source or b"") > MAX_BYTES:
        raise InvalidInput(f"{path} is larger than {MAX_BYTES >> 20} MiB", hint="Pin its folder instead.")
    return Pin(path, path_key(plane, path), symbol, code.fingerprint(symbol))


def _symbol_pin(plane: Plane, paths: list[str], name: str, hint: str) -> Pin:
    outlines = {path: on_disk(plane, path).definitions for path in paths}
    found = sorted({(p, d.qualified) for p, outline in outlines.items() for d in matching(outline, p, name)})
    if len(found) > 1:
        choices = ", ".join(f"{path}::{symbol}" for path, symbol in found[:8])
        raise InvalidInput(f"{name!r} names several symbols", hint=f"Pin one of: {choices}.")
    if not found:
        known = [d.qualified for outline in outlines.values() for d in outline]
        hint = nearest(name, known[:50]) if len(paths) == 1 and known else hint
        raise NotFound(f"there is no file or symbol {name!r} to pin to", hint=hint)
    return _pin(plane, *found[0])


def resolve(plane: Plane, text: str) -> Pin:
    """A file, folder, glob, `path::symbol` or bare symbol, as it is in this worktree."""
    text = clean_name(text, "a pin", 1000)
    file, name = Resource(Kind.SYMBOL, text).location
    if file:
        hint = "Check the path, or pin the whole file if Interlock does not read its language."
        return _symbol_pin(plane, [normalize_path(plane, file)], name, hint)
    path = normalize_path(plane, text)
    if globs.is_glob(path) or on_disk(plane, path).source is not None:
        return _pin(plane, path, None)
    head = plane.repository and plane.repository.resolve("HEAD")
    files = plane.repository.mentioning(head, [name.rpartition(".")[2]]) if plane.repository and head else []
    code = [file for file in files if plane.is_code(file)]
    hint = "Give a path from the repository's root, or path::symbol."
    if len(code) > MAX_CANDIDATES:
        raise InvalidInput(f"{name!r} appears in {len(code)} files", hint=hint)
    return _symbol_pin(plane, code, name, hint)

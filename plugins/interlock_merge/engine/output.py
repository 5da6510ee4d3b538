"""Collects merged text, and puts markers around the lines in conflict."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress, count, pairwise, repeat
from typing import TYPE_CHECKING, NamedTuple, cast

from rapidfuzz.distance import Postfix, Prefix

from interlock_merge.results import FileMerge, Place, Tier

if TYPE_CHECKING:
    from interlock_merge.engine.tree import Tree


class ConflictText(NamedTuple):
    """Text that the sides disagree on."""

    left: bytes
    right: bytes


Piece = bytes | ConflictText


class Mark(NamedTuple):
    """A trial or conflict, which becomes a `Place` of the result."""

    at: int  # an index into the pieces, and after `render` a line number
    tier: Tier
    symbol: str
    reason: str


class WrittenNode(NamedTuple):
    """The pieces from `start` to `stop` must parse as one node of the same type as `tree`."""

    start: int
    stop: int
    tree: "Tree"


class Markers(NamedTuple):
    left: str
    right: str
    size: int = 7

    def fill(self, reason: str) -> str:
        return reason.format(left=self.left, right=self.right)

    def around(self, left: list[bytes], right: list[bytes]) -> list[bytes]:
        opening, closing = f"{'<' * self.size} {self.left}", f"{'>' * self.size} {self.right}"
        first, last = (" ".join(line.split()).encode(errors="surrogateescape") for line in (opening, closing))
        return [first, *left, b"=" * self.size, *right, last]

    def at_difference(self, left: list[bytes], right: list[bytes]) -> list[bytes]:
        """The lines that both start or end with stay outside the markers."""
        head = Prefix.similarity(left, right)
        tail = Postfix.similarity(left[head:], right[head:])
        sides = (side[head : len(side) - tail] for side in (left, right))
        inside = self.around(*(side if b"".join(side).strip() else [] for side in sides))
        return left[:head] + inside + left[len(left) - tail :]


class Output:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.marks: list[Mark] = []
        self.nodes: list[WrittenNode] = []
        self.write = self.pieces.append

    def mark(self, tier: Tier, symbol: str, reason: str) -> None:
        self.marks.append(Mark(len(self.pieces), tier, symbol, reason))

    @property
    def has_conflict_text(self) -> bool:
        return any(isinstance(piece, ConflictText) and piece.left != piece.right for piece in self.pieces)

    def swap_word(self, start: int, word: str) -> None:
        """Replace the first word that was written from piece `start` on."""
        at = next(n for n in range(start, len(self.pieces)) if self.pieces[n])
        if isinstance(piece := self.pieces[at], bytes):
            self.pieces[at] = re.sub(rb"\A\w+", word.encode(), piece)

    @contextmanager
    def captured(self) -> Iterator[bytearray]:
        """Take what is written meanwhile out of the result, as one side of a conflict."""
        pieces, marks, text = len(self.pieces), len(self.marks), bytearray()
        yield text
        text += b"".join(
            piece.left if isinstance(piece, ConflictText) else piece for piece in self.pieces[pieces:]
        )
        del self.pieces[pieces:], self.marks[marks:]

    def result(self, markers: Markers, other_orders: int) -> FileMerge:
        content, marks = self.render(markers)
        places = {
            Place(tier, line, symbol, markers.fill(reason)): None
            for line, tier, symbol, reason in sorted(marks, key=lambda mark: mark.at)
        }
        return FileMerge(content, tuple(places), other_orders)

    def render(self, markers: Markers) -> tuple[bytes, list[Mark]]:
        places = [mark.at if mark.tier is Tier.CONFLICT else self._next_text(mark.at) for mark in self.marks]
        conflicts = [*compress(count(), map(isinstance, self.pieces, repeat(ConflictText)))]
        lines: list[bytes] = []
        numbers: dict[int, int] = {}  # the line at which a piece starts
        left: list[bytes] = []  # the unfinished lines, as each side has them
        right: list[bytes] = []
        for start, stop in pairwise(sorted({0, len(self.pieces), *places, *conflicts})):
            numbers[start] = len(lines) + 1
            if isinstance(piece := self.pieces[start], ConflictText):
                left.append(piece.left)
                right.append(piece.right)
                start += 1
            first, *rest = b"".join(cast("list[bytes]", self.pieces[start:stop])).split(b"\n")
            left.append(first)
            right.append(first)
            if rest:
                lines += _lines(left, right, markers) + rest[:-1]
                left, right = rest[-1:], rest[-1:]
        lines += _lines(left, right, markers)
        opening, marks = markers.around([], [])[0], []
        for (_, tier, symbol, reason), place in zip(self.marks, places, strict=True):
            line = numbers.get(place, len(lines))
            if tier is Tier.CONFLICT:  # it is at its first marker
                line = next((n + 1 for n in range(line - 1, len(lines)) if lines[n] == opening), line)
            marks.append(Mark(line, tier, symbol, reason))
        return b"\n".join(lines), marks

    def _next_text(self, at: int) -> int:
        while at < len(self.pieces) and isinstance(piece := self.pieces[at], bytes) and not piece.strip():
            at += 1
        return at


def _lines(left_parts: list[bytes], right_parts: list[bytes], markers: Markers) -> list[bytes]:
    left, right = b"".join(left_parts).split(b"\n"), b"".join(right_parts).split(b"\n")
    return left if left == right else markers.at_difference(left, right)

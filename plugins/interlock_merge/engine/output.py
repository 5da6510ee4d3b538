"""Collects merged text, and puts markers around the lines in conflict."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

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
        if not self.marks and len(plain := [p for p in self.pieces if isinstance(p, bytes)]) == len(
            self.pieces
        ):
            return b"".join(plain), []
        lines: list[bytes] = []
        numbers: list[int] = []  # the line at which each piece starts
        left: list[bytes] = []  # the unfinished lines, as each side has them
        right: list[bytes] = []
        for piece in self.pieces:
            numbers.append(len(lines) + 1)
            if isinstance(piece, ConflictText):
                left.append(piece.left)
                right.append(piece.right)
                continue
            if b"\n" not in piece:
                left.append(piece)
                right.append(piece)
                continue
            first, *rest = piece.split(b"\n")
            left.append(first)
            right.append(first)
            lines += _lines(left, right, markers) + rest[:-1]
            left, right = rest[-1:], rest[-1:]
        lines += _lines(left, right, markers)
        numbers.append(len(lines))
        opening = markers.around([], [])[0]
        marks = [mark._replace(at=self._line(mark, numbers, lines, opening)) for mark in self.marks]
        return b"\n".join(lines), marks

    def _line(self, mark: Mark, numbers: list[int], lines: list[bytes], opening: bytes) -> int:
        """A conflict is at its first marker, and a trial at the next text."""
        if mark.tier is Tier.CONFLICT:
            start = numbers[mark.at] - 1
            return next((n + 1 for n in range(start, len(lines)) if lines[n] == opening), start + 1)
        written = (n for n in range(mark.at, len(self.pieces)) if not _is_blank(self.pieces[n]))
        return numbers[next(written, -1)]


def _is_blank(piece: Piece) -> bool:
    return isinstance(piece, bytes) and not piece.strip()


def _lines(left_parts: list[bytes], right_parts: list[bytes], markers: Markers) -> list[bytes]:
    left, right = b"".join(left_parts).split(b"\n"), b"".join(right_parts).split(b"\n")
    return left if left == right else markers.at_difference(left, right)

"""Changes to files, and the line ranges that they move."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import attrs

from interlock.errors import InvalidInput


@attrs.frozen
class Hunk:
    start: int  # the first base line removed, or the base line that follows an insertion
    removed: int
    added: int
    # The innermost definition around each changed, non-blank line, on either side; "" is the top level.
    symbols: tuple[str, ...] = ()


@attrs.frozen
class Change:
    """One file against a base commit. With no hunks (binary, mode, unparsable), all of it has changed."""

    path: str
    base_commit: str
    kind: Literal["added", "modified", "deleted"] = "modified"
    hunks: tuple[Hunk, ...] = ()


_BOUNDS = re.compile(r"(?<!\d)(\d{1,9})\s*[-:–]\s*L?(\d{1,9})(?!\d)", re.ASCII)


class Region(NamedTuple):
    """1-based and inclusive. If its lines were all deleted, `end` is `start - 1`."""

    start: int
    end: int

    def __str__(self) -> str:
        return f"lines:{self.start}-{self.end}"

    def meets(self, other: "Region") -> bool:
        return self.start <= other.end and other.start <= self.end

    def contains(self, other: "Region") -> bool:
        return self.start <= other.start and other.end <= self.end

    def moved(self, hunks: Iterable[tuple[int, int, int, int]]) -> "Region":
        """The same code after `Repository.line_changes`. A rewritten end takes in its whole hunk."""
        start, end = self
        for old, removed, new, added in hunks:
            shift = new + added - old - removed
            if old <= self.start:
                start = new if self.start < old + removed else self.start + shift
            if old <= self.end:
                end = new + added - 1 if self.end < old + removed else self.end + shift
        return Region(start, end)


def parse_region(text: str) -> Region:
    found = _BOUNDS.search(text)
    start, end = sorted(map(int, found.groups())) if found else (0, 0)
    if start < 1:
        hint = "Write it as lines:20-24, counting from 1; one line is lines:20-20."
        raise InvalidInput(f"{text!r} is not a region", hint=hint)
    return Region(start, end)

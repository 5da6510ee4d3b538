"""The change between two versions of a file: which lines, and inside which definitions."""

from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

from interlock import Plane
from interlock.codec import OMIT_DEFAULT
from interlock.model.changes import Change, Hunk
from interlock.model.symbols import within
from interlock.syntax import Outline
from interlock_git.text import LineChange, is_binary, line_changes

_MAX_SLIDE = 64


@attrs.frozen
class FileHunk(Hunk):
    # Where lines repeat, the same insertion or deletion could be written this much earlier or later.
    earlier: int = attrs.field(default=0, metadata=OMIT_DEFAULT)
    later: int = attrs.field(default=0, metadata=OMIT_DEFAULT)
    # Where the base does not parse, `symbols` has every symbol in doubt. These are the likely ones.
    likely: tuple[str, ...] | None = attrs.field(default=None, metadata=OMIT_DEFAULT)

    def __attrs_post_init__(self) -> None:
        if self.start < 1 or min(self.removed, self.added, self.earlier, self.later) < 0:
            raise ValueError("a hunk starts at line 1 or later, and none of its counts is below 0")

    @property
    def inside(self) -> tuple[str, ...]:
        return self.symbols if self.likely is None else self.likely


@attrs.frozen
class FileChange(Change):
    """A change, with what tells one access mode from another."""

    hunks: tuple[FileHunk, ...] = ()
    additive: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)  # nothing was removed or rewritten
    mode_changed: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)
    renamed_from: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)
    removed_symbols: tuple[str, ...] = attrs.field(default=(), metadata=OMIT_DEFAULT)
    # From a manifest that lists only paths and lines, so `kind` is a guess.
    inferred: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)

    def placed(self) -> Iterator[tuple[FileHunk, int]]:
        """Each hunk, with the line where it starts in the new file."""
        shift = 0
        for hunk in self.hunks:
            yield hunk, hunk.start + shift
            shift += hunk.added - hunk.removed


def outlines_of(plane: Plane, path: str, *versions: bytes) -> list[Outline]:
    texts = [b"" if is_binary(source) else source for source in versions]
    extractor = plane.extractor(path) if any(texts) else None
    return [extractor.outline(text) if extractor and text else Outline() for text in texts]


def outline_of(plane: Plane, path: str, source: bytes) -> Outline:
    return outlines_of(plane, path, source)[0]


class _Version:
    """One version of a file: its lines, and the innermost definitions on each."""

    def __init__(self, source: bytes, outline: Outline) -> None:
        self.lines = [b"", *source.split(b"\n")]  # counted from 1
        self.count = len(self.lines) - 1 - (not self.lines[-1])
        self.outline = outline
        self._inner = [""] * (len(self.lines) + 1)
        self._also: dict[int, set[str]] = {}
        for found in outline.definitions:
            for line in (found.start_line, found.end_line):
                if (before := self._inner[line]) and not within(found.qualified, before):
                    self._also.setdefault(line, set()).add(before)
            span = range(found.start_line, found.end_line + 1)
            self._inner[span.start : span.stop] = [found.qualified] * len(span)

    def names(self) -> set[str]:
        return {found.qualified for found in self.outline.definitions}

    def owners(self, start: int, count: int) -> set[str]:
        lines = [line for line in range(start, start + count) if self.lines[line].strip()]
        return {name for line in lines for name in (self._inner[line], *self._also.get(line, ()))}

    def owners_among(self, lines: range) -> set[str]:
        return {*self._inner[lines.start : min(lines.stop, self.count + 1)]}.union(
            *(names for line, names in self._also.items() if line in lines)
        )

    def around(self, line: int) -> str:
        """The innermost definition that contains the lines on both sides of the gap above `line`."""
        name = self._inner[line - 1]
        while name and not within(self._inner[line], name):
            name = name.rpartition(".")[0]
        return name

    def above(self, line: int) -> str:
        return self._inner[line - 1]

    def slide_range(self, start: int, count: int, room: tuple[int, int]) -> tuple[int, int]:
        lines, up, down = self.lines, 0, 0
        while up < min(room[0], _MAX_SLIDE) and lines[start - up - 1] == lines[start + count - up - 1]:
            up += 1
        while down < min(room[1], _MAX_SLIDE) and lines[start + down] == lines[start + count + down]:
            down += 1
        return up, down


def _symbols(old: _Version, new: _Version, lines: LineChange) -> set[str]:
    start, removed, new_start, added = lines
    found = old.owners(start, removed)
    doubts = new.outline.doubts(new_start - (not added), new_start + added - bool(added))
    spreads = any(lines.start < new_start or lines.stop > new_start + added for lines in doubts)
    if spreads and not old.outline.doubts(start - 1, start + removed):
        # A new syntax error can move the bounds of definitions, so go by the edit's place in the old ones.
        return found or {old.around(start) or old.above(start)}
    found |= new.owners(new_start, added)
    # A definition put in the middle of another takes over the rest of its body.
    if found and not removed and (host := old.around(start)) and not any(within(n, host) for n in found):
        found.add(host)
    return found


def _hunk(old: _Version, new: _Version, lines: LineChange, room: tuple[int, int]) -> FileHunk:
    start, removed, new_start, added = lines
    up = down = 0
    if not (removed and added):
        up, down = (
            old.slide_range(start, removed, room) if removed else new.slide_range(new_start, added, room)
        )
    shift, found = 0, _symbols(old, new, lines)
    # Where lines repeat, a hunk can slide. Take the position that involves the fewest definitions.
    for other in range(-up, down + 1) if len(found) > 1 else ():
        fewer = _symbols(old, new, (start + other, removed, new_start + other, added))
        if len(fewer) < len(found):
            shift, found = other, fewer
    hunk = FileHunk(start + shift, removed, added, tuple(sorted(found)), up + shift, down - shift)
    if doubts := old.outline.doubts(hunk.start - (not removed), hunk.start + removed - bool(removed)):
        found |= {name for lines in doubts for name in old.owners_among(lines)}
        return attrs.evolve(hunk, symbols=tuple(sorted(found)), likely=hunk.symbols)
    return hunk


def _hunks(old: _Version, new: _Version, changed: Sequence[LineChange]) -> list[FileHunk]:
    hunks: list[FileHunk] = []
    for lines, following in zip(changed, [*(each[0] for each in changed[1:]), old.count + 1], strict=False):
        floor = hunks[-1].start + hunks[-1].removed if hunks else 1
        hunks.append(_hunk(old, new, lines, (lines[0] - floor, following - lines[0] - lines[1])))
    return hunks


def file_change(
    plane: Plane,
    path: str,
    base_commit: str,
    old: bytes | None,
    new: bytes | None,
    lines: Sequence[LineChange] | None = None,
    outlines: Sequence[Outline] = (),
) -> FileChange:
    """A file's change since `base_commit`; None is no file. `lines` and `outlines` only save work."""
    kind: Literal["added", "deleted", "modified"]
    kind = "added" if old is None else "deleted" if new is None else "modified"
    old, new = old or b"", new or b""
    appended = kind != "deleted" and new.startswith(old)
    if is_binary(old) or is_binary(new):
        return FileChange(path, base_commit, kind, additive=appended)
    before, after = map(_Version, (old, new), outlines or outlines_of(plane, path, old, new))
    if not (old and new):
        lines = [(1, before.count, 1, after.count)] if old or new else []
    lines = lines or line_changes(old, new)
    if before.lines[-1] and new and lines and lines[-1][0] + lines[-1][1] > before.count:
        # Git shows a last line with no line break as rewritten when one is added below. It is not.
        end = b"\r\n" if b"\r\n" in new else b"\n"
        lines = line_changes(old + end, new + end if after.lines[-1] else new) or lines
    hunks = _hunks(before, after, lines)
    additive = appended or (kind == "modified" and not any(hunk.removed for hunk in hunks))
    gone = tuple(sorted(name for name in before.names() - after.names() if not after.outline.may_hide(name)))
    return FileChange(path, base_commit, kind, tuple(hunks), additive, removed_symbols=gone)

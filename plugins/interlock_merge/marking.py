"""Puts markers at chosen places of a text that is otherwise merged."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import attrs
from rapidfuzz.distance import Prefix

from interlock_merge.engine import diff
from interlock_merge.engine.nesting import match_lines
from interlock_merge.engine.output import Markers
from interlock_merge.results import FileMerge, Place

_MAX_TRIES = 16


class _Difference(NamedTuple):
    """Lines of the merged text, and what each side has in their place."""

    lines: range
    left: list[bytes]
    right: list[bytes]


class Marker:
    def __init__(self, merged: bytes, sides: Sequence[bytes], markers: Markers) -> None:
        self._lines, self._markers = merged.split(b"\n"), markers
        self._differences = _differences(self._lines, [side.split(b"\n") for side in sides])

    def at(self, merged: FileMerge) -> FileMerge:
        """Both sides between markers, at the difference that is nearest to each place of the worst tier."""
        places = [place for place in merged.places if place.tier is merged.tier]
        chosen = {place: self._nearest(place.line - 1) for place in places} if self._differences else {}
        lines: list[bytes] = []
        starts, done = {}, 0
        for number in sorted({*chosen.values()}):
            span, left, right = self._differences[number]
            lines += self._lines[done : span.start]
            starts[number], done = len(lines) + 1 + Prefix.similarity(left, right), span.stop
            lines += self._markers.at_difference(left, right)
        moved = (attrs.evolve(place, line=starts[chosen[place]]) if chosen else place for place in places)
        content = b"\n".join(lines + self._lines[done:])
        return attrs.evolve(merged, content=content, places=tuple(dict.fromkeys(moved)))

    def causes(self, place: Place, is_wrong: Callable[[bytes], object]) -> Iterable[Place]:
        """The place, at each difference where taking one side would mend the text."""

        def mends(span: range, side: list[bytes]) -> bool:
            lines = [*self._lines[: span.start], *side, *self._lines[span.stop :]]
            return lines != self._lines and not is_wrong(b"\n".join(lines))

        found = self._differences
        joint = [each for each in found if self._lines[each.lines.start : each.lines.stop] not in each[1:]]
        tried = (found if len(found) <= _MAX_TRIES else joint)[:_MAX_TRIES]
        causes = [each for each in tried if any(mends(each.lines, side) for side in each[1:])]
        return [attrs.evolve(place, line=each.lines.start + 1) for each in causes or joint or found] or [
            place
        ]

    def _nearest(self, line: int) -> int:
        found = self._differences
        at = min(bisect_right(found, line, key=lambda each: each.lines.stop), len(found) - 1)
        return at - 1 if at and line - found[at - 1].lines.stop + 1 <= found[at].lines.start - line else at


def _differences(merged: list[bytes], sides: Sequence[list[bytes]]) -> list[_Difference]:
    pairs = [{i: j for i, j in match_lines(merged, side).items() if merged[i] == side[j]} for side in sides]
    hunks = [h for n, side in enumerate(sides) for h in diff.hunks(pairs[n], len(merged), len(side), n)]
    regions: list[diff.Region] = []
    for region in diff.regions(hunks):
        if regions and regions[-1].old.stop == region.old.start:
            last = regions.pop()
            region = diff.Region(range(last.old.start, region.old.stop), last.hunks + region.hunks)
        regions.append(region)
    found = (
        _Difference(
            r.old, *([side[j] for _, j in diff.version(r, n, pairs[n])] for n, side in enumerate(sides))
        )
        for r in regions
    )
    return [each for each in found if each.left != each.right]

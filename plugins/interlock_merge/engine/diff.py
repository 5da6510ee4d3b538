"""Differences between sequences, and where two sides' differences meet."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Postfix, Prefix

Pairs = dict[int, int]  # an index in the base -> an index in a side; both only rise

_MAX_CELLS = 25_000_000  # of an exact comparison; a larger stretch with no anchor counts as replaced


class Hunk(NamedTuple):
    """A side put `new` where the base has `old`. Either may be empty."""

    old: range
    new: range
    side: int = 0


class Region(NamedTuple):
    """A stretch of the base with the hunks, from either side, that overlap in it."""

    old: range
    hunks: list[Hunk]


def match(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """Pair equal elements: first those that occur once on each side, then as many others as fit."""
    position = {key: j for j, key in enumerate(new)}
    pairs = {i: position[key] for i, key in enumerate(old) if key in position}
    if len(position) == len(new) and (rising := [*pairs.values()]) == sorted(set(rising)):
        return pairs  # nothing repeats or crosses
    codes: dict[Hashable, int] = {}
    a, b = ([codes.setdefault(key, len(codes)) for key in keys] for keys in (old, new))
    pairs = _anchors(a, b)
    for left, right, _ in hunks(pairs, len(a), len(b)):
        if len(left) * len(right) > _MAX_CELLS:
            left, right = _pair_ends(a, b, left, right, pairs)
        if 0 < len(left) * len(right) <= _MAX_CELLS:
            edits = LCSseq.editops(a[left.start : left.stop], b[right.start : right.stop])
            for block in edits.as_matching_blocks():
                pairs.update((left[block.a + k], right[block.b + k]) for k in range(block.size))
    return pairs


def _pair_ends(a: list[int], b: list[int], left: range, right: range, pairs: Pairs) -> tuple[range, range]:
    """Pair what two stretches start and end with, and give what remains of them."""
    head = Prefix.similarity(a[left.start : left.stop], b[right.start : right.stop])
    tail = Postfix.similarity(a[left.start + head : left.stop], b[right.start + head : right.stop])
    pairs.update((left[k], right[k]) for k in range(-tail, head))
    return left[head : len(left) - tail], right[head : len(right) - tail]


def _anchors(a: list[int], b: list[int]) -> Pairs:
    """The longest rising chain of elements that are unique in both."""
    in_a, in_b = Counter(a), Counter(b)
    position = {code: j for j, code in enumerate(b) if in_a[code] == in_b[code] == 1}
    ends: list[int] = []
    before: dict[int, tuple[int, int | None]] = {}
    for i, code in enumerate(a):
        if (j := position.get(code)) is not None:
            length = bisect_left(ends, j)
            before[j] = (i, ends[length - 1] if length else None)
            ends[length : length + 1] = [j]
    pairs: Pairs = {}
    link = ends[-1] if ends else None
    while link is not None:
        i, previous = before[link]
        pairs[i], link = link, previous
    return pairs


def hunks(pairs: Pairs, old_length: int, new_length: int, side: int = 0) -> list[Hunk]:
    """What lies between the pairs."""
    found: list[Hunk] = []
    if len(pairs) == old_length == new_length:
        return found
    i = j = 0
    for next_i, next_j in (*sorted(pairs.items()), (old_length, new_length)):
        if i < next_i or j < next_j:
            found.append(Hunk(range(i, next_i), range(j, next_j), side))
        i, j = next_i + 1, next_j + 1
    return found


def regions(changes: Iterable[Hunk]) -> list[Region]:
    """Group hunks that share an element, add at one point, or add inside what the other removes."""
    found: list[Region] = []
    for hunk in sorted(changes, key=lambda hunk: (hunk.old.start, bool(hunk.old))):
        last = found[-1].old if found else None
        if last is not None and (hunk.old.start < last.stop or last.start == hunk.old.stop):
            found[-1].hunks.append(hunk)
            found[-1] = found[-1]._replace(old=range(last.start, max(last.stop, hunk.old.stop)))
        else:
            found.append(Region(hunk.old, [hunk]))
    return found


def version(region: Region, side: int, pairs: Pairs) -> Iterator[tuple[int | None, int]]:
    """What a side has in a region, as (index in the base if it was kept, index in the side)."""
    added = {hunk.old.start: hunk.new for hunk in region.hunks if hunk.side == side and hunk.new}
    for i in range(region.old.start, region.old.stop + 1):
        yield from ((None, j) for j in added.get(i, ()))
        if i in pairs and i in region.old:
            yield i, pairs[i]

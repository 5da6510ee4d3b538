"""Differences between sequences, and where two sides' differences meet."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from rapidfuzz.distance import LCSseq, Postfix, Prefix

Pairs = dict[int, int]  # an index in the base -> an index in a side; both only rise

_MAX_CELLS = 25_000_000  # of an exact comparison; a larger gap with no anchor counts as replaced


class Block(NamedTuple):
    """`size` equal elements, from index `old` of the base and index `new` of a side."""

    old: int
    new: int
    size: int


class Hunk(NamedTuple):
    """A side put `new` where the base has `old`. Either may be empty."""

    old: range
    new: range
    side: int = 0


class Region(NamedTuple):
    """A range of the base with the hunks, from either side, that overlap in it."""

    old: range
    hunks: list[Hunk]


def match(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """The elements of `blocks`, one by one."""
    position = {key: j for j, key in enumerate(new)}
    pairs = {i: position[key] for i, key in enumerate(old) if key in position}
    if len(position) == len(new) and (rising := [*pairs.values()]) == sorted(set(rising)):
        return pairs  # nothing repeats or crosses
    return {i + k: j + k for i, j, size in blocks(old, new) for k in range(size)}


def blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Block]:
    """A patience diff: pair the elements that occur once on each side, then as many others as fit."""
    found: list[Block] = []

    def add(i: int, j: int, size: int) -> None:
        if found and i - found[-1].old == j - found[-1].new == found[-1].size:
            found[-1] = found[-1]._replace(size=found[-1].size + size)
        elif size:
            found.append(Block(i, j, size))

    start = i = j = 0  # all from `start` to `i` is paired, and not yet added
    for next_i, next_j in (*_anchors(old, new), (len(old), len(new))):
        if (i != next_i or j != next_j) and old[i:next_i] != new[j:next_j]:
            add(start, j - i + start, i - start)
            for a, b, size in _longest_common(old[i:next_i], new[j:next_j]):
                add(i + a, j + b, size)
            start = next_i
        i, j = next_i + 1, next_j + 1
    add(start, j - i + start, len(old) - start)
    return found


def _longest_common(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Block]:
    codes: dict[Hashable, int] = {}
    a, b = ([codes.setdefault(key, len(codes)) for key in keys] for keys in (old, new))
    head = tail = 0
    if len(a) * len(b) > _MAX_CELLS:
        head = Prefix.similarity(a, b)
        tail = Postfix.similarity(a[head:], b[head:])
        a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    yield Block(0, 0, head)
    if 0 < len(a) * len(b) <= _MAX_CELLS:
        for block in LCSseq.editops(a, b).as_matching_blocks():
            yield Block(head + block.a, head + block.b, block.size)
    yield Block(len(old) - tail, len(new) - tail, tail)


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterable[tuple[int, int]]:
    """The longest rising chain of elements that are unique in both, as (index in old, index in new)."""
    position = dict(zip(new, range(len(new)), strict=True))
    for keys in (old, new):
        for key in [key for key, count in Counter(keys).items() if count > 1]:
            position.pop(key, None)
    olds = [*compress(range(len(old)), map(position.__contains__, old))]
    news = [position[old[i]] for i in olds]
    if news == sorted(news):
        return zip(olds, news, strict=True)
    ends: list[int] = []
    before: dict[int, tuple[int, int | None]] = {}
    for i, j in zip(olds, news, strict=True):
        length = bisect_left(ends, j)
        before[j] = (i, ends[length - 1] if length else None)
        ends[length : length + 1] = [j]
    chain = []
    link = ends[-1] if ends else None
    while link is not None:
        i, previous = before[link]
        chain.append((i, link))
        link = previous
    return reversed(chain)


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
            found[-1] = Region(range(last.start, max(last.stop, hunk.old.stop)), found[-1].hunks)
        else:
            found.append(Region(hunk.old, [hunk]))
    return found


def version(region: Region, side: int, pairs: Pairs) -> list[tuple[int | None, int]]:
    """What a side has in a region, as (index in the base if it was kept, index in the side)."""
    found: list[tuple[int | None, int]] = [(i, pairs[i]) for i in region.old if i in pairs]
    found += [(None, j) for hunk in region.hunks if hunk.side == side for j in hunk.new]
    return sorted(found, key=itemgetter(1))

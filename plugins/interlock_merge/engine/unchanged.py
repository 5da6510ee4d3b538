"""Collapses each long run of siblings that neither side changed into one node, so the merge skips it."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from interlock.trees import Node
from interlock_merge.engine.lines import MIN_LINES, changes

MIN_NODES = 20
_CONTEXT = 4  # nodes that stay separate at each end, so that new ones can copy their layout


def unchanged_ranges(versions: Sequence[bytes]) -> list[list[range]]:
    """For each version, the bytes of each long run of lines that all three share."""
    base, left, right = versions
    ours, theirs = deque(changes(base, left).long_runs), deque(changes(base, right).long_runs)
    ranges: list[list[range]] = [[], [], []]
    while ours and theirs:
        one, other = ours[0], theirs[0]
        start, stop = max(one.old, other.old), min(one.old + one.size, other.old + other.size)
        if base.count(b"\n", start, stop - 1) + 1 >= MIN_LINES:
            for found, shift in zip(ranges, (0, one.new - one.old, other.new - other.old), strict=True):
                found.append(range(start + shift, stop + shift))
        (ours if stop == one.old + one.size else theirs).popleft()
    return ranges


def collapsible_runs(
    nodes: Sequence[Node], unchanged: Sequence[range], is_value: Callable[[Node], bool]
) -> Iterator[range]:
    """The runs of `nodes` to collapse. Each starts and ends with a value, so separators stay outside."""
    first = bisect_right(unchanged, nodes[0].start_byte, key=lambda span: span.stop)
    for span in unchanged[first : bisect_left(unchanged, nodes[-1].end_byte, key=lambda span: span.start)]:
        start = bisect_left(nodes, span.start, key=lambda node: node.start_byte) + _CONTEXT
        stop = bisect_right(nodes, span.stop, key=lambda node: node.end_byte) - _CONTEXT
        while start < stop and not is_value(nodes[start]):
            start += 1
        while start < stop and not is_value(nodes[stop - 1]):
            stop -= 1
        if stop - start >= MIN_NODES - 2 * _CONTEXT:
            yield range(start, stop)

"""Long runs of siblings that nobody touched count as one node, so that cost follows the change."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, groupby

from interlock.trees import Node
from interlock_merge.engine import diff

_MIN_LINES = 40
MIN_NODES = 20
_CONTEXT = 4  # nodes left in view at each end, to show the list's style


def quiet_ranges(versions: Sequence[bytes]) -> list[list[range]]:
    """For each version, the bytes of each long run of lines that all three share."""
    base, left, right = lines = [version.split(b"\n") for version in versions]
    in_left, in_right = diff.match(base, left), diff.match(base, right)
    offsets = [[0, *accumulate(len(line) + 1 for line in version)] for version in lines]
    shared = ((i, in_left[i], in_right[i]) for i in sorted(in_left.keys() & in_right.keys()))
    ranges: list[list[range]] = [[], [], []]
    for _, group in groupby(enumerate(shared), lambda found: [line - found[0] for line in found[1]]):
        run = [numbers for _, numbers in group]
        if len(run) >= _MIN_LINES:
            for version, first, last in zip(range(3), run[0], run[-1], strict=True):
                ranges[version].append(range(offsets[version][first], offsets[version][last + 1]))
    return ranges


def folded(
    nodes: Sequence[Node], quiet: Sequence[range], is_value: Callable[[Node], bool]
) -> Iterator[range]:
    """The runs of `nodes` to fold. Each starts and ends with a value, so separators stay outside."""
    first = bisect_right(quiet, nodes[0].start_byte, key=lambda span: span.stop)
    for span in quiet[first : bisect_left(quiet, nodes[-1].end_byte, key=lambda span: span.start)]:
        start = bisect_left(nodes, span.start, key=lambda node: node.start_byte) + _CONTEXT
        stop = bisect_right(nodes, span.stop, key=lambda node: node.end_byte) - _CONTEXT
        while start < stop and not is_value(nodes[start]):
            start += 1
        while start < stop and not is_value(nodes[stop - 1]):
            stop -= 1
        if stop - start >= MIN_NODES - 2 * _CONTEXT:
            yield range(start, stop)

"""The last checks of a merge, made on its text as it was written."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from interlock.trees import Node
from interlock_merge.engine.lines import changes, lines_of
from interlock_merge.engine.output import Output, WrittenNode

_WORD = re.compile(rb"[\w\x80-\xff]+")


def lost_or_revived(versions: Sequence[bytes], merged: bytes, optional: Iterable[str] = ()) -> str | None:
    """Why the result is wrong, if it loses a word that a side adds or revives one that a side deletes."""
    in_base = lines_of(versions[0]).counts
    changed = [changes(versions[0], text).counts for text in (*versions[1:], merged)]
    before = {line: in_base[line] for found in changed for line in found}
    counts = [Counter(before | found) for found in ({}, *changed)]
    untouched = counts[0] & counts[1] & counts[2] & counts[3]
    base, left, right, result = (found - untouched for found in counts)
    # Where a line repeats, as `end` does, counting cannot tell which of them came or went.
    in_unique_lines = _words(line for line in result if in_base[line] < 2)
    spare = {word.encode() for word in optional}
    for side, other, name in ((left, right, "{left}"), (right, left, "{right}")):
        if (
            lost := _words(line for line in side if not counts[3][line])
            - _words(base)
            - _words(result)
            - spare
        ):
            return _reason("lose", min(lost), f"{name} adds")
        # A word is the other side's to keep if any of its own lines has it.
        if revived := (_words(base) - _words(side) - _words(other - base)) & in_unique_lines:
            return _reason("bring back", min(revived), f"{name} removes")
    return None


def moved_apart(versions: Sequence[bytes], merged: bytes) -> list[int]:
    """The numbers of the lines that each version has once, and the result twice."""
    counts = [lines_of(text).counts for text in versions]
    lines = merged.split(b"\n")
    repeated = (line for line, count in Counter(lines).items() if count > 1 and _WORD.search(line))
    twice = {line for line in repeated if all(found[line] == 1 for found in counts)}
    return [number for number, line in enumerate(lines, 1) if line in twice]


def misparsed(output: Output, root: Node) -> WrittenNode | None:
    """A statement that no longer parses as itself, as when a line with no semicolon runs on into it."""
    offsets = [0, *accumulate(map(len, output.pieces))]
    starts = sorted(offsets[written.start] for written in output.nodes)
    ends: dict[tuple[int, str], int] = {}
    stack = [root]
    while stack:
        node = stack.pop()
        at = bisect_left(starts, node.start_byte)
        if at < len(starts) and starts[at] < node.end_byte:
            ends.setdefault((node.start_byte, node.type), node.end_byte)
            stack += node.children
    lost = (s for s in output.nodes if ends.get((offsets[s.start], s.tree.node.type), 0) < offsets[s.stop])
    return next(lost, None)


def _words(lines: Iterable[bytes]) -> set[bytes]:
    return set(_WORD.findall(b"\n".join(lines)))


def _reason(effect: str, word: bytes, cause: str) -> str:
    return f"merging {{left}} and {{right}} would {effect} `{word.decode(errors='replace')}`, which {cause}"

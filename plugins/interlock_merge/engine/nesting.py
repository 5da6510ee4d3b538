"""What brackets and indentation tell of a text that has no grammar."""

import re
from collections.abc import Iterable, Sequence

from interlock_merge.engine import diff
from interlock_merge.engine.layout import shift
from interlock_merge.engine.tree import BASE, LEFT, RIGHT

_BRACKET = re.compile(rb'"[^"\n]*"|([][(){}])')
_OPENER = {b")": b"(", b"]": b"[", b"}": b"{"}
_MAX_SLIDE = 30  # lines


def margin(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def depths(lines: Iterable[bytes]) -> list[int]:
    """The indentation of each line that is not blank."""
    return [len(margin(line)) for line in lines if line.strip()]


def unpaired(lines: Iterable[bytes]) -> bytes:
    """The brackets that are left when each pair is taken out."""
    stack: list[bytes] = []
    for bracket in filter(None, _BRACKET.findall(b"\n".join(lines))):
        if stack and stack[-1] == _OPENER.get(bracket):
            stack.pop()
        else:
            stack.append(bracket)
    return b"".join(stack)


def match_lines(old: Sequence[bytes], new: Sequence[bytes]) -> diff.Pairs:
    """Equal lines, so that each insertion is a whole block, and then lines that were only re-indented."""
    hunks = diff.hunks(diff.match(old, new), len(old), len(new))
    pairs: diff.Pairs = {}
    i = j = 0
    for n, (before, after, _) in enumerate(hunks):
        by = 0
        if before and after:
            stripped = [old[k].lstrip() for k in before], [new[k].lstrip() for k in after]
            pairs.update((before[a], after[b]) for a, b in diff.match(*stripped).items())
        else:
            below = hunks[n + 1].old.start - 1 if hunks[n + 1 : n + 2] else len(old)
            room = range(min(0, i + bool(n) - before.start), below - before.stop + 1)
            by = _slide(new, after, room) if after else _slide(old, before, room)
        pairs.update(zip(range(i, before.start + by), range(j, after.start + by), strict=True))
        i, j = before.stop + by, after.stop + by
    pairs.update(zip(range(i, len(old)), range(j, len(new)), strict=True))
    return pairs


def _slide(lines: Sequence[bytes], run: range, room: range) -> int:
    """How far to move a run whose place is ambiguous: a block added after `}` may seem to start with `}`."""
    up = down = 0
    while up - 1 in room and up > -_MAX_SLIDE and lines[run.start + up - 1] == lines[run.stop + up - 1]:
        up -= 1
    while down + 1 in room and down < _MAX_SLIDE and lines[run.start + down] == lines[run.stop + down]:
        down += 1

    def badness(by: int) -> tuple[object, ...]:
        block = lines[run.start + by : run.stop + by]
        return len(unpaired(block)), depths(block)[:1], bool(block[0].strip()), -by

    return min(range(up, down + 1), key=badness) if up < down else 0


def share_indentation(versions: Sequence[list[bytes]], pairs: dict[int, diff.Pairs]) -> None:
    """Where one side re-indented lines, do so in the other versions too, and to the new lines among them."""
    base = versions[BASE]
    for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        own, theirs = versions[side], versions[other]
        moved = {i: own[j] for i, j in pairs[side].items() if own[j] != base[i] and base[i].strip()}
        for old, new, _ in diff.hunks(pairs[other], len(base), len(theirs)) if moved else ():
            level = depths(theirs[j] for j in new)[:1]
            near = [i for i in old[:1] or (old.start - 1, old.start) if 0 <= i < len(base)]
            like = next((i for i in near if depths([base[i]]) == level), near[0])
            for j in (j for j in new if like in moved and theirs[j].strip()):
                indent = shift(margin(theirs[j]), margin(base[like]), margin(moved[like]))
                theirs[j] = indent + theirs[j].lstrip(b" \t")
        for i, line in moved.items():
            if i in pairs[other] and theirs[pairs[other][i]] == base[i]:
                theirs[pairs[other][i]] = line
            base[i] = line


def both_wrap(texts: Sequence[bytes]) -> bool:
    """Whether the sides indent one line of the base under different new lines."""
    base, *sides = (text.split(b"\n") for text in texts)

    def wrappers(side: list[bytes]) -> dict[int, bytes]:
        pairs = match_lines(base, side)
        deeper = (i for i, j in pairs.items() if j and depths([side[j]]) > depths([base[i]]))
        under = {i: side[pairs[i] - 1] for i in deeper if pairs.get(i - 1) != pairs[i] - 1}
        for i, j in sorted(pairs.items()):
            if i - 1 in under and depths([side[j]]) > depths([base[i]]):
                under.setdefault(i, under[i - 1])
        return under

    left, right = map(wrappers, sides)
    return any(left[i].strip() != right[i].strip() for i in left.keys() & right.keys())

"""Changes from the two sides that merge, but sit too close together to be certain."""

import re
from collections.abc import Iterator
from functools import cached_property

import attrs
from rapidfuzz.distance import Postfix, Prefix

from interlock_merge.engine.compare import is_filler, same, same_run
from interlock_merge.engine.names import header
from interlock_merge.engine.output import Mark
from interlock_merge.engine.steps import Child, Replacement
from interlock_merge.engine.tree import WORD, Run, Tree
from interlock_merge.results import Tier

_REASON = "{left} and {right} change the same line, or adjacent lines"
_STALE = "one of {left} and {right} notes the version of a value that the other changes"
_NUMBER = re.compile(rb"[=:] *(-?\d+(?:_\d+)*(?:\.\d+)?);?\Z")
_VERSION = re.compile(rb"\bv\d[\w.]*|\b\d+(?:\.\d+)+")
_PIN = re.compile(rb"\b[0-9a-f]{7,}\b|" + _VERSION.pattern)


@attrs.frozen(eq=False, slots=False)
class _ChangedLines:
    """The lines of the base that a side changed, as byte offsets. An insertion is the gap between two."""

    start: int
    end: int
    side: int
    at: Tree
    position: int
    old: Run
    new: Run

    @cached_property
    def matters(self) -> bool:
        return not same_run(self.old, self.new)

    @cached_property
    def unit(self) -> Tree:
        """The nearest definition, field, key or import, which is independent of its siblings."""
        return next(t for t in self.at.ancestors() if t.commutes or t.role.field or not t.depth)


class NearbyChanges:
    def __init__(self) -> None:
        self._changes: list[_ChangedLines] = []

    def edited(self, side: int, old: Tree, new: Tree, position: int) -> None:
        head = Prefix.similarity(old.text, new.text)
        tail = Postfix.similarity(old.text[head:], new.text[head:])
        start, end = _lines(old, old.start + head, old.end - tail)
        self._changes.append(_ChangedLines(start, end, side, old, position, [old], [new]))

    def replaced(self, change: Replacement, position: int) -> None:
        side, parent, index, _, _ = change
        old, new = (
            [i for i in run if i.role.prose or not (i.commutes or is_filler(i))] for run in change[3:]
        )
        if old:
            start, end = _lines(parent, old[0].start, old[-1].end)
        elif new:
            start, end = _between(parent, index, own_line=b"\n" in new[0].gap or not index)
        else:
            return
        self._changes.append(_ChangedLines(start, end, side, parent, position, old, new))

    def trials(self) -> Iterator[Mark]:
        in_reach: list[_ChangedLines] = []
        for lines in sorted(self._changes, key=lambda lines: lines.start):
            in_reach = [earlier for earlier in in_reach if earlier.end >= lines.start]
            if any(_interact(earlier, lines) for earlier in in_reach):
                yield Mark(lines.position, Tier.TRIAL, lines.at.symbol, _REASON)
            in_reach.append(lines)


def _interact(one: _ChangedLines, other: _ChangedLines) -> bool:
    if one.side == other.side:
        return False
    nested = one.unit in other.unit.ancestors() or other.unit in one.unit.ancestors()
    return (nested and one.matters and other.matters) or _cross((*one.old, *one.new, *other.old, *other.new))


def _cross(edits: Run) -> bool:
    """Whether only together they reverse two numbers, as a raised minimum and a lowered maximum do."""
    numbers = [float(found[1]) for tree in edits if (found := _NUMBER.search(tree.text[-30:]))]
    if not len(numbers) == len(edits) == 4:
        return False
    a, new_a, b, new_b = numbers if numbers[0] <= numbers[2] else numbers[2:] + numbers[:2]
    return new_a <= b and a <= new_b < new_a


def header_doubt(child: Child) -> tuple[Tier, str] | None:
    """Why the comment, attribute, key or source that one side gives an item may not suit the other's edit."""
    base, left, right = child.versions
    if not (left and right):
        return None
    if not base:
        ours, theirs = ([prefix.words for prefix in item.prefixes] for item in (left, right))
        reason = "{left} and {right} both add it, with different attributes"
        return None if ours == theirs else (Tier.TRIAL, reason)
    what = None
    for one, other in ((left, right), (right, left)):
        if other.text in (base.text, one.text):
            continue
        for above in (False, True):
            old, said, also = (_note(item, above) for item in (base, one, other))
            if said in (old, also) or not (said or base.prefixes):
                continue
            was, own, now = (_subject(item, above) for item in (base, one, other))
            if WORD.findall(now) not in (WORD.findall(was), WORD.findall(own)):
                # No test reads a comment, so a trial would let a wrong version through.
                noted = {*_VERSION.findall(said)} - {*_VERSION.findall(old), *_VERSION.findall(also)}
                if noted and {*_PIN.findall(own)} - {*_PIN.findall(other.text)}:
                    return Tier.CONFLICT, _STALE
                what = "the comment or attributes"
        renames = (one.role.imports or one.role.setting) and one.identity not in (
            base.identity,
            other.identity,
        )
        if (renames or one.conditions not in (base.conditions, other.conditions)) and not same(base, other):
            what = "the key or source" if renames else "the condition"
    reason = f"one of {{left}} and {{right}} changes {what} of code that the other changes"
    return (Tier.TRIAL, reason) if what else None


def _note(item: Tree, above: bool) -> bytes:
    return b" ".join(((item.lead.text if item.lead else b"") if above else item.comment_after).split())


def _subject(item: Tree, above: bool) -> bytes:
    """What a comment is about: above a function, all before its body, and else the nearest line."""
    return (above and header(item)) or item.text.split(b"\n")[0 if above else -1]


def _lines(tree: Tree, start: int, end: int) -> tuple[int, int]:
    text = tree.source.text
    return text.rfind(b"\n", 0, start) + 1, text.find(b"\n", end) + 1 or len(text)


def _between(parent: Tree, index: int, *, own_line: bool) -> tuple[int, int]:
    items = parent.items
    after = items[index - 1].outer_end if index else parent.start
    line = _lines(parent, after, after)
    start = line[1] if index else line[0]
    end = (
        _lines(parent, items[index].outer_start, items[index].outer_start)[0] if index < len(items) else start
    )
    return (start, end) if own_line and start <= end else line

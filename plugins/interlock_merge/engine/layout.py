"""White space and separators between the children of a merged node."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from interlock_merge.engine.steps import OTHER, Entry
from interlock_merge.engine.tree import BASE, SIDES, Item, Tree

T = TypeVar("T")


def pick(base: T, left: T, right: T) -> T:
    """Whichever side changed, and the left if both did."""
    return right if left == base else left


def shift(indent: bytes, old: bytes, new: bytes) -> bytes:
    """Indentation that was relative to `old`, made relative to `new`."""
    if indent.startswith(old):
        return new + indent[len(old) :]
    return new[: max(0, len(new) - len(old) + len(indent))]


def reindent(text: bytes, old: bytes, new: bytes) -> bytes:
    """Shift every line but the first. Empty lines stay empty, unless the text ends with one."""
    if old == new or b"\n" not in text:
        return text
    first, *middle, last = text.split(b"\n")

    def shifted(line: bytes) -> bytes:
        rest = line.lstrip(b" \t")
        return shift(line[: len(line) - len(rest)], old, new) + rest

    return b"\n".join([first, *(shifted(line) if line.strip() else line for line in middle), shifted(last)])


class Layout:
    """Reuses what a version has between the same neighbours, and else imitates the list."""

    def __init__(self, versions: Sequence[Tree | None], indent: bytes) -> None:
        self._versions = versions
        self._present = [version for version in versions if version]
        self._indent = indent
        self._default = self._present[-1].role.separator

    def gap(self, previous: Entry | None, entry: Entry) -> bytes:
        own = [self._gap(item) if item else None for item in entry]
        sides = [side for side in SIDES if entry[side]]
        native = [side for side in sides if self._is_native(entry[side], side)]
        adjacent = [side for side in native or sides if _follows(entry[side], previous, side)]
        opening = previous is None or not previous.item.core.node.is_named
        if len(sides) == 2 and (len(adjacent) == 2 or not entry.item.core.node.is_named):
            gap = _either(*own)
            return self._first_gap() if previous is None and not adjacent else gap
        alike = [side for side in native or sides if _opens(entry[side]) == opening]
        if not adjacent and (not alike or not native) and entry.item.core.node.is_named:
            return self._gap_after(previous) if opening else self._gap_between(entry, own)
        side = (adjacent or alike or sides)[0]
        if previous is None and not (adjacent and native):
            return self._first_gap()
        return self._restyled(side, entry.item, opening) or own[side] or b""

    def separator(self, entry: Entry, following: Entry | None, *, last: bool) -> bytes:
        """`following` is the next entry that is not a comment, and `last` tells that no value comes."""
        item = entry.item
        own = _either(*(version.separator if version else None for version in entry))
        if (
            not self._default
            or not item.is_value
            or len(self._present) == 1
            and entry.side
            and not entry.base
        ):
            return own
        if last:
            return self._trailing(own, item)
        assert following
        if not following.item.is_value:
            return own
        for side in SIDES:
            if (mine := entry[side]) and _follows(following[side], entry, side):
                return own or mine.separator
        found = (i.separator for version in self._present for i in version.items if i.separator)
        return own or next(found, b"" if self._goes_without else self._default)

    def tail(self) -> bytes:
        tails = [reindent(v.tail, v.indent, self._indent) if v else None for v in self._versions]
        return _either(*tails)

    def _is_native(self, item: Item | None, side: int) -> bool:
        return item is not None and item.parent is self._versions[side]

    def _gap(self, item: Item) -> bytes:
        if (
            b"\n" in item.gap
            and item.is_value
            and item.parent not in self._present
            and self._column is not None
        ):
            return item.gap.rpartition(b"\n")[0] + b"\n" + self._column
        return reindent(item.gap, item.parent.indent, self._indent)

    @cached_property
    def _column(self) -> bytes | None:
        """The indentation of the values that start a line."""
        columns = []
        for version in self._versions:
            found = Counter(i.core.indent for i in _values(version) if b"\n" in i.gap).most_common(1)
            columns.append(shift(found[0][0], version.indent, self._indent) if version and found else None)
        if columns == [None] * 3:
            return self._indent if self._present[-1].role.body else None
        return _either(*columns)

    def _first_gap(self) -> bytes:
        return _either(*(self._gap(v.items[0]) if v and v.items else None for v in self._versions))

    def _gap_after(self, previous: Entry | None) -> bytes:
        """What follows an opening bracket or keyword."""
        if previous is None:
            return self._first_gap()
        nexts = [item.parent.items[item.index + 1 : item.index + 2] if item else () for item in previous]
        return _either(*(self._gap(found[0]) if found and found[0].is_value else None for found in nexts))

    def _gap_between(self, entry: Entry, own: Sequence[bytes | None]) -> bytes:
        """For a value that opened its own list, or comes from another list, and now follows a value."""
        if starts_line := [gap for gap in own[1:] if gap and b"\n" in gap]:
            return starts_line[0]
        for item in entry[1:]:
            after = item.parent.items[item.index + 1 : item.index + 2] if item else ()
            if after and after[0].is_value and not self._default:
                return self._gap(after[0])
        if usual := _either(*(self._style(version)[1] for version in self._versions)):
            return usual
        host = self._present[-1]
        inline = self._default or not (host.role.body or host.role.listing) or entry.item.gap
        return b" " if inline else b"\n" + (self._indent if self._column is None else self._column)

    def _style(self, version: Tree | None) -> tuple[bytes | None, bytes | None]:
        """The gaps before the first value and between the last two."""
        values = [item for item in _values(version) if item.index]
        first = next((self._gap(item) for item in values if _opens(item)), None)
        between = next((self._gap(item) for item in reversed(values) if not _opens(item)), None)
        return first, first if between is None and first and b"\n" in first else between

    @cached_property
    def _spread(self) -> list[bool | None]:
        """For each version, whether it has a value to a line."""
        styles = [self._style(version) for version in self._versions]
        return [None if first is None and gap is None else b"\n" in (gap or b"") for first, gap in styles]

    def _restyled(self, side: int, item: Item, opening: bool) -> bytes | None:
        """The other side's gap, if it alone spread this list over lines, joined it up or re-indented it."""
        if not item.is_value or len(self._present) < 3:
            return None
        mine, theirs = self._versions[side], self._versions[OTHER[side]]
        if (
            self._default
            and self._spread[side] == self._spread[BASE] != self._spread[OTHER[side]] is not None
        ):
            first, between = self._style(theirs)
            return first if opening else between
        if (
            mine
            and self._column is not None
            and b"\n" in item.gap
            and item.core.indent == self._own_column(side)
        ):
            return item.gap.rpartition(b"\n")[0] + b"\n" + self._column
        return None

    def _own_column(self, side: int) -> bytes | None:
        return next((i.core.indent for i in _values(self._versions[side]) if b"\n" in i.gap), None)

    def _trailing(self, own: bytes, item: Item) -> bytes:
        """After the last value, a separator is a matter of style."""
        lasts = [values[-1].separator if (values := _values(v)) else None for v in self._versions]
        return own if lasts == [None] * 3 else _either(*lasts)

    @cached_property
    def _goes_without(self) -> bool:
        """Whether some version parts two values by a line break alone, as a grammar may allow."""
        return any(
            a.is_value and b.is_value and not a.separator and b"\n" in b.gap
            for version in self._present
            for a, b in pairwise(version.items)
        )


def _either(base: bytes | None, left: bytes | None, right: bytes | None) -> bytes:
    """`pick` among the versions that have a say. Where both changed, a line break wins."""
    if left is None or right is None:
        return next((found for found in (left, right, base) if found is not None), b"")
    if base not in (left, right) and (b"\n" in right and b"\n" not in left or not left):
        return right
    return pick(base, left, right) or b""


def _values(version: Tree | None) -> list[Item]:
    return [item for item in version.items if item.is_value] if version else []


def _opens(item: Item | None) -> bool:
    return item is not None and (not item.index or not item.parent.items[item.index - 1].core.node.is_named)


def _follows(item: Item | None, previous: Entry | None, side: int) -> bool:
    """Whether that side has the item right after the previous entry."""
    if item is None or previous is None:
        return item is not None and item.index == 0
    before = previous[side]
    return before is not None and before.parent is item.parent and before.index + 1 == item.index

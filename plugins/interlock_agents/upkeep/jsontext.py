"""Adds and removes values in JSON text, and leaves all other text as it is, comments included."""

import json
import re
from typing import Any, NamedTuple

from interlock.codec import parse_json

Address = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int  # this and the next two are offsets in the text
    value: int
    end: int


class JsonText:
    def __init__(self, text: str, source: str, *, comments: bool) -> None:
        self.source = source
        self.comments = comments
        self._set(text if text.strip() else "{}\n")

    def _set(self, text: str) -> None:
        self.text = self._code = text  # `_code` has spaces in place of comments
        if self.comments:
            self._code = _STRING_OR_COMMENT.sub(lambda m: m[1] or re.sub(r"[^\n]", " ", m[0]), text)
        self.data: Any = parse_json(self._code, self.source)

    @property
    def commented(self) -> bool:
        return self.text != self._code

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._code, at)
        return gap.end() if gap else at

    def _items(self, opening: int) -> list[_Item]:
        items: list[_Item] = []
        at = self._skip(opening + 1)
        while self._code[at] not in "]}":
            key, value = _decode(self._code, at) if self._code[opening] == "{" else (len(items), at)
            value = self._skip(value)
            items.append(_Item(key, at, value, _decode(self._code, value)[1]))
            at = self._skip(items[-1].end)
        return items

    def _container(self, address: Address) -> tuple[int, list[_Item], int]:
        """The offset of a list's or object's opening bracket, its items, and the closing bracket's offset."""
        opening = self._skip(0)
        for key in address:
            opening = next(item.value for item in self._items(opening) if item.key == key)
        items = self._items(opening)
        return opening, items, self._skip(items[-1].end if items else opening + 1)

    def _indent_at(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]

    def append(self, address: Address, value: Any, key: str | None = None) -> None:
        """Add to the end of a list or, with a key, of an object."""
        opening, items, closing = self._container(address)
        first = re.search(r"\n([ \t]+)\S", self._code)
        step, outer = first[1] if first else "  ", self._indent_at(opening)
        indent = self._indent_at(items[-1].start) if items else outer + step
        label = "" if key is None else f"{json.dumps(key)}: "
        if items and "\n" not in self.text[opening : items[0].start]:
            new = " " + label + json.dumps(value)
        else:
            new = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", "\n" + indent)
        comma = items[-1].end if items else opening + 1
        between = self.text[comma:closing].rstrip()  # comments stay with the item before them
        tail = self.text[comma + len(between) : closing] if items else "\n" + outer
        if between and not new.startswith("\n"):
            new = "\n" + new
        self._set(self.text[:comma] + ("," if items else "") + between + new + tail + self.text[closing:])

    def remove(self, address: Address) -> None:
        opening, items, closing = self._container(address[:-1])
        number, item = next((n, item) for n, item in enumerate(items) if item.key == address[-1])
        before, after = self.text[: item.start], self.text[item.end :]
        if number + 1 < len(items):
            comma = self._code.index(",", item.end)
            after = (self.text[item.end : comma] + self.text[comma + 1 :]).lstrip()
        elif items[:-1]:
            comma = self._code.index(",", items[-2].end)
            before = _trimmed(self.text[:comma] + self.text[comma + 1 : item.start], after)
        elif not (self.text[opening + 1 : item.start] + self.text[item.end : closing]).strip():
            before, after = before.rstrip(), after.lstrip()
        else:
            before = _trimmed(before, after)
        self._set(before + after)


def _trimmed(before: str, after: str) -> str:
    """Drop the space before an item, unless a line comment would then swallow what follows."""
    short = before.rstrip()
    return before if "//" in short.rpartition("\n")[2] and not after.startswith("\n") else short

"""A file's bytes as text and lines."""

import codecs
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from tree_sitter import Node

Match = dict[str, "Node"]  # one match of a query, by capture name
T = TypeVar("T")


def normalized(content: bytes) -> bytes:
    """UTF-8, as the grammars expect, with LF after each line. A stray byte would split a name in two."""
    text = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").decode(errors="replace")
    return text.encode() + (b"" if text.endswith("\n") else b"\n")


class Source:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._ends = list(accumulate(len(line) + 1 for line in self.data.split(b"\n")))

    def between(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="replace")

    def text(self, node: "Node | None") -> str:
        return "" if node is None else self.between(node.start_byte, node.end_byte)

    def name(self, node: "Node | None") -> str:
        """The text without the quotes that a key or a module's name may have."""
        text = self.text(node).strip()
        quoted = len(text) > 1 and text[0] + text[-1] in ('""', "''", "``", "<>")
        return text[1:-1] if quoted and text != "<=>" else text  # that one is an operator

    def line(self, offset: int) -> int:
        return bisect_left(self._ends, offset + 1) + 1

    def last_line(self, start: int, end: int) -> int:
        """The line of the last byte in a span that is not blank."""
        while end > start + 1 and self.data[end - 1] in b" \t\n":
            end -= 1
        return self.line(end - 1)

    def starts_line(self, offset: int) -> bool:
        while offset and self.data[offset - 1] in b" \t":
            offset -= 1
        return not offset or self.data[offset - 1] == ord("\n")


class NestedSpans(Generic[T]):
    """Finds the innermost of some nested spans around an offset."""

    def __init__(self, spans: Iterable[tuple[int, int, T]], outside: T) -> None:
        self._offsets, self._values = [-1], [outside]
        stack: list[tuple[int, T]] = []

        def close(before: float) -> None:
            while stack and stack[-1][0] <= before:
                self._offsets.append(max(stack.pop()[0], self._offsets[-1]))
                self._values.append(stack[-1][1] if stack else outside)

        for start, end, value in sorted(spans, key=lambda span: (span[0], -span[1])):
            close(start)
            stack.append((end, value))
            self._offsets.append(start)
            self._values.append(value)
        close(float("inf"))

    def at(self, offset: int) -> T:
        return self._values[bisect_left(self._offsets, offset + 1) - 1]


def suffix(match: Match, prefix: str) -> "tuple[str, Node] | None":
    """What follows `prefix` in the name of a capture such as `definition.class`, and its node."""
    for name in match:
        if prefix in name and name.startswith(prefix):
            return name[len(prefix) :], match[name]
    return None

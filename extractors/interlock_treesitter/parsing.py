"""Parses source within limits on its size and on the parser's work."""

import re
from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    import tree_sitter

    from interlock.trees import Node

MAX_BYTES = 2_000_000
MAX_MARKS = 200_000  # of punctuation and line breaks, which tell the size of the tree better than bytes do
MAX_WORDS = 200_000  # as parted by white space
MAX_READ = 100_000_000  # bytes; a lexer may scan to the end from each of many unclosed comments
_MARKS = b",;:.=()[]{}<>+-*/|&\n"
_CHUNK = 1024


@attrs.frozen
class Unparsed:
    """Stands for source that is past the limits."""

    end_byte: int
    start_byte: int = 0
    type: str = "ERROR"
    is_named: bool = True
    has_error: bool = True
    children: tuple["Node", ...] = ()

    def child_by_field_name(self, name: str, /) -> None:
        return None


def within_limits(source: bytes, too_deep: str) -> bool:
    if len(source) > MAX_BYTES or len(source) - len(source.translate(None, _MARKS)) > MAX_MARKS:
        return False
    if len(source) > 2 * MAX_WORDS and len(source.split(maxsplit=MAX_WORDS)) > MAX_WORDS:
        return False
    return not (too_deep and re.search(too_deep.encode(), source))


def parse(grammar: "tree_sitter.Language", source: bytes) -> "tree_sitter.Node | None":
    """None past MAX_READ. Unlike a time limit, that gives every machine the same answer."""
    from tree_sitter import Parser

    left: float = MAX_READ

    def read(offset: int, _: object) -> bytes:
        nonlocal left
        left -= _CHUNK
        return source[offset : offset + _CHUNK] if left > 0 else b""

    # A parser costs microseconds to make, and cannot be shared between threads.
    root = Parser(grammar).parse(read).root_node
    if left <= 0:
        return None
    left = float("inf")  # queries read the text in the same way
    return root

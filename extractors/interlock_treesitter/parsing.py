"""Parses source, within limits on its size and on the parser's work."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

import attrs

if TYPE_CHECKING:
    import tree_sitter

    from interlock.trees import Node

MAX_BYTES = 2_000_000
MAX_MARKS = 200_000  # of punctuation and line breaks, which tell the size of the tree better than bytes do
MAX_WORDS = 200_000  # as separated by white space
MAX_HEADER = 1000  # bytes; each section of a class repeats its header
MAX_READ = 100_000_000  # bytes; a lexer may scan to the end from each of many unclosed comments
SECTION_BYTES = 1024  # about how long a section is, unless one definition is longer
LONG_FUNCTION = 16_000  # bytes
_MARKS = b",;:.=()[]{}<>+-*/|&\n"
_CHUNK = 1024


@attrs.frozen(eq=False)
class Joined:
    """A node over several sections: the top node of a file, or a class that was split."""

    type: str
    start_byte: int
    end_byte: int
    has_error: bool
    children: Sequence["Node"] = ()
    first: "Node | None" = None  # its part in the first section, which has the fields
    is_named: bool = True

    def child_by_field_name(self, name: str, /) -> "Node | None":
        if self.first and (child := self.first.child_by_field_name(name)):
            return self.children[self.first.children.index(child)]
        return None


def join_class(before: "Node", after: "Node", body: "Node | None") -> Joined:
    """One class from two parts of it. `after` repeats the header, so only its `body` is new."""
    # Grown in place, as there may be thousands of parts.
    children = cast("list[Node]", before.children) if isinstance(before, Joined) else [*before.children]
    if after == body:
        children += after.children
    else:
        children[-1] = join_class(children[-1], after.children[-1], body)
    first = before.first if isinstance(before, Joined) else before
    return Joined(before.type, before.start_byte, after.end_byte, False, children, first)


def within_limits(source: bytes) -> bool:
    if len(source) > MAX_BYTES or len(source) - len(source.translate(None, _MARKS)) > MAX_MARKS:
        return False
    return len(source) <= 2 * MAX_WORDS or len(source.split(maxsplit=MAX_WORDS)) <= MAX_WORDS


def split_sections(source: bytes, section_break: str) -> Iterator[bytes]:
    """Split after some matches of the pattern.

    A checksum of the text since the last match picks which. So an edit moves no break but the next one, and
    the versions of a file have most sections in common.
    """
    start = previous = 0
    for match in re.finditer(section_break.encode(), source) if section_break else ():
        end = match.end()
        if zlib.crc32(source[previous:end]) % SECTION_BYTES < end - previous:
            yield source[start:end]
            start = end
        previous = end
    yield source[start:]


def with_stand_ins(source: bytes, stand_ins: Mapping[str, Sequence[str]]) -> bytes:
    """What the parser is shown: each pattern's first group is overwritten with a character that it accepts.

    So `typeof import("a")`, which the grammar rejects, reads as `typeof ___________`. No offset changes.
    """
    for character, pattern in ((key, each) for key, patterns in stand_ins.items() for each in patterns):
        if spans := [match.span(1) for match in re.finditer(pattern.encode(), source) if match[1]]:
            changed = bytearray(source)
            for start, end in spans:
                changed[start:end] = character.encode() * (end - start)
            source = bytes(changed)
    return source


def parse(grammar: "tree_sitter.Language", source: bytes) -> "tuple[tree_sitter.Tree, int]":
    """The tree, and how many bytes the lexer read. Past MAX_READ, the tree is unfinished.

    Unlike a time limit, that gives every machine the same answer.
    """
    from tree_sitter import Parser

    count, parsing = 0, True

    def read(offset: int, _: object) -> bytes:
        nonlocal count
        count += _CHUNK
        return b"" if parsing and count >= MAX_READ else source[offset : offset + _CHUNK]

    # A parser costs microseconds to make, and cannot be shared between threads.
    tree = Parser(grammar).parse(read)
    parsing = False  # queries get their text from `read` too
    return tree, count

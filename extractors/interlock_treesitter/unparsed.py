"""Which lines a parse error leaves in doubt. The rest of the file is read as usual."""

import re
from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

from interlock.syntax import Unparsed
from interlock_treesitter.source import Source

if TYPE_CHECKING:
    from tree_sitter import Node


def unparsed_parts(root: "Node", source: Source, lists: Container[str]) -> tuple[Unparsed, ...]:
    """`lists` are the node types whose children stand on their own, as statements do."""
    spans: list[tuple[int, int]] = []
    for path in _errors(root):
        if spans and path[-1].end_byte <= spans[-1][1]:
            continue
        node = _affected(path, lists)
        start, end = (0, len(source.data)) if node == root else (node.start_byte, node.end_byte)
        while spans and spans[-1][0] >= start:
            spans.pop()
        spans.append((start, end))
    return tuple(
        Unparsed(
            source.line(start),
            max(source.last_line(start, end), source.line(start)),
            frozenset(re.findall(r"\w+", source.between(start, end))),
        )
        for start, end in spans
    )


def _errors(root: "Node") -> Iterator[list["Node"]]:
    """In source order, the path from the root to each error. The list is reused."""
    path: list[Node] = []
    stack = [(0, root)] if root.has_error else []
    while stack:
        depth, node = stack.pop()
        path[depth:] = [node]
        inner = [] if node.is_error else [child for child in node.children if child.has_error]
        stack += [(depth + 1, child) for child in reversed(inner)]
        if not inner:
            yield path


def _affected(path: list["Node"], lists: Container[str]) -> "Node":
    """The smallest node around an error whose brackets pair up: an unclosed one shifts all after it."""
    at = len(path) - 1
    if at and (path[at].is_error or path[at].is_missing):
        stands_alone = path[at].is_named and (at == 1 or path[at - 1].type in lists)
        at -= not stands_alone
    open_brackets = _open_brackets([path[at]]) if at else 0
    while open_brackets and (at := at - 1):
        open_brackets += _open_brackets([child for child in path[at].children if child != path[at + 1]])
    return path[at]


def _open_brackets(nodes: list["Node"]) -> int:
    count = 0
    while nodes:
        node = nodes.pop()
        nodes += node.children
        if not (node.is_named or node.is_missing):
            count += sum(map(node.type.count, "([{")) - sum(map(node.type.count, ")]}"))
    return count

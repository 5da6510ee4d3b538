"""A view of a syntax tree with the nodes that the merge needs and the grammar lacks.

Elixir's grammar makes a `call` of every `def`, `alias` and `test`, so a profile tells them apart by text.
Dart's leaves a function's signature and body as two siblings, so a profile groups them.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from interlock.trees import Node


class Shapes:
    """The `node_types` and `node_groups` of a profile."""

    def __init__(self, types: Mapping[str, Mapping[str, str]], groups: Mapping[str, str]) -> None:
        self._types = {
            old: [(new, re.compile(pattern.encode())) for new, pattern in patterns.items()]
            for old, patterns in types.items()
        }
        self.groups = {name: re.compile(rf"(?<!\S)(?:{pattern})") for name, pattern in groups.items()}

    def type_of(self, node: "Node", source: bytes) -> str:
        patterns = self._types.get(node.type, ()) if node.is_named else ()
        return next(
            (new for new, p in patterns if p.match(source, node.start_byte, node.end_byte)), node.type
        )

    def applied(self, root: "Node", source: bytes) -> "Node":
        return _Reshaped(root, self, source) if self._types or self.groups else root


class _Reshaped:
    def __init__(self, node: "Node", shapes: Shapes, source: bytes) -> None:
        self._node, self._shapes, self._source = node, shapes, source
        self.type = shapes.type_of(node, source)
        self.start_byte, self.end_byte = node.start_byte, node.end_byte
        self.is_named, self.has_error = node.is_named, node.has_error

    @cached_property
    def children(self) -> Sequence["Node"]:
        nodes: list[Node] = [_Reshaped(child, self._shapes, self._source) for child in self._node.children]
        for name, pattern in self._shapes.groups.items() if nodes else ():
            nodes = _grouped(nodes, name, pattern)
        return nodes

    def child_by_field_name(self, name: str, /) -> "Node | None":
        child = self._node.child_by_field_name(name)
        return child and _Reshaped(child, self._shapes, self._source)


class _Group:
    is_named = True

    def __init__(self, name: str, children: Sequence["Node"]) -> None:
        self.type, self.children = name, children
        self.start_byte, self.end_byte = children[0].start_byte, children[-1].end_byte
        self.has_error = any(child.has_error for child in children)

    def child_by_field_name(self, name: str, /) -> "Node | None":
        return None


def _grouped(nodes: list["Node"], name: str, pattern: re.Pattern[str]) -> list["Node"]:
    """The pattern reads the nodes' types, each followed by a space. Its group, if it has one, is the run."""
    types = [f"{node.type} " for node in nodes]
    runs = [match.span(match.lastindex or 0) for match in pattern.finditer("".join(types))]
    if not runs:
        return nodes
    index = {offset: n for n, offset in enumerate(accumulate(map(len, types), initial=0))}
    result: list[Node] = []
    done = 0
    for start, end in runs:
        if start < end and start in index and end in index:
            result += [*nodes[done : index[start]], _Group(name, nodes[index[start] : index[end]])]
            done = index[end]
    return result + nodes[done:]

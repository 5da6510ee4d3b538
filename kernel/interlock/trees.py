"""Syntax trees, and the rules by which one language's trees merge."""

from collections.abc import Sequence
from typing import Protocol

import attrs


class Node(Protocol):
    """A node of a concrete syntax tree. `tree_sitter.Node` is one."""

    @property
    def type(self) -> str: ...

    @property
    def start_byte(self) -> int: ...

    @property
    def end_byte(self) -> int: ...

    @property
    def is_named(self) -> bool:
        """False for punctuation and keywords, whose type is their text."""

    @property
    def has_error(self) -> bool: ...

    @property
    def children(self) -> Sequence["Node"]: ...

    def child_by_field_name(self, name: str, /) -> "Node | None": ...


@attrs.frozen
class MergeRules:
    """What the merge needs to know of a grammar. Every string that is not a token is a node type."""

    comments: tuple[str, ...] = ()
    # A node type -> the paths whose text, together, tell it from its siblings.
    identity: dict[str, tuple[str, ...]] = attrs.field(factory=dict)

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
class Branches:
    """A statement whose first branch is like the later ones but for its keyword, as `if` is like `elif`."""

    kind: str  # of the later branches
    first: str
    later: str


@attrs.frozen
class MergeRules:
    """What the merge needs to know of a grammar.

    Nodes are selected by `type`, or by `parent>type`, which wins where both are given.
    """

    aliases: dict[str, str] = attrs.field(factory=dict)  # a type of its own for `parent>type`
    comments: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()  # decorators and attributes, which belong to the next sibling
    prose: tuple[str, ...] = ()  # text for people, like comments
    strings: tuple[str, ...] = ()  # never re-indented
    texts: tuple[str, ...] = ()  # other nodes to merge as text, whatever children they have
    atoms: tuple[str, ...] = ()  # leaves of which two versions conflict, whichever words they change

    layout: tuple[str, ...] = ()  # nodes that are only white space
    optional: tuple[str, ...] = ()  # punctuation that a formatter may add or drop
    inlined: tuple[str, ...] = ()  # nodes whose children count as their parent's
    groupings: tuple[str, ...] = ()  # brackets that a formatter may put round an expression
    bodies: tuple[str, ...] = ()  # lists with no brackets: they own the comments above them
    unclosed: tuple[str, ...] = ()  # nodes in which the parser leaves the next sibling's comments

    lists: tuple[str, ...] = ()  # both sides may add children at one point
    separated: dict[str, str] = attrs.field(factory=dict)  # more lists, each with its separator
    tuples: tuple[str, ...] = ()  # lists that need a separator after a lone value
    collections: tuple[str, ...] = ()  # lists of values, which may be kept sorted and seldom repeat one
    commuting: tuple[str, ...] = ()  # children whose order does not matter
    imports: tuple[str, ...] = ()  # they commute and go first
    evaluated: tuple[str, ...] = ()  # they commute, but read what stands above them, as a variable does
    deferred: tuple[str, ...] = ()  # they run later, so may use names from further down
    final: tuple[str, ...] = ()  # nothing may follow them
    rank: dict[str, int] = attrs.field(factory=dict)  # of two additions, the lower goes first; default 0
    # By selector, patterns for the start of a node's text. The first that matches adds to its rank.
    rank_by_text: dict[str, dict[str, int]] = attrs.field(factory=dict)
    branches: dict[str, Branches] = attrs.field(factory=dict)
    chains: tuple[str, ...] = ()  # operators with which both may extend one expression, loosest first
    # How its formatter sorts names: natural, bytes, lower-case, constants-first or constants-last.
    # The others are tried if a list is not sorted so.
    collation: str = "natural"
    weakening: tuple[str, ...] = ()  # words without which an import serves as well, and for more
    call_styles: tuple[str, ...] = ()  # words before a function's name that change how it is called

    # Patterns for code in another language, in whole lines. The group `code` is that, `language` or else
    # `default` names its suffix, and `margin` is indentation that is no part of it.
    embedded: tuple[str, ...] = ()
    suffixes: dict[str, str] = attrs.field(factory=dict)  # for the names that are not suffixes themselves

    # `module:function` of (source, sides=()), which gives a stricter parser's objection or None.
    validator: str = ""

    # Patterns, matched at the start of a node's text, for what its type does not tell.
    ordered: str = ""  # would commute, but two of them act in the order written
    registers: str = ""  # a decorator that enters its definition somewhere, as a handler's does
    route: str = ""  # a decorator or key that declares a route; its two groups are the verb and the path
    route_wildcard: str = ""  # a segment of a route's path that stands for any text
    opening: str = ""  # has effect only at the top, as a shebang does
    closing: str = ""  # governs or hides what follows it, so the other side's additions go first
    leading: str = ""  # must stay directly above its next sibling, as a `case` that falls through does
    conditions: str = ""  # decides whether the node that it prefixes, or the file, is compiled

    # The paths whose text tells a node from its siblings, the name first. A path is field names or
    # node types joined by dots; `a|b` offers two paths, and `path=regex` also tests the text.
    identity: dict[str, tuple[str, ...]] = attrs.field(factory=dict)
    unique: tuple[str, ...] = ()  # like commuting and separated children, no two may share an identity
    fields: tuple[str, ...] = ()  # unique too, and an edit to one has no bearing on the next
    records: tuple[str, ...] = ()  # nameless sets of keys that describe one thing, as a CI step does
    repeatable: tuple[str, ...] = ()  # names that may be defined twice
    joinable: tuple[str, ...] = ()  # node types, or globs of names, that merge when both sides add one
    settings: tuple[str, ...] = ()  # joinable only on trial: two of one name may mean different things

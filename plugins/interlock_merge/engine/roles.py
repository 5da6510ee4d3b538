"""The part that a node plays under a language's merge rules."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import TypeVar

from interlock.trees import MergeRules, Node

T = TypeVar("T")
Identity = tuple[bytes, ...]

LEAD = "(lead)"  # the kind of the comments and decorators above a node, taken together
UNCHANGED = "(unchanged)"  # the kind of a run of siblings that neither side changed
OPENERS = frozenset("([{<")
CLOSERS = frozenset(")]}>") | {"end"}
_START = attrgetter("start_byte")
_FIRST, OPENING, HEADER, IMPORTS, _LAST = -100, -50, -40, -10, 100


class Role:
    """`MergeRules`, for one kind of node under one kind of parent. That class explains the fields."""

    def __init__(self, rules: MergeRules, parent: str, kind: str) -> None:
        self.kind = kind = rules.aliases.get(f"{parent}>{kind}", kind)
        nested = f"{parent}>{kind}"

        def among(selectors: Container[str]) -> bool:
            return nested in selectors or kind in selectors

        def value(table: Mapping[str, T], default: T) -> T:
            return table.get(nested, table.get(kind, default))

        self.comment = among(rules.comments)
        self.prefix = self.comment or among(rules.prefixes)
        self.prose = self.comment or among(rules.prose)
        self.quoted = among(rules.strings)
        self.string = self.quoted and not self.prose
        # A leaf, whatever the parser found inside.
        self.text = self.prose or self.quoted or kind in ("ERROR", UNCHANGED) or among(rules.texts)
        self.atom = among(rules.atoms)
        self.layout = among(rules.layout)
        self.optional = among(rules.optional)
        self.inlined = among(rules.inlined)
        self.grouping = among(rules.groupings)
        self.body = among(rules.bodies)
        self.unclosed = among(rules.unclosed)
        self.is_list = kind == LEAD or among(rules.lists) or among(rules.separated)
        self.separator = value(rules.separated, "").encode()
        # The kinds of token that go with the child before them.
        self.separators = (",", ";", self.separator.decode().strip()) if self.is_list else ()
        self.is_tuple = among(rules.tuples)
        self.collection = among(rules.collections)
        self.imports = among(rules.imports)
        self.commutes = self.prose or self.imports or among(rules.commuting)
        self.evaluated = among(rules.evaluated)
        self.deferred = among(rules.deferred)
        self.final = among(rules.final)
        rank = _FIRST if kind in OPENERS else _LAST + 1 if kind in CLOSERS else 0
        self.rank = value(rules.rank, IMPORTS if self.imports else _LAST if self.final else rank)
        self.rank_by_text = value(rules.rank_by_text, {})
        self.field = among(rules.fields)
        self.unique = self.field or among(rules.unique) or parent in rules.separated
        self.branches = rules.branches.get(kind)
        self.joinable = among(rules.joinable)
        self.record = among(rules.records)
        self.setting = among(rules.settings)
        self.identity = value(rules.identity, None)


class _Table(dict[str, T]):
    """Fills itself as it is read."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make

    def __missing__(self, key: str) -> T:
        return self.setdefault(key, self._make(key))


class Grammar:
    """Merge rules, arranged for quick look-up."""

    def __init__(self, rules: MergeRules) -> None:
        self.rules = rules
        self.roles = _Table(lambda parent: _Table(partial(Role, rules, parent)))  # by parent, then kind

    def role(self, parent: str, kind: str) -> Role:
        return self.roles[parent][kind]

    def roles_at(self, root: Node, offset: int) -> Iterator[Role]:
        return (role for _, role in self.path_to(root, offset))

    def is_use(self, word: bytes, root: Node, offset: int) -> bool:
        """Not in an import or comment, nor a keyword, whose node has it for a type."""
        keyword = word.decode(errors="replace")
        return not any(r.imports or r.prose or r.kind == keyword for r in self.roles_at(root, offset))

    def path_to(self, root: Node, offset: int) -> Iterator[tuple[Node, Role]]:
        parent = root.type
        for node in nodes_at(root, offset):
            if not (role := self.role(parent, node.type)).inlined:
                yield node, role
                parent = role.kind

    def identify(self, node: Node, paths: tuple[str, ...], source: bytes) -> Identity | None:
        """The text at each path, or None for a node that lacks the first."""
        parts: list[bytes] = []
        for path in paths:
            found = self._text_at(node, path, source)
            if found is None and not parts:
                return None
            parts += found or ()
        return tuple(parts)

    def _text_at(self, node: Node, path: str, source: bytes) -> Identity | None:
        routes, _, pattern = path.partition("=")
        for route in routes.split("|"):
            if (target := _follow(node, route)) is None:
                continue
            if paths := self.rules.identity.get(target.type):
                return self.identify(target, paths, source)
            text = b" ".join(source[target.start_byte : target.end_byte].split()).strip(b"\"'")
            return (text,) if not pattern or re.fullmatch(pattern.encode(), text) else None
        return None


def nodes_at(node: Node, offset: int) -> Iterator[Node]:
    """Each node within it that holds this byte, the outermost first."""
    while at := bisect_right(children := node.children, offset, key=_START):
        if (node := children[at - 1]).end_byte <= offset:
            return
        yield node


def _follow(node: Node, route: str) -> Node | None:
    for step in route.split("."):
        child = node.child_by_field_name(step) or next((c for c in node.children if c.type == step), None)
        if child is None:
            return None
        node = child
    return node

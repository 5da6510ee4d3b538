"""The part that a node plays under a language's merge rules."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import TypeVar

import attrs

from interlock.trees import Branches, MergeRules, Node

T = TypeVar("T")
Identity = tuple[bytes, ...]

LEAD = "(lead)"  # the kind of the comments and decorators above a node, taken together
UNCHANGED = "(unchanged)"  # the kind of a run of siblings that neither side changed
OPENERS = frozenset("([{<")
CLOSERS = frozenset(")]}>") | {"end"}
_FIRST, OPENING, HEADER, IMPORTS, _LAST = -100, -50, -40, -10, 100


@attrs.frozen
class Role:
    """`MergeRules`, for one kind of node under one kind of parent. That class explains the fields."""

    kind: str
    comment: bool
    prefix: bool
    prose: bool
    quoted: bool
    string: bool  # quoted, and not prose
    text: bool  # a leaf, whatever the parser found inside
    atom: bool
    layout: bool
    optional: bool
    inlined: bool
    grouping: bool
    body: bool
    unclosed: bool
    is_list: bool
    separator: bytes
    separators: tuple[str, ...]  # the kinds of token that go with the child before them
    is_tuple: bool
    collection: bool
    commutes: bool
    imports: bool
    evaluated: bool
    deferred: bool
    final: bool
    rank: int
    rank_by_text: dict[str, int]
    unique: bool
    field: bool
    branches: Branches | None
    joinable: bool
    record: bool
    setting: bool
    identity: tuple[str, ...] | None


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
        self.roles = _Table(lambda parent: _Table(partial(self._read, parent)))  # by parent, then by kind

    def role(self, parent: str, kind: str) -> Role:
        return self.roles[parent][kind]

    def roles_at(self, root: Node, offset: int) -> Iterator[Role]:
        return (role for _, role in self.path_to(root, offset))

    def path_to(self, root: Node, offset: int) -> Iterator[tuple[Node, Role]]:
        """Each node that holds this byte, the outermost first."""
        node, parent = root, root.type
        while at := bisect_right(children := node.children, offset, key=lambda child: child.start_byte):
            if (node := children[at - 1]).end_byte <= offset:
                return
            if not (role := self.role(parent, node.type)).inlined:
                yield node, role
                parent = role.kind

    def _read(self, parent: str, kind: str) -> Role:
        kind = self.rules.aliases.get(f"{parent}>{kind}", kind)
        nested = f"{parent}>{kind}"

        def among(selectors: Container[str]) -> bool:
            return nested in selectors or kind in selectors

        def value(table: dict[str, T], default: T) -> T:
            return table.get(nested, table.get(kind, default))

        rules = self.rules
        comment, imports, final = among(rules.comments), among(rules.imports), among(rules.final)
        prose = comment or among(rules.prose)
        rank = _FIRST if kind in OPENERS else _LAST + 1 if kind in CLOSERS else 0
        is_list = kind == LEAD or among(rules.lists) or among(rules.separated)
        separator = value(rules.separated, "")
        return Role(
            kind=kind,
            comment=comment,
            prefix=comment or among(rules.prefixes),
            prose=prose,
            quoted=among(rules.strings),
            string=among(rules.strings) and not prose,
            text=prose or kind in ("ERROR", UNCHANGED) or among(rules.strings) or among(rules.texts),
            atom=among(rules.atoms),
            layout=among(rules.layout),
            optional=among(rules.optional),
            inlined=among(rules.inlined),
            grouping=among(rules.groupings),
            body=among(rules.bodies),
            unclosed=among(rules.unclosed),
            is_list=is_list,
            separator=separator.encode(),
            separators=(",", ";", separator.strip()) if is_list else (),
            is_tuple=among(rules.tuples),
            collection=among(rules.collections),
            commutes=prose or imports or among(rules.commuting),
            imports=imports,
            evaluated=among(rules.evaluated),
            deferred=among(rules.deferred),
            final=final,
            rank=value(rules.rank, IMPORTS if imports else _LAST if final else rank),
            rank_by_text=value(rules.rank_by_text, {}),
            field=among(rules.fields),
            unique=among(rules.unique) or among(rules.fields) or parent in rules.separated,
            branches=rules.branches.get(kind),
            joinable=among(rules.joinable),
            record=among(rules.records),
            setting=among(rules.settings),
            identity=rules.identity.get(nested, rules.identity.get(kind)),
        )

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


def _follow(node: Node, route: str) -> Node | None:
    for step in route.split("."):
        child = node.child_by_field_name(step) or next((c for c in node.children if c.type == step), None)
        if child is None:
            return None
        node = child
    return node

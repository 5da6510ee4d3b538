"""The merge's view of a syntax tree, whose nodes are built on first use.

A tree's text is its items, each after a `gap` of white space, and then a tail. An item is a child tree, and
knows all that moves with it:

    # The limit.          <- `lead`: the comments and decorators above
    size=1,  # in bytes   <- `text`, `separator` and `comment_after`
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Protocol

import attrs

from interlock.syntax import Outline
from interlock.trees import MergeRules, Node
from interlock_merge.engine.roles import HEADER, LEAD, OPENING, UNCHANGED, Grammar, Identity, Role
from interlock_merge.engine.unchanged import MIN_NODES, collapsible_runs, unchanged_ranges

BASE, LEFT, RIGHT = 0, 1, 2
SIDES = (LEFT, RIGHT)
MAX_DEPTH = 120
MAX_MEMORY = 64_000_000  # bytes for the nodes of one version, by these estimates:
_PER_CHILD, _PER_WORD = 700, 40
BLANK = b" \t\r\n\f\\"  # a backslash between two nodes only continues a line
_SPACE = frozenset(b" \t\r\n")
NEWLINE = ord("\n")  # a byte is much quicker to look for as a number

BARE_WORD = re.compile(rb"[\w\x80-\xff]+")
WORD = re.compile(rb"[\w\x80-\xff]+|[^\w\s,;.:(){}\[\]'\"]+")


class TooLarge(Exception):
    """The file is past the parser's limits, or the changes are past the merge's."""


class Language(Protocol):
    """The part of an extractor that the merge uses."""

    @property
    def rules(self) -> MergeRules: ...

    def parse(self, source: bytes) -> Node: ...

    def outline(self, source: bytes) -> Outline: ...


@attrs.define
class Source:
    text: bytes
    grammar: Grammar
    unchanged: Sequence[range]
    memory: int = 0
    opened: list["Tree"] = attrs.Factory(list)  # the trees whose items have been read

    def count_memory(self, memory: int) -> None:
        self.memory += memory
        if self.memory > MAX_MEMORY:
            raise TooLarge


class Tree:
    """A parser's node less the white space at its ends. A body also covers the comments above it."""

    # There can be one for each token, so it has slots, which rule out `cached_property`.
    __slots__ = (
        *("_identity", "_items", "_words", "above", "comment_after", "depth", "end", "gap", "indent"),
        *("index", "is_value", "kind", "lead", "node", "outer_end", "parent", "role", "separator", "source"),
        *("start", "synthetic", "text"),
    )

    def __init__(
        self, source: Source, parent: "Tree | None", node: Node, role: Role, start: int, end: int
    ) -> None:
        self.source = source
        self.parent: Tree = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.node = node
        self.role = role
        self.kind = role.kind
        self.is_value = node.is_named and not role.comment  # neither a comment nor punctuation
        self.start = start
        self.end = self.outer_end = end  # the second includes its separator and comment
        self.text = source.text[start:end]
        self.above: Sequence[Node] = ()
        self.synthetic = False  # the parser has no such node: `above` is all its children
        self._items: Run | None = None
        self._identity: Identity | None = None
        self._words: tuple[bytes, ...] | None = None
        # Its parent sets the rest.
        self.index = 0
        self.gap = self.separator = b""
        self.indent = b""  # what the indentation of its later lines is relative to
        self.lead: Tree | None = None
        self.comment_after = b""  # one that ends its line, or a docstring below, with the space before it

    def around(self, parts: Sequence["Tree"], role: Role, node: Node, start: int, end: int) -> "Tree":
        """A child that the parser has no node for."""
        tree = Tree(self.source, self, node, role, start, end)
        tree.above, tree.synthetic = [each for part in parts for each in (*part.above, part.node)], True
        return tree

    @classmethod
    def roots(cls, versions: Sequence[bytes], language: Language) -> list["Tree"]:
        grammar = Grammar(language.rules)
        nodes = [language.parse(text) for text in versions]
        if any(node.has_error and not node.children for node in nodes):
            raise TooLarge
        return [
            cls(Source(text, grammar, unchanged), None, node, grammar.role("", node.type), 0, len(text))
            for text, node, unchanged in zip(versions, nodes, unchanged_ranges(versions), strict=True)
        ]

    @property
    def items(self) -> "Run":
        """Empty for a leaf."""
        return self._read_items() if self._items is None else self._items

    def close(self) -> None:
        """Forget this version's items. With their cycles broken, they are freed at far less cost."""
        while self.source.opened:
            self.source.opened.pop()._items = None
        del self.parent

    @property
    def is_leaf(self) -> bool:
        return not (self._read_items() if self._items is None else self._items) and bool(self.text.strip())

    @property
    def tail(self) -> bytes:
        items = self._items or self.items
        return self.source.text[items[-1].outer_end : self.end] if items else self.text

    @property
    def identity(self) -> Identity | None:
        """Its name, and then anything else that tells it from its siblings, such as parameter types."""
        if self._identity is None and self.role.identity is not None:
            self._identity = self.source.grammar.identify(self.node, self.role.identity, self.source.text)
        return self._identity

    @property
    def name(self) -> bytes:
        return self.identity[0] if self.identity else b""

    @property
    def commutes(self) -> bool:
        """Whether its order among its siblings does not matter."""
        return self.role.commutes and (self.role.identity is None or self.identity is not None)

    @property
    def is_evaluated(self) -> bool:
        """Whether it runs as soon as it is reached, like `x = f()` or `export const x = f()`."""
        return self.role.evaluated or any(item.role.evaluated for item in self.items[-1:])

    @property
    def is_keyed(self) -> bool:
        """Whether its name must differ from its siblings': a definition, key, parameter or field."""
        return (self.role.commutes or self.role.unique) and self.identity is not None

    @property
    def may_repeat(self) -> bool:
        return self.is_named_in(self.source.grammar.rules.repeatable)

    def is_named_in(self, globs: Sequence[str]) -> bool:
        return bool(self.name) and any(fnmatchcase(self.name, glob.encode()) for glob in globs)

    def starts_like(self, pattern: str) -> bool:
        return bool(pattern and _compiled(pattern).match(self.text))

    @property
    def rank(self) -> int:
        """Of two additions at one point, the lower goes first."""
        rules = self.source.grammar.rules
        if self.starts_like(rules.opening):
            return OPENING
        if self.role.comment and not self.start:
            return HEADER
        rank = self.role.rank + self.starts_like(rules.closing)
        for pattern, more in self.role.rank_by_text.items():
            if self.starts_like(pattern):
                return rank + more
        return rank

    @property
    def operator(self) -> str | None:
        operator = self.node.child_by_field_name("operator") or self.node.child_by_field_name("operators")
        return operator.type if operator else None

    @property
    def is_ordered(self) -> bool:
        return self.starts_like(self.source.grammar.rules.ordered)

    @property
    def is_collapsed(self) -> bool:
        return self.kind == UNCHANGED

    @property
    def is_in_import(self) -> bool:
        return any(tree.role.imports for tree in self.ancestors())

    @property
    def is_joinable(self) -> bool:
        """Whether two that both sides add under one name are merged into one, as constructors are."""
        return self.role.joinable or self.is_named_in(self.source.grammar.rules.joinable)

    @property
    def words(self) -> tuple[bytes, ...]:
        """Its names, values and operators: what is left of it after any reformatting."""
        if self._words is None:
            self._words = tuple(WORD.findall(self.text))
            self.source.count_memory(len(self._words) * _PER_WORD)
        return self._words

    @property
    def following(self) -> "Tree | None":
        siblings = self.parent.items
        return siblings[self.index + 1] if self.index + 1 < len(siblings) else None

    @property
    def outer_start(self) -> int:
        return (self.lead or self).start

    @property
    def outer_text(self) -> bytes:
        """With its lead and comment, but not the separator, which depends on its place."""
        return (self.lead.text if self.lead else b"") + self.text + self.comment_after

    @property
    def prefixes(self) -> list["Tree"]:
        """Its decorators and attributes."""
        return [item for item in self.lead.items if not item.role.comment] if self.lead else []

    @property
    def registrations(self) -> list["Tree"]:
        return [each for each in self.prefixes if each.starts_like(self.source.grammar.rules.registers)]

    @property
    def conditions(self) -> tuple[tuple[bytes, ...], ...]:
        return tuple(p.words for p in self.prefixes if p.starts_like(self.source.grammar.rules.conditions))

    @property
    def stands_alone(self) -> bool:
        """Whether it is a statement or the like, which must still parse as one beside new neighbours."""
        role = self.parent.role
        if not role.is_list or role.separator or role.branches or self.synthetic or self.role.text:
            return False
        return self.is_value and self.start == self.node.start_byte and not self.role.joinable

    def ancestors(self) -> Iterator["Tree"]:
        """Itself first, and the root last."""
        yield (tree := self)
        while tree.depth:
            yield (tree := tree.parent)

    @property
    def address(self) -> list[tuple[str, object]]:
        """Its place in terms that all versions share: each ancestor's name or, lacking one, first line."""
        return [
            (tree.kind, tree.identity or (tree.role.identity and tree.text.partition(b"\n")[0]))
            for tree in self.ancestors()
        ]

    @property
    def symbol(self) -> str:
        """The definitions or keys around it, outermost first."""
        names = [t.name for t in self.ancestors() if t.role.commutes and not t.role.imports and t.identity]
        return b".".join(reversed(dict.fromkeys(names))).decode(errors="replace")

    def _read_items(self) -> "Run":
        if self.depth > MAX_DEPTH:
            raise TooLarge
        nodes = () if self.synthetic or self.role.text else self.node.children
        children: list[Tree] = []
        if self.above and not self.role.text:
            self._add(children, self.above)
        if len(nodes) >= MIN_NODES:
            self._add_collapsed(children, nodes)
        elif nodes:
            self._add(children, nodes)
        if children and self.role.branches:
            children = self._with_first_branch(children, self.role.branches.kind)
        self._items = self._items_of(children) if children else ()
        if children:
            self.source.count_memory(len(children) * _PER_CHILD + len(self.text))
            self.source.opened.append(self)
        return self._items

    def _add_collapsed(self, children: list["Tree"], nodes: Sequence[Node]) -> None:
        source, grammar = self.source, self.source.grammar
        done = 0
        for run in collapsible_runs(
            nodes, source.unchanged, lambda n: n.is_named and not grammar.role(self.kind, n.type).prefix
        ):
            first, last = nodes[run.start], nodes[run.stop - 1]
            self._add(children, nodes[done : run.start])
            start, end = _trim(source.text, first.start_byte, last.end_byte)
            children.append(Tree(source, self, first, grammar.role("", UNCHANGED), start, end))
            done = run.stop
        self._add(children, nodes[done:])

    def _add(self, children: list["Tree"], nodes: Sequence[Node]) -> None:
        source, text = self.source, self.source.text
        roles, limit = source.grammar.roles[self.kind], self.end
        for node in nodes:
            role = roles[node.type]
            if role.inlined:
                self._add(children, node.children)
                continue
            start, end = node.start_byte, node.end_byte
            outdented = role.unclosed and start < end and _outdented_comments(node, source)
            if outdented or end > limit:
                end = min(limit, outdented[0].start_byte if outdented else end)
            if start < end and (text[start] in _SPACE or text[end - 1] in _SPACE):
                start, end = _trim(text, start, end)
            if start < end and not role.layout:
                child = Tree(source, self, node, role, start, end)
                # A body gets the comments above it, and adjacent comment lines make one leaf.
                while (role.body or role.comment) and children and child._owns(children[-1]):
                    last = children.pop()
                    # Grown in place, as a comment may have thousands of lines.
                    above = last.above if isinstance(last.above, list) else []
                    above += last.node, *child.above
                    child.start, child.above = last.start, above
                children.append(child)
            if outdented:
                self._add(children, outdented)

    def _with_first_branch(self, children: list["Tree"], kind: str) -> list["Tree"]:
        """Make one node of the keyword, condition and body, so that a branch can be put before them."""
        count = next((n + 1 for n, child in enumerate(children) if child.role.body), len(children))
        role, parts = self.source.grammar.role(self.kind, kind), children[:count]
        return [self.around(parts, role, self.node, self.start, parts[-1].end), *children[count:]]

    def _owns(self, above: "Tree") -> bool:
        text = self.source.text
        margin = _margin(text, above.start) if above.role.comment else None
        if margin is None or margin != _margin(text, self.start):
            return False
        return self.role.body or text.count(b"\n", above.end, self.start) == 1

    def _items_of(self, children: list["Tree"]) -> "Run":
        """None at all if the children leave out some of its text."""
        text, at, indent, separators = self.source.text, self.start, self.indent, self.role.separators
        items: list[Tree] = []
        lead: list[Tree] = []
        last: Tree | None = None
        for number, child in enumerate(children, 1):
            gap = text[at : child.start]
            if child.start < at or (gap and gap.strip(BLANK)):
                return ()
            at, role = child.end, child.role
            if child.above:
                child.text = text[child.start : at]
            if child.kind in separators and last and not lead and last._takes_separator():
                last.separator, last.outer_end = gap + child.text, at
                continue
            if role.prefix or role.prose:
                following = children[number] if role.prefix and number < len(children) else None
                if last and not lead and last._takes_comment(child, following):
                    last.comment_after, last.outer_end = last.comment_after + gap + child.text, at
                    continue
                if following and self._leads(child, following, lead):
                    lead.append(child)
                    continue
            if lead:
                gap = text[last.outer_end if last else self.start : lead[0].start]
            if NEWLINE in gap:
                indent = gap.rpartition(b"\n")[2]
            if lead:
                role = self.source.grammar.role(self.kind, LEAD)
                child.lead = child.around(lead, role, child.node, lead[0].start, child.start)
                child.lead.indent, lead = indent, []
            child.index, child.gap, child.indent = len(items), gap, indent
            items.append(last := child)
        return () if at < self.end and text[at : self.end].strip(BLANK) else items

    def _takes_separator(self) -> bool:
        return self.is_value and not (self.separator or self.comment_after)

    def _takes_comment(self, comment: "Tree", following: "Tree | None") -> bool:
        text, role = self.source.text, comment.role
        if not role.comment:
            return role.prose and role.quoted and self.is_value  # a docstring after a value is about it
        if self.comment_after or b"\n" in text[self.outer_end : comment.start]:
            return False
        return following is None or b"\n" in text[comment.end : following.start]

    def _leads(self, prefix: "Tree", following: "Tree", lead: list["Tree"]) -> bool:
        if self.kind == LEAD or not following.node.is_named or following.role.body:
            return False
        if not all(child.role.comment for child in (prefix, *lead)):
            return True  # an attribute stays with its definition, whatever comments lie between
        text, rules = self.source.text, self.source.grammar.rules
        if prefix.starts_like(rules.opening):
            return False
        breaks = text.count(b"\n", prefix.end, following.start)
        if breaks == 0:
            return True
        # A comment above an import is about the file, or a group of imports.
        header = following.role.imports and not prefix.starts_like(rules.leading)
        return breaks == 1 and not header and _margin(text, prefix.start) == _margin(text, following.start)


Run = Sequence[Tree]  # siblings, in order


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


def _trim(text: bytes, start: int, end: int) -> tuple[int, int]:
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())


def _margin(text: bytes, at: int) -> bytes | None:
    """The indentation before `at`, or None if something else is on the line first."""
    start = at
    while start and text[start - 1] in b" \t\r\f\v":  # not from the line's start, which may be far
        start -= 1
    return text[start:at] if text[start - 1 : start] in b"\n" else None


def _outdented_comments(node: Node, source: Source) -> list[Node]:
    """The comments that end a node but are not indented under it."""
    text, grammar = source.text, source.grammar
    column = node.start_byte - text.rfind(b"\n", 0, node.start_byte) - 1
    outdented: list[Node] = []
    while children := list(node.children):
        while children and grammar.role(node.type, children[-1].type).comment:
            margin = _margin(text, children[-1].start_byte)
            if margin is None or len(margin) > column:
                return outdented
            outdented.insert(0, children.pop())
        if not children:
            break
        node = children[-1]
    return outdented

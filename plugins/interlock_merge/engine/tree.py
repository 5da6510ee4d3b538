"""The merge's view of a syntax tree, whose nodes are built on first use.

A tree's text is its items, each after a gap of white space, and then a tail. An item is a child with
all that moves with it:

    # The limit.          <- `lead`: the comments and decorators above
    size=1,  # in bytes   <- `core`, `separator` and `comment_after`
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import NamedTuple, Protocol

import attrs

from interlock.trees import MergeRules, Node
from interlock_merge.engine.roles import HEADER, LEAD, OPENING, UNCHANGED, Grammar, Identity, Role
from interlock_merge.engine.unchanged import MIN_NODES, collapsible_runs, unchanged_ranges

BASE, LEFT, RIGHT = 0, 1, 2
SIDES = (LEFT, RIGHT)
MAX_DEPTH = 120
MAX_MEMORY = 64_000_000  # bytes for the nodes of one version, by these estimates:
_PER_CHILD, _PER_WORD = 700, 40
BLANK = b" \t\r\n\f\\"  # a backslash between two nodes only continues a line

WORD = re.compile(rb"[\w\x80-\xff]+|[^\w\s,;.:(){}\[\]'\"]+")


class TooLarge(Exception):
    """The file is past the parser's limits, or the changes are past the merge's."""


class Language(Protocol):
    """The part of an extractor that the merge uses."""

    @property
    def rules(self) -> MergeRules: ...

    def parse(self, source: bytes) -> Node: ...


@attrs.define
class Source:
    text: bytes
    grammar: Grammar
    unchanged: Sequence[range]
    memory: int = 0

    def count_memory(self, memory: int) -> None:
        self.memory += memory
        if self.memory > MAX_MEMORY:
            raise TooLarge


class Span(NamedTuple):
    """A parser's node less the white space at its ends. A body's span also covers comments above it."""

    node: Node
    kind: str
    role: Role
    start: int
    end: int
    above: Sequence[Node] = ()
    synthetic: bool = False  # the parser has no such node: `above` is all its children


class Tree:
    # There can be one for each token, so it has slots, which rule out `cached_property`.
    __slots__ = (
        *("_identity", "_items", "_words", "above", "depth", "end", "indent", "kind", "synthetic", "node"),
        *("parent", "role", "source", "start", "text"),
    )

    def __init__(self, source: Source, span: Span, parent: "Tree | None", indent: bytes) -> None:
        self.source = source
        self.node, self.kind, self.role, self.start, self.end, self.above, self.synthetic = span
        self.parent = parent
        self.indent = indent  # what the indentation of its later lines is relative to
        self.text = source.text[self.start : self.end]
        self.depth: int = parent.depth + 1 if parent else 0
        self._items: Sequence[Item] | None = None
        self._identity: Identity | None = None
        self._words: tuple[bytes, ...] | None = None

    @classmethod
    def roots(cls, versions: Sequence[bytes], language: Language) -> list["Tree"]:
        grammar = Grammar(language.rules)
        nodes = [language.parse(text) for text in versions]
        if any(node.has_error and not node.children for node in nodes):
            raise TooLarge
        roots = []
        for text, node, unchanged in zip(versions, nodes, unchanged_ranges(versions), strict=True):
            span = Span(node, node.type, grammar.role("", node.type), 0, len(text))
            roots.append(cls(Source(text, grammar, unchanged), span, None, b""))
        return roots

    @property
    def items(self) -> Sequence["Item"]:
        """Empty for a leaf."""
        if self._items is None:
            self._items = self._read_items()
        return self._items

    def _read_items(self) -> Sequence["Item"]:
        if self.depth > MAX_DEPTH:
            raise TooLarge
        if self.role.text:
            return ()
        self.source.count_memory(len(self.text))
        spans = [] if self.synthetic else self._collapsed_spans(self.node.children)
        spans = self._regroup(self._spans(self.above) + spans if self.above else spans)
        if self.role.branches:
            spans = self._with_first_branch(spans, self.role.branches.kind)
        return self._items_of(spans) if self._covered_by(spans) else ()

    @property
    def is_leaf(self) -> bool:
        return not self.items and bool(self.text.strip())

    @property
    def tail(self) -> bytes:
        return self.source.text[self.items[-1].end : self.end] if self.items else self.text

    @property
    def identity(self) -> Identity | None:
        """Its name, and then anything else that tells it from its siblings, such as parameter types."""
        if self._identity is None and self.role.identity is not None:
            self._identity = self.source.grammar.identify(self.node, self.role.identity, self.source.text)
        return self._identity

    @property
    def commutes(self) -> bool:
        """Whether its order among its siblings does not matter."""
        return self.role.commutes and (self.role.identity is None or self.identity is not None)

    @property
    def is_evaluated(self) -> bool:
        """Whether it runs as soon as it is reached, like `x = f()` or `export const x = f()`."""
        return self.role.evaluated or any(item.core.role.evaluated for item in self.items[-1:])

    @property
    def is_keyed(self) -> bool:
        """Whether its name must differ from its siblings': a definition, key, parameter or field."""
        return (self.role.commutes or self.role.unique) and self.identity is not None

    @property
    def may_repeat(self) -> bool:
        return self.is_named_in(self.source.grammar.rules.repeatable)

    def is_named_in(self, globs: Sequence[str]) -> bool:
        return any(fnmatchcase(name, glob.encode()) for name in (self.identity or ())[:1] for glob in globs)

    def starts_like(self, pattern: str) -> bool:
        return _starts_like(self.text, pattern)

    @property
    def rank(self) -> int:
        """Of two additions at one point, the lower goes first."""
        rules = self.source.grammar.rules
        if self.starts_like(rules.opening):
            return OPENING
        if self.role.comment and not self.start:
            return HEADER
        by_text = next(
            (rank for pattern, rank in self.role.rank_by_text.items() if self.starts_like(pattern)), 0
        )
        return self.role.rank + by_text + self.starts_like(rules.closing)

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

    def ancestors(self) -> Iterator["Tree"]:
        """Itself first, and the root last."""
        tree: Tree | None = self
        while tree:
            yield tree
            tree = tree.parent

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
        names = [t.identity[0] for t in self.ancestors() if t.commutes and t.identity and not t.role.imports]
        return b".".join(reversed(dict.fromkeys(names))).decode(errors="replace")

    def _collapsed_spans(self, nodes: Sequence[Node]) -> list[Span]:
        text, grammar, unchanged = self.source.text, self.source.grammar, self.source.unchanged
        if len(nodes) < MIN_NODES:
            return self._spans(nodes)
        spans: list[Span] = []
        done = 0
        for run in collapsible_runs(
            nodes, unchanged, lambda n: n.is_named and not grammar.role(self.kind, n.type).prefix
        ):
            first, last = nodes[run.start], nodes[run.stop - 1]
            spans += self._spans(nodes[done : run.start])
            start, end = _trim(text, first.start_byte, last.end_byte)
            spans.append(Span(first, UNCHANGED, grammar.role("", UNCHANGED), start, end))
            done = run.stop
        return spans + self._spans(nodes[done:])

    def _spans(self, nodes: Sequence[Node]) -> list[Span]:
        self.source.count_memory(len(nodes) * _PER_CHILD)
        text, grammar = self.source.text, self.source.grammar
        spans: list[Span] = []
        for node in nodes:
            role = grammar.role(self.kind, node.type)
            if role.inlined:
                spans += self._spans(node.children)
                continue
            start, end = node.start_byte, min(node.end_byte, self.end)
            if role.layout or start >= end:
                continue
            outdented = _outdented_comments(node, self.source) if role.unclosed else []
            start, end = _trim(text, start, min(end, outdented[0].start_byte) if outdented else end)
            if start < end:
                spans.append(Span(node, role.kind, role, start, end))
            if outdented:
                spans += self._spans(outdented)
        return spans

    def _regroup(self, spans: list[Span]) -> list[Span]:
        """Give each body the comments above it, and make one leaf of adjacent comment lines."""
        grouped: list[Span] = []
        for span in spans:
            if grouped and grouped[-1].role.comment and (span.role.body or span.role.comment):
                while grouped and grouped[-1].role.comment and self._owns_comment(span, grouped[-1]):
                    last = grouped.pop()
                    # Grown in place, as a comment may have thousands of lines.
                    above = last.above if isinstance(last.above, list) else []
                    above += last.node, *span.above
                    span = span._replace(start=last.start, above=above)
            grouped.append(span)
        return grouped

    def _with_first_branch(self, spans: list[Span], kind: str) -> list[Span]:
        """Make one node of the keyword, condition and body, so that a branch can be put before them."""
        count = next((n + 1 for n, span in enumerate(spans) if span.role.body), len(spans))
        nodes = [node for span in spans[:count] for node in (*span.above, span.node)]
        role = self.source.grammar.role(self.kind, kind)
        return [
            Span(self.node, kind, role, self.start, spans[count - 1].end, nodes, synthetic=True),
            *spans[count:],
        ]

    def _owns_comment(self, span: Span, comment: Span) -> bool:
        text = self.source.text
        margin = _margin(text, comment.start)
        if margin is None or margin != _margin(text, span.start):
            return False
        return span.role.body or text.count(b"\n", comment.end, span.start) == 1

    def _covered_by(self, spans: list[Span]) -> bool:
        text, at = self.source.text, self.start
        for span in spans:
            if span.start < at or text[at : span.start].strip(BLANK):
                return False
            at = span.end
        return not text[at : self.end].strip(BLANK)

    def _items_of(self, spans: list[Span]) -> list["Item"]:
        text = self.source.text
        items: list[Item] = []
        lead: list[Span] = []
        separators = (",", ";", self.role.separator.decode().strip()) if self.role.is_list else ()
        for span, following in zip_longest(spans, spans[1:]):
            last = items[-1] if items and not lead else None
            if last and span.kind in separators and last.takes_separator:
                last.separator, last.end = text[last.end : span.end], span.end
            elif last and span.role.comment and self._ends_line_of(last, span, following):
                last.comment_after, last.end = text[last.end : span.end], span.end
            elif last and last.is_value and span.role.prose and span.role.quoted:  # an attribute's docstring
                last.comment_after, last.end = last.comment_after + text[last.end : span.end], span.end
            elif following and span.role.prefix and self._leads(span, following, lead):
                lead.append(span)
            else:
                items.append(Item(self, items[-1] if items else None, lead, span))
                lead = []
        return items

    def _ends_line_of(self, item: "Item", comment: Span, following: Span | None) -> bool:
        text = self.source.text
        if b"\n" in text[item.end : comment.start] or item.comment_after:
            return False
        return following is None or b"\n" in text[comment.end : following.start]

    def _leads(self, prefix: Span, following: Span, lead: list[Span]) -> bool:
        if self.kind == LEAD or not following.node.is_named or following.role.body:
            return False
        if not all(span.role.comment for span in (prefix, *lead)):
            return True  # an attribute stays with its definition, whatever comments lie between
        text, rules = self.source.text, self.source.grammar.rules
        if _starts_like(text[prefix.start : prefix.end], rules.opening):
            return False
        breaks = text.count(b"\n", prefix.end, following.start)
        if breaks == 0:
            return True
        # A comment above an import is about the file, or a group of imports.
        header = following.role.imports and not _starts_like(text[prefix.start : prefix.end], rules.leading)
        return breaks == 1 and not header and _margin(text, prefix.start) == _margin(text, following.start)


class Item:
    __slots__ = ("comment_after", "core", "end", "gap", "index", "lead", "parent", "separator", "start")

    def __init__(self, parent: Tree, previous: "Item | None", lead: list[Span], span: Span) -> None:
        source = parent.source
        self.parent = parent
        self.index: int = previous.index + 1 if previous else 0
        self.start = lead[0].start if lead else span.start
        self.end: int = span.end
        self.gap = source.text[previous.end if previous else parent.start : self.start]
        indent = indent_after(self.gap, previous.core.indent if previous else parent.indent)
        self.core: Tree = Tree(source, span, parent, indent)
        self.lead: Tree | None = None
        if lead:
            nodes = [node for part in lead for node in (*part.above, part.node)]
            role = source.grammar.role(parent.kind, LEAD)
            self.lead = Tree(
                source,
                Span(span.node, LEAD, role, self.start, span.start, nodes, synthetic=True),
                self.core,
                indent,
            )
        self.separator = b""
        self.comment_after = (
            b""  # a comment that ends its line, or a docstring below, with the space before it
        )

    @property
    def text(self) -> bytes:
        """All but the separator, which depends on the item's place."""
        return (self.lead.text if self.lead else b"") + self.core.text + self.comment_after

    @property
    def prefixes(self) -> list[Tree]:
        """Its decorators and attributes."""
        return [item.core for item in self.lead.items if not item.core.role.comment] if self.lead else []

    @property
    def registrations(self) -> list[Tree]:
        pattern = self.core.source.grammar.rules.registers
        return [prefix for prefix in self.prefixes if prefix.starts_like(pattern)]

    @property
    def conditions(self) -> tuple[tuple[bytes, ...], ...]:
        pattern = self.core.source.grammar.rules.conditions
        return tuple(prefix.words for prefix in self.prefixes if prefix.starts_like(pattern))

    @property
    def is_value(self) -> bool:
        """Neither a comment nor punctuation."""
        return self.core.node.is_named and not self.core.role.comment

    @property
    def stands_alone(self) -> bool:
        """Whether it is a statement or the like, which must still parse as one beside new neighbours."""
        core, role = self.core, self.parent.role
        if not role.is_list or role.separator or role.branches or core.synthetic or core.role.text:
            return False
        return self.is_value and core.start == core.node.start_byte and not core.role.joinable

    @property
    def takes_separator(self) -> bool:
        return self.is_value and not self.separator and not self.comment_after


def _starts_like(text: bytes, pattern: str) -> bool:
    return bool(pattern and re.match(pattern.encode(), text))


def indent_after(gap: bytes, current: bytes) -> bytes:
    _, newline, indent = gap.rpartition(b"\n")
    return indent if newline else current


def _trim(text: bytes, start: int, end: int) -> tuple[int, int]:
    if text[start] in b" \t\r\n" or text[end - 1] in b" \t\r\n":
        start = end - len(text[start:end].lstrip())
        end = start + len(text[start:end].rstrip())
    return start, end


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

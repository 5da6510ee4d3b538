"""Whether, and how much, two pieces of code are alike."""

import inspect
import re
from collections.abc import Iterator

from rapidfuzz.distance import LCSseq

from interlock_merge.engine.diff import Pairs
from interlock_merge.engine.roles import CLOSERS, OPENERS
from interlock_merge.engine.tree import MAX_DEPTH, NEWLINE, Run, Tree

_QUOTE_SENSITIVE = re.compile(rb'["\\]|#[{@$]')
MAX_COMPARISONS = 2500  # of two runs, item by item
_SAMPLE = 2000  # words; a longer node is judged by its start


def same(one: Tree | None, other: Tree | None, *, comments: bool = True) -> bool:
    """Equal but for layout, separators, quotes and a formatter's brackets."""
    if one is None or other is None:
        return not any(_meaningful(tree, comments) for tree in (one, other) if tree)
    if one.text == other.text:
        return True
    if one.kind != other.kind:
        bare = _ungrouped(one), _ungrouped(other)
        return bare != (one, other) and same(*bare, comments=comments)
    if one.role.prose:
        return not comments or one.text.split() == other.text.split()
    if one.role.string:
        return unquoted(one.text) == unquoted(other.text)
    if one.is_leaf or other.is_leaf:
        return NEWLINE in one.text + other.text and _dedented(one.text) == _dedented(other.text)
    return same_run(_meaningful(one, comments), _meaningful(other, comments), comments=comments)


def same_item(one: Tree, other: Tree, *, comments: bool = True) -> bool:
    if comments and one.comment_after.split() != other.comment_after.split():
        return False
    mixed = one.separator and other.separator and one.separator[-1] != other.separator[-1]
    if mixed and ";" not in one.source.grammar.rules.optional:  # `[0; n]` is not `[0, n]`
        return False
    return same(one, other, comments=comments) and same(one.lead, other.lead, comments=comments)


def same_run(one: Run, other: Run, *, comments: bool = True) -> bool:
    return len(one) == len(other) and all(
        same_item(a, b, comments=comments) for a, b in zip(one, other, strict=True)
    )


def embedded(left: Run, right: Run) -> Pairs | None:
    """Which items are the same, if one run is the other with some items left out."""
    if len(left) < len(right):
        found = embedded(right, left)
        return found and {i: j for j, i in found.items()}
    pairs: Pairs = {}
    for i, item in enumerate(left):
        if len(pairs) < len(right) and same_item(right[len(pairs)], item):
            pairs[i] = len(pairs)
    return pairs if len(pairs) == len(right) else None


def only_grew(old: Tree, new: Tree) -> bool:
    rest = iter(new.words)
    return all(word in rest for word in old.words)


def similarity(one: Tree, other: Tree) -> float:
    """From 0 to 1. Code that has only grown or shrunk scores at least a half."""
    if one.words == other.words:
        return 1.0
    a, b, common = min(len(one.words), _SAMPLE), min(len(other.words), _SAMPLE), in_common(one, other)
    return min(0.999, common / (a + b) + common / min(a, b) / 2) if common else 0.0


def in_common(one: Tree, other: Tree) -> int:
    return LCSseq.similarity(one.words[:_SAMPLE], other.words[:_SAMPLE])


def descendants(item: Tree, *, at_least: int = 0) -> Iterator[Tree]:
    """The item and all within it that have `at_least` so many bytes, in source order."""
    stack = [item]
    while stack:
        item = stack.pop()
        if len(item.text) >= at_least and item.depth <= MAX_DEPTH:
            yield item
            stack += reversed(item.items)


def is_filler(item: Tree, comments: bool = True) -> bool:
    """Whether the code means the same without it."""
    if item.role.prose:
        return not comments
    # A list's own brackets are implied by its kind, or optional, as round imported names.
    is_bracket = item.kind in "()" and bool(item.parent.role.separator or item.parent.role.imports)
    return (is_bracket or item.role.optional) and not item.comment_after


def _meaningful(tree: Tree, comments: bool) -> list[Tree]:
    return [item for item in tree.items if not is_filler(item, comments)]


def _ungrouped(tree: Tree) -> Tree:
    if not tree.role.grouping:
        return tree
    inside = [item for item in tree.items if item.kind not in OPENERS | CLOSERS]
    return inside[0] if len(inside) == 1 and not any(i.lead or i.comment_after for i in tree.items) else tree


def _dedented(text: bytes) -> str:
    return inspect.cleandoc(text.decode(errors="surrogateescape"))


def unquoted(text: bytes) -> bytes:
    """In some languages the quotes decide whether an escape or an interpolation counts."""
    return text.replace(b"'", b'"') if text.endswith(b"'") and not _QUOTE_SENSITIVE.search(text) else text

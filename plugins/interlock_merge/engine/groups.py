"""Groups of entries, such as a block of imports: siblings with no blank line or comment between them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise

from interlock_merge.engine.sorting import shared_order
from interlock_merge.engine.steps import Child, Choice, Order, Step
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, Run, Tree

_RANKS_APART = 5  # imports whose ranks differ by this much, as `__future__` does, have their own groups
_MIN_SORTED = 3  # entries; fewer are sorted by chance, unless they are imports


def starts_group(item: Tree) -> bool:
    """After a blank line, or under a comment that is not repeated for the next entry."""
    if item.gap.count(b"\n") > 1:
        return True
    if not (item.lead and item.lead.items[0].role.comment):
        return False
    below = item.following
    return bool(below and below.is_value and not below.lead and below.gap.count(b"\n") < 2)


def leanings(run: Run) -> Iterator[int]:
    """For each new item: -1 if it only extends the group above the run, 1 if only the group below, else 0."""
    siblings, first, last = run[0].parent.items, run[0].index, run[-1].index
    breaks = [
        n
        for n in range(first, last + 2)
        if not 0 < n < len(siblings)
        or starts_group(siblings[n])
        or not all(i.node.is_named for i in siblings[n - 1 : n + 1])
    ]
    return (((item.index >= breaks[-1]) - (item.index < breaks[0])) if breaks else 0 for item in run)


def _is_entry(item: Tree) -> bool:
    if not item.is_value or (item.role.prose and item.role.quoted) or item.is_collapsed:
        return False
    return item.commutes or item.role.field or item.parent.role.collection


def heads(children: Sequence[Child]) -> dict[Child, Tree]:
    """For each child that is an entry, the first item of its group in one of the sides."""
    head: dict[Tree, Tree] = {}
    for parent in {item.parent for child in children for item in child.versions[1:] if item}:
        first = None
        for item in parent.items:
            first = None if not _is_entry(item) else item if not first or starts_group(item) else first
            if first:
                head[item] = first
    # A group of the right side goes by the left's name for it.
    same = {head[c.right]: head[c.left] for c in reversed(children) if c.left in head and c.right in head}
    found: dict[Child, Tree] = {}
    for child in (child for child in children if child.item in head):
        found[child] = same.get(head[child.item], head[child.item])
    # If each side starts one group of imports, and at one point, they are most likely the same group.
    old = {first for child, first in found.items() if not child.side}
    new = {first: None for first in found.values() if first not in old and first.role.imports}
    if len(new) == 2 and any([*pair] == [*new] for pair in pairwise(map(found.get, children))):
        one, other = new
        if one.parent is not other.parent and abs(one.rank - other.rank) < _RANKS_APART:
            return {child: one if first is other else first for child, first in found.items()}
    return found


def _name(item: Tree) -> bytes:
    starts = (i.outer_start - item.start for i in item.items if i.is_value) if item.role.imports else ()
    return item.name or item.text[min(starts, default=0) :].strip(b"\"';")


_NAMES: Sequence[Callable[[Tree], tuple[int, bytes]]] = (
    lambda item: (item.rank, _name(item)),
    lambda item: (0, _name(item)),
)
_NAMES_OF_IMPORTS: Sequence[Callable[[Tree], tuple[int, bytes]]] = (
    *_NAMES,
    lambda item: (0, item.text),
    lambda item: (0, item.text.split()[-1].strip(b"\"';")),  # what is imported, under any alias
)


def keep_sorted(steps: list[Step], order: Order) -> bool:
    """Sort each group that all three versions keep sorted. Returns whether any child moved."""
    if not any(_is_entry(step.item) for step in steps if isinstance(step, Child) and step.side):
        return False
    places = {step: n for n, step in enumerate(steps) if isinstance(step, Child)}
    head, moved = heads([*places]), False
    for first, found in groupby(places, key=head.get):
        group = [*found]
        if first and any(child.side for child in group) and (result := _sorted(group, order)):
            for old, new in zip(group, result, strict=True):
                steps[places[old]] = new
            moved = True
    return moved


def _sorted(group: list[Child], order: Order) -> list[Child] | None:
    """None if it is sorted already, or if some version is not sorted."""
    lists = [
        sorted(filter(None, (child.versions[v] for child in group)), key=lambda i: i.index)
        for v in (BASE, LEFT, RIGHT)
    ]
    item = group[0].item
    if max(map(len, lists)) < _MIN_SORTED and not item.is_in_import:
        return None
    if any(child.item.is_ordered or child.item.registrations for child in group):
        return None
    names = _NAMES_OF_IMPORTS if item.is_in_import else _NAMES
    key = shared_order(lists, names, item.source.grammar.rules.collation)
    if not key or (result := sorted(group, key=lambda child: key(child.newest))) == group:
        return None
    # Where order can matter, the list may be sorted by chance. So the next order to try leaves it alone.
    return result if item.commutes or not order.right_first(Choice.of(item.parent)) else None

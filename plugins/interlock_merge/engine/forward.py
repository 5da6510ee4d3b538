"""Uses that a merge puts above the definition that they need."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from interlock_merge.engine.steps import Entry, Run
from interlock_merge.engine.tree import SIDES, Item, Tree


def used_too_early(entries: Sequence[Entry], runs: Sequence[Run]) -> Tree | None:
    """A child in which one side newly uses a name from above, which the other side has moved below it."""
    for side in SIDES:
        own = runs[side]
        # Code that the other side moved here from another list has no place in this side's order.
        mine = [
            item if (item := entry[side]) and own and item.parent is own[0].parent else None
            for entry in entries
        ]
        kept = [item.index for item in mine if item]
        replaced = len(kept) < min(len(own), len(entries))
        may_have_moved = replaced or any(one > other for one, other in pairwise(kept))
        if may_have_moved and (found := _early_use(entries, mine, own)):
            return found
    return None


def _early_use(entries: Sequence[Entry], mine: Sequence[Item | None], own: Run) -> Tree | None:
    names = {name for item in own for name in _defined(item)}
    spread = Counter(word for item in own for word in set(item.core.words))

    def given(item: Item) -> list[bytes]:
        """Its name, and rare words, which may be an import's or an anchor's. A common one is a keyword."""
        role = item.core.role
        words = item.core.words if role.imports or role.evaluated else ()
        return [*_defined(item), *(word for word in words if spread[word] <= 2 and word not in names)]

    was = {word: item.index for item in reversed(own) for word in given(item)}
    now: dict[bytes, int] = {}
    for n, (entry, item) in enumerate(zip(entries, mine, strict=True)):
        for word in given(item or entry.item):
            if not item or was[word] == item.index:  # the giver itself, or the other side's copy of it
                now.setdefault(word, n)
    for n, (entry, item) in enumerate(zip(entries, mine, strict=True)):
        if not item or (entry.base and entry.base.text == item.text) or not _reads_above(item.core):
            continue
        words = (word for tree in (item.lead, item.core) if tree for word in tree.words)
        late = {word for word in words if was.get(word, item.index) < item.index and now.get(word, n) > n}
        if late and late.intersection(_eager_words(item)) - set(
            _eager_words(entry.base) if entry.base else ()
        ):
            return item.core
    return None


def _defined(item: Item) -> tuple[bytes, ...]:
    tree = item.core
    return () if tree.may_repeat else (tree.identity or ())[:1]


def _reads_above(tree: Tree) -> bool:
    """Where no definition is evaluated, as in Go or Java, only statements do."""
    if tree.role.prose or tree.role.imports:
        return False
    return bool(tree.source.grammar.rules.evaluated) or not (tree.commutes or tree.role.field)


def _eager_words(item: Item) -> Iterator[bytes]:
    """Those that must mean something by the time that the item itself has been read."""
    stack = [item]
    while stack:
        item = stack.pop()
        if not (item.core.role.deferred or item.core.role.prose):
            yield from () if item.core.items else item.core.words
            stack += [*item.core.items, *(item.lead.items if item.lead else ())]

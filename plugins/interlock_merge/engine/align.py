"""Which of a side's children are the base's children, edited or not."""

from collections.abc import Callable, Hashable, Sequence

from interlock_merge.engine import diff
from interlock_merge.engine.compare import descendants, similarity
from interlock_merge.engine.tree import Item, Tree

_ALIKE = 0.5
_RENAMED = 0.6  # with a new name, the rest has to say more
_IN_ITS_PLACE = 0.25  # the only candidate needs less
_MAX_COMPARISONS = 2500

_KEYS: tuple[Callable[[Item], Hashable], ...] = (
    lambda item: item.core.text,
    lambda item: item if item.core.identity is None else (item.core.kind, item.core.identity),
    lambda item: (item.core.kind, item.core.words),
)


def align(old: Sequence[Item], new: Sequence[Item], known: diff.Pairs | None = None) -> diff.Pairs:
    """Pair by text, then name, then words, then likeness. A moved or wrapped child stays unpaired."""
    pairs = dict(known or {})
    for key in _KEYS:
        for before, after, _ in diff.hunks(pairs, len(old), len(new)):
            if before and after:
                found = diff.match([key(old[i]) for i in before], [key(new[j]) for j in after])
                pairs.update((before[i], after[j]) for i, j in found.items())
    changes = diff.hunks(pairs, len(old), len(new))
    moved = _names([old[i] for hunk in changes for i in hunk.old]) & _names(
        [new[j] for hunk in changes for j in hunk.new]
    )
    for before, after, _ in changes:
        olds = [i for i in before if _name(old[i].core) not in moved]
        news = [j for j in after if _name(new[j].core) not in moved]
        found = _by_likeness([old[i] for i in olds], [new[j] for j in news])
        pairs.update((olds[i], news[j]) for i, j in found.items())
    return pairs


def _name(tree: Tree) -> Hashable:
    return tree.kind, tree.words if tree.identity is None else tree.identity


def _names(items: list[Item]) -> set[Hashable]:
    return {_name(item.core) for item in items if item.is_value}


def _by_likeness(old: list[Item], new: list[Item]) -> diff.Pairs:
    if len(old) * len(new) <= _MAX_COMPARISONS:
        candidates = [(i, j) for i in range(len(old)) for j in range(len(new))]
    else:
        candidates = [(i, i) for i in range(len(old))] if len(old) == len(new) else []
    candidates = [(i, j) for i, j in candidates if old[i].core.kind == new[j].core.kind]
    scores = {(i, j): similarity(old[i].core, new[j].core) for i, j in candidates}
    pairs: diff.Pairs = {}
    for i, j in sorted(candidates, key=lambda pair: -scores[pair]):
        one, other, score = old[i].core, new[j].core, scores[i, j]
        if len(old) * len(new) <= _MAX_COMPARISONS and any((i - a) * (j - b) <= 0 for a, b in pairs.items()):
            continue
        if score >= _needed(one, other, old, new) and not _lies_deeper(one, other, score, new):
            pairs[i] = j
    return pairs


def _needed(one: Tree, other: Tree, old: list[Item], new: list[Item]) -> float:
    """How alike two nodes must be to count as one that was edited."""
    if one.identity != other.identity and one.is_keyed:
        return _RENAMED if len(one.words) > 2 else 2
    if any(sum(item.core.kind == one.kind for item in run) > 1 for run in (old, new)):
        return _ALIKE
    return 0 if one.is_leaf or _is_container(one) or one.commutes else _IN_ITS_PLACE


def _lies_deeper(one: Tree, other: Tree, score: float, new: list[Item]) -> bool:
    """Whether a better match is inside the new code, so that `other` only wraps or displaces it."""
    if one.commutes or len(new) > _MAX_COMPARISONS**0.5:
        return False
    return any(
        inner.core.kind == one.kind and inner is not item and similarity(one, inner.core) > score
        for item in new
        if not (item.core is other and _is_container(one))
        for inner in descendants(item, at_least=len(b"".join(one.words)) // 2)
    )


def _is_container(tree: Tree) -> bool:
    return tree.role.listing and tree.identity is None

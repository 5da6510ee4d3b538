"""Where a side put code that is no longer in its old place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from interlock_merge.engine.align import align, name_of
from interlock_merge.engine.compare import descendants, similarity
from interlock_merge.engine.steps import Run
from interlock_merge.engine.tree import Item, Tree

_MAX_CANDIDATES = 300  # past this, only an unedited copy is recognised


class Homes:
    """Searches outward, and asks for more evidence the further it goes."""

    def __init__(self, base: Tree, side: Tree) -> None:
        self._roots = base, side

    def find(self, old: Run, here: Run, siblings: Run, *, exact: bool = False) -> list[Run]:
        """Each copy of `old` in what replaced it (`here`), or else its one copy elsewhere."""
        first = old[0].core
        if not first.node.is_named:
            return []
        if len(old) == 1 and first.parent and first.parent.role.listing:
            namesakes = [
                item for item in siblings if name_of(item.core) == name_of(first) and item not in here
            ]
            if len(namesakes) == 1 and (first.is_keyed or first.words == namesakes[0].core.words):
                return [namesakes]
        if copies := _best(old, _inside(here, first.kind), 0.6):
            return copies
        size = sum(len(item.core.words) for item in old)
        if size < 3:
            return []
        candidates = self._novel.get(first.kind, [])
        candidates = [item for item in candidates if item not in here]
        if size < 7:
            candidates = [i for i in candidates if i.parent.symbol == old[0].parent.symbol]
        copies = _best(old, candidates, 1 if exact else 0.8)
        return copies if len(copies) == 1 else []

    @cached_property
    def _novel(self) -> dict[str, list[Item]]:
        """All that the side added to the file, by kind."""
        by_kind = defaultdict(list)
        for added in _added(*self._roots):
            for item in descendants(added):
                by_kind[item.core.kind].append(item)
        return by_kind


def _added(base: Tree, side: Tree) -> Iterator[Item]:
    if base.text == side.text:
        return
    origin = {j: i for i, j in align(base.items, side.items).items()}
    for j, item in enumerate(side.items):
        if j in origin:
            yield from _added(base.items[origin[j]].core, item.core)
        else:
            yield item


def _inside(run: Run, kind: str) -> list[Item]:
    return [
        item for outer in run for item in descendants(outer) if item.core.kind == kind and item is not outer
    ]


def _best(old: Run, candidates: list[Item], threshold: float) -> list[Run]:
    if len(candidates) > _MAX_CANDIDATES:
        candidates = [item for item in candidates if item.core.words == old[0].core.words]
    runs = [item.parent.items[item.index : item.index + len(old)] for item in candidates]
    scores = [_score(old, run) if len(run) == len(old) else 0 for run in runs]
    top = max(scores, default=0)
    return [run for run, score in zip(runs, scores, strict=True) if score == top >= threshold]


def _score(old: Iterable[Item], new: Iterable[Item]) -> float:
    return min(
        similarity(a.core, b.core) if a.core.kind == b.core.kind else 0 for a, b in zip(old, new, strict=True)
    )

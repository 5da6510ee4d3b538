"""Which children a merged node has, and in what order."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from interlock_merge.engine import additions, diff
from interlock_merge.engine.align import align
from interlock_merge.engine.compare import includes, same_item, same_run
from interlock_merge.engine.forward import used_too_early
from interlock_merge.engine.hazards import hazards, record_doubt
from interlock_merge.engine.homes import Additions
from interlock_merge.engine.moves import Moves, Stretch
from interlock_merge.engine.order import Order
from interlock_merge.engine.steps import NAME, OTHER, Change, Clash, Doubt, Entry, Removal, Run, Step
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Tree


class Planner:
    def __init__(self, order: Order, moves: Moves) -> None:
        self._order = order
        self._moves = moves
        self.lines_mislead = False

    def three_way(self, runs: Sequence[Run], parent: Tree) -> list[Step]:
        steps = list(self._weave(runs, parent, {}))
        if len(steps) == len(runs[BASE]) and all(isinstance(step, Entry) and step.base for step in steps):
            return steps  # nothing came or went
        steps = self._finish(steps)
        entries = [step for step in steps if isinstance(step, Entry)]
        merged = [entry.item for entry in entries]
        if parent.role.separator and _is_misranked(merged) and not any(map(_is_misranked, runs)):
            self.lines_mislead = True
            steps.append(
                Clash(
                    (), (), "together, {left} and {right} put a list in an order that is not allowed", parent
                )
            )
        if parent.role.listing and not parent.role.separator and (early := used_too_early(entries, runs)):
            self.lines_mislead = True
            steps.append(Doubt("one of {left} and {right} moves a name below the other's use of it", early))
        if parent.role.listing and (doubts := list(hazards(entries, runs, self._moves.homes))):
            self.lines_mislead = True
            for doubt in doubts:
                places = (n for n, s in enumerate(steps) if isinstance(s, Entry) and s.item.core is doubt.at)
                steps.insert(next(places, 0), doubt)
        return [*record_doubt(entries, runs, parent), *steps]

    def two_way(self, left: Run, right: Run, parent: Tree) -> list[Step]:
        return self._finish(list(additions.joined(left, right, parent, self._order)))

    def one_way(self, side: int, run: Run) -> list[Step]:
        return self._grafted([Entry.only(side, item) for item in run])

    def _finish(self, steps: list[Step]) -> list[Step]:
        steps = self._grafted(steps)
        paired = additions.pair_twins(steps)
        self.lines_mislead |= paired is not None
        return paired or steps

    def _grafted(self, steps: list[Step]) -> list[Step]:
        """Where a side put code that it moved, merge in what the other side did to that code."""
        result: list[Step] = []
        for step in steps:
            graft = self._moves.graft_at(step.item) if isinstance(step, Entry) and step.side else None
            if graft is None:
                result.append(step)
            elif isinstance(step, Entry) and step.item is graft.home[0]:
                with self._moves.applying(graft):
                    known = {graft.mover: {i: i for i in range(len(graft.home))}}
                    woven = list(self._weave(graft.runs, step.item.parent, known))
                    # By lines, code that one side moved and changed outlives the other's deletion of it.
                    self.lines_mislead |= not graft.edited and any(isinstance(s, Clash) for s in woven)
                    result += self._grafted(woven)
        return result

    def _weave(self, runs: Sequence[Run], parent: Tree, known: dict[int, diff.Pairs]) -> Iterator[Step]:
        base, left, right = runs
        pairs = {side: align(base, runs[side], known.get(side)) for side in SIDES}
        hunks = [hunk for side in SIDES for hunk in _hunks(base, runs[side], pairs[side], side)]
        novel = {s: Additions(runs[s][j] for h in hunks if h.side == s for j in h.new) for s in SIDES}
        done = 0
        for region in (*diff.regions(hunks), diff.Region(range(len(base), len(base)), [])):
            for i in range(done, region.old.start):
                yield Entry(base[i], left[pairs[LEFT][i]], right[pairs[RIGHT][i]])
            if not region.hunks:
                return
            done = region.old.stop
            if gone := [base[i] for i in region.old if i not in pairs[LEFT] and i not in pairs[RIGHT]]:
                yield Removal(gone)
            stretch = Stretch.of(region, runs, pairs, novel)
            if base:
                index = base[0].index + region.old.start
                yield from (
                    Change(side, base[0].parent, index, stretch.runs[BASE], stretch.runs[side])
                    for side in SIDES
                    if all(hunk.side == side for hunk in region.hunks)
                )
            yield from self._settle(stretch, parent)

    def _settle(self, stretch: Stretch, parent: Tree) -> Iterator[Step]:
        base, left, right = stretch.runs
        if not base:
            yield from additions.at_one_point(left, right, parent, self._order)
            return
        for side in SIDES:
            if same_run(base, stretch.runs[OTHER[side]]):
                yield from (Entry.only(side, item) for item in stretch.runs[side])
                return
        if left and right and not stretch.keeps_any and (includes(left, right) or includes(right, left)):
            if len(left) != len(right):
                yield Doubt("{left} and {right} replace the same code in partly the same way", parent)
            yield from additions.at_one_point(left, right, parent, self._order)
        elif not stretch.keeps_any and _both_enlist(base, left, right):
            if not parent.role.imports:
                yield Doubt("{left} and {right} both make a list of one value, and theirs are joined", parent)
            yield Entry(None, left[0], right[0])
        elif outcome := self._moves.resolve(stretch):
            if outcome.doubt:
                yield Doubt(outcome.doubt, base[0].core)
            yield from (Entry.only(outcome.mover, item) for item in stretch.added(outcome.mover))
        elif parent.role.listing and any(map(stretch.only_adds, SIDES)):
            yield Doubt("one of {left} and {right} adds code amid what the other replaces", parent)
            yield from additions.at_one_point(stretch.added(LEFT), stretch.added(RIGHT), parent, self._order)
        else:
            self.lines_mislead |= not (left or right)  # by lines, code that both move ends up twice
            yield Clash(left, right, _contradiction(left, right), base[0].core)


def _hunks(base: Run, run: Run, pairs: diff.Pairs, side: int) -> Iterator[diff.Hunk]:
    """A side's changes. Children whose order is free are added and removed one by one."""
    for hunk in diff.hunks(pairs, len(base), len(run), side):
        if hunk.old and all(base[i].core.commutes for i in hunk.old) and _separable(base, hunk):
            if hunk.new:
                yield hunk._replace(old=hunk.old[:0])
            yield from (diff.Hunk(range(i, i + 1), range(0), side) for i in hunk.old)
        else:
            yield hunk


def _separable(base: Run, hunk: diff.Hunk) -> bool:
    """Prose has no names, so new prose in the place of old may be the old rewritten."""
    return not hunk.new or all(base[i].core.is_keyed or base[i].core.role.imports for i in hunk.old)


def _is_misranked(run: Run) -> bool:
    """Whether a plain value follows an optional or named one, which parsers let pass and compilers do not."""
    ranks = [*takewhile(lambda rank: rank <= 1, (item.core.role.rank for item in run if item.is_value))]
    return ranks != sorted(ranks)


def _both_enlist(base: Run, left: Run, right: Run) -> bool:
    """Whether both put the one value into a list of the same kind."""
    if not len(base) == len(left) == len(right) == 1 or left[0].core.kind != right[0].core.kind:
        return False
    if base[0].parent.role.imports:
        return left[0].core.role.joinable
    lists = left[0].core, right[0].core
    return bool(lists[0].role.separator) and all(
        any(same_item(base[0], i) for i in new.items) for new in lists
    )


def _contradiction(left: Run, right: Run) -> str:
    if left and right:
        return "{left} and {right} change the same code in different ways"
    if not left and not right:
        return "{left} and {right} move the same code to different places"
    remover = RIGHT if left else LEFT
    return f"{NAME[remover]} removes code that {NAME[OTHER[remover]]} changes"

"""Plans a merged node: which children it has, and in what order."""

from collections.abc import Iterator, Sequence

from interlock_merge.engine import additions, diff, repeats
from interlock_merge.engine.align import align, name_of
from interlock_merge.engine.compare import embedded, same_item, same_run
from interlock_merge.engine.copies import Additions
from interlock_merge.engine.groups import keep_sorted
from interlock_merge.engine.hazards import hazards, lesser_hazards
from interlock_merge.engine.moves import MAYBE_MOVED, Moves, RegionVersions
from interlock_merge.engine.steps import (
    NAME,
    OTHER,
    RESTYLED,
    Child,
    ConflictStep,
    Order,
    Removal,
    Replacement,
    Step,
    TrialStep,
)
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Run, Tree


class Planner:
    def __init__(self, order: Order, moves: Moves) -> None:
        self._order = order
        self._moves = moves
        self.line_merge_is_wrong = False

    def three_way(self, runs: Sequence[Run], parent: Tree) -> list[Step]:
        base, left, right = runs
        pairs = {LEFT: align(base, left), RIGHT: align(base, right)}
        steps = self._finish(self._merge_runs(runs, parent, pairs), runs)
        children = [step for step in steps if isinstance(step, Child)]
        grave = [*hazards(children, runs, parent, self._moves.finders)] if parent.role.is_list else []
        self.line_merge_is_wrong |= bool(grave)
        is_certain = TrialStep not in map(type, steps)
        for hazard in grave or (lesser_hazards(children, runs, parent) if is_certain else ()):
            places = (n for n, step in enumerate(steps) if isinstance(step, Child) and step.item is hazard.at)
            steps.insert(next(places, len(steps) if grave else 0), hazard)
        return steps

    def two_way(self, left: Run, right: Run, parent: Tree) -> list[Step]:
        """For a node that both sides added."""
        return self._finish(list(additions.joined(left, right, parent, self._order)), (left, right))

    def _finish(self, steps: list[Step], runs: Sequence[Run]) -> list[Step]:
        steps = self.with_moved_edits(steps)
        if paired := repeats.once(steps, runs):
            steps, self.line_merge_is_wrong = paired, True
        self.line_merge_is_wrong |= keep_sorted(steps, self._order)
        return steps

    def with_moved_edits(self, steps: Sequence[Step]) -> list[Step]:
        """Where a side put code that it moved, merge in what the other side did to that code."""
        result: list[Step] = []
        for step in steps:
            edit = self._moves.edit_at(step.item) if isinstance(step, Child) and step.side else None
            if edit is None:
                result.append(step)
            elif isinstance(step, Child) and step.item is edit.destination[0]:
                with self._moves.applying(edit):
                    moved = {i: i for i in range(len(edit.old))}
                    pairs = {edit.mover: moved, OTHER[edit.mover]: align(edit.old, edit.edited)}
                    merged = self._merge_runs(edit.runs, step.item.parent, pairs)
                    # A line merge keeps code that one side moved and changed, though the other deleted it.
                    if not edit.edited and any(isinstance(s, ConflictStep) for s in merged):
                        self.line_merge_is_wrong = True
                    result += self.with_moved_edits(merged)
        return result

    def _merge_runs(self, runs: Sequence[Run], parent: Tree, pairs: dict[int, diff.Pairs]) -> list[Step]:
        (base, left, right), ours, theirs = runs, pairs[LEFT], pairs[RIGHT]
        hunks = [*_hunks(base, left, ours, LEFT), *_hunks(base, right, theirs, RIGHT)]
        all_added: dict[int, Additions] = {}
        steps: list[Step] = []
        replaced: set[Tree] | None = None
        done = 0
        for region in diff.regions(hunks):
            old, (_, new, side) = region.old, region.hunks[0]
            steps += [Child(base[i], left[ours[i]], right[theirs[i]]) for i in range(done, old.start)]
            done = old.stop
            if len(region.hunks) == 2 and not old:
                other = region.hunks[1].new
                added = left[new.start : new.stop], right[other.start : other.stop]
                steps += additions.at_one_point(*added, parent, self._order)
                continue
            if gone := [base[i] for i in old if i not in ours and i not in theirs]:
                steps.append(Removal(gone))
                replaced = _replaced(runs, pairs) if replaced is None else replaced
                steps += [TrialStep(MAYBE_MOVED, item) for item in gone if item in replaced][:1]
            for s in SIDES if not all_added else ():
                all_added[s] = Additions(runs[s][j] for hunk in hunks if hunk.side == s for j in hunk.new)
            versions = RegionVersions.of(region, runs, pairs, all_added)
            if base and all(hunk.side == side for hunk in region.hunks):
                before, after = versions.runs[BASE], versions.runs[side]
                steps.append(Replacement(side, base[0].parent, base[0].index + old.start, before, after))
            steps += self._merge_region(versions, parent)
        return steps + [Child(base[i], left[ours[i]], right[theirs[i]]) for i in range(done, len(base))]

    def _merge_region(self, versions: RegionVersions, parent: Tree) -> Iterator[Step]:
        base, left, right = versions.runs
        for side in SIDES:
            if same_run(base, versions.runs[OTHER[side]]):
                is_restyled = _characters(base) != _characters(versions.runs[OTHER[side]])
                if is_restyled and left and right and not same_run(left, right):
                    yield TrialStep(RESTYLED, parent)
                yield from Child.each(side, versions.runs[side])
                return
        if left and right and not versions.keeps_any and embedded(left, right):
            if len(left) != len(right):
                yield TrialStep("{left} and {right} replace the same code in partly the same way", parent)
            yield from additions.at_one_point(left, right, parent, self._order)
        elif not versions.keeps_any and _both_make_list(base, left, right):
            if not parent.role.imports:
                reason = "{left} and {right} both make a list of one value, and theirs are joined"
                yield TrialStep(reason, parent)
            yield Child(None, left[0], right[0])
        elif resolution := self._moves.resolve(versions):
            if resolution.trial:
                yield TrialStep(resolution.trial, base[0])
            yield from Child.each(resolution.mover, versions.added(resolution.mover))
        elif parent.role.is_list and any(map(versions.only_adds, SIDES)):
            yield TrialStep("one of {left} and {right} adds code amid what the other replaces", parent)
            yield from additions.at_one_point(
                versions.added(LEFT), versions.added(RIGHT), parent, self._order
            )
        else:
            self.line_merge_is_wrong |= not (left or right)  # by lines, code that both move ends up twice
            yield ConflictStep(left, right, _contradiction(left, right), base[0])


def _hunks(base: Run, run: Run, pairs: diff.Pairs, side: int) -> Iterator[diff.Hunk]:
    """A side's changes. Children whose order is free are added and removed one by one."""
    for hunk in diff.hunks(pairs, len(base), len(run), side):
        if hunk.old and all(base[i].commutes for i in hunk.old) and _separable(base, hunk):
            if hunk.new:
                yield hunk._replace(old=hunk.old[:0])
            yield from (diff.Hunk(range(i, i + 1), range(0), side) for i in hunk.old)
        else:
            yield hunk


def _replaced(runs: Sequence[Run], pairs: dict[int, diff.Pairs]) -> set[Tree]:
    """The keys and definitions in whose place just one side has a new one. It may be the old, renamed."""
    base, found = runs[BASE], set[Tree]()
    for side, other in OTHER.items():
        known = {*map(name_of, (*base, *runs[other]))}
        for old, new, _ in diff.hunks(pairs[side], len(base), len(runs[side])):
            kinds = {item.kind for item in runs[side][new.start : new.stop] if name_of(item) not in known}
            found.update(base[i] for i in old if base[i].is_keyed and base[i].kind in kinds)
    return {item for item in found if not item.role.imports}


def _separable(base: Run, hunk: diff.Hunk) -> bool:
    """Prose has no names, so new prose in the place of old may be the old rewritten."""
    return not hunk.new or all(base[i].is_keyed or base[i].role.imports for i in hunk.old)


def _characters(run: Run) -> bytes:
    return b"".join(part for item in run for part in item.text.split())


def _both_make_list(base: Run, left: Run, right: Run) -> bool:
    """Whether both put the one value into a list of the same kind."""
    if not len(base) == len(left) == len(right) == 1 or left[0].kind != right[0].kind:
        return False
    if base[0].parent.role.imports:
        return left[0].role.joinable
    lists = left[0], right[0]
    return bool(left[0].role.separator) and all(
        any(same_item(base[0], i) for outer in new.items for i in _value_or_itself(outer)) for new in lists
    )


def _value_or_itself(item: Tree) -> Run:
    """`"1"` may become `["1", "2"]`, or `{ version = "1" }`."""
    return [item, *item.items[-1:]] if item.role.setting else [item]


def _contradiction(left: Run, right: Run) -> str:
    if left and right:
        return "{left} and {right} change the same code in different ways"
    if not left and not right:
        return "{left} and {right} move the same code to different places"
    remover = RIGHT if left else LEFT
    return f"{NAME[remover]} removes code that {NAME[OTHER[remover]]} changes"

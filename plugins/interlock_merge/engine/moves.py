"""Carry one side's edits to where the other side moved or wrapped the code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import attrs

from interlock_merge.engine import diff
from interlock_merge.engine.align import align
from interlock_merge.engine.compare import same, same_item, same_run
from interlock_merge.engine.copies import Additions, CopyFinder
from interlock_merge.engine.steps import NAME, OTHER, Choice, Order
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Run, Tree

MAYBE_MOVED = "one of {left} and {right} removes code that the other may have moved or renamed"


class RegionVersions(NamedTuple):
    """One region of a list, in all three versions."""

    runs: Sequence[Run]
    pairs: dict[int, diff.Pairs]  # by side, within the runs
    all_added: dict[int, Additions]  # by side, all that it added to the whole list

    @classmethod
    def of(
        cls,
        region: diff.Region,
        runs: Sequence[Run],
        pairs: dict[int, diff.Pairs],
        all_added: dict[int, Additions],
    ) -> "RegionVersions":
        start = region.old.start
        found: list[list[Tree]] = [[*runs[BASE][start : region.old.stop]], [], []]
        kept: dict[int, diff.Pairs] = {LEFT: {}, RIGHT: {}}
        for side in SIDES:
            for i, j in diff.version(region, side, pairs[side]):
                if i is not None:
                    kept[side][i - start] = len(found[side])
                found[side].append(runs[side][j])
        return cls(found, kept, all_added)

    @property
    def keeps_any(self) -> bool:
        return any(self.pairs.values())

    def only_adds(self, side: int) -> bool:
        kept = [self.runs[side][j] for _, j in sorted(self.pairs[side].items())]
        return same_run(self.runs[BASE], kept)

    def added(self, side: int) -> Run:
        kept = set(self.pairs[side].values())
        return [item for j, item in enumerate(self.runs[side]) if j not in kept]


@attrs.frozen(eq=False)
class MovedEdit:
    """The side `mover` moved `old` to `destination`, and the other side changed `old` to `edited`."""

    mover: int
    old: Run
    edited: Run
    destination: Run

    @property
    def runs(self) -> Sequence[Run]:
        sides = self.destination, self.edited
        return self.old, *(sides if self.mover == LEFT else reversed(sides))


class Resolution(NamedTuple):
    """The region gets what `mover` added to it. The other side's changes go to where the code moved."""

    mover: int
    edits: Sequence[MovedEdit] = ()
    trial: str | None = None  # the reason, if it is one


class Moves:
    """The moves in one file. Writing takes another pass if it meets an edit after that edit's destination."""

    def __init__(self, roots: Sequence[Tree], order: Order) -> None:
        self.finders = {side: CopyFinder(roots[BASE], roots[side]) for side in SIDES}
        self._order = order
        self._resolutions: dict[tuple[Tree, ...], Resolution | None] = {}
        self._edits: dict[Tree, MovedEdit] = {}
        self._applied: set[MovedEdit] = set()
        self._active: set[MovedEdit] = set()
        self._earlier: set[MovedEdit] = set()
        self.destination_ancestors: set[Tree] = set()

    def edit_at(self, item: Tree) -> MovedEdit | None:
        edit = self._edits.get(item)
        return None if edit in self._active else edit

    @contextmanager
    def applying(self, edit: MovedEdit) -> Iterator[None]:
        self._applied.add(edit)
        self._active.add(edit)
        yield
        self._active.remove(edit)

    def end_pass(self) -> bool:
        """Whether every moved edit was applied. One that a whole pass never reached becomes a conflict."""
        missed = set(self._edits.values()) - self._applied
        for key, resolution in self._resolutions.items():
            if resolution and missed & self._earlier & set(resolution.edits):
                self._resolutions[key] = None
                self._edits = {i: e for i, e in self._edits.items() if e not in resolution.edits}
        self._applied, self._earlier = set(), set(self._edits.values())
        return not missed

    def resolve(self, versions: RegionVersions) -> Resolution | None:
        """How a region that both sides changed merges, or None if they contradict each other."""
        key = tuple(item for run in versions.runs for item in run)
        if key not in self._resolutions:
            resolution = self._choose(versions)
            self._resolutions[key] = resolution if resolution and self._reserve(resolution.edits) else None
        return self._resolutions[key]

    def maybe_moved(self, removed: Iterable[Tree]) -> Tree | None:
        """An item that both sides removed, but of which just one side has a copy elsewhere."""
        followed = {item for edit in self._edits.values() for item in edit.old}
        for item in removed:
            if item.is_value and item.parent.role.is_list and not (item in followed or item.role.prose):
                left, right = (bool(self.finders[side].copies(item)) for side in SIDES)
                if left != right:
                    return item
        return None

    def _reserve(self, edits: Sequence[MovedEdit]) -> bool:
        wanted = {item: edit for edit in edits for item in edit.destination}
        if len(wanted) < sum(len(edit.destination) for edit in edits) or wanted.keys() & self._edits.keys():
            return False
        self._edits |= wanted
        self.destination_ancestors.update(tree for item in wanted for tree in item.parent.ancestors())
        return True

    def _choose(self, versions: RegionVersions) -> Resolution | None:
        assumed = {side: _AssumedMove(versions, side, self.finders[side]) for side in SIDES}
        by_mover = {side: assumed[side].edits() for side in SIDES}
        with_new_code = [side for side in SIDES if any(edit.edited for edit in by_mover[side] or ())]
        movers = with_new_code or [side for side in SIDES if by_mover[side]]
        if len(movers) == 2 and not with_new_code:
            return Resolution(LEFT) if _moved_alike(by_mover[LEFT] or (), by_mover[RIGHT] or ()) else None
        if not movers:
            if all(found is None for found in by_mover.values()):
                return None
            trial = MAYBE_MOVED if any(move.may_have_moved() for move in assumed.values()) else None
            return Resolution(RIGHT if by_mover[LEFT] is None else LEFT, (), trial)
        # The left side's change is made first, so the right side's wrapper is outside.
        mover = LEFT if len(movers) == 2 and self._order.right_first(Choice.NESTING) else movers[-1]
        edits = by_mover[mover] or ()
        if all(_only_reordered(edit) for edit in edits):
            return Resolution(mover, edits)
        trial = f"{NAME[mover]} moves or wraps code that {NAME[OTHER[mover]]} changes"
        return Resolution(mover, edits, trial)


class _AssumedMove:
    """Assumes that `mover` moved a region's code, and finds where each of the other side's edits belongs."""

    def __init__(self, versions: RegionVersions, mover: int, finder: CopyFinder) -> None:
        self._versions = versions
        self._mover = mover
        self._finder = finder
        self._here = Additions(versions.added(mover))

    def edits(self) -> list[MovedEdit] | None:
        """None if the assumption fails."""
        runs, pairs, _ = self._versions
        base, other = runs[BASE], OTHER[self._mover]
        if not all(same_item(base[i], runs[self._mover][j]) for i, j in pairs[self._mover].items()):
            return None
        edits = self._follow(base, runs[other], pairs[other])
        if edits == [] and self._here.items and not any(self._find([item]) for item in base):
            return None  # it rewrote what the other removed
        return edits

    def may_have_moved(self) -> bool:
        """Whether something like the code that both removed stands elsewhere in the mover's version."""
        runs, pairs, _ = self._versions
        gone = (item for i, item in enumerate(runs[BASE]) if not any(i in kept for kept in pairs.values()))
        return any(self._find([item]) for item in gone)

    def _find(self, old: Run, *, exact: bool = False) -> list[Run]:
        return self._finder.find(old, self._here, self._versions.all_added[self._mover], exact=exact)

    def _follow(self, old: Run, new: Run, pairs: diff.Pairs) -> list[MovedEdit] | None:
        edits: list[MovedEdit] = []
        kept = {i: [new[j]] for i, j in pairs.items()}  # each with what was added next to it
        for before, after, _ in diff.hunks(pairs, len(old), len(new)):
            gone, added = old[before.start : before.stop], list(new[after.start : after.stop])
            if not added:
                removals = [
                    MovedEdit(self._mover, [i], [], to) for i in gone for to in self._find([i], exact=True)
                ]
                if not all(edit.destination[0].parent.role.is_list for edit in removals):
                    return None
                edits += removals
            elif gone and (placed := self._place(gone, added)):
                edits += placed
            elif not gone and before.start - 1 in kept and self._find([old[before.start - 1]]):
                kept[before.start - 1] += added
            elif not gone and before.start in kept and self._find([old[before.start]]):
                kept[before.start][:0] = added
            else:
                return None
        for i, run in kept.items():
            if not same_run([old[i]], run):
                inner = self._place([old[i]], run) or self._descend(old[i], run)
                if inner is None:
                    return None
                edits += inner
        return edits

    def _place(self, old: Run, new: Run) -> list[MovedEdit]:
        return [MovedEdit(self._mover, old, new, to) for to in self._find(old) if _fits(old, new, to)]

    def _descend(self, old: Tree, run: Run) -> list[MovedEdit] | None:
        """The item is gone, but the parts of it that were edited may each have moved."""
        new = run[0]
        if len(run) > 1 or old.is_leaf or new.is_leaf:
            return None
        if not same(old.lead, new.lead) or old.comment_after != new.comment_after:
            return None
        return self._follow(old.items, new.items, align(old.items, new.items)) or None


def _fits(old: Run, new: Run, destination: Run) -> bool:
    """Whether `new` can stand at `destination`."""
    parent = destination[0].parent
    if len(new) > 1 and not (parent.role.is_list and parent.role.separator == old[0].parent.role.separator):
        return False
    if len(new) != 1 or (new[0].kind == old[0].kind and align(old, new) and not old[0].is_leaf):
        return True
    # Two rewrites of one operand must keep their meaning with no brackets, and arithmetic never does:
    # `x + 1` and `x * 2` together give a result that nobody meant.
    outer, inner = parent.operator, new[0].operator
    chains = parent.source.grammar.rules.chains
    if any(operator and operator not in chains for operator in (outer, inner)):
        return False
    if outer and inner:
        return chains.index(outer) <= chains.index(inner)
    return not inner or destination[0].index > 0 or parent.role.is_list


def _only_reordered(edit: MovedEdit) -> bool:
    old, destination = edit.old[0], edit.destination[0]
    commute = all(item.commutes for item in (old, *edit.edited))
    return commute and old.parent.address == destination.parent.address


def _moved_alike(left: Sequence[MovedEdit], right: Sequence[MovedEdit]) -> bool:
    """Whether both moves leave one copy: under one name in one list, or after the same old neighbour.

    From `a, b`, one side has `b, a` and the other `b, new, a`: both put `a` after `b`.
    """

    def place(edit: MovedEdit) -> tuple[object, ...]:
        destination = edit.destination[0]
        earlier = [item.words for item in destination.parent.items[: destination.index]]
        if destination.parent.address == edit.old[0].parent.address:
            old = {item.words for item in edit.old[0].parent.items if item.is_value}
            earlier = [words for words in earlier if words in old]
        neighbour = earlier[-1] if earlier else ()
        return destination.parent.address, destination.commutes or neighbour

    return [*map(place, left)] == [*map(place, right)]

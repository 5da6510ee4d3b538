"""Carry one side's edits to where the other side moved or wrapped the code."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import attrs

from interlock_merge.engine import diff
from interlock_merge.engine.align import align
from interlock_merge.engine.compare import same, same_item, same_run
from interlock_merge.engine.homes import Additions, Homes
from interlock_merge.engine.order import Choice, Order
from interlock_merge.engine.steps import NAME, OTHER, Run
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Item, Tree

LIVES_ON = "one of {left} and {right} removes code that the other may have moved or renamed"


class Stretch(NamedTuple):
    """One region of a list, in all three versions."""

    runs: Sequence[Run]
    pairs: dict[int, diff.Pairs]  # by side, within the runs
    novel: dict[int, Additions]  # by side, all that it added to the whole list

    @classmethod
    def of(
        cls,
        region: diff.Region,
        runs: Sequence[Run],
        pairs: dict[int, diff.Pairs],
        novel: dict[int, Additions],
    ) -> "Stretch":
        start = region.old.start
        found = {side: list(diff.version(region, side, pairs[side])) for side in SIDES}
        return cls(
            [runs[BASE][start : region.old.stop], *([runs[s][j] for _, j in found[s]] for s in SIDES)],
            {s: {i - start: k for k, (i, _) in enumerate(found[s]) if i is not None} for s in SIDES},
            novel,
        )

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
class Graft:
    """The mover has `old` at `home`, and the other side made `edited` of it."""

    mover: int
    old: Run
    edited: Run
    home: Run

    @property
    def runs(self) -> Sequence[Run]:
        return (
            (self.old, self.home, self.edited) if self.mover == LEFT else (self.old, self.edited, self.home)
        )


class Outcome(NamedTuple):
    """A stretch holds what the mover added to it; the other side's changes go by grafts."""

    mover: int
    grafts: Sequence[Graft] = ()
    doubt: str | None = None


class Moves:
    """Lasts for several passes over a file, as a home may be written before the edit to it is met."""

    def __init__(self, roots: Sequence[Tree], order: Order) -> None:
        self.homes = {side: Homes(roots[BASE], roots[side]) for side in SIDES}
        self._order = order
        self._outcomes: dict[tuple[Item, ...], Outcome | None] = {}
        self._grafts: dict[Item, Graft] = {}
        self._applied: set[Graft] = set()
        self._active: set[Graft] = set()
        self._earlier: set[Graft] = set()
        self.hosts: set[Tree] = set()  # the trees that have a home somewhere inside

    def graft_at(self, item: Item) -> Graft | None:
        graft = self._grafts.get(item)
        return None if graft in self._active else graft

    @contextmanager
    def applying(self, graft: Graft) -> Iterator[None]:
        self._applied.add(graft)
        self._active.add(graft)
        yield
        self._active.remove(graft)

    def end_pass(self) -> bool:
        """Whether every graft was made. One that a whole pass never reached becomes a conflict."""
        missed = set(self._grafts.values()) - self._applied
        for key, outcome in self._outcomes.items():
            if outcome and missed & self._earlier & set(outcome.grafts):
                self._outcomes[key] = None
                self._grafts = {i: g for i, g in self._grafts.items() if g not in outcome.grafts}
        self._applied, self._earlier = set(), set(self._grafts.values())
        return not missed

    def resolve(self, stretch: Stretch) -> Outcome | None:
        """How a stretch that both sides changed merges, or None if they contradict each other."""
        key = tuple(item for run in stretch.runs for item in run)
        if key not in self._outcomes:
            outcome = self._choose(stretch)
            self._outcomes[key] = outcome if outcome and self._reserve(outcome.grafts) else None
        return self._outcomes[key]

    def survivor(self, removed: Iterable[Item]) -> Item | None:
        """Of what both sides took from its place, one that only one of them seems to have kept elsewhere."""
        followed = {item for graft in self._grafts.values() for item in graft.old}
        for item in removed:
            if item.is_value and item.parent.role.listing and not (item in followed or item.core.role.prose):
                left, right = (bool(self.homes[side].copies(item)) for side in SIDES)
                if left != right:
                    return item
        return None

    def _reserve(self, grafts: Sequence[Graft]) -> bool:
        wanted = {item: graft for graft in grafts for item in graft.home}
        if len(wanted) < sum(len(graft.home) for graft in grafts) or wanted.keys() & self._grafts.keys():
            return False
        self._grafts |= wanted
        self.hosts.update(tree for item in wanted for tree in item.parent.lineage())
        return True

    def _choose(self, stretch: Stretch) -> Outcome | None:
        followers = {side: _Follower(stretch, side, self.homes[side]) for side in SIDES}
        ways = {side: followers[side].grafts() for side in SIDES}
        carrying = [side for side in SIDES if any(graft.edited for graft in ways[side] or ())]
        movers = carrying or [side for side in SIDES if ways[side]]
        if len(movers) == 2 and not carrying:
            return Outcome(LEFT) if _moved_alike(ways[LEFT] or (), ways[RIGHT] or ()) else None
        if not movers:
            if all(way is None for way in ways.values()):
                return None
            doubt = LIVES_ON if any(follower.may_have_moved() for follower in followers.values()) else None
            return Outcome(RIGHT if ways[LEFT] is None else LEFT, (), doubt)
        # The left side's change is made first, so the right side's wrapper goes round it.
        mover = LEFT if len(movers) == 2 and self._order.right_first(Choice.NESTING) else movers[-1]
        grafts = ways[mover] or ()
        if all(_only_reordered(graft) for graft in grafts):
            return Outcome(mover, grafts)
        return Outcome(mover, grafts, f"{NAME[mover]} moves or wraps code that {NAME[OTHER[mover]]} changes")


class _Follower:
    """Supposes that one side moved a stretch, and finds a home for each of the other's changes."""

    def __init__(self, stretch: Stretch, mover: int, homes: Homes) -> None:
        self._stretch = stretch
        self._mover = mover
        self._homes = homes
        self._here = Additions(stretch.added(mover))

    def grafts(self) -> list[Graft] | None:
        runs, pairs, _ = self._stretch
        base, other = runs[BASE], OTHER[self._mover]
        if not all(same_item(base[i], runs[self._mover][j]) for i, j in pairs[self._mover].items()):
            return None
        grafts = self._follow(base, runs[other], pairs[other])
        if grafts == [] and self._here.items and not any(self._find([item]) for item in base):
            return None  # it rewrote what the other removed
        return grafts

    def may_have_moved(self) -> bool:
        """Whether something like the code that both removed stands elsewhere in the mover's version."""
        runs, pairs, _ = self._stretch
        gone = (item for i, item in enumerate(runs[BASE]) if not any(i in kept for kept in pairs.values()))
        return any(self._find([item]) for item in gone)

    def _find(self, old: Run, *, exact: bool = False) -> list[Run]:
        return self._homes.find(old, self._here, self._stretch.novel[self._mover], exact=exact)

    def _follow(self, old: Run, new: Run, pairs: diff.Pairs) -> list[Graft] | None:
        grafts: list[Graft] = []
        kept = {i: [new[j]] for i, j in pairs.items()}  # each with what was added next to it
        for before, after, _ in diff.hunks(pairs, len(old), len(new)):
            gone, added = old[before.start : before.stop], list(new[after.start : after.stop])
            if not added:
                removals = [Graft(self._mover, [i], [], h) for i in gone for h in self._find([i], exact=True)]
                if not all(graft.home[0].parent.role.listing for graft in removals):
                    return None
                grafts += removals
            elif gone and (placed := self._place(gone, added)):
                grafts += placed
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
                grafts += inner
        return grafts

    def _place(self, old: Run, new: Run) -> list[Graft]:
        return [Graft(self._mover, old, new, home) for home in self._find(old) if _fits(old, new, home)]

    def _descend(self, old: Item, run: Run) -> list[Graft] | None:
        """The item is gone, but the parts of it that were edited may have a home each."""
        new = run[0]
        if len(run) > 1 or old.core.is_leaf or new.core.is_leaf:
            return None
        if not same(old.lead, new.lead) or old.remark != new.remark:
            return None
        return self._follow(old.core.items, new.core.items, align(old.core.items, new.core.items)) or None


def _fits(old: Run, new: Run, home: Run) -> bool:
    """Whether `new` can stand at `home`."""
    host = home[0].parent
    if len(new) > 1 and not (host.role.listing and host.role.separator == old[0].parent.role.separator):
        return False
    if len(new) != 1 or (
        new[0].core.kind == old[0].core.kind and align(old, new) and not old[0].core.is_leaf
    ):
        return True
    # Two rewrites of one operand must keep their meaning with no brackets, and arithmetic never does:
    # `x + 1` and `x * 2` together give a result that nobody meant.
    outer, inner = _operator(host), _operator(new[0].core)
    chains = host.source.grammar.rules.chains
    if any(operator and operator not in chains for operator in (outer, inner)):
        return False
    if outer and inner:
        return chains.index(outer) <= chains.index(inner)
    return not inner or home[0].index > 0 or host.role.listing


def _operator(tree: Tree) -> str | None:
    operator = tree.node.child_by_field_name("operator") or tree.node.child_by_field_name("operators")
    return operator.type if operator else None


def _only_reordered(graft: Graft) -> bool:
    old, home = graft.old[0], graft.home[0]
    commute = all(item.core.commutes for item in (old, *graft.edited))
    return commute and old.parent.address == home.parent.address


def _moved_alike(left: Sequence[Graft], right: Sequence[Graft]) -> bool:
    """Whether both moves leave one copy: under one name in one list, or after the same neighbour."""

    def place(graft: Graft) -> tuple[object, ...]:
        home = graft.home[0]
        neighbour = home.parent.items[home.index - 1].core.words if home.index else ()
        return home.parent.address, home.core.commutes or neighbour

    return [*map(place, left)] == [*map(place, right)]

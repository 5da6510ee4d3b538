"""Finding an agent's conflicts, and whom each is with, by merging everyone's work in memory."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial

import attrs

from interlock import Plane
from interlock_git.trees import Entry
from interlock_merge.trees import Merged, Overlay, TreeMerger, changes_between
from interlock_work.agents import reachable
from interlock_work.history import merge_base
from interlock_work.obstacle_kinds import Kind, Obstacle, stops_landing
from interlock_work.work import Work, unlanded_commits

_TOKEN = re.compile(rb"\w+|[^\w\s,;]")  # not separators, which may come and go with the order
# By a file's base, the target's version and an agent's: whether the target has part of the agent's change.
_PARTLY_THERE: dict[object, bool] = {}


def changed_on_target(work: Work) -> Collection[str]:
    return changes_between(work.repo, work.bases.merge_base, work.bases.tip).keys()


class Merges:
    """Merges agents' work onto the target in memory, one after another, as landing does."""

    def __init__(self, plane: Plane, tip: str) -> None:
        self.plane, self.tip = plane, tip
        self._works: dict[Work, None] = {}
        self._merger = TreeMerger(plane, self._read_unstored)
        self._combined: dict[tuple[Work, ...], Overlay] = {(): Overlay(tip)}
        self.merge = cache(self._merge)

    def _read_unstored(self, path: str, entry: Entry) -> bytes | None:
        owners = sorted(self._works, key=lambda work: work.files.get(path) != entry)
        return next(filter(None, (w.read_unstored(path, entry) for w in owners if path in w.files)), None)

    def _base(self, before: Sequence[Work], work: Work) -> str:
        """The merge base of `work`. Work in `before` moves it only if they share commits, such as a loan."""
        commits = unlanded_commits(work, self.tip)
        related = [each.bases for each in before if commits and commits & unlanded_commits(each, self.tip)]
        if not related and (work.bases.tip == self.tip or work.bases.parents == (work.bases.merge_base,)):
            return work.bases.merge_base
        theirs = [commit for bases in related for commit in (*bases.parents, *bases.copied)]
        return merge_base(self.plane, [self.tip, *work.bases.theirs[1:], *theirs], work.bases.ours)

    def _merge(self, before: tuple[Work, ...], work: Work, checks: bool, label: str = "others") -> Merged:
        self._works[work] = None
        base, onto = self._base(before, work), self.combined(before)
        files = {**work.files, **{path: work.entry(base, path) for path in work.unadmitted}}
        theirs = Overlay(work.bases.merge_base, files)
        return self._merger.merge(base, onto, theirs, (label, work.name), checks=checks)

    def combined(self, works: tuple[Work, ...]) -> Overlay:
        """The target with all their work. A file that does not merge is left out: that is its owner's job."""
        done = next(count for count in range(len(works), -1, -1) if works[:count] in self._combined)
        for count in range(done, len(works)):
            onto, merged = self._combined[works[:count]], self.merge(works[:count], works[count], False)
            kept = {each.path: onto.entry(works[count].repo, each.path) for each in merged.conflicts}
            texts = {**onto.texts, **merged.result.texts} if kept else merged.result.texts
            self._combined[works[: count + 1]] = Overlay(
                merged.result.start, {**merged.result.files, **kept}, texts
            )
        return self._combined[works]

    def after(self, before: Sequence[Work], work: Work, *, checks: bool = True) -> list[Obstacle]:
        """What would stop `work` from landing once all of `before` has landed."""
        names = [each.name for each in before if not each.files.keys().isdisjoint(work.files)]
        names = names or [each.name for each in before] or [work.agent.target]
        label = ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
        merged = self.merge(tuple(before), work, checks, label)
        return stops_landing(merged.conflicts, merged.trials, has_tests=bool(self.plane.settings.test))

    def conflicts(self, work: Work, others: Sequence[Work]) -> list[Obstacle]:
        """The work's conflicts with the target and `others`, each with its rivals.

        A producer or dependant is left out for a file that it has unadmitted, so that its commits move no
        merge base. If bob borrowed ann's `x = 2`, which conflicts with cid's, then bob conflicts with cid.
        """
        work = attrs.evolve(work, unadmitted=frozenset()) if work.unadmitted else work
        producers = {name for each in (work, *others) for name in each.bases.holds}
        left_out: dict[str, frozenset[str]] = defaultdict(frozenset)  # by path
        for other in (each for each in others if each.bases.holds or each.name in producers):
            for path in other.unadmitted & work.files.keys():
                left_out[path] |= {other.name}
        return [
            found
            for names in dict.fromkeys([frozenset(), *left_out.values()])
            for found in _ConflictSearch(self, work, others, names).run()
            if left_out[found.path] == names
        ]

    def is_partly_there(self, before: tuple[Work, ...], work: Work, path: str) -> bool:
        """Whether the target, with the work `before`, has made part of this work's change to a file too."""
        onto = self.combined(before)
        base, there = work.entry(self._base(before, work), path), onto.entry(work.repo, path)
        if there in (base, work.files[path]) or not (there and work.files[path]):
            return there != base
        if (known := _PARTLY_THERE.get(key := (path, base, there, work.files[path]))) is None:
            merged = self.merge(before, work, False).result
            entries = (base, work.files[path], there, merged.entry(work.repo, path))
            read = partial(self._merger.read, texts={**onto.texts, **merged.texts})
            old, ours, theirs, both = (
                Counter(read([(path, e)])[e.oid].split(b"\n") if e else ()) for e in entries
            )
            if len(_PARTLY_THERE) > 4096:
                _PARTLY_THERE.clear()
            known = _PARTLY_THERE[key] = ours + theirs != old + both  # equal if no line change is shared
        return known

    def depends_on_order(
        self, before: tuple[Work, ...], one: Sequence[Work], other: Sequence[Work], path: str
    ) -> bool:
        """Whether a file merges with either group first, to results that differ in more than line order."""
        results = []
        for order in ((*before, *one, *other), (*before, *other, *one)):
            merged = (self.merge(order[:at], order[at], False) for at in range(len(before), len(order)))
            if any(each.path == path for step in merged for each in step.conflicts):
                return False
            result = self.combined(order)
            entry = result.entry(self._merger.repo, path)
            text = self._merger.read([(path, entry)], result.texts)[entry.oid] if entry else None
            results.append(None if text is None else Counter(_TOKEN.findall(text)))
        return results[0] != results[1]


def _own_files_only(work: Work) -> Work:
    return attrs.evolve(work, unadmitted=work.unadmitted | (work.files.keys() - work.own_files().keys()))


def _paths_not_merged(work: Work, other: Work) -> Collection[str]:
    """The paths that `other` has changed since `work` last took it in."""
    theirs = [*other.bases.ours, *work.bases.made_up]
    base = merge_base(work.plane, [*work.bases.ours, *other.bases.made_up], theirs)
    return Overlay(other.bases.merge_base, other.files).changes(work.repo, base).keys()


class _ConflictSearch:
    """Finds one agent's conflicts, and the agent that each is with."""

    def __init__(self, merges: Merges, work: Work, others: Sequence[Work], left_out: Collection[str]) -> None:
        self.merges, self.work = merges, work
        holds = {each.name: each.bases.holds for each in (*others, work)}
        self.needs = {name: reachable(holds, name) - {name} for name in holds}
        # This agent's dependants are left out: they land later, and must adapt to its edits.
        kept = [o for o in others if o.name not in left_out and work.name not in self._producers(o.name)]
        # An agent whose producer was dropped has to back the loan out, so only its own files count.
        kept = [each if each.bases.holds.keys() <= holds.keys() else _own_files_only(each) for each in kept]
        # The least recently changed go first, so that their merges stay the same and come from the cache.
        self.others = sorted(kept, key=lambda each: (len(self.needs[each.name]), each.changed_at))
        self.found: dict[str, list[Obstacle]] = {}  # by `Obstacle.spot`, which is a path and a symbol

    def _producers(self, name: str) -> set[str]:
        """The agents sure to land before this one. If ann and bob borrowed from each other, neither is."""
        return {each for each in self.needs[name] if name not in self.needs.get(each, ())}

    def _with_producers(self, *names: str) -> tuple[Work, ...]:
        """These agents, and all who must land before them or before this one."""
        wanted = set(names).union(*map(self._producers, (self.work.name, *names)))
        return tuple(each for each in self.others if each.name in wanted)

    def _landing_with(self, work: Work) -> list[Work]:
        names = self.needs[work.name] - self._producers(work.name)
        return [each for each in self.others if each.name in names]

    def _note(self, found: Iterable[Obstacle], rivals: Iterable[str]) -> None:
        fresh = [attrs.evolve(each, rivals=tuple(rivals)) for each in found if each.spot not in self.found]
        for each in fresh:
            self.found.setdefault(each.spot, []).append(each)

    def run(self) -> list[Obstacle]:
        """The work must merge with no others, and with all, since nobody knows who will land first."""
        merges, work, producers = self.merges, self.work, self._with_producers()
        self._note_rivals(merges.after(producers, work), producers, producers_only=True)
        borrowed = {name for each in self.others for name in self.needs[each.name]}
        for other in (each for each in self.others if each.name in borrowed and each not in producers):
            # If cid borrowed from bob and undid bob's change, this work must still merge with bob's alone.
            self._note(merges.after(self._with_producers(other.name), work), [other.name])
        if rest := [each for each in self.others if each not in producers]:
            self._note_rivals(merges.after(self.others, work), rest)
        # If ann and bob borrowed from each other, her work seems to change nothing after his, so skip his.
        without_work = [each for each in self.others if work.name not in self.needs[each.name]]
        if without_work != self.others:
            self._note_rivals(merges.after(without_work, work), [o for o in rest if o in without_work])
        for other in rest:
            before = tuple(each for each in self._with_producers(other.name) if each is not other)
            shared = work.files.keys() & other.files.keys() - other.unadmitted
            self._note(self._if_landed_first(before, other, shared), [other.name])
            self._note(self._undone_in_one_order(before, other, shared), [other.name])
        return [self._with_sides_to_merge(each) for at_spot in self.found.values() for each in at_spot]

    def _with_sides_to_merge(self, found: Obstacle) -> Obstacle:
        """A rival is one to sync with, so it must have something that this agent lacks.

        Say cid borrowed ann's `x = 2` and bob's `x = 3`, and chose `x = 4`. If ann takes hers back, cid
        conflicts with bob's line, which cid has merged already. It is ann's work that clears the conflict.
        """
        if not found.rivals or found.kind is Kind.CROSS_FILE:
            return found
        work, lacks = self.work, cache(partial(_paths_not_merged, self.work))
        rivals = [each for each in self.others if each.name in found.rivals]
        if any(found.path in lacks(o) or (lacks(o) and o.name not in self.needs[work.name]) for o in rivals):
            return found
        involved = set().union(*(self.needs[name] for name in (work.name, *found.rivals)), found.rivals)
        others = [each for each in self.others if each.name in involved]
        sides = [each for each in others if found.path in lacks(each)]
        if not sides and found.path not in changed_on_target(work):
            merged = unlanded_commits(work, self.merges.tip)
            sides = [o for o in others if lacks(o) or unlanded_commits(o, self.merges.tip) - merged]
        return attrs.evolve(found, rivals=tuple(each.name for each in sides))

    def _note_rivals(
        self, found: Sequence[Obstacle], suspects: Sequence[Work], *, producers_only: bool = False
    ) -> None:
        """A conflict's rival is the first suspect with whom it arises. Failing that, it is all of them."""
        work = self.work
        if producers_only and found:
            on_target = changed_on_target(work)
            spots = {
                each.spot
                for each in found
                if not suspects or each.kind is Kind.CROSS_FILE or each.path in on_target
            }
            self._note((each for each in self.merges.after((), work) if each.spot in spots), [])
        paths, checks = {each.path for each in found}, any(each.by_checks for each in found)
        likely = None if producers_only else self._first_to_conflict(found, checks=checks)

        def turn(one: Work) -> tuple[bool, bool, int, float]:
            """A producer goes before its dependants, who would show its conflict too."""
            return one is not likely, paths.isdisjoint(one.files), len(self.needs[one.name]), -one.changed_at

        for suspect in sorted(suspects, key=turn):
            if spots := {each.spot for each in found} - self.found.keys():
                group = tuple(
                    each
                    for each in self._with_producers(suspect.name)
                    if not producers_only or each.name in {suspect.name, *self._producers(suspect.name)}
                )
                with_suspect = self.merges.after(group, work, checks=checks)
                self._note((each for each in with_suspect if each.spot in spots), [suspect.name])
        for each in found:
            sharing = [suspect.name for suspect in suspects if each.path in suspect.files]
            self._note([each], sharing or [suspect.name for suspect in suspects])

    def _first_to_conflict(self, found: Sequence[Obstacle], *, checks: bool) -> Work | None:
        """Found by bisection, which is cheap because the others have been merged in this order already."""
        spots = {each.spot for each in found} - self.found.keys()

        def arises(last: int) -> bool:
            after = self.merges.after(self.others[: last + 1], self.work, checks=checks)
            return any(each.spot in spots for each in after)

        return self.others[bisect_left(range(len(self.others) - 1), True, key=arises)] if spots else None

    def _if_landed_first(self, before: tuple[Work, ...], other: Work, shared: set[str]) -> list[Obstacle]:
        """Order matters where the target has part of the other's change, and this work alters that part.

        Say ann and bob both set `x = 2`, and ann lands. If cid sets `x = 3` and lands, bob no longer can.
        """
        merges, work = self.merges, self.work
        if not (paths := {path for path in shared if merges.is_partly_there(before, other, path)}):
            return []
        anyway = {each.path for each in merges.after(before, other, checks=False)}
        return [o for o in merges.after((*before, work), other, checks=False) if o.path in paths - anyway]

    def _undone_in_one_order(self, before: tuple[Work, ...], other: Work, shared: set[str]) -> list[Obstacle]:
        """Both orders may merge, yet to different code, where one side undoes what the other repeats.

        Say ann and bob both set `x = 2`, and ann lands. If cid sets it back, bob's landing would undo that.
        Agents that land together count as one side: ann's `x = 2` may be a loan that cid sets back.
        """
        merges, work = self.merges, self.work
        if work.name in self.needs[other.name]:  # they land together
            return []
        ours, theirs = ((*self._landing_with(each), each) for each in (work, other))
        reason = f"one of {other.name} and {work.name} undoes a change that the other makes again"
        return [
            Obstacle(Kind.CONFLICT, path, reason)
            for path in sorted(shared)
            if ours[1:] or theirs[1:] or any(merges.is_partly_there(before, w, path) for w in (other, work))
            if merges.depends_on_order(before, ours, theirs, path)
        ]

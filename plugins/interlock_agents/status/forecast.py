"""What would stop each agent from landing, as far as that can be known without running the tests."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from interlock.lifecycle.records import State
from interlock.tables import Key
from interlock.wording import listing
from interlock_agents.impact import cross_file
from interlock_agents.impact.footprints import counterparts, footprint_of, meets_target
from interlock_agents.merging.rewrites import Rewrite
from interlock_agents.state.news import sync_command
from interlock_agents.state.tables import Footprint, traces
from interlock_agents.state.work import Unreadable, Work
from interlock_agents.status.memo import Memo
from interlock_agents.status.report import FileWork
from interlock_agents.status.sighting import MOST_OUTLINED, Seen
from interlock_agents.status.trials import Pile, Rehearsals
from interlock_merge.results import Tier


class Forecast:
    """Agents are put to it in the order of landing."""

    def __init__(self, seen: Mapping[str, Seen], memo: Memo) -> None:
        self.seen, self.memo = seen, memo
        self._places: dict[str, int] = {}  # of those that land, in the order
        self._piles: dict[tuple[str, str], Pile] = {}
        self._tiers: dict[tuple[str, str], tuple[Tier, int]] = {}  # a file's, after so many had landed
        self._prints: dict[str, list[Footprint]] = {}
        self._traces: dict[Key, list[tuple[str, str]]] = {}  # agents and paths among those that land
        self._rehearsals = Rehearsals(memo)

    def lands(self, name: str) -> None:
        each = self.seen[name]
        self._places[name] = len(self._places)
        for path in each.files if each.work else ():
            self._pile(each, path).owners.append(each)
        for footprint in self._prints.get(name, ()):
            for trace in traces(footprint):
                self._traces.setdefault(trace, []).append((name, footprint.path))

    def obstacle(self, name: str, group: Sequence[str]) -> str:
        each = self.seen[name]
        report, work = each.report, each.work
        if report.obstacle or report.state == State.STALE:
            return report.obstacle or "its intent is stale"
        if reason := each.hindrance or self._objection(each):
            return reason
        if problem := next(filter(None, (self._problem(each, f) for f in report.files if f.unadmitted)), ""):
            return problem
        if each.marked:
            return f"it has conflict markers in {listing(each.marked)}"
        if waiting := [other for other in report.holds if other not in self._places and other not in group]:
            return self._waiting(waiting)
        if work is None:
            return ""
        return self._clash(each) or self._misfit(work, each) or _setback(each)

    def both_land(self, one: str, other: str) -> bool:
        return one in self._places and other in self._places

    def surely_merge(self, one: str, other: str, path: str) -> bool:
        """Whether both land, and the later one's file was certain to merge with all before it."""
        if not (self.both_land(one, other) and (one, path) in self._tiers and (other, path) in self._tiers):
            return False
        first, last = sorted((one, other), key=self._places.__getitem__)
        tier, after = self._tiers[last, path]
        kept = self._tiers[first, path][0] is not Tier.CONFLICT
        return tier is Tier.CERTAIN and kept and self._places[first] < after

    def rehearse(self, each: Seen, *others: str) -> str | None:
        names = dict.fromkeys([*each.report.holds, *others])
        return self._rehearsals.obstacle(each, [self.seen[name] for name in names if name in self.seen])

    def _pile(self, each: Seen, path: str) -> Pile:
        return self._piles.setdefault((each.report.target, path), Pile(self.memo, path))

    def _objection(self, each: Seen) -> str:
        """What scopes and claims have against files that were read, and that the hooks have not admitted."""
        admitted = {(row.path, row.seen) for row in each.ledger.versions if not row.problem}
        ranked = sorted(each.report.files, key=lambda file: not file.unadmitted)
        files = {f.path: new for f in ranked if (f.path, new := each.files[f.path].new) not in admitted}
        if files and each.work and each.tree:
            from interlock_agents.status.declarations import objection  # with hooks, it is seldom needed

            with suppress(Unreadable):
                return objection(self.memo, each.work, each.tree, files)
        return ""

    def _problem(self, each: Seen, file: FileWork) -> str:
        """Why a file is still unadmitted. Its rivals, the target or the claims may have changed since."""
        rivals = next(row.rivals for row in each.ledger.versions if row.path == file.path)
        if not rivals:  # `_objection` has found nothing, if the files were read
            return "" if each.tree and self.rehearse(each) == "" else file.unadmitted
        if all(self.rehearse(each, rival) == "" for rival in rivals):
            return ""
        undone = all(rival in self.seen and file.path not in self.seen[rival].files for rival in rivals)
        return (undone and self.rehearse(each)) or file.unadmitted

    def _waiting(self, names: Sequence[str]) -> str:
        gone = [n for n in names if n not in self.seen or self.seen[n].report.state == State.RELEASED]
        if not gone:
            return f"it waits for {listing(names)}"
        command = sync_command(gone, flag="--without")
        return f"it holds the abandoned work of {listing(gone)}. Run `{command}`."

    def _clash(self, each: Seen) -> str:
        for path in each.files:
            with suppress(Unreadable):
                pile = self._pile(each, path)
                outcome = pile.trial(each)
                self._tiers[each.name, path] = outcome.tier, len(self._places)
                if outcome.obstacle and not outcome.whole_tree:
                    return f"{path}: {outcome.obstacle}"
                if outcome.obstacle and (reason := self.rehearse(each, *(o.name for o in pile.owners))):
                    return reason
        return ""

    def _footprints(self, work: Work, each: Seen) -> tuple[list[Footprint], bool]:
        """Those of the files on disk, and whether the hooks have judged just these against the tip."""
        known = {(row.path, row.old, row.new): row for row in each.ledger.footprints}
        changes = [(path, file.old, file.new) for path, file in each.files.items() if file.old != file.new]
        prints = [known[change] for change in changes if change in known]
        unknown = [change for change in changes if change not in known]
        for path, old, new in unknown[:MOST_OUTLINED]:
            parse = partial(footprint_of, Rewrite(work.plane, work.repo.main, path, "", old, new))
            with suppress(Unreadable):
                prints.append(self.memo.recall(Footprint, ("footprint", path, old, new), parse))
        same = each.ledger.watch is not None and each.ledger.watch.standing.tip == work.standing.tip
        return prints, same and not unknown and len(prints) == len(known)

    def _meets_target(self, work: Work, prints: Sequence[Footprint]) -> bool:
        question = ("drift", work.standing.ground, work.standing.tip, prints)
        return self.memo.recall(bool, question, lambda: meets_target(work, prints))

    @cached_property
    def _recorded(self) -> dict[Key, set[str]]:
        """The agents that leave each trace, by the hooks' record."""
        found: dict[Key, set[str]] = {}
        for name, each in self.seen.items():
            for trace in (trace for footprint in each.ledger.footprints for trace in traces(footprint)):
                found.setdefault(trace, set()).add(name)
        return found

    def _vetted(self, name: str) -> bool:
        """Whether the hooks have rehearsed these very files with every agent that they may not fit."""
        each = self.seen[name]
        prints = each.ledger.footprints
        if not each.admitted or {p.path: p.new for p in prints} != {p: f.new for p, f in each.files.items()}:
            return False
        suspects = {
            other for p in prints for trace in counterparts(p) for other in self._recorded.get(trace, ())
        }
        return len(suspects - {name}) <= cross_file.MOST_REHEARSALS

    def _misfit(self, work: Work, each: Seen) -> str:
        prints, judged = self._footprints(work, each)
        self._prints[work.name], target = prints, work.agent.target
        owed = {m.other: m.reason for m in each.ledger.misfits if not m.other or m.other in self.seen}
        doubts = [""] * (each.report.behind and not judged and self._meets_target(work, prints))
        for mine in prints:
            hits = (hit for trace in counterparts(mine) for hit in self._traces.get(trace, ()))
            doubts += [n for n, path in hits if path != mine.path and self.seen[n].report.target == target]
        doubts = [
            other for other in doubts if not (other and self._vetted(work.name) and self._vetted(other))
        ]
        for other in dict.fromkeys([*owed, *doubts]):
            reason = self.rehearse(each, *filter(None, [other]))
            if reason := owed.get(other) if reason is None else reason:
                return cross_file.obstacle(other, target, reason)
        return ""


def _setback(each: Seen) -> str:
    setback = each.ledger.setback
    if setback is None or setback.tree != each.tree:
        return ""
    return f"it has not changed since it failed to land: {setback.reason}"

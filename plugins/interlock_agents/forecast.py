"""What would stop each agent from landing, as far as that can be known without running the tests."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs

from interlock import InterlockError
from interlock.records import State
from interlock.tables import Key
from interlock_agents.impact import cross_file
from interlock_agents.impact.footprints import counterparts, footprint_of, meets_target
from interlock_agents.merging.one_file import add, fold_of, obstacles
from interlock_agents.merging.rewrites import own_rewrites
from interlock_agents.merging.whole_tree import files_commit, landing_after
from interlock_agents.sighting import MOST_OUTLINED, FileWork, Seen
from interlock_agents.state.news import listing, sync_command
from interlock_agents.state.tables import FOOTPRINTS, MISFITS, SETBACKS, WATCHES, Footprint, traces
from interlock_agents.state.work import Unreadable, Work

MOST_REHEARSALS = 20  # whole trees merged for one overview; beyond that, what the hooks found stands


def _footprints(work: Work, each: Seen) -> tuple[list[Footprint], bool]:
    """Those of the files on disk, and whether the hooks have judged just these against the target's tip."""
    with work.plane.read() as tx:
        known = {(row.path, row.old, row.new): row for row in FOOTPRINTS.scan(tx, work.name)}
        watch = WATCHES.get(tx, work.name)
    rewrites = own_rewrites(work, each.files)
    prints = [known[key] for r in rewrites if (key := (r.path, r.old, r.new)) in known]
    unknown = [r for r in rewrites if (r.path, r.old, r.new) not in known]
    with suppress(Unreadable):
        prints += [footprint_of(rewrite) for rewrite in unknown[:MOST_OUTLINED]]
    same = watch is not None and watch.standing.tip == work.standing.tip
    return prints, same and not unknown and len(prints) == len(known)


@attrs.define
class Forecast:
    """Agents are put to it in the order of landing."""

    seen: Mapping[str, Seen]
    landing: dict[str, Seen] = attrs.Factory(dict)
    _prints: dict[str, list[Footprint]] = attrs.Factory(dict)
    _traces: dict[Key, list[tuple[str, str]]] = attrs.Factory(dict)  # agents and paths among `landing`
    _rehearsed: dict[tuple[str, ...], str | None] = attrs.Factory(dict)

    def lands(self, name: str) -> None:
        self.landing[name] = self.seen[name]
        for each in self._prints.get(name, ()):
            for trace in traces(each):
                self._traces.setdefault(trace, []).append((name, each.path))

    def obstacle(self, name: str, group: Sequence[str]) -> str:
        each = self.seen[name]
        report, work = each.report, each.work
        if report.obstacle or report.state == State.STALE:
            return report.obstacle or "its intent is stale"
        if problem := next((f.unadmitted for f in report.files if self._stands(each, f)), ""):
            return problem
        paths = (file.path for file in report.files[:MOST_OUTLINED])
        if work and (marked := [path for path in paths if work.adds_markers(path, each.files[path])]):
            return f"it has conflict markers in {listing(marked)}"
        if waiting := [other for other in report.holds if other not in self.landing and other not in group]:
            return self._waiting(waiting)
        if work is None:
            return ""
        return self._clash(work, each) or self._misfit(work, each) or _setback(work, each)

    def _stands(self, each: Seen, file: FileWork) -> bool:
        """Whether a file is still unadmitted. Its rivals may have changed theirs since it was judged."""
        rivals = each.rivals.get(file.path, ())
        return bool(file.unadmitted) and not (rivals and all(self.rehearse(each, r) == "" for r in rivals))

    def _waiting(self, names: Sequence[str]) -> str:
        gone = [n for n in names if n not in self.seen or self.seen[n].report.state == State.RELEASED]
        if not gone:
            return f"it waits for {listing(names)}"
        command = sync_command(gone, flag="--without")
        return f"it holds the abandoned work of {listing(gone)}. Run `{command}`."

    def _clash(self, work: Work, each: Seen) -> str:
        before = [o for o in self.landing.values() if o.work and o.report.target == each.report.target]
        for path in each.files:
            with suppress(Unreadable):
                sides = [other.side(path) for other in before if path in other.files]
                fold = add(work, path, fold_of(work, path, sides), each.side(path))
                if not (blocked := obstacles(work.plane, fold.places)):
                    continue
                if not fold.whole_tree:
                    return f"{path}: {blocked[0].reason}"
                if reason := self.rehearse(each, *(side.name for side in sides)):
                    return reason
        return ""

    def _misfit(self, work: Work, each: Seen) -> str:
        prints, judged = _footprints(work, each)
        self._prints[work.name], target = prints, work.agent.target
        with work.plane.read() as tx:
            owed = {m.other: m.reason for m in cross_file.owed_by(tx, work.name) if m.other in self.seen}
            owed |= {m.other: m.reason for m in MISFITS.get_many(tx, [(work.name, "")])}
        doubts = [""] * (each.report.behind and not judged and meets_target(work, prints))
        for mine in prints:
            hits = (hit for trace in counterparts(mine) for hit in self._traces.get(trace, ()))
            doubts += [n for n, path in hits if path != mine.path and self.seen[n].report.target == target]
        for other in dict.fromkeys([*owed, *doubts]):
            reason = self.rehearse(each, *filter(None, [other]))
            if reason := owed.get(other) if reason is None else reason:
                return cross_file.obstacle(other, target, reason)
        return ""

    def rehearse(self, each: Seen, *others: str) -> str | None:
        """Why this work would not land after the others'. Empty if it would; None if that was not tried."""
        key, work = (each.report.name, *others), each.work
        if work and key not in self._rehearsed and len(self._rehearsed) < MOST_REHEARSALS:
            self._rehearsed[key] = None
            before = [self.seen[n] for n in dict.fromkeys([*each.report.holds, *others]) if n in self.seen]
            with suppress(InterlockError, Unreadable):  # made on another host, which has the history
                commits = [(o.report.name, files_commit(o.work, o.files)) for o in before if o.work]
                places = landing_after(work, commits, files_commit(work, each.files))
                self._rehearsed[key] = next((cross_file.reason_at(path, p.reason) for path, p in places), "")
        return self._rehearsed.get(key)


def _setback(work: Work, each: Seen) -> str:
    with work.plane.read() as tx:
        setback = SETBACKS.get(tx, work.name)
    if setback is None or setback.tree != each.tree:
        return ""
    return f"it has not changed since it failed to land: {setback.reason}"

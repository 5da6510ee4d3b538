"""All agents together: who can land in which order, and where their work overlaps."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import combinations
from math import comb

import attrs

from interlock import InterlockError, Plane
from interlock.codec import digest
from interlock.lifecycle.records import State
from interlock.tables import Key, sharing_rows
from interlock.wording import listing
from interlock_agents.reminders import failure_stands
from interlock_agents.status.agents import (
    Reading,
    Stored,
    activity_of,
    from_record,
    request_of,
    stored_agents,
)
from interlock_agents.status.brief import named_in_brief
from interlock_agents.status.memo import Memo
from interlock_agents.status.questions import open_questions
from interlock_agents.status.report import AgentWork, FileWork, Overlap, Status
from interlock_agents.status.worktrees import Worktrees
from interlock_git.text import is_binary, line_changes
from interlock_land.approval.approvals import how_to_approve
from interlock_land.approval.changes import OwnChanges
from interlock_merge.results import Tier
from interlock_work import messages
from interlock_work.agents import current_agent, landing_order, reachable
from interlock_work.conflict_search import Merges
from interlock_work.footprints import MOST_FILES, FileEdit, own_edits, own_footprint
from interlock_work.obstacle_kinds import Kind, Obstacle
from interlock_work.obstacles import obstacles
from interlock_work.tables import Activity, Footprint
from interlock_work.work import Work

MOST_OVERLAPS = 200
CROWD = 12  # agents

Group = tuple[str, ...]
_NOT_FINISHED = (Activity.WORKING, Activity.NEEDS_INPUT, Activity.REVERTED)


class _RememberedMerges(Merges):
    """The same merges, with their answers kept from one status to the next."""

    def __init__(self, plane: Plane, memo: Memo, tip: str) -> None:
        super().__init__(plane, tip)
        self._memo = memo
        self._key = cache(lambda w: digest([w.name, w.bases, w.files, sorted(w.unadmitted), w.agent.target]))

    def conflicts(self, work: Work, others: Sequence[Work]) -> list[Obstacle]:
        if not others and work.bases.merge_base == self.tip:
            return []
        question = ("conflicts", self.tip, *map(self._key, (work, *others)))
        return self._memo.recall(list[Obstacle], question, partial(super().conflicts, work, others))

    def tiers(self, before: Sequence[Work], work: Work) -> dict[str, Tier]:
        """Of the files whose merge is not certain."""

        def merge() -> dict[str, Tier]:
            merged = self.merge(tuple(before), work, False)
            return {each.path: Tier.TRIAL for each in merged.trials} | {
                c.path: Tier.CONFLICT for c in merged.conflicts
            }

        return self._memo.recall(
            dict[str, Tier], ("tiers", self.tip, *map(self._key, (work, *before))), merge
        )


def _count_lines(edits: Sequence[FileEdit]) -> tuple[int, int]:
    """Added and removed."""
    texts = ([text or b"" for text in edit.texts()] for edit in edits)
    hunks = [
        hunk
        for old, new in texts
        if not (is_binary(old) or is_binary(new))
        for hunk in line_changes(old, new)
    ]
    return sum(hunk[3] for hunk in hunks), sum(hunk[1] for hunk in hunks)


class _Forecast:
    """Puts the agents of one target to `obstacles`, each after those that can land before it."""

    def __init__(
        self, plane: Plane, memo: Memo, stored: Mapping[str, Stored], read: Mapping[str, Reading]
    ) -> None:
        self.memo, self.stored, self.read = memo, stored, read
        self.merges = cache(partial(_RememberedMerges, plane, memo))
        self.works = {name: each.work for name, each in read.items() if each.work}
        self.footprints = {name: self._footprints(work) for name, work in self.works.items()}
        self.holds = {
            n: self.works[n].bases.holds if n in self.works else s.agent.holds for n, s in stored.items()
        }
        self.placed = {name for name in self.works if stored[name].report.state != State.RELEASED}
        self.unadmitted = {name: self._unadmitted(work) for name, work in self.works.items()}
        self._large = {each for each in self.placed if len(self.footprints[each]) == MOST_FILES}
        self._index: dict[Key, set[str]] = {}
        for name in self.placed:
            terms = (term for each in self.footprints[name] for term in each.terms())
            for term in (*terms, *(("path", path) for path in self.works[name].files)):
                self._index.setdefault(term, set()).add(name)
        self.order: list[Group] = []
        self.before: dict[str, list[Work]] = {}  # by agent that can land, those it was merged after
        self.found: dict[str, list[Obstacle]] = {}
        self.reasons: dict[str, str] = {}
        self.asked: dict[str, dict[str, str]] = {}  # by agent and reason, why it needs approval
        self._line_up()
        self._tiers = cache(
            lambda n: self.merges(self.works[n].bases.tip).tiers(self.before[n], self.works[n])
        )

    def _footprints(self, work: Work) -> list[Footprint]:
        known = {
            (f.path, f.old, f.new): f for f in self.stored[work.name].footprints if f.symbols is not None
        }
        return [
            known.get(key)
            or self.memo.recall(Footprint, ("footprint", *key), partial(own_footprint, work, edit))
            for edit in own_edits(work)[:MOST_FILES]
            for key in [(edit.path, edit.old, edit.new)]
        ]

    def _unadmitted(self, work: Work) -> frozenset[str]:
        """The files that no hook has admitted as they are now."""
        recorded = self.stored[work.name].recorded
        rows = recorded.versions if recorded and not recorded.dormant else {}
        return frozenset(
            p for p, e in work.files.items() if p not in rows or rows[p].problem or rows[p].seen != e
        )

    def _met(self, name: str) -> set[str]:
        """Those whose work may conflict with this agent's. Work too large to index may meet anyone's."""
        terms = [term for each in self.footprints[name] for term in each.opposing_terms()]
        terms += [("path", path) for path in self.works[name].files]
        if name in self._large:
            return self.placed - {name}
        return self._large.union(*(self._index.get(term, ()) for term in terms)) - {name}

    def _line_up(self) -> None:
        """Admitted work goes first, since `land` lets nothing that conflicts with it go ahead."""
        with_work = (
            n for n, each in self.read.items() if each.error or (each.work and each.work.own_files())
        )
        needed = {each for name in with_work for each in reachable(self.holds, name)} & self.stored.keys()
        names = [
            name
            for name in self.stored
            if name in needed and self.stored[name].report.state != State.RELEASED
        ]
        names.sort(key=lambda name: bool(self.unadmitted.get(name) or self.stored[name].must_fix))
        for group in landing_order(names, self.holds):
            reasons = {name: self._reason(name, group) for name in group}
            if stuck := [name for name in group if reasons[name]]:
                self.reasons |= {n: reasons[n] or f"it lands together with {listing(stuck)}" for n in group}
                self.before = {name: works for name, works in self.before.items() if name not in group}
            else:
                self.order.append(group)

    def _others(self, name: str, group: Group) -> list[Work]:
        stored, met = self.stored[name], self._met(name)
        ahead = {each for earlier in (*self.order, group) for each in earlier}
        names = met & ahead
        if self.unadmitted[name] or stored.must_fix:  # it may not go ahead of admitted work either
            names |= {each for each in met if name not in self.stored[each].must_fix}
        names = {each for start in (name, *names) for each in reachable(self.holds, start)} & self.placed - {
            name
        }
        return [
            work
            if each in ahead or not self.unadmitted[each]
            else attrs.evolve(work, unadmitted=self.unadmitted[each])
            for each, work in self.works.items()
            if each in names
        ]

    def _reason(self, name: str, group: Group) -> str:
        stored, reading, work = self.stored[name], self.read[name], self.works.get(name)
        if reading.error or stored.report.state == State.STALE or work is None:
            return reading.error or ("its intent is stale" if stored.report.state == State.STALE else "")
        others = self.before[name] = self._others(name, group)
        try:
            self.found[name] = found = obstacles(work, others, merges=self.merges(work.bases.tip))
        except InterlockError as error:
            return error.explained
        if found:
            return messages.explain(found, work.agent.target)
        ahead = {each for earlier in (*self.order, group) for each in earlier}
        if waiting := [producer for producer in work.bases.holds if producer not in ahead]:
            return self._waiting(waiting)
        test = stored.last_test
        if test and failure_stands(test, reading.tree, self.works):
            return f"it has not changed since it failed to land: {test.reason}"
        self.asked[name] = asked = open_questions(self.memo, work)
        return f"{'; '.join(asked.values())}. {how_to_approve(name)}" if asked else ""

    def _waiting(self, names: Sequence[str]) -> str:
        gone = [n for n in names if n not in self.stored or self.stored[n].report.state == State.RELEASED]
        if not gone:
            return f"it waits for {listing(names)}"
        command = messages.sync_command(gone, flag="--without")
        return f"it holds the abandoned work of {listing(gone)}. Run `{command}`."

    def report(self, name: str) -> AgentWork:
        stored, reading, work = self.stored[name], self.read[name], self.works.get(name)
        activity, since = activity_of(stored, reading)
        test = stored.last_test
        report = attrs.evolve(
            stored.report,
            activity=activity,
            activity_since=since,
            pull_request=request_of(stored, reading),
            last_test=test.result if test else "",
            edited_since_test=bool(test and reading.tree and test.tree != reading.tree),
            can_land=any(name in group for group in self.order),
            obstacle=self.reasons.get(name, reading.error),
            needs_approval=tuple(self.asked.get(name, ())),
            questions=self.asked.get(name, {}),
        )
        if work is None:
            return report
        edits, symbols = own_edits(work), {each.path: each.symbols or () for each in self.footprints[name]}
        why: dict[str, list[Obstacle]] = {}
        for each in (o for o in self.found.get(name, ()) if o.kind not in (Kind.MARKERS, Kind.CROSS_FILE)):
            why.setdefault(each.path, []).append(each)
        problems = {path: messages.explain(found, report.target) for path, found in why.items()}
        files = (
            FileWork(e.path, e.whole("").kind, symbols.get(e.path, ()), problems.get(e.path, ""))
            for e in edits
        )
        tip, base = work.bases.tip, work.bases.merge_base
        question = ("lines", [(edit.old, edit.new) for edit in edits])
        added, removed = self.memo.recall(tuple[int, int], question, partial(_count_lines, edits))
        return attrs.evolve(
            report,
            files=tuple(sorted(files, key=lambda file: file.path)),
            content=OwnChanges.of_work(work).content if edits else "",
            lines_added=added,
            lines_removed=removed,
            holds=tuple(sorted(work.bases.holds)),
            behind=tip != base and work.repo.tree(tip) != work.repo.tree(base),
            reverted_by=work.bases.reverted_by if edits else "",
        )

    def surely_merge(self, one: str, other: str, path: str) -> bool:
        """Whether both can land, and the later one's file was certain to merge with all before it."""
        for first, last in ((one, other), (other, one)):
            if first in self.before and self.works[first] in self.before.get(last, ()):
                return path not in self._tiers(last)
        return False

    def tier(self, one: str, other: str, path: str) -> Tier:
        for name, rival in ((one, other), (other, one)):
            if any(
                o.path == path and rival in o.rivals and o.kind is Kind.CONFLICT
                for o in self.found.get(name, ())
            ):
                return Tier.CONFLICT
        first, last = sorted((one, other), key=lambda name: len(reachable(self.holds, name)))
        names = sorted(
            reachable(self.holds, first) & self.placed - {last}, key=lambda n: len(reachable(self.holds, n))
        )
        work = self.works[last]
        return self.merges(work.bases.tip).tiers([self.works[n] for n in names], work).get(path, Tier.CERTAIN)


def _overlaps(
    forecasts: Mapping[str, _Forecast], agents: Sequence[AgentWork], caller: str | None
) -> tuple[tuple[Overlap, ...], int]:
    """The caller's and the likeliest to matter, and how many more there are."""
    sharing: dict[tuple[str, str], dict[str, frozenset[str]]] = {}
    for agent in (agent for agent in agents if agent.state != State.RELEASED):
        for file in agent.files:
            sharing.setdefault((agent.target, file.path), {})[agent.name] = frozenset(file.symbols)

    def pairs() -> Iterator[tuple[bool, bool, bool, str, tuple[str, str], str, frozenset[str]]]:
        for (target, path), symbols in sharing.items():
            for names in combinations(symbols, 2):
                shared, certain = (
                    symbols[names[0]] & symbols[names[1]],
                    forecasts[target].surely_merge(*names, path),
                )
                yield caller not in names, certain, not shared, path, names, target, shared

    found = [
        Overlap(
            names,
            path,
            tuple(sorted(shared)),
            Tier.CERTAIN if certain else forecasts[target].tier(*names, path),
        )
        for _, certain, _, path, names, target, shared in heapq.nsmallest(MOST_OVERLAPS, pairs())
    ]
    return tuple(found), sum(comb(len(names), 2) for names in sharing.values()) - len(found)


def _next(agents: Sequence[AgentWork], order: Sequence[Group], cut_short: Sequence[str]) -> tuple[str, ...]:
    """Those that can land and have finished, as have all their producers. A request lands on its forge."""
    holds = {agent.name: agent.holds for agent in agents}
    unfinished = {agent.name for agent in agents if agent.activity in _NOT_FINISHED or agent.pull_request}
    unfinished.update(cut_short)
    return tuple(name for group in order for name in group if unfinished.isdisjoint(reachable(holds, name)))


def _status(
    plane: Plane, memo: Memo, stored: Sequence[Stored], read: Mapping[str, Reading], caller: str | None
) -> Status:
    forecasts = {}
    for target in dict.fromkeys(each.agent.target for each in stored):
        members = {s.agent.name: s for s in stored if s.agent.target == target and s.agent.name in read}
        forecasts[target] = _Forecast(plane, memo, members, {name: read[name] for name in members})
    agents = [
        forecasts[s.agent.target].report(s.agent.name) if s.agent.name in read else s.report for s in stored
    ]
    order = tuple(group for forecast in forecasts.values() for group in forecast.order)
    overlaps, more = _overlaps(forecasts, agents, caller)
    unfinished = tuple(s.agent.name for s in stored if s.turn and s.turn.unfinished and not s.mark)
    status = Status(tuple(agents), overlaps, order, next=_next(agents, order, unfinished), more_overlaps=more)
    return attrs.evolve(status, no_test_command=plane.settings.test is None, unfinished=unfinished)


@sharing_rows()
def overview(
    plane: Plane, *, everyone: bool = False, brief: bool = False, worktrees: Worktrees | None = None
) -> Status:
    """In a crowd, one that is to be `brief` goes by the hooks' record for the agents that it won't name."""
    caller = agent.name if (agent := current_agent(plane)) else None
    if plane.repository is None or not (stored := stored_agents(plane, caller, everyone=everyone)):
        return Status((), (), ())
    memo, worktrees = Memo(plane), worktrees or Worktrees()
    wanted = {each.agent.name: each for each in stored if not each.report.unread}
    unread = {name for name, each in wanted.items() if each.report.local}
    crowded = brief and len(unread) > CROWD
    due = {name for name in unread if not (crowded and wanted[name].recorded) or name == caller}
    read = {name: from_record(plane, each) for name, each in wanted.items() if name not in due}
    while True:
        read |= worktrees.read(plane, [wanted[name] for name in sorted(due)])
        status, unread = _status(plane, memo, stored, read, caller), unread - due
        if not (due := unread and unread & named_in_brief(status, caller)):
            memo.save()
            return status

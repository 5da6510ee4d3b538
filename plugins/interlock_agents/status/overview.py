"""All agents together: who can land in which order, and where their work meets."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from math import comb

import attrs

from interlock import Plane
from interlock.records import State
from interlock_agents.state.enrolment import current_intent
from interlock_agents.state.news import listing
from interlock_agents.state.work import Unreadable
from interlock_agents.status.forecast import Forecast
from interlock_agents.status.memo import Memo
from interlock_agents.status.report import AgentWork, Overlap, Status
from interlock_agents.status.roll import Member, call_roll
from interlock_agents.status.sighting import Seen, Sighter
from interlock_agents.status.trials import between
from interlock_agents.status.worktrees import Worktrees
from interlock_land.ordering import in_order, reachable
from interlock_merge.results import Tier

MOST_OVERLAPS = 200

Group = tuple[str, ...]


def _see(plane: Plane, memo: Memo, members: Sequence[Member], worktrees: Worktrees) -> dict[str, Seen]:
    sighter, wanted = Sighter(plane, memo), [member for member in members if not member.report.unread]
    seen = {member.agent.name: Seen(member.report, member.ledger) for member in members}
    for member, reading in worktrees.read([member for member in wanted if member.report.local]):
        seen[member.agent.name] = sighter.see(member, reading)
    return seen | {m.agent.name: sighter.see(m, None) for m in wanted if not m.report.local}


def _line_up(seen: Mapping[str, Seen], forecast: Forecast) -> tuple[tuple[AgentWork, ...], tuple[Group, ...]]:
    needs = {name: set(each.report.holds) for name, each in seen.items()}
    needed = {producer for name in seen if seen[name].report.files for producer in reachable(needs, name)}
    candidates = [name for name in seen if name in needed and seen[name].report.state != State.RELEASED]
    reports, order = {name: each.report for name, each in seen.items()}, []
    for group in in_order(candidates, needs, dict.fromkeys(candidates, ())):
        found = {name: forecast.obstacle(name, group) for name in group}
        if stuck := [name for name in group if found[name]]:
            together = f"it lands together with {listing(stuck)}"
            reports |= {name: attrs.evolve(reports[name], obstacle=found[name] or together) for name in group}
            continue
        order.append(group)
        for name in group:
            forecast.lands(name)
            files = tuple(attrs.evolve(file, unadmitted="") for file in reports[name].files)
            reports[name] = attrs.evolve(reports[name], can_land=True, files=files)
    return tuple(reports.values()), tuple(order)


def _overlaps(forecast: Forecast, caller: str | None) -> tuple[tuple[Overlap, ...], int]:
    """The caller's and the likeliest to matter, and how many more there are."""
    sharing: dict[tuple[str, str], dict[str, frozenset[str]]] = {}
    for name, each in forecast.seen.items():
        for file in each.report.files if each.work and each.report.state != State.RELEASED else ():
            sharing.setdefault((each.report.target, file.path), {})[name] = frozenset(file.symbols)

    def pairs() -> Iterator[tuple[bool, bool, bool, str, tuple[str, str], frozenset[str]]]:
        for (_, path), symbols in sharing.items():
            for names in combinations(symbols, 2):
                shared = symbols[names[0]] & symbols[names[1]]
                yield (
                    caller not in names,
                    forecast.surely_merge(*names, path),
                    not shared,
                    path,
                    names,
                    shared,
                )

    found = []
    for _, certain, _, path, names, shared in heapq.nsmallest(MOST_OVERLAPS, pairs()):
        with suppress(Unreadable):
            tier = Tier.CERTAIN if certain else _tier(forecast, *names, path)
            found.append(Overlap(names, path, tuple(sorted(shared)), tier))
    return tuple(found), sum(comb(len(names), 2) for names in sharing.values()) - len(found)


def _tier(forecast: Forecast, one: str, other: str, path: str) -> Tier:
    outcome = between(forecast.memo, forecast.seen[one], forecast.seen[other], path)
    explained = outcome.whole_tree and forecast.rehearse(forecast.seen[other], one) == ""
    return outcome.otherwise if explained else outcome.tier


def overview(plane: Plane, *, everyone: bool = False, worktrees: Worktrees | None = None) -> Status:
    caller = current_intent(plane)
    if plane.repository is None or not (members := call_roll(plane, caller, everyone=everyone)):
        return Status((), (), ())
    memo = Memo(plane)
    forecast = Forecast(seen := _see(plane, memo, members, worktrees or Worktrees()), memo)
    agents, order = _line_up(seen, forecast)
    overlaps, more = _overlaps(forecast, caller)
    memo.save()
    return Status(agents, overlaps, order, more_overlaps=more)

"""All agents together: who can land in which order, and where their work meets."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from math import comb

import attrs

from interlock import Plane
from interlock.lifecycle.records import State
from interlock.wording import listing
from interlock_agents.state.enrolment import current_intent
from interlock_agents.state.work import Unreadable
from interlock_agents.status.brief import named_in_brief
from interlock_agents.status.forecast import Forecast
from interlock_agents.status.memo import Memo
from interlock_agents.status.report import AgentWork, Overlap, Status
from interlock_agents.status.roll import call_roll
from interlock_agents.status.sighting import Seen, Sighter
from interlock_agents.status.trials import between
from interlock_agents.status.worktrees import Worktrees
from interlock_land.ordering import in_order, reachable
from interlock_merge.results import Tier

MOST_OVERLAPS = 200
CROWD = 12  # agents

Group = tuple[str, ...]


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
    outcome = between(
        forecast.memo, forecast.seen[one], forecast.seen[other], path, checked=forecast.both_land(one, other)
    )
    explained = outcome.whole_tree and forecast.rehearse(forecast.seen[other], one) == ""
    return outcome.otherwise if explained else outcome.tier


def _conclude(seen: Mapping[str, Seen], memo: Memo, caller: str | None) -> Status:
    forecast = Forecast(seen, memo)
    agents, order = _line_up(seen, forecast)
    overlaps, more = _overlaps(forecast, caller)
    return Status(agents, overlaps, order, more_overlaps=more)


def overview(
    plane: Plane, *, everyone: bool = False, brief: bool = False, worktrees: Worktrees | None = None
) -> Status:
    """In a crowd, one that is to be `brief` goes by the hooks' record for the agents that it won't name."""
    caller = current_intent(plane)
    if plane.repository is None or not (members := call_roll(plane, caller, everyone=everyone)):
        return Status((), (), ())
    sighter, worktrees = Sighter(plane, memo := Memo(plane)), worktrees or Worktrees()
    seen = {member.agent.name: Seen(member.report, member.ledger) for member in members}
    wanted = {member.agent.name: member for member in members if not member.report.unread}
    unseen = {name for name, member in wanted.items() if member.report.local}
    crowded = brief and len(unseen) > CROWD
    due = {name for name in unseen if not (crowded and wanted[name].on_record) or name == caller}
    seen |= {name: sighter.see(member, None) for name, member in wanted.items() if name not in due}
    while True:
        for member, reading in worktrees.read([wanted[name] for name in sorted(due)]):
            seen[member.agent.name] = sighter.see(member, reading)
        status, unseen = _conclude(seen, memo, caller), unseen - due
        if not (due := unseen and unseen & named_in_brief(status, caller)):
            memo.save()
            return status

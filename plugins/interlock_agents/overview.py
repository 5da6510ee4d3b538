"""Everyone's unlanded work at a glance, read from the worktrees themselves. Nothing is judged or recorded."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import combinations

import attrs

from interlock import Plane
from interlock.records import State
from interlock_agents.forecast import Forecast
from interlock_agents.merging.one_file import add, fold_of
from interlock_agents.sighting import AgentWork, FileWork, Seen, see
from interlock_agents.state.news import listing
from interlock_agents.state.work import Unreadable
from interlock_land.agents import AGENTS
from interlock_land.ordering import in_order, reachable
from interlock_merge.results import Tier

MOST_PAIRS = 200  # merges tried for the meetings, in all


@attrs.frozen
class Overlap:
    agents: tuple[str, str]
    path: str
    symbols: tuple[str, ...]  # those that both change
    tier: Tier


@attrs.frozen
class Overview:
    agents: tuple[AgentWork, ...]
    overlaps: tuple[Overlap, ...]
    order: tuple[tuple[str, ...], ...]  # those that can land, in order; several together are a ring


def _overlaps(seen: Mapping[str, Seen], forecast: Forecast) -> Iterator[Overlap]:
    by_path: dict[tuple[str, str], list[tuple[Seen, FileWork]]] = {}
    for each in (each for each in seen.values() if each.work and each.report.state != State.RELEASED):
        for file in each.report.files:
            by_path.setdefault((each.report.target, file.path), []).append((each, file))
    pairs = [(path, *pair) for (_, path), found in by_path.items() for pair in combinations(found, 2)]
    pairs.sort(key=lambda pair: set(pair[1][1].symbols).isdisjoint(pair[2][1].symbols))
    for path, (one, mine), (other, theirs) in pairs[:MOST_PAIRS]:
        assert one.work
        with suppress(Unreadable):
            alone = attrs.evolve(one.work.watch.standing, tip=one.work.standing.ground)
            work = attrs.evolve(one.work, watch=attrs.evolve(one.work.watch, standing=alone))
            fold = add(work, path, fold_of(work, path, [one.side(path)]), other.side(path))
            tier = fold.tier
            if fold.whole_tree and forecast.rehearse(other, one.report.name) == "":  # a rename, say
                tier = Tier.worst(place.tier for place in fold.places if place.tier is not Tier.CONFLICT)
            shared = tuple(sorted(set(mine.symbols).intersection(theirs.symbols)))
            yield Overlap((one.report.name, other.report.name), path, shared, tier)


def overview(plane: Plane) -> Overview:
    with plane.read() as tx:
        agents = AGENTS.scan(tx)
    with ThreadPoolExecutor(4) as pool:
        seen = {each.report.name: each for each in pool.map(lambda agent: see(plane, agent), agents)}
    needs = {name: set(each.report.holds) for name, each in seen.items()}
    needed = {producer for name in seen if seen[name].report.files for producer in reachable(needs, name)}
    candidates = [name for name in seen if name in needed and seen[name].report.state != State.RELEASED]
    reports = {name: each.report for name, each in seen.items()}
    forecast, order = Forecast(seen), []
    for group in in_order(candidates, needs, dict.fromkeys(candidates, ())):
        found = {name: forecast.obstacle(name, group) for name in group}
        stuck = [name for name in group if found[name]]
        for name in group:
            why = found[name] or (f"it lands together with {listing(stuck)}" if stuck else "")
            reports[name] = attrs.evolve(reports[name], can_land=not why, obstacle=why)
        if not stuck:
            order.append(group)
            for name in group:
                forecast.lands(name)
                files = tuple(attrs.evolve(file, unadmitted="") for file in reports[name].files)
                reports[name] = attrs.evolve(reports[name], files=files)
    return Overview(tuple(reports.values()), tuple(_overlaps(seen, forecast)), tuple(order))

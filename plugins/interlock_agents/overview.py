"""Everyone's unlanded work at a glance, read from the worktrees themselves. Nothing is judged or recorded."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import combinations

import attrs

from interlock import InterlockError, Plane
from interlock.records import State, find
from interlock_agents import exchange
from interlock_agents.folding import Side, add, fold_of, obstacles
from interlock_agents.ledger import VERSIONS, WATCHES, Version, task_of
from interlock_agents.meetings import symbols_changed
from interlock_agents.survey import glance
from interlock_agents.wording import listing
from interlock_agents.work import Unreadable, Work
from interlock_git import quick
from interlock_git.repo import repo_of
from interlock_git.snapshots import worktree_tree
from interlock_git.trees import Entry, diff
from interlock_land.agents import AGENTS, Agent, is_local, worktree_of
from interlock_land.markers import marked_conflicts
from interlock_land.ordering import in_order, reachable
from interlock_merge.results import Tier

MOST_OUTLINED = 50  # files of one agent whose symbols are named
MOST_PAIRS = 200  # merges tried for the meetings, in all


@attrs.frozen
class FileWork:
    path: str
    kind: str  # added, modified or deleted
    symbols: tuple[str, ...] = ()
    unadmitted: str = ""  # why, if it is


@attrs.frozen
class AgentWork:
    name: str
    task: str
    worktree: str
    branch: str | None
    target: str
    state: str  # its intent's
    lease_expires_at: str | None
    scope: tuple[str, ...]  # what it has reserved; empty for an open intent
    local: bool  # False if it works on another host
    files: tuple[FileWork, ...] = ()  # its own unlanded changes
    holds: tuple[str, ...] = ()  # the producers that it lands after or with
    behind: bool = False  # the target has commits that its files lack
    can_land: bool = False
    obstacle: str = ""  # why not, if it has work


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


@attrs.frozen
class _Seen:
    report: AgentWork
    work: Work | None = None
    files: Mapping[str, Entry | None] = attrs.Factory(dict)  # all that differ from its ground

    def side(self, path: str) -> Side:
        assert self.work
        standing = self.work.standing
        base = self.work.entry(standing.ground, path)
        parents = () if standing.parents == (standing.ground,) else standing.parents
        return Side(self.report.name, base, self.files.get(path, base), parents)


def _from_afar(
    plane: Plane, agent: Agent, rows: Sequence[Version]
) -> tuple[Work | None, dict[str, Entry | None]]:
    repo = repo_of(plane)
    with plane.read() as tx:
        watch, record = WATCHES.get(tx, agent.name), find(tx, agent.name)
    files = {row.path: exchange.local_entry(plane, repo, row, row.seen) for row in rows}
    if watch is None or record is None:
        return None, files
    standing = attrs.evolve(watch.standing, tip=exchange.target_tip(plane, repo, agent.target))
    here = all(quick.has_object(repo, c) for c in (standing.ground, standing.foundation, *standing.parents))
    return Work(plane, repo, agent, record, attrs.evolve(watch, standing=standing)) if here else None, files


def _see(plane: Plane, agent: Agent) -> _Seen:
    with plane.read() as tx:
        record, rows, task = find(tx, agent.name), VERSIONS.scan(tx, agent.name), task_of(tx, agent)
    report = AgentWork(
        agent.name,
        task,
        agent.worktree,
        agent.branch,
        agent.target,
        record.state if record else "unknown",
        record.lease_expires_at if record else None,
        tuple(
            op.resource.identifier for op in (record.payload_json.operations if record else ()) if op.writes
        ),
        is_local(repo_of(plane), agent),
        holds=tuple(sorted(agent.holds)),
    )
    try:
        if report.local:
            worktree = worktree_of(agent)
            work: Work | None = (own := glance(plane.at(worktree.root), worktree, agent))
            tree = worktree_tree(worktree, strict=False)
            starts = dict.fromkeys((own.standing.ground, own.standing.foundation))
            files = {delta.path: delta.new for start in starts for delta in diff(worktree, start, tree)}
        else:
            work, files = _from_afar(plane, agent, rows)
    except InterlockError as error:
        return _Seen(attrs.evolve(report, obstacle=error.message))
    listed = tuple(_listed(work, files, {row.path: row for row in rows}))
    behind = bool(work and work.repo.tree(work.standing.tip) != work.repo.tree(work.standing.ground))
    return _Seen(attrs.evolve(report, files=listed, behind=behind), work, files)


def _listed(
    work: Work | None, files: Mapping[str, Entry | None], rows: Mapping[str, Version]
) -> Iterator[FileWork]:
    for number, (path, new) in enumerate(sorted(files.items())):
        old = work.entry(work.standing.foundation, path) if work else rows[path].base
        if old != new:
            symbols = symbols_changed(work, path, old, new) if work and number < MOST_OUTLINED else ()
            problem = rows[path].problem if path in rows and rows[path].seen == new else ""
            kind = "added" if old is None else "deleted" if new is None else "modified"
            yield FileWork(path, kind, tuple(sorted(symbols)), problem)


def _overlaps(seen: Mapping[str, _Seen]) -> Iterator[Overlap]:
    by_path: dict[tuple[str, str], list[tuple[_Seen, FileWork]]] = {}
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
            tier = add(work, path, fold_of(work, path, [one.side(path)]), other.side(path)).tier
            shared = tuple(sorted(set(mine.symbols).intersection(theirs.symbols)))
            yield Overlap((one.report.name, other.report.name), path, shared, tier)


def _marked(each: _Seen) -> list[str]:
    def grew(work: Work, path: str) -> bool:
        old = work.entry(work.standing.foundation, path)
        with suppress(Unreadable):
            return marked_conflicts(work.read(each.files[path]) or b"") > marked_conflicts(
                work.read(old) or b""
            )
        return False

    return [
        file.path for file in each.report.files[:MOST_OUTLINED] if each.work and grew(each.work, file.path)
    ]


def _obstacle(each: _Seen, before: Sequence[_Seen], waiting: Sequence[str]) -> str:
    report, work = each.report, each.work
    if report.obstacle or report.state == State.STALE:
        return report.obstacle or "its intent is stale"
    if problem := next((file.unadmitted for file in report.files if file.unadmitted), ""):
        return problem
    if marked := _marked(each):
        return f"it has conflict markers in {listing(marked)}"
    if waiting:
        return f"it waits for {listing(waiting)}"
    for path in each.files if work else ():
        assert work
        rivals = [o for o in before if o.work and o.report.target == report.target and path in o.files]
        with suppress(Unreadable):
            fold = add(
                work, path, fold_of(work, path, [other.side(path) for other in rivals]), each.side(path)
            )
            if (blocked := obstacles(work.plane, fold.places)) and not fold.whole_tree:
                return f"{path}: {blocked[0].reason}"
    return ""


def overview(plane: Plane) -> Overview:
    with plane.read() as tx:
        agents = AGENTS.scan(tx)
    with ThreadPoolExecutor(4) as pool:
        seen = {each.report.name: each for each in pool.map(lambda agent: _see(plane, agent), agents)}
    needs = {name: set(each.report.holds) for name, each in seen.items()}
    needed = {producer for name in seen if seen[name].report.files for producer in reachable(needs, name)}
    candidates = [name for name in seen if name in needed and seen[name].report.state != State.RELEASED]
    reports = {name: each.report for name, each in seen.items()}
    landing: list[_Seen] = []
    order = []
    for group in in_order(candidates, needs, dict.fromkeys(candidates, ())):
        ahead = {*group, *(each.report.name for each in landing)}
        found = {name: _obstacle(seen[name], landing, sorted(needs[name] - ahead)) for name in group}
        stuck = [name for name in group if found[name]]
        for name in group:
            why = found[name] or (f"it lands together with {listing(stuck)}" if stuck else "")
            reports[name] = attrs.evolve(reports[name], can_land=not why, obstacle=why)
        if not stuck:
            order.append(group)
            landing += [seen[name] for name in group]
    return Overview(tuple(reports.values()), tuple(_overlaps(seen)), tuple(order))

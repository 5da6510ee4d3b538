"""Everyone's versions of some files, read at one moment."""

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

import attrs

from interlock.store import Tx
from interlock.tables import Query, starting
from interlock_agents.merging.one_file import Side
from interlock_agents.state import other_hosts
from interlock_agents.state.tables import VERSIONS, WATCHES, Version, Watch
from interlock_agents.state.work import Moved, Work, live_among, producers
from interlock_git.files import disk_entry
from interlock_git.repo import Repo, discover
from interlock_git.trees import Entry
from interlock_land.agents import inherited
from interlock_land.ordering import reachable


@attrs.frozen
class Party:
    """Another live agent with the same target."""

    watch: Watch
    parents: tuple[str, ...]
    needs: frozenset[str]  # all whose work it holds

    @property
    def name(self) -> str:
        return self.watch.agent


@attrs.frozen
class Scene:
    work: Work
    queries: dict[str, list[Query]]
    rows: dict[str, list[Version]]  # by path, every version that bears on it
    parties: dict[str, Party]
    lapsed: frozenset[str]
    needs: frozenset[str]
    now: float

    def own(self, path: str) -> Version | None:
        return next((v for v in self.rows[path] if (v.agent, v.path) == (self.work.name, path)), None)

    def others(self, path: str) -> list[Version]:
        return [row for row in self.rows[path] if row.agent in self.parties and not row.problem]

    @cached_property
    def linked(self) -> frozenset[str]:
        """Those who hold the work of others, or whose work somebody here holds."""
        return self.needs.union(
            *({name, *party.needs} for name, party in self.parties.items() if party.needs)
        )

    def yields(self, name: str) -> bool:
        """Whether an agent builds on this one's work, and not the other way round too."""
        return self.work.name in self.parties[name].needs and name not in self.needs

    def before(self, name: str) -> set[str]:
        """Those who are sure to land before an agent. In a ring, anyone may come first."""
        needs = self.parties[name].needs if name in self.parties else self.needs
        return {each for each in needs if each in self.parties and name not in self.parties[each].needs}

    def sides(self, path: str, *, pending: bool) -> list[Side]:
        """The admitted versions, producers first."""
        rows = {row.agent: row for row in self.rows[path] if row.path == path}
        names = {row.agent for row in self.others(path) if row.path == path}
        # A producer with no version has taken back whatever its dependants hold of this file.
        held = self.needs.union(*(self.parties[name].needs for name in names))
        names |= {name for name in held if name in self.parties and name not in rows}
        order = sorted(
            names, key=lambda n: (len(self.parties[n].needs), rows[n].since if n in rows else 0, n)
        )
        ends = {n: (rows[n].base, self.entry_of(rows[n], pending=pending)) for n in order if n in rows}
        wanted = list({entry.oid for pair in ends.values() for entry in pair if entry})
        found = self.work.repo.objects(wanted, contents=False)
        lacking = {oid for oid, item in zip(wanted, found, strict=True) if item is None}
        sides: list[Side] = []
        for party in map(self.parties.__getitem__, order):
            if party.name not in rows:
                sides += self._taken_back(party, path)
                continue
            base, entry = ends[party.name]
            if any(end and end.oid in lacking for end in (base, entry)):
                base, entry = self._brought(party, rows[party.name], entry)
            sides.append(Side(party.name, base, entry, self._history(party)))
        return sides

    def _history(self, party: Party) -> tuple[str, ...]:
        if party.parents == (party.watch.standing.ground,):
            return ()
        return other_hosts.reachable_parents(self.work, party.watch, party.parents)

    def _taken_back(self, party: Party, path: str) -> list[Side]:
        work, ground, parents = self.work, party.watch.standing.ground, self._history(party)
        if not (parents and work.repo.has_object(ground)):
            return []
        return [Side(party.name, work.entry(ground, path), work.entry(ground, path), parents)]

    def _brought(self, party: Party, row: Version, entry: Entry | None) -> tuple[Entry | None, Entry | None]:
        """A version's two ends, where this clone lacks a blob: it is another host's, or git has pruned it."""
        work = self.work
        base, entry = (other_hosts.local_entry(work.plane, work.repo, row, end) for end in (row.base, entry))
        worktree = local_worktree(work, party.watch)
        if entry and worktree and not work.repo.has_object(entry.oid):
            return base, disk_entry(worktree, row.path, entry)
        return base, entry

    def entry_of(self, row: Version, *, pending: bool) -> Entry | None:
        if row.pending is None:
            return row.seen
        if row.pending.until > self.now:
            return row.latest if pending else row.seen
        worktree = local_worktree(self.work, self.parties[row.agent].watch)
        arrived = worktree and disk_entry(worktree, row.path, row.latest) == row.latest
        return row.latest if arrived else row.seen

    def still_holds(self, tx: Tx) -> bool:
        return not live_among(tx, self.lapsed) and _rows(tx, self.queries) == self.rows


def local_worktree(work: Work, watch: Watch) -> Repo | None:
    found = discover(Path(watch.worktree)) if watch.clone == work.watch.clone else None
    return found if found and str(found.root) == watch.worktree else None


def _rows(tx: Tx, queries: dict[str, list[Query]]) -> dict[str, list[Version]]:
    return {
        path: VERSIONS.get_many(tx, sorted({key for _, key in VERSIONS.probe(tx, "path", asked)}))
        for path, asked in queries.items()
    }


def _queries(version: Version) -> list[Query]:
    asked: list[Query] = [(path,) for path in (version.path, version.source) if path]
    if version.base is None:  # a new file can be in the way of a folder, or the reverse
        asked += [(str(folder),) for folder in PurePosixPath(version.path).parents[:-1]]
        asked.append((starting(version.path + "/"),))
    return asked


def parties_of(tx: Tx, work: Work, names: Collection[str]) -> tuple[dict[str, Party], frozenset[str]]:
    """Those of these agents and their producers that count, and all whose work this agent holds."""
    agents = {agent.name: agent for agent in producers(tx, [*names, *work.agent.holds])}
    edges = {name: agent.holds for name, agent in (agents | {work.name: work.agent}).items()}
    parties = {}
    live = live_among(tx, {*names, *agents} - {work.name})
    for watch in WATCHES.get_many(tx, [(name,) for name in sorted(live)]):
        if watch.target == work.agent.target:
            agent, standing = agents.get(watch.agent), watch.standing
            since = [c for c in (inherited(tx, agent) if agent else ()) if c not in standing.inherited]
            needs = frozenset(reachable(edges, watch.agent) - {watch.agent})
            parties[watch.agent] = Party(watch, (*standing.parents, *since), needs)
    return parties, frozenset(reachable(edges, work.name) - {work.name})


def look(work: Work, versions: Iterable[Version]) -> Scene:
    queries = {version.path: _queries(version) for version in versions}
    with work.plane.read() as tx:
        rows = _rows(tx, queries)
        names = {row.agent for found in rows.values() for row in found} - {work.name}
        parties, needs = parties_of(tx, work, names)
        lapsed = frozenset(names - parties.keys() - live_among(tx, names - parties.keys()))
        scene = Scene(work, queries, rows, parties, lapsed, needs, tx.now())
    # Read in this order, work that is landing is either still among the rows or already on the target.
    if other_hosts.target_tip(work.plane, work.repo, work.agent.target) != work.standing.tip:
        raise Moved
    return scene

"""One agent's unlanded work, read from its worktree. Nothing is judged or recorded."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from interlock import InterlockError, Plane
from interlock.records import find
from interlock_agents.merging.one_file import Side
from interlock_agents.merging.rewrites import symbols_changed
from interlock_agents.state import other_hosts
from interlock_agents.state.standing import glance
from interlock_agents.state.tables import VERSIONS, WATCHES, Version, task_of
from interlock_agents.state.work import Work, is_live
from interlock_git import quick
from interlock_git.repo import repo_of
from interlock_git.snapshots import worktree_tree
from interlock_git.trees import Entry, diff
from interlock_land.agents import Agent, is_local, worktree_of

MOST_OUTLINED = 50  # files of one agent whose symbols are named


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
class Seen:
    report: AgentWork
    work: Work | None = None
    files: Mapping[str, Entry | None] = attrs.Factory(dict)  # all that differ from its ground
    tree: str | None = None  # of its files, if they are on this host
    rivals: Mapping[str, Sequence[str]] = attrs.Factory(dict)  # of each unadmitted file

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
    files = {row.path: other_hosts.local_entry(plane, repo, row, row.seen) for row in rows}
    if watch is None or record is None:
        return None, files
    standing = attrs.evolve(watch.standing, tip=other_hosts.target_tip(plane, repo, agent.target))
    here = all(quick.has_object(repo, c) for c in (standing.ground, standing.foundation, *standing.parents))
    return Work(plane, repo, agent, record, attrs.evolve(watch, standing=standing)) if here else None, files


def see(plane: Plane, agent: Agent) -> Seen:
    with plane.read() as tx:
        record, rows, task = find(tx, agent.name), VERSIONS.scan(tx, agent.name), task_of(tx, agent)
        moot = {row.path for row in rows if row.rivals and not any(is_live(tx, n) for n in row.rivals)}
    rows = [attrs.evolve(row, problem="") if row.path in moot else row for row in rows]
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
    tree = None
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
        return Seen(attrs.evolve(report, obstacle=error.message))
    listed = tuple(_listed(work, files, {row.path: row for row in rows}))
    rivals = {row.path: row.rivals for row in rows if row.problem}
    behind = bool(work and work.repo.tree(work.standing.tip) != work.repo.tree(work.standing.ground))
    return Seen(attrs.evolve(report, files=listed, behind=behind), work, files, tree, rivals)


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

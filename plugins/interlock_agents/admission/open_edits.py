"""Giving the kernel agents' unlanded changes as they are on disk, just before it judges a declaration."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs

from interlock import InterlockError, Plane
from interlock.admission.edits import record_edits
from interlock.model import globs
from interlock.model.changes import Change
from interlock.paths import path_key
from interlock.store import Tx
from interlock.tables import Query, starting
from interlock_agents.state import other_hosts
from interlock_agents.state.standing import glance
from interlock_agents.state.tables import VERSIONS, WATCHES, Version, Watch
from interlock_agents.state.work import Unreadable
from interlock_git.files import disk_entry, is_on_disk
from interlock_git.index import Index
from interlock_git.repo import Repo, repo_of
from interlock_git.trees import Entry, diff, entry_at
from interlock_land.agents import AGENTS, Agent, clone_id, inherited, worktree_of


@attrs.frozen
class _Known:
    """What the store says of one agent."""

    agent: Agent
    watch: Watch | None
    inherited: tuple[str, ...]
    rows: Mapping[str, Version]  # those that the declaration covers
    now: float


@attrs.frozen
class _Declaration:
    plane: Plane
    patterns: Sequence[str]
    keys: frozenset[str]
    partly: frozenset[str]  # the keys under which only symbols or regions are claimed

    def covers(self, path: str) -> bool:
        key = path_key(self.plane, path)
        return key in self.keys or any(globs.covers(pattern, key) for pattern in self.keys)

    def known(self, tx: Tx, agent: Agent, paths: Sequence[str]) -> _Known:
        rows = VERSIONS.get_many(tx, [(agent.name, path) for path in paths if self.covers(path)])
        watch, taken = WATCHES.get(tx, agent.name), tuple(inherited(tx, agent))
        return _Known(agent, watch, taken, {row.path: row for row in rows}, tx.now())

    def changes(self, known: _Known) -> list[Change]:
        repo, watch = repo_of(self.plane), known.watch
        if watch and watch.clone != clone_id(repo):
            start = watch.standing.foundation
            other_hosts.require(self.plane, repo, known.agent.target, [start])
            rows = known.rows.values()
            files = {row.path: other_hosts.local_entry(self.plane, repo, row, row.latest) for row in rows}
        else:
            start, files = self._on_disk(known)
        admitted = (path for path in files if not (path in known.rows and known.rows[path].problem))
        found = (self._change(repo, start, path, files[path]) for path in admitted)
        return [change for change in found if change]

    def _on_disk(self, known: _Known) -> tuple[str, dict[str, Entry | None]]:
        worktree = worktree_of(known.agent)
        head = worktree.commit("HEAD")
        start = _foundation(self.plane, worktree, known, head)
        files = {}
        if worktree.ignore_case or not all(_is_untouched(worktree, start, each) for each in self.patterns):
            files = {d.path: d.new for d in diff(worktree, start, head) if self.covers(d.path)}
            for path in filter(self.covers, _touched(worktree, self.patterns)):
                last = files.get(path) or entry_at(worktree, start, path)
                files[path] = disk_entry(worktree, path, last)
        pending = (row for row in known.rows.values() if row.pending and row.pending.until > known.now)
        return start, files | {row.path: row.latest for row in pending}

    def _change(self, repo: Repo, start: str, path: str, new: Entry | None) -> Change | None:
        if (old := entry_at(repo, start, path)) == new:
            return None
        from interlock_agents.merging.rewrites import Rewrite, plain  # most declarations meet no change

        rewrite = Rewrite(self.plane, repo.main, path, start, old, new)
        named = any(globs.covers(key, path_key(self.plane, path)) for key in self.partly)
        return plain(rewrite.exact() if named else rewrite.whole())


def _foundation(plane: Plane, worktree: Repo, known: _Known, head: str) -> str:
    """Where the agent's own changes start. With no unlanded commits, the target's moves cannot alter that."""
    last = known.watch and known.watch.standing
    if last and (last.head, last.inherited, last.parents) == (head, known.inherited, (last.ground,)):
        return last.foundation
    if not known.inherited and head == known.agent.base:
        return head
    return glance(plane, worktree, known.agent).standing.foundation


def _is_untouched(worktree: Repo, start: str, pattern: str) -> bool:
    """Whether a pattern is one file, or none, that is on disk as it is in a commit. It starts no process."""
    if globs.is_glob(pattern):
        return False
    if entry := entry_at(worktree, start, pattern):
        return is_on_disk(worktree, pattern, entry)
    there = worktree.objects([f"{start}:{pattern}"], contents=False) != [None]
    return not (there or os.path.lexists(worktree.root / pattern))


def _touched(worktree: Repo, patterns: Sequence[str]) -> set[str]:
    """The files that differ from HEAD, looking only where the patterns can reach."""
    places = {os.path.dirname(globs.literal_prefix(p)) or "." if globs.is_glob(p) else p for p in patterns}
    where = places if len(places) < 100 and not worktree.ignore_case else ()
    with Index(worktree).private() as index:
        status = index.status("--porcelain", "--no-renames", "-uall", "--", *where)
    return {line[3:] for line in status if not line.endswith("/")}


def refresh_edits(
    plane: Plane, intent_ids: Sequence[str], patterns: Sequence[str], partly: Sequence[str]
) -> None:
    """Give the kernel these agents' changes under some patterns."""
    if plane.repository is None:
        return
    keys, parts = (frozenset(path_key(plane, each) for each in group) for group in (patterns, partly))
    declaration = _Declaration(plane, patterns, keys, parts)
    with plane.read() as tx:
        paths: dict[object, list[str]] = {}
        for _, (name, path) in VERSIONS.probe(tx, "path", _queries(plane, patterns)):
            paths.setdefault(name, []).append(str(path))
        agents = AGENTS.get_many(tx, [(name,) for name in intent_ids])
        everyone = [declaration.known(tx, agent, paths.get(agent.name, ())) for agent in agents]
    found = {}
    for known in everyone:
        with suppress(InterlockError, Unreadable):  # its worktree is gone, or out of reach: the record stands
            found[known.agent.name] = declaration.changes(known)
    with plane.write() as tx:
        for name, changes in found.items():
            record_edits(plane, tx, name, changes, replacing=declaration.covers)


def _queries(plane: Plane, patterns: Sequence[str]) -> list[Query]:
    """For all the versions whose paths the patterns may cover."""
    starts = {""} if repo_of(plane).ignore_case else {globs.literal_prefix(each) for each in patterns}
    return [(starting(start),) for start in starts]

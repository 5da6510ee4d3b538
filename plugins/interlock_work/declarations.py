"""Telling the kernel of agents' changes as they are on disk, just before it decides on a new declaration.

Nobody may reserve code that another has already changed, whether or not a hook saw that change.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

import attrs

from interlock import InterlockError, Plane
from interlock.admission.edits import record_edits
from interlock.lifecycle.records import LIVE, fetch
from interlock.model import globs
from interlock.model.changes import Change
from interlock.paths import path_key
from interlock.tables import starting
from interlock_git.files import disk_entry, is_on_disk
from interlock_git.index import Index
from interlock_git.repo import Repo, repo_of
from interlock_git.trees import Entry, diff, entry_at
from interlock_work import other_hosts
from interlock_work.agents import AGENTS, Agent, is_local, worktree_of
from interlock_work.footprints import own_edits
from interlock_work.scopes import for_kernel
from interlock_work.tables import LAST_CHECKS, VERSIONS, Bases
from interlock_work.work import Work, is_dormant, read_work, recorded


@attrs.frozen
class _Declaration:
    plane: Plane
    patterns: Sequence[str]
    keys: frozenset[str]  # the patterns, as the store spells paths
    partly: frozenset[str]  # the keys under which only symbols or regions are claimed

    def covers(self, path: str) -> bool:
        key = path_key(self.plane, path)
        return key in self.keys or any(globs.covers(pattern, key) for pattern in self.keys)

    def changes(self, agent: Agent, paths: Sequence[str]) -> list[Change]:
        """The agent's admitted changes under the patterns. `paths` are those that have a version."""
        with self.plane.read() as tx:
            rows, now = VERSIONS.get_many(tx, [(agent.name, path) for path in paths]), tx.now()
            if is_dormant(tx, fetch(tx, agent.name)):
                return []
        if (work := self._work(agent)) is None:
            return []
        work = work.with_files({r.path: r.latest for r in rows if r.pending and r.pending.until > now})
        unadmitted, base = {row.path for row in rows if row.problem}, work.bases.own_base
        edits = own_edits(work, (p for p in work.files if self.covers(p) and p not in unadmitted))
        return [
            for_kernel(edit.exact(base) if self._is_partly(edit.path) else edit.whole(base)) for edit in edits
        ]

    def _is_partly(self, path: str) -> bool:
        return any(globs.covers(key, path_key(self.plane, path)) for key in self.partly)

    def _work(self, agent: Agent) -> Work | None:
        """Only the files that the patterns can reach are read, unless history has to be looked at again."""
        plane, repo = self.plane, repo_of(self.plane)
        with plane.read() as tx:
            record, last = fetch(tx, agent.name), LAST_CHECKS.get(tx, agent.name)
            if not is_local(repo, agent):
                remote = recorded(tx, repo, [agent.name], agent.target).get(agent.name)
        if not is_local(repo, agent):
            return remote.work(plane, other_hosts.target_tip(plane, agent.target)) if remote else None
        worktree = worktree_of(agent)
        head = worktree.commit("HEAD")
        known = last.bases if last and last.bases.head == head and not agent.carried else None
        if known is None and (head != agent.base or agent.landed or agent.holds):
            return read_work(plane, agent)
        bases = known or Bases(head, head, (head,), head, head)
        if not (files := self._files(worktree, bases.own_base, head)):
            return Work(plane, agent, record, bases, files)
        if bases.tip != other_hosts.target_tip(plane, agent.target):  # the changes may have landed since
            return read_work(plane, agent)
        return Work(plane, agent, record, bases, files)

    def _files(self, worktree: Repo, base: str, head: str) -> dict[str, Entry | None]:
        if not worktree.ignore_case and all(_is_untouched(worktree, base, each) for each in self.patterns):
            return {}
        files = {delta.path: delta.new for delta in diff(worktree, base, head) if self.covers(delta.path)}
        for path in filter(self.covers, _uncommitted(worktree, self.patterns)):
            files[path] = disk_entry(worktree, path, files.get(path) or entry_at(worktree, base, path))
        return files


def _is_untouched(worktree: Repo, base: str, pattern: str) -> bool:
    """Whether a pattern is one file, or none, that is on disk as it is in a commit. It starts no process."""
    if globs.is_glob(pattern):
        return False
    if entry := entry_at(worktree, base, pattern):
        return is_on_disk(worktree, pattern, entry)
    is_folder = worktree.objects([f"{base}:{pattern}"], contents=False) != [None]
    return not (is_folder or os.path.lexists(worktree.root / pattern))


def _uncommitted(worktree: Repo, patterns: Sequence[str]) -> set[str]:
    """The files that differ from HEAD, looking only where the patterns can reach."""
    places = {os.path.dirname(globs.literal_prefix(p)) or "." if globs.is_glob(p) else p for p in patterns}
    where = places if len(places) < 100 and not worktree.ignore_case else ()
    with Index(worktree).private() as index:
        status = index.status("--porcelain", "--no-renames", "-uall", "--", *where)
    return {line[3:] for line in status if not line.endswith("/")}


def refresh_edits(
    plane: Plane, intent_ids: Sequence[str], patterns: Sequence[str], partly: Sequence[str]
) -> None:
    if plane.repository is None:
        return
    keys, parts = (frozenset(path_key(plane, each) for each in group) for group in (patterns, partly))
    declaration = _Declaration(plane, patterns, keys, parts)
    prefixes = {""} if repo_of(plane).ignore_case else {globs.literal_prefix(each) for each in patterns}
    with plane.read() as tx:
        paths: dict[object, list[str]] = {}
        for _, (name, path) in VERSIONS.probe(tx, "path", [(starting(prefix),) for prefix in prefixes]):
            paths.setdefault(name, []).extend(filter(declaration.covers, [str(path)]))
        agents = AGENTS.get_many(tx, [(name,) for name in intent_ids])
        # Where no worktree can be read, the record stands for as long as the lease does.
        found: dict[str, list[Change]] = {n: [] for n in intent_ids if fetch(tx, n).state not in LIVE}
    for agent in agents:
        with suppress(InterlockError):
            found[agent.name] = declaration.changes(agent, paths.get(agent.name, ()))
    with plane.write() as tx:
        for name, changes in found.items():
            record_edits(plane, tx, name, changes, replacing=declaration.covers)

"""Giving the kernel agents' exact changes, just before it judges a declaration against them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from interlock import InterlockError, Plane, globs
from interlock.edits import record_edits
from interlock.paths import fold
from interlock_agents.merging.rewrites import Rewrite, plain
from interlock_agents.state import other_hosts
from interlock_agents.state.standing import glance
from interlock_agents.state.tables import VERSIONS, WATCHES
from interlock_agents.state.work import Unreadable
from interlock_git import quick
from interlock_git.process import split
from interlock_git.repo import Repo, repo_of
from interlock_land.agents import AGENTS, Agent, clone_id, worktree_of


def refresh_edits(plane: Plane, intent_ids: Sequence[str], patterns: Sequence[str]) -> None:
    """Give the kernel these agents' changes under some patterns, exact to the line and symbol."""
    with plane.read() as tx:
        agents = AGENTS.get_many(tx, [(name,) for name in intent_ids])
    keys = [fold(plane, pattern) for pattern in patterns]

    def covered(path: str) -> bool:
        return any(globs.covers(key, fold(plane, path)) for key in keys)

    for agent in agents:
        with suppress(InterlockError, Unreadable):  # its worktree is gone, or out of reach: the record stands
            rewrites = _rewrites(plane, agent, patterns, covered)
            changes = [plain(rewrite.exact()) for rewrite in rewrites if rewrite.old != rewrite.new]
            with plane.write() as tx:
                record_edits(plane, tx, agent.name, changes, replacing=covered)


def _rewrites(
    plane: Plane, agent: Agent, patterns: Sequence[str], covered: Callable[[str], bool]
) -> list[Rewrite]:
    repo = repo_of(plane)
    with plane.read() as tx:
        now = tx.now()
        rows = {row.path: row for row in VERSIONS.scan(tx, agent.name) if covered(row.path)}
        watch = WATCHES.get(tx, agent.name)
    if watch and watch.clone != clone_id(repo):
        start = watch.standing.foundation
        other_hosts.require(plane, repo, agent.target, [start])
        files = {path: other_hosts.local_entry(plane, repo, row, row.latest) for path, row in rows.items()}
    else:
        worktree = worktree_of(agent)
        start = glance(plane, worktree, agent).standing.foundation
        paths = filter(covered, _touched(worktree, start, patterns))
        files = {path: quick.disk_entry(worktree, path, quick.entry_at(repo, start, path)) for path in paths}
        files |= {path: row.latest for path, row in rows.items() if row.pending and row.pending.until > now}
    return [
        Rewrite(plane, repo.main, path, start, quick.entry_at(repo, start, path), entry)
        for path, entry in files.items()
        if not (path in rows and rows[path].problem)
    ]


def _touched(worktree: Repo, start: str, patterns: Sequence[str]) -> set[str]:
    """The files that may differ from a commit, looking only in the folders that the patterns can reach."""
    folders = {os.path.dirname(globs.literal_prefix(pattern)) or "." for pattern in patterns}
    where = ["--", *(folders if len(folders) < 100 and not worktree.ignore_case else ())]
    tracked = worktree.run("diff-index", "--name-only", "-z", "--no-renames", start, *where)
    untracked = worktree.run("ls-files", "-z", "--others", "--exclude-standard", *where)
    return {path for done in (tracked, untracked) for path in split(done.stdout) if not path.endswith("/")}

"""Landing's own merge of whole trees, tried on recorded work where a fold leaves doubt."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import attrs

from interlock import Plane
from interlock_agents.merging.one_file import obstacles
from interlock_agents.merging.rivals import Party, Scene
from interlock_agents.state import other_hosts
from interlock_agents.state.tables import VERSIONS, WATCHES, Version
from interlock_agents.state.work import Work, shared_base
from interlock_git.repo import Repo
from interlock_git.trees import Entry, commit_tree, edit_tree
from interlock_merge.commits import MergedTree, merge_commits
from interlock_merge.results import Place, Tier


@lru_cache(maxsize=512)
def _made(repo: Repo, tree: str, parents: tuple[str, ...]) -> str:
    return commit_tree(repo, tree, parents, "Work so far", fixed=True)


def _joined(repo: Repo, tree: str, parents: Sequence[str]) -> str:
    """No ref holds these commits, or the merges below, so git may prune one that we remember."""
    if not repo.has_object(_made(repo, tree, tuple(parents))):
        _made.cache_clear()
    return _made(repo, tree, tuple(parents))


def _commit(repo: Repo, ground: str, parents: Sequence[str], files: Mapping[str, Entry | None]) -> str:
    return _joined(repo, edit_tree(repo, ground, files), repo.independent(parents))


def _versions(work: Work, name: str) -> list[Version]:
    with work.plane.read() as tx:
        return VERSIONS.scan(tx, name)


def files_commit(work: Work, files: Mapping[str, Entry | None]) -> str:
    """An agent's work as a commit, given all the files that differ from its ground."""
    return _commit(work.repo.main, work.standing.ground, work.standing.parents, files)


def last_seen(plane: Plane, repo: Repo, name: str) -> str | None:
    """An agent's files as they were last judged, as far as git still has them."""
    with plane.read() as tx:
        watch, rows = WATCHES.get(tx, name), VERSIONS.scan(tx, name)
    files = {row.path: row.seen for row in rows if row.seen is None or repo.has_object(row.seen.oid)}
    if watch is None or not files:
        return None
    ground, parents = watch.standing.ground, watch.standing.parents
    whole = all(repo.has_object(commit) for commit in (ground, *parents))
    if whole and len(parents) == 1 and edit_tree(repo, ground, files) == repo.tree(parents[0]):
        return parents[0]
    return _commit(repo, ground, parents, files) if whole else None


def commit_of(work: Work, party: Party, *, pending: bool = False) -> str | None:
    """Another agent's admitted work as a commit; None if this clone cannot get its history."""
    parents = other_hosts.reachable_parents(work, party.watch, party.parents)
    if not parents:
        return None
    standing = party.watch.standing
    ground = standing.ground
    if not work.repo.has_object(ground):  # made on another host, by merging several ancestors
        ground = shared_base(work.plane, work.repo, [work.standing.tip], parents)
    files = {}
    for row in (row for row in _versions(work, party.name) if not row.problem):
        entry = other_hosts.local_entry(work.plane, work.repo, row, row.latest if pending else row.seen)
        if entry is None or work.repo.has_object(entry.oid):
            files[row.path] = entry
    return _commit(work.repo.main, ground, parents, files)


@attrs.frozen
class _Step:
    plane: Plane = attrs.field(eq=False)
    repo: Repo
    ours: str
    theirs: str
    names: tuple[str, str]


@lru_cache(maxsize=128)
def _remembered(step: _Step) -> MergedTree:
    return merge_commits(step.plane, step.ours, step.theirs, names=step.names)


def _merged(step: _Step) -> MergedTree:
    if not step.repo.has_object(_remembered(step).marked_tree):
        _remembered.cache_clear()
    return _remembered(step)


def blocking(plane: Plane, merge: MergedTree) -> list[tuple[str, Place]]:
    found = [(c.path, Place(Tier.CONFLICT, c.line, c.symbol, c.message)) for c in merge.conflicts]
    found += [(t.path, Place(Tier.TRIAL, t.line, t.symbol, t.reason)) for t in merge.trials]
    return [(path, place) for path, place in found if obstacles(plane, [place])]


def rehearse(
    work: Work, parties: Iterable[Party], edit: Mapping[str, Entry | None], *, pending: bool = False
) -> list[tuple[str, Place]] | None:
    """What would stop this work from landing after these parties'; None if that cannot be known here."""
    commits = []
    for party in sorted(parties, key=lambda party: (len(party.needs), party.name)):
        if (theirs := commit_of(work, party, pending=pending)) is None:
            return None
        commits.append((party.name, theirs))
    files = {version.path: version.seen for version in _versions(work, work.name)} | dict(edit)
    return landing_after(work, commits, files_commit(work, files))


def landing_after(work: Work, others: Sequence[tuple[str, str]], commit: str) -> list[tuple[str, Place]]:
    """What would stop a commit from landing after those of the named others that can."""
    repo, ours, label = work.repo.main, work.standing.tip, work.agent.target
    for name, theirs in others:
        merge = _merged(_Step(work.plane, repo, ours, theirs, (label, name)))
        if not blocking(work.plane, merge):
            ours, label = _joined(repo, merge.marked_tree, [ours, theirs]), name
    return blocking(work.plane, _merged(_Step(work.plane, repo, ours, commit, (label, work.name))))


def conflicts_at(
    scene: Scene, names: Sequence[str], version: Version, edit: Mapping[str, Entry | None], *, pending: bool
) -> list[Place] | None:
    """The conflicts of a rehearsal that are this file's, under whichever name the merge gives it."""
    work = scene.work
    parties = [scene.parties[name] for name in dict.fromkeys(names)]
    found = rehearse(work, parties, edit, pending=pending)
    if found is None:
        return None
    elsewhere = {row.path for row in _versions(work, work.name)}.union(edit) - {version.path, version.source}
    return [place for path, place in found if path not in elsewhere]

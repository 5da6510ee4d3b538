"""A worker's own changes, which are what a person approves."""

from collections.abc import Callable, Sequence
from functools import cached_property

import attrs

from interlock import Plane
from interlock.codec import digest
from interlock_git.repo import Repo, repo_of
from interlock_git.trees import Delta, Entry
from interlock_land.sources import Source, without_mutual_loans
from interlock_merge.trees import changes_between
from interlock_work.agents import AGENTS, Landed
from interlock_work.history import commits_beyond
from interlock_work.tables import Bases
from interlock_work.work import Work

Read = Callable[[str, Entry | None], bytes | None]


@attrs.frozen(slots=False)
class OwnChanges:
    """What a worker changes itself: borrowed and landed work are left out."""

    plane: Plane
    name: str
    target: str
    bases: Bases
    files: Sequence[Delta]  # from `bases.own_base`
    read: Read
    worktree: Repo | None = None
    branch: str | None = None  # its ref, for a worker with no worktree
    landings: Sequence[Landed] = ()  # of its own earlier work
    start: str = ""  # the target's tip when `start` made the worktree

    @classmethod
    def of_work(cls, work: Work) -> "OwnChanges":
        if work.bases.holds:
            work = attrs.evolve(work, bases=without_mutual_loans(work.plane, work.name, work.bases))
        own = sorted(work.own_files().items())
        files = [Delta(path, work.entry(work.bases.own_base, path), new) for path, new in own]
        agent, start = work.agent, work.agent.base if work.agent.started else ""
        facts = (work.worktree, None, work.landings, start)
        return cls(work.plane, work.name, agent.target, work.bases, files, work.read, *facts)

    @classmethod
    def of_source(cls, plane: Plane, source: Source, target: str, bases: Bases, tree: str) -> "OwnChanges":
        repo, bases = repo_of(plane).main, without_mutual_loans(plane, source.name, bases)

        def read(_: str, entry: Entry | None) -> bytes | None:
            return repo.blobs([entry.oid]).get(entry.oid) if entry and entry.regular else None

        with plane.read() as tx:
            agent = AGENTS.get(tx, source.name)
        files = [change for _, change in sorted(changes_between(repo, bases.own_base, tree).items())]
        landings = [each for each in agent.landings if not each.borrowed] if agent else []
        facts = (source.worktree, source.revision, landings, agent.base if agent and agent.started else "")
        return cls(plane, source.name, target, bases, files, read, *facts)

    @property
    def repo(self) -> Repo:
        return repo_of(self.plane).main

    @cached_property
    def content(self) -> str:
        """Stays the same when the changes are committed, or other files are synced."""
        return digest([self.target, [(each.path, each.old, each.new) for each in self.files]])

    @cached_property
    def commits(self) -> frozenset[str]:
        """Its own commits whose changes have not landed."""
        return self.history - commits_beyond(self.repo, self.bases.tip, self.bases.copied)

    @cached_property
    def history(self) -> frozenset[str]:
        """The commits that a landing would add to the target, squashed ones too, but for its producers'."""
        bases = self.bases
        borrowed = commits_beyond(self.repo, bases.tip, bases.holds.values())
        return commits_beyond(self.repo, bases.tip, bases.parents) - borrowed

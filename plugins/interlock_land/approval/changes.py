"""A worker's own changes, which are what a person approves."""

from collections.abc import Callable, Sequence
from functools import cached_property

import attrs

from interlock import Plane
from interlock.codec import digest
from interlock_git.repo import Repo, repo_of
from interlock_git.trees import Delta, Entry
from interlock_work.agents import LOANS, Landed
from interlock_work.history import commits_beyond, with_merge_bases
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
    was_submitted: bool = False  # as this very snapshot, when the moves of its branch could still be read

    @classmethod
    def of_work(cls, work: Work) -> "OwnChanges":
        if work.bases.holds:
            work = attrs.evolve(work, bases=without_mutual_loans(work.plane, work.name, work.bases))
        own = sorted(work.own_files().items())
        files = [Delta(path, work.entry(work.bases.own_base, path), new) for path, new in own]
        agent, start = work.agent, work.agent.base if work.agent.started else ""
        facts = (work.worktree, None, work.landings, start)
        return cls(work.plane, work.name, agent.target, work.bases, files, work.read, *facts)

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


def without_mutual_loans(plane: Plane, name: str, bases: Bases) -> Bases:
    """The bases, with borrowed work that has the worker's own inside it counted as the worker's.

    If ann borrows back from bob what she lent him, that change would otherwise be neither's own.
    """
    if not bases.holds:
        return bases
    repo = repo_of(plane).main
    with plane.read() as tx:
        lent = {loan.commit for loan in LOANS.scan(tx, name)}
    lent -= commits_beyond(repo, bases.tip, bases.copied)
    holds = {by: c for by, c in bases.holds.items() if lent.isdisjoint(commits_beyond(repo, bases.tip, [c]))}
    return bases if holds == bases.holds else with_merge_bases(plane, attrs.evolve(bases, holds=holds))

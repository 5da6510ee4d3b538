"""Reading many worktrees as trees, side by side."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs

from interlock import InterlockError
from interlock_agents.status.roll import Member
from interlock_git.repo import Repo
from interlock_git.snapshots import CannotSnapshot, read_once, require_can_snapshot, worktree_tree
from interlock_land.agents import worktree_of


@attrs.frozen
class Reading:
    worktree: Repo
    head: str
    tree: str
    hindrance: str = ""  # why landing could not freeze it


def _read(worktree: Repo, head: str) -> Reading:
    with read_once(worktree):
        tree = worktree_tree(worktree, strict=False)
        try:
            require_can_snapshot(worktree)
        except CannotSnapshot as error:
            return Reading(worktree, head, tree, error.explained)
    return Reading(worktree, head, tree)


@attrs.frozen
class _Kept:
    reading: Reading
    signs: object
    at: float


@attrs.define
class Worktrees:
    """Asked again, it rereads those that a hook or a commit has touched, and others in turn for `seconds`."""

    seconds: float = math.inf
    _kept: dict[str, _Kept] = attrs.Factory(dict)

    def read(self, members: Sequence[Member]) -> Iterator[tuple[Member, Reading | InterlockError]]:
        """In no fixed order, as each is ready."""
        before, self._kept, deadline = self._kept, {}, time.monotonic() + self.seconds

        def one(member: Member) -> tuple[Member, Reading | InterlockError]:
            try:
                worktree, kept = worktree_of(member.agent), before.get(member.agent.name)
                head, now = worktree.commit("HEAD"), time.monotonic()
                signs = (head, member.agent, member.ledger.watch, member.ledger.versions)
                if kept is None or kept.signs != signs or now < deadline or member is queue[0]:
                    kept = _Kept(_read(worktree, head), signs, now)
            except InterlockError as error:
                return member, error
            self._kept[member.agent.name] = kept
            return member, kept.reading

        queue = sorted(members, key=lambda m: before[m.agent.name].at if m.agent.name in before else math.inf)
        pool = ThreadPoolExecutor(min(8, 2 * (os.cpu_count() or 1)))  # git does the work
        try:
            yield from pool.map(one, queue)
        finally:
            pool.shutdown(cancel_futures=True)

"""Reading the work in each agent's worktree, and doing less of that the next time."""

import math
import os
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial

import attrs

from interlock import InterlockError, Plane
from interlock_agents.status.agents import Reading, Stored
from interlock_git.listening import Listener
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import CannotSnapshot, Kept, read_once, require_can_snapshot
from interlock_work import other_hosts
from interlock_work.agents import Agent, worktree_of
from interlock_work.away import require_at_home
from interlock_work.work import omissions, read_files, work_in


@attrs.frozen
class _Last:
    reading: Reading
    at: float
    state: object = None  # of the store and of git, at that time
    worktree: Repo | None = None


def _from_disk(plane: Plane, agent: Agent, worktree: Repo, files: Kept, tip: str) -> Reading:
    with read_once(worktree, files):
        head, tree = read_files(worktree, omit := omissions(plane, agent, tip))
        work = work_in(plane, agent, worktree, head, tree, tip=tip)
        try:
            if work.away:
                require_at_home(plane, agent, worktree)
            require_can_snapshot(worktree, omit)
        except CannotSnapshot as error:
            return Reading(work, tree, error.explained)
        return Reading(work, tree)


@attrs.define
class Worktrees:
    """With a `listener`, git looks only at the files of those that may have changed.

    After `seconds`, a call goes by the last reading of those that no hook, commit or known edit has touched.
    """

    listener: Listener | None = None
    seconds: float = math.inf
    edited: Collection[Repo] = ()
    _last: dict[str, _Last] = attrs.Factory(dict)
    _files: dict[Repo, Kept] = attrs.Factory(dict)

    @property
    def all_are_heard(self) -> bool:
        read = filter(None, (each.worktree for each in self._last.values()))
        return self.listener is not None and all(map(self.listener.hears, read))

    def _is_unchanged(self, worktree: Repo) -> bool:
        return self.listener is not None and self.listener.is_unchanged(worktree)

    def _read_one(self, plane: Plane, stored: Stored, deadline: float, tip_of: Callable[[str], str]) -> _Last:
        agent, now, last = stored.agent, time.monotonic(), self._last.get(stored.agent.name)
        try:
            worktree, tip, state = worktree_of(agent), tip_of(agent.target), None
            if self.seconds < math.inf:
                with suppress(InterlockError):
                    state = stored, worktree.commit("HEAD"), tip
            if last and state and last.state == state and now >= deadline and worktree not in self.edited:
                return last
            if not self._is_unchanged(worktree):
                self._files.pop(worktree, None)
                if self.listener:
                    self.listener.listen(worktree)
            files = self._files.setdefault(worktree, {})
            return _Last(_from_disk(plane, agent, worktree, files, tip), now, state, worktree)
        except InterlockError as error:
            return _Last(Reading(None, error=error.explained), now)

    def read(self, plane: Plane, agents: Sequence[Stored]) -> dict[str, Reading]:
        if self.listener:
            self.listener.check_rules(repo_of(plane).main)
        deadline, read_at = time.monotonic() + self.seconds, {n: e.at for n, e in self._last.items()}
        tip_of = cache(partial(other_hosts.target_tip, plane))
        queue = sorted(agents, key=lambda each: read_at.get(each.agent.name, math.inf))

        def one(stored: Stored) -> tuple[str, _Last]:
            return stored.agent.name, self._read_one(
                plane, stored, math.inf if stored is queue[0] else deadline, tip_of
            )

        unchanged = {
            n for n, last in self._last.items() if last.worktree and self._is_unchanged(last.worktree)
        }
        pool = ThreadPoolExecutor(min(8, 2 * (os.cpu_count() or 1)))  # these mostly wait for git
        try:
            others = pool.map(one, [each for each in queue if each.agent.name not in unchanged])
            found = dict([*(one(each) for each in queue if each.agent.name in unchanged), *others])
        finally:
            pool.shutdown(cancel_futures=True)
        self._last = found
        self._files = {each: files for each, files in self._files.items() if os.path.exists(each.git_dir)}
        return {name: each.reading for name, each in found.items()}

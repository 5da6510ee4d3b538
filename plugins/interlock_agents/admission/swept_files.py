"""Putting back new files of others that a command such as `git clean` took from an agent's worktree.

Kept as a parent, their commit would land the loss as a deletion. Dropped, all else in it would count as the
agent's own work, and land even if its producer took it back.
"""

import shlex
from collections.abc import Iterator, Sequence

import attrs

from interlock import Plane
from interlock.store import Tx
from interlock.wording import listing
from interlock_agents.state.news import CONFLICT, first_time, tell, was_told
from interlock_agents.state.standing import glance
from interlock_agents.state.work import Work
from interlock_git.checkout import WouldOverwrite, update_files
from interlock_git.repo import Repo
from interlock_git.snapshots import worktree_tree
from interlock_git.trees import edit_tree
from interlock_land.agents import AGENTS, Agent
from interlock_land.discards import swept_from


def put_back(plane: Plane, repo: Repo, agent: Agent) -> bool:
    """Whether the agent's files or its row have changed. A file that is deleted a second time stays so."""
    commits = [commit for commit in (*agent.carried, *agent.holds.values()) if repo.resolve(commit)]
    if not commits:
        return False
    head, tree = repo.commit("HEAD"), worktree_tree(repo, strict=False)
    swept = {commit: swept_from(repo, commit, head, tree, agent.undone) for commit in commits}
    if not (paths := sorted({path for found in swept.values() for path in found})):
        return False
    work = glance(plane, repo, agent)
    meant = {mark.partition(":")[2] for mark in agent.undone}
    # One that the work taken in has itself deleted since is rightly gone.
    lost = {p: entry for p in paths if p not in meant and (entry := work.entry(work.standing.foundation, p))}
    with plane.read() as tx:
        again = [path for path in lost if was_told(tx, agent.name, "put back", path)]
    back = {path: entry for path, entry in lost.items() if path not in again}
    try:
        update_files(repo, tree, edit_tree(repo, tree, back))
    except WouldOverwrite:  # the agent has put something else there
        return False
    marks = {f"{commit}:{path}" for commit, found in swept.items() for path in found if path not in back}
    with plane.write() as tx:
        if now := AGENTS.get(tx, agent.name):
            AGENTS.put(tx, attrs.evolve(now, undone=tuple(sorted(marks.union(now.undone)))))
        for message in _messages(tx, work, list(back), again):
            tell(tx, agent.name, agent.name, CONFLICT, message, topic=message)
    return True


def _messages(tx: Tx, work: Work, back: Sequence[str], again: Sequence[str]) -> Iterator[str]:
    if fresh := [path for path in back if first_time(tx, work.name, "put back", path)]:
        yield (
            f"The work that you took in added {listing(fresh)}, which had gone, as after `git clean`,"
            " and is now back. If you mean to delete that, delete it again."
        )
    if again:
        restore = shlex.join(["git", "restore", "--source", work.standing.foundation, "--", *again[:10]])
        yield f"You deleted {listing(again)} again, which will land as your change. To undo: `{restore}`."

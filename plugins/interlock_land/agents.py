"""Who works where, towards which branch, and on top of whose work."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import attrs

from interlock import Plane
from interlock.errors import NotFound
from interlock.files import write_durably
from interlock.store import Tx
from interlock.tables import Table
from interlock_git.locks import file_lock
from interlock_git.refs import escape_name
from interlock_git.repo import Repo, discover
from interlock_git.snapshots import Snapshot, take_snapshot
from interlock_land.discards import Fate, carried_is_gone, fate_of_landed


@attrs.frozen
class Agent:
    name: str  # also the id of its intent
    worktree: str  # absolute, with symlinks resolved
    branch: str | None
    target: str  # the branch that it lands on
    base: str  # the commit that its own work starts from: the target's tip, then the snapshot that landed
    task: str = ""
    started: bool = False  # `start` made the worktree; otherwise it was someone's own, and was enrolled
    provided: tuple[str, ...] = ()  # the ignored files and folders that `start` copied or set up
    provided_at: float = 0  # when that was done, by the clock of the worktree's host
    # Commits whose work is in the files though HEAD may lack it, such as a target taken in by `sync`.
    carried: tuple[str, ...] = ()
    holds: dict[str, str] = attrs.Factory(dict)  # by producer, the snapshot of its unlanded work taken in
    undone: tuple[str, ...] = ()  # as COMMIT:PATH, changes in those, or in `landed`, that an edit took back
    clone: str = ""  # the `clone_id` of the repository that has the worktree
    landed: str | None = None  # the last snapshot that landed
    landed_head: str | None = None  # HEAD when that was frozen
    landed_at: float = 0  # when that was frozen, by the clock of the worktree's host
    landed_log: int | None = None  # a bookmark in HEAD's log, from then


AGENTS = Table(
    "land.agents",
    Agent,
    key=lambda agent: (agent.name,),
    indexes={
        "worktree": lambda agent: [(agent.worktree,)],
        "producer": lambda agent: [(producer,) for producer in agent.holds],
    },
)


@attrs.frozen
class Loan:
    """A snapshot that somebody took in. Backing work out, and judging a ring, need to know whose it is."""

    producer: str
    commit: str
    replaces: str = ""  # the loan that this is, less work that its producer has backed out since


LOANS = Table("agents.loans", Loan, key=lambda loan: (loan.producer, loan.commit))


def clone_id(repo: Repo) -> str:
    """Tells this clone from others that share its store, where the same path means another worktree."""
    path = repo.state_dir / "clone"
    if not path.exists():
        with file_lock(repo.state_dir / "clone.lock"):
            if not path.exists():
                write_durably(path, os.urandom(8).hex().encode())
    return path.read_text()


def is_local(repo: Repo, agent: Agent) -> bool:
    return agent.clone in ("", clone_id(repo))


def agent_at(tx: Tx, worktree: Path) -> Agent | None:
    found = AGENTS.find(tx, "worktree", str(worktree))
    repo = discover(worktree) if found else None
    return next((agent for agent in found if repo and is_local(repo, agent)), None)


def turn_of(repo: Repo, name: str, *, wait: bool = True) -> AbstractContextManager[int]:
    """One at a time may read an agent's worktree into the store, or change it."""
    return file_lock(repo.state_dir / "turns" / escape_name(name), wait=wait)


def dependants(tx: Tx, name: str) -> list[Agent]:
    """The agents that hold a snapshot of this one's work."""
    return AGENTS.find(tx, "producer", name)


def worktree_of(agent: Agent) -> Repo:
    found = discover(Path(agent.worktree))
    if found and str(found.root) == agent.worktree and not is_local(found, agent):
        raise NotFound(f"{agent.name} works in another clone", hint="Run this there.")
    if found is None or str(found.root) != agent.worktree:
        raise NotFound(
            f"the worktree of {agent.name}, {agent.worktree}, is gone",
            hint="Move it back, or run `interlock clean` to forget it.",
        )
    return found


def inherited(tx: Tx, agent: Agent) -> list[str]:
    """The parents that the agent's next snapshot needs beside HEAD, for merges to find the true ancestor.

    Its own earlier snapshots count while others hold them: what it has since taken back must stay out.
    """
    lent = [other.holds[agent.name] for other in dependants(tx, agent.name)]
    return [*([agent.landed] if agent.landed else []), *agent.carried, *agent.holds.values(), *lent]


def snapshot_of(plane: Plane, agent: Agent, *, strict: bool = True) -> Snapshot:
    """Freeze an agent's work so far, under `refs/interlock/snapshots/`."""
    with plane.read() as tx:
        candidates = inherited(tx, agent)
    worktree = worktree_of(agent)

    def parents(head: str, tree: str) -> list[str]:
        others = (*agent.carried, *agent.holds.values())
        gone = {commit for commit in others if carried_is_gone(worktree, commit, head, tree, agent.undone)}
        if agent.landed and fate_of_landed(worktree, agent, head, tree) is not Fate.KEPT:
            gone.add(agent.landed)
        return [commit for commit in candidates if commit not in gone]

    message = agent.task.strip() or f"Work of {agent.name}"
    return take_snapshot(worktree, agent.name, parents=parents, message=message, strict=strict)

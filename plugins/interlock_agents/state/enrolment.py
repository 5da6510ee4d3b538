"""Which agent a worktree or a file belongs to."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import attrs

from interlock import Plane
from interlock.audit import log
from interlock.compat import NAMELESS_CLIENT
from interlock.errors import NotFound, WrongState, nearest
from interlock.lifecycle.notices import NOTICES, inbox
from interlock.lifecycle.records import LIVE, find
from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.state.tables import ERRANDS, PREMISES, TOLD, WATCHES, forget
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, discover, repo_of
from interlock_land.agents import AGENTS, Agent, agent_at, clone_id, is_local
from interlock_land.enrolling import admit_open
from interlock_land.targets import branches, default_target, tip_of


def worktree_at(plane: Plane, path: Path) -> Repo | None:
    """The worktree of the plane's repository that holds a path."""
    found = discover(path)
    return found if found and found.common_dir == repo_of(plane).common_dir else None


def locate(plane: Plane, cwd: str, path: str, *, follow: bool) -> tuple[Repo, str] | None:
    """A file's worktree and its path there. A write follows a symlink, and a deletion does not."""
    if "\0" in path:
        return None
    typed = Path(cwd, os.path.expanduser(path))
    real = Path(os.path.realpath(typed)) if follow else Path(os.path.realpath(typed.parent), typed.name)
    worktree = worktree_at(plane, real.parent)
    if worktree is None or worktree.root == worktree.common_dir or os.path.isdir(real):
        return None
    parts = real.relative_to(worktree.root).parts
    if not parts or ".git" in parts:
        return None
    return worktree, "/".join(_as_on_disk(worktree.root, parts) if worktree.ignore_case else parts)


def _as_on_disk(folder: Path, parts: Sequence[str]) -> Iterator[str]:
    """Where the file system ignores letter case, git knows a file by the spelling that it was made with."""
    for part in parts:
        names = os.listdir(folder) if folder.is_dir() else []
        name = part if part in names else next((n for n in names if n.lower() == part.lower()), part)
        folder /= name
        yield name


def current_intent(plane: Plane) -> str | None:
    if plane.repository is None or plane.repository.root == plane.repository.main_root:
        return None
    with plane.read() as tx:
        agent = agent_at(tx, plane.repository.root)
    return agent.name if agent else None


def is_persons(worktree: Repo) -> bool:
    """The main checkout or, beside a bare repository, the worktree of its default branch."""
    if worktree.git_dir == worktree.common_dir:
        return True
    here, there = ((folder / "HEAD").read_bytes() for folder in (worktree.git_dir, worktree.common_dir))
    bare = worktree.main_root == worktree.common_dir
    return bare and here == there and worktree.branch() == worktree.main.branch()


def stranger(worktree: Repo) -> str:
    """What stands for a worktree's agent until it is enrolled."""
    return f"{clone_id(worktree)}:{worktree.root}"


def _target(worktree: Repo) -> str:
    if worktree.main.branch() is None and (usual := {"main", "master"}.intersection(branches(worktree))):
        return min(usual)
    return default_target(worktree)


def _moved_here(worktree: Repo, agent: Agent | None, branch: str | None) -> bool:
    if agent is None or branch is None or agent.branch != branch:
        return False
    return is_local(worktree, agent) and not os.path.exists(agent.worktree)


def _free_name(tx: Tx, worktree: Repo, wanted: str) -> str:
    """An intent that was declared under the name, and has no worktree yet, becomes this agent's."""
    for name in (wanted if number == 1 else f"{wanted}-{number}" for number in count(1)):
        agent, record = AGENTS.get(tx, name), find(tx, name)
        if agent:
            if _moved_here(worktree, agent, name):
                return name
        elif record is None or record.intent.open or (record.state in LIVE and not WATCHES.get(tx, name)):
            return name
    raise AssertionError


def enrol(plane: Plane, worktree: Repo) -> Agent:
    """The agent of a linked worktree, which is given a name and an open intent if it has none."""
    with file_lock(worktree.state_dir / "start.lock"):
        branch = worktree.branch()
        with plane.read() as tx:
            if known := agent_at(tx, worktree.root):
                return known
            name = worktree.git_dir.name  # `start` named it, and git keeps the name when a worktree moves
            if not _moved_here(worktree, AGENTS.get(tx, name), branch):
                name = _free_name(tx, worktree, clip(branch or worktree.root.name.strip() or "agent", 60))
        target = _target(worktree)
        tip = tip_of(worktree, target)
        base = worktree.merge_base(tip, worktree.commit("HEAD")) or tip
        agent = Agent(name, str(worktree.root), branch, target, base, clone=clone_id(worktree))
        admit_open(plane, name, target, base)
        with plane.write() as tx:
            if is_local(worktree, earlier := AGENTS.get(tx, name) or agent):
                AGENTS.put(tx, agent := attrs.evolve(earlier, worktree=agent.worktree))
                _hand_over(tx, stranger(worktree), name)
                log(tx, "agent_enrolled", name, name, agent)
                return agent
    return enrol(plane, worktree)  # another host took the name just now


def _hand_over(tx: Tx, old: str, name: str) -> None:
    PREMISES.put(tx, *(attrs.evolve(premise, reader=name) for premise in PREMISES.scan(tx, old)))
    ERRANDS.put(tx, *(attrs.evolve(errand, agent=name) for errand in ERRANDS.scan(tx, old)))
    TOLD.put(tx, *(attrs.evolve(told, agent=name) for told in TOLD.scan(tx, old)))
    NOTICES.put(tx, *(attrs.evolve(notice, recipient_intent_id=name) for notice in inbox(tx, old)))
    forget(tx, old)


def acting_agent(plane: Plane, name: str | None) -> Agent:
    """The named agent, or else that of the plane's worktree."""
    if name is not None and name != NAMELESS_CLIENT:
        with plane.read() as tx:
            if agent := AGENTS.get(tx, name):
                return agent
            known = [each.name for each in AGENTS.scan(tx)]
        raise NotFound(
            f"there is no agent {name!r}", hint=nearest(name, known) if known else "Start one first."
        )
    worktree = repo_of(plane)
    if is_persons(worktree):
        hint = "Run it in an agent's worktree, or name the agent with --agent."
        raise WrongState("this is the main checkout, not an agent's worktree", hint=hint)
    return enrol(plane, worktree)

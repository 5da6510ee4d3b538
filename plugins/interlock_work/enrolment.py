"""Which agent a worktree belongs to. A linked worktree that has none is enrolled as one."""

import os
from itertools import count

import attrs

from interlock import ChangeIntent, Plane
from interlock.admission.admit import admit, resume, revise
from interlock.audit import log
from interlock.compat import NAMELESS_CLIENT
from interlock.errors import NotFound, WrongState, nearest
from interlock.lifecycle.notices import NOTICES, inbox
from interlock.lifecycle.records import LIVE, State, find
from interlock.model.intent import Decision
from interlock.store import Tx
from interlock.wording import clip
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, repo_of
from interlock_work.agents import AGENTS, Agent, agent_at, clone_id, is_local
from interlock_work.tables import FIRST_PROMPTS, LAST_CHECKS, READS, TOLD, forget
from interlock_work.targets import branches, default_target, tip_of


def is_main_checkout(worktree: Repo) -> bool:
    return worktree.git_dir == worktree.common_dir or worktree.root == worktree.main_root


def unenrolled_name(worktree: Repo) -> str:
    """What a worktree's reads and news are kept under until it has an agent."""
    return f"{clone_id(worktree)}:{worktree.root}"


def admit_open(plane: Plane, name: str, target: str, base: str) -> Decision:
    """Make the intent of this name live: the declared one if there is one, else one with no scope."""
    with plane.read() as tx:
        record = find(tx, name)
    if record is None:
        intent = ChangeIntent(intent_id=name, owner=name, base_revision=target, base_commit=base, open=True)
        return admit(plane, intent)
    if record.intent.open and record.state not in (*LIVE, State.STALE):
        moved = attrs.evolve(record.intent, base_revision=target, base_commit=base)
        return revise(plane, moved, tuple(State))
    return resume(plane, name)


def blocking_reasons(decision: Decision) -> list[str]:
    return list(dict.fromkeys(conflict.reason for conflict in decision.conflicts if conflict.blocking))[:5]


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

    def is_free(name: str) -> bool:
        if agent := AGENTS.get(tx, name):
            return _moved_here(worktree, agent, name)
        record = find(tx, name)
        return (
            record is None or record.intent.open or (record.state in LIVE and not LAST_CHECKS.get(tx, name))
        )

    return next(filter(is_free, (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))))


def name_of(tx: Tx, worktree: Repo, branch: str | None) -> str:
    """The name of a worktree's agent, or the one that enrolling it would give."""
    if known := agent_at(tx, worktree.root):
        return known.name
    name = worktree.git_dir.name  # `start` named it, and git keeps the name when a worktree moves
    if _moved_here(worktree, AGENTS.get(tx, name), branch):
        return name
    return _free_name(tx, worktree, clip(branch or worktree.root.name.strip() or "agent", 60))


def enrol(plane: Plane, worktree: Repo) -> Agent:
    """The agent of a linked worktree, which is given a name and an intent if it has none."""
    with file_lock(worktree.state_dir / "start.lock"):
        branch = worktree.branch()
        with plane.read() as tx:
            if known := agent_at(tx, worktree.root):
                return known
            name = name_of(tx, worktree, branch)
        target = _target(worktree)
        tip = tip_of(worktree, target)
        base = worktree.merge_base(tip, worktree.commit("HEAD")) or tip
        agent = Agent(name, str(worktree.root), branch, target, base, clone=clone_id(worktree))
        admit_open(plane, name, target, base)
        with plane.write() as tx:
            if is_local(worktree, earlier := AGENTS.get(tx, name) or agent):
                AGENTS.put(tx, agent := attrs.evolve(earlier, worktree=agent.worktree))
                _rename_rows(tx, unenrolled_name(worktree), name)
                log(tx, "agent_enrolled", name, name, agent)
                return agent
    return enrol(plane, worktree)  # another host took the name just now


def _rename_rows(tx: Tx, old: str, name: str) -> None:
    READS.put(tx, *(attrs.evolve(read, reader=name) for read in READS.scan(tx, old)))
    FIRST_PROMPTS.put(tx, *(attrs.evolve(prompt, agent=name) for prompt in FIRST_PROMPTS.scan(tx, old)))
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
        hint = nearest(name, known) if known else "Start one first."
        raise NotFound(f"there is no agent {name!r}", hint=hint)
    worktree = repo_of(plane)
    if is_main_checkout(worktree):
        hint = "Run it in an agent's worktree, or name the agent with --agent."
        raise WrongState("this is the main checkout, not an agent's worktree", hint=hint)
    return enrol(plane, worktree)

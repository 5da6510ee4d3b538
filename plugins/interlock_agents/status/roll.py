"""What the store holds on each agent, read at one moment."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

import attrs

from interlock import InterlockError, Plane
from interlock.codec import stamp
from interlock.lifecycle.records import LIVE, Record, State, find
from interlock.store import Tx
from interlock_agents.impact.cross_file import owed_by
from interlock_agents.state.tables import (
    FOOTPRINTS,
    MISFITS,
    SETBACKS,
    VERSIONS,
    WATCHES,
    Footprint,
    Misfit,
    Setback,
    Version,
    Watch,
    task_of,
)
from interlock_agents.state.work import is_live
from interlock_agents.status.report import AgentWork
from interlock_git.repo import repo_of
from interlock_land.agents import AGENTS, Agent, inherited, is_local, worktree_of

MOST_FINISHED = 10  # worktrees read of agents that have landed or been given up


@attrs.frozen
class Ledger:
    """What the hooks and landings have recorded of an agent's work."""

    inherited: tuple[str, ...] = ()
    watch: Watch | None = None
    versions: Sequence[Version] = ()
    footprints: Sequence[Footprint] = ()
    misfits: Sequence[Misfit] = ()
    setback: Setback | None = None


@attrs.frozen
class Member:
    agent: Agent
    record: Record | None
    report: AgentWork  # as far as the store can tell
    ledger: Ledger = Ledger()

    @property
    def on_record(self) -> bool:
        """Whether the hooks follow its work, and nothing is known to have happened since they last looked."""
        ledger, record = self.ledger, self.record
        if not (ledger.watch and record and record.state in LIVE) or ledger.setback:
            return False
        current = (ledger.watch.epoch, ledger.watch.standing.inherited) == (record.version, ledger.inherited)
        return current and not any(row.pending for row in ledger.versions)


def scope_of(record: Record) -> Iterator[str]:
    return (op.resource.identifier for op in record.intent.operations if op.writes)


def _member(tx: Tx, agent: Agent, *, local: bool) -> Member:
    record = find(tx, agent.name)
    report = AgentWork(
        agent.name,
        task_of(tx, agent),
        agent.worktree,
        agent.branch,
        agent.target,
        record.state if record else "unknown",
        record.lease_expires_at if record else None,
        tuple(scope_of(record)) if record else (),
        local,
        holds=tuple(sorted(agent.holds)),
    )
    return Member(agent, record, report)


def _with_ledger(tx: Tx, member: Member) -> Member:
    def moot(row: Version) -> bool:
        return bool(row.rivals) and not any(is_live(tx, rival) for rival in row.rivals)

    name = member.agent.name
    ledger = Ledger(
        tuple(inherited(tx, member.agent)),
        WATCHES.get(tx, name),
        [attrs.evolve(row, problem="") if moot(row) else row for row in VERSIONS.scan(tx, name)],
        FOOTPRINTS.scan(tx, name),
        [*owed_by(tx, name), *MISFITS.get_many(tx, [(name, "")])],
        SETBACKS.get(tx, name),
    )
    return attrs.evolve(member, ledger=ledger)


def _last_used(member: Member) -> str:
    """A hook makes a finished agent live again. Without hooks, git's index may still show that it went on."""
    assert member.record
    with suppress(InterlockError, OSError):
        touched = os.path.getmtime(worktree_of(member.agent).git_dir / "index")
        return max(member.record.updated_at, stamp(touched))
    return member.record.updated_at


def _long_finished(members: Sequence[Member], caller: str | None) -> set[str]:
    wanted = {caller, *(producer for member in members for producer in member.agent.holds)}
    finished = [
        member
        for member in members
        if member.report.state in (State.COMPLETED, State.RELEASED) and member.agent.name not in wanted
    ]
    return {member.agent.name for member in sorted(finished, key=_last_used)[:-MOST_FINISHED]}


def call_roll(plane: Plane, caller: str | None, *, everyone: bool) -> list[Member]:
    """Unless `everyone` is asked for, all but the latest to finish are marked unread."""
    repo = repo_of(plane)
    with plane.read() as tx:
        members = [_member(tx, agent, local=is_local(repo, agent)) for agent in AGENTS.scan(tx)]
        unread = set() if everyone else _long_finished(members, caller)
        return [
            attrs.evolve(member, report=attrs.evolve(member.report, unread=True))
            if member.agent.name in unread
            else _with_ledger(tx, member)
            for member in members
        ]

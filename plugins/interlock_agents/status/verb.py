"""`interlock status`."""

import threading
from collections.abc import Iterator
from functools import cache, partial
from typing import Annotated

import attrs

from interlock import InterlockError, Param, Plane, operation
from interlock.codec import stamp
from interlock.lifecycle.dependencies import outgoing
from interlock.lifecycle.records import LIVE, RECORDS, Record, State, find, live
from interlock.store import Tx
from interlock.tables import Range
from interlock_agents.status.agents import scope_of
from interlock_agents.status.brief import abridge
from interlock_agents.status.following import changes
from interlock_agents.status.overview import overview
from interlock_agents.status.report import Declared, HookState, Status
from interlock_agents.status.view import render
from interlock_agents.status.worktrees import Worktrees
from interlock_agents.upkeep.installed import hook_checks
from interlock_git.listening import Listener
from interlock_git.process import GitError
from interlock_git.repo import repo_of
from interlock_land.results.flaky import flaky_tests
from interlock_land.results.red import red_targets
from interlock_land.watch.lease import goes_by_request, is_watched
from interlock_work.agents import AGENTS, current_agent
from interlock_work.targets import upstream_note

WAITING_SECONDS = 24 * 3600  # for how long a blocked or stale intent is listed
_resident_lock = threading.Lock()


def _declared(tx: Tx, record: Record) -> Declared:
    intent = record.intent
    producers = (edge.depends_on_intent_id for edge in outgoing(tx, record.intent_id))
    blockers = (c.existing_intent_id for c in record.decision.conflicts if c.blocking)
    others = dict.fromkeys(blockers if record.state is State.BLOCKED else producers)
    return Declared(
        record.intent_id,
        record.owner,
        record.state,
        claim="claim_type" in intent.metadata,
        scope=tuple(dict.fromkeys(scope_of(record))),
        waits_for=tuple(name for name in others if (other := find(tx, name)) and other.state in LIVE),
    )


def _hooks(plane: Plane) -> tuple[HookState, ...]:
    try:
        return tuple(HookState(c.name, c.result == "ok", c.detail) for c in hook_checks(plane))
    except GitError:  # git refuses the whole repository, so nothing else that we say can be trusted
        raise
    except InterlockError as error:
        return (HookState("hooks", False, f"inactive: {error.message}"),)


def _now(plane: Plane, worktrees: Worktrees, *, brief: bool, everyone: bool) -> Status:
    seen = overview(plane, everyone=everyone, brief=brief, worktrees=worktrees)
    shown = {agent.name for agent in seen.agents}
    with plane.read() as tx:
        waiting = RECORDS.find(tx, "live", "waiting", Range(stamp(tx.now() - WAITING_SECONDS)))
        others = (record for record in (*live(tx), *waiting) if record.intent_id not in shown)
        declared = [_declared(tx, record) for record in others if not AGENTS.get(tx, record.intent_id)]
        flaky = tuple(flaky_tests(tx))
    whole = attrs.evolve(seen, declared=tuple(declared), hooks=_hooks(plane) if plane.repository else ())
    if plane.repository:
        repo = repo_of(plane)
        targets = dict.fromkeys(agent.target for agent in seen.agents) or filter(None, [repo.main.branch()])
        whole = attrs.evolve(
            whole,
            upstream=" ".join(filter(None, (upstream_note(repo, t) for t in targets))),
            watching=is_watched(plane),
            by_request=goes_by_request(plane),
            red_targets=tuple(red_targets(plane)),
            flaky=flaky,
        )
    caller = current_agent(plane)
    return abridge(whole, caller.name if caller else None) if brief else whole


@cache
def _resident() -> tuple[Listener, Worktrees]:
    listener = Listener()
    return listener, Worktrees(listener)


@operation(
    section="Everyday",
    read_only=True,
    for_agents=True,
    text=True,
    view=render,
    redraw=True,
    tool_arguments={"brief": True},
)
def status(
    plane: Plane,
    *,
    watch: Annotated[bool, Param("Keep it up to date until Ctrl-C.", trust="operator")] = False,
    brief: Annotated[bool, Param("At most ten agents, this worktree's first. Always so over MCP.")] = False,
    all_: Annotated[
        bool, Param("Read every finished agent, not just the last ten.", trust="operator")
    ] = False,
) -> Status | Iterator[Status]:
    """Show who changes what, where their work overlaps, who waits for whom, and what can land."""
    look = partial(_now, plane, brief=brief, everyone=all_)
    if watch:
        return changes(plane, look)
    if not plane.resident:
        return look(Worktrees())
    with _resident_lock:
        listener, worktrees = _resident()
        listener.drain()
        return look(worktrees)

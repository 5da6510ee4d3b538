"""`interlock status`."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from interlock import InterlockError, Param, Plane, operation
from interlock.codec import stamp
from interlock.dependencies import outgoing
from interlock.records import LIVE, RECORDS, Record, State, find, live
from interlock.store import Tx
from interlock.tables import Range
from interlock_agents.overview import overview
from interlock_agents.state.enrolment import current_intent
from interlock_agents.status_brief import abridge
from interlock_agents.status_view import Declared, HookState, Status, render
from interlock_agents.upkeep.doctor import hook_checks
from interlock_git.repo import repo_of

WAITING_SECONDS = 24 * 3600  # for how long a blocked or stale intent is listed
WATCH_SECONDS = 2.0  # files can change without the store hearing of it


def _declared(tx: Tx, record: Record) -> Declared:
    intent = record.payload_json
    producers = (edge.depends_on_intent_id for edge in outgoing(tx, record.intent_id))
    blockers = (c.existing_intent_id for c in record.admission_json.conflicts if c.blocking)
    others = dict.fromkeys(blockers if record.state is State.BLOCKED else producers)
    return Declared(
        record.intent_id,
        record.owner,
        record.state,
        claim="claim_type" in intent.metadata,
        scope=tuple(dict.fromkeys(op.resource.identifier for op in intent.operations if op.writes)),
        waits_for=tuple(name for name in others if (other := find(tx, name)) and other.state in LIVE),
    )


def _hooks(plane: Plane) -> tuple[HookState, ...]:
    try:
        return tuple(HookState(c.name, c.result == "ok", c.detail) for c in hook_checks(repo_of(plane)))
    except InterlockError as error:
        return (HookState("hooks", False, f"inactive: {error.message}"),)


def _now(plane: Plane, *, brief: bool) -> Status:
    seen = overview(plane)
    agents = {agent.name for agent in seen.agents}
    with plane.read() as tx:
        waiting = RECORDS.find(tx, "live", "waiting", Range(stamp(tx.now() - WAITING_SECONDS)))
        declared = [_declared(tx, r) for r in (*live(tx), *waiting) if r.intent_id not in agents]
    hooks = _hooks(plane) if plane.repository else ()
    whole = Status(seen.agents, seen.overlaps, seen.order, tuple(declared), hooks)
    return abridge(whole, current_intent(plane)) if brief else whole


def _changes(plane: Plane, *, brief: bool) -> Iterator[Status]:
    shown, cursor = None, plane.store.wait(None, 0)
    with suppress(KeyboardInterrupt):
        while True:
            began = time.monotonic()
            if (current := (_now(plane, brief=brief), shutil.get_terminal_size())) != shown:
                shown = current
                yield current[0]
            time.sleep(4 * (time.monotonic() - began))  # so that watching takes a fifth of the time at most
            cursor = plane.store.wait(cursor, WATCH_SECONDS)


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
) -> Status | Iterator[Status]:
    """Show who changes what, where their work meets, who waits for whom, and what can land."""
    return _changes(plane, brief=brief) if watch else _now(plane, brief=brief)

"""An intent's life after admission: reading it, keeping it alive, ending it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated

import attrs

from interlock.audit import log
from interlock.codec import stamp
from interlock.errors import StoreError
from interlock.lifecycle.records import (
    LIVE,
    RECORDS,
    Record,
    State,
    as_of,
    check_lease,
    expire_leases,
    extend,
    fetch,
    find,
    live,
    update,
)
from interlock.lifecycle.staleness import abandon
from interlock.model.intent import DEFAULT_LEASE
from interlock.operations import IntentId, Param, operation
from interlock.plane import Plane
from interlock.store import Tx


@operation(
    section="Intents",
    read_only=True,
    tool="list_active_intents",
    tool_arguments={"active": True},
    wrap="intents",
)
def intents(
    plane: Plane, *, active: Annotated[bool, Param("Only those whose scope is reserved.")] = False
) -> list[Record]:
    """List intents, oldest first."""
    with plane.read() as tx:
        if active:
            return live(tx)
        return sorted((as_of(tx, record) for record in RECORDS.scan(tx)), key=lambda r: r.created_at)


@operation(section="Intents", read_only=True, tool="get_intent")
def intent(plane: Plane, intent_id: IntentId) -> Record:
    """Show one intent: its state, versions, lease and last decision."""
    with plane.read() as tx:
        return fetch(tx, intent_id)


def set_state(tx: Tx, intent_id: str, states: Sequence[State], to: State) -> Record:
    """Change an intent's state, if it is in one of `states`."""
    expire_leases(tx)
    record = update(tx, fetch(tx, intent_id, states), state=to)
    log(
        tx,
        "intent_activated" if to is State.ACTIVE else f"intent_{to}",
        intent_id,
        record.owner,
        {"state": to},
    )
    if to is State.RELEASED:
        abandon(tx, intent_id)
    return record


@attrs.frozen
class Activated:
    intent_id: str
    activated: bool = True


@operation(section="Intents", tool="activate_intent", text=True, view=lambda r: f"Activated {r.intent_id}.")
def activate(plane: Plane, intent_id: IntentId) -> Activated:
    """Mark an admitted intent as being worked on."""
    with plane.write() as tx:
        set_state(tx, intent_id, LIVE, State.ACTIVE)
    return Activated(intent_id)


@attrs.frozen
class Renewed:
    intent_id: str
    lease_seconds: int
    renewed: bool = True


@operation(
    section="Intents",
    tool="heartbeat_intent",
    text=True,
    view=lambda r: f"Renewed {r.intent_id} for {r.lease_seconds}s.",
)
def heartbeat(
    plane: Plane,
    intent_id: IntentId,
    *,
    lease_seconds: Annotated[int, Param("How long from now the lease runs.")] = DEFAULT_LEASE,
) -> Renewed:
    """Renew an intent's lease. One that has expired must be admitted again."""
    with plane.write() as tx:
        until = stamp(tx.now() + check_lease(lease_seconds))
        record = update(tx, fetch(tx, intent_id, LIVE), lease_expires_at=until)
        log(tx, "intent_heartbeat", intent_id, record.owner, {"lease_seconds": lease_seconds})
    return Renewed(intent_id, lease_seconds)


@attrs.frozen
class Completed:
    intent_id: str
    completed: bool = True


@operation(section="Intents", tool="complete_intent", text=True, view=lambda r: f"Completed {r.intent_id}.")
def complete(plane: Plane, intent_id: IntentId) -> Completed:
    """Finish an intent and free its scope. Others may still depend on it."""
    with plane.write() as tx:
        set_state(tx, intent_id, LIVE, State.COMPLETED)
    return Completed(intent_id)


@attrs.frozen
class Released:
    intent_id: str
    released: bool = True


@operation(section="Intents", text=True, view=lambda r: f"Released {r.intent_id}.")
def release_intent(plane: Plane, intent_id: IntentId) -> Released:
    """Give an intent up and free its scope. Intents that depend on it get a notice."""
    with plane.write() as tx:
        if fetch(tx, intent_id).state is not State.COMPLETED:
            set_state(tx, intent_id, (*LIVE, State.BLOCKED, State.STALE, State.EXPIRED), State.RELEASED)
    return Released(intent_id)


@contextmanager
def kept_alive(plane: Plane, intent_ids: Sequence[str]) -> Iterator[None]:
    """Renew these leases for as long as the block runs, and no longer than this process lives."""
    done = threading.Event()
    with plane.read() as tx:
        leases = [record.intent.lease_seconds for name in intent_ids if (record := find(tx, name))]

    def renew() -> None:
        with plane.write() as tx:
            for name in intent_ids:
                extend(tx, name)

    def keep_renewing() -> None:
        while not done.wait(min(leases, default=DEFAULT_LEASE) / 3):
            with suppress(StoreError):  # the next try may work; if not, the next call sees the expiry
                renew()

    renew()
    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()

"""Stored messages that tell an intent of a change to something it relies on."""

from typing import Annotated, Any, Literal

import attrs

from interlock.audit import log
from interlock.codec import stamp
from interlock.errors import NotFound, WrongState
from interlock.operations import IntentId, Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import Table


@attrs.frozen
class Notice:
    id: int
    recipient_intent_id: str
    producer_intent_id: str
    notice_type: str
    resource_key: str
    status: Literal["pending", "acknowledged"]
    payload_json: dict[str, Any]
    created_at: str
    acknowledged_at: str | None = None
    message: str = ""


NOTICES = Table(
    "kernel.notices",
    Notice,
    key=lambda notice: (notice.id,),
    indexes={"to": lambda n: [(n.recipient_intent_id, n.status, n.producer_intent_id, n.notice_type)]},
)


def notify(
    tx: Tx, recipient: str, producer: str, kind: str, message: str, *, key: str = "", **payload: Any
) -> Notice:
    """Store a notice. It replaces a pending one of the same producer, kind and key."""
    waiting = NOTICES.find(tx, "to", recipient, "pending", producer, kind)
    number = next((n.id for n in waiting if n.resource_key == key), None) or NOTICES.next_id(tx)
    notice = Notice(
        number, recipient, producer, kind, key, "pending", payload, stamp(tx.now()), None, message
    )
    NOTICES.put(tx, notice)
    return notice


def inbox(tx: Tx, intent_id: str, *, pending_only: bool = True) -> list[Notice]:
    found = NOTICES.find(tx, "to", intent_id, *(["pending"] if pending_only else []))
    return sorted(found, key=lambda notice: notice.id)


def acknowledge(tx: Tx, notice: Notice) -> None:
    NOTICES.put(tx, attrs.evolve(notice, status="acknowledged", acknowledged_at=stamp(tx.now())))


@operation(
    section="Intents",
    read_only=True,
    for_agents=True,
    tool="list_coordination_notices",
    wrap="notices",
    uri="interlock://intents/{intent_id}/notices",
)
def notices(
    plane: Plane,
    intent_id: IntentId,
    *,
    pending_only: Annotated[
        bool, Param("Pending notices only, or (--all) acknowledged too.", "--all")
    ] = True,
) -> list[Notice]:
    """List an intent's notices, oldest first."""
    with plane.read() as tx:
        return inbox(tx, intent_id, pending_only=pending_only)


@attrs.frozen
class Acknowledged:
    notice_id: int
    acknowledged: bool = True


@operation(
    section="Intents",
    for_agents=True,
    harmless=True,
    tool="acknowledge_coordination_notice",
    text=True,
    view=lambda done: f"Acknowledged notice {done.notice_id}.",
)
def ack_notice(
    plane: Plane,
    notice_id: Annotated[int, Param("The notice's id.")],
    *,
    intent_id: Annotated[str | None, Param("Fail unless the notice is for this intent.", caller=True)] = None,
) -> Acknowledged:
    """Mark a notice as read. A stale intent stays stale until it is amended."""
    with plane.write() as tx:
        notice = NOTICES.get(tx, notice_id)
        if notice is None or intent_id not in (None, notice.recipient_intent_id):
            raise NotFound(f"there is no notice {notice_id}", hint="`interlock notices INTENT` lists them.")
        if notice.status != "pending":
            raise WrongState(f"notice {notice_id} is already acknowledged", hint="Nothing more is needed.")
        acknowledge(tx, notice)
        log(tx, "notice_acknowledged", notice.recipient_intent_id, None, {"notice_id": notice_id})
    return Acknowledged(notice_id)

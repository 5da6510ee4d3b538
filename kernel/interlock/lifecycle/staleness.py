"""Notifies consumers when a producer is amended or released, and marks as stale those that relied on it."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from interlock.audit import log
from interlock.lifecycle.dependencies import EDGES, Edge, incoming, mark
from interlock.lifecycle.notices import notify
from interlock.lifecycle.records import USABLE, State, find, update
from interlock.model.changes import parse_region
from interlock.model.intent import ChangeIntent, Resource
from interlock.model.symbols import signature_key
from interlock.store import Tx

MAX_CHAIN = 30  # of a longer chain, a notice names the root and the nearest links
# An expired one may come back, so it is notified too.
_NOTIFIED_STATES = (
    *USABLE,
    State.STALE,
    State.EXPIRED,
)


def _shape(resource: Resource) -> tuple[object, ...]:
    signature = resource.signature and signature_key(resource.signature)
    region = resource.region and resource.is_path and parse_region(resource.region)
    return resource.kind, resource.identifier, region, signature, resource.subject_concept_id, resource.key


def changed_keys(old: ChangeIntent, new: ChangeIntent) -> set[str]:
    """The dependency keys of resources that an amendment adds, removes or alters."""
    before, after = ({_shape(op.resource): op.resource for op in i.operations} for i in (old, new))
    return {(before.get(shape) or after[shape]).dependency_key for shape in before.keys() ^ after.keys()}


def changed_signatures(old: ChangeIntent, new: ChangeIntent) -> list[dict[str, Any]]:
    after = {(op.resource.dependency_key, op.resource.key): op.resource.signature for op in new.operations}
    changes = []
    for resource in (op.resource for op in old.operations if op.resource.signature):
        now = after.get((resource.dependency_key, resource.key))
        if signature_key(now or "") != signature_key(str(resource.signature)):
            name = ".".join(filter(None, (resource.subject_concept_id, resource.identifier)))
            changes.append({"name": name, "old_signature": resource.signature, "new_signature": now})
    return changes


def _by_consumer(tx: Tx, producer: str) -> dict[str, list[Edge]]:
    found: dict[str, list[Edge]] = {}
    for edge in incoming(tx, producer):
        found.setdefault(edge.intent_id, []).append(edge)
    return found


def invalidate(
    tx: Tx, producer: str, keys: Collection[str], reason: str, changes: Sequence[Mapping[str, Any]] = ()
) -> list[str]:
    """Make stale those who rely on these resources of `producer`, then all who rely on them.

    Each of `changes` has a `name`, an `old_signature` and a `new_signature`. Returns who was notified.
    """
    what = "; ".join(
        f"{c['name']}: {c['old_signature']} is now {c['new_signature'] or 'gone'}" for c in changes
    )
    notified: dict[str, None] = {}
    waiting = deque([([producer], 1)] if keys else [])
    while waiting:
        chain, depth = waiting.popleft()
        direct = depth == 1
        for name, edges in _by_consumer(tx, chain[-1]).items():
            hit = [
                e for e in edges if not direct or e.dependency_kind == "explicit" or e.resource_key in keys
            ]
            record = find(tx, name)
            if not hit or record is None or record.state not in _NOTIFIED_STATES or name == producer:
                continue
            mark(tx, edges, "stale")
            if name in notified:
                continue
            notified[name] = None
            cause = (
                f"{producer} changed {what or ', '.join(sorted(keys))}" if direct else f"{chain[-1]} is stale"
            )
            notice = notify(
                tx,
                name,
                chain[-1],
                "premise_invalidated",
                f"{cause}. Review it, then amend {name}.",
                key=next(filter(None, (edge.resource_key for edge in hit)), ""),
                reason=reason,
                resource_keys=sorted(keys) if direct else [],
                root_producer=producer,
                direct_producer=chain[-1],
                depth=depth,
                dependency_chain=[*chain, name],
                changes=list(changes),
            )
            if record.state in USABLE:
                update(tx, record, state=State.STALE)
                log(tx, "intent_stale", name, record.owner, notice.payload_json | {"producer": chain[-1]})
            waiting.append(([producer, *chain[1:][1 - MAX_CHAIN :], name], depth + 1))
    return list(notified)


def abandon(tx: Tx, producer: str) -> None:
    """Tell consumers that `producer` gave up. What they only read stays as it was, so that edge just goes."""
    for name, edges in _by_consumer(tx, producer).items():
        mark(tx, [e for e in edges if e.dependency_kind == "explicit" and e.status == "active"], "missing")
        EDGES.delete(tx, *(edge for edge in edges if edge.dependency_kind == "premise"))
        if (record := find(tx, name)) and record.state is not State.RELEASED:
            message = f"{producer} was released, so its changes will not arrive."
            notify(tx, name, producer, "producer_released", message, reason="producer_released")

"""Decides on a whole intent against all live work, without changing anything."""

from collections.abc import Sequence
from operator import attrgetter

from interlock.admission.edits import conflicts_with_edits
from interlock.admission.lookups import Lookups
from interlock.admission.rules import conflict_between
from interlock.lifecycle.dependencies import EDGES, Edge, EdgeChanges, incoming, new_edge, outgoing
from interlock.lifecycle.records import USABLE, find
from interlock.lifecycle.reservations import RESERVATIONS, OverlapSearch, Reservation
from interlock.lifecycle.staleness import changed_keys
from interlock.model.intent import ChangeIntent, Conflict, Decision, DecisionKind
from interlock.store import Tx

MAX_LISTED = 200  # overlaps in one decision, which is stored with the intent and read with it

_READ_AND_WRITE = (DecisionKind.CONTRACT_DEPENDENCY, DecisionKind.NOTIFY_ON_CHANGE)
_NEXT_STEP = {
    DecisionKind.REQUIRES_STUB: (
        "Declare the same contract, with its signature and subject, here and in {others}."
    ),
    DecisionKind.SERIALIZE: "Wait until {others} has finished, or narrow the scope to avoid the overlap.",
    DecisionKind.REPLAN: "Agree the base, signature or removal with {others}, then try again.",
}


def _read_edge(tx: Tx, mine: Reservation, theirs: Reservation) -> Edge:
    """The dependency of whichever one reads a resource on the one that changes it."""
    reader, writer = (theirs, mine) if mine.operation.writes else (mine, theirs)
    key = writer.resource.dependency_key
    return new_edge(tx, reader.intent_id, writer.intent_id, key, hint=not reader.operation.committed)


def _edge_changes(tx: Tx, intent: ChangeIntent, read_edges: list[Edge]) -> EdgeChanges:
    name = intent.intent_id
    edges = [new_edge(tx, name, producer) for producer in intent.dependencies]
    edges += sorted(read_edges, key=lambda edge: not edge.hint)  # if an edge is both, the required one wins
    removed = outgoing(tx, name)
    for edge in incoming(tx, name):
        if edge.status == "missing":  # this intent was released, and is now admitted again
            edges.append(new_edge(tx, edge.intent_id, name))
            removed.append(edge)
        # A live reader's edge was just worked out again. A finished or stale reader keeps its old one.
        elif edge.dependency_kind == "premise" and RESERVATIONS.scan(tx, edge.intent_id, limit=1):
            removed.append(edge)
    return EdgeChanges(name, {EDGES.key(e): e for e in edges}, {EDGES.key(e): e for e in removed})


def _conflicts_with_edits(
    tx: Tx, lookups: Lookups, intent: ChangeIntent, reservations: Sequence[Reservation]
) -> list[Conflict]:
    """An intent keeps what it has already reserved, even if somebody has edited it regardless."""
    if not (found := [c for mine in reservations for c in conflicts_with_edits(tx, lookups, mine)]):
        return []
    before = [each.resource for each in RESERVATIONS.scan(tx, intent.intent_id) if each.operation.writes]
    place = attrgetter("identifier", "region")
    reserved = set(map(place, before))
    return [c for c in found if place(c.incoming_operation.resource) not in reserved]


def _reasons_to_reject(tx: Tx, intent: ChangeIntent) -> list[str]:
    rejections = []
    for name in intent.dependencies:
        producer = find(tx, name)
        if producer is None or producer.state not in USABLE:
            state = producer.state if producer else "unknown"
            rejections.append(f"The dependency {name} is {state}: admit it first, or remove it.")
    for operation in intent.operations:
        resource = operation.resource
        if operation.access != "read" and resource.metadata.get("semantic_status") == "ambiguous":
            meanings = ", ".join(resource.metadata.get("semantic_candidates", ()))
            rejections.append(f"{resource.identifier} is ambiguous: set concept_id to one of {meanings}.")
    return rejections


def _decision(intent: ChangeIntent, conflicts: list[Conflict], rejections: list[str]) -> Decision:
    unlisted = len(conflicts) - MAX_LISTED
    if unlisted > 0:
        conflicts = sorted(conflicts, key=lambda c: -c.kind.severity)[:MAX_LISTED]
    worst = max((c.kind for c in conflicts), key=lambda kind: kind.severity, default=DecisionKind.INDEPENDENT)
    kind = DecisionKind.REJECT if rejections else worst
    constraints = [c.reason for c in conflicts if not c.blocking] + [
        f"{op.resource.identifier} is deprecated; the term is {op.resource.metadata.get('canonical')}."
        for op in intent.operations
        if op.writes and op.resource.metadata.get("deprecated")
    ]
    notifications = [c.reason for c in conflicts if c.kind in _READ_AND_WRITE]
    others = ", ".join(list(dict.fromkeys(c.existing_intent_id for c in conflicts if c.blocking))[:5])
    go_ahead = "Go ahead, within the constraints." if constraints else "Go ahead: nothing else overlaps."
    guidance = " ".join(rejections) or _NEXT_STEP.get(kind, go_ahead).format(others=others)
    guidance += f" {unlisted} more overlaps, none more severe, are not listed." if unlisted > 0 else ""
    return Decision(
        kind,
        not kind.blocks,
        intent,
        tuple(conflicts),
        tuple(dict.fromkeys(constraints)),
        tuple(dict.fromkeys(notifications)),
        guidance,
    )


def evaluate(
    tx: Tx,
    lookups: Lookups,
    intent: ChangeIntent,
    reservations: Sequence[Reservation],
    *,
    replacing: ChangeIntent | None = None,
    ignore_own: bool = False,
) -> tuple[Decision, EdgeChanges]:
    """The decision, and the edges that go with it if it is carried out.

    With `ignore_own`, overlaps with the same owner's intents do not count.
    """
    conflicts, read_edges = [], []
    # An amendment may change a contract that its consumers read, because they then go stale.
    consumers = (
        {(e.intent_id, e.resource_key) for e in incoming(tx, intent.intent_id)} if replacing else set()
    )
    altered = changed_keys(replacing, intent) if replacing else set()
    for mine, candidates in zip(reservations, OverlapSearch(tx).of(reservations), strict=True):
        key = mine.resource.dependency_key
        for theirs in candidates:
            amending = key in altered and not consumers.isdisjoint([(theirs.intent_id, k) for k in (key, "")])
            if conflict := conflict_between(mine, theirs, lookups, amending=amending):
                conflicts.append(conflict)
                if conflict.kind in _READ_AND_WRITE:
                    read_edges.append(_read_edge(tx, mine, theirs))
    conflicts += _conflicts_with_edits(tx, lookups, intent, reservations)
    conflicts = [c for c in conflicts if not (ignore_own and c.existing_owner == intent.owner)]
    rejections = _reasons_to_reject(tx, intent)
    if any(c.blocking for c in conflicts):
        return _decision(intent, conflicts, rejections), EdgeChanges(intent.intent_id, {}, {})
    edge_changes = _edge_changes(tx, intent, read_edges)
    if cycle := edge_changes.find_cycle(tx):
        rejections.append(
            f"It would close the dependency cycle {' -> '.join(cycle)}: drop one of those needs."
        )
    return _decision(intent, conflicts, rejections), edge_changes

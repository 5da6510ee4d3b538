"""Weighs a whole intent against everything live, without changing anything."""

from collections.abc import Sequence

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

_PREMISES = (DecisionKind.CONTRACT_DEPENDENCY, DecisionKind.NOTIFY_ON_CHANGE)
_WAY_FORWARD = {
    DecisionKind.REQUIRES_STUB: (
        "Declare the same contract, with its signature and subject, here and in {others}."
    ),
    DecisionKind.SERIALIZE: "Wait until {others} has finished, or narrow the scope so that they do not meet.",
    DecisionKind.REPLAN: "Agree the base, signature or removal with {others}, then try again.",
}


def _premise(tx: Tx, mine: Reservation, theirs: Reservation) -> Edge:
    reader, writer = (theirs, mine) if mine.operation.writes else (mine, theirs)
    key = writer.resource.premise_key
    return new_edge(tx, reader.intent_id, writer.intent_id, key, hint=not reader.operation.committed)


def _edge_changes(tx: Tx, intent: ChangeIntent, premises: list[Edge]) -> EdgeChanges:
    name = intent.intent_id
    edges = [new_edge(tx, name, producer) for producer in intent.dependencies]
    edges += sorted(premises, key=lambda edge: not edge.hint)  # so a firm edge replaces its hinted twin
    removed = outgoing(tx, name)
    for edge in incoming(tx, name):
        if edge.status == "missing":  # it was released, and is back
            edges.append(new_edge(tx, edge.intent_id, name))
            removed.append(edge)
        # Live readers were all just met again; the edges of finished or stale ones are history, and stay.
        elif edge.dependency_kind == "premise" and RESERVATIONS.scan(tx, edge.intent_id, limit=1):
            removed.append(edge)
    return EdgeChanges(name, {EDGES.key(e): e for e in edges}, {EDGES.key(e): e for e in removed})


def _objections(tx: Tx, intent: ChangeIntent) -> list[str]:
    objections = []
    for name in intent.dependencies:
        producer = find(tx, name)
        if producer is None or producer.state not in USABLE:
            state = producer.state if producer else "unknown"
            objections.append(f"The dependency {name} is {state}: admit it first, or remove it.")
    for operation in intent.operations:
        resource = operation.resource
        if operation.access != "read" and resource.metadata.get("semantic_status") == "ambiguous":
            meanings = ", ".join(resource.metadata.get("semantic_candidates", ()))
            objections.append(f"{resource.identifier} is ambiguous: set concept_id to one of {meanings}.")
    return objections


def _decision(intent: ChangeIntent, conflicts: list[Conflict], objections: list[str]) -> Decision:
    unlisted = len(conflicts) - MAX_LISTED
    if unlisted > 0:
        conflicts = sorted(conflicts, key=lambda c: -c.kind.severity)[:MAX_LISTED]
    worst = max((c.kind for c in conflicts), key=lambda kind: kind.severity, default=DecisionKind.INDEPENDENT)
    kind = DecisionKind.REJECT if objections else worst
    constraints = [c.reason for c in conflicts if not c.blocking] + [
        f"{op.resource.identifier} is deprecated; the term is {op.resource.metadata.get('canonical')}."
        for op in intent.operations
        if op.writes and op.resource.metadata.get("deprecated")
    ]
    notifications = [c.reason for c in conflicts if c.kind in _PREMISES]
    others = ", ".join(list(dict.fromkeys(c.existing_intent_id for c in conflicts if c.blocking))[:5])
    go_ahead = "Go ahead, within the constraints." if constraints else "Go ahead: nothing else overlaps."
    guidance = " ".join(objections) or _WAY_FORWARD.get(kind, go_ahead).format(others=others)
    guidance += f" {unlisted} more overlaps, none more severe, are not listed." * (unlisted > 0)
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
    beside_own: bool = False,
) -> tuple[Decision, EdgeChanges]:
    """The decision, and the edges that go with it if it is carried out.

    With `beside_own`, nothing of the same owner stands in the way.
    """
    conflicts, premises = [], []
    # Someone's stray edit must not cost an intent what it already holds.
    before = [
        reservation.resource
        for reservation in RESERVATIONS.scan(tx, intent.intent_id)
        if reservation.operation.writes
    ]
    held = {(resource.identifier, resource.region) for resource in before}
    # An amendment may change a contract only under those who already follow it, as they will go stale.
    followers = (
        {(e.intent_id, e.resource_key) for e in incoming(tx, intent.intent_id)} if replacing else set()
    )
    altered = changed_keys(replacing, intent) if replacing else set()
    for mine, candidates in zip(reservations, OverlapSearch(tx).of(reservations), strict=True):
        key = mine.resource.premise_key
        for theirs in candidates:
            amending = key in altered and not followers.isdisjoint([(theirs.intent_id, k) for k in (key, "")])
            if conflict := conflict_between(mine, theirs, lookups, amending=amending):
                conflicts.append(conflict)
                if conflict.kind in _PREMISES:
                    premises.append(_premise(tx, mine, theirs))
        if mine.operation.writes and (mine.resource.identifier, mine.resource.region) not in held:
            conflicts += conflicts_with_edits(tx, lookups, mine)
    conflicts = [c for c in conflicts if not (beside_own and c.existing_owner == intent.owner)]
    objections = _objections(tx, intent)
    edge_changes = _edge_changes(tx, intent, premises)
    if not any(c.blocking for c in conflicts) and (cycle := edge_changes.find_cycle(tx)):
        objections.append(
            f"It would close the dependency cycle {' -> '.join(cycle)}: drop one of those needs."
        )
    return _decision(intent, conflicts, objections), edge_changes

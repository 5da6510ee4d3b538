"""The context pack: all that a worker needs to know of its intent, and no more."""

import attrs

from interlock.lifecycle.dependencies import Edge, outgoing
from interlock.lifecycle.notices import Notice, inbox
from interlock.lifecycle.records import USABLE, State, fetch, find
from interlock.model.intent import Access, Commitment, DecisionKind, Kind, Operation, Resource
from interlock.operations import IntentId, operation
from interlock.plane import Plane
from interlock.store import Tx

WORKER_RULES = (
    "Change only what your permissions enable, and stay inside any region or symbol.",
    "Promote a contingent path before you first change it.",
    "Amend the intent before you widen its scope or alter a contract.",
    "Use the canonical terms and keep the listed signatures.",
    "If the intent goes stale or its lease expires, stop and have it admitted again.",
)
OPEN_RULES = ("Change anything that no other intent has declared.", WORKER_RULES[-1])


@attrs.frozen
class Permission:
    access: Access
    kind: Kind
    identifier: str
    region: str | None
    concept_id: str | None
    subject_concept_id: str | None
    required: bool
    commitment: Commitment
    write_enabled: bool


@attrs.frozen
class Contract:
    identifier: str
    signature: str | None
    access: Access
    concept_id: str | None
    subject_concept_id: str | None


@attrs.frozen
class Terminology:
    concept_id: str
    canonical: str | None
    surface: str
    deprecated: bool


@attrs.frozen
class Dependency:
    intent_id: str
    owner: str | None
    available: bool
    status: str
    kinds: list[str]
    resource_keys: list[str]
    contracts: list[Resource]


@attrs.frozen
class Coordination:
    admission_kind: DecisionKind
    constraints: tuple[str, ...]
    notifications: tuple[str, ...]
    pending_notices: list[Notice]


@attrs.frozen(kw_only=True)
class ContextPack:
    protocol: str = "claim-plane.context-pack.v1"
    intent_id: str
    task_id: str
    owner: str
    state: State
    base_revision: str
    permissions: list[Permission]
    contracts: list[Contract]
    terminology: list[Terminology]
    preserves: tuple[str, ...]
    acceptance: tuple[str, ...]
    dependencies: list[Dependency]
    coordination: Coordination
    worker_rules: tuple[str, ...]


def _permission(op: Operation) -> Permission:
    r, enabled = op.resource, op.committed or op.access is Access.READ
    return Permission(
        op.access,
        r.kind,
        r.identifier,
        r.region,
        r.concept_id,
        r.subject_concept_id,
        op.required,
        op.commitment,
        enabled,
    )


def _dependency(tx: Tx, name: str, edges: list[Edge]) -> Dependency:
    producer = find(tx, name)
    if producer is None:  # named by an intent that was refused for it
        return Dependency(name, None, False, "missing", [], [], [])
    status = next((edge.status for edge in edges if edge.status != "active"), "active")
    return Dependency(
        intent_id=name,
        owner=producer.owner,
        available=status == "active" and producer.state in USABLE,
        status=status,
        kinds=sorted({edge.dependency_kind for edge in edges}),
        resource_keys=sorted({edge.resource_key for edge in edges} - {""}),
        contracts=[op.resource for op in producer.intent.operations if op.resource.kind is Kind.CONTRACT],
    )


@operation(
    section="Intents",
    read_only=True,
    for_agents=True,
    tool="get_worker_context",
    uri="interlock://intents/{intent_id}/context",
)
def context(plane: Plane, intent_id: IntentId) -> ContextPack:
    """Show what a worker may change, what it relies on, and its pending notices."""
    with plane.read() as tx:
        record = fetch(tx, intent_id)
        producers: dict[str, list[Edge]] = {name: [] for name in record.intent.dependencies}
        for edge in outgoing(tx, intent_id):
            producers.setdefault(edge.depends_on_intent_id, []).append(edge)
        dependencies = [_dependency(tx, name, edges) for name, edges in producers.items()]
        pending = inbox(tx, intent_id)
    intent, decision = record.intent, record.decision
    accessed = [(op.access, op.resource) for op in intent.operations]
    terms = [
        Terminology(
            r.concept_id, r.metadata.get("canonical"), r.identifier, bool(r.metadata.get("deprecated"))
        )
        for _, r in accessed
        if r.concept_id
    ]
    return ContextPack(
        intent_id=intent.intent_id,
        task_id=intent.task_id,
        owner=intent.owner,
        state=record.state,
        base_revision=intent.base_revision,
        permissions=[_permission(op) for op in intent.operations],
        contracts=[
            Contract(r.identifier, r.signature, access, r.concept_id, r.subject_concept_id)
            for access, r in accessed
            if r.kind is Kind.CONTRACT
        ],
        terminology=list({term.concept_id: term for term in terms}.values()),
        preserves=intent.preserves,
        acceptance=intent.acceptance,
        dependencies=dependencies,
        coordination=Coordination(decision.kind, decision.constraints, decision.notifications, pending),
        worker_rules=OPEN_RULES if intent.open else WORKER_RULES,
    )

"""Claims: shorthand for an intent on one name or path, which nobody else may change."""

import os
import re
from typing import Annotated, Any, Literal

import attrs

from interlock.admission.admit import prepare, reserve, save
from interlock.admission.canonical import MAX_IDENTIFIER_BYTES, canonical_intent, clean_name
from interlock.admission.evaluation import evaluate
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.admission.places import reservations_for
from interlock.audit import CLAIM_DECIDED, log
from interlock.codec import digest
from interlock.errors import InvalidInput
from interlock.lifecycle.leases import set_state
from interlock.lifecycle.records import LIVE, Record, State, find, live
from interlock.lifecycle.reservations import Reservation
from interlock.model.intent import (
    DEFAULT_LEASE,
    Access,
    ChangeIntent,
    Conflict,
    DecisionKind,
    Kind,
    Operation,
    Resource,
    name_key,
)
from interlock.model.symbols import signature_key
from interlock.operations import Param, operation
from interlock.paths import normalize_path, root_of
from interlock.plane import Plane
from interlock.store import Tx

ClaimType = Literal["name", "contract", "scope"]
VerdictKind = Literal["granted", "duplicate", "contract_mismatch", "conflict"]
Owner = Annotated[str, Param("Who owns the claim.", caller=True)]

_KINDS = {"name": Kind.SYMBOL, "contract": Kind.CONTRACT, "scope": Kind.FILE}
_ID_PREFIX = "claim:"
_PATH_LIKE = re.compile(r"\S*[/\\]\S*|\*\.\S+")  # lib/a.py or *.md, but not a route such as `GET /users`
_DOTTED_NAME = re.compile(r"\w+(\.\w+)*")


@attrs.frozen
class Claim:
    claim_type: ClaimType
    identifier: str
    owner: str
    signature: str | None
    task_id: str | None
    metadata: dict[str, Any]
    lease_seconds: int


@attrs.frozen
class Verdict:
    kind: VerdictKind
    granted: bool
    claim: Claim
    incumbent: str | None = None
    incumbent_signature: str | None = None
    guidance: str = ""


@attrs.frozen
class Grant:
    claim_type: ClaimType
    key: str
    canonical_key: str | None
    identifier: str
    owner: str
    signature: str | None
    task_id: str | None
    metadata_json: dict[str, Any]
    granted_at: str
    lease_expires_at: str | None
    version: int
    intent_id: str


def refusal(asked: Claim, mine: Resource, holder: str, held: Resource) -> Verdict:
    kind: VerdictKind = "conflict"
    if mine.signature and held.signature and signature_key(mine.signature) != signature_key(held.signature):
        kind = "contract_mismatch"
    elif mine.concept_id and name_key(mine.identifier) != name_key(held.identifier):
        kind = "duplicate"
    guidance = f"{holder} holds {held.identifier}. Build on theirs, or wait until it is released."
    return Verdict(kind, False, asked, holder, held.signature, guidance)


def _same_contract(conflict: Conflict) -> bool:
    """Unlike an intent, a claim on a reserved contract is refused even if the signatures are equal."""
    return conflict.existing_operation.writes and conflict.existing_operation.resource.kind is Kind.CONTRACT


def _grant_or_refuse(
    tx: Tx, lookups: Lookups, asked: Claim, intent: ChangeIntent, reservations: list[Reservation], note: str
) -> Verdict:
    decision, edge_changes = evaluate(tx, lookups, intent, reservations, ignore_own=True)
    if blocker := next((c for c in decision.conflicts if c.blocking or _same_contract(c)), None):
        mine, held = blocker.incoming_operation.resource, blocker.existing_operation.resource
        return refusal(asked, mine, blocker.existing_owner, held)
    if decision.kind is DecisionKind.REJECT:
        return Verdict("conflict", False, asked, guidance=decision.guidance)
    guidance = f"{asked.identifier} is reserved for {intent.owner}.{note}"
    save(tx, find(tx, intent.intent_id), attrs.evolve(decision, guidance=guidance), State.ADMITTED)
    reserve(tx, reservations, edge_changes)
    return Verdict("granted", True, asked, guidance=guidance)


def _path_in(plane: Plane, text: str) -> str | None:
    """The path or glob that a claim's text may stand for. None if it can only be a name."""
    root = root_of(plane)
    file, _, rest = text.partition(":")
    if rest.startswith(":"):
        return None  # path::symbol
    if rest and os.path.isfile(root / file):
        hint = (
            f"Claim {file}, or one symbol as {file}::NAME. To reserve lines, admit an intent with a region."
        )
        raise InvalidInput(f"{text!r} is neither a file nor a symbol", hint=hint)
    if not os.path.lexists(root / text) and os.path.lexists(plane.cwd / text):
        meant = str(plane.cwd / text)  # it was typed in a subfolder
    else:
        meant = text
    is_file = os.path.isfile(root / meant) or ("." in text and plane.extractor(text) is not None)
    if not (is_file or _PATH_LIKE.fullmatch(text)):
        return None
    try:
        return normalize_path(plane, meant)
    except InvalidInput:
        if is_file:
            raise
        return None  # a route such as /api/users


def _resources(plane: Plane, asked: Claim) -> list[Resource]:
    """What to reserve, so that a claim guards what its text names even if its type says otherwise.

    `lib/a.py` is a file. `Response.json` may be a method or a file yet to be made, so both are reserved.
    """
    text = clean_name(asked.identifier, "an identifier", MAX_IDENTIFIER_BYTES)
    typed, path = Resource(_KINDS[asked.claim_type], text, asked.signature), _path_in(plane, text)
    if path is None:
        return [typed, *(_defined_symbol(plane, text) if typed.is_path else ())]
    file = Resource(Kind.FILE, path, asked.signature)
    may_be_name = typed.kind is Kind.CONTRACT or (
        typed.kind is Kind.SYMBOL
        and _DOTTED_NAME.fullmatch(text)
        and not os.path.lexists(root_of(plane) / path)
    )
    return [typed, file] if may_be_name else [file]


def _defined_symbol(plane: Plane, text: str) -> list[Resource]:
    """For a scope such as `Cart.add`, which is no path but is defined in the code."""
    if not _DOTTED_NAME.fullmatch(text) or os.path.lexists(root_of(plane) / text):
        return []
    symbol = Resource(Kind.SYMBOL, text)
    probe = ChangeIntent(
        intent_id="", owner="", base_revision="HEAD", operations=(Operation(Access.WRITE, symbol),)
    )
    return [symbol] if reservations_for(plane, probe)[0].places else []


@operation(section="Intents", tool="claim_artifact", refused=lambda verdict: not verdict.granted)
def claim(
    plane: Plane,
    identifier: Annotated[str, Param("A symbol, a contract, a path or a glob.")],
    *,
    owner: Owner,
    claim_type: Annotated[ClaimType, Param("name, contract or scope.", "--type")] = "name",
    signature: Annotated[str | None, Param("The signature that it will have.")] = None,
    task_id: Annotated[str | None, Param("The task that it is for.", "--task")] = None,
    lease_seconds: Annotated[int, Param("How long it lasts; claim it again to renew.")] = DEFAULT_LEASE,
) -> Verdict:
    """Reserve one name, contract or path without writing an intent."""
    asked = Claim(claim_type, identifier, owner, signature, task_id, {}, lease_seconds)
    draft = ChangeIntent(
        intent_id=_ID_PREFIX,
        owner=owner,
        base_revision="HEAD",
        operations=tuple(Operation(Access.WRITE, each, required=False) for each in _resources(plane, asked)),
        lease_seconds=lease_seconds,
        metadata={"claim_type": claim_type, "claim_task": task_id},
    )
    draft = canonical_intent(plane, draft, must_pin=False)
    resource = draft.operations[0].resource
    subject = resource.identifier if resource.is_path else [resource.location[0], resource.key]
    name = _ID_PREFIX + digest([claim_type, subject, draft.owner])[:16]
    intent = attrs.evolve(draft, intent_id=name, task_id=task_id or name)
    reservations = prepare(plane, intent, any_base=True)
    is_folder = not resource.is_path and os.path.isdir(root_of(plane) / resource.identifier)
    note = f" That is the name, not the folder: for that, claim {resource.identifier}/." if is_folder else ""

    def body(tx: Tx, lookups: Lookups) -> Verdict:
        verdict = _grant_or_refuse(tx, lookups, asked, intent, reservations, note)
        details = {"key": name_key(identifier), "details_json": {"canonical_key": resource.concept_id}}
        answer = {"verdict": verdict.kind, "incumbent": verdict.incumbent, "guidance": verdict.guidance}
        log(
            tx,
            CLAIM_DECIDED,
            name,
            owner,
            attrs.asdict(asked) | details | answer | {"fingerprint": digest(asked)[:20]},
        )
        return verdict

    return write_with_lookups(plane, body)


def _grant(record: Record) -> Grant:
    intent = record.intent
    resource = intent.operations[0].resource
    return Grant(
        claim_type=intent.metadata["claim_type"],
        key=name_key(resource.identifier),
        canonical_key=resource.concept_id,
        identifier=resource.identifier,
        owner=record.owner,
        signature=resource.signature,
        task_id=intent.metadata.get("claim_task"),
        metadata_json={},
        granted_at=record.created_at,
        lease_expires_at=record.lease_expires_at,
        version=record.version,
        intent_id=record.intent_id,
    )


def _grants(tx: Tx, *term: str) -> list[Grant]:
    claimed = (r for r in live(tx, *term) if r.intent_id.startswith(_ID_PREFIX))
    return [_grant(record) for record in claimed if "claim_type" in record.intent.metadata]


def _lines(grants: list[Grant]) -> str:
    return (
        "\n".join(
            f"[{g.claim_type}] {g.identifier} -> {g.owner}{f' sig={g.signature}' if g.signature else ''}"
            f" lease={g.lease_expires_at}"
            for g in grants
        )
        or "No active grants."
    )


@operation(section="Intents", read_only=True, tool="list_claims", wrap="grants", text=True, view=_lines)
def claims(plane: Plane) -> list[Grant]:
    """List the live claims."""
    with plane.read() as tx:
        return _grants(tx)


@attrs.frozen
class ClaimsReleased:
    owner: str
    released: int


@operation(
    section="Intents",
    tool="release_claims",
    text=True,
    view=lambda done: f"Released {done.released} grant(s) held by {done.owner}.",
)
def release(plane: Plane, owner: Owner) -> ClaimsReleased:
    """Give up all of an owner's claims. Its other intents stay."""
    with plane.write() as tx:
        grants = _grants(tx, "owner", owner.strip())
        for grant in grants:
            set_state(tx, grant.intent_id, LIVE, State.RELEASED)
    return ClaimsReleased(owner, len(grants))

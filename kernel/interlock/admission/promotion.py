"""Turns contingent scope into committed scope, just before it is first changed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

import attrs

from interlock.admission.admit import ExpectedVersion, prepare, refused, reserve, save
from interlock.admission.canonical import MAX_IDENTIFIER_BYTES, clean_name
from interlock.admission.evaluation import evaluate
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.audit import log
from interlock.errors import InvalidInput, NotFound
from interlock.lifecycle.records import LIVE, Record, fetch
from interlock.lifecycle.reservations import Reservation
from interlock.model import globs
from interlock.model.changes import Region, parse_region
from interlock.model.intent import Access, ChangeIntent, Commitment, Decision, Operation
from interlock.operations import IntentId, Param, operation
from interlock.paths import normalize_path, path_key
from interlock.plane import Plane
from interlock.store import Tx
from interlock.tables import sharing_rows


def _bounds(candidate: Operation) -> Region | None:
    return parse_region(candidate.resource.region) if candidate.resource.region else None


def _narrowness(candidate: Operation) -> tuple[float, bool]:
    bounds = _bounds(candidate)
    return bounds.end - bounds.start if bounds else float("inf"), globs.is_glob(candidate.resource.identifier)


def _promoted(
    plane: Plane, intent: ChangeIntent, path: str, modes: Sequence[Access], region: Region | None
) -> ChangeIntent:
    def fits(each: Operation) -> bool:
        if each.committed or not each.resource.is_path or each.access not in modes:
            return False
        bounds = _bounds(each)
        covered = globs.covers(path_key(plane, each.resource.identifier), path_key(plane, path))
        return covered and (bounds is None or (region is not None and bounds.contains(region)))

    chosen = min(filter(fits, intent.operations), key=_narrowness, default=None)
    if chosen is None:
        message = (
            f"no contingent {'/'.join(modes)} of {intent.intent_id!r} covers {path} {region or ''}".strip()
        )
        raise NotFound(message, hint="Check --mode and --region, or amend the intent to add it.")
    committed = attrs.evolve(chosen, commitment=Commitment.COMMITTED)
    declared = chosen.resource
    if path_key(plane, declared.identifier) == path_key(plane, path) and (declared.region or region is None):
        operations = [committed if each is chosen else each for each in intent.operations]
    else:
        narrowed = attrs.evolve(
            declared,
            identifier=globs.escape(path),
            region=str(region) if region else None,
            metadata=declared.metadata | {"promoted_from_contingent": declared.identifier},
        )
        copy = attrs.evolve(committed, resource=narrowed)
        operations = list(intent.operations)
        if copy not in operations:
            operations.insert(operations.index(chosen) + 1, copy)
    return attrs.evolve(intent, operations=tuple(operations))


def _audit_details(before: ChangeIntent, decision: Decision) -> dict[str, Any]:
    """For the audit. With the whole intent in each event, the log would grow as the square of the scope."""
    kept = set(map(id, before.operations))
    return {
        "promoted_operations": [{"committed": op} for op in decision.intent.operations if id(op) not in kept],
        "decision": attrs.asdict(decision, recurse=False, filter=attrs.filters.exclude("intent")),
    }


def _commit(
    seen: Record,
    intent: ChangeIntent,
    reservations: list[Reservation],
    asked: Mapping[str, Any],
    tx: Tx,
    lookups: Lookups,
) -> Decision | None:
    record = fetch(tx, intent.intent_id, LIVE)
    if record.version != seen.version:
        return None
    decision, edge_changes = evaluate(tx, lookups, intent, reservations)
    if decision.allowed:
        save(tx, record, decision, record.state, revised=True)
        reserve(tx, reservations, edge_changes)
        lookups.plane.host.hook.interlock_promoted(tx=tx, intent_id=intent.intent_id, version=record.version)
    event = "intent_scope_expanded" if decision.allowed else "intent_scope_expansion_rejected"
    log(tx, event, intent.intent_id, intent.owner, {**asked, **_audit_details(seen.intent, decision)})
    return decision


def expand(
    plane: Plane,
    intent_id: str,
    widen: Callable[[ChangeIntent], ChangeIntent],
    expected_version: int | None = None,
    **asked: Any,
) -> Decision:
    """Admit a live intent afresh with more of its scope committed. Nobody goes stale. `asked` is logged."""
    while True:
        with sharing_rows():
            with plane.read() as tx:
                seen = fetch(tx, intent_id, LIVE, version=expected_version)
            intent = widen(seen.intent)
            intent = attrs.evolve(intent, metadata=intent.metadata | {"_scope_expansion": True})
            if decision := write_with_lookups(
                plane, partial(_commit, seen, intent, prepare(plane, intent), asked)
            ):
                return decision


@operation(section="Intents", tool="promote_contingent_scope", refused=refused)
def promote_scope(
    plane: Plane,
    intent_id: IntentId,
    path: Annotated[str, Param("The file that is about to change.")],
    *,
    modes: Annotated[Sequence[Access], Param("The accesses to look among.", "--mode")] = (Access.WRITE,),
    region: Annotated[str | None, Param("Only these lines, such as lines:20-24.")] = None,
    expected_version: ExpectedVersion = None,
) -> Decision:
    """Reserve one file of an intent's contingent scope. A refusal changes nothing."""
    normalized = normalize_path(plane, clean_name(path, "the path", MAX_IDENTIFIER_BYTES))
    if normalized.endswith("**"):
        raise InvalidInput(f"{path!r} is a folder", hint="Promote one file at a time.")
    lines = parse_region(region) if region else None
    widen = partial(_promoted, plane, path=normalized, modes=modes, region=lines)
    return expand(plane, intent_id, widen, expected_version, path=normalized, modes=modes, region=region)

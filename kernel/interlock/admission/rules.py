"""The outcome for one pair of overlapping holds. Pure: no store, no git."""

import attrs

from interlock.admission.facts import Facts
from interlock.admission.holds import Hold
from interlock.admission.overlap import apart, overlaps
from interlock.model.decision import Conflict, Outcome
from interlock.model.intent import Access, Kind, Operation
from interlock.model.symbols import signature_key

Ruling = tuple[Outcome, str]


def projected(operation: Operation) -> Operation:
    """Until it is promoted, a contingent mutation counts as a read."""
    if operation.committed or operation.access is Access.READ:
        return operation
    metadata = operation.metadata | {"contingent_projection": operation.access.value}
    return attrs.evolve(operation, access=Access.READ, required=False, metadata=metadata)


def _contracts(mine: Operation, theirs: Operation, amending: bool) -> Ruling:
    wanted, held = mine.resource.signature, theirs.resource.signature
    differ = bool(wanted and held and signature_key(wanted) != signature_key(held))
    mismatch = Outcome.REPLAN, f"the signatures differ: {wanted} against {held}"
    if not (mine.writes and theirs.writes):
        # An amending producer may change its contract; its consumers go stale instead.
        if differ and not (amending and mine.writes):
            return mismatch
        return Outcome.CONTRACT_DEPENDENCY, "the reader builds on the writer's contract"
    if differ:
        return mismatch
    if wanted and held:
        return Outcome.PARALLEL_WITH_CONSTRAINT, f"both must keep the signature {held}"
    return Outcome.REQUIRES_STUB, "both change it, and one gives no signature"


def _names(mine: Hold, theirs: Hold, amending: bool) -> Ruling:
    loose = (Access.DOCUMENT, Access.TEST)
    if not any(h.operation.access in loose or h.resource.kind is Kind.CONCEPT for h in (mine, theirs)):
        return Outcome.SERIALIZE, "both change it"
    if set(mine.contracts) & set(theirs.contracts):
        return Outcome.COMPATIBLE_OVERLAP, "both must keep the contract that they share"
    if amending and mine.contracts and theirs.contracts:  # or neither could ever move first
        return Outcome.COMPATIBLE_OVERLAP, "it goes stale until it takes up the new contract"
    return Outcome.REQUIRES_STUB, "they share no contract whose subject it is"


def _rule(mine: Hold, theirs: Hold, facts: Facts, amending: bool) -> Ruling:
    a, b = mine.operation, theirs.operation
    if (
        mine.base
        and theirs.base
        and mine.base != theirs.base
        and not facts.related(mine.commit, theirs.commit)
    ):
        return Outcome.REPLAN, "their bases are not known to share history"
    if any(each.writes and each.access in (Access.DELETE, Access.RENAME) for each in (a, b)):
        return Outcome.REPLAN, "one deletes or renames it"
    if a.resource.kind is Kind.CONTRACT:
        return _contracts(a, b, amending)
    if not (a.writes and b.writes):
        return Outcome.NOTIFY_ON_CHANGE, "the reader is told if the writer changes its plan"
    if not (a.resource.is_path or b.resource.is_path):
        return _names(mine, theirs, amending)
    if apart(mine, theirs, facts):
        return Outcome.PARALLEL_WITH_CONSTRAINT, "each must stay within its own lines"
    return Outcome.SERIALIZE, "both change it"


def describe(operation: Operation) -> str:
    resource = operation.resource
    return " ".join(filter(None, (operation.access, resource.identifier, resource.region)))


def judge_pair(mine: Hold, theirs: Hold, facts: Facts, *, amending: bool = False) -> Conflict | None:
    if not (mine.operation.writes or theirs.operation.writes) or not overlaps(mine, theirs):
        return None
    outcome, why = _rule(mine, theirs, facts, amending)
    a, b = projected(mine.operation), projected(theirs.operation)
    reason = f"{describe(a)} meets {theirs.intent_id}'s {describe(b)}: {why}."
    return Conflict(theirs.intent_id, theirs.owner, outcome, a, b, reason, outcome.blocks)

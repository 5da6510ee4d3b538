"""The answer to a request for admission."""

from enum import StrEnum

import attrs

from interlock.model.intent import ChangeIntent, Operation


class Outcome(StrEnum):
    """In rising order of severity."""

    INDEPENDENT = "independent"
    COMPATIBLE_OVERLAP = "compatible_overlap"
    CONTRACT_DEPENDENCY = "contract_dependency"
    NOTIFY_ON_CHANGE = "notify_on_change"
    PARALLEL_WITH_CONSTRAINT = "parallel_with_constraint"
    REQUIRES_STUB = "requires_stub"
    SERIALIZE = "serialize"
    REPLAN = "replan"
    REJECT = "reject"

    @property
    def severity(self) -> int:
        return Outcome._member_names_.index(self.name)

    @property
    def blocks(self) -> bool:
        return self.severity >= Outcome.REQUIRES_STUB.severity


@attrs.frozen
class Conflict:
    """One overlap with another intent, which may or may not block."""

    existing_intent_id: str
    existing_owner: str
    kind: Outcome
    incoming_operation: Operation
    existing_operation: Operation
    reason: str
    blocking: bool


@attrs.frozen
class Decision:
    kind: Outcome
    allowed: bool
    intent: ChangeIntent
    conflicts: tuple[Conflict, ...] = ()
    constraints: tuple[str, ...] = ()
    notifications: tuple[str, ...] = ()
    guidance: str = ""

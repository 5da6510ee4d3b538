"""A risk score that anyone can add up by hand, and the tier that follows from it."""

from typing import Literal

import attrs

from interlock import Access, Kind, Plane, operation
from interlock.lifecycle.records import Record
from interlock.operations import IntentId

Tier = Literal["economy", "standard", "frontier"]


@attrs.frozen
class Route:
    tier: Tier
    risk_score: int
    reasons: list[str]
    fallback_tier: Tier | None


def _risks(record: Record) -> dict[str, int]:
    intent = record.intent
    count, overlaps = len(intent.operations), len(record.decision.conflicts)
    contracts = sum(
        op.resource.kind is Kind.CONTRACT and op.access is not Access.READ for op in intent.operations
    )
    removals = sum(op.access in (Access.DELETE, Access.RENAME) for op in intent.operations)
    points = {
        f"operations: {count}": 3 if count >= 8 else 1 if count >= 4 else 0,
        f"contracts changed: {contracts}": min(2 * contracts, 4),
        f"deletions and renames: {removals}": 4 * removals,
        f"overlaps with other work: {overlaps}": min(2 * overlaps, 4),
        "no acceptance commands": 2 * (not intent.acceptance),
        "nothing to preserve": 1 * (not intent.preserves),
        "security-sensitive": 5 * bool(intent.metadata.get("security_sensitive")),
        "a migration": 3 * bool(intent.metadata.get("migration")),
    }
    return {reason: score for reason, score in points.items() if score}


@operation(section="Intents", read_only=True, tool="recommend_worker_tier")
def route(plane: Plane, intent_id: IntentId) -> Route:
    """Recommend a model tier for an intent, with the reasons. The same checks apply to every tier."""
    risks = _risks(plane.intent(intent_id))
    score, reasons = sum(risks.values()), [f"{reason} (+{points})" for reason, points in risks.items()]
    if score >= 6:
        return Route("frontier", score, reasons, None)
    if score >= 3:
        return Route("standard", score, reasons, "frontier")
    return Route("economy", score, reasons, "standard")

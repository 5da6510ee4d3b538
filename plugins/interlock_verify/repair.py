"""Lists the steps that would clear a report's findings. The same findings always give the same plan."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import attrs

from interlock.codec import OMIT_DEFAULT
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock_verify.model import Code, Finding, Manifest, Report
from interlock_verify.verifier import verify

VERIFY, INTEGRATE = "interlock verify-git", "interlock integrate <spec.json>"
_MAX_LISTED = 20
_REPLANS = ("redeclare_scope", "pin_base", "refresh_dependency", "serialize", "declare_read")
_REVIEW = ("human_review", 50)
_STEPS: dict[Code, tuple[str, int]] = {
    "stale_base": ("pin_base", 1),
    "snapshot_mutation": ("rerun_acceptance", 1),
    "dependency_missing": ("refresh_dependency", 2),
    "dependency_stale": ("refresh_dependency", 2),
    "undeclared_read": ("declare_read", 2),
    "observed_dependency_missing": ("declare_read", 2),
    "cross_intent_collision": ("serialize", 3),
    "contract_mismatch": ("align_contract", 5),
    "region_violation": ("repair_region", 8),
    "undeclared_change": ("redeclare_scope", 10),
    "acceptance_failed": ("rerun_acceptance", 15),
    "contract_missing": ("add_missing_artifact", 20),
    "missing_declared_change": ("add_missing_artifact", 30),
}
_LEADS = {
    "pin_base": "Put the work on the base that was admitted.",
    "rerun_acceptance": "Make these commands pass and leave the tree unchanged, within the declared scope.",
    "refresh_dependency": "Catch up with what this work relies on.",
    "declare_read": "Declare what was read.",
    "serialize": "Leave this to the other intent, or redo it on top of that one's work.",
    "align_contract": "Write the declared signature, or amend the contract so that its consumers are told.",
    "repair_region": "Keep the edits inside the declared lines and symbols.",
    "redeclare_scope": "Undo these changes, or have them admitted by an amendment.",
    "add_missing_artifact": "Finish what the intent declares.",
    "human_review": "Review this.",
}


@attrs.frozen
class Action:
    kind: str
    instruction: str
    paths: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    related_intents: tuple[str, ...] = ()
    priority: int = 50  # lowest first
    # The failing command's output, or both sides of the conflict.
    output: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)


@attrs.frozen
class RepairPlan:
    intent_id: str
    requires_replan: bool
    actions: tuple[Action, ...]
    rerun_checks: tuple[str, ...]


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({value for value in values if value}))


def _action(kind: str, priority: int, findings: Sequence[Finding]) -> Action:
    messages = _distinct(finding.message for finding in findings)
    more = [f"And {len(messages) - _MAX_LISTED} more."] if messages[_MAX_LISTED:] else []
    return Action(
        kind,
        "\n".join([_LEADS[kind], *messages[:_MAX_LISTED], *more]),
        _distinct(finding.path for finding in findings),
        _distinct(finding.identifier for finding in findings),
        _distinct(finding.related_intent_id for finding in findings),
        priority,
        "\n".join(_distinct(finding.output for finding in findings)) or None,
    )


def _plan(intent_id: str, actions: Sequence[Action], check: str) -> RepairPlan:
    replan = any(action.kind in _REPLANS for action in actions)
    return RepairPlan(intent_id, replan, tuple(sorted(actions, key=lambda a: (a.priority, a.kind))), (check,))


def plan_repair(report: Report) -> RepairPlan:
    grouped: dict[tuple[str, int], list[Finding]] = {}
    for finding in report.findings:
        grouped.setdefault(_STEPS.get(finding.code, _REVIEW), []).append(finding)
    return _plan(report.intent_id, [_action(*step, findings) for step, findings in grouped.items()], VERIFY)


def plan_after_merge(
    intent_id: str,
    reason: str,
    output: str,
    *,
    conflict: bool,
    paths: Iterable[str] = (),
    commands: Iterable[str] = (),
    related: Iterable[str] = (),
    check: str = INTEGRATE,
) -> RepairPlan:
    """The plan for the worker that broke a merge (`conflict`) or the combined tests.

    `output` is both sides of the conflict, or what the failing command printed.
    """
    kind = "serialize" if conflict else "rerun_acceptance"
    instruction = f"{_LEADS[kind]}\n{reason}"
    action = Action(
        kind, instruction, _distinct(paths), _distinct(commands), _distinct(related), 1, output or None
    )
    return _plan(intent_id, [action], check)


@attrs.frozen
class Repair:
    report: Report
    repair_plan: RepairPlan


def _repair_view(repair: Repair) -> str:
    steps = [
        f"{number}. {action.kind}: "
        + "\n".join(filter(None, (action.instruction, action.output))).replace("\n", "\n   ")
        for number, action in enumerate(repair.repair_plan.actions, 1)
    ]
    return "\n".join(steps) or f"{repair.report.intent_id}: nothing to repair"


@operation(
    section="Verifying", tool="plan_targeted_repair", refused=lambda r: not r.report.clean, view=_repair_view
)
def repair_manifest(plane: Plane, manifest: Annotated[Manifest, Param("The manifest.")]) -> Repair:
    """Check a manifest, and list the steps that would make it clean, most pressing first."""
    report = verify(plane, [manifest])[manifest.intent_id]
    return Repair(report, plan_repair(report))

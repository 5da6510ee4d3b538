"""The records of a run, as they are printed and kept as evidence."""

from typing import Any, Literal

import attrs

from interlock.sandbox import CommandResult
from interlock_merge.results import Trial
from interlock_observe.policy import ObservationEvidence
from interlock_verify.model import Report
from interlock_verify.repair import RepairPlan

StoppedReason = Literal[
    "clean_integration", "max_attempts_exhausted", "repair_adapter_unavailable", "repair_command_failed"
]


@attrs.frozen
class Step:
    """One worker merged onto the step before it."""

    intent_id: str
    snapshot_commit: str
    commit: str
    tree: str
    order: int = 0
    other_orders: int = 0
    trials: tuple[Trial, ...] = ()
    regenerated: tuple[str, ...] = ()  # lockfiles


@attrs.frozen(kw_only=True)
class WorkerEvidence(ObservationEvidence):
    intent_id: str
    source_repo: str
    base_commit: str
    snapshot_commit: str
    snapshot_tree: str
    patch_path: str
    patch_sha256: str
    patch_size: int
    manifest_path: str
    manifest_sha256: str
    manifest_file_sha256: str
    acceptance_tree_before: str
    acceptance_tree_after: str
    acceptance_immutable: bool
    mutation_paths: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Merge:
    applied: bool
    clean: bool
    error: str | None = None
    failed_worker: str | None = None
    tests: str = "not_run"  # passed, not_run, failed, not_verified, setup_failed or changed_tree
    worktree_path: str | None = None
    worktree_kept: bool = False
    acceptance_results: tuple[CommandResult, ...] = ()
    applied_order: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    tree_before_commands: str | None = None
    tree_after_commands: str | None = None
    commands_immutable: bool = True
    mutation_paths: tuple[str, ...] = ()
    result_tree: str | None = None
    result_commit: str | None = None
    result_ref: str | None = None
    result_patch_path: str | None = None
    result_patch_sha256: str | None = None


@attrs.frozen(kw_only=True)
class RepairExecution(CommandResult):
    intent_id: str


@attrs.frozen(kw_only=True)
class Attempt:
    number: int
    clean: bool
    reports: dict[str, Report]
    repair_plans: dict[str, RepairPlan]
    worker_evidence: dict[str, WorkerEvidence]
    merge: Merge | None
    repair_executions: tuple[RepairExecution, ...] = ()


@attrs.frozen(kw_only=True)
class Evidence:
    protocol: str = "claim-plane.verified-evidence.v4"
    run_id: str
    attempt: int
    base_revision: str
    base_commit: str
    base_tree: str
    spec_sha256: str | None
    worker_order: list[str]
    workers: dict[str, WorkerEvidence]
    reports: dict[str, Report]
    left_out: dict[str, str]  # by worker, why it is not in the result
    merge: Merge | None
    clean: bool
    provenance: dict[str, Any]

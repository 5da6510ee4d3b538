"""The records of an attempt, and the files that keep them as evidence."""

import functools
import hashlib
import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import attrs

from interlock import ChangeIntent
from interlock.codec import OMIT_DEFAULT, canonical, digest, dump, pretty
from interlock.host import first_party, installed
from interlock.sandbox import CommandResult
from interlock.schema import type_schema
from interlock_land.job import Job
from interlock_land.signing import sha256
from interlock_merge.results import Trial
from interlock_observe.policy import ObservationEvidence
from interlock_observe.source import source_digest
from interlock_verify.model import Manifest, Report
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
    merge_base: str | None = None  # git finds another once work has been squashed or rebased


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
    tested_in: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)  # the run whose pass was reused
    flaky: tuple[str, ...] = attrs.field(default=(), metadata=OMIT_DEFAULT)  # failed, then passed on one tree
    undoes: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)  # the landing taken out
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


@attrs.frozen
class WrittenFile:
    path: Path
    file_sha256: str
    canonical_sha256: str
    signature_path: Path | None = None


def _write_digest(path: Path, value: str, label: str) -> None:
    path.write_text(f"{value}  {label}\n")


def write_patch(path: Path, content: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    _write_digest(path.with_name(f"{path.name}.sha256"), sha256(content), path.name)
    return sha256(content)


def write_document(path: Path, value: object) -> WrittenFile:
    plain = dump(value)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content := pretty(plain))
    written = WrittenFile(path, sha256(content), digest(plain))
    _write_digest(path.with_suffix(".sha256"), written.file_sha256, path.name)
    _write_digest(path.with_suffix(".canonical.sha256"), written.canonical_sha256, f"canonical:{path.name}")
    return written


def write_evidence(job: Job, folder: Path, evidence: Evidence) -> WrittenFile:
    written = write_document(folder / "evidence.json", evidence)
    if job.signer is None:
        return written
    signature = folder / "evidence.sig.json"
    signature.write_bytes(pretty(job.signer.sign(canonical(evidence))))
    return attrs.evolve(written, signature_path=signature)


def provenance(job: Job) -> dict[str, Any]:
    """What produced the evidence: the code, the formats, the policies and the runtime."""
    policies = {
        "worker_sandbox": dump(job.acceptance.policy),
        "integration_sandbox": dump(job.tests.policy),
        "repair_sandbox": dump(job.repairs.policy),
        "observation_policy": dump(job.observation),
        "evidence_signing_method": job.signing_method,
    }
    enabled = sorted(name for name, _ in job.plane.host.manager.list_name_plugin())
    known = first_party() if first_party().keys() >= set(enabled) else installed()
    packages = {"interlock", *(known[name].module.partition(".")[0] for name in enabled if name in known)}
    return {
        "claim_plane_version": metadata.version("interlock"),
        "claim_plane_source_sha256": digest({name: source_digest(name) for name in packages}),
        "producer": "interlock",
        "plugins": enabled,
        "policy_bundle_sha256": digest(policies),
        **_runtime(),
        **policies,
    }


@functools.cache
def _runtime() -> dict[str, str]:
    with open(sys.executable, "rb") as interpreter:
        executable = hashlib.file_digest(interpreter, "sha256").hexdigest()
    return {
        "schema_bundle_sha256": digest([type_schema(kind) for kind in (ChangeIntent, Manifest, Report)]),
        "python_version": platform.python_version(),
        "python_implementation": platform.python_implementation(),
        "platform": f"{platform.system()}-{platform.release()}-{platform.machine()}",
        "executable_sha256": executable,
    }

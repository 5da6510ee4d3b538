"""The operations that collect and verify manifests."""

from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

import attrs

from interlock.errors import InterlockError, InvalidInput
from interlock.lifecycle.records import USABLE, State, fetch
from interlock.operations import IntentId, Param, operation
from interlock.plane import Plane
from interlock.sandbox import SandboxPolicy
from interlock.wording import counted
from interlock_git.repo import open_repo
from interlock_verify.acceptance import run_commands
from interlock_verify.collecting import collect, own_work
from interlock_verify.model import Manifest, Report
from interlock_verify.verifier import verify

Worktree = Annotated[Path, Param("The worktree that holds the work.", "--repo")]


@attrs.frozen
class VerifySettings:
    sandbox: SandboxPolicy = attrs.Factory(SandboxPolicy)


def _report_view(report: Report) -> str:
    verdict = "clean" if report.clean else "NOT clean"
    lines = [f"{report.intent_id}: {verdict} ({counted(report.metrics['changed_files'], 'file')} changed)"]
    for finding in sorted(report.findings, key=lambda finding: finding.severity != "error"):
        lines.append(f"  {finding.severity} {finding.code}: {finding.message}")
        if finding.output:
            lines += [f"    | {line}" for line in finding.output.split("\n")]
    return "\n".join(lines)


def _load_parser(plane: Plane, path: str) -> None:
    with suppress(InterlockError):  # it is raised again if the parser is really needed
        if extractor := plane.extractor(path):
            extractor.outline(b"")


def _collect_manifest(
    plane: Plane, intent_id: str, acceptance: tuple[SandboxPolicy, int] | None = None
) -> Manifest:
    with plane.read() as tx:
        intent = fetch(tx, intent_id, USABLE).intent
    repo = open_repo(plane.cwd)
    if path := next((op.resource.identifier for op in intent.operations if op.writes), None):
        Thread(target=_load_parser, args=(plane, path)).start()  # while we wait for git
    snapshot, base = own_work(plane, repo, intent)
    manifest = collect(plane, repo, intent, snapshot, base=base, skip_saved_manifests=True)
    if not (acceptance and intent.acceptance):
        return manifest
    return run_commands(plane, intent, repo, snapshot.commit, *acceptance).recorded_in(manifest)


@operation(section="Verifying", read_only=True)
def collect_git(plane: Plane, intent_id: IntentId, *, repo_path: Worktree = Path()) -> Manifest:
    """Describe what a worktree changes from an intent's base: commits, edits and untracked files."""
    return _collect_manifest(plane.at(repo_path), intent_id)


@operation(section="Verifying", tool="verify_git_worktree", refused=lambda r: not r.clean, view=_report_view)
def verify_git(
    plane: Plane,
    intent_id: IntentId,
    *,
    repo_path: Worktree = Path(),
    run_acceptance: Annotated[
        bool, Param("Also run the intent's acceptance commands.", trust="command")
    ] = False,
    acceptance_timeout: Annotated[int, Param("Seconds allowed for each command.")] = 300,
    sandbox: Annotated[
        str | None, Param("Run them in this sandbox, or not at all.", trust="operator")
    ] = None,
) -> Report:
    """Check a worktree against its intent: scope, regions, symbols, contracts, preserves and dependencies."""
    if acceptance_timeout < 1:
        raise InvalidInput(f"a time-out cannot be {acceptance_timeout} seconds", hint="Give 1 or more.")
    policy = plane.settings.section("verify", VerifySettings).sandbox
    if sandbox:
        named = SandboxPolicy.of(sandbox)
        policy = attrs.evolve(policy, backend=named.backend, strict=named.strict)
    there = plane.at(repo_path)
    manifest = _collect_manifest(there, intent_id, (policy, acceptance_timeout) if run_acceptance else None)
    return verify_manifest(there, manifest)


@operation(
    section="Verifying", tool="verify_change_manifest", refused=lambda r: not r.clean, view=_report_view
)
def verify_manifest(plane: Plane, manifest: Annotated[Manifest, Param("The manifest.")]) -> Report:
    """Check a manifest against its intent."""
    return verify(plane, [manifest])[manifest.intent_id]


@operation(
    section="Verifying",
    refused=lambda reports: not all(report.clean for report in reports.values()),
    view=lambda reports: "\n".join(map(_report_view, reports.values())),
)
def verify_batch(
    plane: Plane, manifests: Annotated[list[Manifest], Param("One manifest for each intent.")]
) -> dict[str, Report]:
    """Check manifests against their intents and each other: shared lines, signatures and reads."""
    return verify(plane, manifests, states=tuple(State))

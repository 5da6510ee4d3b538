"""Commands that must pass and leave the tree as they found it."""

from collections.abc import Iterator

import attrs

from interlock import ChangeIntent, Plane
from interlock.sandbox import TIMED_OUT, CommandResult, SandboxPolicy
from interlock_git.repo import Repo
from interlock_verify.model import Finding, Manifest, error, warning


@attrs.frozen
class AcceptanceRun:
    results: tuple[CommandResult, ...]
    tree_after: str
    mutation_paths: tuple[str, ...]
    doubt: str = ""  # why the commands may have loaded another checkout's code

    def recorded_in(self, manifest: Manifest, *, require_clean: bool = True) -> Manifest:
        facts = {
            "acceptance_executed": True,
            "snapshot_integrity_ok": not (require_clean and self.mutation_paths),
            "snapshot_tree_after_acceptance": self.tree_after,
            "acceptance_mutation_paths": list(self.mutation_paths),
        } | ({"acceptance_doubt": self.doubt} if self.doubt else {})
        return attrs.evolve(manifest, acceptance_results=self.results, metadata=manifest.metadata | facts)


def run_commands(
    plane: Plane, intent: ChangeIntent, checkout: Repo, commit: str, policy: SandboxPolicy, timeout: float
) -> AcceptanceRun:
    """Run an intent's commands in a checkout of `commit`, up to the first that fails."""
    from interlock.lifecycle.leases import kept_alive  # slow to import, and seldom needed
    from interlock_git.scratch import changes_since
    from interlock_isolation.doubts import run_all

    with kept_alive(plane, [intent.intent_id]):
        ran = run_all(plane, intent.acceptance, checkout, policy=policy, timeout=timeout, announce=True)
    tree, changed = changes_since(checkout, commit)
    return AcceptanceRun(ran.results, tree, tuple(changed), ran.doubt)


def _failure(outcome: CommandResult) -> Finding:
    how = "timed out" if outcome.returncode == TIMED_OUT else f"failed with status {outcome.returncode}"
    message = f"`{outcome.command}` {how}."
    return Finding("acceptance_failed", "error", message, identifier=outcome.command, output=outcome.output)


def acceptance(intent: ChangeIntent, manifest: Manifest) -> Iterator[Finding]:
    yield from (_failure(outcome) for outcome in manifest.acceptance_results if not outcome.passed)
    ran = {outcome.command for outcome in manifest.acceptance_results}
    for command in intent.acceptance:
        if command not in ran:
            yield warning("acceptance_failed", f"`{command}` was not run.", None, command)
    if doubt := manifest.metadata.get("acceptance_doubt"):
        yield warning("acceptance_failed", f"Acceptance passed, but is not verified. {doubt}")
    if manifest.metadata.get("snapshot_integrity_ok") is False:
        paths = manifest.metadata.get("acceptance_mutation_paths")
        for path in map(str, paths) if isinstance(paths, list) and paths else [None]:
            message = f"Acceptance changed {path or 'the tree'}. Stop that, or have git ignore its output."
            yield error("snapshot_mutation", message, path)

"""Runs an allowed command on a copy of the tree, so that it cannot change the worktree."""

from contextlib import nullcontext

from interlock import sandbox
from interlock.plane import Plane
from interlock_broker.guard import Guard, listed
from interlock_broker.options import Command, Secrets
from interlock_broker.protocol import Reply
from interlock_git.own_git import own_git
from interlock_git.scratch import changes_since, scratch
from interlock_git.snapshots import Snapshot, worktree_tree
from interlock_git.trees import commit_tree
from interlock_isolation.doubts import run_all

CHANGED_ITS_COPY = 126


def freeze(guard: Guard) -> Snapshot:
    guard.require(tree := worktree_tree(guard.repo))
    commit = commit_tree(guard.repo, tree, [guard.base], "Snapshot for a command", fixed=True)
    return Snapshot(commit, tree, guard.base)


def run(
    plane: Plane,
    guard: Guard,
    frozen: Snapshot,
    command: Command,
    policy: sandbox.SandboxPolicy,
    keys: Secrets,
) -> Reply:
    # Landing keeps folders such as node_modules in its checkouts, so a worker's code must never run in those.
    with scratch(guard.repo, frozen.commit, pool="broker") as copy:
        timeout, secrets = command.timeout_seconds, keys.variables
        # The copy's own git has the user's settings, with any token in them. A confined command gets no git.
        with own_git(copy) if policy.backend in (sandbox.DEFAULT_BACKEND, "none") else nullcontext():
            ran = run_all(plane, [command.argv], copy, policy=policy, timeout=timeout, secrets=secrets)
        _, changed = changes_since(copy, frozen.commit)
    note = f"\nThe command changed {listed(changed)} in its copy, which was discarded." if changed else ""
    note += f"\nThe command is not verified. {ran.doubt}" if ran.doubt else ""
    [outcome] = ran.results
    code = CHANGED_ITS_COPY if changed else outcome.returncode
    return {
        "ok": code == 0,
        "name": command.name,
        "returncode": code,
        "stdout_tail": outcome.stdout_tail,
        "stderr_tail": outcome.stderr_tail + note,
        "sandbox_backend": outcome.sandbox_backend,
        "sandbox_enforced": outcome.sandbox_enforced,
        "snapshot_immutable": not changed,
        "snapshot_tree": frozen.tree,
    }

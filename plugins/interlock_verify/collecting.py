"""Collects a manifest from a git worktree."""

from collections.abc import Mapping, Sequence
from typing import Any

from interlock import ChangeIntent, Plane
from interlock.codec import load, parse_json
from interlock.errors import InvalidInput, NotFound
from interlock.model.intent import name_key
from interlock_git.refs import full_ref_name
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot, take_snapshot
from interlock_observe.access import Observed
from interlock_verify.artifacts import code_artifacts, mentions
from interlock_verify.contracts import preserved_contracts
from interlock_verify.diffs import FileDiff, tree_diffs
from interlock_verify.model import Artifact, Manifest, regions_of
from interlock_verify.terms import with_lexicon

_COLLECTOR = "git-diff-unified-0"


def pinned_base(repo: Repo, intent: ChangeIntent) -> str:
    wanted = intent.base_commit or intent.base_revision
    if found := repo.resolve(wanted):
        return found
    hint = "Fetch it, point --repo at the intent's own worktree, or amend the intent's base."
    raise NotFound(f"{repo.root} lacks {wanted}, the base of intent {intent.intent_id!r}", hint=hint)


def own_work(plane: Plane, repo: Repo, intent: ChangeIntent) -> tuple[Snapshot, str]:
    """A snapshot of the worktree, and the commit that its own changes start from."""
    if known := plane.host.hook.interlock_own_work(plane=plane, intent_id=intent.intent_id):
        commit, base = known
        return Snapshot(commit, repo.tree(commit), repo.commit("HEAD")), base
    snapshot = take_snapshot(repo)
    return snapshot, _own_base(repo, intent, snapshot)


def _own_base(repo: Repo, intent: ChangeIntent, snapshot: Snapshot) -> str:
    """The pinned base, or its merge base with the base branch if it has since merged that."""
    base = snapshot.head if snapshot.head == intent.base_commit else pinned_base(repo, intent)
    if snapshot.head == base:
        return base
    name = full_ref_name(repo, intent.base_revision)
    # On that very branch, or once merged into it, its commits may be the work itself.
    if not name.startswith(("refs/heads/", "refs/remotes/")) or name == f"refs/heads/{repo.branch()}":
        return base
    shared = repo.merge_base(name, snapshot.head)
    return shared if shared and shared != snapshot.commit and repo.is_ancestor(base, shared) else base


def _is_saved_manifest(repo: Repo, diff: FileDiff) -> bool:
    if diff.change.kind != "added" or _COLLECTOR.encode() not in diff.new:
        return False
    try:
        manifest = load(parse_json(diff.new, diff.change.path), Manifest)
    except InvalidInput:
        return False
    return manifest.metadata.get("repo_path") == str(repo.root)


def collect(
    plane: Plane,
    repo: Repo,
    intent: ChangeIntent,
    snapshot: Snapshot,
    *,
    base: str,
    accesses: Sequence[Observed] = (),
    metadata: Mapping[str, Any] | None = None,
    skip_saved_manifests: bool = False,
) -> Manifest:
    """What a snapshot changes from the commit `base`.

    With `skip_saved_manifests`, a manifest saved in the worktree is noted, and is not part of the work.
    """
    plane = with_lexicon(plane, intent)
    pinned = base if base == intent.base_commit else pinned_base(repo, intent)
    contracts = preserved_contracts(plane, intent)
    declared = {name_key(op.resource.location[1].rpartition(".")[2]) for op in intent.operations}
    preserved = {name_key(contract.name) for contract in contracts}
    artifacts: list[Artifact] = []
    changes, saved = {}, []
    for diff in tree_diffs(plane, repo, base, snapshot.tree):
        if skip_saved_manifests and _is_saved_manifest(repo, diff):
            saved.append(diff.change.path)
            continue
        changes[diff.change.path] = diff.change
        artifacts += (*code_artifacts(plane, diff, declared, preserved), *mentions(plane, diff))
    if contracts:
        from interlock_verify.contract_search import find_contracts

        artifacts += find_contracts(plane, repo, snapshot.commit, contracts, changes, artifacts)
    shared = pinned if snapshot.head == pinned else repo.merge_base(pinned, snapshot.commit)
    facts = {
        "repo_path": str(repo.root),
        "head_revision": snapshot.head,
        "resolved_base_commit": pinned,
        "compared_with": base,
        "merge_base": shared,
        "base_is_ancestor": shared == pinned,
        "collector": _COLLECTOR,
        **({"saved_manifests": saved} if saved else {}),
    }
    return Manifest(
        intent.intent_id,
        intent.owner,
        intent.base_revision,
        intent.base_commit,
        changed_files=tuple(changes),
        artifacts=tuple(artifacts),
        observed_accesses=tuple(accesses),
        changed_regions=tuple(region for change in changes.values() for region in regions_of(change)),
        metadata=facts | dict(metadata or {}),
        changes=tuple(changes.values()),
    )

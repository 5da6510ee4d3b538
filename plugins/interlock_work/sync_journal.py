"""Carrying out a sync so that, if it is killed at any point, the agent's next event finishes it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import attrs

from interlock import Plane
from interlock.audit import log
from interlock.errors import InterlockError, WrongState, as_interlock_error
from interlock.store import Tx
from interlock.tables import Table
from interlock_git.checkout import WouldOverwrite, detach_head, is_truncated, update_files
from interlock_git.index import Index
from interlock_git.left_out import Omissions
from interlock_git.refs import fetch_commit
from interlock_git.repo import Repo, discover
from interlock_git.snapshots import take_snapshot, worktree_tree
from interlock_git.submodules import submodule_checkouts
from interlock_git.trees import SUBMODULE, Delta, diff, edit_tree
from interlock_merge.commits import merge_commits
from interlock_work.agents import AGENTS, LOANS, Loan
from interlock_work.branch import back_up, backup_ref, move_head
from interlock_work.news import CONFLICT, tell
from interlock_work.tables import renamed
from interlock_work.work import omissions


@attrs.frozen
class SyncPlan:
    """A sync that has been worked out. Each step of it can be taken twice."""

    agent: str
    before: str  # the worktree's snapshot
    after: str
    head: str
    new_head: str
    from_target: tuple[str, ...]  # the target's commits that `after` has
    holds: dict[str, str | None]  # the snapshot that is borrowed, by producer; None for one backed out
    lent: dict[str, str]  # after a back-out, by dependant, what it holds of this agent from now on
    replaced: dict[str, str] = attrs.Factory(dict)  # after a back-out, by loan of this agent's, its successor
    written: bool = False  # the files are done, so whatever differs in them since is the agent's own

    @staticmethod
    def reshape(data: object) -> object:
        return renamed(data, ground="from_target", loans="lent", heirs="replaced")


SYNCS = Table("agents.moves", SyncPlan, key=lambda plan: (plan.agent,))


class HalfSynced(InterlockError):
    code = "half-synced"


@contextmanager
def _resumable(plan: SyncPlan) -> Iterator[None]:
    try:
        yield
    except WouldOverwrite:
        raise
    except (InterlockError, OSError) as error:
        message = f"the sync of {plan.agent} stopped halfway: {as_interlock_error(error).message}"
        hint = (
            "Fix that, and run `interlock sync` to finish it."
            f" The files as they were are at {backup_ref(plan.agent)}."
        )
        raise HalfSynced(message, hint=hint) from error


def carry_out(plane: Plane, repo: Repo, plan: SyncPlan) -> None:
    _fetch_submodules(repo, diff(repo, plan.before, plan.after))
    with plane.write() as tx:
        SYNCS.put(tx, plan)
    with _resumable(plan):
        try:
            _write_files(repo, plan)
        except WouldOverwrite:  # nothing was changed
            with plane.write() as tx:
                SYNCS.delete(tx, plan)
            raise
        _move_branch(plane, repo, plan)


def finish_sync(plane: Plane, repo: Repo, name: str) -> None:
    """Complete the agent's sync, if one was cut short."""
    with plane.read() as tx:
        plan = SYNCS.get(tx, name)
    if plan is None:
        return
    with _resumable(plan):
        try:
            _write_files(repo, plan)
        except WouldOverwrite:
            _merge_into_files(plane, repo, plan)
        _move_branch(plane, repo, plan)


def _omissions(plane: Plane, plan: SyncPlan) -> Omissions:
    """The agent's, but that the files which the sync brings count as committed."""
    with plane.read() as tx:
        agent = AGENTS.get(tx, plan.agent)
    omit = omissions(plane, agent) if agent else Omissions()
    return attrs.evolve(omit, coming=(*omit.coming, plan.after))


def _write_files(repo: Repo, plan: SyncPlan) -> None:
    if not plan.written and repo.tree(plan.before) != repo.tree(plan.after):
        update_files(repo, plan.before, plan.after)


def _merge_into_files(plane: Plane, repo: Repo, plan: SyncPlan) -> None:
    """Some files are in neither state: cut off while being written, or edited since."""
    now = take_snapshot(repo, omit=_omissions(plane, plan), strict=False).commit
    back_up(repo, plan.agent, now)
    touched = {delta.path for delta in diff(repo, plan.before, now)}
    truncated = {
        delta.path: delta.new
        for delta in diff(repo, plan.before, plan.after)
        if delta.new and delta.path in touched and is_truncated(repo, delta.path, delta.new)
    }
    whole = edit_tree(repo, now, truncated)
    merged = merge_commits(plane, whole, plan.after, names=(plan.agent, "sync"), base=plan.before)
    with suppress(WouldOverwrite):  # an ignored file: the agent keeps it, and sees the difference in its diff
        update_files(repo, now, merged.marked_tree)
    if paths := sorted({conflict.path for conflict in merged.conflicts if conflict.kind == "text"}):
        message = f"A sync was cut short and is now finished. Resolve the markers in {', '.join(paths[:10])}."
        with plane.write() as tx:
            tell(tx, plan.agent, plan.agent, CONFLICT, message)


def _move_branch(plane: Plane, repo: Repo, plan: SyncPlan) -> None:
    with plane.write() as tx:
        SYNCS.put(tx, attrs.evolve(plan, written=True))
    deltas, taken = (
        diff(repo, plan.before, plan.after),
        [*plan.from_target, *filter(None, plan.holds.values())],
    )
    for _, checkout, commit in _moved_submodules(repo, deltas):
        detach_head(checkout, commit)
    move_head(
        repo,
        plan.head,
        plan.new_head,
        is_own=len(repo.parents(plan.new_head)) > 1 and plan.new_head not in taken,
    )
    _stage_the_rest(repo, deltas, plan.after, _omissions(plane, plan))
    head = repo.commit("HEAD")  # the agent may have committed meanwhile
    uncommitted = [commit for commit in taken if not repo.is_ancestor(commit, head)]
    with plane.write() as tx:
        _record(tx, plan, uncommitted)
        SYNCS.delete(tx, plan)


def _record(tx: Tx, plan: SyncPlan, uncommitted: Sequence[str]) -> None:
    """A landing may have changed these rows meanwhile, so only the sync's own differences are applied."""
    if agent := AGENTS.get(tx, plan.agent):
        holds = {name: commit for name, commit in (agent.holds | plan.holds).items() if commit}
        AGENTS.put(tx, attrs.evolve(agent, carried=(*agent.carried, *uncommitted), holds=holds))
    for other in AGENTS.get_many(tx, [(name,) for name in plan.lent]):
        if plan.agent in other.holds:
            commit = plan.lent[other.name]
            holds = other.holds | {plan.agent: commit}
            AGENTS.put(tx, attrs.evolve(other, holds=holds, carried=(*other.carried, commit)))
    borrowed = [(name, commit) for name, commit in plan.holds.items() if commit]
    LOANS.put(tx, *(Loan(*key) for key in borrowed if not LOANS.get(tx, *key)))
    LOANS.put(tx, *(Loan(plan.agent, new, old) for old, new in plan.replaced.items()))
    log(tx, "agent_synced", plan.agent, None, plan)


def _moved_submodules(repo: Repo, deltas: Sequence[Delta]) -> Iterator[tuple[str, Repo, str]]:
    """The path, checkout and new commit of each that is checked out in this worktree."""
    for delta in deltas:
        if delta.new and delta.new.mode == SUBMODULE:
            found = discover(repo.root / delta.path)
            if found and found.root == repo.root / delta.path:
                yield delta.path, found, delta.new.oid


def _fetch_submodules(repo: Repo, deltas: Sequence[Delta]) -> None:
    """Get the commits that the submodules move to from other worktrees, or refuse."""
    for path, checkout, commit in _moved_submodules(repo, deltas):
        if checkout.resolve(commit):
            continue
        if (
            holder := next((copy for copy in submodule_checkouts(repo, path) if copy.resolve(commit)), None)
        ) is None:
            hint = f"Run `git fetch` in {checkout.root}, and sync again. Nothing was changed."
            raise WrongState(f"no copy of the submodule {path} has its commit {commit[:12]}", hint=hint)
        fetch_commit(checkout, holder, commit)


def _stage_the_rest(repo: Repo, deltas: Sequence[Delta], wanted: str, omit: Omissions) -> None:
    """Stage those of the changes towards `wanted` that only the index can hold.

    They are to files that are ignored or outside a sparse checkout, to submodules that are not checked out,
    and to modes where git reads none from disk. Left out, each would land as the agent's undoing of it.
    """
    changed = {delta.path for delta in deltas}
    lacking = diff(repo, worktree_tree(repo, omit=omit, strict=False), wanted) if changed else []
    if not (rest := {delta.path: delta.new for delta in lacking if delta.path in changed}):
        return
    index = Index(repo)
    index.update((path for path, entry in rest.items() if entry is None), "--force-remove")
    kept = {path: entry for path, entry in rest.items() if entry}
    index.set_entries(kept)
    index.update((path for path in kept if not os.path.lexists(repo.root / path)), "--skip-worktree")

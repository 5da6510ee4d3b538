"""Carrying out a sync so that, killed at any point, the agent's next event finishes it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import attrs

from interlock import Plane
from interlock.audit import log
from interlock.errors import InterlockError, as_interlock_error
from interlock.store import Tx
from interlock.tables import Table
from interlock_agents.state.news import CONFLICT, tell
from interlock_agents.sync import unwritten
from interlock_git.checkout import WouldOverwrite, is_truncated, update_files
from interlock_git.index import Index
from interlock_git.refs import interlock_ref, set_ref_with_reflog, swap_ref
from interlock_git.repo import Repo
from interlock_git.snapshots import take_snapshot
from interlock_git.trees import diff, edit_tree
from interlock_land.agents import AGENTS, LOANS, Loan
from interlock_merge.commits import merge_commits


@attrs.frozen
class Move:
    """A sync that has been worked out. Each step of it can be taken twice."""

    agent: str
    before: str  # the worktree's snapshot
    after: str
    head: str
    new_head: str
    ground: tuple[str, ...]  # the target's commits that `after` holds
    holds: dict[str, str | None]  # by producer; None for work that is backed out
    loans: dict[str, str]  # by dependant, what it holds of this agent from now on
    heirs: dict[str, str] = attrs.Factory(dict)  # by loan of this agent's, the one that replaces it
    written: bool = False  # the files are done, so whatever differs in them since is the agent's own


MOVES = Table("agents.moves", Move, key=lambda move: (move.agent,))


class HalfSynced(InterlockError):
    code = "half-synced"


def backup_ref(name: str) -> str:
    return interlock_ref("before-sync", name)


def back_up(repo: Repo, name: str, commit: str) -> None:
    """Earlier backups stay in the ref's log."""
    set_ref_with_reflog(repo, backup_ref(name), commit, reason="interlock sync")


@contextmanager
def _resumable(move: Move) -> Iterator[None]:
    try:
        yield
    except WouldOverwrite:
        raise
    except (InterlockError, OSError) as error:
        message = f"the sync of {move.agent} stopped halfway: {as_interlock_error(error).message}"
        hint = (
            "Put that right, and run `interlock sync` to finish it."
            f" The files as they were are at {backup_ref(move.agent)}."
        )
        raise HalfSynced(message, hint=hint) from error


def carry_out(plane: Plane, repo: Repo, move: Move) -> None:
    unwritten.fetch_submodules(repo, diff(repo, move.before, move.after))
    with plane.write() as tx:
        MOVES.put(tx, move)
    with _resumable(move):
        try:
            _write(repo, move)
        except WouldOverwrite:  # nothing was changed
            with plane.write() as tx:
                MOVES.delete(tx, move)
            raise
        _conclude(plane, repo, move)


def finish(plane: Plane, repo: Repo, name: str) -> None:
    """Complete the agent's sync, if one was cut short."""
    with plane.read() as tx:
        move = MOVES.get(tx, name)
    if move is None:
        return
    with _resumable(move):
        try:
            _write(repo, move)
        except WouldOverwrite:
            _salvage(plane, repo, move)
        _conclude(plane, repo, move)


def _write(repo: Repo, move: Move) -> None:
    if not move.written and repo.tree(move.before) != repo.tree(move.after):
        update_files(repo, move.before, move.after)


def _salvage(plane: Plane, repo: Repo, move: Move) -> None:
    """Some files are in neither state: cut off while being written, or edited since."""
    now = take_snapshot(repo, strict=False).commit
    back_up(repo, move.agent, now)
    touched = {delta.path for delta in diff(repo, move.before, now)}
    torn = {
        delta.path: delta.new
        for delta in diff(repo, move.before, move.after)
        if delta.new and delta.path in touched and is_truncated(repo, delta.path, delta.new)
    }
    whole = edit_tree(repo, now, torn)
    merged = merge_commits(plane, whole, move.after, names=(move.agent, "sync"), base=move.before)
    with suppress(WouldOverwrite):  # an ignored file: the agent keeps it, and sees the difference in its diff
        update_files(repo, now, merged.marked_tree)
    if paths := sorted({conflict.path for conflict in merged.conflicts if conflict.kind == "text"}):
        message = f"A sync was cut short and is now finished. Resolve the markers in {', '.join(paths[:10])}."
        with plane.write() as tx:
            tell(tx, move.agent, move.agent, CONFLICT, message)


def _conclude(plane: Plane, repo: Repo, move: Move) -> None:
    with plane.write() as tx:
        MOVES.put(tx, attrs.evolve(move, written=True))
    deltas = diff(repo, move.before, move.after)
    unwritten.move_submodules(repo, deltas)
    if move.new_head != move.head:
        swap_ref(repo, "HEAD", move.new_head, move.head, reason="interlock sync")
    head = repo.commit("HEAD")
    if head == move.new_head:
        Index(repo).reset(head, [delta.path for delta in diff(repo, move.head, head)])
    unwritten.stage_the_rest(repo, deltas, move.after)
    with plane.read() as tx:
        agent = AGENTS.get(tx, move.agent)
    known = agent.carried if agent else ()
    carried = [commit for commit in repo.independent([head, *known, *move.ground]) if commit != head]
    with plane.write() as tx:
        _book(tx, move, set(known), carried)
        MOVES.delete(tx, move)


def _book(tx: Tx, move: Move, replaced: set[str], carried: list[str]) -> None:
    """A landing may have changed these rows meanwhile, so only our own differences are applied."""
    if agent := AGENTS.get(tx, move.agent):
        holds = {name: commit for name, commit in (agent.holds | move.holds).items() if commit}
        kept = (*(commit for commit in agent.carried if commit not in replaced), *carried)
        AGENTS.put(tx, attrs.evolve(agent, base=move.ground[0], carried=kept, holds=holds))
    for other in AGENTS.get_many(tx, [(name,) for name in move.loans]):
        if move.agent in other.holds:
            AGENTS.put(tx, attrs.evolve(other, holds=other.holds | {move.agent: move.loans[other.name]}))
    taken = [(name, commit) for name, commit in move.holds.items() if commit]
    LOANS.put(tx, *(Loan(*key) for key in taken if not LOANS.get(tx, *key)))
    LOANS.put(tx, *(Loan(move.agent, commit) for commit in move.loans.values()))
    LOANS.put(tx, *(Loan(move.agent, new, old) for old, new in move.heirs.items()))
    log(tx, "agent_synced", move.agent, None, move)

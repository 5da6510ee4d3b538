"""Bringing the store up to date with an agent's worktree, its history and its target."""

from collections.abc import Callable, Collection, Container, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Literal, TypeVar

from interlock import InterlockError, Plane
from interlock.admission.admit import resume
from interlock.lifecycle.records import LIVE, Record, State, fetch
from interlock_agents.admission.rulings import Proposal, weigh_written
from interlock_agents.admission.scopes import refusal_of
from interlock_agents.admission.swept_files import put_back
from interlock_agents.impact import signatures
from interlock_agents.impact.follow_up import follow_up
from interlock_agents.merging.rivals import local_worktree
from interlock_agents.state import other_hosts
from interlock_agents.state.news import tell
from interlock_agents.state.standing import is_intact, stand
from interlock_agents.state.tables import (
    SEATS,
    VERSIONS,
    WATCHES,
    Standing,
    Version,
    Watch,
    drop_versions,
    retire,
)
from interlock_agents.state.work import VISITOR, Moved, Work, held_spans, is_live
from interlock_agents.sync import journal
from interlock_git.files import disk_entry
from interlock_git.locks import Locked
from interlock_git.repo import Repo
from interlock_git.snapshots import read_once, worktree_tree
from interlock_git.trees import Entry, diff
from interlock_land.agents import AGENTS, Agent, clone_id, turn_of

T = TypeVar("T")


class Need(IntEnum):
    """How much an event says of an agent, and so which intents it brings back to life."""

    ALIVE = 1  # a lapsed one
    DISK = 2  # also one that has landed, if its files have changed since
    EDIT = 3  # any


class HoldsNothing(InterlockError):
    code = "holds-nothing"


def persistently(step: Callable[[], T]) -> T:
    while True:
        with suppress(Moved):
            return step()


def note_landed(plane: Plane, name: str) -> None:
    with plane.read() as tx:
        if not WATCHES.get(tx, name):
            return
    with plane.write() as tx:
        if not is_live(tx, name):
            retire(tx, name)


def _revived(plane: Plane, repo: Repo, agent: Agent, record: Record, need: Need) -> Record | None:
    name = agent.name
    if record.state is State.STALE:
        hint = f"Read `interlock notices {name}`, then `interlock amend` it."
        raise HoldsNothing(
            f"the intent of {name} is stale: something that it relies on has changed", hint=hint
        )
    if record.state is State.COMPLETED and need is Need.DISK:
        standing, tree = stand(plane, repo, agent, None, read=True)
        if tree == repo.tree(standing.foundation):
            note_landed(plane, name)
            return None
    elif record.state is not State.EXPIRED and need is not Need.EDIT:
        return None
    decision = resume(plane, name)
    if not decision.allowed:
        why = "has landed" if record.state is State.COMPLETED else "let its lease lapse"
        raise HoldsNothing(f"{name} {why}, and its scope is no longer free", hint=refusal_of(decision))
    signatures.wake(plane, repo, name)
    with plane.write() as tx:
        if record.state is State.EXPIRED:
            SEATS.delete(tx, *SEATS.find(tx, "agent", name))
            tell(
                tx,
                name,
                name,
                "lease_lapsed",
                "Your lease had lapsed. It is renewed, and your work was judged again.",
            )
        return fetch(tx, name)


def attend(
    plane: Plane,
    repo: Repo,
    agent: Agent,
    need: Need,
    *,
    actor: str = "",
    written: Collection[str] = (),
    read: bool = False,
    neighbours: bool = True,
) -> Work | None:
    """Judge whatever has changed under an agent, in its turn. None if it has nothing under way.

    `written` are files whose edit is over, and `read` has the whole worktree read. Raises `Moved`.
    """
    journal.finish(plane, repo, agent.name)
    with plane.read() as tx:
        agent = AGENTS.get(tx, agent.name) or agent
        record: Record | None = fetch(tx, agent.name)
        watch = WATCHES.get(tx, agent.name)
        unsettled = VERSIONS.find(tx, "unsettled", agent.name)
    with read_once(repo) as read_again:
        if read and put_back(plane, repo, agent):
            read_again()
            with plane.read() as tx:
                agent = AGENTS.get(tx, agent.name) or agent
        if record and record.state not in LIVE:
            record = None if actor == VISITOR else _revived(plane, repo, agent, record, need)
        if record is None:
            return None
        under = (record.version, agent.target, agent.worktree)
        same = watch and (watch.epoch, watch.target, watch.worktree) == under
        old = watch.standing if watch and same and is_intact(repo, watch.standing) else None
        standing, tree = stand(plane, repo, agent, old, read=read)
    now = Watch(agent.name, agent.worktree, clone_id(repo), agent.target, standing, record.version)
    work = Work(plane, repo, agent, record, now, actor)
    edit, sources = _changed(work, old, tree)
    settled = {*written, *(v.path for v in unsettled if read and v.pending and v.pending.actor == actor)}
    edit |= _from_disk(work, settled.union(v.path for v in unsettled if v.problem) - edit.keys(), written)
    if changed := bool(edit) or now != watch:
        judged = old is not None and old.tip == standing.tip and not _has_shifted(work, old)
        settle(lambda: weigh_written(work, edit, sources, settled, judged=judged), neighbours=neighbours)
    if changed or tree:
        old_tip = watch.standing.tip if watch else standing.ground
        follow_up(work, None if tree else list(edit), old_tip=old_tip)
    if old is None or old.parents != standing.parents:
        other_hosts.publish(work, only_history=True)
    return work


def _has_shifted(work: Work, old: Standing) -> bool:
    """Whether all its files are in doubt. A loan can close a ring, where no producer is sure to be first."""
    new = work.standing
    lent = bool(work.agent.holds) and old.inherited != new.inherited
    return lent or (old.ground, old.foundation) != (new.ground, new.foundation)


def _from_disk(work: Work, paths: Collection[str], written: Container[str] = ()) -> dict[str, Entry | None]:
    if not paths:
        return {}
    with work.plane.read() as tx:
        known = {row.path: row.latest for row in VERSIONS.get_many(tx, [(work.name, path) for path in paths])}
    ground = work.standing.ground
    found = {p: disk_entry(work.repo, p, known.get(p) or work.entry(ground, p)) for p in sorted(paths)}
    # A file that is not there may only be outside a sparse checkout.
    if absent := [p for p, entry in found.items() if entry is None and known.get(p) and p not in written]:
        tree = worktree_tree(work.repo, strict=False)
        found |= {path: work.entry(tree, path) for path in absent}
    return found


def _changed(
    work: Work, old: Standing | None, tree: str | None
) -> tuple[dict[str, Entry | None], dict[str, str | None]]:
    """The files to judge again, and where each was renamed from."""
    new = work.standing
    if tree is None and old and old.tip == new.tip:
        return {}, {}
    with work.plane.read() as tx:
        rows = {row.path: row for row in VERSIONS.scan(tx, work.name)}
    files = {path: row.seen for path, row in rows.items()}
    sources = {path: row.source for path, row in rows.items()}
    if tree is not None:
        held = {delta.path for span in held_spans(work) for delta in diff(work.repo, *span)}
        files = {path: work.entry(new.ground, path) for path in (*rows, *sorted(held))}
        deltas = diff(work.repo, new.ground, tree, renames=True)
        files |= {d.renamed_from: None for d in deltas if d.renamed_from} | {d.path: d.new for d in deltas}
        sources = dict.fromkeys(files) | {delta.path: delta.renamed_from for delta in deltas}
    if old is None or _has_shifted(work, old):
        return files, sources

    def differs(path: str, row: Version | None) -> bool:
        if row is None or (row.seen, row.source) != (files[path], sources[path]):
            return True
        names = filter(None, (path, row.source)) if old.tip != new.tip else ()
        return any(work.entry(old.tip, name) != work.entry(new.tip, name) for name in names)

    changed = {path: entry for path, entry in files.items() if differs(path, rows.get(path))}
    return changed if tree else _from_disk(work, changed), sources


def settle(
    weigh: Callable[[], Proposal],
    *,
    neighbours: bool = True,
    keep: Literal["always", "whole", "never"] = "always",
) -> Proposal:
    """Weigh and record until nobody gets in between. No conflict stands until the rival's disk was read.

    With `keep` "whole", the rulings are recorded only if none is a refusal.
    """
    while True:
        proposal = weigh()
        disputed: dict[str, list[str]] = {}
        for ruling in proposal.refused if neighbours else ():
            for name in ruling.version.rivals:
                disputed.setdefault(name, []).append(ruling.version.path)
        if sum(_reread(proposal, name, paths) for name, paths in disputed.items()):
            neighbours = False
        elif keep == "never" or (keep == "whole" and proposal.refused) or proposal.record():
            return proposal


def _reread(proposal: Proposal, name: str, paths: Sequence[str]) -> bool:
    """Whether the rival's disk had something that the store did not."""
    scene, work = proposal.scene, proposal.scene.work
    party = scene.parties.get(name)
    if party is None or party.watch.clone != work.watch.clone:
        return False
    rows = [row for path in paths for row in scene.rows[path] if row.agent == name]
    if (worktree := local_worktree(work, party.watch)) is None:
        with work.plane.write() as tx:
            drop_versions(tx, *VERSIONS.scan(tx, name))
            WATCHES.delete(tx, party.watch)
        return True
    if all(disk_entry(worktree, row.path, row.latest) == row.seen for row in rows):
        return False
    with work.plane.read() as tx:
        agent = AGENTS.get(tx, name) or _writer(party.watch)
    plane = work.plane.at(worktree.root)
    # One that is in its turn is bringing itself up to date.
    with suppress(Locked, HoldsNothing), turn_of(worktree, name, wait=False):
        persistently(
            lambda: attend(plane, worktree, agent, Need.ALIVE, actor=VISITOR, read=True, neighbours=False)
        )
    return True


def _writer(watch: Watch) -> Agent:
    return Agent(watch.agent, watch.worktree, None, watch.target, "", clone=watch.clone)


def stand_in(plane: Plane, repo: Repo, name: str) -> Agent | None:
    """For an intent that writes through the broker and is no agent. None if no branch is there to land on."""
    with plane.read() as tx:
        watch = WATCHES.get(tx, name)
    if watch and watch.worktree == str(repo.root):
        return _writer(watch)
    target = repo.main.branch()
    return Agent(name, str(repo.root), None, target, "", clone=clone_id(repo)) if target else None

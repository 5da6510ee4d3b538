"""Moving the target branch. A journal lets the next landing finish one that was killed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

import attrs

from interlock import Plane, load
from interlock.audit import log
from interlock.codec import pretty, read_json
from interlock.errors import InterlockError, StoreError
from interlock.files import write_durably
from interlock.lifecycle.leases import set_state
from interlock.lifecycle.records import LIVE, State, find
from interlock_git.branches import HalfDone, advance_branch, finish_advance
from interlock_git.committing import signs
from interlock_git.left_out import keep_ignored
from interlock_git.locks import file_lock
from interlock_git.process import GitError
from interlock_git.refs import branch_tip
from interlock_git.remote import ContainsSecret, Remote
from interlock_git.repo import Repo
from interlock_git.snapshots import snapshot_ref
from interlock_land.push import confirm_push, push_target
from interlock_land.report import Landing
from interlock_work.agents import AGENTS, Agent, Landed, agent_lock, dependants, is_local, local_worktree
from interlock_work.history import lent_by
from interlock_work.refresh import follow_git, refresh, retry_if_outdated, with_landings
from interlock_work.reverts import UNDOS
from interlock_work.tables import drop_landed_work, renamed


@attrs.frozen
class JournalEntry:
    landing: Landing
    snapshot: str
    base: str = ""  # where its own changes start
    enrol: Agent | None = None  # a worktree that lands uncommitted work becomes this agent
    copy: str | None = None  # after a squash or rebase, the target's commit that stands for the snapshot

    @staticmethod
    def reshape(data: object) -> object:
        return renamed(data, head=None, frozen_at=None, log=None)


@attrs.frozen
class Journal:
    target: str
    old: str
    new: str
    arrivals: tuple[JournalEntry, ...]  # one for each worker that lands
    remote: str | None = None  # the landing counts once this remote's branch has it
    remote_tip: str | None = None
    reason: str = ""  # for the reflog, if it is not a landing


def _journal_path(repo: Repo) -> Path:
    return repo.state_dir / "landing.json"


def landing_lock(repo: Repo, on_wait: Callable[[], object] | None = None) -> AbstractContextManager[int]:
    """Held by whoever moves a target. With no `on_wait`, it raises Locked in place of waiting."""
    return file_lock(repo.state_dir / "land.lock", wait=on_wait is not None, on_wait=on_wait)


def move_target(plane: Plane, repo: Repo, journal: Journal) -> bool:
    """Whether the target, read again, now holds the verified commit. The caller holds the landing lock."""
    for entry in (entry for entry in journal.arrivals if entry.landing.left_out):
        with plane.read() as tx:
            agent = AGENTS.get(tx, entry.landing.name) or entry.enrol
        if agent and (worktree := local_worktree(agent)):
            keep_ignored(worktree, entry.landing.left_out)
    write_durably(_journal_path(repo), pretty(journal))
    if journal.remote:
        remote = Remote(plane, repo, journal.remote)
        _share_copied(plane, remote, journal)
        moved = push_target(remote, journal.target, journal.old, journal.new, remote_tip=journal.remote_tip)
    else:
        reason = journal.reason or f"interlock land {', '.join(e.landing.name for e in journal.arrivals)}"
        moved = advance_branch(repo, journal.target, journal.old, journal.new, reason=reason)
    try:
        return _finish(plane, repo) is not None
    except GitError as error:
        if not moved:
            raise
        branch = "/".join(filter(None, [journal.remote, journal.target]))
        raise HalfDone(branch, journal.new, "the landing is not recorded", error) from error


def _copied_from_other_hosts(plane: Plane, repo: Repo, journal: Journal) -> list[JournalEntry]:
    """Each of these agents must get its snapshot to commit it, and the target does not have that."""
    with plane.read() as tx:
        agents = [(entry, AGENTS.get(tx, entry.landing.name)) for entry in journal.arrivals if entry.copy]
    return [entry for entry, agent in agents if agent and not is_local(repo, agent)]


def _share_copied(plane: Plane, remote: Remote, journal: Journal) -> None:
    for entry in _copied_from_other_hosts(plane, remote.repo, journal):
        with suppress(ContainsSecret, GitError):  # its host then finds the landing by content
            remote.share(snapshot_ref(entry.landing.name), entry.snapshot, "this work")


def finish_landing(plane: Plane, repo: Repo) -> list[Landing]:
    """If the journal's commit reached the target, record and return what landed. Deletes the journal."""
    return _finish(plane, repo) or []


def _finish(plane: Plane, repo: Repo) -> list[Landing] | None:
    """None if the target did not move."""
    finish_advance(repo)
    if not _journal_path(repo).exists():
        return None
    journal = load(read_json(_journal_path(repo)), Journal)
    reached = _reached_target(plane, repo, journal)
    entries = journal.arrivals if reached else ()
    try:
        for entry in entries:
            _record(plane, repo, journal, entry)
    except StoreError as error:
        raise HalfDone(journal.target, journal.new, "the landing is not recorded", error) from error
    for entry in entries:
        _commit_on_branch(plane, repo, entry.landing.name)
    _journal_path(repo).unlink()
    return [entry.landing for entry in entries] if reached else None


def _reached_target(plane: Plane, repo: Repo, journal: Journal) -> bool:
    if repo.resolve(journal.new) is None:
        return False
    if journal.remote:
        shared = _copied_from_other_hosts(plane, repo, journal)
        names = [entry.landing.name for entry in journal.arrivals if entry not in shared]
        return confirm_push(Remote(plane, repo, journal.remote), journal.target, journal.new, names)
    tip = branch_tip(repo, journal.target)
    return tip is not None and repo.is_ancestor(journal.new, tip)


def _record(plane: Plane, repo: Repo, journal: Journal, entry: JournalEntry) -> None:
    name = entry.landing.name
    own = Landed(entry.base, entry.snapshot, entry.copy or journal.new, copied=bool(entry.copy))
    record_landed(plane, repo, name, journal.target, own, ("work_landed", entry.landing), entry.enrol)


def record_landed(
    plane: Plane,
    repo: Repo,
    name: str,
    target: str,
    own: Landed,
    event: tuple[str, object],
    enrol: Agent | None = None,
) -> None:
    """Note, once, that the target has a worker's snapshot and the loans in it. `event` is logged too."""
    with plane.read() as tx:
        lent = [commit for commit in lent_by(tx, name) if repo.has_object(commit)]
    landed = repo.merged_into(own.after, lent) if lent else set()
    with plane.write() as tx:
        agent, record = AGENTS.get(tx, name) or enrol, find(tx, name)
        if agent and own in agent.landings:
            return  # already recorded, by a `land` that was then killed
        if agent:
            if own.before and agent.target == target:
                agent = with_landings(agent, own)
            AGENTS.put(tx, attrs.evolve(agent, landed=own.after, carried=(*agent.carried, own.after)))
        UNDOS.delete(tx, *(each for each in UNDOS.scan(tx, name) if each.finished))
        if agent and not is_local(repo, agent):  # its own host commits the snapshot, and reads its files
            drop_landed_work(tx, name)
        for other in dependants(tx, name):
            if other.target == target and other.holds[name] in landed:
                # The loan's lines may have changed before it landed, so its content is no guide to a copy.
                copies = [attrs.evolve(own, after=other.holds[name], borrowed=True)] if own.copied else []
                holds = {producer: commit for producer, commit in other.holds.items() if producer != name}
                AGENTS.put(tx, attrs.evolve(with_landings(other, *copies), holds=holds))
        if record and record.state in (*LIVE, State.EXPIRED):
            set_state(tx, name, (*LIVE, State.EXPIRED), State.COMPLETED)
        log(tx, event[0], name, record.owner if record else None, event[1])


def _commit_on_branch(plane: Plane, repo: Repo, name: str) -> None:
    """`refresh` commits the carried snapshot on the branch, and checks edits made during the tests."""
    with suppress(InterlockError):  # the landing stands, and the agent's next call does this
        with plane.read() as tx:
            agent = AGENTS.get(tx, name)
        if agent and is_local(repo, agent) and (worktree := local_worktree(agent)):
            with agent_lock(worktree, name):
                if signs(worktree):
                    follow_git(plane, agent, sign=True)
                retry_if_outdated(partial(refresh, plane, agent, read=True))

"""Moving the target branch. A journal lets the next landing finish one that was killed."""

from pathlib import Path

import attrs

from interlock import Plane, load
from interlock.audit import log
from interlock.codec import pretty, read_json
from interlock.errors import StoreError
from interlock.files import write_durably
from interlock.lifecycle.leases import set_state
from interlock.lifecycle.records import LIVE, State, find
from interlock_git.branches import HalfDone, advance_branch, finish_advance
from interlock_git.process import GitError
from interlock_git.refs import branch_tip
from interlock_git.remote import Remote
from interlock_git.repo import Repo
from interlock_land.agents import AGENTS, Agent, dependants
from interlock_land.push import confirm_push
from interlock_land.report import Landing


@attrs.frozen
class JournalEntry:
    landing: Landing
    snapshot: str
    head: str
    frozen_at: float
    log: int | None  # the position in the reflog of HEAD at `frozen_at`
    enrol: Agent | None = None  # a worktree that lands uncommitted work becomes this agent


@attrs.frozen
class Journal:
    target: str
    old: str
    new: str
    arrivals: tuple[JournalEntry, ...]  # one for each worker that lands
    remote: str | None = None  # the landing counts once this remote's branch has it
    remote_tip: str | None = None


def _journal_path(repo: Repo) -> Path:
    return repo.state_dir / "landing.json"


def move_target(plane: Plane, repo: Repo, journal: Journal) -> bool:
    """Whether the target, read again, now holds the verified commit. The caller holds the landing lock."""
    write_durably(_journal_path(repo), pretty(journal))
    if journal.remote:
        remote = Remote(plane, repo, journal.remote)
        moved = remote.swap_branch(journal.target, journal.remote_tip, journal.new)
    else:
        reason = f"interlock land {', '.join(entry.landing.name for entry in journal.arrivals)}"
        moved = advance_branch(repo, journal.target, journal.old, journal.new, reason=reason)
    try:
        return bool(finish_landing(plane, repo))
    except GitError as error:
        if not moved:
            raise
        branch = "/".join(filter(None, [journal.remote, journal.target]))
        raise HalfDone(branch, journal.new, "the landing is not recorded", error) from error


def finish_landing(plane: Plane, repo: Repo) -> list[Landing]:
    """If the journal's commit reached the target, record and return what landed. Deletes the journal."""
    finish_advance(repo)
    if not _journal_path(repo).exists():
        return []
    journal = load(read_json(_journal_path(repo)), Journal)
    entries = journal.arrivals if _reached_target(plane, repo, journal) else ()
    try:
        for entry in entries:
            _record(plane, repo, journal, entry)
    except StoreError as error:
        raise HalfDone(journal.target, journal.new, "the landing is not recorded", error) from error
    _journal_path(repo).unlink()
    return [entry.landing for entry in entries]


def _reached_target(plane: Plane, repo: Repo, journal: Journal) -> bool:
    if repo.resolve(journal.new) is None:
        return False
    if journal.remote:
        names = [entry.landing.name for entry in journal.arrivals]
        return confirm_push(Remote(plane, repo, journal.remote), journal.target, journal.new, names)
    tip = branch_tip(repo, journal.target)
    return tip is not None and repo.is_ancestor(journal.new, tip)


def _record(plane: Plane, repo: Repo, journal: Journal, entry: JournalEntry) -> None:
    name = entry.landing.name
    with plane.read() as tx:
        known = AGENTS.get(tx, name)
        taken_in = [*known.carried, *known.holds.values()] if known else []
        lent = [other.holds[name] for other in dependants(tx, name)]
    if known and (known.landed, known.landed_at) == (entry.snapshot, entry.frozen_at):
        return  # by a landing that was then killed
    # An agent may have synced while its tests ran; what it took in then is not part of this landing.
    within = {c for c in (*taken_in, *lent) if repo.resolve(c) and repo.is_ancestor(c, entry.snapshot)}
    with plane.write() as tx:
        if agent := AGENTS.get(tx, name) or entry.enrol:
            moved = attrs.evolve(
                agent,
                base=entry.snapshot,
                landed=entry.snapshot,
                landed_head=entry.head,
                landed_at=entry.frozen_at,
                landed_log=entry.log,
                carried=tuple(commit for commit in agent.carried if commit not in within),
                holds={producer: held for producer, held in agent.holds.items() if held not in within},
            )
            AGENTS.put(tx, moved)
        for other in dependants(tx, name):
            if other.target == journal.target and (held := other.holds[name]) in within:
                holds = {producer: commit for producer, commit in other.holds.items() if producer != name}
                AGENTS.put(tx, attrs.evolve(other, holds=holds, carried=(*other.carried, held)))
        record = find(tx, name)
        if record and record.state in (*LIVE, State.EXPIRED):
            set_state(tx, name, (*LIVE, State.EXPIRED), State.COMPLETED)
        log(tx, "work_landed", name, record.owner if record else None, entry.landing)

"""Moving the target and recording it, with a journal that lets the next landing finish a killed one."""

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
from interlock_land.pushing import has_arrived
from interlock_land.report import Landing


@attrs.frozen
class Arrival:
    landing: Landing
    snapshot: str
    head: str
    frozen_at: float
    log: int | None
    enrol: Agent | None = None  # for a worktree with uncommitted work, which must carry on from the snapshot


@attrs.frozen
class Journal:
    target: str
    old: str
    new: str
    arrivals: tuple[Arrival, ...]
    remote: str | None = None  # the landing counts once this remote's branch has it
    remote_tip: str | None = None


def _path(repo: Repo) -> Path:
    return repo.state_dir / "landing.json"


def move_target(plane: Plane, repo: Repo, journal: Journal) -> bool:
    """Whether the target, read again, now holds the verified commit. The caller holds the landing lock."""
    write_durably(_path(repo), pretty(journal))
    if journal.remote:
        remote = Remote(plane, repo, journal.remote)
        moved = remote.swap_branch(journal.target, journal.remote_tip, journal.new)
    else:
        reason = f"interlock land {', '.join(arrival.landing.name for arrival in journal.arrivals)}"
        moved = advance_branch(repo, journal.target, journal.old, journal.new, reason=reason)
    try:
        return bool(settle(plane, repo))
    except GitError as error:
        if not moved:
            raise
        branch = "/".join(filter(None, [journal.remote, journal.target]))
        raise HalfDone(branch, journal.new, "the landing is not recorded", error) from error


def settle(plane: Plane, repo: Repo) -> list[Landing]:
    """Finish the landing in the journal, if it reached its target, and return those that it landed."""
    finish_advance(repo)
    if not _path(repo).exists():
        return []
    journal = load(read_json(_path(repo)), Journal)
    arrivals = journal.arrivals if _arrived(plane, repo, journal) else ()
    try:
        for arrival in arrivals:
            _record(plane, repo, journal, arrival)
    except StoreError as error:
        raise HalfDone(journal.target, journal.new, "the landing is not recorded", error) from error
    _path(repo).unlink()
    return [arrival.landing for arrival in arrivals]


def _arrived(plane: Plane, repo: Repo, journal: Journal) -> bool:
    if repo.resolve(journal.new) is None:
        return False
    if journal.remote:
        names = [arrival.landing.name for arrival in journal.arrivals]
        return has_arrived(Remote(plane, repo, journal.remote), journal.target, journal.new, names)
    tip = branch_tip(repo, journal.target)
    return tip is not None and repo.is_ancestor(journal.new, tip)


def _record(plane: Plane, repo: Repo, journal: Journal, arrival: Arrival) -> None:
    name = arrival.landing.name
    with plane.read() as tx:
        known = AGENTS.get(tx, name)
        taken_in = [*known.carried, *known.holds.values()] if known else []
        lent = [other.holds[name] for other in dependants(tx, name)]
    if known and (known.landed, known.landed_at) == (arrival.snapshot, arrival.frozen_at):
        return  # by a landing that was then killed
    # An agent may have synced while its tests ran; what it took in then is not part of this landing.
    within = {c for c in (*taken_in, *lent) if repo.resolve(c) and repo.is_ancestor(c, arrival.snapshot)}
    with plane.write() as tx:
        if agent := AGENTS.get(tx, name) or arrival.enrol:
            moved = attrs.evolve(
                agent,
                base=arrival.snapshot,
                landed=arrival.snapshot,
                landed_head=arrival.head,
                landed_at=arrival.frozen_at,
                landed_log=arrival.log,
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
        log(tx, "work_landed", name, record.owner if record else None, arrival.landing)

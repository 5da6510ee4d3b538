"""Signs of life: which session works in which worktree, and how long its agent's lease runs."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import attrs

from interlock import Plane
from interlock.codec import stamp
from interlock.lifecycle.records import LIVE, RECORDS, extend, find
from interlock.wording import clip
from interlock_agents.events import Event, Moment
from interlock_agents.state.tables import ERRANDS, SEATS, Errand, Seat
from interlock_agents.state.work import Work, is_live
from interlock_git.repo import Repo
from interlock_land.agents import AGENTS, Agent, agent_at, is_local

SHELL_SECONDS = 2 * 3600  # how long a lease outlasts the start of a command that has not ended
TURN_ENDS = (Moment.PROMPT, Moment.SESSION_START, Moment.STOP)


def actor_of(event: Event) -> str:
    parts = (event.host, event.session, event.subagent)
    return "|".join(clip(part, 200).replace("\0", "") for part in parts) if event.session else ""


def seated(plane: Plane, repo: Repo, actor: str) -> list[Agent]:
    """The live agents in whose worktrees a session has edited during its present turn."""
    with plane.read() as tx:
        names = [seat.agent for seat in SEATS.scan(tx, actor) if is_live(tx, seat.agent)] if actor else []
        return [agent for agent in AGENTS.get_many(tx, [(name,) for name in names]) if is_local(repo, agent)]


def redirection(
    plane: Plane, actor: str, homes: Sequence[Path], aimed: Repo, path: str, *, main: bool, bound: bool
) -> str | None:
    """Why an edit belongs in another worktree. A session is `bound` to a home that it runs in."""
    if aimed.root in homes or (main and not homes):
        return None
    with plane.read() as tx:
        owner = agent_at(tx, aimed.root)
        seats = SEATS.find(tx, "agent", owner.name) if owner and is_live(tx, owner.name) else []
    whose = "the main checkout" if main else f"the worktree of {owner.name if owner else 'another agent'}"
    if main or bound:
        return (
            f"{aimed.root / path} is in {whose}, and you work in {homes[0]}. Edit {homes[0] / path} instead."
        )
    # A session that runs from the main checkout may work in any worktree where no other session does.
    session = actor.rpartition("|")[0]
    if actor and any(seat.actor.rpartition("|")[0] != session for seat in seats):
        move = f"cd {shlex.quote(str(aimed.root))}"
        return f"{aimed.root / path} is in {whose}, where another session works. To take over: `{move}`."
    return None


def note(work: Work, event: Event) -> None:
    """Renew the lease. It runs long while a command does, so that a slow test run costs nothing."""
    plane, name, actor = work.plane, work.name, work.actor
    seconds = work.record.intent.lease_seconds
    if event.moment not in (Moment.BEFORE_SHELL, Moment.AFTER_SHELL, *TURN_ENDS):
        with plane.read() as tx:
            record = find(tx, name)
            if record and str(record.lease_expires_at) >= stamp(tx.now() + 0.9 * seconds):
                return
    with plane.write() as tx:
        seat = SEATS.get(tx, actor, name)
        if event.moment is Moment.BEFORE_SHELL:
            SEATS.put(tx, Seat(actor, name, in_shell=True))
            extend(tx, name, max(seconds, SHELL_SECONDS))
        elif seat and event.moment in TURN_ENDS:
            SEATS.delete(tx, seat)
        elif seat and seat.in_shell and event.moment is Moment.AFTER_SHELL:
            SEATS.put(tx, Seat(actor, name))
        record = find(tx, name)
        running = any(each.in_shell for each in SEATS.find(tx, "agent", name))
        if seat and seat.in_shell and not running and record and record.state in LIVE:
            RECORDS.put(tx, attrs.evolve(record, lease_expires_at=stamp(tx.now() + seconds)))
        extend(tx, name)


def note_errand(plane: Plane, name: str, prompt: str) -> None:
    if text := clip(next(iter(prompt.strip().splitlines()), ""), 72):
        with plane.write() as tx:
            if not ERRANDS.get(tx, name):
                ERRANDS.put(tx, Errand(name, text))

"""Which session works in which worktree, whether it is in the middle of a turn, and its agent's lease."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import attrs

from interlock import Plane
from interlock.codec import stamp
from interlock.errors import PluginError
from interlock.lifecycle.records import LIVE, RECORDS, extend, find
from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.events import Event, Moment
from interlock_git.repo import Repo
from interlock_work.agents import AGENTS, agent_at, local_worktree
from interlock_work.tables import FIRST_PROMPTS, SESSIONS, TURNS, ActiveSession, Activity, FirstPrompt, Turn

SHELL_SECONDS = 2 * 3600  # how long a lease outlasts the start of a command that has not ended
_SEARCHED = 20_000  # characters of a prompt's first line
BETWEEN_TURNS = (Moment.PROMPT, Moment.SESSION_START, Moment.STOP)


def actor_of(event: Event) -> str:
    """Names the session or subagent that an event is from."""
    parts = (event.host, event.session, event.subagent)
    return "|".join(clip(part, 200).replace("\0", "") for part in parts) if event.session else ""


def _is_live(tx: Tx, name: str) -> bool:
    return (record := find(tx, name)) is not None and record.state in LIVE


def worktrees_of(plane: Plane, actor: str) -> list[Repo]:
    """Those in which a session has worked during its present turn."""
    with plane.read() as tx:
        names = [each.agent for each in SESSIONS.scan(tx, actor) if _is_live(tx, each.agent)] if actor else []
        agents = AGENTS.get_many(tx, [(name,) for name in names])
    return list(filter(None, map(local_worktree, agents)))


def wrong_worktree(
    plane: Plane, actor: str, own: Sequence[Path], worktree: Repo, path: str, *, main: bool, runs_there: bool
) -> str | None:
    """Why an edit belongs in the session's `own` worktree. `runs_there` says that it was started in that."""
    if worktree.root in own or (main and not own):
        return None
    with plane.read() as tx:
        owner = agent_at(tx, worktree.root)
        sessions = SESSIONS.find(tx, "agent", owner.name) if owner and _is_live(tx, owner.name) else []
    whose = "the main checkout" if main else f"the worktree of {owner.name if owner else 'another agent'}"
    file = worktree.root / path
    if main or runs_there:
        return f"{file} is in {whose}, and you work in {own[0]}. Edit {own[0] / path} instead."
    # A session that runs from the main checkout may work in any worktree where no other session does.
    if actor and any(each.actor.rpartition("|")[0] != actor.rpartition("|")[0] for each in sessions):
        move = f"cd {shlex.quote(str(worktree.root))}"
        return f"{file} is in {whose}, where another session works. To take over: `{move}`."
    return None


def set_activity(tx: Tx, name: str, activity: Activity, session: str = "") -> None:
    old = TURNS.get(tx, name)
    new = Turn(name, activity, old.since if old and old.activity is activity else tx.now(), session)
    new = attrs.evolve(new, unfinished=bool(old and old.unfinished))
    if new != old:
        TURNS.put(tx, new)


def _owner(event: Event, turn: Turn | None) -> str:
    """Whose turn it is. It is a subagent's only if that began it, as in a worktree of its own."""
    if not (event.subagent and event.session):
        return event.session
    joins = turn and turn.activity is not Activity.IDLE and turn.session.partition("|")[0] == event.session
    return turn.session if turn and joins else f"{event.session}|{event.subagent}"


def end_turns(plane: Plane, session: str) -> None:
    """A session has ended, so the agents that it last worked for are idle, even if it left a prompt open."""
    with plane.write() as tx:
        for turn in TURNS.scan(tx):
            if session and (turn.session == session or turn.session.startswith(f"{session}|")):
                set_activity(tx, turn.agent, Activity.IDLE)


def note_stop(plane: Plane, event: Event) -> None:
    """End the turns that `note_event` misses: a subagent's own, and those whose work has landed."""
    owner = "|".join(filter(None, [event.session, event.subagent]))
    with plane.read() as tx:
        turns = [turn for turn in TURNS.scan(tx) if event.session and turn.session == owner]
        names = [turn.agent for turn in turns if turn.activity is not Activity.IDLE]
        names = [name for name in names if event.subagent or not _is_live(tx, name)]
    if names:
        with plane.write() as tx:
            for name in names:
                set_activity(tx, name, Activity.IDLE, event.session)


def _activity(event: Event) -> Activity | None:
    if event.moment is Moment.NEEDS_INPUT:
        return Activity.NEEDS_INPUT
    if event.moment is Moment.STOP:
        return None if event.subagent else Activity.IDLE
    return None if event.moment is Moment.SESSION_START or event.host == "git" else Activity.WORKING


def note_event(plane: Plane, name: str, event: Event, *, edited: bool) -> None:
    """Record the agent's state, and renew its lease: for `SHELL_SECONDS` if a command is starting."""
    actor, moment, activity = actor_of(event), event.moment, _activity(event)
    if moment not in (Moment.BEFORE_SHELL, Moment.AFTER_SHELL, *BETWEEN_TURNS):
        with plane.read() as tx:  # most calls change nothing, and a write costs a sync of the disk
            record, turn = find(tx, name), TURNS.get(tx, name)
            known = (turn and (turn.activity, turn.session)) == (activity, _owner(event, turn)) and not (
                edited and actor and not SESSIONS.get(tx, actor, name)
            )
            fresh = record and str(record.lease_expires_at) >= stamp(
                tx.now() + 0.9 * record.intent.lease_seconds
            )
        if known and (fresh or not (record and record.state in LIVE)):
            return
    with plane.write() as tx:
        if activity:
            set_activity(tx, name, activity, _owner(event, TURNS.get(tx, name)))
        if (record := find(tx, name)) is None or record.state not in LIVE:
            return
        session, seconds = SESSIONS.get(tx, actor, name), record.intent.lease_seconds
        if moment is Moment.BEFORE_SHELL:
            SESSIONS.put(tx, ActiveSession(actor, name, in_shell=True))
            extend(tx, name, max(seconds, SHELL_SECONDS))
        elif session and moment in BETWEEN_TURNS:
            SESSIONS.delete(tx, session)
        elif (session and moment is Moment.AFTER_SHELL) or (edited and actor and not session):
            SESSIONS.put(tx, ActiveSession(actor, name))
        if session and session.in_shell and not any(s.in_shell for s in SESSIONS.find(tx, "agent", name)):
            RECORDS.put(tx, attrs.evolve(record, lease_expires_at=stamp(tx.now() + seconds)))
        extend(tx, name)


def note_prompt(plane: Plane, name: str, prompt: str) -> None:
    """Keep the start of an agent's first prompt, which other agents may be shown."""
    if not (line := next(iter(prompt.strip().splitlines()), "")):
        return
    with plane.read() as tx:
        if FIRST_PROMPTS.get(tx, name):
            return
    from interlock_secrets.masking import mask

    with suppress(PluginError):  # what cannot be searched for secrets is not kept
        text = clip(mask(line[:_SEARCHED]), 72)  # in this order, as half a token is no longer recognised
        with plane.write() as tx:
            if not FIRST_PROMPTS.get(tx, name):
                FIRST_PROMPTS.put(tx, FirstPrompt(name, text))

"""The one decision behind every host's hooks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from interlock import Plane
from interlock.lifecycle.records import State, find
from interlock.store import Tx
from interlock.tables import sharing_rows
from interlock.wording import clip, escape_controls
from interlock_agents.admission.catch_up import HoldsNothing, Need, attend, persistently
from interlock_agents.admission.proposed import Files, admit, in_main_checkout, unignored
from interlock_agents.events import Event, Moment, Reply, Touch
from interlock_agents.impact import cross_file, signatures
from interlock_agents.state import news, other_hosts, presence
from interlock_agents.state.enrolment import enrol, is_persons, locate, stranger, worktree_at
from interlock_agents.state.news import sync_command
from interlock_agents.state.work import plane_at
from interlock_git.repo import Repo, discover, repo_of
from interlock_git.snapshots import worktree_tree
from interlock_land.agents import AGENTS, Agent, agent_at, turn_of

DENIAL_LIMIT = 2400
CONTEXT_LIMIT = 3500
_EDITS = (Moment.BEFORE_EDIT, Moment.AFTER_EDIT)
_READS_DISK = (Moment.AFTER_SHELL, *presence.TURN_ENDS)


@sharing_rows()
def decide(plane: Plane, event: Event) -> Reply:
    """Judge what an agent is about to do, or has done, and gather its news."""
    if plane.repository is None:
        return Reply()
    actor, here = presence.actor_of(event), worktree_at(plane, Path(event.cwd))
    if here and not is_persons(here):
        homes = [here]
    else:
        homes = [
            w
            for agent in presence.seated(plane, repo_of(plane), actor)
            if (w := discover(Path(agent.worktree)))
        ]
    aimed: dict[Repo, dict[str, Touch]] = {}
    for touch in event.files:
        if found := locate(plane, event.cwd, touch.path, follow=not touch.deleted):
            aimed.setdefault(found[0], {})[found[1]] = touch
    if event.moment is Moment.BEFORE_EDIT and (denial := _misdirected(plane, actor, here, homes, aimed)):
        return _fit(f"Edit not made: {denial}")
    visits = aimed if event.moment in _EDITS else _at_home(homes, aimed)
    # If a host let an edit through to another's worktree, that agent's news is still not for this one.
    quiet = attrs.evolve(event, can_tell=False)
    replies = [
        _visit(
            plane_at(plane, worktree), quiet if here in homes and worktree != here else event, actor, files
        )
        for worktree, files in visits.items()
    ]
    denial = next((reply.denial for reply in replies if reply.denial), None)
    return _fit(denial, "\n".join(reply.context for reply in replies if reply.context))


def _fit(denial: str | None, context: str = "") -> Reply:
    """A reply quotes other agents' files and names, and its host may show it on a terminal."""
    return Reply(
        denial and clip(escape_controls(denial), DENIAL_LIMIT), clip(escape_controls(context), CONTEXT_LIMIT)
    )


def _misdirected(
    plane: Plane, actor: str, here: Repo | None, homes: Sequence[Repo], aimed: Mapping[Repo, Files]
) -> str | None:
    roots, bound = [home.root for home in homes], here in homes
    for worktree, files in aimed.items():
        main = is_persons(worktree)
        if why := presence.redirection(
            plane, actor, roots, worktree, next(iter(files)), main=main, bound=bound
        ):
            return why
    return None


def _at_home(homes: Sequence[Repo], aimed: Mapping[Repo, Files]) -> dict[Repo, Files]:
    """A file that an agent reads in another checkout is a premise of its own work all the same."""
    files = {path: touch for each in aimed.values() for path, touch in each.items()}
    return dict.fromkeys(homes, files) or {w: each for w, each in aimed.items() if not is_persons(w)}


def _visit(plane: Plane, event: Event, actor: str, files: Files) -> Reply:
    repo = repo_of(plane)
    if is_persons(repo):
        return Reply(in_main_checkout(plane, files) if event.moment is Moment.BEFORE_EDIT else None)
    if event.moment in _EDITS and not (files := unignored(plane, files)):
        return Reply()
    with plane.read() as tx:
        agent = agent_at(tx, repo.root)
    if agent is None and _begins_work(repo, event):
        agent = enrol(plane, repo)
    name = agent.name if agent else stranger(repo)
    if event.moment is Moment.READ:
        signatures.note_reads(plane, repo, name, list(files))
    if not (agent and agent.task):
        presence.note_errand(plane, name, event.prompt)
    denial = None
    if agent:
        _mind_producers(plane, agent)
        with turn_of(repo, name):
            denial = persistently(lambda: _turn(plane, agent, event, actor, files))
    if not event.can_tell:
        return Reply(denial)
    if agent and event.moment is not Moment.STOP:
        lines = news.all_news(plane, name, list(files) if event.moment is Moment.AFTER_EDIT else [])
    else:
        lines = news.deliver(plane, name, only_conflicts=event.moment is Moment.STOP)
    return Reply(denial, "\n".join(lines))


def _mind_producers(plane: Plane, agent: Agent) -> None:
    def abandoned(tx: Tx, name: str) -> bool:
        producer, record = AGENTS.get(tx, name), find(tx, name)
        if producer is None or record is None or record.state is State.RELEASED:
            return True
        return producer.clone == agent.clone and not os.path.exists(producer.worktree)

    if not agent.holds:
        return
    with plane.read() as tx:
        gone = {name: held for name, held in agent.holds.items() if abandoned(tx, name)}
        untold = [name for name in gone if not news.was_told(tx, agent.name, "abandoned", name, gone[name])]
    for name in untold:
        command = sync_command([name], flag="--without")
        message = f"{name} has been abandoned, and you cannot land with its work. Run `{command}`."
        with plane.write() as tx:
            if news.first_time(tx, agent.name, "abandoned", name, gone[name]):
                news.tell(tx, agent.name, name, "producer_released", message)


def _begins_work(repo: Repo, event: Event) -> bool:
    if event.moment is Moment.AFTER_SHELL:
        return worktree_tree(repo, strict=False) != repo.tree("HEAD")
    return event.moment in _EDITS and event.host != "git"


def _turn(plane: Plane, agent: Agent, event: Event, actor: str, files: Files) -> str | None:
    moment, read = event.moment, event.moment in _READS_DISK
    need = Need.EDIT if moment in _EDITS and event.host != "git" else Need.DISK if read else Need.ALIVE
    written = list(files) if moment is Moment.AFTER_EDIT else []
    try:
        work = attend(plane, repo_of(plane), agent, need, actor=actor, written=written, read=read)
    except HoldsNothing as error:
        message = error.explained
        if moment is Moment.BEFORE_EDIT:
            return f"Edit not made: {message}"
        with plane.write() as tx:
            if news.first_time(tx, agent.name, message):
                news.tell(tx, agent.name, agent.name, news.CONFLICT, message)
        return None
    if work is None:
        return None
    denial = admit(work, files, dry=event.host == "git") if moment is Moment.BEFORE_EDIT else None
    if moment is Moment.READ:
        signatures.hear_target(work, files)
    if moment is Moment.STOP:
        cross_file.cross_check(work, [], target=work.standing.tip != work.standing.ground)
        other_hosts.publish(work)
    presence.note(work, event)
    return denial

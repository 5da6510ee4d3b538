"""The one decision behind every host's hooks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from interlock import Plane
from interlock.audit import log
from interlock.paths import fold
from interlock.records import LIVE, State, find
from interlock.store import Tx
from interlock_agents.admission import scopes
from interlock_agents.admission.catch_up import HoldsNothing, Need, attend, persistently, settle, stand_in
from interlock_agents.admission.rulings import weigh_intended
from interlock_agents.events import Event, Moment, Reply, Touch
from interlock_agents.impact import cross_file, failed_tests, signatures
from interlock_agents.state import news, other_hosts, presence
from interlock_agents.state.enrolment import enrol, is_persons, locate, stranger, worktree_at
from interlock_agents.state.news import sync_command
from interlock_agents.state.tables import VERSIONS
from interlock_agents.state.work import Work, is_live, turn_of
from interlock_git import quick
from interlock_git.repo import Repo, discover, repo_of
from interlock_git.snapshots import worktree_tree
from interlock_git.trees import FILE, Entry
from interlock_land.agents import AGENTS, Agent, agent_at, is_local

DENIAL_LIMIT = 2400
CONTEXT_LIMIT = 3500
_EDITS = (Moment.BEFORE_EDIT, Moment.AFTER_EDIT)
_READS_DISK = (Moment.AFTER_SHELL, *presence.TURN_ENDS)

Files = Mapping[str, Touch]  # by path in their worktree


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
        return Reply(f"Edit not made: {denial}")
    visits = aimed if event.moment in _EDITS else _at_home(homes, aimed)
    # If a host let an edit through to another's worktree, that agent's news is still not for this one.
    quiet = attrs.evolve(event, can_tell=False)
    replies = [
        _visit(
            _plane_at(plane, worktree), quiet if here in homes and worktree != here else event, actor, files
        )
        for worktree, files in visits.items()
    ]
    denial = next((reply.denial for reply in replies if reply.denial), None)
    context = "\n".join(reply.context for reply in replies if reply.context)
    return Reply(denial and news.clip(denial, DENIAL_LIMIT), news.clip(context, CONTEXT_LIMIT))


def _plane_at(plane: Plane, worktree: Repo) -> Plane:
    return plane if plane.repository == worktree else plane.at(worktree.root)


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
        return Reply(_in_main_checkout(plane, files) if event.moment is Moment.BEFORE_EDIT else None)
    if event.moment in _EDITS and not (files := _unignored(plane, files)):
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
    lines = news.deliver(plane, name, only_conflicts=event.moment is Moment.STOP)
    if agent and event.moment is not Moment.STOP:
        lines += news.from_plugins(plane, name, list(files) if event.moment is Moment.AFTER_EDIT else [])
    return Reply(denial, "\n".join(lines))


def _mind_producers(plane: Plane, agent: Agent) -> None:
    def abandoned(tx: Tx, name: str) -> bool:
        producer, record = AGENTS.get(tx, name), find(tx, name)
        if producer is None or record is None or record.state is State.RELEASED:
            return True
        return producer.clone == agent.clone and not os.path.exists(producer.worktree)

    if not agent.holds:
        return
    with plane.write() as tx:
        for name, held in agent.holds.items():
            if abandoned(tx, name) and news.first_time(tx, agent.name, "abandoned", name, held):
                command = sync_command([name], flag="--without")
                message = f"{name} has been abandoned, and you cannot land with its work. Run `{command}`."
                news.tell(tx, agent.name, name, "producer_released", message)


def _unignored(plane: Plane, files: Files) -> Files:
    repo = repo_of(plane)
    head = quick.head(repo)
    if not (untracked := [path for path in files if not quick.entry_at(repo, head, path)]):
        return files
    with plane.read() as tx:
        agent = agent_at(tx, repo.root)
        known = VERSIONS.get_many(tx, [(agent.name, path) for path in untracked]) if agent else []
    ignored = repo.ignored(set(untracked).difference(row.path for row in known))
    return {path: touch for path, touch in files.items() if path not in ignored}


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
    denial = _admit(work, files, dry=event.host == "git") if moment is Moment.BEFORE_EDIT else None
    if moment is Moment.READ and work.standing.tip != work.standing.ground:
        signatures.hear_target(work, everything=False, paths=list(files))
    if moment is Moment.STOP:
        cross_file.cross_check(work, [], target=work.standing.tip != work.standing.ground)
        other_hosts.publish(work)
    presence.note(work, event)
    return denial


def _entry(plane: Plane, commit: str, path: str, touch: Touch) -> Entry | None:
    repo = repo_of(plane)
    if touch.deleted or touch.content is None:
        return None
    old = quick.entry_at(repo, commit, path)
    return Entry(old.mode if old and old.regular else FILE, quick.store_blob(repo, touch.content, path))


def _is_known(touch: Touch) -> bool:
    return touch.deleted or touch.content is not None


def _admit(work: Work, files: Files, *, dry: bool = False, certain: bool = False) -> str | None:
    plane = work.plane
    for path in (path for path, touch in files.items() if not _is_known(touch)):
        claims = (scopes.reserved(plane, claim) for claim in scopes.whole_file_claims(plane, work.name, path))
        if objection := next(claims, None) or scopes.path_beyond_scope(work, path):
            return f"Edit not made: {objection}"
    ground = work.standing.ground
    edit = {path: _entry(plane, ground, path, touch) for path, touch in files.items() if _is_known(touch)}
    gone = [path for path, entry in edit.items() if entry is None and work.entry(ground, path)]
    new = [path for path, entry in edit.items() if entry and not work.entry(ground, path)]
    sources = dict(zip(new, gone, strict=True)) if len(new) == len(gone) else {}
    if not edit:
        return None
    proposal = settle(
        lambda: weigh_intended(work, edit, sources, certain=certain), keep="never" if dry else "whole"
    )
    if not (refused := proposal.refused):
        return None
    with plane.write() as tx:
        paths = [ruling.version.path for ruling in refused]
        rivals = sorted({name for ruling in refused for name in ruling.version.rivals})
        log(tx, "edit_denied", work.name, work.record.owner, {"paths": paths, "rivals": rivals})
        for path in paths:  # the denial says the same
            news.withdraw(tx, work.name, news.CONFLICT, path)
    more = f"\nAlso refused: {', '.join(paths[1:6])}." if paths[1:] else ""
    return refused[0].objection + more


def _in_main_checkout(plane: Plane, files: Files) -> str | None:
    """A person's own agent is not enrolled, and is held only to declared claims."""
    repo = repo_of(plane)
    with plane.read() as tx:
        if not scopes.may_be_claimed(tx, "", [fold(plane, path) for path in files]):
            return None
    for path, touch in _unignored(plane, files).items():
        known = _is_known(touch)
        claims = (
            scopes.claims_on_file(plane, path, touch.content)
            if known
            else scopes.whole_file_claims(plane, "", path)
        )
        for claim in claims:
            with plane.write() as tx:
                holder = AGENTS.get(tx, claim.intent_id)
                record = find(tx, claim.intent_id)
                # A claim that belongs to no worktree may be this very person's.
                unasked = news.first_time(tx, stranger(repo), claim.intent_id, record and record.created_at)
            if holder and holder.worktree != str(repo.root):
                return f"Edit not made: {scopes.reserved(plane, claim)}"
            if unasked and not holder:
                return f"Edit not made: {scopes.reserved(plane, claim)} If that claim is yours, try again."
    return None


def admit_for(plane: Plane, intent_id: str, files: Mapping[str, bytes | None]) -> str | None:
    """Admit a write that is certain to be made, for an intent whose scope the writer has checked."""
    repo = repo_of(plane)
    with plane.read() as tx:
        agent, record = AGENTS.get(tx, intent_id), find(tx, intent_id)
    if record is None or record.state not in LIVE or (agent and agent.worktree != str(repo.root)):
        return None
    if (writer := agent or stand_in(plane, repo, intent_id)) is None:
        return None
    touches = _unignored(
        plane, {path: Touch(path, content, content is None) for path, content in files.items()}
    )

    def turn() -> str | None:
        work = attend(plane, repo, writer, Need.ALIVE)
        return _admit(work, touches, certain=True) if work else None

    with turn_of(repo, intent_id):
        return persistently(turn)


def review(plane: Plane, intent_id: str) -> str | None:
    """Why an agent may not land: a write of its own that would break another's admitted work."""
    repo = repo_of(plane)
    with plane.read() as tx:
        agent = AGENTS.get(tx, intent_id)
    if agent is None:
        return None
    with plane.write() as tx:
        failed_tests.clear(tx, intent_id)
    owed = []
    worktree = discover(Path(agent.worktree)) if is_local(repo, agent) else None
    if worktree and str(worktree.root) == agent.worktree:
        at = _plane_at(plane, worktree)
        try:
            with turn_of(repo, intent_id):
                work = persistently(lambda: attend(at, worktree, agent, Need.DISK, read=True))
                owed = cross_file.still_owed(work) if work else []
        except HoldsNothing:
            return None  # landing finds the same, and says so
    with plane.read() as tx:
        rows = VERSIONS.find(tx, "unsettled", intent_id)
        found = [row.problem for row in rows if any(is_live(tx, rival) for rival in row.rivals)]
    found += [cross_file.obstacle(each.other, agent.target, each.reason) for each in owed]
    return next(iter(found), None)

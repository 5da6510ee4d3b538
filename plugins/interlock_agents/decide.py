"""The answer to one hook event, whichever host it is from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import attrs

from interlock import Plane
from interlock.lifecycle.records import State, find
from interlock.tables import sharing_rows
from interlock.wording import clip, escape_controls
from interlock_agents import approval_notices, reminders, sessions
from interlock_agents.events import Event, Moment, Reply, Touch
from interlock_agents.self_approval import self_approval
from interlock_git.files import store_blob
from interlock_git.repo import Repo, discover, repo_of
from interlock_git.trees import FILE, Entry, entry_at
from interlock_work import cross_file, news, scopes, sharing, signatures
from interlock_work.admission import admit_edit
from interlock_work.agents import AGENTS, Agent, agent_at, agent_lock, is_local
from interlock_work.enrolment import enrol, is_main_checkout, unenrolled_name
from interlock_work.footprints import FileEdit
from interlock_work.messages import sync_command
from interlock_work.refresh import ScopeLost, entries_for, refresh, retry_if_outdated, visit
from interlock_work.tables import VERSIONS
from interlock_work.work import Work, kept_edits, read_files

DENIAL_LIMIT = 2400
CONTEXT_LIMIT = 3500
_TASK_LIMIT = 1600
_EDITS = (Moment.BEFORE_EDIT, Moment.AFTER_EDIT)
_READS_WORKTREE = (Moment.AFTER_SHELL, *sessions.BETWEEN_TURNS)

Files = Mapping[str, Touch]  # by path in their worktree


@sharing_rows()
def decide(plane: Plane, event: Event) -> Reply:
    """Check what an agent is about to do, or has done, and gather its news."""
    if plane.repository is None:
        return Reply()
    if event.moment is Moment.SESSION_END:
        sessions.end_turns(plane, event.session)
        return Reply()
    if event.moment is Moment.STOP:
        sessions.note_stop(plane, event)
    actor, here = sessions.actor_of(event), _worktree_at(plane, Path(event.cwd))
    own = [here] if here and not is_main_checkout(here) else sessions.worktrees_of(plane, actor)
    if own and (why := self_approval(plane, event.command, own)):
        return _reply(f"Command not run: {why}")
    files: dict[Repo, dict[str, Touch]] = {}
    for touch in event.files:
        if found := _locate(plane, event.cwd, touch):
            files.setdefault(found[0], {})[found[1]] = touch
    for worktree, each in files.items() if event.moment is Moment.BEFORE_EDIT else ():
        roots, main = [home.root for home in own], is_main_checkout(worktree)
        if why := sessions.wrong_worktree(
            plane, actor, roots, worktree, next(iter(each)), main=main, runs_there=here in own
        ):
            return _reply(f"Edit not made: {why}")
    if event.moment not in _EDITS:  # what an agent reads in another checkout concerns its own work
        everything = {path: touch for each in files.values() for path, touch in each.items()}
        files = dict.fromkeys(own, everything) or {w: f for w, f in files.items() if not is_main_checkout(w)}
    # If ann's host lets her edit in bob's worktree, she must not be given bob's news.
    no_news = attrs.evolve(event, can_tell=False)
    replies = [
        _in_worktree(plane.at(worktree.root), no_news if here in own and worktree != here else event, each)
        for worktree, each in files.items()
    ]
    denial = next((reply.denial for reply in replies if reply.denial), None)
    return _reply(denial, "\n".join(reply.context for reply in replies if reply.context))


def _reply(denial: str | None, context: str = "") -> Reply:
    """A reply quotes other agents' files and names, and its host may show it on a terminal."""
    denial = denial and clip(escape_controls(denial), DENIAL_LIMIT)
    return Reply(denial, clip(escape_controls(context), CONTEXT_LIMIT))


def _worktree_at(plane: Plane, path: Path) -> Repo | None:
    found = discover(path)
    return found if found and found.common_dir == repo_of(plane).common_dir else None


def _locate(plane: Plane, cwd: str, touch: Touch) -> tuple[Repo, str] | None:
    """A file's worktree and its path there. A write follows a symlink, and a deletion does not."""
    if "\0" in touch.path:
        return None
    typed = Path(cwd, os.path.expanduser(touch.path))
    real = (
        Path(os.path.realpath(typed.parent), typed.name) if touch.deleted else Path(os.path.realpath(typed))
    )
    worktree = _worktree_at(plane, real.parent)
    if worktree is None or worktree.root == worktree.common_dir or os.path.isdir(real):
        return None
    parts = real.relative_to(worktree.root).parts
    if not parts or ".git" in parts:
        return None
    return worktree, "/".join(_as_on_disk(worktree.root, parts) if worktree.ignore_case else parts)


def _as_on_disk(folder: Path, parts: Sequence[str]) -> Iterator[str]:
    """Where the file system ignores letter case, git knows a file by the spelling that it was made with."""
    for part in parts:
        names = os.listdir(folder) if folder.is_dir() else []
        name = part if part in names else next((n for n in names if n.lower() == part.lower()), part)
        folder /= name
        yield name


def _in_worktree(plane: Plane, event: Event, files: Files) -> Reply:
    repo, moment = repo_of(plane), event.moment
    if is_main_checkout(repo):
        return Reply(_claim_in_main_checkout(plane, files) if moment is Moment.BEFORE_EDIT else None)
    with plane.read() as tx:
        agent = agent_at(tx, repo.root)
        known = [row.path for row in VERSIONS.get_many(tx, [(agent.name, p) for p in files])] if agent else []
    if moment in _EDITS and not (
        files := {path: files[path] for path in kept_edits(plane, agent, known, files)}
    ):
        return Reply()
    if agent is None and _begins_work(repo, event):
        agent = enrol(plane, repo)
    name, denial = agent.name if agent else unenrolled_name(repo), None
    if moment is Moment.READ:
        signatures.note_reads(plane, repo, name, list(files))
    if not (agent and agent.task):
        sessions.note_prompt(plane, name, event.prompt)
    if agent:
        with agent_lock(repo, name):
            denial = retry_if_outdated(partial(_check, plane, agent, event, files))
    lines = _news(plane, name, event, files, enrolled=agent is not None) if event.can_tell else []
    if moment is Moment.STOP and event.can_tell and agent:
        heard = bool(lines)  # only conflicts are delivered as a turn ends
        lines += reminders.at_end_of_turn(
            plane, agent, by_subagent=bool(event.subagent), heard_conflicts=heard
        )
    if moment is Moment.SESSION_START:
        lines += _introduce(plane, name, agent, event)
    if agent:  # news at a STOP makes the host continue the turn, so the agent is still working
        effective = attrs.evolve(event, moment=Moment.PROMPT) if lines and moment is Moment.STOP else event
        sessions.note_event(plane, name, effective, edited=moment in _EDITS and not denial)
    return Reply(denial, "\n".join(lines))


def _introduce(plane: Plane, name: str, agent: Agent | None, event: Event) -> list[str]:
    """What a session is told as it starts. If its host cannot take that yet, it waits as news."""
    lines = [_how_to_test(plane, set_up=bool(agent and agent.started))] if plane.settings.test else []
    if agent and agent.task and not (event.subagent or event.resumed):
        with plane.read() as tx:
            record = find(tx, name)
        if record and record.state not in (State.COMPLETED, State.RELEASED):
            lines.append(
                f"In this worktree you are the agent {name}. Its task: {clip(agent.task, _TASK_LIMIT)}"
            )
    if event.can_tell or not lines:
        return lines
    with plane.write() as tx:
        for line in lines:
            news.tell(tx, name, name, "introduction", line, topic=line)
    return []


def _how_to_test(plane: Plane, *, set_up: bool) -> str:
    """Another command, such as a bare `pytest`, may load the main checkout's code."""
    first = f", after `{plane.settings.setup}`" if plane.settings.setup and not set_up else ""
    return (
        f"Your work lands only if `{plane.settings.test}` passes. Run the tests that way{first}."
        " `interlock test` tests your work as it would land. When it is finished, run `interlock ready`."
    )


def _news(plane: Plane, name: str, event: Event, files: Files, *, enrolled: bool) -> list[str]:
    if not enrolled or event.moment is Moment.STOP:
        return news.deliver(plane, name, only_conflicts=event.moment is Moment.STOP)
    paths = list(files) if event.moment is Moment.AFTER_EDIT else []
    answers = plane.host.hook.interlock_news(plane=plane, intent_id=name, paths=paths)
    return [line for lines in answers for line in lines]


def _begins_work(repo: Repo, event: Event) -> bool:
    """Whether to enrol the worktree as an agent: at its first edit, or once a command has changed it."""
    if event.moment is Moment.AFTER_SHELL:
        return read_files(repo)[1] != repo.tree("HEAD")
    return event.moment in _EDITS and event.host != "git"  # that host is the pre-commit hook


def _check(plane: Plane, agent: Agent, event: Event, files: Files) -> str | None:
    """Bring the agent's record up to date, and say why an edit that it proposes is denied."""
    moment, actor, committing = event.moment, sessions.actor_of(event), event.host == "git"
    try:
        work = refresh(
            plane,
            agent,
            read=moment in _READS_WORKTREE,
            editing=moment in _EDITS and not committing,
            written=list(files) if moment is Moment.AFTER_EDIT else [],
            actor=actor,
            keep_head=committing,
        )
    except ScopeLost as error:
        if moment is Moment.BEFORE_EDIT:
            return f"Edit not made: {error.explained}"
        with plane.write() as tx:
            news.tell_once(tx, agent.name, news.CONFLICT, error.explained)
        return None
    if work is None:
        return None
    _tell_of_dropped_producers(work)
    if moment is Moment.READ:
        signatures.tell_of_target(work, files)
    if moment in (Moment.AFTER_EDIT, Moment.AFTER_SHELL):
        approval_notices.after_change(work, list(files) if moment is Moment.AFTER_EDIT else None)
    if moment is Moment.AFTER_EDIT or moment in _READS_WORKTREE:
        reminders.withdraw_stale_mark(work)
    if moment is Moment.STOP:
        approval_notices.at_end_of_turn(work)
        cross_file.check_across_files(work, target=work.bases.tip != work.bases.merge_base)
        sharing.publish(work)
    return _admit(work, files, actor, record=not committing) if moment is Moment.BEFORE_EDIT else None


def _result_is_known(touch: Touch) -> bool:
    """Whether the hook knows what the edit would leave. If not, it is merged only after it is made."""
    return touch.deleted or touch.content is not None


def _admit(work: Work, files: Files, actor: str, *, record: bool) -> str | None:
    plane = work.plane
    for path in (path for path, touch in files.items() if not _result_is_known(touch)):
        claims = (scopes.explain_claim(plane, c) for c in scopes.whole_file_claims(plane, work.name, path))
        if why := next(claims, None) or scopes.undeclared(work, path):
            return f"Edit not made: {why}"
    contents = {path: None if t.deleted else t.content for path, t in files.items() if _result_is_known(t)}
    edit = entries_for(work, contents)
    return admit_edit(work, edit, partial(visit, plane), actor=actor, record=record) if edit else None


def _tell_of_dropped_producers(work: Work) -> None:
    for name, commit in work.bases.holds.items():
        with work.plane.read() as tx:
            producer, record = AGENTS.get(tx, name), find(tx, name)
        gone = not producer or (is_local(work.repo, producer) and not os.path.exists(producer.worktree))
        if not gone and record and record.state is not State.RELEASED:
            continue
        command = sync_command([name], flag="--without")
        message = f"{name} has been abandoned, and you cannot land with its work. Run `{command}`."
        with work.plane.write() as tx:
            news.tell_once(tx, work.name, "producer_released", message, commit)


def _claim_in_main_checkout(plane: Plane, files: Files) -> str | None:
    """Why an edit in the main checkout is denied. It is no agent's worktree, so only claims apply."""
    repo = repo_of(plane)
    with plane.read() as tx:
        if not scopes.may_be_claimed(plane, tx, "", files):
            return None
    head = repo.commit("HEAD")

    def read(_: str, entry: Entry | None) -> bytes | None:
        return repo.blobs([entry.oid]).get(entry.oid) if entry else None

    for path in kept_edits(plane, None, (), files):
        if _result_is_known(touch := files[path]):
            old = entry_at(repo, head, path)
            new = (
                None
                if touch.content is None
                else Entry(old.mode if old else FILE, store_blob(repo, touch.content, path))
            )
            change = FileEdit(plane, repo.main, path, old, new, read).exact(head)
            claims = scopes.claims_on(plane, "", [change]) if old != new else []
        else:
            claims = scopes.whole_file_claims(plane, "", path)
        for claim in claims:
            with plane.write() as tx:
                holder, record = AGENTS.get(tx, claim.intent_id), find(tx, claim.intent_id)
                # A claim with no worktree may be this person's own, so it denies only the first attempt.
                first_attempt = news.first_time(
                    tx, unenrolled_name(repo), claim.intent_id, record and record.created_at
                )
            if holder and holder.worktree != str(repo.root):
                return f"Edit not made: {scopes.explain_claim(plane, claim)}"
            if first_attempt and not holder:
                return (
                    f"Edit not made: {scopes.explain_claim(plane, claim)} If that claim is yours, try again."
                )
    return None

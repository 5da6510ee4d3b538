"""Admitting or denying an edit that has not been made yet."""

from collections.abc import Mapping

from interlock import Plane
from interlock.audit import log
from interlock.lifecycle.records import find
from interlock.paths import path_key
from interlock_agents.admission import scopes
from interlock_agents.admission.catch_up import settle
from interlock_agents.admission.rulings import weigh_intended
from interlock_agents.events import Touch
from interlock_agents.state import news
from interlock_agents.state.enrolment import stranger
from interlock_agents.state.tables import VERSIONS
from interlock_agents.state.work import Work
from interlock_git.files import store_blob
from interlock_git.repo import repo_of
from interlock_git.trees import FILE, Entry, entry_at
from interlock_land.agents import AGENTS, agent_at

Files = Mapping[str, Touch]  # by path in their worktree


def unignored(plane: Plane, files: Files) -> Files:
    repo = repo_of(plane)
    head = repo.commit("HEAD")
    if not (untracked := [path for path in files if not entry_at(repo, head, path)]):
        return files
    with plane.read() as tx:
        agent = agent_at(tx, repo.root)
        known = VERSIONS.get_many(tx, [(agent.name, path) for path in untracked]) if agent else []
    ignored = repo.ignored(set(untracked).difference(row.path for row in known))
    return {path: touch for path, touch in files.items() if path not in ignored}


def _entry(plane: Plane, commit: str, path: str, touch: Touch) -> Entry | None:
    repo = repo_of(plane)
    if touch.deleted or touch.content is None:
        return None
    old = entry_at(repo, commit, path)
    return Entry(old.mode if old and old.regular else FILE, store_blob(repo, touch.content, path))


def _is_known(touch: Touch) -> bool:
    return touch.deleted or touch.content is not None


def admit(work: Work, files: Files, *, dry: bool = False, certain: bool = False) -> str | None:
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


def in_main_checkout(plane: Plane, files: Files) -> str | None:
    """A person's own agent is not enrolled, and is held only to declared claims."""
    repo = repo_of(plane)
    with plane.read() as tx:
        if not scopes.may_be_claimed(tx, "", [path_key(plane, path) for path in files]):
            return None
    for path, touch in unignored(plane, files).items():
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

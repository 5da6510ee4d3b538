"""Judging an agent's changes outside the store's transaction, and recording them by compare-and-swap."""

from collections.abc import Container, Mapping, Sequence

import attrs

from interlock.admission.edits import record_edits
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.audit import log
from interlock.lifecycle.records import LIVE, extend, find
from interlock.model.changes import Change
from interlock.store import Tx
from interlock_agents.admission import messages, scopes
from interlock_agents.admission.shared_symbols import Meeting, announce, meetings_in
from interlock_agents.merging.conflicts import Clash, clash_of, overruled
from interlock_agents.merging.rivals import Scene, look
from interlock_agents.state import other_hosts
from interlock_agents.state.news import CONFLICT, first_time, sync_command, tell, withdraw, withdraw_about
from interlock_agents.state.tables import (
    SEATS,
    TEXTS,
    VERSIONS,
    WATCHES,
    Pending,
    Seat,
    Text,
    Version,
    drop_versions,
)
from interlock_agents.state.work import VISITOR, Moved, Work, held_spans
from interlock_git.trees import Entry
from interlock_land.agents import AGENTS, Agent, dependants

PENDING_SECONDS = 60  # for a host to carry out an admitted edit; one that takes longer is judged again

Edit = Mapping[str, Entry | None]


@attrs.frozen
class Ruling:
    version: Version  # as it is to be stored
    objection: str = ""  # the whole message, if it is not admitted
    meetings: Sequence[Meeting] = ()
    undoes: bool = False  # it takes back all that work which HEAD lacks had changed in the file
    marked: bool = False  # it had a conflict, and now has markers in its place
    losers: Sequence[
        tuple[Version, str]
    ] = ()  # dependants' versions that it overrules, and what to tell them


@attrs.frozen
class Proposal:
    """Rulings that stand for as long as the scene does."""

    scene: Scene
    rulings: list[Ruling]
    limits: scopes.Limits

    @property
    def refused(self) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.objection]

    def record(self) -> bool:
        """False if another's edit or claim came first, so that these have to be weighed again."""
        work = self.scene.work
        texts = other_hosts.texts_for(work, [r.version for r in self.rulings if r.version != self._old(r)])
        return write_with_lookups(work.plane, lambda tx, facts: self._record(tx, facts, texts))

    def _old(self, ruling: Ruling) -> Version | None:
        return self.scene.own(ruling.version.path)

    def _record(self, tx: Tx, facts: Lookups, texts: Sequence[Text]) -> bool:
        scene, work = self.scene, self.scene.work
        record = find(tx, work.name)
        if record is None or record.state not in LIVE or record.version != work.record.version:
            raise Moved
        if (AGENTS.get(tx, work.name) or work.agent) != work.agent:
            raise Moved
        if not (scene.still_holds(tx) and self.limits.still_hold(tx, facts)):
            return False
        # Lapsed and landed work is read again if its agent returns, so it need not slow this file down.
        drop_versions(tx, *{row for rows in scene.rows.values() for row in rows if row.agent in scene.lapsed})
        for ruling in self.rulings:
            _store(tx, work, self._old(ruling), ruling)
        TEXTS.put(tx, *texts)
        self._note_edits(tx)
        self._note_undoing(tx)
        if WATCHES.get(tx, work.name) != work.watch:
            WATCHES.put(tx, work.watch)
        if work.actor != VISITOR:
            extend(tx, work.name)
        if work.actor not in ("", VISITOR) and not SEATS.get(tx, work.actor, work.name):
            SEATS.put(tx, Seat(work.actor, work.name))
        return True

    def _note_undoing(self, tx: Tx) -> None:
        """On disk this looks like `git restore`, after which the others' work would land all the same."""
        agent = self.scene.work.agent
        if paths := [ruling.version.path for ruling in self.rulings if ruling.undoes]:
            commits = _taken_in(agent)
            marks = {mark for mark in agent.undone if mark.startswith(commits)}
            marks |= {f"{commit}:{path}" for commit in commits for path in paths}
            AGENTS.put(tx, attrs.evolve(agent, undone=tuple(sorted(marks))))

    def _note_edits(self, tx: Tx) -> None:
        """Tell the kernel, so that nobody declares this code from under the agent."""
        work = self.scene.work
        if work.record.intent.open:
            admitted = {ruling.version.path for ruling in self.rulings if not ruling.version.problem}
            changes: list[Change] = [c for c in self.limits.changes.values() if c.path in admitted]
            gone = {ruling.version.path for ruling in self.rulings} - {change.path for change in changes}
            record_edits(work.plane, tx, work.name, changes, replacing=gone.__contains__ if gone else None)


_REASSURANCES = ("edits_meet", "edit_admitted")  # news that a conflict in the same file makes false


def _store(tx: Tx, work: Work, old: Version | None, ruling: Ruling) -> None:
    new, name = ruling.version, work.name
    if new.idle:
        drop_versions(tx, *filter(None, [old]))
    elif new != old:
        TEXTS.delete(tx, *(Text(name, new.path, oid) for oid in (old.blobs - new.blobs if old else ())))
        VERSIONS.put(tx, new)
    if new.problem:
        withdraw_about(tx, name, new.path, *_REASSURANCES)
    if ruling.objection and (old is None or (old.problem, old.seen) != (new.problem, new.seen)):
        tell(
            tx, name, next(iter(new.rivals), name), CONFLICT, ruling.objection, topic=new.path, path=new.path
        )
        log(tx, "edit_unadmitted", name, work.record.owner, {"path": new.path, "rivals": new.rivals})
    elif old and old.problem and not new.problem and not withdraw(tx, name, CONFLICT, new.path):
        state = "has conflict markers. Resolve them before you land" if ruling.marked else "is admitted again"
        tell(tx, name, name, "edit_admitted", f"{new.path} {state}.", topic=new.path, path=new.path)
    for loser, message in ruling.losers:
        VERSIONS.put(tx, loser)
        withdraw_about(tx, loser.agent, loser.path, *_REASSURANCES)
        tell(tx, loser.agent, name, CONFLICT, message, topic=loser.path, path=loser.path)
    announce(tx, ruling.meetings)
    if new.seen != (old.seen if old else new.base):
        _tell_dependants(tx, name, new.path)


def _tell_dependants(tx: Tx, name: str, path: str) -> None:
    for other in dependants(tx, name):
        if first_time(tx, other.name, "changed", name, other.holds[name]):
            command = sync_command([name])
            message = (
                f"{name} has changed {path} since you took its work in. `{command}` brings you up to date."
            )
            tell(tx, other.name, name, "producer_changed", message)


def _drafts(work: Work, edit: Edit, sources: Mapping[str, str | None]) -> list[Version]:
    with work.plane.read() as tx:
        known = {row.path: row for row in VERSIONS.get_many(tx, [(work.name, path) for path in edit])}
        now = tx.now()
    drafts, spans = [], held_spans(work)
    for path in edit:
        base = work.entry(work.standing.ground, path)
        row = known.get(path) or Version(work.name, path, base, base, now)
        held = any(work.entry(old, path) != work.entry(new, path) for old, new in spans)
        drafts.append(attrs.evolve(row, base=base, held=held, source=sources.get(path, row.source)))
    return drafts


def _open(work: Work, edit: Edit, sources: Mapping[str, str | None]) -> tuple[Scene, list[Version]]:
    drafts = _drafts(work, edit, sources)
    return look(work, drafts), drafts


def _unadmitted(work: Work, version: Version, clash: Clash) -> tuple[Version, str]:
    problem = f"{messages.summary(work, clash)} {messages.way_out(clash)}"
    return attrs.evolve(version, problem=problem, rivals=clash.rivals), messages.warning(work, clash)


def weigh_written(
    work: Work, edit: Edit, sources: Mapping[str, str | None], settled: Container[str], *, judged: bool
) -> Proposal:
    """Judge files that are already on disk. No edit to the `settled` ones is still under way.

    `judged` says that the agent stands where it did when its recorded versions were ruled on.
    """
    scene, drafts = _open(work, edit, sources)
    limits = scopes.limits_on(work, edit, sources)
    rulings = []
    for draft in drafts:
        path, pending = draft.path, draft.pending
        over = pending and (path in settled or pending.entry == edit[path] or pending.until < scene.now)
        version = attrs.evolve(
            draft, seen=edit[path], pending=None if over else pending, problem="", rivals=()
        )
        if objection := limits.objections.get(path):
            message = (
                f"Your change to {path} is not admitted: {objection} Until it is undone you cannot land."
            )
            rulings.append(Ruling(attrs.evolve(version, problem=objection), message))
        elif clash := clash_of(scene, draft, version.seen, edit, judged=judged):
            rulings.append(Ruling(*_unadmitted(work, version, clash)))
        else:
            losers = [_unadmitted(work, row, lost) for row, lost in overruled(scene, version)]
            fresh = version.seen != draft.seen or bool(draft.problem)
            meetings = meetings_in(scene, version) if fresh else ()
            marked = bool(draft.problem) and work.adds_markers(path, version.seen)
            rulings.append(Ruling(version, "", meetings, marked=marked, losers=losers))
    return Proposal(scene, rulings, limits)


def _taken_in(agent: Agent) -> tuple[str, ...]:
    """The commits whose work is in the files, though HEAD may lack it."""
    return (*filter(None, [agent.landed]), *agent.carried, *agent.holds.values())


def _undoes(work: Work, version: Version) -> bool:
    if not _taken_in(work.agent):
        return False
    at_head, taken_in = (work.entry(c, version.path) for c in (work.standing.head, work.standing.foundation))
    return version.latest != taken_in and version.latest in (at_head, version.base)


def weigh_intended(work: Work, edit: Edit, sources: Mapping[str, str | None], *, certain: bool) -> Proposal:
    """Judge an edit before it is made. A `certain` one cannot be declined, and has kept to its own scope."""
    scene, drafts = _open(work, edit, sources)
    limits = scopes.limits_on(work, edit, sources, own_scope=not certain)
    rulings = []
    for draft in drafts:
        path = draft.path
        if objection := limits.objections.get(path):
            rulings.append(Ruling(draft, f"Edit not made: {objection}"))
        elif clash := clash_of(scene, draft, edit[path], edit, judged=True):
            before = clash_of(scene, draft, draft.seen, {}, judged=False) if draft.problem else None
            if before and clash.count < before.count:  # a step towards resolving it
                rulings.append(Ruling(draft))
            else:
                message = messages.denial(work, clash, already=before is not None)
                rulings.append(Ruling(attrs.evolve(draft, rivals=clash.rivals), message))
        elif certain:
            version = attrs.evolve(draft, seen=edit[path], pending=None, problem="", rivals=())
            rulings.append(Ruling(version, undoes=_undoes(work, version)))
        else:
            version = attrs.evolve(
                draft, pending=Pending(edit[path], work.actor, scene.now + PENDING_SECONDS)
            )
            rulings.append(Ruling(version, "", meetings_in(scene, version), _undoes(work, version)))
    return Proposal(scene, rulings, limits)

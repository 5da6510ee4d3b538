"""Telling agents, once, of changes to the signatures that they read or call."""

from collections.abc import Iterable, Sequence

from interlock import Plane
from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.impact import footprints
from interlock_agents.merging.rewrites import Rewrite
from interlock_agents.state.news import first_time, tell, untell
from interlock_agents.state.tables import FOOTPRINTS, PREMISES, REMEMBERED, WATCHES, Footprint, Premise, Shift
from interlock_agents.state.work import Work, content_of, is_live, live_among
from interlock_git.files import disk_entry
from interlock_git.repo import Repo
from interlock_git.trees import entry_at
from interlock_verify.changes import outline_of

MOST_SHIFTS = 6


def _line(shift: Shift) -> str:
    old, new = (form and clip(" ".join(form.split()), 200) for form in (shift.old, shift.new))
    if old is None:
        return f"  {shift.qualified}: `{new}` is back"
    return f"  {shift.qualified}: `{old}` " + (f"is now `{new}`" if new else "is removed")


def _tell(tx: Tx, reader: str, author: str, path: str, shifts: Iterable[Shift]) -> None:
    fresh = [shift for shift in shifts if first_time(tx, reader, path, shift.qualified, shift.new)]
    if fresh:
        more = [f"  and {len(fresh) - MOST_SHIFTS} more"] * (len(fresh) > MOST_SHIFTS)
        lines = [f"{author} changed {path}, which you rely on:", *map(_line, fresh[:MOST_SHIFTS]), *more]
        changes = [{"name": s.qualified, "old_signature": s.old, "new_signature": s.new} for s in fresh[:50]]
        message = "\n".join(lines)
        tell(tx, reader, author, "signature_changed", message, topic=message, path=path, changes=changes)


def _still_ahead(plane: Plane, repo: Repo, path: str, shifts: Sequence[Shift]) -> list[Shift]:
    """Those that the worktree's own copy of the file does not have yet."""
    if not shifts:
        return []
    source = content_of(repo, disk_entry(repo, path, None)) or b""
    mine = {(d.qualified, d.signature or d.name) for d in outline_of(plane, path, source).definitions}
    return [shift for shift in shifts if (shift.qualified, shift.old) in mine]


def _hear(plane: Plane, repo: Repo, reader: str, news: Iterable[tuple[str, str, Sequence[Shift]]]) -> None:
    ahead = [(author, path, _still_ahead(plane, repo, path, shifts)) for author, path, shifts in news]
    if any(shifts for _, _, shifts in ahead):
        with plane.write() as tx:
            for author, path, shifts in ahead:
                _tell(tx, reader, author, path, shifts)


def note_reads(plane: Plane, repo: Repo, reader: str, paths: Sequence[str]) -> None:
    """Only committed code is a premise, so no ignored file is ever noted."""
    head = repo.commit("HEAD")
    code = [p for p in paths if (e := plane.extractor(p)) and e.names.family and entry_at(repo, head, p)]
    with plane.read() as tx:
        known = PREMISES.get_many(tx, [(reader, path) for path in code])
        recent = {each.path for each in known if each.at > tx.now() - REMEMBERED / 2 and not each.resting}
    if not (new := [path for path in code if path not in recent]):
        return
    with plane.write() as tx:
        PREMISES.put(tx, *(Premise(reader, path, tx.now()) for path in new))
        prints = [each for path in new for each in FOOTPRINTS.find(tx, "path", path)]
        prints = [each for each in prints if each.agent != reader and is_live(tx, each.agent)]
    _hear(plane, repo, reader, [(each.agent, each.path, each.shifts) for each in prints])


def wake(plane: Plane, repo: Repo, reader: str) -> None:
    """An agent that had landed works again, and hears what it has missed."""
    with plane.read() as tx:
        since = tx.now() - REMEMBERED
        paths = [each.path for each in PREMISES.scan(tx, reader) if each.resting and each.at > since]
    note_reads(plane, repo, reader, paths)


def _readers(tx: Tx, path: str) -> list[str]:
    found = PREMISES.find(tx, "path", path)
    old = [premise for premise in found if premise.at < tx.now() - REMEMBERED]
    PREMISES.delete(tx, *old)
    return [premise.reader for premise in found if premise not in old]


def broadcast(tx: Tx, work: Work, old: Footprint | None, new: Footprint | None) -> None:
    """Tell readers and callers what one file's signatures have become since its last footprint."""
    each = new or old
    if each is None:
        return
    had, has = ({shift.qualified: shift for shift in side.shifts} if side else {} for side in (old, new))
    shifts = [shift for name, shift in has.items() if had.get(name) != shift]
    if old and new and old.old == new.old:
        shifts += [Shift(s.name, name, s.new, s.old) for name, s in had.items() if name not in has]
    if not shifts:
        return
    concerned = dict.fromkeys(_readers(tx, each.path), shifts)
    for shift in shifts:
        for _, (user, _) in FOOTPRINTS.probe(tx, "trace", [("uses", each.family, shift.name[:200])]):
            if shift not in concerned.get(str(user), ()):
                concerned[str(user)] = [*concerned.get(str(user), ()), shift]
    for reader, theirs in concerned.items():
        watch = WATCHES.get(tx, reader)
        if reader != work.name and (watch is None or watch.target == work.agent.target):
            for shift in theirs:  # the form that it had is news again, should it come back
                untell(tx, reader, each.path, shift.qualified, shift.old)
                if earlier := had.get(shift.qualified):
                    untell(tx, reader, each.path, shift.qualified, earlier.new)
            _tell(tx, reader, work.name, each.path, theirs)


def hear_calls(work: Work, theirs: Iterable[Footprint], mine: Sequence[Footprint]) -> None:
    """Tell the agent of the changes to what it newly calls. A footprint with no agent is the target's."""
    used = {(each.family, name) for each in mine for name in each.uses}
    news = (
        (f.agent or work.agent.target, f.path, [s for s in f.shifts if (f.family, s.name) in used])
        for f in theirs
    )
    _hear(work.plane, work.repo, work.name, news)


def hear_agents(work: Work, mine: Sequence[Footprint]) -> None:
    with work.plane.read() as tx:
        hits = FOOTPRINTS.probe(tx, "trace", [("alters", f.family, name) for f in mine for name in f.uses])
        live = live_among(tx, {str(key[0]) for _, key in hits} - {work.name})
        theirs = FOOTPRINTS.get_many(tx, sorted({key for _, key in hits if key[0] in live}))
    hear_calls(work, theirs, mine)


def hear_target(work: Work, paths: Iterable[str]) -> None:
    """Tell the agent of the target's changes, which it lacks, to files that it has read."""
    standing, news = work.standing, []
    for path in paths if standing.tip != standing.ground else ():
        if (old := work.entry(standing.ground, path)) != (new := work.entry(standing.tip, path)):
            rewrite = Rewrite(work.plane, work.repo.main, path, "", old, new)
            news.append((work.agent.target, path, footprints.footprint_of(rewrite).shifts))
    _hear(work.plane, work.repo, work.name, news)

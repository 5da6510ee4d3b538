"""Telling an agent, once, of a change to a signature that it has read or calls."""

from collections.abc import Iterable, Sequence

from interlock import Plane
from interlock.lifecycle.records import State, find
from interlock.store import Tx
from interlock.wording import one_line
from interlock_git.repo import Repo
from interlock_git.trees import entry_at
from interlock_verify.changes import outline_of
from interlock_work.agents import dependants
from interlock_work.footprints import FileEdit, footprint_of
from interlock_work.news import first_time, forget_told, tell
from interlock_work.tables import (
    FOOTPRINTS,
    LAST_CHECKS,
    READS,
    REMEMBERED_SECONDS,
    FileRead,
    Footprint,
    SignatureChange,
)
from interlock_work.work import Work

MOST_SHOWN = 6


def _has_work(tx: Tx, name: str) -> bool:
    return (record := find(tx, name)) is not None and record.state is not State.RELEASED


def _line(change: SignatureChange) -> str:
    old, new = (form and one_line(form, 200) for form in (change.old, change.new))
    if old is None:
        return f"  {change.qualified}: `{new}` is back"
    return f"  {change.qualified}: `{old}` " + (f"is now `{new}`" if new else "is removed")


def _tell(tx: Tx, reader: str, author: str, path: str, changes: Iterable[SignatureChange]) -> None:
    fresh = [change for change in changes if first_time(tx, reader, path, change.qualified, change.new)]
    if fresh:
        more = [f"  and {len(fresh) - MOST_SHOWN} more"] if len(fresh) > MOST_SHOWN else []
        lines = [f"{author} changed {path}, which you rely on:", *map(_line, fresh[:MOST_SHOWN]), *more]
        listed = [{"name": s.qualified, "old_signature": s.old, "new_signature": s.new} for s in fresh[:50]]
        message = "\n".join(lines)
        tell(tx, reader, author, "signature_changed", message, topic=message, path=path, changes=listed)


def _not_in_worktree(
    plane: Plane, repo: Repo, path: str, changes: Sequence[SignatureChange]
) -> list[SignatureChange]:
    """Those that the worktree's own copy of the file does not have yet."""
    if not changes:
        return []
    source = (repo.root / path).read_bytes() if (repo.root / path).is_file() else b""
    mine = {(d.qualified, d.signature or d.name) for d in outline_of(plane, path, source).definitions}
    return [change for change in changes if (change.qualified, change.old) in mine]


def _tell_if_new(
    plane: Plane, repo: Repo, reader: str, news: Iterable[tuple[str, str, Sequence[SignatureChange]]]
) -> None:
    ahead = [(author, path, _not_in_worktree(plane, repo, path, changes)) for author, path, changes in news]
    if any(changes for _, _, changes in ahead):
        with plane.write() as tx:
            for author, path, changes in ahead:
                _tell(tx, reader, author, path, changes)


def note_reads(plane: Plane, repo: Repo, reader: str, paths: Sequence[str]) -> None:
    """Only committed code counts, so no ignored file is ever noted."""
    head = repo.commit("HEAD")
    code = [p for p in paths if (e := plane.extractor(p)) and e.names.family and entry_at(repo, head, p)]
    with plane.read() as tx:
        known = READS.get_many(tx, [(reader, path) for path in code])
        recent = {
            each.path for each in known if each.at > tx.now() - REMEMBERED_SECONDS / 2 and not each.resting
        }
    if not (new := [path for path in code if path not in recent]):
        return
    with plane.write() as tx:
        READS.put(tx, *(FileRead(reader, path, tx.now()) for path in new))
        footprints = [each for path in new for each in FOOTPRINTS.find(tx, "path", path)]
        footprints = [each for each in footprints if each.agent != reader and _has_work(tx, each.agent)]
    _tell_if_new(plane, repo, reader, [(each.agent, each.path, each.signatures) for each in footprints])


def resume_reads(plane: Plane, repo: Repo, reader: str) -> None:
    """An agent that had landed works again, and hears what it has missed."""
    with plane.read() as tx:
        since = tx.now() - REMEMBERED_SECONDS
        paths = [each.path for each in READS.scan(tx, reader) if each.resting and each.at > since]
    note_reads(plane, repo, reader, paths)


def _readers(tx: Tx, path: str) -> list[str]:
    found = READS.find(tx, "path", path)
    old = [read for read in found if read.at < tx.now() - REMEMBERED_SECONDS]
    READS.delete(tx, *old)
    return [read.reader for read in found if read not in old]


def tell_readers(tx: Tx, work: Work, old: Footprint | None, new: Footprint | None) -> None:
    """Tell readers and callers what one file's signatures have become since its last footprint."""
    each = new or old
    if each is None:
        return
    had, has = (
        {change.qualified: change for change in side.signatures} if side else {} for side in (old, new)
    )
    changes = [change for name, change in has.items() if had.get(name) != change]
    if old and new and old.old == new.old:
        changes += [SignatureChange(s.name, name, s.new, s.old) for name, s in had.items() if name not in has]
    if not changes:
        return
    concerned = dict.fromkeys(_readers(tx, each.path), changes)
    for change in changes:
        for _, (user, _) in FOOTPRINTS.probe(tx, "trace", [("uses", each.family, change.name[:200])]):
            if change not in concerned.get(str(user), ()):
                concerned[str(user)] = [*concerned.get(str(user), ()), change]
    for reader, theirs in concerned.items():
        check = LAST_CHECKS.get(tx, reader)
        if reader != work.name and (check is None or check.target == work.agent.target):
            for change in theirs:  # the signature that it had is news again, should it come back
                forget_told(tx, reader, each.path, change.qualified, change.old)
                if earlier := had.get(change.qualified):
                    forget_told(tx, reader, each.path, change.qualified, earlier.new)
            _tell(tx, reader, work.name, each.path, theirs)


def tell_dependants(work: Work, edits: Sequence[FileEdit]) -> None:
    """If bob borrowed a function that ann added, her change to it shows only against his loan."""
    with work.plane.read() as tx:
        loans = [(each.name, each.holds[work.name]) for each in dependants(tx, work.name)]
        theirs = {name: FOOTPRINTS.scan(tx, name) for name, _ in loans}
    for name, loan in (each for each in loans if work.repo.has_object(each[1])):
        used = {(each.family, used) for each in theirs[name] for used in each.uses}
        for edit in edits:
            since = footprint_of(FileEdit.of(work, edit.path, work.entry(loan, edit.path), edit.new))
            if changes := [each for each in since.signatures if (since.family, each.name) in used]:
                with work.plane.write() as tx:
                    _tell(tx, name, work.name, edit.path, changes)


def tell_of_calls(work: Work, theirs: Iterable[Footprint], mine: Sequence[Footprint]) -> None:
    """Tell the agent of the changes to what it newly calls. A footprint with no agent is the target's."""
    used = {(each.family, name) for each in mine for name in each.uses}
    news = (
        (f.agent or work.agent.target, f.path, [s for s in f.signatures if (f.family, s.name) in used])
        for f in theirs
    )
    _tell_if_new(work.plane, work.worktree or work.repo, work.name, news)


def tell_of_agents(work: Work, mine: Sequence[Footprint]) -> None:
    with work.plane.read() as tx:
        hits = FOOTPRINTS.probe(tx, "trace", [("alters", f.family, name) for f in mine for name in f.uses])
        names = {name for name in {str(key[0]) for _, key in hits} - {work.name} if _has_work(tx, name)}
        theirs = FOOTPRINTS.get_many(tx, sorted({key for _, key in hits if key[0] in names}))
    tell_of_calls(work, theirs, mine)


def tell_of_target(work: Work, paths: Iterable[str]) -> None:
    """Tell the agent of the target's changes, which it lacks, to files that it has read."""
    bases, news = work.bases, []
    for path in paths if bases.tip != bases.merge_base else ():
        if (old := work.entry(bases.merge_base, path)) != (new := work.entry(bases.tip, path)):
            edit = FileEdit.of(work, path, old, new)
            news.append((work.agent.target, path, footprint_of(edit).signatures))
    _tell_if_new(work.plane, work.worktree or work.repo, work.name, news)

"""Checking an agent's changed files against everyone's recorded work, and recording the outcome.

The check runs outside any transaction. It is recorded only if no other version of those files has appeared
meanwhile; otherwise it runs again.
"""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack

import attrs

from interlock.admission.edits import record_edits, reserved_changes
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.audit import log
from interlock.lifecycle.records import LIVE, find
from interlock.store import Tx
from interlock.tables import Query, starting
from interlock_git.files import disk_entry, is_on_disk
from interlock_git.locks import file_lock
from interlock_git.trees import SUBMODULE, Entry, folders_of
from interlock_merge.trees import Files, changes_between
from interlock_work import messages, news, other_hosts, scopes
from interlock_work.agents import AGENTS, Agent, clone_id, local_worktree, reachable
from interlock_work.obstacle_kinds import Kind, Obstacle
from interlock_work.obstacles import obstacles, related_paths
from interlock_work.tables import (
    LAST_CHECKS,
    TEXTS,
    VERSIONS,
    LastCheck,
    Pending,
    Text,
    Version,
    drop_versions,
)
from interlock_work.work import Recorded, Work, recorded

PENDING_SECONDS = 60  # for a host to make an admitted edit; one that takes longer is checked again
# Others' work is merged in order of `changed_at`. If each edit reordered it, no cached merge would be of use.
_REORDER_SECONDS = 60
_QUEUES = 16  # lock files, among which paths are shared out by hash


class Outdated(Exception):
    """The target or the agent changed during a check, so the whole event starts again."""


def _versions_at(tx: Tx, queries: Sequence[Query], besides: str) -> list[Version]:
    keys = {key for _, key in VERSIONS.probe(tx, "path", queries) if key[0] != besides}
    return VERSIONS.get_many(tx, sorted(keys))


def _queries(work: Work, paths: Collection[str]) -> list[Query]:
    asked: list[Query] = [(path,) for path in related_paths(work, paths)]
    for path in (path for path in paths if work.entry(work.bases.merge_base, path) is None):
        asked += [*((folder,) for folder in folders_of(path)), (starting(path + "/"),)]  # file against folder
    return asked


@attrs.frozen
class Check:
    """The outcome for some files of one agent's."""

    work: Work
    others: Sequence[Work]
    found: Mapping[str, list[Obstacle]]  # by path, for those that are not admitted
    marked: Collection[str] = ()  # the paths with conflict markers, which warn and do not deny
    pending: bool = False  # the conflicts are with edits that are not on disk yet
    dormant: Mapping[str, list[Obstacle]] = attrs.Factory(dict)  # conflicts with work that is long idle


@attrs.frozen
class OthersWork:
    """Everyone else's versions of some files, and the rest of their work, read at one moment."""

    work: Work
    paths: Collection[str]
    queries: Sequence[Query]
    versions: Sequence[Version]
    agents: Mapping[str, Recorded]  # the owners of `versions`, and all producers
    now: float

    @classmethod
    def of(cls, work: Work, paths: Collection[str], also: Iterable[str] = ()) -> "OthersWork":
        queries = _queries(work, paths)
        with work.plane.read() as tx:
            versions = _versions_at(tx, queries, work.name)
            names = {*(row.agent for row in versions if not row.problem), *work.bases.holds, *also}
            agents, now = recorded(tx, work.repo, names, work.agent.target), tx.now()
        agents.pop(work.name, None)
        # The tip is read after the versions, so work that lands meanwhile is seen in one or the other.
        if other_hosts.target_tip(work.plane, work.agent.target) != work.bases.tip:
            raise Outdated
        return cls(work, paths, queries, versions, agents, now)

    def works(self, *, pending: bool = False, dormant: bool = False) -> list[Work]:
        """With `pending`, their admitted edits of these files count even if not yet on disk."""
        active = [name for name, each in self.agents.items() if dormant or not each.dormant]
        holds = {name: each.agent.holds for name, each in self.agents.items()}
        wanted = {each for name in (*active, *self.work.bases.holds) for each in reachable(holds, name)}
        files: dict[str, dict[str, Entry | None]] = {}
        for row in self.versions:
            if row.pending and (self._pending_is_on_disk(row) or (pending and row.pending.until > self.now)):
                files.setdefault(row.agent, {})[row.path] = row.latest
        plane, tip = self.work.plane, self.work.bases.tip
        return [
            each.work(plane, tip, files.get(name)) for name, each in self.agents.items() if name in wanted
        ]

    def _pending_is_on_disk(self, row: Version) -> bool:
        worktree = local_worktree(self.agents[row.agent].agent) if row.agent in self.agents else None
        if worktree is None or row.latest is None:
            return worktree is not None and not (worktree.root / row.path).exists()
        return (
            is_on_disk(worktree, row.path, row.latest)
            or disk_entry(worktree, row.path, row.seen) == row.latest
        )

    def check(self, work: Work) -> Check:
        """Another's pending edit may yet be declined, so the files have to merge both with and without it."""
        check = self._against(work, self.works(pending=True))
        if any(row.pending for row in self.versions):
            on_disk = self.works()  # read second, as by now most pending edits have been made
            if [each.files for each in on_disk] != [each.files for each in check.others]:
                without = self._against(work, on_disk)
                check = without if without.found else attrs.evolve(check, pending=True)
        if not check.found and any(each.dormant for each in self.agents.values()):
            return attrs.evolve(check, dormant=self._against(work, self.works(dormant=True)).found)
        return check

    def _against(self, work: Work, others: Sequence[Work]) -> Check:
        found: dict[str, list[Obstacle]] = {}
        everything = obstacles(work, others, self.paths)
        for each in (each for each in everything if each.kind is not Kind.MARKERS):
            found.setdefault(each.path, []).append(each)
        return Check(work, others, found, [each.path for each in everything if each.kind is Kind.MARKERS])

    def out_of_date(self, check: Check) -> list[Agent]:
        """The conflicting agents whose record may be stale: their file, HEAD or the target has changed."""
        stale = []
        for name in {name for found in check.found.values() for each in found for name in each.rivals}:
            rival = self.agents[name]
            if worktree := local_worktree(rival.agent):
                rows = (
                    row for row in rival.versions.values() if row.path in check.found or row in self.versions
                )
                moved = (rival.check.bases.tip, rival.check.bases.head) != (
                    self.work.bases.tip,
                    worktree.commit("HEAD"),
                )
                if (
                    moved
                    or any(disk_entry(worktree, row.path, row.latest) != row.seen for row in rows)
                    or not rival.versions
                ):
                    stale.append(rival.agent)
        return stale

    def are_unchanged(self, tx: Tx) -> bool:
        """Whether the check still holds. It covered each pending edit both made and declined."""
        then = {(row.agent, row.path): row for row in self.versions if not row.problem}
        for row in (row for row in _versions_at(tx, self.queries, self.work.name) if not row.problem):
            old = then.get((row.agent, row.path))
            if old is None or old.base != row.base or not {row.seen, row.latest} <= {old.seen, old.latest}:
                return False
        return True


ToStore = Callable[[Check], Sequence[Version] | None]  # the versions to store; None stores nothing


def _lock_shared_file(work: Work, theirs: OthersWork) -> ExitStack:
    """Edits of one file are checked in turn. Otherwise each one recorded would restart the others' checks."""
    stack = ExitStack()
    if shared := [row.path for row in theirs.versions]:
        number = zlib.crc32(min(shared).encode(errors="replace")) % _QUEUES
        stack.enter_context(file_lock(work.repo.state_dir / "queues" / str(number)))
    return stack


def check_and_record(
    work: Work, paths: Collection[str], to_store: ToStore, reread: Callable[[Agent], object] | None
) -> Check:
    """Check these files, and record what `to_store` makes of the result.

    A conflict is reported only after `reread` has brought the other agent's record up to date.
    """
    while True:
        with _lock_shared_file(work, theirs := OthersWork.of(work, paths)):
            if theirs.versions:
                theirs = OthersWork.of(work, paths)
            with work.plane.read() as tx:
                claimed = scopes.may_be_claimed(work.plane, tx, work.name, paths)
            check = _with_promotions(theirs.check(work), paths)
            stale = theirs.out_of_date(check) if reread else []
            if not stale and (
                (versions := to_store(check)) is None or _record(theirs, check, versions, claimed)
            ):
                return check
        if reread and stale:
            for agent in stale:
                reread(agent)
            reread = None


def _with_promotions(check: Check, paths: Collection[str]) -> Check:
    """Reserve scope that the intent declared it might need (`contingent`), at the first write to it."""
    work, found = check.work, dict(check.found)
    for outside in scopes.out_of_scope(work, paths) if work.record.state in LIVE else ():
        path = outside.change.path
        if outside.contingent and all(each.is_from_merge for each in found.get(path, ())):
            if (why := scopes.promote(work, outside)) is None:
                raise Outdated
            found[path] = [Obstacle(Kind.SCOPE, path, why)]
    return attrs.evolve(check, found=found)


def versions_of(work: Work, paths: Collection[str]) -> dict[str, Version]:
    """The agent's stored versions of these files, or blank ones, on its present merge base."""
    with work.plane.read() as tx:
        stored = {row.path: row for row in VERSIONS.get_many(tx, [(work.name, path) for path in paths])}
    found = {}
    for path in paths:
        base = work.entry(work.bases.merge_base, path)
        row = stored.get(path) or Version(work.name, path, base, base)
        found[path] = attrs.evolve(row, base=base, borrowed=path in work.borrowed_paths)
    return found


def with_problem(check: Check, version: Version) -> Version:
    found = check.found.get(version.path, [])
    problem = messages.explain(found, check.work.agent.target) if found else ""
    return attrs.evolve(version, problem=problem, rivals=found[0].rivals if found else ())


def _texts(work: Work, versions: Iterable[Version]) -> Iterable[Text]:
    for version in (version for version in versions if not version.is_empty):
        path, ends = version.path, (version.base, version.seen, version.latest)
        with work.plane.read() as tx:
            old = VERSIONS.get(tx, work.name, path)
        for entry in {e for e in ends if e and e.mode != SUBMODULE and not (old and e.oid in old.blobs)}:
            if len(content := work.read(path, entry) or b"") <= other_hosts.MAX_TEXT:
                yield other_hosts.text_row(
                    work.plane, version, entry.oid, content, work.read(path, version.base) or b""
                )


def _record(theirs: OthersWork, check: Check, versions: Sequence[Version], claimed: bool) -> bool:
    """False if another's edit or claim came first."""
    work, plane, name = check.work, check.work.plane, check.work.name
    changes = scopes.own_changes(work, [v.path for v in versions if not v.problem], exact=claimed)
    texts = list(_texts(work, versions)) if other_hosts.is_shared(plane) else []
    warnings = {path: messages.warning(work, check.others, found) for path, found in check.found.items()}

    def write(tx: Tx, lookups: Lookups) -> bool:
        require_current(tx, work)
        checked = [change for change in changes if change.path in theirs.paths]
        if scopes.may_be_claimed(plane, tx, name, theirs.paths) != claimed or not theirs.are_unchanged(tx):
            return False
        if claimed and reserved_changes(tx, lookups, name, checked):
            return False
        for version in versions:
            _store(tx, check, version, warnings.get(version.path, ""))
        for found in check.dormant.values():
            news.tell_once(tx, name, "idle_conflict", messages.dormant_warning(work, found))
        TEXTS.put(tx, *texts)
        # The kernel records the changes too, so that no other intent can reserve the changed code.
        gone = {version.path for version in versions} - {change.path for change in changes}
        record_edits(plane, tx, name, changes, replacing=gone.__contains__ if gone else None)
        agent, version_now = work.agent, work.record.version
        last = LastCheck(
            name, agent.worktree, agent.clone or clone_id(work.repo), agent.target, work.bases, version_now
        )
        if LAST_CHECKS.get(tx, name) != last:
            LAST_CHECKS.put(tx, last)
        return True

    return write_with_lookups(plane, write)


def require_current(tx: Tx, work: Work) -> None:
    record = find(tx, work.name)
    if (
        record is None
        or record.version != work.record.version
        or (AGENTS.get(tx, work.name) or work.agent) != work.agent
    ):
        raise Outdated


def _store(tx: Tx, check: Check, new: Version, warning: str) -> None:
    name, path, old = new.agent, new.path, VERSIONS.get(tx, new.agent, new.path)
    if new.is_empty:
        drop_versions(tx, *filter(None, [old]))
    elif new != old:
        TEXTS.delete(tx, *(Text(name, path, oid) for oid in (old.blobs - new.blobs if old else ())))
        keep = old and (old.latest == new.latest or tx.now() < old.changed_at + _REORDER_SECONDS)
        VERSIONS.put(tx, attrs.evolve(new, changed_at=old.changed_at if old and keep else tx.now()))
    if new.problem and warning and (old is None or (old.problem, old.seen) != (new.problem, new.seen)):
        news.withdraw(tx, name, news.CONFLICT, path)
        news.tell(tx, name, next(iter(new.rivals), name), news.CONFLICT, warning, topic=path, path=path)
        log(tx, "edit_unadmitted", name, check.work.record.owner, {"path": path, "rivals": new.rivals})
    elif old and old.problem and not new.problem:
        news.withdraw(tx, name, news.CONFLICT, path)
    if path in check.marked:
        message = f"{path} has conflict markers. Resolve them before you land."
        news.tell_once(tx, name, "markers", message, check.work.bases.head)


def mark_conflicts(work: Work, versions: Sequence[Version]) -> None:
    """Check some recorded files of another agent, and tell it of those that now conflict."""
    check = OthersWork.of(work, [row.path for row in versions]).check(work)
    warnings = {path: messages.warning(work, check.others, found) for path, found in check.found.items()}
    with work.plane.write() as tx:
        for row in (row for row in versions if row.path in warnings):
            if VERSIONS.get(tx, work.name, row.path) == row:
                _store(tx, check, with_problem(check, row), warnings[row.path])


def _sync_may_conflict(work: Work, tip: str) -> bool:
    """Whether `sync` may need `--markers`. Admitted work merges, unless the target has changed since."""
    moved = changes_between(work.repo, work.bases.tip, tip)
    return bool(work.unadmitted) or not moved.keys().isdisjoint(work.files)


def admit_edit(
    work: Work, edit: Files, reread: Callable[[Agent], object], *, actor: str | None, record: bool = True
) -> str | None:
    """Why an edit may not be made. If it may, others must merge with it from now on.

    `actor` is the session that may yet be refused by its host. With None the edit is sure to be made.
    """
    before = versions_of(work, edit)

    def refused(check: Check) -> list[str]:
        """The paths to deny. An unadmitted file may be edited, if that leaves it fewer conflicts."""
        unadmitted = [
            path for path in check.found if before[path].problem and check.found[path][0].is_from_merge
        ]
        on_disk = OthersWork.of(work, unadmitted).check(work).found if unadmitted else {}
        return [path for path, found in check.found.items() if len(found) >= len(on_disk.get(path, ()))]

    def to_store(check: Check) -> list[Version] | None:
        if not record or refused(check):
            return None
        with work.plane.read() as tx:
            until = tx.now() + PENDING_SECONDS
        admitted = (row for path, row in before.items() if path not in check.found)
        if actor is None:
            return [attrs.evolve(v, seen=edit[v.path], pending=None, problem="", rivals=()) for v in admitted]
        return [attrs.evolve(row, pending=Pending(edit[row.path], actor, until)) for row in admitted]

    check = check_and_record(work.with_files(edit), edit, to_store, reread)
    if not (paths := refused(check)):
        return None
    with work.plane.write() as tx:
        rivals = sorted({name for path in paths for each in check.found[path] for name in each.rivals})
        log(tx, "edit_denied", work.name, work.record.owner, {"paths": paths, "rivals": rivals})
        for path in paths:  # the denial already reports this conflict
            news.withdraw(tx, work.name, news.CONFLICT, path)
    markers = any(_sync_may_conflict(each, work.bases.tip) for each in (work, *check.others))
    denial = messages.denial(
        check.work, check.others, check.found[paths[0]], markers=markers, pending=check.pending
    )
    return f"{denial}\nAlso refused: {', '.join(paths[1:6])}." if paths[1:] else denial

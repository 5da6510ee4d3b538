"""One agent's unlanded work: its files and symbols, and where they sit in history."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import attrs

from interlock import InterlockError, Plane
from interlock_agents.merging.one_file import Side
from interlock_agents.merging.rewrites import symbols_changed
from interlock_agents.state import other_hosts
from interlock_agents.state.tables import Standing, Watch
from interlock_agents.state.work import Work, shared_base
from interlock_agents.status.memo import Memo
from interlock_agents.status.report import AgentWork, FileWork
from interlock_agents.status.roll import Ledger, Member
from interlock_agents.status.worktrees import Reading
from interlock_git.repo import repo_of
from interlock_git.trees import Entry, diff
from interlock_land.agents import clone_id

MOST_OUTLINED = 50  # files of one agent whose symbols are named


@attrs.frozen
class Versions:
    """A file as it is in the agent's ground, in its foundation, and now."""

    base: Entry | None
    old: Entry | None
    new: Entry | None


@attrs.frozen
class Seen:
    report: AgentWork
    ledger: Ledger
    work: Work | None = None
    files: Mapping[str, Versions] = attrs.Factory(dict)  # all that differ from its ground or foundation
    tree: str | None = None  # of its files, if they were read
    hindrance: str = ""  # why landing could not freeze them
    marked: Sequence[str] = ()  # the files to which it adds conflict markers
    admitted: bool = False  # the hooks have let just these files through, beside all other admitted work

    @property
    def name(self) -> str:
        return self.report.name

    def side(self, path: str) -> Side:
        assert self.work
        standing, file = self.work.standing, self.files[path]
        parents = () if standing.parents == (standing.ground,) else standing.parents
        return Side(self.name, file.base, file.new, parents)

    def checked(self, path: str) -> bool:
        """Whether it is admitted, and the target has left this file alone since."""
        if not (self.admitted and self.work and self.ledger.watch):
            return False
        then, now = self.ledger.watch.standing.tip, self.work.standing.tip
        return then == now or self.work.entry(then, path) == self.work.entry(now, path)


@attrs.frozen
class _Contents:
    symbols: tuple[str, ...] = ()
    marked: bool = False


def _is_admitted(member: Member, seen: Seen) -> bool:
    """A dependant does not count: its producer's edits are let through even where the two conflict."""
    rows, watch = member.ledger.versions, member.ledger.watch
    if not (member.on_record and member.report.local and seen.work and watch) or member.agent.holds:
        return False
    same = {row.path: row.seen for row in rows} == {path: file.new for path, file in seen.files.items()}
    return same and watch.standing.ground == seen.work.standing.ground and not any(r.problem for r in rows)


class Sighter:
    def __init__(self, plane: Plane, memo: Memo) -> None:
        self.plane, self.memo, self.repo = plane, memo, repo_of(plane).main
        self._tip = cache(partial(other_hosts.target_tip, plane, self.repo))
        self._has = cache(self.repo.has_object)
        self._tree = cache(self.repo.tree)

    def see(self, member: Member, reading: Reading | InterlockError | None) -> Seen:
        """With no reading, its files are taken to be as the hooks last saw them."""
        try:
            if isinstance(reading, InterlockError):
                raise reading
            seen = self._here(member, reading) if reading else self._from_record(member)
        except InterlockError as error:
            return Seen(attrs.evolve(member.report, obstacle=error.explained), member.ledger)
        listed = list(self._listed(seen))
        standing = seen.work and seen.work.standing
        behind = bool(standing and self._tree(standing.tip) != self._tree(standing.ground))
        report = attrs.evolve(seen.report, files=tuple(file for file, _ in listed), behind=behind)
        marked = [file.path for file, marked in listed if marked]
        return attrs.evolve(seen, report=report, marked=marked, admitted=_is_admitted(member, seen))

    def _base(self, ours: Sequence[str], theirs: Sequence[str]) -> str:
        work_out = partial(shared_base, self.plane, self.repo, ours, theirs)
        found = self.memo.recall(str, ("base", ours, theirs), work_out)
        # One that was made by merging several ancestors has no ref, so git may have pruned it.
        return found if found in (*ours, *theirs) or self._has(found) else work_out()

    def _here(self, member: Member, reading: Reading) -> Seen:
        agent, known, worktree = member.agent, member.ledger.inherited, reading.worktree
        if member.record is None:
            raise InterlockError(f"there is no intent {agent.name!r}")
        other_hosts.require(self.plane, self.repo, agent.target, known)
        tip, parents = self._tip(agent.target), (reading.head, *known)
        ground = self._base([tip], parents)
        foundation = self._base([tip, *agent.holds.values()], parents) if agent.holds else ground
        standing = Standing(reading.head, known, parents, tip, ground, foundation)
        watch = Watch(agent.name, agent.worktree, clone_id(self.repo), agent.target, standing, 0)
        work = Work(self.plane, worktree, agent, member.record, watch)
        files = self.memo.recall(
            dict[str, Versions],
            ("files", ground, foundation, reading.tree),
            lambda: self._files(ground, foundation, reading.tree),
        )
        return Seen(member.report, member.ledger, work, files, reading.tree, reading.hindrance)

    def _files(self, ground: str, foundation: str, tree: str) -> dict[str, Versions]:
        taken, own = (
            {delta.path: delta for delta in diff(self.repo, start, tree)} for start in (ground, foundation)
        )
        return {
            path: Versions(
                taken[path].old if path in taken else delta.new,
                own[path].old if path in own else delta.new,
                delta.new,
            )
            for path, delta in (taken | own).items()
        }

    def _from_record(self, member: Member) -> Seen:
        work, ledger, local = None, member.ledger, member.report.local
        if (watch := ledger.watch) and member.record:
            standing = attrs.evolve(watch.standing, tip=self._tip(member.agent.target))
            if all(map(self._has, {standing.ground, standing.foundation, *standing.parents})):
                work = Work(
                    self.plane, self.repo, member.agent, member.record, attrs.evolve(watch, standing=standing)
                )
        files = {
            row.path: Versions(
                row.base,
                work.entry(work.standing.foundation, row.path) if work and work.agent.holds else row.base,
                row.seen if local else other_hosts.local_entry(self.plane, self.repo, row, row.seen),
            )
            for row in ledger.versions
        }
        return Seen(member.report, ledger, work, files)

    def _contents(self, work: Work, path: str, file: Versions, symbols: tuple[str, ...] | None) -> _Contents:
        def read() -> _Contents:
            names = symbols_changed(work, path, file.old, file.new) if symbols is None else symbols
            return _Contents(tuple(sorted(names)), work.adds_markers(path, file.new))

        return self.memo.recall(_Contents, ("contents", path, file.old, file.new), read)

    def _listed(self, seen: Seen) -> Iterator[tuple[FileWork, bool]]:
        """Its own changes, and whether each adds markers."""
        problems = {(row.path, row.seen): row.problem for row in seen.ledger.versions}
        outlined = {(each.path, each.old, each.new): each.symbols for each in seen.ledger.footprints}
        own = sorted(path for path, file in seen.files.items() if file.old != file.new)
        for number, path in enumerate(own):
            file, read = seen.files[path], _Contents()
            if seen.work and number < MOST_OUTLINED:
                read = self._contents(seen.work, path, file, outlined.get((path, file.old, file.new)))
            kind = "added" if file.old is None else "deleted" if file.new is None else "modified"
            yield FileWork(path, kind, read.symbols, problems.get((path, file.new), "")), read.marked

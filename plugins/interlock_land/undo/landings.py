"""The landings on a target, whoever made them and by whatever method."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import attrs

from interlock import InterlockError, Plane
from interlock.audit import Event, latest
from interlock.codec import read_json
from interlock.errors import WrongState
from interlock.wording import clip
from interlock_git.history import changed_paths, commits_in_order
from interlock_git.repo import Repo
from interlock_land.undo.branches import last_merge, last_of_branch
from interlock_land.undo.past import PastLanding, continues, from_parts, subject_of
from interlock_work.agents import AGENTS, Landed, local_worktree
from interlock_work.history import commits_beyond
from interlock_work.reverts import UNDOS, reverted_by, undone_by

_BY_LAND, _BY_GIT, _SYNCED = "work_landed", "work_reached_target", "agent_synced"


def read_events(plane: Plane) -> list[Event]:
    """Those that tell of landings and loans, oldest first."""
    with plane.read() as tx:
        return [*latest(tx, (_BY_LAND, _BY_GIT, _SYNCED))][::-1]


@attrs.frozen(slots=False)
class Landings:
    plane: Plane
    repo: Repo
    target: str
    tip: str
    events: Sequence[Event]

    def last_of(self, name: str) -> PastLanding | None:
        """Raises if the last one is no longer on the target: an earlier one must never stand in for it."""
        groups = self._groups(each for each in self._recorded if each.intent_id == name)
        commit = str(groups[-1][-1].payload_json["commit"]) if groups else ""
        if commit and not self._is_on_target(commit):
            message = f"{self.target} does not have {commit[:7]}, in which it last landed"
            raise WrongState(message, hint=f"If {self.target} is behind its remote, pull first.")
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, name)
        # Whatever plain git did with an agent's work has been noted, if its worktree can still be read.
        branch = name if agent is None else None if local_worktree(agent) else agent.branch
        by_git = last_of_branch(self.plane, branch, self.target, self.tip) if branch else None
        if by_git and not (commit and self.repo.is_ancestor(by_git.commit, commit)):
            return attrs.evolve(by_git, name=name)
        recorded = self._of_events(groups[-1]) if groups else None
        if commit and not recorded:
            message = f"it is no longer known which changes in {commit[:7]} are its own"
            raise WrongState(message, hint="Take them out with `git revert`.")
        return recorded

    def since(self, landing: PastLanding) -> list[PastLanding]:
        """The other recorded landings that the work was not built on, oldest first."""
        position = {c: at for at, c in enumerate(commits_in_order(self.repo, [self.tip], [landing.base]))}
        groups = self._groups(each for each in self._recorded if each.payload_json["commit"] in position)
        found = filter(None, map(self._of_events, groups))
        others = [each for each in found if each.name != landing.name and each.commit in position]
        return sorted(others, key=lambda each: position[each.commit])

    def reverted_by(self, landing: PastLanding) -> str | None:
        with self.plane.read() as tx:
            undo = UNDOS.get(tx, landing.name)
        whole = Landed(landing.base, landing.snapshot, landing.commit)
        is_its = undo and not {*landing.parts}.isdisjoint(undo.landings)
        if undo and is_its and (by := undone_by(self.plane, undo, whole, self.tip)):
            return by
        return reverted_by(self.plane, whole, changed_paths(self.repo, landing.commit, self.tip))

    def borrowed(self, other: PastLanding, landing: PastLanding) -> bool:
        """Whether `other` had some of the landing's work before the target did."""
        repo, loans = self.repo, self._loans.get((other.name, landing.name), [])
        if other.batch and other.batch == landing.batch:  # as a branch that was cut from another
            loans = [*loans, landing.snapshot]
        held = [each for each in loans if repo.has_object(each) and repo.is_ancestor(each, other.snapshot)]
        events = (each.payload_json for each in self._recorded if each.intent_id == landing.name)
        landed = {each.get("snapshot") or each.get("after") for each in events} if held else set()
        earlier = [c for c in landed - {each.after for each in landing.parts} if c and repo.has_object(c)]
        return any(not any(repo.is_ancestor(loan, each) for each in earlier) for loan in held)

    @cached_property
    def _loans(self) -> dict[tuple[str, str], list[str]]:
        """By dependant and producer, each snapshot that was ever borrowed."""
        loans: dict[tuple[str, str], list[str]] = {}
        for event in (each for each in self.events if each.event_type == _SYNCED):
            for producer, commit in event.payload_json.get("holds", {}).items():
                loans.setdefault((str(event.intent_id), producer), []).extend(filter(None, [commit]))
        return loans

    def author(self, commit: str, among: Sequence[PastLanding]) -> str:
        """Whose landing brought a commit or, if nobody's, how to find it."""
        # The first landing to have the commit is the only one that can have brought it.
        at = bisect_left(among, True, key=lambda each: self.repo.is_ancestor(commit, each.commit))
        for each in (each for first in among[at : at + 1] for each in among if each.commit == first.commit):
            if commit in commits_beyond(self.repo, each.onto or each.base, [each.commit]):
                return each.name
        return f"{commit[:7]} ({clip(subject_of(self.repo, commit), 60)})"

    @cached_property
    def _recorded(self) -> list[Event]:
        landings = (each for each in self.events if each.event_type != _SYNCED)
        return [each for each in landings if each.payload_json.get("target", self.target) == self.target]

    def _is_on_target(self, commit: str) -> bool:
        return self.repo.has_object(commit) and self.repo.is_ancestor(commit, self.tip)

    def _groups(self, events: Iterable[Event]) -> list[list[Event]]:
        """Git's landings are noted commit by commit, so one may have several events."""
        groups: list[list[Event]] = []
        for event in events:
            last = groups[-1][-1] if groups else None
            if (
                last
                and (last.event_type, event.event_type) == (_BY_GIT, _BY_GIT)
                and (last.intent_id, last.id + 1) == (event.intent_id, event.id)
                and continues(self.repo, _as_landed(last), _as_landed(event))
            ):
                groups[-1].append(event)
            else:
                groups.append([event])
        return groups

    def _of_events(self, events: Sequence[Event]) -> PastLanding | None:
        name, facts = str(events[-1].intent_id), events[-1].payload_json
        if events[-1].event_type == _BY_GIT:
            return self._of_git(name, [_as_landed(each) for each in events])
        if not facts.get("after"):  # before version 0.4
            part = self._in_row(name, facts["commit"]) or _in_evidence(name, facts)
            found = from_parts(self.repo, name, [part]) if part else None
            found = found or last_merge(self.repo, name, self.target, facts["commit"])
            return found and attrs.evolve(found, batch=facts["commit"])
        base, snapshot, onto, commit = (facts[key] for key in ("base", "snapshot", "before", "after"))
        copied = not (self.repo.has_object(snapshot) and self.repo.is_ancestor(snapshot, commit))
        part = Landed(base, snapshot, commit if copied else facts["commit"], copied)
        if not all(map(self.repo.has_object, (base, snapshot))):
            base, snapshot = onto, commit
        return PastLanding(name, base, snapshot, commit, onto, (part,), facts["commit"])

    def _of_git(self, name: str, parts: Sequence[Landed]) -> PastLanding | None:
        """Once git has pruned a cleaned agent's commits, their copies stand in, unless others share those."""
        if found := from_parts(self.repo, name, parts):
            return found
        commit, parents = parts[-1].commit, self.repo.parents(parts[0].commit)
        sharers = {each.intent_id for each in self._recorded if each.payload_json["commit"] == commit}
        is_own = parts[-1].copied and sharers == {name} and parents
        return PastLanding(name, parents[0], commit, commit, parents[0], tuple(parts)) if is_own else None

    def _in_row(self, name: str, commit: str) -> Landed | None:
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, name)
        own = (each for each in (agent.landings if agent else ()) if not each.borrowed)
        return next((each for each in own if each.commit == commit), None)


def _as_landed(event: Event) -> Landed:
    facts = event.payload_json
    return Landed(facts["before"], facts["after"], facts["commit"], facts.get("copied", False))


def _in_evidence(name: str, facts: dict[str, str]) -> Landed | None:
    with suppress(InterlockError, OSError, KeyError, TypeError):  # old runs are pruned
        worker = read_json(Path(facts["evidence_path"]))["workers"][name]
        return Landed(worker["base_commit"], worker["snapshot_commit"], facts["commit"])
    return None

"""The landings on a target, whoever made them and by whatever method."""

import re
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
from interlock_git.ancestry import line_of_descent, merges_mentioning
from interlock_git.history import changed_paths, message_of, reflog
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_land.sources import Source
from interlock_work.agents import AGENTS, Landed, local_worktree
from interlock_work.history import commits_beyond
from interlock_work.reverts import UNDOS, reverted_by, undone_by

_BY_LAND, _BY_GIT, _SYNCED = "work_landed", "work_reached_target", "agent_synced"


@attrs.frozen
class PastLanding:
    """One worker's change, from `base` to `snapshot`, and where it joined the target."""

    name: str
    base: str
    snapshot: str
    commit: str  # the target's, once it had the change. In a squash of several, it has others' too.
    onto: str = ""  # the target's before that; empty after a fast-forward
    parts: tuple[Landed, ...] = ()  # as an agent's row has it: a rebase gives one for each commit
    batch: str = ""  # the tip that `land` reported


def subject_of(repo: Repo, commit: str) -> str:
    return message_of(repo, commit).decode(errors="replace").partition("\n")[0]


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
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, name)
        recorded = self._of_events(groups[-1]) if groups else None
        # Whatever plain git did with an agent's work has been noted, if its worktree can still be read.
        branch = name if agent is None else None if local_worktree(agent) else agent.branch
        by_git = self._of_branch(branch) if branch else None
        if by_git and not (groups and self._is_covered(by_git, str(groups[-1][-1].payload_json["commit"]))):
            return attrs.evolve(by_git, name=name)
        if groups and not recorded:
            commit = str(groups[-1][-1].payload_json["commit"])
            if not self._is_on_target(commit):
                message = f"{self.target} does not have {commit[:7]}, in which {name} last landed"
                raise WrongState(message, hint=f"If {self.target} is behind its remote, pull first.")
            message = f"it is no longer known which changes in {commit[:7]} are those of {name}"
            raise WrongState(message, hint="Take them out with `git revert`.")
        return recorded

    def since(self, landing: PastLanding) -> list[PastLanding]:
        """The other recorded landings that the work was not built on, oldest first."""
        commits = commits_beyond(self.repo, landing.base, [self.tip])
        groups = self._groups(each for each in self._recorded if each.payload_json["commit"] in commits)
        found = filter(None, map(self._of_events, groups))
        return [each for each in found if each.name != landing.name and each.commit in commits]

    def reverted_by(self, landing: PastLanding) -> str | None:
        with self.plane.read() as tx:
            undo = UNDOS.get(tx, landing.name)
        is_its = undo and not {*landing.parts}.isdisjoint(undo.landings)
        if undo and is_its and (by := undone_by(self.plane, undo, self.tip)):
            return by
        whole = Landed(landing.base, landing.snapshot, landing.commit)
        return reverted_by(self.plane, whole, changed_paths(self.repo, landing.commit, self.tip))

    def borrowed(self, other: PastLanding, landing: PastLanding) -> bool:
        """Whether `other` had some of the landing's work before the target did."""
        repo = self.repo
        syncs = (e for e in self.events if e.event_type == _SYNCED and e.intent_id == other.name)
        loans = {each.payload_json.get("holds", {}).get(landing.name) for each in syncs}
        if other.batch and other.batch == landing.batch:  # as a branch that was cut from another
            loans.add(landing.snapshot)
        earlier = [each.payload_json for each in self._recorded if each.intent_id == landing.name][:-1]
        landed = [c for each in earlier if (c := each.get("snapshot") or each.get("after"))]
        landed = [c for c in landed if repo.has_object(c) and c not in [p.after for p in landing.parts]]
        return any(
            repo.is_ancestor(loan, other.snapshot) and not any(repo.is_ancestor(loan, c) for c in landed)
            for loan in loans
            if loan and repo.has_object(loan)
        )

    def author(self, commit: str, among: Sequence[PastLanding]) -> str:
        """Whose landing brought a commit or, if nobody's, how to find it."""
        for each in among:
            if commit in commits_beyond(self.repo, each.onto or each.base, [each.commit]):
                return each.name
        return f"{commit[:7]} ({clip(subject_of(self.repo, commit), 60)})"

    @cached_property
    def _recorded(self) -> list[Event]:
        landings = (each for each in self.events if each.event_type != _SYNCED)
        return [each for each in landings if each.payload_json.get("target", self.target) == self.target]

    def _is_on_target(self, commit: str) -> bool:
        return self.repo.has_object(commit) and self.repo.is_ancestor(commit, self.tip)

    def _is_covered(self, found: PastLanding, recorded: str) -> bool:
        return not self._is_on_target(recorded) or self.repo.is_ancestor(found.commit, recorded)

    def _groups(self, events: Iterable[Event]) -> list[list[Event]]:
        """Git's landings are noted commit by commit, so one may have several events."""
        groups: list[list[Event]] = []
        for event in events:
            last = groups[-1][-1] if groups else None
            if (
                last
                and (last.event_type, event.event_type) == (_BY_GIT, _BY_GIT)
                and (last.intent_id, last.id + 1) == (event.intent_id, event.id)
                and self._continues(_as_landed(last), _as_landed(event))
            ):
                groups[-1].append(event)
            else:
                groups.append([event])
        return groups

    def _continues(self, one: Landed, other: Landed) -> bool:
        """Whether both came in one squash, or one after the other in a rebase."""
        repo = self.repo
        if not (one.copied and other.copied) or one.commit == other.commit:
            return one.commit == other.commit
        if not all(map(repo.has_object, (one.after, one.commit, other.after, other.commit))):
            return False
        is_rebased = all(subject_of(repo, e.after) == subject_of(repo, e.commit) for e in (one, other))
        return is_rebased and repo.parents(other.commit) == [one.commit]

    def _of_events(self, events: Sequence[Event]) -> PastLanding | None:
        name, facts = str(events[-1].intent_id), events[-1].payload_json
        if not self._is_on_target(facts["commit"]):
            return None
        if events[-1].event_type == _BY_GIT:
            return self._of_parts(name, [_as_landed(each) for each in events])
        if not facts.get("after"):  # before version 0.4
            part = self._in_row(name, facts["commit"]) or _in_evidence(name, facts)
            found = self._of_parts(name, [part]) if part else self._of_merge(name, facts["commit"])
            return found and attrs.evolve(found, batch=facts["commit"])
        base, snapshot, onto, commit = (facts[key] for key in ("base", "snapshot", "before", "after"))
        copied = not (self.repo.has_object(snapshot) and self.repo.is_ancestor(snapshot, commit))
        part = Landed(base, snapshot, commit if copied else facts["commit"], copied)
        if not all(map(self.repo.has_object, (base, snapshot))):
            base, snapshot = onto, commit
        return PastLanding(name, base, snapshot, commit, onto, (part,), facts["commit"])

    def _in_row(self, name: str, commit: str) -> Landed | None:
        with self.plane.read() as tx:
            agent = AGENTS.get(tx, name)
        own = (each for each in (agent.landings if agent else ()) if not each.borrowed)
        return next((each for each in own if each.commit == commit), None)

    def _of_parts(self, name: str, parts: Sequence[Landed]) -> PastLanding | None:
        repo, first, last = self.repo, parts[0], parts[-1]
        base, snapshot, commit = first.before, last.after, last.commit
        if last.copied:
            onto = next(iter(repo.parents(first.commit)), "")
            sharers = {each.intent_id for each in self._recorded if each.payload_json["commit"] == commit}
            if sharers <= {name} and not all(map(repo.has_object, (base, snapshot))):
                base, snapshot = onto, commit
        elif repo.has_object(snapshot) and repo.is_ancestor(snapshot, commit):
            # `commit` may be the end of a batch. The work joined it in a merge, or by a fast-forward.
            line = line_of_descent(repo, snapshot, commit)
            joins = (
                c for at, c in enumerate(line[1:]) if repo.parents(c)[1:] and line[at] != repo.parents(c)[0]
            )
            again = (c for c in reversed(line[1:]) if snapshot in repo.parents(c)[1:])
            commit = next(again, None) or next(joins, snapshot)
            onto = repo.parents(commit)[0] if commit != snapshot else ""
        else:
            return None
        if not all(map(repo.has_object, (base, snapshot))):
            return None
        return PastLanding(name, base, snapshot, commit, onto, tuple(parts))

    def _of_branch(self, name: str) -> PastLanding | None:
        """What git alone shows of a branch. It may have been deleted since."""
        found = list(
            filter(None, [self._of_merge(name, self.tip), self._of_reflog(name), self._of_copy(name)])
        )
        newest = self.repo.independent([each.commit for each in found])
        return next((each for each in found if each.commit in newest), None)

    def _of_merge(self, name: str, tip: str) -> PastLanding | None:
        """By the subjects that git, GitHub, GitLab and `land` give a merge."""
        branch, target = re.escape(name), re.escape(self.target)
        subject = re.compile(
            rf"Merge ((remote-tracking )?branch '{branch}'( of \S+)?( into '?{target}'?)?"
            rf"|pull request #\d+ from [^/]+/{branch}|{branch} into {target})"
        )
        for commit, text in merges_mentioning(self.repo, tip, name):
            if subject.fullmatch(text) and len(parents := self.repo.parents(commit)) == 2:
                return self._merged(name, parents[0], parents[1], commit)
        return None

    def _of_reflog(self, name: str) -> PastLanding | None:
        """Only the reflog knows where a fast-forward began."""
        for move in reversed(reflog(self.repo, f"refs/heads/{self.target}")):
            if move.message.startswith(f"merge {name}: Fast-forward") and self._is_on_target(move.new):
                return self._merged(name, move.old, move.new, move.new) if move.old else None
        return None

    def _merged(self, name: str, onto: str, snapshot: str, commit: str) -> PastLanding | None:
        """What the branch was cut from is not its own work, though the merge may have brought that too."""
        log = reflog(self.repo, f"refs/heads/{name}") if branch_tip(self.repo, name) else []
        starts = [m.new for m in log[:1] if m.message.startswith("branch: Created") and m.new != snapshot]
        starts = [
            each for each in starts if self.repo.has_object(each) and self.repo.is_ancestor(each, snapshot)
        ]
        is_own = any(move.message.startswith("commit") for move in log)
        base = self.repo.merge_base(snapshot, onto, *(starts if is_own else ()))
        if base is None:
            return None
        onto = "" if commit == snapshot else onto
        return PastLanding(name, base, snapshot, commit, onto, (Landed(base, snapshot, commit),))

    def _of_copy(self, name: str) -> PastLanding | None:
        repo = self.repo
        if not (head := repo.resolve(name)) or not repo.related(head, self.tip):
            return None
        snapshot = Snapshot(head, repo.tree(head), head)
        found = Source(name, revision=name).history(self.plane, snapshot, self.target, self.tip)[1]
        copies = [each for each in found if each.copied and not each.borrowed]
        parts = copies[-1:]
        for each in reversed(copies[:-1]):
            if not self._continues(each, parts[0]):
                break
            parts.insert(0, each)
        return self._of_parts(name, parts) if parts else None


def _as_landed(event: Event) -> Landed:
    facts = event.payload_json
    return Landed(facts["before"], facts["after"], facts["commit"], facts.get("copied", False))


def _in_evidence(name: str, facts: dict[str, str]) -> Landed | None:
    with suppress(InterlockError, OSError, KeyError, TypeError):  # old runs are pruned
        worker = read_json(Path(facts["evidence_path"]))["workers"][name]
        return Landed(worker["base_commit"], worker["snapshot_commit"], facts["commit"])
    return None

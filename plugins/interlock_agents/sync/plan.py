"""Working out what a sync does to an agent's files, its branch and its dependencies."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import attrs

from interlock import InterlockError, Plane
from interlock.errors import InvalidInput, NotFound, WrongState, nearest
from interlock_agents.sync.backout import Backout
from interlock_agents.sync.report import Spot, Synced
from interlock_agents.sync.trials import MergedPlace
from interlock_git.committing import signs
from interlock_git.refs import escape_name, interlock_ref, set_ref
from interlock_git.remote import remote_of
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_git.trees import commit_tree, diff
from interlock_merge.checks import Conflict
from interlock_merge.commits import merge_commits
from interlock_merge.engine.steps import ORDERS, Choice
from interlock_work import sharing
from interlock_work.agents import (
    AGENTS,
    LOANS,
    Agent,
    agent_lock,
    dependants,
    is_local,
    reachable,
    with_producers,
    worktree_of,
)
from interlock_work.branch import back_up, backup_ref, merge_onto
from interlock_work.drafts import for_loan
from interlock_work.enrolment import acting_agent
from interlock_work.history import commits_beyond, merge_base
from interlock_work.loans import forget_merged_loans
from interlock_work.messages import sync_command
from interlock_work.obstacle_kinds import UNMERGED
from interlock_work.refresh import follow_git, refresh, retry_if_outdated
from interlock_work.sync_journal import SyncPlan, carry_out
from interlock_work.tables import Ancestor
from interlock_work.targets import upstream_note
from interlock_work.work import Work, snapshot_of

# The order of additions that puts the other side's parameters first. If main has added `sep` and the agent
# `limit`, callers of `f(text, sep)` must keep working.
_THEIRS_FIRST = ORDERS.index({Choice.LISTS, Choice.NESTING})


@attrs.frozen
class Side:
    """The target or an agent, as one side of a merge."""

    name: str
    commit: str
    also: tuple[Ancestor, ...] = ()  # these count as its ancestors too, for the merge base

    @property
    def history(self) -> tuple[Ancestor, ...]:
        return (self.commit, *self.also)


@attrs.frozen
class Result:
    """The agent's files with other work merged in or out."""

    side: Side
    took: Sequence[Side] = ()
    conflicts: Sequence[Spot] = ()
    check: Sequence[Spot] = ()
    trials: Sequence[MergedPlace] = ()

    def with_merge(
        self,
        side: Side,
        found: Sequence[Conflict],
        check: Sequence[Spot] = (),
        trials: Sequence[MergedPlace] = (),
    ) -> "Result":
        """Faults in code that did merge are no reason to refuse: a sync is how the agent gets to fix them."""
        spots = [(c.kind in UNMERGED, Spot(c.path, c.line, c.message, c.span)) for c in found]
        conflicts = [*self.conflicts, *(spot for unmerged, spot in spots if unmerged)]
        faults = (spot for unmerged, spot in spots if not unmerged)
        return Result(side, self.took, conflicts, [*self.check, *faults, *check], [*self.trials, *trials])


def synchronise(plane: Plane, name: str | None, take: list[str], drop: list[str], *, markers: bool) -> Synced:
    agent = acting_agent(plane, name)
    worktree = worktree_of(agent)
    plane = plane.at(worktree.root)
    if both := set(take) & set(drop):
        raise InvalidInput(f"{min(both)} is given to both --with and --without", hint="Choose one.")
    involved = _involved(plane, agent, take)
    if remote := remote_of(plane, worktree):
        remote.fetch(agent.target)
    with ExitStack() as locks:
        for each in sorted({agent.name, *involved}):
            locks.enter_context(agent_lock(worktree, each))
        sign = signs(worktree)
        before, work = snapshot_of(plane, follow_git(plane, agent, sign=sign).agent)
        done = _Sync(work, worktree, before, take, drop, sign).run(markers=markers)
        with suppress(InterlockError):  # the sync stands, and the agent's next event meets the same error
            retry_if_outdated(partial(refresh, plane, agent, read=True))
        forget_merged_loans(plane, work.bases.tip)
        if remote:
            sharing.publish(follow_git(plane, agent))
    return attrs.evolve(done, upstream=upstream_note(worktree, agent.target))


def _involved(plane: Plane, agent: Agent, take: Sequence[str]) -> dict[str, Agent]:
    """The agents that are named, and all producers of theirs and of this agent's."""
    with plane.read() as tx:
        found = {each.name: each for each in with_producers(tx, [*take, agent.name])}
        for name in take:
            alone = f"`interlock sync` alone takes in {agent.target}."
            if name == agent.name:
                raise InvalidInput(f"{name} is this agent", hint=alone)
            if name not in found:
                known = [each.name for each in AGENTS.scan(tx) if each.name != agent.name]
                hint = nearest(name, known) if known else "No other agent has started."
                raise NotFound(f"there is no agent {name!r}", hint=alone if name == agent.target else hint)
            if found[name].target != agent.target:
                message = f"{name} lands on {found[name].target}, and {agent.name} on {agent.target}"
                raise WrongState(message, hint="Only agents with one target can build on each other.")
    return found


@attrs.define
class _Sync:
    work: Work
    worktree: Repo
    before: Snapshot
    take: Sequence[str]
    drop: Sequence[str]
    sign: bool
    producers: dict[str, tuple[Snapshot, Work]] = attrs.Factory(dict)  # as each was read

    def run(self, *, markers: bool) -> Synced:
        work, repo, before = self.work, self.worktree, self.before
        back_up(repo, work.name, before.commit)
        result = Result(Side(work.name, before.commit, work.bases.made_up))
        plan = SyncPlan(work.name, before.commit, before.commit, before.head, before.head, (), {}, {})
        if self.drop:
            result, plan = self._back_out(result, plan)
        if self.take or not self.drop:
            result = self._take_in(result)
        report = Synced(work.name, False, conflicts=tuple(result.conflicts), backup=backup_ref(work.name))
        if result.conflicts and not markers:
            again = "Run it again with --markers and resolve them, or undo your change there."
            return attrs.evolve(report, next_step=again)
        plan = self._finished_plan(plan, result)
        work.plane.host.hook.interlock_before_sync(
            plane=work.plane, before=plan.before, after=plan.after, head=plan.new_head
        )
        self._push_loans(plan)
        carry_out(work.plane, repo, plan)
        follow_git(work.plane, work.agent, sign=self.sign)
        with work.plane.read() as tx:
            edges = {each.name: each.holds for each in with_producers(tx, [work.name])}
        ring = sorted(name for name in edges if work.name in reachable(edges, name))
        report = attrs.evolve(
            report,
            synced=True,
            took=tuple(side.name for side in result.took),
            dropped=tuple(self.drop),
            files=tuple(delta.path for delta in diff(repo, plan.before, plan.after)),
            depends_on=tuple(sorted(edges[work.name])),
            ring=tuple(ring) if len(ring) > 1 else (),
            check=(*result.check, *(each.spot(repo, plan.after) for each in result.trials)),
        )
        return attrs.evolve(
            report, next_step=_next_step(report, [n for n in self.take if n not in report.took])
        )

    def _back_out(self, mine: Result, plan: SyncPlan) -> tuple[Result, SyncPlan]:
        work, repo, holds = self.work, self.worktree, self.work.bases.holds
        if unknown := [name for name in self.drop if name not in holds]:
            hint = f"It holds that of {', '.join(holds)}." if holds else "Work that has landed stays."
            raise NotFound(f"{work.name} holds no unlanded work of {unknown[0]}", hint=hint)
        backout = Backout(work, repo, self.drop, sign=self.sign)
        if above := sorted(name for name in holds if name not in self.drop and backout.has_work(holds[name])):
            hint = f"Back out both: `{sync_command([*self.drop, *above], flag='--without')}`."
            raise WrongState(f"the work of {above[0]} is built on that of {', '.join(self.drop)}", hint=hint)
        with work.plane.read() as tx:
            held = {other.name: other.holds[work.name] for other in dependants(tx, work.name)}
        lent = {
            name: backout.relend(name, commit) for name, commit in held.items() if backout.has_work(commit)
        }
        tree, conflicts = backout.strip(mine.side.commit)
        head = backout.new_head(tree)
        parents = [head, *(new for old in work.bases.parents for new in backout.rewrite(old))]
        side = attrs.evolve(mine.side, commit=commit_tree(repo, tree, repo.independent(parents), "Sync"))
        dropped: dict[str, str | None] = dict.fromkeys(self.drop)
        plan = attrs.evolve(plan, new_head=head, holds=dropped, lent=lent, replaced=backout.replaced)
        return mine.with_merge(side, conflicts), plan

    def _producer(self, agent: Agent) -> Side:
        plane = self.work.plane
        if agent.name not in self.producers and not is_local(self.worktree, agent):
            self.producers[agent.name] = sharing.remote_snapshot(plane, agent)
        if agent.name not in self.producers:
            retry_if_outdated(partial(refresh, plane, agent, read=True, actor="-", visiting=True))
            self.producers[agent.name] = snapshot_of(plane, follow_git(plane, agent).agent)
        snapshot, work = self.producers[agent.name]
        # Until its branch has the revert, git would apply that to the snapshot in every later merge.
        if work.bases.reverts and work.bases.reverted_by:
            message = f"the work of {agent.name} was reverted on {agent.target}, and it has not synced since"
            command = f"interlock sync --agent {shlex.quote(agent.name)}"
            raise WrongState(
                message, hint=f"Ask whether that work is still wanted. If so, `{command}` first."
            )
        self.producers[agent.name] = snapshot, work = for_loan(self.worktree, agent, snapshot), work
        return Side(agent.name, snapshot.commit, work.bases.made_up)

    def _works(self) -> list[Work]:
        return [self.work, *(work for _, work in self.producers.values())]

    def _target(self) -> Side:
        also = (commit for work in self._works() for commit in work.bases.theirs[1:])
        return Side(self.work.agent.target, self.work.bases.tip, tuple(also))

    def _take_in(self, mine: Result) -> Result:
        involved = _involved(self.work.plane, self.work.agent, self.take)
        direct = self._merge_all(mine, [mine.side, *self._asked_for(involved)])
        if direct.conflicts and not self.drop:
            # What one side holds of a third may be out of date. Admitted work merges in the order of landing.
            with suppress(InterlockError):
                everything = self._merge_all(mine, self._in_landing_order(mine.side, involved))
                return direct if everything.conflicts else everything
        return direct

    def _asked_for(self, involved: Mapping[str, Agent]) -> list[Side]:
        named, holds = [self._producer(involved[name]) for name in self.take], self.work.bases.holds
        # The target stands in for a producer with no work left, unless that took back what it had lent.
        unlanded = [n for n in named if n.name in holds or not self.producers[n.name][1].has_landed]
        # After a squash or a revert, git's own merge base is right only once the target is merged.
        target = self._target()
        return named if named and unlanded == named and not target.also else [target, *unlanded]

    def _in_landing_order(self, mine: Side, involved: Mapping[str, Agent]) -> list[Side]:
        edges = {name: agent.holds for name, agent in involved.items()}
        order = sorted(involved, key=lambda name: (len(reachable(edges, name)), name == mine.name, name))
        sides = [mine if name == mine.name else self._producer(involved[name]) for name in order]
        return [self._target(), *sides]

    def _merge_all(self, mine: Result, sides: Sequence[Side]) -> Result:
        """It stops at the first conflict: markers within markers are more than anyone should resolve."""
        plane, repo = self.work.plane, self.worktree
        result, took = attrs.evolve(mine, side=sides[0]), [sides[0]]
        for theirs in sides[1:]:
            if result.conflicts:
                break
            ours = result.side
            took.append(theirs)
            base = merge_base(plane, ours.history, theirs.history)
            if base == theirs.commit:
                result = attrs.evolve(result, side=attrs.evolve(ours, also=(*ours.also, *theirs.also)))
                continue
            order = _THEIRS_FIRST if ours is mine.side else 0
            merged = merge_commits(
                plane, ours.commit, theirs.commit, names=(ours.name, theirs.name), order=order, base=base
            )
            check = [Spot(lock.path, 0, f"regenerate it with `{lock.command}`") for lock in merged.lockfiles]
            commit = commit_tree(repo, merged.marked_tree, [ours.commit, theirs.commit], "Sync")
            side = Side(ours.name, commit, (*ours.also, *theirs.also))
            trials = [MergedPlace(trial, base, commit) for trial in merged.trials]
            result = result.with_merge(side, merged.conflicts, check, trials)
        return attrs.evolve(result, took=[side for side in took if side is not mine.side])

    def _finished_plan(self, plan: SyncPlan, result: Result) -> SyncPlan:
        """All that was taken in is committed, so that `git status` shows only the agent's own edits."""
        work, repo, after = self.work, self.worktree, result.side.commit
        head, also = plan.new_head, work.bases.made_up
        for side in result.took:
            is_target = side.commit == work.bases.tip
            message = f"Merge {work.agent.target}" if is_target else f"Merge the work of {side.name}"
            # Where the agent's commits conflict, its own version of the file stays uncommitted.
            head = merge_onto(
                work.plane,
                repo,
                head,
                side.commit,
                message,
                fallback=side.commit,
                sign=self.sign,
                ours=also,
                theirs=side.also,
                order=_THEIRS_FIRST if side is result.took[0] else 0,
            )
            also = (*also, *side.also)
        # One ref keeps every commit of the plan from being pruned, should the sync be cut short.
        everything = list(dict.fromkeys([after, plan.before, head, *plan.replaced.values()]))
        set_ref(
            repo, interlock_ref("syncing", work.name), commit_tree(repo, repo.tree(after), everything, "Sync")
        )
        from_target, holds = (
            tuple(repo.merge_bases(after, work.bases.tip)),
            plan.holds | self._borrowed(result),
        )
        return attrs.evolve(plan, after=after, new_head=head, from_target=from_target, holds=holds)

    def _borrowed(self, result: Result) -> dict[str, str | None]:
        """The snapshots that are now loans. That of an agent that has added nothing is its producer's."""
        work, found = self.work, dict[str, str | None]()
        with work.plane.read() as tx:
            owners = {loan.commit: loan.producer for loan in LOANS.scan(tx)}
        had = commits_beyond(work.repo, work.bases.tip, [self.before.head])
        for side in (
            side for side in result.took if side.name in self.producers and side.commit != work.bases.tip
        ):
            unlanded = commits_beyond(work.repo, work.bases.tip, [side.commit]) - had
            if side.commit in unlanded and owners.setdefault(side.commit, side.name) == side.name:
                found[side.name] = side.commit
        return found

    def _push_loans(self, plan: SyncPlan) -> None:
        """A producer's later snapshots descend from the one that is borrowed, so its host needs that too."""
        work = self.work
        if (remote := remote_of(work.plane, work.repo)) is None:
            return
        loans = [(work.name, producer, commit) for producer, commit in plan.holds.items() if commit]
        loans += [(dependant, work.name, commit) for dependant, commit in plan.lent.items()]
        for dependant, producer, commit in loans:
            with work.plane.read() as tx:
                clones = {agent.clone for agent in AGENTS.get_many(tx, [(dependant,), (producer,)])}
            if len(clones) > 1:
                ref = f"{interlock_ref('loans', dependant)}/{escape_name(producer)}"
                remote.share(ref, commit, f"the work of {producer}")


def _next_step(done: Synced, left: Sequence[str]) -> str:
    steps = ["Resolve the conflicts; markers stand around each."] if done.conflicts else []
    if left and done.conflicts:
        steps.append(f"Then run `{sync_command(left, markers=True)}` for the rest.")
    if done.ring:
        steps.append(
            f"These hold each other's work, and land together: `interlock land {shlex.join(done.ring)}`."
        )
    elif done.depends_on:
        steps.append(f"It lands after or with {', '.join(done.depends_on)}.")
    return " ".join(steps)

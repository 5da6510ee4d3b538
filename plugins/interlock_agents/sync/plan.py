"""Working out what a sync does to an agent's files, its HEAD and its dependencies."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import attrs

from interlock import InterlockError, Plane
from interlock.errors import InvalidInput, NotFound, WrongState, nearest
from interlock_agents.admission.catch_up import Need, attend, persistently
from interlock_agents.admission.swept_files import put_back
from interlock_agents.state import other_hosts
from interlock_agents.state.enrolment import acting_agent
from interlock_agents.state.news import sync_command
from interlock_agents.state.standing import glance
from interlock_agents.state.work import VISITOR, Work, producers
from interlock_agents.sync import journal
from interlock_agents.sync.backout import UNMERGED, Backout, forget_landed_loans
from interlock_agents.sync.verb import Spot, Synced
from interlock_git.index import Index
from interlock_git.refs import escape_name, interlock_ref, set_ref
from interlock_git.remote import remote_of
from interlock_git.snapshots import Snapshot
from interlock_git.trees import commit_tree, diff
from interlock_land.agents import AGENTS, Agent, is_local, snapshot_of, turn_of, worktree_of
from interlock_land.ordering import reachable
from interlock_merge.checks import Conflict
from interlock_merge.commits import merge_commits


@attrs.frozen
class Blend:
    """The agent's files with other work merged in or out."""

    commit: str
    took: Sequence[str] = ()  # producers, or the target
    conflicts: Sequence[Spot] = ()
    check: Sequence[Spot] = ()

    def noting(self, commit: str, found: Sequence[Conflict], check: Sequence[Spot] = ()) -> "Blend":
        spots = [
            (each.kind in UNMERGED, Spot(each.path, each.line, each.message, each.span)) for each in found
        ]
        conflicts = [*self.conflicts, *(spot for unmerged, spot in spots if unmerged)]
        return Blend(
            commit, self.took, conflicts, [*self.check, *(s for hard, s in spots if not hard), *check]
        )


def synchronise(plane: Plane, name: str | None, take: list[str], drop: list[str], *, markers: bool) -> Synced:
    agent = acting_agent(plane, name)
    repo = worktree_of(agent)
    plane = plane.at(repo.root)
    if both := set(take) & set(drop):
        raise InvalidInput(f"{min(both)} is given to both --with and --without", hint="Choose one.")
    involved = _involved(plane, agent, take)
    if remote := remote_of(plane, repo):
        remote.fetch(agent.target)
    with ExitStack() as turns:
        for each in sorted({agent.name, *involved}):
            turns.enter_context(turn_of(repo, each))
        journal.finish(plane, repo, agent.name)
        put_back(plane, repo, glance(plane, repo, agent).agent)
        done = _Sync(glance(plane, repo, agent), take, drop, markers).run()
        with suppress(InterlockError):  # the sync stands, and the agent's next event meets the same error
            persistently(lambda: attend(plane, repo, agent, Need.DISK, read=True))
        if remote:
            other_hosts.publish(glance(plane, repo, agent))
    return done


def _involved(plane: Plane, agent: Agent, take: Sequence[str]) -> dict[str, Agent]:
    """The agents that are named, and all producers of theirs and of this agent's."""
    with plane.read() as tx:
        found = {each.name: each for each in producers(tx, [*take, agent.name])}
        for name in take:
            if name == agent.name:
                raise InvalidInput(
                    f"{name} is this agent", hint="`interlock sync` alone takes in the target."
                )
            if name not in found:
                known = [each.name for each in AGENTS.scan(tx) if each.name != agent.name]
                hint = nearest(name, known) if known else "No other agent has started."
                alone = f"`interlock sync` alone takes in {name}."
                raise NotFound(f"there is no agent {name!r}", hint=alone if name == agent.target else hint)
            if found[name].target != agent.target:
                message = f"{name} lands on {found[name].target}, and {agent.name} on {agent.target}"
                raise WrongState(message, hint="Only agents with one target can build on each other.")
    return found


@attrs.define
class _Sync:
    work: Work
    take: Sequence[str]
    drop: Sequence[str]
    markers: bool
    snapshots: dict[str, str] = attrs.Factory(dict)
    heirs: dict[str, str] = attrs.Factory(dict)

    def run(self) -> Synced:
        work, repo = self.work, self.work.repo
        before = snapshot_of(work.plane, work.agent)
        self._back_up(before)
        forget_landed_loans(work, [work.name, *self.take])
        blend, loans = self._without(before.commit) if self.drop else (Blend(before.commit), {})
        if self.take or not self.drop:
            blend = self._with(blend)
        report = Synced(
            work.name, False, conflicts=tuple(blend.conflicts), backup=journal.backup_ref(work.name)
        )
        if blend.conflicts and not self.markers:
            again = "Run it again with --markers and resolve them, or undo your change there."
            return attrs.evolve(report, next_step=again)
        move = self._move(before, blend, loans)
        work.plane.host.hook.interlock_before_sync(
            plane=work.plane, before=move.before, after=move.after, head=move.new_head
        )
        self._lend(move)
        journal.carry_out(work.plane, repo, move)
        with work.plane.read() as tx:
            edges = {each.name: each.holds for each in producers(tx, [work.name])}
        ring = sorted(name for name in edges if work.name in reachable(edges, name))
        report = attrs.evolve(
            report,
            synced=True,
            took=tuple(blend.took),
            dropped=tuple(self.drop),
            files=tuple(delta.path for delta in diff(repo, before.commit, blend.commit)),
            depends_on=tuple(sorted(edges[work.name])),
            ring=tuple(ring) if len(ring) > 1 else (),
            check=tuple(blend.check),
        )
        return attrs.evolve(
            report, next_step=_next_step(report, [name for name in self.take if name not in blend.took])
        )

    def _back_up(self, before: Snapshot) -> None:
        repo, commit = self.work.repo, before.commit
        # What is staged may be in no file and no commit.
        if (staged := Index(repo).write_tree()) not in (before.tree, repo.tree(before.head)):
            index = commit_tree(repo, staged, [before.head], "Staged before sync")
            commit = commit_tree(repo, before.tree, [commit, index], "Worktree before sync")
        journal.back_up(repo, self.work.name, commit)

    def _without(self, commit: str) -> tuple[Blend, dict[str, str]]:
        work, holds = self.work, self.work.agent.holds
        if unknown := [name for name in self.drop if name not in holds]:
            hint = f"It holds that of {', '.join(holds)}." if holds else "Work that has landed stays."
            raise NotFound(f"{work.name} holds no unlanded work of {unknown[0]}", hint=hint)
        backout = Backout.of(work, self.drop)
        if above := backout.built_on():
            words = (word for name in (*self.drop, *above) for word in ("--without", name))
            hint = f"Back out both: `{shlex.join(['interlock', 'sync', *words])}`."
            raise WrongState(f"the work of {above[0]} is built on that of {', '.join(self.drop)}", hint=hint)
        loans, self.heirs = backout.rewritten_loans()
        tree, conflicts = backout.strip(commit)
        kept = [*work.repo.merge_bases(commit, work.standing.tip), work.standing.head, *loans.values()]
        kept += [held for name, held in holds.items() if name not in self.drop]
        stripped = commit_tree(work.repo, tree, work.repo.independent(kept), "Sync")
        return Blend(stripped).noting(stripped, conflicts), loans

    def _snapshot(self, agent: Agent) -> str:
        plane, repo = self.work.plane, self.work.repo
        if agent.name in self.snapshots:
            return self.snapshots[agent.name]
        if not is_local(repo, agent):
            commit, _ = other_hosts.work_from_afar(plane, agent.name)
        else:
            theirs = worktree_of(agent)
            at = plane.at(theirs.root)
            persistently(lambda: attend(at, theirs, agent, Need.ALIVE, actor=VISITOR, read=True))
            with plane.read() as tx:
                agent = AGENTS.get(tx, agent.name) or agent
            commit = snapshot_of(plane, agent).commit
        return self.snapshots.setdefault(agent.name, commit)

    def _with(self, mine: Blend) -> Blend:
        work = self.work
        involved = _involved(work.plane, work.agent, self.take)
        target = {work.agent.target: work.standing.tip}
        named = {name: self._snapshot(involved[name]) for name in self.take} or target
        direct = self._fold(mine, [(work.name, mine.commit), *named.items()])
        if not direct.conflicts or self.drop:
            return direct
        # What one side holds of a third may be out of date. Admitted work merges in the order of landing.
        edges = {name: agent.holds for name, agent in involved.items()}
        order = sorted(involved, key=lambda name: (len(reachable(edges, name)), name == work.name, name))
        with suppress(InterlockError):
            commits = [(n, mine.commit if n == work.name else self._snapshot(involved[n])) for n in order]
            if not (wide := self._fold(mine, [*target.items(), *commits])).conflicts:
                return wide
        return direct

    def _fold(self, mine: Blend, commits: Sequence[tuple[str, str]]) -> Blend:
        """It stops at the first conflict: markers within markers are more than anyone should resolve."""
        plane, repo = self.work.plane, self.work.repo
        (label, first), *rest = commits
        blend, took = attrs.evolve(mine, commit=first), [label]
        for name, commit in rest:
            if blend.conflicts:
                break
            took.append(name)
            if repo.is_ancestor(commit, blend.commit):
                continue
            merged = merge_commits(plane, blend.commit, commit, names=(label, name))
            check = [Spot(trial.path, trial.line, trial.reason) for trial in merged.trials]
            check += [Spot(lock.path, 0, f"regenerate it with `{lock.command}`") for lock in merged.lockfiles]
            parents = [blend.commit, commit]
            blend = blend.noting(
                commit_tree(repo, merged.marked_tree, parents, "Sync"), merged.conflicts, check
            )
        return attrs.evolve(blend, took=[name for name in took if name != self.work.name])

    def _holds(self, blend: Blend) -> dict[str, str | None]:
        """The newest snapshot of each producer that is now in the files, directly or through another."""
        work, repo = self.work, self.work.repo
        history = set(repo.commits_since(work.standing.tip, blend.commit))
        with work.plane.read() as tx:
            involved = list(producers(tx, [work.name, *self.take]))
        offered = [pair for agent in involved for pair in agent.holds.items()]
        # The snapshot of an agent that has added nothing to what it holds is its producer's, not its own.
        held = {commit for _, commit in offered}
        offered += [pair for pair in self.snapshots.items() if pair[1] not in held]
        holds: dict[str, str | None] = dict.fromkeys([*self.drop, *work.agent.holds])
        for name, commit in offered:
            best = holds.get(name)
            if commit in history and name != work.name and (best is None or repo.is_ancestor(best, commit)):
                holds[name] = commit
        return holds

    def _move(self, before: Snapshot, blend: Blend, loans: dict[str, str]) -> journal.Move:
        work, repo = self.work, self.work.repo
        ground = repo.merge_bases(blend.commit, work.standing.tip)
        head = self._new_head(before.head, ground)
        # One ref keeps every commit of the move from being pruned, should it be cut short.
        everything = list(dict.fromkeys([blend.commit, before.commit, head]))
        set_ref(
            repo,
            interlock_ref("syncing", work.name),
            commit_tree(repo, repo.tree(blend.commit), everything, "Sync"),
        )
        holds = self._holds(blend)
        return journal.Move(
            work.name, before.commit, blend.commit, before.head, head, tuple(ground), holds, loans, self.heirs
        )

    def _new_head(self, head: str, ground: Sequence[str]) -> str:
        """HEAD with the target's commits, so that `git status` goes on showing only what is uncommitted."""
        work, repo = self.work, self.work.repo
        for commit in (commit for commit in ground if not repo.is_ancestor(commit, head)):
            if repo.is_ancestor(head, commit):
                head = commit
                continue
            merged = merge_commits(work.plane, head, commit, names=(work.name, work.agent.target))
            if not (merged.lockfiles or any(conflict.kind in UNMERGED for conflict in merged.conflicts)):
                head = commit_tree(repo, merged.marked_tree, [head, commit], f"Merge {work.agent.target}")
        return head

    def _lend(self, move: journal.Move) -> None:
        """A producer's later snapshots descend from the one that is held, so its host needs that too."""
        work = self.work
        if (remote := remote_of(work.plane, work.repo)) is None:
            return
        pairs = [(work.name, producer, commit) for producer, commit in move.holds.items() if commit]
        pairs += [(dependant, work.name, commit) for dependant, commit in move.loans.items()]
        for dependant, producer, commit in pairs:
            with work.plane.read() as tx:
                clones = {agent.clone for agent in AGENTS.get_many(tx, [(dependant,), (producer,)])}
            if len(clones) > 1:
                remote.share(
                    f"{interlock_ref('loans', dependant)}/{escape_name(producer)}",
                    commit,
                    f"the work of {producer}",
                )


def _next_step(done: Synced, left: Sequence[str]) -> str:
    steps = ["Resolve the conflicts; markers stand around each."] if done.conflicts else []
    if left:
        steps.append(f"Then run `{sync_command(left, markers=True)}` for the rest.")
    if done.ring:
        steps.append(
            f"These hold each other's work, and land together: `interlock land {shlex.join(done.ring)}`."
        )
    elif done.depends_on:
        steps.append(f"It lands after or with {', '.join(done.depends_on)}.")
    return " ".join(steps)

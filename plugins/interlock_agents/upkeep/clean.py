"""`interlock clean`."""

import itertools
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Annotated

import attrs

from interlock import Param, Plane, operation, sandbox
from interlock.audit import log
from interlock.errors import InterlockError, InvalidInput, NotFound, WrongState, as_interlock_error, nearest
from interlock.lifecycle.leases import release_intent
from interlock.lifecycle.records import LIVE, State, find
from interlock.wording import clip, counted, listing
from interlock_agents.upkeep.leftovers import ignored_data, left_out
from interlock_agents.upkeep.pruning import prune
from interlock_git.index import staged_only
from interlock_git.refs import branch_tip, delete_refs, interlock_ref, list_refs, set_ref, swap_ref
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import read_once, snapshot_ref
from interlock_git.trees import commit_tree, edit_tree
from interlock_git.uncommitted import uncommitted
from interlock_git.worktrees import (
    Worktree,
    list_worktrees,
    remove_worktree,
)
from interlock_land.settings import land_settings
from interlock_work.agents import AGENTS, Agent, agent_lock, dependants, is_local, worktree_of
from interlock_work.environment import variables
from interlock_work.history import commits_beyond, work_message
from interlock_work.refresh import follow_git, visit
from interlock_work.reviews import review_of
from interlock_work.sync_journal import SYNCS
from interlock_work.tables import LAST_CHECKS, TURNS, VERSIONS, Activity, forget
from interlock_work.work import DORMANT_SECONDS, Work, read_work, require_snapshot, snapshot_of

_MANY = 20  # worktrees; removing so many takes long enough to be reported on the way
_NO_WORK = "it has not changed anything yet."


@attrs.frozen
class Removed:
    name: str
    worktree: str
    saved_at: str | None = None  # the ref that holds its unlanded work
    gone: bool = False  # its worktree was deleted before, so only what had been seen of the work is saved
    lost: tuple[str, ...] = ()  # the files whose last edits were seen, but of which git has no copy
    teardown_missed: bool = False  # there was no worktree left to run it in


@attrs.frozen
class Kept:
    name: str
    worktree: str
    reason: str


@attrs.frozen
class Cleaned:
    removed: list[Removed]
    kept: list[Kept]
    dry_run: bool
    refused: bool  # an agent that was asked for by name is kept
    pruned: dict[str, int] = attrs.Factory(dict)  # how many of each kind of leftover


def _removal(removed: Removed, *, dry_run: bool) -> Iterator[str]:
    if removed.gone:
        yield f"{'Would forget' if dry_run else 'Forgot'} {removed.name}: {removed.worktree} is gone."
    else:
        yield f"{'Would remove' if dry_run else 'Removed'} {removed.name} ({removed.worktree})."
    if removed.saved_at:
        what = "What was last seen of its work" if removed.gone else "Its work"
        yield f"  {what} is kept. To take it up again: git branch NEW {removed.saved_at}"
    if removed.teardown_missed:
        yield "  `teardown` cannot run without the worktree, so undo its `setup` yourself."
    if removed.lost:
        yield f"  Its last edits to {listing(removed.lost)} are lost: too large to store, or pruned by git."


def _view(result: Cleaned) -> str:
    lines = [line for each in result.removed for line in _removal(each, dry_run=result.dry_run)]
    lines += [f"Kept {kept.name}: {kept.reason}" for kept in result.kept]
    if pruned := [counted(count, f"old {kind}") for kind, count in result.pruned.items()]:
        lines.append(f"Pruned {', '.join(pruned)}.")
    return "\n".join(lines) or "Nothing to clean."


@attrs.frozen
class _Cleaner:
    plane: Plane
    main: Repo
    worktrees: Mapping[str, Worktree]  # by path
    targets: dict[str, str]  # of the agents that are left
    named: bool
    drop: bool
    ignored: bool
    teardown: str | None
    dry_run: bool

    def _protected(self, agent: Agent, listed: Worktree) -> str | None:
        """Why no flag removes this worktree."""
        path = listed.path
        if path == self.main.root:
            return "it works in the main checkout."
        if listed.branch == agent.target:
            return f"its worktree has the target, {agent.target}, checked out."
        if listed.locked:
            return "its worktree is locked."
        if self.plane.cwd.is_relative_to(path):
            return "you are in its worktree."
        below = f"{path}/"
        inner = [name for name, tree in self.worktrees.items() if name.startswith(below) and not tree.missing]
        return f"the worktree {inner[0]} is inside it." if inner else None

    def _awaited(self, agent: Agent, listed: Worktree | None) -> str | None:
        branches = (agent.branch, listed and listed.branch)
        others = [name for name, target in self.targets.items() if target in branches and name != agent.name]
        return f"its branch is the target of {listing(others)}." if others else None

    def _unlanded(self, work: Work) -> str | None:
        bases, target = work.bases, work.agent.target
        if bases.reverted_by and work.own_files():
            return f"its work was reverted on {target}."
        if not (work.agent.landed or work.landings):
            return (
                f"its work is not in {target}." if work.files or bases.head != bases.merge_base else _NO_WORK
            )
        if any(len(self.main.parents(commit)) == 1 for commit in self._not_in_target(work, bases.head)):
            return f"it has commits that are not in {target}."
        return None if work.has_landed else "its files have changed since it landed."

    def _not_in_target(self, work: Work, commit: str) -> frozenset[str]:
        """Its ancestors that the target has neither as they are, nor squashed or rebased."""
        unlanded, copied = (
            commits_beyond(self.main, work.bases.tip, c) for c in ([commit], work.bases.copied)
        )
        return unlanded - copied

    def _is_at_work(self, work: Work) -> bool:
        with self.plane.read() as tx:
            turn = TURNS.get(tx, work.name)
            if turn and turn.activity is not Activity.IDLE and tx.now() - turn.since < DORMANT_SECONDS:
                return True  # a landing ends its intent, but not its turn
        finished = turn.activity is Activity.IDLE if turn else bool(work.new_landings)
        return work.record.state in LIVE and not (finished and work.has_landed)

    def _reason_to_keep(self, work: Work) -> str | None:
        agent = work.agent
        worktree, command = worktree_of(agent), f"interlock clean {shlex.quote(agent.name)}"
        rest = cache(partial(uncommitted, worktree))
        if not self.drop:
            with self.plane.read() as tx:
                review = review_of(tx, agent.name)
            if review and review.pushed and not work.has_landed:
                return f"it is in review, at {review.url or review.branch}. `interlock pr` looks for a merge."
            if self._is_at_work(work):
                return f"it may still be at work. `{command} --drop` gives it up."
            require_snapshot(self.plane, agent)
            staged = "it has staged changes that its files lack."
            if reason := self._unlanded(work) or (staged if rest().staged_only else None):
                step = "Remove it" if reason == _NO_WORK else "Land it, or set it aside"
                return f"{reason} {step} with `{command} --drop`."
        if not (agent.started or self.named):
            return f"it has landed, but Interlock did not make its worktree. `{command}` removes it."
        if not (self.drop and self.ignored) and (files := left_out(work, worktree, rest())):
            step = f"Move out what you need, or delete all with `{command} --drop --ignored`."
            return f"it has the only copy of {listing(files)}, which no landing takes. {step}"
        if not self.ignored and (data := ignored_data(work, worktree, rest())):
            again = f"{command}{' --drop' if self.drop else ''} --ignored"
            return f"it holds ignored data: {listing(data)}. `{again}` deletes it."
        return None

    def _last_seen(self, agent: Agent) -> str | None:
        """Its files as the hooks last saw them, as far as git still has them."""
        main = self.main
        with self.plane.read() as tx:
            last, rows = LAST_CHECKS.get(tx, agent.name), VERSIONS.scan(tx, agent.name)
        files = {row.path: row.seen for row in rows if row.seen is None or main.has_object(row.seen.oid)}
        if not (last and files and all(map(main.has_object, (last.bases.merge_base, *last.bases.parents)))):
            return None
        tree, parents = edit_tree(main, last.bases.merge_base, files), last.bases.parents
        same = len(parents) == 1 and tree == main.tree(parents[0])
        return parents[0] if same else commit_tree(main, tree, parents, work_message(agent))

    def _commits(self, agent: Agent, listed: Worktree | None) -> list[str]:
        """Commits that together hold all that can be saved of an agent's work."""
        if listed is None or listed.missing:
            edits = self._last_seen(agent)
            found = [edits, self.main.resolve(snapshot_ref(agent.name)), listed and listed.head]
            return [commit for commit in found if commit and self.main.resolve(commit)]
        if not self.drop:
            return []
        worktree, snapshot = worktree_of(agent), snapshot_of(self.plane, agent)[0]
        staged = staged_only(worktree)
        return [
            snapshot.commit,
            *([commit_tree(worktree, staged, [snapshot.head], "Staged")] if staged else []),
        ]

    def _save(self, agent: Agent, commits: list[str]) -> str | None:
        tip = branch_tip(self.main, agent.target)
        commits = [c for c in self.main.independent(commits) if not (tip and self.main.is_ancestor(c, tip))]
        if not commits:
            return None
        saved = commits[0]
        if commits[1:]:
            saved = commit_tree(self.main, self.main.tree(saved), commits, f"Work of {agent.name}")
        names = (
            interlock_ref("dropped", f"{agent.name}-{n}" if n > 1 else agent.name) for n in itertools.count(1)
        )
        ref = next(name for name in names if self.main.resolve(name) in (None, saved))
        set_ref(self.main, ref, saved)
        return ref

    def _delete_branch(self, agent: Agent, saved: str | None, work: Work | None) -> None:
        """Only the one that `start` made, and only if its work lives on."""
        branch, main = agent.branch, self.main
        in_use = {agent.target, *(t.branch for path, t in self.worktrees.items() if path != agent.worktree)}
        if agent.started and branch and branch not in in_use and (tip := branch_tip(main, branch)):
            homes = filter(None, [branch_tip(main, agent.target), saved])
            landed = work is not None and tip == work.bases.head and self._unlanded(work) is None
            if landed or any(main.is_ancestor(tip, home) for home in homes):
                swap_ref(main, f"refs/heads/{branch}", None, tip)

    def _lost(self, agent: Agent) -> tuple[str, ...]:
        with self.plane.read() as tx:
            rows = VERSIONS.scan(tx, agent.name)
        return tuple(
            r.path for r in rows if r.seen and r.seen.regular and not self.main.has_object(r.seen.oid)
        )

    def _tear_down(self, work: Work) -> None:
        """Work that has not landed may have changed the scripts, so it is confined as its tests would be."""
        if not self.teardown:
            return
        self.plane.progress(f"Tearing down {work.name}: {self.teardown}")
        worktree, settings = worktree_of(work.agent), land_settings(self.plane)
        run = sandbox.run(
            self.plane,
            self.teardown,
            worktree.root,
            policy=attrs.evolve(settings.sandbox, repository_writable=True) if work.files else "tree",
            timeout=settings.timeout,
            trusted=True,
            env=variables(worktree, work.name),
        )
        if not run.passed:
            said = "".join(f": {clip(line, 200)}" for line in run.output.splitlines()[-1:])
            flags = " --drop" * self.drop + " --ignored" * self.ignored
            hint = (
                f"Mend it, or skip it with `interlock clean {shlex.quote(work.name)}{flags} --no-teardown`."
            )
            raise WrongState(f"`{run.command}` failed with status {run.returncode}{said}", hint=hint)

    def _remove(self, agent: Agent, listed: Worktree | None, work: Work | None) -> Removed:
        gone = listed is None or listed.missing
        lost = self._lost(agent) if gone else ()
        removed = Removed(agent.name, agent.worktree, None, gone, lost, gone and bool(self.teardown))
        if self.dry_run:
            return removed
        if len(self.worktrees) > _MANY:
            self.plane.progress(f"Removing {agent.name}")
        if work and work.new_landings:
            work = follow_git(self.plane, agent)
        with self.plane.read() as tx:
            others = dependants(tx, agent.name)
        for other in others:  # while this agent can still be read, they learn whether its work has landed
            visit(self.plane, other)
        # The agent's row goes last, so the next `clean` finishes whatever a killed one began.
        saved = self._save(agent, self._commits(agent, listed))
        if work:
            self._tear_down(work)
        if listed:
            remove_worktree(self.main, listed.path, force=True)
        self._delete_branch(agent, saved, work)
        kinds = ("snapshots", "syncing", *(() if saved else ("before-sync",)))
        loans = list_refs(self.main, interlock_ref("loans", agent.name))
        delete_refs(self.main, [*loans, *(interlock_ref(kind, agent.name) for kind in kinds)])
        with self.plane.read() as tx:
            record = find(tx, agent.name)
        if record and record.state is not State.RELEASED:
            release_intent(self.plane, agent.name)
        with self.plane.write() as tx:
            AGENTS.delete(tx, *AGENTS.get_many(tx, [(agent.name,)]))
            forget(tx, agent.name)
            SYNCS.delete(tx, *SYNCS.scan(tx, agent.name))
            log(tx, "agent_removed", agent.name, agent.name, {"worktree": agent.worktree, "saved_at": saved})
        del self.targets[agent.name]
        return attrs.evolve(removed, saved_at=saved)

    def clean(self, agent: Agent) -> Removed | Kept:
        listed = self.worktrees.get(agent.worktree)
        try:
            with agent_lock(self.main, agent.name):  # its hooks wait, so it cannot go back to work meanwhile
                reason = (listed and self._protected(agent, listed)) or self._awaited(agent, listed)
                work = None
                if listed and not listed.missing and not reason:
                    with read_once(worktree_of(agent)):
                        reason = self._reason_to_keep(work := read_work(self.plane, agent))
                return (
                    Kept(agent.name, agent.worktree, reason) if reason else self._remove(agent, listed, work)
                )
        except (InterlockError, OSError) as error:
            return Kept(agent.name, agent.worktree, as_interlock_error(error).explained)


def _name_of(plane: Plane, agents: Mapping[str, Agent], given: str) -> str:
    """As for `land`, an agent may be given by its worktree's path or folder."""
    if given in agents:
        return given
    path = os.path.realpath(plane.cwd / given) if given and "\0" not in given else None
    found = [a.name for a in agents.values() if a.worktree == path]
    found = found or [a.name for a in agents.values() if os.path.basename(a.worktree) == given]
    if len(found) != 1:
        hint = nearest(given, agents) if agents else "None has been started."
        raise NotFound(f"there is no agent {given!r}", hint=hint)
    return found[0]


@operation(section="Everyday", operator=True, text=True, view=_view, refused=lambda result: result.refused)
def clean(
    plane: Plane,
    names: Annotated[Sequence[str], Param("Only these agents. Default: all.")] = (),
    *,
    drop: Annotated[bool, Param("Give the named agents up. Their work is kept under a ref.")] = False,
    ignored: Annotated[bool, Param("Delete ignored data too, such as a local database.")] = False,
    teardown: Annotated[bool, Param("Do not run the `teardown` command.", "--no-teardown")] = True,
    dry_run: Annotated[bool, Param("Only say what would be removed.")] = False,
) -> Cleaned:
    """Remove the worktrees and branches of agents whose work has landed, and say why others stay."""
    main = repo_of(plane).main
    if drop and not names:
        raise InvalidInput("--drop needs the agents' names", hint="`interlock status` lists them.")
    with plane.read() as tx:
        agents = {agent.name: agent for agent in AGENTS.scan(tx)}
    agents = {name: agent for name, agent in agents.items() if is_local(main, agent)}
    targets = {name: agent.target for name, agent in agents.items()}
    names = [_name_of(plane, agents, given) for given in names]
    worktrees = {str(tree.path): tree for tree in list_worktrees(main)}
    command = plane.settings.teardown if teardown else None
    cleaner = _Cleaner(plane, main, worktrees, targets, bool(names), drop, ignored, command, dry_run)
    results = [cleaner.clean(agents[name]) for name in dict.fromkeys(names or agents)]
    kept = [result for result in results if isinstance(result, Kept)]
    removed = [result for result in results if isinstance(result, Removed)]
    pruned = {} if names or dry_run else prune(plane, main)
    return Cleaned(removed, kept, dry_run, bool(names and kept), pruned)

"""Where an agent's files sit in history: what has landed, what was reverted, and what is borrowed.

All of it is read from git, so it follows whatever people do with git. Nothing here writes to the store.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial

import attrs

from interlock import Plane
from interlock.errors import WrongState
from interlock.store import Tx
from interlock_git.history import changed_paths, commits_made_in
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import merge_heads
from interlock_git.trees import Delta, commit_tree, entry_at
from interlock_merge.commits import common_base
from interlock_merge.trees import changes_between
from interlock_work.agents import AGENTS, LOANS, Agent, Landed, Loan, dependants
from interlock_work.content import Log, file_has, first_with_change, has_change
from interlock_work.loans import landed_as_replaced
from interlock_work.reverts import UNDOS, Undo, reverted_by, undone_by
from interlock_work.tables import Ancestor, Bases, Graft

MOST_COMMITS = 200  # of an agent's latest, which are looked for on the target by content


@attrs.frozen
class _CacheKey:
    plane: Plane = attrs.field(eq=False)
    repo: Repo
    ours: tuple[str, ...]
    theirs: tuple[str, ...]
    grafts: tuple[Graft, ...]


def merge_base(plane: Plane, ours: Iterable[Ancestor], theirs: Iterable[Ancestor]) -> str:
    """The merge base of two histories. Where git finds several, it is their merge."""
    sides = [dict.fromkeys(side) for side in (ours, theirs)]
    one, other = (tuple(each for each in side if isinstance(each, str)) for side in sides)
    grafts = sorted({each for side in sides for each in side if not isinstance(each, str)})
    for few, many in ((one, other), (other, one)):
        if len(few) == 1 and few[0] in many:
            return few[0]
    key = _CacheKey(plane, repo_of(plane).main, one, other, tuple(grafts))
    if not key.repo.has_object(_merge_base(key)):  # no ref keeps a merge of several
        _merge_base.cache_clear()
    return _merge_base(key)


@lru_cache(maxsize=4096)
def _merge_base(key: _CacheKey) -> str:
    if found := common_base(key.plane, key.ours, key.theirs, key.grafts):
        return found
    hint = "Run `git fetch --unshallow`." if key.repo.shallow else "Start the work from the target."
    raise WrongState("this work shares no history with its target", hint=hint)


@lru_cache(maxsize=4096)
def _commits_since(repo: Repo, base: str, tip: str) -> frozenset[str]:
    return frozenset(repo.commits_since(base, tip) if base != tip else ())


def commits_beyond(repo: Repo, base: str, tips: Iterable[str]) -> frozenset[str]:
    """The commits that any of `tips` has, and `base` lacks."""
    return frozenset().union(*(_commits_since(repo.main, base, tip) for tip in tips))


def work_message(agent: Agent) -> str:
    return agent.task.strip() or "Save uncommitted work"


def lent_by(tx: Tx, name: str) -> list[str]:
    return [other.holds[name] for other in dependants(tx, name)]


def stored_inputs(tx: Tx, agent: Agent) -> tuple[str, ...]:
    """While these, HEAD and the target's tip stay the same, so do the agent's bases."""
    return (*agent.carried, *(each.after for each in agent.landings), *lent_by(tx, agent.name))


def find_bases(
    plane: Plane,
    agent: Agent,
    worktree: Repo | None,
    *,
    head: str,
    tree: str,
    tip: str,
    landings_of: Callable[[str], tuple[Sequence[Landed], bool]] = lambda name: ((), False),
) -> tuple[Bases, list[Landed]]:
    """The bases of the files in `tree`, and the landings that the agent's row does not have yet.

    `landings_of` gives the landings of a producer or dependant, and whether it has no work left.
    """
    with plane.read() as tx:
        inputs, undo = stored_inputs(tx, agent), UNDOS.get(tx, agent.name)
        lent = {other.name: other.holds[agent.name] for other in dependants(tx, agent.name)}
        loans = {loan.commit: loan for loan in (*(Loan(*h) for h in agent.holds.items()), *LOANS.scan(tx))}
    repo = repo_of(plane).main
    finder = _BasesFinder(plane, repo, agent, worktree, head, tree, tip, loans, landings_of, undo)
    return finder.bases(inputs, lent), finder.found


def with_merge_bases(plane: Plane, bases: Bases) -> Bases:
    base = merge_base(plane, bases.theirs, bases.ours)
    own_base = merge_base(plane, [*bases.theirs, *bases.holds.values()], bases.ours) if bases.holds else base
    return attrs.evolve(bases, merge_base=base, own_base=own_base)


def is_in_files(plane: Plane, agent: Agent, commit: str, head: str, tree: str) -> bool:
    """Whether the files still have a carried commit's changes. If not, a snapshot on it would undo them."""
    repo = repo_of(plane).main
    if not repo.has_object(commit) or not repo.merge_bases(head, commit):
        return False
    for path, change in changes_between(repo, merge_base(plane, [head], [commit]), commit).items():
        undoing = Delta(path, change.new, change.old)
        if f"{commit}:{path}" not in agent.undone and file_has(plane, entry_at(repo, tree, path), undoing):
            return False
    return True


@attrs.define(slots=False)
class _BasesFinder:
    plane: Plane
    repo: Repo
    agent: Agent
    worktree: Repo | None
    head: str
    tree: str
    tip: str
    loans: dict[str, Loan]  # everyone's, by commit
    landings_of: Callable[[str], tuple[Sequence[Landed], bool]]
    undo: Undo | None
    parents: list[str] = attrs.Factory(list)  # of the next snapshot
    known: list[Landed] = attrs.Factory(list)  # the recorded landings that the target still has
    found: list[Landed] = attrs.Factory(list)  # the landings that git shows, and the agent's row lacks

    def bases(self, inputs: tuple[str, ...], lent: Mapping[str, str]) -> Bases:
        plane, repo, agent = self.plane, self.repo, self.agent
        self.parents += [self.head, *(merge_heads(self.worktree) if self.worktree else ())]
        self.parents += [c for c in agent.carried if is_in_files(plane, agent, c, self.head, self.tree)]
        self.parents += self._rebased_loans()
        stored = [each for each in agent.landings if all(map(repo.has_object, (each.after, each.commit)))]
        self.known = [each for each in stored if self._is_on_target(each)]
        self._find_merged()
        holds = self._find_holds()
        self._find_copied_commits()
        self._find_lent(lent)
        reverts, last_revert = self._reverts()
        self._find_copied_files(reverts)
        # A target that is reset to before a landing has no commit that reverts it.
        lost = (each.after for each in stored if each not in self.known and not each.borrowed)
        if any(after in self._beyond_tip(*self.parents) and self._has_no_copy(after) for after in lost):
            last_revert = self.tip
        bases = Bases(
            self.head,
            self.tip,
            tuple(repo.independent(self.parents)),
            "",
            "",
            inputs,
            {name: commit for name, commit in holds.items() if self._has_no_copy(commit)},
            tuple(self._copied()),
            reverts,
            self._grafts(),
            last_revert,
        )
        return with_merge_bases(plane, bases)

    def _beyond_tip(self, *commits: str) -> frozenset[str]:
        return commits_beyond(self.repo, self.tip, commits)

    def _copied(self) -> list[str]:
        return [each.after for each in (*self.known, *self.found) if each.copied]

    def _has_no_copy(self, commit: str) -> bool:
        return commit not in self._beyond_tip(*self._copied())

    def _has_landed(self, commit: str) -> bool:
        return self.repo.has_object(commit) and not (self._beyond_tip(commit) and self._has_no_copy(commit))

    def _grafts(self) -> tuple[Graft, ...]:
        """For the newest copied commits, and the newest whose copies the branch has. They cover the rest."""
        copies = {each.after: each.commit for each in (*self.known, *self.found) if each.copied}
        merged = [commit for commit, copy in copies.items() if self.repo.is_ancestor(copy, self._git_base)]
        wanted = dict.fromkeys([*self.repo.independent(merged), *self.repo.independent(list(copies))])
        return tuple((commit, copies[commit]) for commit in wanted)

    def _base_of(self, *commits: str) -> str:
        return merge_base(self.plane, [self.tip, *self._copied(), *self._grafts()], commits)

    @cached_property
    def _git_base(self) -> str:
        """Git's own merge base with the target."""
        return merge_base(self.plane, [self.tip], self.parents)

    @cached_property
    def _log(self) -> Log:
        return changed_paths(self.repo, self._git_base, self.tip)

    @cached_property
    def _changed_on_target(self) -> frozenset[str]:
        return frozenset().union(*(paths for _, paths in self._log))

    @cached_property
    def _made_here(self) -> dict[str, str | None]:
        return commits_made_in(self.worktree) if self.worktree else {}

    def _log_from(self, commit: str) -> Log:
        return self._log[next((at for at, (each, _) in enumerate(self._log) if each == commit), 0) :]

    def _rebased_loans(self) -> list[str]:
        """`git rebase` copies a borrowed commit. The copy is still the producer's work."""
        not_in_branch = (c for c in self.agent.holds.values() if c not in self._beyond_tip(*self.parents))
        unlanded = [c for c in not_in_branch if self.repo.has_object(c) and self._beyond_tip(c)]
        bases = {commit: merge_base(self.plane, [self.head], [commit]) for commit in unlanded}
        own = self._beyond_tip(self.head) if bases else ()
        return [c for c, base in bases.items() if any(has_change(self.plane, each, base, c) for each in own)]

    def _first_descendant(self, commit: str) -> str:
        """The target's commit that merged `commit`, or `commit` itself after a fast-forward."""
        commits = [each for each, _ in self._log]
        first = bisect_left(commits, True, key=lambda each: self.repo.is_ancestor(commit, each))
        by_merge = commits[first:] and commit not in (commits[first], self.repo.parents(commits[first])[0])
        return commits[first] if by_merge else commit

    def _find_merged(self) -> None:
        """Commits of the agent's that somebody merged with git."""
        recorded = {self.agent.base, *(each.after for each in self.known)}
        before = after = self._git_base
        if any(each.copied and self.repo.is_ancestor(after, each.after) for each in self.known):
            return  # a rebase kept the first commits of that landing as they were
        while before not in recorded and before in self._made_here and (parents := self.repo.parents(before)):
            before = parents[-1]  # of a merge, what was merged in
            if parents[1:]:
                break
        if before != after:
            self.found.append(Landed(before, after, self._first_descendant(after)))

    def _note_if_landed(self, commit: str, *, borrowed: bool = False) -> bool:
        """Note the commit as landed if the target has, or ever had, all that it changes."""
        if not self._has_no_copy(commit):
            return True
        if not self._may_have_landed(commit):
            return False
        before = self._base_of(commit)
        if landed_in := self._first_commit_with(before, commit):
            self.found.append(Landed(before, commit, landed_in, copied=True, borrowed=borrowed))
        return bool(landed_in)

    def _first_commit_with(self, before: str, after: str) -> str | None:
        # The search starts at the previous landing: if this change undoes that, any older commit would match.
        commits, landings = {commit for commit, _ in self._log}, (*self.known, *self.found)
        earlier = (each for each in reversed(landings) if each.commit in commits)
        last = next((each.commit for each in earlier if self.repo.is_ancestor(each.after, before)), "")
        log = self._log_from(last)
        position = first_with_change(self.plane, log, before, after)
        return None if position is None else log[position][0]

    def _find_holds(self) -> dict[str, str]:
        """By producer, the newest of its snapshots in the agent's history, unless that has landed."""
        replaced = {loan.replaces for loan in self.loans.values()}
        borrowed = sorted(
            self._beyond_tip(*self.parents) & self.loans.keys(),
            key=lambda commit: (commit not in replaced, len(self._beyond_tip(commit)), commit),
        )
        borrowed = [commit for commit in borrowed if self.loans[commit].producer != self.agent.name]
        for commit in borrowed:
            self._note_if_landed(commit, borrowed=True)
        done = landed_as_replaced(self.loans.values() if borrowed else (), self._has_landed)
        holds = {self.loans[c].producer: c for c in borrowed if self._has_no_copy(c) and c not in done}
        for producer, commit in holds.items():
            if self._has_no_copy(commit):
                self._follow_producer(producer, commit)
        return holds

    def _follow_producer(self, name: str, borrowed: str) -> None:
        """Some of the producer's commits may have been squashed, or all its work after further changes."""
        with self.plane.read() as tx:
            producer = AGENTS.get(tx, name)
        landings, finished = self.landings_of(name) if self._may_have_landed(borrowed) else ((), False)
        for each in (*(producer.landings if producer else ()), *landings):
            in_loan = each.copied and each.after in self._beyond_tip(borrowed)
            if in_loan and self._has_no_copy(each.after) and self._is_on_target(each):
                self.found.append(attrs.evolve(each, borrowed=True))
        if finished and landings and not self.repo.is_ancestor(landings[-1].after, borrowed):
            # A third agent's loan that the producer has since backed out did not land with it.
            before = self._base_of(borrowed)
            inside = self._beyond_tip(borrowed) - self._beyond_tip(landings[-1].after, *self._copied())
            lenders = {self.loans[commit].producer for commit in inside & self.loans.keys()}
            if self._has_no_copy(borrowed) and lenders <= {name}:
                self.found.append(Landed(before, borrowed, landings[-1].commit, copied=True, borrowed=True))

    def _is_on_target(self, landed: Landed) -> bool:
        return self.repo.has_object(landed.commit) and not self._beyond_tip(landed.commit)

    def _may_have_landed(self, commit: str) -> bool:
        return not self._changed_on_target.isdisjoint(changes_between(self.repo, self._git_base, commit))

    def _find_lent(self, lent: Mapping[str, str]) -> None:
        """Make the agent's loans parents of its next snapshot, so that a merge sees what it undid since.

        Not if that would revert what the agent never meant to: another's commit that it has reset away, or a
        loan that it took back and that reached the target all the same, in a dependant's branch.
        """
        held = set(filter(self.repo.has_object, lent.values()))
        own = held | {commit for commit, loan in self.loans.items() if loan.producer == self.agent.name}
        if not own:
            return
        history = partial(commits_beyond, self.repo, self._git_base)
        recorded = {each.after for each in (*self.known, *self.found)}
        replaced = {loan.replaces for loan in self.loans.values()}
        not_its_work = self.loans.keys() - own | self._beyond_tip(*self._copied())
        loans = own & history([*self.parents, *held]) - recorded
        for commit in sorted(loans, key=lambda each: (len(history([each])), each)):
            added = history([commit]) - history(self.parents)
            if landed := self._has_no_copy(commit) and self._landing_of_loan(commit, lent):
                kept = added <= own and is_in_files(self.plane, self.agent, commit, self.head, self.tree)
                if kept or not added:
                    self.found.append(landed)
                    self.parents.append(commit)
                else:
                    not_its_work.add(commit)
            elif commit in held - replaced and added <= self._beyond_tip(commit) - not_its_work:
                self.parents.append(commit)

    def _landing_of_loan(self, commit: str, dependants: Iterable[str]) -> Landed | None:
        """A dependant may have changed the loan's lines, so its own landings count as well as the content."""
        if not self._may_have_landed(commit):
            return None
        if not self._beyond_tip(commit):
            return Landed(self._base_of(self.head), commit, self._first_descendant(commit))
        before = self._base_of(commit)
        landings = (each for name in dependants for each in self.landings_of(name)[0] if each.copied)
        copies = (e.commit for e in landings if commit in self._beyond_tip(e.after) and self._is_on_target(e))
        landed_in = next(copies, None) or self._first_commit_with(before, commit)
        return Landed(before, commit, landed_in, copied=True) if landed_in else None

    def _find_copied_commits(self) -> None:
        """Commits of the agent's whose content reached the target without them."""
        unlanded, first_parents, commit = self._beyond_tip(self.head), list[str](), self.head
        while commit in unlanded and len(first_parents) < MOST_COMMITS:
            first_parents.insert(0, commit)
            commit = next(iter(self.repo.parents(commit)), "")
        for commit in first_parents:
            amended, seen = self._made_here.get(commit), {commit}
            while amended and amended not in seen and self.repo.has_object(amended):
                if not self._beyond_tip(amended) or self._note_if_landed(amended):
                    self.parents.append(amended)  # so the amendment lands as a change to it
                    break
                seen.add(amended)
                amended = self._made_here.get(amended)
            if commit not in self.loans or self.loans[commit].producer == self.agent.name:
                self._note_if_landed(commit)

    def _find_copied_files(self, reverts: Sequence[str]) -> None:
        """Uncommitted changes that the target has all of, as after `git diff | git apply`."""
        if self.tree == self.repo.tree(self.head) or not self._log or reverts:
            return
        before = self._base_of(*self.parents)
        if landed_in := self._first_commit_with(before, self.tree):
            parents = self.repo.independent(self.parents)
            self.parents = [commit_tree(self.repo, self.tree, parents, work_message(self.agent))]
            self.found.append(Landed(before, self.parents[0], landed_in, copied=True))

    def _reverts(self) -> tuple[tuple[str, ...], str]:
        """The commits for `Bases.reverts`, and the target's commit that last reverted a landing."""
        reverts, last = [], ""
        for each in (*self.known, *self.found):
            if each.borrowed or not self.repo.has_object(each.before):
                continue
            undo = self.undo if self.undo and each in self.undo.landings else None
            undone = undo and undone_by(self.plane, undo, each, self.tip)
            if not (by := undone or reverted_by(self.plane, each, self._log_from(each.commit))):
                last = self._revert_in_branch(each) or last
                continue
            if not self._is_in_branch(each.after) or self._has_landed_again(each, by):
                continue
            changes = [(each.after, each.before), *([(undo.before, undo.after)] if undo and undone else ())]
            undone_here_too = any(has_change(self.plane, self.tree, *change) for change in changes)
            if not ((undone or undone_here_too) and self.repo.is_ancestor(by, self._git_base)):
                reverts.append(self._revert_of(each, undo if undone else None))
            last = last if undone_here_too else by
        return tuple(dict.fromkeys(reverts)), last

    def _revert_of(self, landed: Landed, undo: Undo | None) -> str:
        """An undo has settled what becomes of later work, which the branch may have by now."""
        repo, old, new = self.repo, landed.after, landed.before
        synced = undo.synced if undo and undo.synced and repo.has_object(undo.synced) else None
        if undo and self._is_in_branch(undo.before):
            old, new = undo.before, undo.after
        elif synced and self._is_in_branch(repo.parents(synced)[0]):
            return synced
        return commit_tree(repo, repo.tree(new), [old], "Revert", fixed=True)

    def _is_in_branch(self, commit: str) -> bool:
        return any(self.repo.is_ancestor(commit, parent) for parent in self.parents)

    def _has_landed_again(self, landed: Landed, revert: str) -> bool:
        """Whether a later landing brought reverted work back, perhaps with a fix to its own lines.

        `git merge` does not: it brings only the commits that were made since.
        """
        plane, repo = self.plane, self.repo
        return any(
            has_change(plane, each.commit, landed.before, each.after)
            or (repo.has_object(each.before) and repo.is_ancestor(revert, each.before))
            for each in (*self.known, *self.found)
            if not each.borrowed and each.commit != revert and repo.is_ancestor(revert, each.commit)
            if repo.is_ancestor(landed.after, each.after)
        )

    def _revert_in_branch(self, landed: Landed) -> str | None:
        """A revert that the branch has merged while the files kept the work, as they do in a sync."""
        kept = has_change(self.plane, self.tree, landed.before, landed.after)
        if kept and has_change(self.plane, self.tip, landed.after, landed.before):
            return reverted_by(self.plane, landed, changed_paths(self.repo, landed.commit, self.tip))
        return None

"""Taking a producer's work out of an agent's files, and out of its history.

A revert would not do. The producer's commits would reach the target with this agent's, so git would call
them merged, and the producer could never land.
"""

from collections.abc import Collection, Sequence
from functools import cache

from interlock.errors import WrongState
from interlock_git.history import commits_made_in, copy_commit
from interlock_git.repo import Repo
from interlock_git.trees import edit_tree, entry_at
from interlock_merge.checks import Conflict
from interlock_merge.commits import merge_commits
from interlock_work.agents import LOANS, Loan
from interlock_work.branch import merge_onto
from interlock_work.history import commits_beyond, merge_base
from interlock_work.loans import landed_as_replaced
from interlock_work.obstacle_kinds import UNMERGED
from interlock_work.work import Work


class Backout:
    def __init__(self, work: Work, worktree: Repo, producers: Collection[str], *, sign: bool) -> None:
        self.work, self.repo, self.producers, self.sign = work, work.repo, producers, sign
        with work.plane.read() as tx:
            loans = {loan.commit: loan for loan in LOANS.scan(tx) if self.repo.has_object(loan.commit)}
        self._landed = commits_beyond(self.repo, work.bases.tip, work.bases.copied)
        done = landed_as_replaced(loans.values(), lambda commit: not self._unlanded(commit))
        loans |= {commit: Loan("", commit) for commit in done & loans.keys()}  # nobody's, so they stay
        unlanded = (loan for loan in loans.values() if self._unlanded(loan.commit))
        self.loans = sorted(unlanded, key=lambda loan: (-len(self._unlanded(loan.commit)), loan.commit))
        self._successors = {loan.replaces: loan.commit for loan in self.loans if loan.replaces}
        self.replaced: dict[str, str] = {}  # by loan of this agent's, the same without that work
        self._going: set[str] = set()
        for loan in (loan for loan in self.loans if loan.producer in producers):
            others = [each.commit for each in self._within(loan.commit) if each.producer not in producers]
            self._going |= self._unlanded(loan.commit) - self._unlanded(*others)
        own = commits_made_in(worktree).keys() - {each.commit for each in self.loans}
        self._going -= {commit for commit in own if len(self.repo.parents(commit)) == 1}
        self._rewrite = cache(self._rewritten)

    def _unlanded(self, *commits: str) -> frozenset[str]:
        return commits_beyond(self.repo, self.work.bases.tip, commits) - self._landed

    def _within(self, commit: str) -> list[Loan]:
        """The loans in a commit's history, newest first."""
        return [loan for loan in self.loans if loan.commit in self._unlanded(commit)]

    def has_work(self, commit: str) -> bool:
        """Whether a commit has any of the work that is to go."""
        return not self._going.isdisjoint(self._unlanded(commit))

    def strip(self, commit: str) -> tuple[str, list[Conflict]]:
        """The commit's tree without that work."""
        work, bases, tree, conflicts = self.work, self.work.bases, commit, list[Conflict]()
        history = self._unlanded(commit)  # a loan and its successor make the same change, which goes once
        left = [each for each in self._within(commit) if self._successors.get(each.commit) not in history]
        while loan := next((loan for loan in left if loan.producer in self.producers), None):
            # Their snapshot may have one of ours, which has an earlier one of theirs: that goes next.
            inside = self._within(loan.commit)
            kept = [each.commit for each in inside if each.producer not in self.producers]
            rest = merge_base(work.plane, [loan.commit], [bases.tip, *bases.copied, *bases.grafts, *kept])
            names = (work.name, f"without {loan.producer}")
            merged = merge_commits(work.plane, tree, rest, names=names, base=loan.commit)
            conflicts += merged.conflicts
            tree, still = merged.marked_tree, self._within(rest)
            left = [each for each in left if each not in inside or each in still]
        return self.repo.tree(tree), conflicts

    def _rewritten(self, commit: str) -> Sequence[str]:
        """The commits that take this one's place. One of the producer's gives way to its parents."""
        repo = self.repo
        if not self.has_work(commit):
            return [commit]
        if commit in self._successors and commit not in self._going:
            kept = (each.commit for each in self._within(commit) if not self.has_work(each.commit))
            return [*self._rewrite(self._successors[commit]), *kept]
        parents = repo.independent([new for old in repo.parents(commit) for new in self._rewrite(old)])
        if commit in self._going:
            return parents
        tree, conflicts = self.strip(commit)
        is_lent = any(loan.commit == commit and loan.producer == self.work.name for loan in self.loans)
        if unmerged := [each.path for each in conflicts if each.kind in UNMERGED]:
            # Markers are never committed. The agent's version of such a file stays in its worktree.
            tree = edit_tree(repo, tree, {path: entry_at(repo, parents[0], path) for path in unmerged})
        if not is_lent and len(parents) == 1 and tree == repo.tree(parents[0]):
            return parents
        copy = copy_commit(repo, commit, tree, parents, sign=self.sign)
        if is_lent and not unmerged:
            self.replaced[commit] = copy
        return [copy]

    def rewrite(self, commit: str) -> Sequence[str]:
        for each in reversed(self.repo.commits_since(self.work.bases.tip, commit)):  # keeps the stack shallow
            self._rewrite(each)
        return self._rewrite(commit)

    def new_head(self, tree: str) -> str:
        """The agent's branch without that work. `tree` is its files."""
        head, *others = self.rewrite(self.work.bases.head)
        for other in others:
            head = merge_onto(
                self.work.plane, self.repo, head, other, "Merge borrowed work", fallback=tree, sign=self.sign
            )
        return head

    def relend(self, dependant: str, commit: str) -> str:
        """What takes the place of a snapshot of this agent's that a dependant has."""
        self.rewrite(commit)
        if commit not in self.replaced:
            name, producers = self.work.name, ", ".join(self.producers)
            hint = f"Have {dependant} run `interlock sync --without {name}` first."
            raise WrongState(
                f"{dependant} holds work of {name} that is built on that of {producers}", hint=hint
            )
        return self.replaced[commit]

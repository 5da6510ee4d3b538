"""Taking a producer's work out of a snapshot, and out of its history."""

from collections.abc import Collection, Mapping, Sequence

import attrs

from interlock.errors import WrongState
from interlock_agents.state.work import Work, producers, shared_base
from interlock_git.trees import commit_tree
from interlock_land.agents import LOANS, Loan, dependants
from interlock_merge.checks import Conflict
from interlock_merge.commits import merge_commits

# The other kinds are faults in code that did merge, and a sync is how an agent gets to mend them.
UNMERGED = ("text", "tree", "lockfile")


def forget_landed_loans(work: Work, names: Sequence[str]) -> None:
    """Of these agents' lent snapshots, those on the target can never be backed out."""
    with work.plane.read() as tx:
        loans = [loan for agent in producers(tx, names) for loan in LOANS.scan(tx, agent.name)]
    if not (here := [loan for loan in loans if work.repo.has_object(loan.commit)]):
        return
    landed = work.repo.merged_into(work.standing.tip, {loan.commit for loan in here})
    with work.plane.write() as tx:
        LOANS.delete(tx, *(loan for loan in here if loan.commit in landed))


@attrs.frozen
class Backout:
    work: Work
    gone: Collection[str]
    loans: Sequence[Loan]  # all unlanded snapshots that the agent may have in its history
    _held: dict[str, list[Loan]] = attrs.field(factory=dict, init=False)  # by commit, those in its history

    @classmethod
    def of(cls, work: Work, gone: Collection[str]) -> "Backout":
        repo, holds = work.repo, work.agent.holds
        with work.plane.read() as tx:
            loans = {loan for name in (work.name, *holds) for loan in LOANS.scan(tx, name)}
        recorded = {(loan.producer, loan.commit) for loan in loans}
        loans |= {Loan(*pair) for pair in holds.items() if pair not in recorded}
        here = (loan for loan in loans if repo.has_object(loan.commit))
        depths = {loan: len(repo.commits_since(work.standing.tip, loan.commit)) for loan in here}
        newest_first = sorted(filter(depths.get, depths), key=lambda loan: (-depths[loan], loan.commit))
        return cls(work, gone, newest_first)

    def _within(self, commit: str) -> list[Loan]:
        if commit not in self._held:
            history = set(self.work.repo.commits_since(self.work.standing.tip, commit))
            self._held[commit] = [loan for loan in self.loans if loan.commit in history]
        return self._held[commit]

    def _tainted(self, commit: str) -> bool:
        return any(loan.producer in self.gone for loan in self._within(commit))

    def built_on(self) -> list[str]:
        """The other producers whose work, as the agent holds it, stands on the work that is to go."""
        holds = self.work.agent.holds
        return sorted(name for name in holds if name not in self.gone and self._tainted(holds[name]))

    def strip(self, commit: str) -> tuple[str, list[Conflict]]:
        """The commit's tree without that work."""
        work, tree = self.work, commit
        conflicts: list[Conflict] = []
        left = self._within(commit)
        while loan := next((loan for loan in left if loan.producer in self.gone), None):
            inside = self._within(loan.commit)
            # In a ring their snapshot holds ours, which holds an earlier one of theirs: that goes next.
            going = {each.commit for each in inside if each.producer in self.gone}
            kept = [each.commit for each in inside if each.commit not in going]
            rest = shared_base(work.plane, work.repo, [loan.commit], [work.standing.tip, *kept])
            names = (work.name, f"without {loan.producer}")
            merged = merge_commits(work.plane, tree, rest, names=names, base=loan.commit)
            conflicts += merged.conflicts
            tree, still = merged.marked_tree, self._within(rest)
            left = [each for each in left if each not in inside or each in still]
        return work.repo.tree(tree), conflicts

    def rewritten_loans(self) -> tuple[dict[str, str], dict[str, str]]:
        """What each dependant holds of this agent, less that work; and what replaces each of its loans.

        Left in its history, the work would count as merged when this agent lands, and so never land itself.
        """
        work, repo = self.work, self.work.repo
        with work.plane.read() as tx:
            lent = {other.name: other.holds[work.name] for other in dependants(tx, work.name)}
        lent = {name: commit for name, commit in lent.items() if self._tainted(commit)}
        # Older loans too: they live on in others' snapshots, and their work is to stay this agent's there.
        own = {
            loan.commit for held in lent.values() for loan in self._within(held) if loan.producer == work.name
        }
        heirs = {loan.replaces: loan.commit for loan in self.loans if loan.replaces}
        made = {}
        for commit in dict.fromkeys(
            [*(n.commit for n in self.loans[::-1] if n.commit in own), *lent.values()]
        ):
            if not self._tainted(commit):
                continue
            tree, conflicts = self.strip(commit)
            if not any(conflict.kind in UNMERGED for conflict in conflicts):
                kept = [self._untainted(n.commit, heirs) for n in self._within(commit) if n.commit != commit]
                start = repo.merge_bases(commit, work.standing.tip, work.standing.head)
                parents = repo.independent([*start, *filter(None, kept)])
                heirs[commit] = made[commit] = commit_tree(repo, tree, parents, f"Work of {work.name}")
        if stuck := [name for name, commit in lent.items() if commit not in made]:
            message = f"{stuck[0]} holds work of {work.name} that is built on that of {', '.join(self.gone)}"
            raise WrongState(
                message, hint=f"Have {stuck[0]} run `interlock sync --without {work.name}` first."
            )
        return {name: made[commit] for name, commit in lent.items()}, made

    def _untainted(self, commit: str | None, heirs: Mapping[str, str]) -> str | None:
        """A loan or, if it stands on the work that is to go, what its producer has put in its place."""
        while commit and self._tainted(commit):
            commit = heirs.get(commit)
        return commit

"""Taking a producer's work out of a snapshot, and out of its history."""

from collections.abc import Collection, Sequence

import attrs

from interlock.errors import WrongState
from interlock_agents.state.work import Work, producers, shared_base
from interlock_git import quick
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
    if not (here := [loan for loan in loans if quick.has_object(work.repo, loan.commit)]):
        return
    unlanded = work.repo.text(
        "rev-list", *{loan.commit for loan in here}, f"^{work.standing.tip}", "--"
    ).split()
    with work.plane.write() as tx:
        LOANS.delete(tx, *(loan for loan in here if loan.commit not in unlanded))


@attrs.frozen
class Backout:
    work: Work
    gone: Collection[str]
    loans: Sequence[Loan]  # all unlanded snapshots that the agent may have in its history

    @classmethod
    def of(cls, work: Work, gone: Collection[str]) -> "Backout":
        repo, holds = work.repo, work.agent.holds
        with work.plane.read() as tx:
            loans = {loan for name in (work.name, *holds) for loan in LOANS.scan(tx, name)}
        loans |= {Loan(name, commit) for name, commit in holds.items()}
        here = (loan for loan in loans if quick.has_object(repo, loan.commit))
        depths = {loan: len(repo.commits_since(work.standing.tip, loan.commit)) for loan in here}
        newest_first = sorted(filter(depths.get, depths), key=lambda loan: (-depths[loan], loan.commit))
        return cls(work, gone, newest_first)

    def _within(self, commit: str) -> list[Loan]:
        history = set(self.work.repo.commits_since(self.work.standing.tip, commit))
        return [loan for loan in self.loans if loan.commit in history]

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

    def rewritten_loans(self) -> dict[str, str]:
        """What each dependant holds of this agent, less that work.

        Left in its history, the work would count as merged when this agent lands, and so never land itself.
        """
        work, repo = self.work, self.work.repo
        with work.plane.read() as tx:
            lent = {other.name: other.holds[work.name] for other in dependants(tx, work.name)}
        rewritten = {}
        for name, commit in ((name, commit) for name, commit in lent.items() if self._tainted(commit)):
            tree, conflicts = self.strip(commit)
            if any(conflict.kind in UNMERGED for conflict in conflicts):
                message = f"{name} holds work of {work.name} that is built on that of {', '.join(self.gone)}"
                raise WrongState(
                    message, hint=f"Have {name} run `interlock sync --without {work.name}` first."
                )
            kept = [loan.commit for loan in self._within(commit) if not self._tainted(loan.commit)]
            parents = repo.independent(
                [*repo.merge_bases(commit, work.standing.tip, work.standing.head), *kept]
            )
            rewritten[name] = commit_tree(repo, tree, parents, f"Work of {work.name}")
        return rewritten

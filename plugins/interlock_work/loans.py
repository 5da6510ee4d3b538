"""When a loan stops counting."""

from collections.abc import Callable, Iterable

from interlock import Plane
from interlock_git.repo import repo_of
from interlock_work.agents import LOANS, Loan, reachable


def landed_as_replaced(loans: Iterable[Loan], has_landed: Callable[[str], bool]) -> set[str]:
    """The loans that a back-out replaced with one that has landed. The producer's part of each has too."""
    replaces = {loan.commit: [loan.replaces] for loan in loans if loan.replaces}
    return {old for new in filter(has_landed, replaces) for old in reachable(replaces, replaces[new][0])}


def forget_merged_loans(plane: Plane, tip: str) -> None:
    """A merged replacement is kept while the loan that it replaced is, to show that this has landed too."""
    repo = repo_of(plane).main
    with plane.read() as tx:
        loans = [loan for loan in LOANS.scan(tx) if repo.has_object(loan.commit)]
    commits = {loan.commit for loan in loans}
    if merged := commits and repo.merged_into(tip, commits):
        unmerged = commits - merged
        with plane.write() as tx:
            LOANS.delete(tx, *(loan for loan in loans if unmerged.isdisjoint((loan.commit, loan.replaces))))

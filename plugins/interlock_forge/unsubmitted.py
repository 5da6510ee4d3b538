"""Other people's work or reverted work in a snapshot, which would be pushed unasked."""

import shlex
from collections.abc import Collection, Mapping

from interlock.wording import counted
from interlock_forge.parts import Part
from interlock_forge.requests import Requests
from interlock_land.job import Refusal, Result
from interlock_work.history import commits_beyond
from interlock_work.tables import Bases
from interlock_work.targets import tip_of


def unsubmitted_work(
    requests: Requests, part: Part, bases: Bases, stack: Mapping[str, Part], latest: Collection[str]
) -> Refusal | None:
    """`stack` has the parts that go with it, by worker. `latest` are those whose newest work is taken."""
    repo, target = requests.repo, requests.target
    if not part.is_new and bases.reverted_by not in ("", part.brings_back):
        reason = f"it would bring back its earlier work, which {bases.reverted_by[:7]} reverted"
        hint = f"If that is meant, run `{shlex.join(['interlock', 'pr', part.name])}`, or mark it ready."
        return Refusal(Result.REFUSED, reason, hint)
    if not (part.agent and part.is_new):
        return None
    for producer, loan in bases.holds.items():
        theirs = stack[producer].taken if producer in stack else None
        has_loan = theirs and (repo.is_ancestor(loan, theirs.commit) or repo.tree(loan) == theirs.tree)
        if not (has_loan or producer in latest):
            hint = f"Name {producer} too, or back that work out with `interlock sync --without {producer}`."
            return Refusal(Result.WAITING, f"it has work of {producer} that is in no pull request", hint)
    branches = [each.taken.commit for each in stack.values() if not each.agent]
    local, own, covered = (
        commits_beyond(repo, requests.tip, tips)
        for tips in ([tip_of(repo, target)], [part.taken.commit], [*bases.copied, *branches])
    )
    if unpushed := local & own - covered:
        commits = counted(len(unpushed), "commit")
        hint = f"Push {target} first. Or run `git branch BRANCH {target}`, and name BRANCH before it."
        reason = f"it builds on {commits} of {target} that {requests.remote.name} lacks"
        return Refusal(Result.REFUSED, reason, hint)
    return None

"""The commits of a request's branch. They form one line, so that a forge can merge them by any method."""

from collections.abc import Sequence

import attrs

from interlock_forge.testing import Tested
from interlock_git.committing import signs
from interlock_git.history import commits_in_order
from interlock_land.styles import Written, write_history
from interlock_work.replay import replay
from interlock_work.reviews import Build


def write_branch(
    tested: Tested, names: Sequence[str], start: str, old: Build | None, *, squash: bool, message: str | None
) -> list[Written]:
    """The named workers' commits on `start`, ending at the tested tree. The other workers are in `start`.

    They go on top of the `old` build if it has other people's commits, or only needs adding to.
    """
    job, workers, tree = tested.job, tested.result.workers, tested.steps[-1].tree
    repo, steps = job.repo, [each for each in tested.steps if each.intent_id in names]
    pushed = [each.snapshot_commit for each in tested.steps if each.intent_id not in names]
    before = {each.name: each.snapshot for each in old.workers} if old else {}
    if old and (old.shared or (old.start == start and _adds_to(tested, old, names, squash=squash))):
        # The commits of a worker whose snapshot is the same are all there.
        steps.sort(key=lambda each: before.get(each.intent_id) == each.snapshot_commit)
        is_all = all(before.get(each.intent_id) == each.snapshot_commit for each in steps)
        commits = [
            c for c in commits_in_order(repo, [old.head], [old.start, start]) if not repo.parents(c)[1:]
        ]
        start = (
            old.head
            if old.start == start
            else replay(job.plane, start, commits, tree, sign=signs(repo), last=is_all)
        )
        pushed += before.values()
        steps = [attrs.evolve(each, tree=tree) for each in steps]
    elif steps != list(tested.steps[-len(steps) :]):  # a lower request's work was merged after these
        steps = [attrs.evolve(each, tree=tree) for each in steps]
    own = {
        name: attrs.evolve(each, bases=attrs.evolve(each.bases, copied=(*each.bases.copied, *pushed)))
        for name, each in workers.items()
    }
    return write_history(job, steps, own, "squash" if squash else "rebase", message, start)


def _adds_to(tested: Tested, old: Build, names: Sequence[str], *, squash: bool) -> bool:
    """Whether the work only goes on from what was pushed. Reviewers can then see what is new."""
    repo, workers = tested.job.repo, tested.result.workers
    if [each.name for each in old.workers] != list(names[: len(old.workers)]):
        return False
    grown = all(repo.is_ancestor(each.snapshot, workers[each.name].snapshot.commit) for each in old.workers)
    return grown and (repo.tree(old.head) == tested.steps[-1].tree or not (squash or names[1:]))

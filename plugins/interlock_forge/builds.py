"""Writing a request's branch. Its commits form one line, so that a forge can merge them by any method."""

from collections.abc import Sequence

import attrs

from interlock_forge.description import summary_of, title_of
from interlock_forge.testing import Tested
from interlock_git.committing import signs
from interlock_git.history import commits_in_order
from interlock_git.remote import ContainsSecret, Remote
from interlock_git.trees import commit_tree
from interlock_land.job import Refusal, Result
from interlock_land.styles import Unwritable, Written, write_history
from interlock_secrets.masking import mask
from interlock_work.replay import replay
from interlock_work.reviews import Build, Review, Submitted


@attrs.frozen
class Builder:
    remote: Remote
    review: Review
    names: Sequence[str]  # its workers
    tested: Tested  # these and all below them
    lower: tuple[str, Build] | None  # the branch that it is stacked on
    squash: bool

    @property
    def start(self) -> str:
        return self.lower[1].head if self.lower else self.tested.job.tip

    def build(self) -> Build:
        """Raises Unwritable with the workers that cannot be pushed."""
        repo, review, tested, tip = self.remote.repo, self.review, self.tested, self.tested.job.tip
        base = self.lower[0] if self.lower else review.target
        if tested.tree == repo.tree(self.start):
            refusal = Refusal(Result.NOTHING_TO_LAND, f"it has no changes that {base} lacks")
            raise Unwritable({self.names[-1]: refusal})
        steps = {each.step.intent_id: each.step for each in self._write()}
        for name, step in steps.items():
            try:
                self.remote.check(step.commit, "this work", approved=True)
            except ContainsSecret as error:
                raise Unwritable({name: Refusal.of(error)}) from error
        workers = tuple(self._submitted(name, steps[name].snapshot_commit) for name in self.names)
        merged = [tip, *([self.lower[1].merge] if self.lower else []), *(each.snapshot for each in workers)]
        landings = [tested.landings[name] for name in self.names]
        return Build(
            workers,
            base,
            self.start,
            list(steps.values())[-1].commit,
            commit_tree(repo, tested.tree, repo.independent(merged), f"Merge {review.target}", fixed=True),
            title_of(review.message, workers),
            summary_of(review.target, tip, landings),
            str(landings[-1].tests),
            landings[-1].test_command,
            shared=bool(review.pushed and review.pushed.shared),
            message=review.message,
            history=review.history,
        )

    def _submitted(self, name: str, snapshot: str) -> Submitted:
        part, frozen = self.tested.parts[name], self.tested.result.workers[name]
        content, allow = self.tested.landings[name].content, tuple(sorted(map(str, frozen.allowed)))
        rest = (part.reviewed, part.reviewed_from, part.is_cleaned, frozen.bases.reverted_by)
        return Submitted(name, snapshot, frozen.base, mask(part.task), content, allow, *rest)

    def _write(self) -> list[Written]:
        tested, old, onto = self.tested, self._kept(), self.start
        steps = [each for each in tested.steps if each.intent_id in self.names]
        pushed = [each.snapshot_commit for each in tested.steps if each.intent_id not in self.names]
        # A step's own tree is of use only if it has all that `onto` has.
        if old or steps != list(tested.steps[-len(steps) :]):
            steps = [attrs.evolve(each, tree=tested.tree) for each in steps]
        if old:
            pushed += [each.snapshot for each in old.workers]
            steps.sort(key=lambda each: each.snapshot_commit in pushed)
            onto = self._moved(old, is_all=steps[0].snapshot_commit in pushed)
        workers = {
            name: attrs.evolve(each, bases=attrs.evolve(each.bases, copied=(*each.bases.copied, *pushed)))
            for name, each in tested.result.workers.items()
        }
        message = self.review.message
        return write_history(tested.job, steps, workers, "squash" if self.squash else "rebase", message, onto)

    def _kept(self) -> Build | None:
        """What was pushed, if it has other people's commits, or the work only goes on from it.

        New commits then go on top, and reviewers can see what is new.
        """
        repo, review, old = self.remote.repo, self.review, self.review.pushed
        if old is None or old.shared:
            return old
        restyled = old.history != review.history or (self.squash and old.message != review.message)
        if restyled or old.start != self.start or review.names != list(self.names):
            return None
        grown = all(repo.is_ancestor(x.snapshot, self.tested.parts[x.name].taken.commit) for x in old.workers)
        is_same = repo.tree(old.head) == self.tested.tree
        return old if grown and (is_same or not (self.squash or self.names[1:])) else None

    def _moved(self, old: Build, *, is_all: bool) -> str:
        """The commits that were pushed, on the present start."""
        repo, plane = self.remote.repo, self.remote.plane
        if old.start == self.start:
            return old.head
        commits = commits_in_order(repo, [old.head], [old.start, self.start, self.tested.job.tip])
        plain = [each for each in commits if not repo.parents(each)[1:]]
        return replay(plane, self.start, plain, self.tested.tree, sign=signs(repo), last=is_all)

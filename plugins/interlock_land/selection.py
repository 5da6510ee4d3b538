"""Testing a batch once and, if it fails, finding the culprits and keeping the rest."""

from bisect import bisect_left
from collections.abc import Sequence

import attrs

from interlock_git.process import listing
from interlock_land.bench import Bench, Status, Verdict
from interlock_land.composing import Composer
from interlock_land.job import Group, Job, Refusal, Result, waiting_for
from interlock_land.model import Step

OTHER_ORDERS = 3  # how many more ways to try a trial merge whose tests fail
_HINTS = {
    Status.FAILED: "Fix it in its worktree, then land it again.",
    Status.NOT_VERIFIED: "The command runs in a clean checkout: check it, `setup` and .worktreeinclude.",
    Status.SETUP_FAILED: "Check `setup` in .interlock.toml. It must succeed and change only ignored files.",
    Status.CHANGED_TREE: "Commit what the tests generate, or have git ignore it.",
}


@attrs.frozen
class Candidate:
    """The target with some work merged."""

    commit: str
    steps: tuple[Step, ...] = ()

    @property
    def names(self) -> list[str]:
        return [step.intent_id for step in self.steps]


# For each group in turn, the candidate that ends with it, or why its members are left out.
Folded = list[Candidate | dict[str, Refusal]]
Chain = list[tuple[int, Candidate]]  # the candidates among them, with their positions


def _chain(folded: Folded) -> Chain:
    return [(at, item) for at, item in enumerate(folded) if isinstance(item, Candidate)]


@attrs.define
class Selection:
    job: Job
    bench: Bench
    composer: Composer
    refusals: dict[str, Refusal]
    accepted: Candidate  # has passed, unless it has no steps
    batch: Candidate | None = None  # all that merged at first, whether or not it passed
    _second_chance: list[Group] = attrs.Factory(list)

    def verdict(self, candidate: Candidate) -> Verdict:
        label = " + ".join([self.job.target, *candidate.names])
        label += ", in another order" * any(step.order for step in candidate.steps)
        return self.bench.test(candidate.commit, self.job.tests, label)

    def choose(self, groups: Sequence[Group]) -> None:
        self._settle(groups)
        # Work that was blamed while the target itself was failing may pass now that it has been mended.
        if self.accepted.steps and self._second_chance:
            for group in self._second_chance:
                for work in group:
                    del self.refusals[work.name]
            self._settle(list(self._second_chance))

    def _settle(self, groups: Sequence[Group]) -> None:
        pending = list(groups)
        while pending:
            folded = self._fold(pending)
            chain = _chain(folded)
            self.batch = self.batch or (chain[-1][1] if chain else None)
            if not self.job.landing and len(chain) < len(pending):
                # A run is all or nothing, and its commands may need all of the work: no part is tested.
                for item in folded:
                    self.refusals |= item if isinstance(item, dict) else {}
                return
            if len(chain) > 1 and (verdict := self._unproven_anyway(chain[-1][1])):
                refusal = Refusal(
                    Result.NOT_VERIFIED,
                    verdict.reason,
                    _HINTS[verdict.status],
                    verdict.output,
                    tests=verdict.status,
                )
                for group, item in zip(pending, folded, strict=True):
                    self.refusals |= item if isinstance(item, dict) else {w.name: refusal for w in group}
                return
            folded, chain = self._reordered(pending, chain) or (folded, chain)
            bad = self._first_failing([candidate for _, candidate in chain])
            # What comes after a culprit is merged again without it, so its conflicts may yet go away.
            end = chain[bad][0] if bad < len(chain) else len(pending)
            for group, item in zip(pending[:end], folded, strict=False):
                if isinstance(item, Candidate):
                    self.accepted = item
                else:
                    self.refusals |= item
                    self._second_chance += [group] if self._waits_on_second_chance(group) else []
            if end < len(pending):
                self._blame(pending[end], chain[bad][1], alone=len(groups) == 1)
            pending = pending[end + 1 :]

    def _reordered(self, groups: Sequence[Group], chain: Chain) -> tuple[Folded, Chain] | None:
        """If the whole fails, the same work in another order of its trial merges that passes."""
        if not chain or self.verdict(whole := chain[-1][1]).good:
            return None
        for order in self._other_orders(whole):
            other = _chain(folded := self._fold(groups, order))
            if other and other[-1][1].names == whole.names and self.verdict(other[-1][1]).good:
                return folded, other
        return None

    def _other_orders(self, candidate: Candidate) -> range:
        offered = max(step.other_orders for step in candidate.steps[len(self.accepted.steps) :])
        return range(1, min(OTHER_ORDERS, offered) + 1)

    def _waits_on_second_chance(self, group: Group) -> bool:
        blamed = {work.name for each in self._second_chance for work in each}
        return any(work.needs & blamed for work in group)

    def _fold(self, groups: Sequence[Group], order: int = 0) -> Folded:
        folded: Folded = []
        current, out = self.accepted, dict(self.refusals)
        for group in groups:
            item = _left_out(group, out) or self._extend(current, group, order)
            folded.append(item)
            if isinstance(item, Candidate):
                current = item
            else:
                out |= item
        return folded

    def _extend(self, candidate: Candidate, group: Group, order: int) -> Candidate | dict[str, Refusal]:
        for work in group:
            step = self.composer.merge(candidate.commit, candidate.names, work, order)
            if isinstance(step, Refusal):
                return _left_out(group, {work.name: step})
            candidate = Candidate(step.commit, (*candidate.steps, step))
        return candidate

    def _first_failing(self, chain: Sequence[Candidate]) -> int:
        """The candidate before the one returned has passed, as a bisection ends between two tested points."""
        if not chain or self.verdict(chain[-1]).good:
            return len(chain)
        return bisect_left(chain, True, hi=len(chain) - 1, key=lambda each: not self.verdict(each).good)

    def _unproven_anyway(self, candidate: Candidate) -> Verdict | None:
        """The verdict, if there is no answer with or without the work: then nobody is the culprit."""
        verdict = self.verdict(candidate)
        unproven = verdict.status in (Status.NOT_VERIFIED, Status.SETUP_FAILED)
        return verdict if unproven and self.verdict(self.accepted).reason == verdict.reason else None

    def _blame(self, group: Group, candidate: Candidate, *, alone: bool) -> None:
        verdict = self.verdict(candidate)
        own = candidate.steps[len(self.accepted.steps) :]
        for order in self._other_orders(candidate):
            other = self._extend(self.accepted, group, order)
            if isinstance(other, Candidate) and self.verdict(other).good:
                self.accepted = other
                return
        reason, hint = verdict.reason, _HINTS[verdict.status]
        if self.accepted.steps:
            reason += f", on top of {listing(self.accepted.names)}"
        elif verdict.status is Status.FAILED and not self.verdict(self.accepted).good:
            reason += f"; it fails on {self.job.target} too"
            hint = f"Mend {self.job.target} first, or in this work."
            self._second_chance.append(group)
        elif not alone and verdict.status is not Status.FAILED:
            self._second_chance.append(group)
        if trials := [trial for step in own for trial in step.trials]:
            reason += f", after a trial merge of {listing(sorted({trial.path for trial in trials}))}"
            hint = "Take the target in with `interlock sync`, make the tests pass, then land it again."
        result = (
            Result.FAILED if verdict.status in (Status.FAILED, Status.CHANGED_TREE) else Result.NOT_VERIFIED
        )
        paths, related = verdict.mutation_paths, tuple(self.accepted.names)
        refusal = Refusal(result, reason, hint, verdict.output, paths, related, verdict.status)
        self.refusals |= {work.name: refusal for work in group}


def _left_out(group: Group, out: dict[str, Refusal]) -> dict[str, Refusal]:
    """Why each member cannot land, if one of them, or one that they need, cannot."""
    missing = sorted(name for work in group for name in (work.name, *work.needs) if name in out)
    if not missing:
        return {}
    return {work.name: out.get(work.name) or waiting_for(missing[0], "did not pass") for work in group}

"""Testing a batch once and, if it fails, finding the culprits and keeping the rest."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import attrs

from interlock.wording import listing
from interlock_land.bench import Bench, Status, Verdict
from interlock_land.composing import Composer
from interlock_land.job import Group, Job, Refusal, Result, waiting_for
from interlock_land.model import Step

OTHER_ORDERS = 3  # how many more ways to try a trial merge whose tests fail
MAX_LEFT_OUT_IN_TURN = 8  # with more failing workers than this, they are not tried together without each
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
    _blamed_on: dict[str, Candidate] = attrs.Factory(dict)  # by worker, what it last failed on top of
    _target_fails: bool = False

    def verdict(self, candidate: Candidate) -> Verdict:
        label = " + ".join([self.job.target, *candidate.names])
        label += ", in another order" * any(step.order for step in candidate.steps)
        return self.bench.test(candidate.commit, self.job.tests, label)

    def choose(self, groups: Sequence[Group]) -> None:
        folded = self._fold(groups)
        chain = _chain(folded)
        self.batch = chain[-1][1] if chain else None
        if not self.job.landing and len(chain) < len(groups):
            # A run is all or nothing, and its commands may need all of the work: no part is tested.
            self._refuse_unmerged(folded)
        elif len(chain) > 1 and (verdict := self._unproven_anyway(chain[-1][1])):
            self._refuse_unmerged(folded)
            self._refuse_all(chain[-1][1], verdict.reason)
        else:
            self._settle(groups)
            while self._appeal(groups):
                pass
            if not self.job.landing and len(chain) > 1 and self._target_fails and not self.accepted.steps:
                why = f"it fails on {self.job.target} and on each part that was tried, so no culprit is known"
                self._refuse_all(chain[-1][1], f"{self.verdict(chain[-1][1]).reason} on all the work; {why}")

    def _refuse_unmerged(self, folded: Folded) -> None:
        for item in folded:
            self.refusals |= item if isinstance(item, dict) else {}

    def _refuse_all(self, candidate: Candidate, reason: str) -> None:
        refusal = attrs.evolve(_refusal(self.verdict(candidate)), reason=reason, singled_out=False)
        self.refusals |= dict.fromkeys(candidate.names, refusal)

    def _appeal(self, groups: Sequence[Group]) -> bool:
        """Work may have failed only for want of other work. Says whether any more was accepted."""
        before, suspects = self.accepted, self._suspects(groups)
        names = [work.name for group in suspects for work in group]
        earlier = {name: self.refusals.pop(name) for name in names}
        if any(self._blamed_on.get(name, before) != before for name in names):
            self._settle(suspects)
        if self.accepted == before and len(suspects) <= MAX_LEFT_OUT_IN_TURN:
            self._accept_all_but_one(suspects)
        for name, refusal in earlier.items():
            if name in self.accepted.names:
                self.refusals.pop(name, None)
            elif name not in self.refusals or (refusal.tested and not self.refusals[name].tested):
                self.refusals[name] = refusal
        return self.accepted != before

    def _suspects(self, groups: Sequence[Group]) -> list[Group]:
        """Those that tests failed on, and those that wait for them."""
        found: list[Group] = []
        names: set[str] = set()
        for group in groups:
            if refusal := self.refusals.get(group[0].name):
                waits = all(self.refusals[work.name].result is Result.WAITING for work in group)
                needs = {name for work in group for name in work.needs} - {work.name for work in group}
                if refusal.tested or (waits and needs and needs <= {*names, *self.accepted.names}):
                    found.append(group)
                    names.update(work.name for work in group)
        return found

    def _accept_all_but_one(self, suspects: Sequence[Group]) -> None:
        names = {work.name for group in suspects for work in group}
        others = {name: refusal for name, refusal in self.refusals.items() if name not in names}
        for group in reversed(suspects):
            without = {work.name: Refusal(Result.FAILED, "") for work in group}
            chain = _chain(self._fold(suspects, out=others | without))
            if len(chain) > 1 and self.verdict(chain[-1][1]).good:
                self.accepted = chain[-1][1]
                return

    def _settle(self, groups: Sequence[Group]) -> None:
        pending = list(groups)
        while pending:
            folded = self._fold(pending)
            chain = _chain(folded)
            folded, chain = self._reordered(pending, chain) or (folded, chain)
            bad = self._first_failing([candidate for _, candidate in chain])
            # What comes after a culprit is merged again without it, so its conflicts may yet go away.
            end = chain[bad][0] if bad < len(chain) else len(pending)
            for item in folded[:end]:
                if isinstance(item, Candidate):
                    self.accepted = item
                else:
                    self.refusals |= item
            if end < len(pending):
                self._blame(pending[end], chain[bad][1])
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

    def _fold(
        self, groups: Sequence[Group], order: int = 0, out: Mapping[str, Refusal] | None = None
    ) -> Folded:
        folded: Folded = []
        current, out = self.accepted, dict(self.refusals if out is None else out)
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
        # On a failing target nearly every part fails, so a bisection would only arrive at the first.
        if self._target_fails and not self.accepted.steps and not self.verdict(chain[0]).good:
            return 0
        return bisect_left(chain, True, hi=len(chain) - 1, key=lambda each: not self.verdict(each).good)

    def _unproven_anyway(self, candidate: Candidate) -> Verdict | None:
        """The verdict, if there is no answer with or without the work: then nobody is the culprit."""
        verdict = self.verdict(candidate)
        unproven = verdict.status in (Status.NOT_VERIFIED, Status.SETUP_FAILED)
        return verdict if unproven and self.verdict(self.accepted).reason == verdict.reason else None

    def _blame(self, group: Group, candidate: Candidate) -> None:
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
            self._target_fails = True
        if trials := [trial for step in own for trial in step.trials]:
            reason += f", after a trial merge of {listing(sorted({trial.path for trial in trials}))}"
            hint = "Take the target in with `interlock sync`, make the tests pass, then land it again."
        refusal = attrs.evolve(
            _refusal(verdict), reason=reason, hint=hint, related=tuple(self.accepted.names)
        )
        self.refusals |= {work.name: refusal for work in group}
        self._blamed_on |= {work.name: self.accepted for work in group}


def _refusal(verdict: Verdict) -> Refusal:
    status = verdict.status
    result = Result.FAILED if status in (Status.FAILED, Status.CHANGED_TREE) else Result.NOT_VERIFIED
    return Refusal(
        result, verdict.reason, _HINTS[status], verdict.output, verdict.mutation_paths, tests=status
    )


def _left_out(group: Group, out: dict[str, Refusal]) -> dict[str, Refusal]:
    """Why each member cannot land, if one of them, or one that they need, cannot."""
    missing = sorted(name for work in group for name in (work.name, *work.needs) if name in out)
    if not missing:
        return {}
    return {work.name: out.get(work.name) or waiting_for(missing[0], "did not pass") for work in group}

"""Testing a batch once and, if it fails, finding the culprits and keeping the rest."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import attrs

from interlock.wording import listing
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Group, Job, Refusal, Result, needs_approval, waiting_for
from interlock_land.merge import Merger
from interlock_land.reasons import Question, Reason
from interlock_land.test_runs import Status, TestResult
from interlock_land.vouching.variants import Variants
from interlock_land.vouching.weaker_tests import weaker_tests

OTHER_ORDERS = 3  # how many more ways to try a trial merge whose tests fail
MAX_LEFT_OUT_IN_TURN = 8  # up to this many failed groups are retested without each in turn
_HINTS = {
    Status.FAILED: "Fix it in its worktree, then land it again.",
    Status.NOT_VERIFIED: "The command runs in a clean checkout: check it, `setup` and .worktreeinclude.",
    Status.SETUP_FAILED: "Check `setup` in .interlock.toml. It must succeed and change only ignored files.",
    Status.CHANGED_TREE: "Commit what the tests generate, or have git ignore it.",
}


@attrs.frozen
class Candidate:
    """The target with some workers merged."""

    commit: str
    steps: tuple[Step, ...] = ()

    @property
    def names(self) -> list[str]:
        return [step.intent_id for step in self.steps]


# The result of merging groups one after another: for each, the candidate so far or why it is left out.
Merges = list[Candidate | dict[str, Refusal]]
Chain = list[tuple[int, Candidate]]  # the candidates in `Merges`, with their indexes


def _chain(merges: Merges) -> Chain:
    return [(at, item) for at, item in enumerate(merges) if isinstance(item, Candidate)]


@attrs.define
class CulpritSearch:
    """Accepts workers whose merge passes the tests, and adds the others to `refusals`."""

    job: Job
    merger: Merger
    refusals: dict[str, Refusal]
    accepted: Candidate = attrs.field(init=False)  # has passed, unless it has no steps
    merged: Candidate = attrs.field(init=False)  # every worker that merged at first, passing or not
    _failed_on: dict[str, Candidate] = attrs.Factory(dict)  # by worker, what it last failed on top of
    _target_fails: bool = False

    def __attrs_post_init__(self) -> None:
        self.accepted = self.merged = Candidate(self.job.tip)

    def test(self, candidate: Candidate) -> TestResult:
        label = " + ".join([self.job.target, *candidate.names])
        label += ", in another order" if any(step.order for step in candidate.steps) else ""
        return self.merger.checkout.test(candidate.commit, self.job.tests, label)

    def accept_what_passes(self, groups: Sequence[Group]) -> None:
        """A worker whose passing needs a person's approval is left out, and the search starts over."""
        settled = dict(self.refusals)
        self._search(groups)
        while asking := self._first_to_need_approval(groups):
            # Whatever failed or conflicted on top of that worker may do better without it.
            settled |= asking
            self.refusals.clear()
            self.refusals |= settled
            self.accepted, self._failed_on = Candidate(self.job.tip), {}
            self._search(groups)

    def _first_to_need_approval(self, groups: Sequence[Group]) -> dict[str, Refusal]:
        workers = {worker.name: worker for group in groups for worker in group}
        for at, step in enumerate(self.accepted.steps if self.job.tests.commands else ()):
            if questions := self._questions(workers[step.intent_id], step, self.accepted.steps[:at]):
                return {step.intent_id: needs_approval(questions)}
        return {}

    def _questions(self, worker: FrozenWorker, step: Step, earlier: Sequence[Step]) -> list[Question]:
        variants, found = Variants(self.job, self.merger.checkout, self.accepted.commit), []
        onto = earlier[-1].commit if earlier else self.job.tip
        if Reason.WEAKER_TESTS not in worker.allowed:
            found.append(weaker_tests(variants, onto, step.commit, worker.name))
        if step.trials and Reason.UNTESTED_MERGE not in worker.allowed:
            from interlock_land.vouching.untested_merge import TrialMerge  # slow to load

            names = {each.commit: each.intent_id for each in earlier}
            found.append(TrialMerge(variants, step, self.merger.base(onto, worker), onto, names).question())
        return [each for each in found if each]

    def _search(self, groups: Sequence[Group]) -> None:
        merges = self._merge_all(groups)
        if len(_chain(merges)) > 1 and (result := self._never_verified(self.merged)):
            self._refuse_unmerged(merges)
            self._refuse_all(self.merged, result.reason)
        else:
            self._bisect(groups)
            while self._retry_failed(groups):
                pass

    def require_all(self, groups: Sequence[Group]) -> None:
        """The tests may need every worker, so nothing is tested unless all of them merge."""
        merges = self._merge_all(groups)
        if len(_chain(merges)) < len(groups):
            self._refuse_unmerged(merges)
            return
        self.accept_what_passes(groups)
        if len(groups) > 1 and self._target_fails and not self.accepted.steps:
            why = f"it fails on {self.job.target} and on each part that was tried, so no culprit is known"
            self._refuse_all(self.merged, f"{self.test(self.merged).reason} on all the work; {why}")

    def _merge_all(self, groups: Sequence[Group]) -> Merges:
        merges = self._merge_in_turn(groups)
        if chain := _chain(merges):
            self.merged = chain[-1][1]
        return merges

    def _refuse_unmerged(self, merges: Merges) -> None:
        for item in merges:
            self.refusals |= item if isinstance(item, dict) else {}

    def _refuse_all(self, candidate: Candidate, reason: str) -> None:
        refusal = attrs.evolve(_refusal(self.test(candidate)), reason=reason, is_culprit=False)
        self.refusals |= dict.fromkeys(candidate.names, refusal)

    def _retry_failed(self, groups: Sequence[Group]) -> bool:
        """Whether a second try accepts more. If ann calls what bob adds, she fails until bob is merged."""
        before, failed = self.accepted, self._failed_groups(groups)
        names = [worker.name for group in failed for worker in group]
        earlier = {name: self.refusals.pop(name) for name in names}
        if any(self._failed_on.get(name, before) != before for name in names):
            self._bisect(failed)
        if self.accepted == before and len(failed) <= MAX_LEFT_OUT_IN_TURN:
            self._accept_all_but_one(failed)
        for name, refusal in earlier.items():
            if name in self.accepted.names:
                self.refusals.pop(name, None)
            elif name not in self.refusals or (refusal.tested and not self.refusals[name].tested):
                self.refusals[name] = refusal
        return self.accepted != before

    def _failed_groups(self, groups: Sequence[Group]) -> list[Group]:
        """The groups that failed the tests, and the groups that wait only for those."""
        found: list[Group] = []
        names: set[str] = set()
        for group in groups:
            if refusal := self.refusals.get(group[0].name):
                waits = all(self.refusals[worker.name].result is Result.WAITING for worker in group)
                needs = {name for worker in group for name in worker.needs} - {
                    worker.name for worker in group
                }
                if refusal.tested or (waits and needs and needs <= {*names, *self.accepted.names}):
                    found.append(group)
                    names.update(worker.name for worker in group)
        return found

    def _accept_all_but_one(self, failed: Sequence[Group]) -> None:
        names = {worker.name for group in failed for worker in group}
        others = {name: refusal for name, refusal in self.refusals.items() if name not in names}
        for group in reversed(failed):
            without = {worker.name: Refusal(Result.FAILED, "") for worker in group}
            chain = _chain(self._merge_in_turn(failed, refused=others | without))
            if len(chain) > 1 and self.test(chain[-1][1]).ok:
                self.accepted = chain[-1][1]
                return

    def _bisect(self, groups: Sequence[Group]) -> None:
        """Accept the groups before the first that fails, refuse that one, and repeat with the rest."""
        pending = list(groups)
        while pending:
            merges = self._merge_in_turn(pending)
            chain = _chain(merges)
            merges, chain = self._reordered(pending, chain) or (merges, chain)
            bad = self._first_failing([candidate for _, candidate in chain])
            # What comes after a culprit is merged again without it, so its conflicts may yet go away.
            end = chain[bad][0] if bad < len(chain) else len(pending)
            for item in merges[:end]:
                if isinstance(item, Candidate):
                    self.accepted = item
                else:
                    self.refusals |= item
            if end < len(pending):
                self._refuse_culprit(pending[end], chain[bad][1])
            pending = pending[end + 1 :]

    def _reordered(self, groups: Sequence[Group], chain: Chain) -> tuple[Merges, Chain] | None:
        """If the groups fail together, another order of their trial merges that passes."""
        if not chain or self.test(whole := chain[-1][1]).ok:
            return None
        for order in self._other_orders(whole):
            other = _chain(merges := self._merge_in_turn(groups, order))
            if other and other[-1][1].names == whole.names and self.test(other[-1][1]).ok:
                return merges, other
        return None

    def _other_orders(self, candidate: Candidate) -> range:
        offered = max(step.other_orders for step in candidate.steps[len(self.accepted.steps) :])
        return range(1, min(OTHER_ORDERS, offered) + 1)

    def _merge_in_turn(
        self, groups: Sequence[Group], order: int = 0, refused: Mapping[str, Refusal] | None = None
    ) -> Merges:
        merges: Merges = []
        current, refused = self.accepted, dict(self.refusals if refused is None else refused)
        for group in groups:
            item = _left_out(group, refused) or self._merge_group(current, group, order)
            merges.append(item)
            if isinstance(item, Candidate):
                current = item
            else:
                refused |= item
        return merges

    def _merge_group(self, candidate: Candidate, group: Group, order: int) -> Candidate | dict[str, Refusal]:
        for worker in group:
            step = self.merger.merge(candidate.commit, candidate.names, worker, order)
            if isinstance(step, Refusal):
                return _left_out(group, {worker.name: step})
            candidate = Candidate(step.commit, (*candidate.steps, step))
        return candidate

    def _first_failing(self, chain: Sequence[Candidate]) -> int:
        """An index, or `len(chain)` if all pass. The candidate before it was tested, and passed."""
        if not chain or self.test(chain[-1]).ok:
            return len(chain)
        # On a failing target nearly every part fails, so a bisection would only arrive at the first.
        if self._target_fails and not self.accepted.steps and not self.test(chain[0]).ok:
            return 0
        return bisect_left(chain, True, hi=len(chain) - 1, key=lambda each: not self.test(each).ok)

    def _never_verified(self, candidate: Candidate) -> TestResult | None:
        """The result, if the tests cannot run on the target either. Then no worker is the culprit."""
        result = self.test(candidate)
        unverified = result.status in (Status.NOT_VERIFIED, Status.SETUP_FAILED)
        return result if unverified and self.test(self.accepted).reason == result.reason else None

    def _refuse_culprit(self, group: Group, candidate: Candidate) -> None:
        """Refuse the group that made `candidate` fail, unless another order of its trial merges passes."""
        result = self.test(candidate)
        own = candidate.steps[len(self.accepted.steps) :]
        for order in self._other_orders(candidate):
            other = self._merge_group(self.accepted, group, order)
            if isinstance(other, Candidate) and self.test(other).ok:
                self.accepted = other
                return
        reason, hint = result.reason, _HINTS[result.status]
        if self.accepted.steps:
            reason += f", on top of {listing(self.accepted.names)}"
        elif result.status is Status.FAILED and not self.test(self.accepted).ok:
            reason += f"; it fails on {self.job.target} too"
            hint = f"Fix the tests on {self.job.target} first, or in this work."
            self._target_fails = True
        if trials := [trial for step in own for trial in step.trials]:
            reason += f", after a trial merge of {listing(sorted({trial.path for trial in trials}))}"
            hint = "Take the target in with `interlock sync`, make the tests pass, then land it again."
        refusal = attrs.evolve(_refusal(result), reason=reason, hint=hint, related=tuple(self.accepted.names))
        self.refusals |= {worker.name: refusal for worker in group}
        self._failed_on |= {worker.name: self.accepted for worker in group}


def _refusal(result: TestResult) -> Refusal:
    status = result.status
    kind = Result.FAILED if status in (Status.FAILED, Status.CHANGED_TREE) else Result.NOT_VERIFIED
    return Refusal(kind, result.reason, _HINTS[status], result.output, result.mutation_paths, tests=status)


def _left_out(group: Group, refused: dict[str, Refusal]) -> dict[str, Refusal]:
    """A refusal for each member, if any member or any of their producers is refused."""
    missing = sorted(name for worker in group for name in (worker.name, *worker.needs) if name in refused)
    if not missing:
        return {}
    why = "needs approval" if refused[missing[0]].result is Result.NEEDS_APPROVAL else "did not pass"
    return {worker.name: refused.get(worker.name) or waiting_for(missing[0], why) for worker in group}

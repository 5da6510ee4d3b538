"""Testing a batch once and, if it fails, finding the culprits and keeping the rest."""

from collections.abc import Sequence

import attrs

from interlock_land.blame import Culprit, fails_as, refusal_for, target_fails
from interlock_land.candidates import Candidate, Chain, Merges, chain_of, merge_group, merge_in_turn
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Group, Job, Refusal, Result, needs_approval
from interlock_land.merge import Merger
from interlock_land.probes import Probes
from interlock_land.reasons import Question, Reason
from interlock_land.test_results import Status, TestResult
from interlock_land.vouching.variants import Variants
from interlock_land.vouching.weaker_tests import weaker_tests
from interlock_merge.trees import changes_between

OTHER_ORDERS = 3  # how many more ways to try a trial merge whose tests fail
MAX_LEFT_OUT_IN_TURN = 8  # up to this many failed groups are retested without each in turn


@attrs.define
class CulpritSearch:
    """Accepts workers whose merge passes the tests, and adds the others to `refusals`."""

    job: Job
    merger: Merger
    refusals: dict[str, Refusal]
    accepted: Candidate = attrs.field(init=False)  # has passed, unless it has no steps
    merged: Candidate = attrs.field(init=False)  # every worker that merged at first, passing or not
    _probes: Probes = attrs.field(init=False)
    _failed_in: dict[str, Candidate] = attrs.Factory(dict)  # by worker, the candidate that it last made fail
    _target_fails: bool = False

    def __attrs_post_init__(self) -> None:
        self.accepted = self.merged = Candidate(self.job.tip)
        self._probes = Probes(self.merger.tester)

    def test(self, candidate: Candidate) -> TestResult:
        """Only the whole command gives a pass."""
        return self._probes.verdict(candidate)

    def accept_what_passes(self, groups: Sequence[Group]) -> None:
        """A worker whose passing needs a person's approval is left out, and the search starts over."""
        settled = dict(self.refusals)
        self._search(groups, settled)
        while asking := self._first_to_need_approval(groups):
            # Whatever failed or conflicted on top of that worker may do better without it.
            settled |= asking
            self._search(groups, settled)
        for culprit in self._culprits(groups):
            refusal = culprit.explained(self.refusals[culprit.group[0].name])
            self.refusals |= {worker.name: refusal for worker in culprit.group}

    def require_all(self, groups: Sequence[Group]) -> None:
        """The tests may need every worker, so nothing is tested unless all of them merge."""
        merges = self._merge_all(groups)
        if len(chain_of(merges)) < len(groups):
            self._refuse_unmerged(merges)
            return
        self.accept_what_passes(groups)
        if len(groups) > 1 and self._target_fails and not self.accepted.steps:
            why = f"it fails on {self.job.target} and on each part that was tried, so no culprit is known"
            refusal = refusal_for(result := self.test(self.merged))
            self._refuse_all(attrs.evolve(refusal, reason=f"{result.reason} on all the work; {why}"))

    def _first_to_need_approval(self, groups: Sequence[Group]) -> dict[str, Refusal]:
        workers = {worker.name: worker for group in groups for worker in group}
        variants = Variants(self.job, self.merger.tester, self.accepted.commit)
        for at, step in enumerate(self.accepted.steps if self.job.tests.commands else ()):
            if questions := self._questions(
                variants, workers[step.intent_id], step, self.accepted.steps[:at]
            ):
                return {step.intent_id: needs_approval(questions)}
        return {}

    def _questions(
        self, variants: Variants, worker: FrozenWorker, step: Step, earlier: Sequence[Step]
    ) -> list[Question]:
        found = []
        onto = earlier[-1].commit if earlier else self.job.tip
        if Reason.WEAKER_TESTS not in worker.allowed:
            found.append(weaker_tests(variants, onto, step.commit, worker.name))
        if step.trials and Reason.UNTESTED_MERGE not in worker.allowed:
            from interlock_land.vouching.untested_merge import TrialMerge  # slow to load

            names = {each.commit: each.intent_id for each in earlier}
            base = self.merger.base(onto, worker)
            found.append(TrialMerge(variants, step, base, onto, names, worker.bases.reverted_by).question())
        return [each for each in found if each]

    def _search(self, groups: Sequence[Group], settled: dict[str, Refusal]) -> None:
        """Search by probes until what they accept passes the whole command, and no culprit was a flake."""
        failed: Candidate | None = None
        while True:
            self.refusals.clear()
            self.refusals |= settled
            self.accepted, self._failed_in, self._target_fails = Candidate(self.job.tip), {}, False
            merges = self._merge_all(groups)
            if not failed and self.merged.steps:
                self._probe_ahead([each for _, each in chain_of(merges)])
                failed = self.merged
            if failed and not self.test(failed).ok:
                if len(chain_of(merges)) > 1 and (broken := self._broken_environment(self.merged)):
                    self._refuse_unmerged(merges)
                    return self._refuse_all(broken)
                self._probes.learn_from(failed)
            self._bisect(groups)
            while self._retry_failed(groups):
                pass
            if not all(culprit.is_confirmed() for culprit in self._culprits(groups)):
                continue
            if self.job.shortcuts.may_defer:
                self._defer_the_rest(groups, settled)
            if not self.accepted.steps or self.test(failed := self.accepted).ok:
                return None

    def _defer_the_rest(self, groups: Sequence[Group], settled: dict[str, Refusal]) -> None:
        """Only if each culprit fails alone. One that fails with ann's work is none if hers fails too."""
        culprits = self._culprits(groups)
        is_untested = self.accepted.steps and not self.merger.tester.known(
            self.accepted.commit, self.job.tests
        )
        if is_untested and culprits and not any(each.partners() for each in culprits):
            decided = {*settled, *(worker.name for each in culprits for worker in each.group)}
            deferred = Refusal(Result.DEFERRED, "it is yet to be tested without the work that failed")
            self.refusals |= {w.name: deferred for group in groups for w in group if w.name not in decided}
            self.accepted = Candidate(self.job.tip)

    def _culprits(self, groups: Sequence[Group]) -> list[Culprit]:
        return [
            Culprit(group, self._failed_in[group[0].name], self.merger, self._probes, groups)
            for group in groups
            if (refusal := self.refusals.get(group[0].name)) and group[0].name in self._failed_in
            if refusal.tested and refusal.is_culprit and not refusal.on_target
        ]

    def _broken_environment(self, candidate: Candidate) -> Refusal | None:
        """Why the tests gave no answer, if neither a worker nor the target is to blame."""
        result = self._probes.probe(candidate)
        if result.mend and candidate is self.merged and len(candidate.steps) > 1:
            return None  # a part of the batch may not need the code that was not loaded
        broken = result.broken_environment(lambda: self._probes.whole(self.accepted))
        return attrs.evolve(refusal_for(broken), is_culprit=False) if broken else None

    def _merge_all(self, groups: Sequence[Group]) -> Merges:
        merges = self._merge_in_turn(groups)
        self.merged = chain[-1][1] if (chain := chain_of(merges)) else self.merged
        return merges

    def _merge_in_turn(self, groups: Sequence[Group], order: int = 0) -> Merges:
        return merge_in_turn(self.merger, self.accepted, groups, self.refusals, order)

    def _refuse_unmerged(self, merges: Merges) -> None:
        for item in merges:
            self.refusals |= item if isinstance(item, dict) else {}

    def _refuse_all(self, refusal: Refusal) -> None:
        self.refusals |= dict.fromkeys(self.merged.names, attrs.evolve(refusal, is_culprit=False))

    def _passes(self, candidate: Candidate) -> bool:
        return self._probes.probe(candidate).ok

    def _retry_failed(self, groups: Sequence[Group]) -> bool:
        """Whether a second try accepts more. If ann calls what bob adds, she fails until bob is merged."""
        before, failed = self.accepted, self._failed_groups(groups)
        names = [worker.name for group in failed for worker in group]
        earlier = {name: (self.refusals.pop(name), self._failed_in.get(name)) for name in names}
        if any(each and not {*before.names} <= {*each.names} for _, each in earlier.values()):
            self._bisect(failed)
        if self.accepted == before and len(failed) <= MAX_LEFT_OUT_IN_TURN:
            self._accept_all_but_one(failed)
        for name, (refusal, _) in earlier.items():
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
                members = {worker.name for worker in group}
                waits = all(self.refusals[name].result is Result.WAITING for name in members)
                needs = {name for worker in group for name in worker.needs} - members
                failed = refusal.tested and refusal.is_culprit
                if failed or (waits and needs and needs <= {*names, *self.accepted.names}):
                    found.append(group)
                    names |= members
        return found

    def _accept_all_but_one(self, failed: Sequence[Group]) -> None:
        names = {worker.name for group in failed for worker in group}
        others = {name: refusal for name, refusal in self.refusals.items() if name not in names}
        for group in reversed(failed):
            without = {worker.name: Refusal(Result.FAILED, "") for worker in group}
            chain = chain_of(merge_in_turn(self.merger, self.accepted, failed, others | without))
            if len(chain) > 1 and self._passes(chain[-1][1]):
                self.accepted = chain[-1][1]
                return

    def _bisect(self, groups: Sequence[Group]) -> None:
        """Accept the groups before the first that fails, refuse that one, and repeat with the rest."""
        pending = list(groups)
        while pending:
            merges = self._merge_in_turn(pending)
            # The target is tested only when that is quick or on record, or once the very first group fails.
            is_quick = self._probes.is_narrow or self.merger.tester.known(self.job.tip, self.job.tests)
            if is_quick and self._refuse_if_target_fails(merges):
                return
            merges, chain = self._reordered(pending, chain_of(merges)) or (merges, chain_of(merges))
            bad = self._first_failing([candidate for _, candidate in chain])
            if bad == 0 and self._refuse_if_target_fails(merges):
                return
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

    def _refuse_if_target_fails(self, merges: Merges) -> bool:
        """Whether the target fails, and all the work together still fails in that way."""
        probes, target, chain = self._probes, self.accepted, chain_of(merges)
        if target.steps or not chain or not self.job.reruns:
            return False
        if self._passes(whole := chain[-1][1]) or self._broken_environment(whole):
            return False
        on_target = probes.probe(target, confirm=True, fresh=False)
        if on_target.status is not Status.FAILED or not fails_as(probes.probe(whole), on_target):
            return False
        known = self.merger.tester.known(whole.commit, self.job.tests)
        is_old = known is not None and known.run_id != self.job.run_id
        if (result := probes.probe(whole, confirm=is_old)).ok:
            return False
        self._refuse_unmerged(merges)
        refusal = attrs.evolve(target_fails(result, self.job.target), is_culprit=False)
        self.refusals |= dict.fromkeys(whole.names, refusal)
        return True

    def _reordered(self, groups: Sequence[Group], chain: Chain) -> tuple[Merges, Chain] | None:
        """If the groups fail together, another order of their trial merges that passes."""
        if not chain or self._passes(whole := chain[-1][1]):
            return None
        for order in self._other_orders(whole):
            other = chain_of(merges := self._merge_in_turn(groups, order))
            if other and other[-1][1].names == whole.names and self._passes(other[-1][1]):
                return merges, other
        return None

    def _other_orders(self, candidate: Candidate) -> range:
        offered = max(step.other_orders for step in candidate.steps[len(self.accepted.steps) :])
        return range(1, min(OTHER_ORDERS, offered) + 1)

    def _probe_ahead(self, chain: Sequence[Candidate]) -> list[int]:
        """Probe evenly spaced candidates at once, the last among them, and give their indexes."""
        count = min(self.job.jobs, len(chain))
        picked = [len(chain) * (count - at) // count - 1 for at in range(count)]
        if count > 1 and not (
            self.merger.tester.known(chain[-1].commit, self.job.tests) and self._passes(chain[-1])
        ):
            self._probes.probe_at_once([chain[at] for at in picked])
        return picked

    def _first_failing(self, chain: Sequence[Candidate]) -> int:
        """An index, or `len(chain)` if all pass. The candidate before it was probed, and passed."""
        if not chain or self._passes(chain[-1]):
            return len(chain)
        # On a failing target nearly every part fails, so a bisection would only arrive at the first.
        first = [0] if self._target_fails and not self.accepted.steps else self._suspects(chain)
        low, high = 0, len(chain) - 1
        while low < high:
            if not (asked := [at for at in first if low <= at < high]):
                parts = min(self.job.jobs + 1, high - low + 1)
                asked = [low + (high - low + 1) * at // parts - 1 for at in range(1, parts)]
                self._probes.probe_at_once([chain[at] for at in asked])
            for at in (at for at in asked if low <= at < high):
                low, high = (at + 1, high) if self._passes(chain[at]) else (low, at)
        return high

    def _suspects(self, chain: Sequence[Candidate]) -> list[int]:
        """The last group to change a file that a failure names, and the one before it."""
        failures = self._probes.probe(chain[-1]).failures
        named = "\n".join(f"{each.file}\n{each.message}" for each in failures)
        for at in reversed(range(len(chain) if failures else 0)):
            before = chain[at - 1] if at else self.accepted
            if any(path in named for path in changes_between(self.job.repo, before.commit, chain[at].commit)):
                return [at - 1, at]
        return []

    def _is_the_targets(self, result: TestResult) -> bool:
        """Whether the target alone has this failure. Nothing has been accepted yet."""
        target = self.accepted
        if result.status is Status.CHANGED_TREE and self.job.reruns:
            return {*result.mutation_paths} <= {*self._probes.whole(target).mutation_paths}
        return result.status is Status.FAILED and not self._probes.probe(target, confirm=True, fresh=False).ok

    def _refuse_culprit(self, group: Group, candidate: Candidate) -> None:
        """Refuse the group that made `candidate` fail, unless another order of its trial merges passes."""
        if not (refusal := self._broken_environment(candidate)):
            for order in self._other_orders(candidate):
                other = merge_group(self.merger, self.accepted, group, order)
                if isinstance(other, Candidate) and self._passes(other):
                    self.accepted = other
                    return
            refusal = refusal_for(result := self._probes.probe(candidate))
            if not self.accepted.steps and self._is_the_targets(result):
                refusal, self._target_fails = target_fails(result, self.job.target), True
        self.refusals |= {worker.name: refusal for worker in group}
        self._failed_in |= {worker.name: candidate for worker in group}

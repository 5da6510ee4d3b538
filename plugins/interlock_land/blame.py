"""Why a culprit failed: alone, only with others' work, or because the target fails too."""

import re
from bisect import bisect_left
from collections.abc import Sequence

import attrs

from interlock.wording import listing
from interlock_land.candidates import Candidate, chain_of, merge_in_turn
from interlock_land.job import Group, Refusal, Result
from interlock_land.merge import Merger
from interlock_land.probes import Probes
from interlock_land.test_results import Status, TestResult
from interlock_work.agents import reachable

_HINTS = {
    Status.FAILED: "Fix it in its worktree, then land it again.",
    Status.NOT_VERIFIED: "The command runs in a clean checkout: check it, `setup` and .worktreeinclude.",
    Status.SETUP_FAILED: "Check `setup` in .interlock.toml. It must succeed and change only ignored files.",
    Status.CHANGED_TREE: "Commit what the tests generate, or have git ignore it.",
}


def refusal_for(result: TestResult) -> Refusal:
    status, names = result.status, [each.name for each in result.failures]
    kind = Result.FAILED if status in (Status.FAILED, Status.CHANGED_TREE) else Result.NOT_VERIFIED
    reason = f"{result.reason} in {listing(names, 3)}" if names else result.reason
    hint, paths = result.mend or _HINTS[status], result.mutation_paths
    return Refusal(kind, reason, hint, result.output, paths, tests=status, failures=result.failures)


def target_fails(result: TestResult, target: str) -> Refusal:
    refusal = refusal_for(result)
    hint = f"Fix the tests on {target} first, and land that fix on its own."
    hint = refusal.hint if result.status is Status.CHANGED_TREE else hint
    return attrs.evolve(
        refusal, reason=f"{refusal.reason}; it fails on {target} too", hint=hint, on_target=True
    )


def _names(result: TestResult) -> set[str]:
    return {each.name for each in result.failures}


def fails_as(result: TestResult, on_target: TestResult) -> bool:
    """Whether a result still has the target's failure, so that none of the work fixes it."""
    if on_target.failures and result.failures:
        return _names(on_target) <= _names(result)
    return len({re.sub(r"\d+", "", each.output) for each in (result, on_target)}) == 1


def with_producers(groups: Sequence[Group], names: Sequence[str]) -> list[Group]:
    needs = {worker.name: worker.needs for group in groups for worker in group}
    wanted = {each for name in names for each in reachable(needs, name)}
    return [group for group in groups if group[0].name in wanted]


@attrs.frozen
class Culprit:
    """A group that made a candidate fail, on top of one that passed."""

    group: Group
    candidate: Candidate
    merger: Merger
    probes: Probes
    groups: Sequence[Group]  # all of the batch

    def _beside(self, names: Sequence[str]) -> Candidate | None:
        """The target with these workers and the group. None if that does not merge."""
        own = self.group[0].name
        others = [each for each in with_producers(self.groups, [*names, own]) if each[0].name != own]
        merges = merge_in_turn(self.merger, Candidate(self.merger.job.tip), [*others, self.group], {})
        return chain[-1][1] if len(chain := chain_of(merges)) == len(merges) else None

    def _fails_beside(self, names: Sequence[str]) -> bool:
        return (candidate := self._beside(names)) is not None and not self.probes.probe(candidate).ok

    def is_confirmed(self) -> bool:
        """Nobody is blamed on one run. Failing alone is a second, if the tests are slow to run again."""
        if not (job := self.merger.job).reruns:
            return True
        alone = self._beside([])
        if (
            alone
            and not self.probes.is_narrow
            and job.repo.tree(alone.commit) != self.candidate.steps[-1].tree
        ):
            tester, result = self.probes.tester, self.probes.probe(alone)
            known = tester.known(alone.commit, job.tests)
            is_new = known and known.run_id == job.run_id
            is_alike = _names(result) == _names(self.probes.probe(self.candidate))
            if not result.ok and is_new and is_alike and not tester.may_be_flaky(result):
                return True
        passes = self.probes.probe(self.candidate, confirm=True).ok
        return not (passes or self.probes.misleads_about(self.candidate))

    def partners(self) -> list[str]:
        """A smallest set of the workers ahead that it fails with. Empty if it fails alone."""
        ahead, found = self.candidate.names[: -len(self.group)], list[str]()
        while ahead and not self._fails_beside(found):
            ends = range(1, len(ahead))
            last = bisect_left(ends, True, key=lambda end: self._fails_beside([*ahead[:end], *found]))
            found, ahead = [ahead[last], *found], ahead[:last]
        return found

    def explained(self, refusal: Refusal) -> Refusal:
        reason, hint = refusal.reason, refusal.hint
        if (
            partners := self.partners()
            if self.merger.job.reruns
            else self.candidate.names[: -len(self.group)]
        ):
            reason += f", on top of {listing(partners)}"
            hint = "It passes without that work. Take that in with `interlock sync`, and fix what fails."
        own = self.candidate.steps[-len(self.group) :]
        if paths := sorted({trial.path for step in own for trial in step.trials}):
            reason += f", after a trial merge of {listing(paths)}"
            hint = "Take the target in with `interlock sync`, make the tests pass, then land it again."
        return attrs.evolve(refusal, reason=reason, hint=hint, related=tuple(partners))

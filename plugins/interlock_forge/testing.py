"""The checks, approvals and tests of `land`, on the remote's tip."""

from collections.abc import Sequence

import attrs

from interlock_forge.parts import Part
from interlock_git.snapshots import Snapshot
from interlock_land.approval.changes import OwnChanges
from interlock_land.attempts import AttemptResult
from interlock_land.batch import Batch
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Job, Refusal, Result
from interlock_land.reasons import Reason
from interlock_land.report import Landing
from interlock_land.sources import Source
from interlock_work.agents import Agent


@attrs.frozen
class Tested:
    parts: dict[str, Part]
    job: Job
    result: AttemptResult
    landings: dict[str, Landing]

    @property
    def steps(self) -> tuple[Step, ...]:
        return merge.steps if (merge := self.result.attempt.merge) else ()

    @property
    def tree(self) -> str:
        return self.steps[-1].tree

    @property
    def refused(self) -> list[Landing]:
        return [each for each in self.landings.values() if each.result is not Result.WOULD_LAND]


@attrs.define(kw_only=True)
class _BatchOnTip(Batch):
    tip: str
    objections: dict[str, Refusal | None]  # by agent, shared by the batches of a run
    last_job: Job | None = None
    result: AttemptResult | None = None

    def _part(self, name: str) -> Part:
        return next(each for each in self.sources if each.name == name and isinstance(each, Part))

    def job(self, tip: str) -> Job:
        self.last_job = super().job(self.tip)
        return self.last_job

    def _freeze(self, job: Job, source: Source) -> FrozenWorker | Refusal:
        if isinstance(frozen := super()._freeze(job, source), Refusal):
            return frozen
        return attrs.evolve(frozen, allowed=frozen.allowed.union(map(Reason, self._part(source.name).allow)))

    def _passed_over(self, own: OwnChanges, snapshot: Snapshot) -> Refusal | None:
        """A rebuild of what a request has withdraws no mark, which may be for later work."""
        return super()._passed_over(own, snapshot) if self._part(own.name).is_new else None

    def _objection(self, agent: Agent) -> Refusal | None:
        """Edits that are only on disk hold up no rebuild."""
        if not self._part(agent.name).is_new:
            return None
        if agent.name not in self.objections:
            self.objections[agent.name] = super()._objection(agent)
        return self.objections[agent.name]

    def _landings(self, result: AttemptResult) -> list[Landing]:
        self.result = result
        return super()._landings(result)


@attrs.define
class TipTester:
    """Merges parts onto one tip, in order, and tests them. Each list is tried once."""

    like: Batch  # has the settings that judge the work
    tip: str
    _known: dict[tuple[tuple[str, str], ...], Tested] = attrs.Factory(dict)
    _objections: dict[str, Refusal | None] = attrs.Factory(dict)

    def test(self, parts: Sequence[Part]) -> Tested:
        key, like = tuple((each.name, each.taken.commit) for each in parts), self.like
        if key not in self._known:
            same = (like.plane, like.repo, like.target, parts, like.settings, like.how)
            batch = _BatchOnTip(*same, tip=self.tip, objections=self._objections)
            landings, by_name = (
                {each.name: each for each in batch.land()},
                {each.name: each for each in parts},
            )
            assert batch.last_job
            assert batch.result
            self._known[key] = Tested(by_name, batch.last_job, batch.result, landings)
        return self._known[key]

"""The refusals that `land` adds to those that it shares with `integrate`."""

from collections.abc import Callable, Collection, Sequence
from typing import ParamSpec, TypeVar

import attrs

from interlock.errors import InterlockError, PluginError, StoreError
from interlock.wording import listing
from interlock_git.checkout import CheckoutDryRun
from interlock_git.trees import diff
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Job, Refusal, Result
from interlock_land.merge import Merger
from interlock_work.obstacles import with_markers

P = ParamSpec("P")
T = TypeVar("T")


def or_refusal(action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Refusal:
    """Turn one worker's error into a refusal, so that the others can still land."""
    try:
        return action(*args, **kwargs)
    except (StoreError, PluginError):
        raise
    except InterlockError as error:
        return Refusal.of(error)


def nothing_to_land(job: Job) -> Refusal:
    return Refusal(Result.NOTHING_TO_LAND, f"nothing to land: it has no changes that {job.target} lacks")


def no_test_command(job: Job) -> Refusal:
    from interlock_land.projects import propose  # seldom needed

    test = (proposal := propose(job.repo, job.tip)) and proposal.test
    step = f"`interlock init` to try `{test}` and set it" if test else "`interlock init --test COMMAND`"
    hint = f"Run {step}. To land untested work, pass --no-test."
    return Refusal(Result.REFUSED, "no test command is set", hint)


def conflict_markers(job: Job, frozen: FrozenWorker, patch: bytes) -> Refusal | None:
    changes = diff(job.repo, frozen.base, frozen.snapshot.tree) if b"\n+<<<<<<< " in patch else []
    blobs = job.repo.blobs(side.oid for each in changes for side in (each.old, each.new) if side)
    paths = with_markers(
        frozen.worker.worktree or job.repo, changes, lambda _, e: blobs.get(e.oid if e else "")
    )
    hint = "Resolve them. If they are meant, give the file `conflict-marker-size=32` in .gitattributes."
    reason = f"it has conflict markers in {listing(paths)}"
    return Refusal(Result.CONFLICT, reason, hint, paths=tuple(paths)) if paths else None


@attrs.define(kw_only=True)
class LandingMerger(Merger):
    """Also refuses a merge that changes nothing, has no test command, or would overwrite someone's edits."""

    producers: Collection[str]  # their commits must land even if they change no file
    dry_run: CheckoutDryRun | None  # None if the target is not checked out

    def _merge(self, onto: str, before: Sequence[str], worker: FrozenWorker, order: int) -> Step | Refusal:
        step, job = or_refusal(super()._merge, onto, before, worker, order), self.job
        if isinstance(step, Refusal):
            return step
        unchanged = step.tree == job.repo.tree(job.tip) or worker.snapshot.tree == job.repo.tree(worker.base)
        if unchanged and worker.name not in self.producers and not worker.needs:
            return nothing_to_land(job)
        refusal = (self.dry_run and or_refusal(self.dry_run.check, step.commit)) or worker.objection
        return refusal or (no_test_command(job) if job.plane.settings.test is None else step)

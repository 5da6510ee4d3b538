"""Freezing a batch of workers."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import attrs

from interlock.errors import WrongState
from interlock_git.snapshots import Snapshot
from interlock_land.job import Job, Refusal, Worker, nothing_to_land, or_refusal


@attrs.frozen
class Frozen:
    worker: Worker
    snapshot: Snapshot
    unlanded: frozenset[str]  # its commits that the target lacks
    objection: Refusal | None

    @property
    def name(self) -> str:
        return self.worker.name


@contextmanager
def freezing(job: Job, workers: Sequence[Worker]) -> Iterator[Iterator[tuple[str, Frozen | Refusal]]]:
    """What becomes of each worker, by name. Unless it matters who goes first, other threads begin at once."""
    with ThreadPoolExecutor(4) as pool:
        each_of = map if any(worker.reviewed for worker in workers) else pool.map
        yield iter(each_of(lambda worker: (worker.name, or_refusal(job, _freeze, job, worker)), workers))


def _freeze(job: Job, worker: Worker) -> Frozen | Refusal:
    repo, (snapshot, objection) = job.repo, worker.freeze()
    if not repo.merge_bases(snapshot.commit, job.tip):
        hint = "Run `git fetch --unshallow`." if repo.shallow else f"Start the work from {job.target}."
        raise WrongState(f"{worker.name} shares no history with {job.target}", hint=hint)
    unlanded = frozenset(repo.commits_since(job.tip, snapshot.commit))
    if job.landing and not unlanded:
        return nothing_to_land(job)
    return Frozen(worker, snapshot, unlanded, objection)

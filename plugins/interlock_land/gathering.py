"""Freezing a batch, and working out who builds on whom."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

import attrs

from interlock.dependencies import outgoing
from interlock.errors import InterlockError, PluginError, StoreError, WrongState
from interlock.records import State, find
from interlock_git.snapshots import Snapshot
from interlock_land.agents import AGENTS
from interlock_land.job import Group, Job, Refusal, Result, Work, Worker, waiting_for
from interlock_land.ordering import in_order, reachable
from interlock_merge.commits import common_base

P = ParamSpec("P")
T = TypeVar("T")


@attrs.frozen
class _Frozen:
    worker: Worker
    snapshot: Snapshot
    unlanded: frozenset[str]  # its commits that the target lacks

    @property
    def name(self) -> str:
        return self.worker.name


def or_refusal(job: Job, action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Refusal:
    """In a landing, one worker's error holds nobody else up."""
    try:
        return action(*args, **kwargs)
    except InterlockError as error:
        if not job.landing or isinstance(error, (StoreError, PluginError)):
            raise
        return Refusal.of(error)


def nothing_to_land(job: Job) -> Refusal:
    return Refusal(Result.NOTHING_TO_LAND, f"nothing to land: it has no changes that {job.target} lacks")


def gather(job: Job, workers: Sequence[Worker]) -> tuple[list[Group], dict[str, Refusal]]:
    """The groups in merging order, and the workers that cannot take part."""
    objections = {worker.name: or_refusal(job, worker.review) for worker in workers if worker.review}
    # These cannot land, but they merge last all the same: that shows both sides of a conflict in the batch.
    workers = sorted(workers, key=lambda worker: objections.get(worker.name) is not None)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda worker: or_refusal(job, _freeze, job, worker), workers)
        outcomes = {worker.name: result for worker, result in zip(workers, results, strict=True)}
    refusals = {name: each for name, each in outcomes.items() if isinstance(each, Refusal)}
    batch = {name: each for name, each in outcomes.items() if isinstance(each, _Frozen)}
    needs, follows = {}, {}
    for name, frozen in batch.items():
        if isinstance(refusal := or_refusal(job, frozen.worker.admit), Refusal):
            refusals[name] = refusal
        wanted, follows[name] = _producers(job, frozen, batch)
        if job.landing and (absent := sorted(wanted.difference(batch))):
            refusals.setdefault(name, waiting_for(absent[0], "has not landed"))
        needs[name] = frozenset(wanted.intersection(batch))
    groups = []
    for names in in_order(list(batch), needs, follows):
        # In a ring nobody comes first, so each member answers for all that it holds of the others.
        below = [batch[name].snapshot.commit for name in sorted(reachable(needs, names[0]).difference(names))]
        group = []
        for name in names:
            worker, snapshot = batch[name].worker, batch[name].snapshot
            base = _own_base(job, snapshot.commit, below)
            group.append(Work(worker, snapshot, base, needs[name], follows[name], objections.get(name)))
        groups.append(tuple(group))
    return groups, refusals


def _freeze(job: Job, worker: Worker) -> _Frozen | Refusal:
    repo, snapshot = job.repo, worker.freeze()
    if not repo.merge_bases(snapshot.commit, job.tip):
        hint = "Run `git fetch --unshallow`." if repo.shallow else f"Start the work from {job.target}."
        raise WrongState(f"{worker.name} shares no history with {job.target}", hint=hint)
    unlanded = frozenset(repo.commits_since(job.tip, snapshot.commit))
    return _Frozen(worker, snapshot, unlanded) if unlanded or not job.landing else nothing_to_land(job)


def _producers(job: Job, frozen: _Frozen, batch: Mapping[str, _Frozen]) -> tuple[set[str], frozenset[str]]:
    """Those that a worker needs, in this batch or not, and those in the batch that it should follow."""
    # A branch that was cut from another, or merged it, holds its work as surely as after a sync.
    others = frozen.unlanded - {frozen.snapshot.head}
    needs = {name for name, other in batch.items() if other.snapshot.head in others and other is not frozen}
    with job.plane.read() as tx:
        agent = AGENTS.get(tx, frozen.name)
        edges = outgoing(tx, frozen.name)
        for producer in (edge.depends_on_intent_id for edge in edges if edge.dependency_kind == "explicit"):
            record, other = find(tx, producer), AGENTS.get(tx, producer)
            done = (other and other.landed) or (record and record.state is State.COMPLETED)
            if producer in batch or not done:
                needs.add(producer)
    if agent:
        needs |= {producer for producer, held in agent.holds.items() if _is_unlanded(job, held)}
    return needs, frozenset(edge.depends_on_intent_id for edge in edges).intersection(batch)


def _is_unlanded(job: Job, commit: str) -> bool:
    return not (job.repo.resolve(commit) and job.repo.is_ancestor(commit, job.tip))


def _own_base(job: Job, snapshot: str, producers: Sequence[str]) -> str:
    """A commit with all that the snapshot took from the target and its producers, and nothing else."""
    return common_base(job.plane, [snapshot], [job.tip, *producers]) or job.tip

"""The one pipeline behind `land` and `integrate`: freeze, verify, merge, test, record, repair."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from interlock.codec import pretty
from interlock.lifecycle.leases import kept_alive
from interlock_land.bench import open_bench
from interlock_land.freezing import freezing
from interlock_land.job import Job, Result, Worker
from interlock_land.model import StoppedReason
from interlock_land.repairing import repair

if TYPE_CHECKING:
    from interlock_land.attempting import Tried


def run(job: Job, workers: Sequence[Worker]) -> tuple[list[Tried], StoppedReason]:
    """Attempts, with repairs between them, until one is clean or no more can be done."""
    tries: list[Tried] = []
    while True:
        tried = _attempt(job, workers, len(tries) + 1)
        stopped = _why_stop(job, workers, tried)
        if stopped is None:
            tried = _repair(job, workers, tried)
            if not all(execution.passed for execution in tried.attempt.repair_executions):
                stopped = "repair_command_failed"
        (tried.folder / "attempt.json").write_bytes(pretty(tried.attempt))
        tries.append(tried)
        if stopped:
            return tries, stopped


def _repairable(workers: Sequence[Worker], tried: Tried) -> list[Worker]:
    return [w for w in workers if w.name in tried.attempt.repair_plans and w.repair_command and w.worktree]


def _why_stop(job: Job, workers: Sequence[Worker], tried: Tried) -> StoppedReason | None:
    if tried.attempt.clean:
        return "clean_integration"
    if tried.attempt.number >= job.max_attempts:
        return "max_attempts_exhausted"
    return None if _repairable(workers, tried) else "repair_adapter_unavailable"


def _repair(job: Job, workers: Sequence[Worker], tried: Tried) -> Tried:
    executions = []
    with kept_alive(job.plane, list(tried.works)):
        for worker in _repairable(workers, tried):
            refusal = tried.refusals[worker.name]
            error = "" if refusal.result is Result.REFUSED else f"{refusal.reason}\n{refusal.details}".strip()
            executions.append(repair(job, worker, tried.attempt, tried.folder, error))
    return attrs.evolve(tried, attempt=attrs.evolve(tried.attempt, repair_executions=tuple(executions)))


def _attempt(job: Job, workers: Sequence[Worker], number: int) -> Tried:
    with open_bench(job.plane, job.repo, job.secrets) as bench:
        if job.tests.commands:
            bench.warm_up(job.tip)
        with freezing(job, workers) as frozen:
            from interlock_land.attempting import attempt  # slow to import, so git works meanwhile

            return attempt(job, bench, frozen, number)

"""What goes into the pipeline, and what it makes of each worker."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import ParamSpec, TypeVar

import attrs

from interlock import Plane
from interlock.errors import InterlockError, PluginError, StoreError
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_land.bench import Status, Suite
from interlock_land.signing import Method, Signer
from interlock_observe.policy import ObservationPolicy

P = ParamSpec("P")
T = TypeVar("T")


@attrs.frozen
class Worker:
    name: str  # the id of its intent
    worktree: Repo | None  # None for a branch that is not checked out
    freeze: "Callable[[], tuple[Snapshot, Refusal | None]]"  # with any objection from its review
    admit: Callable[[], object]  # raises unless its intent may go ahead
    repair_command: str | None = None
    observation_trace: Path | None = None
    observation_session_id: str | None = None
    reviewed: bool = False  # its edits are admitted as it is frozen, so it matters who goes first


@attrs.frozen(kw_only=True)
class Job:
    plane: Plane
    repo: Repo
    run_id: str
    folder: Path  # where the run's files go
    target: str  # what `tip` is called
    tip: str  # the commit that the work is merged onto
    # Landing takes what passes and keeps history. Otherwise the result is all or nothing, in one commit.
    landing: bool
    tests: Suite
    acceptance: Suite  # the terms for each intent's own commands
    run_acceptance: bool
    repairs: Suite = attrs.field(factory=Suite)
    max_attempts: int = 1
    observation: ObservationPolicy = attrs.field(factory=ObservationPolicy)
    observation_key_env: str | None = None
    broker_key_env: str | None = None
    signer: Signer | None = None
    signing_method: Method = "hmac-sha256"
    secrets: tuple[str | None, ...] = ()  # variables that no command may see
    spec_sha256: str | None = None
    result_ref: str | None = None
    keep_worktree: bool = False
    check_room: Callable[[str], None] | None = None  # raises if the target cannot move there


@attrs.frozen
class Work:
    """A worker, frozen."""

    worker: Worker
    snapshot: Snapshot
    base: str  # its own changes start here, after the target's and its producers'
    needs: frozenset[str] = frozenset()  # those in the batch without whom it may not land
    follows: frozenset[str] = frozenset()  # those in the batch that should go first
    objection: "Refusal | None" = None  # from its review

    @property
    def name(self) -> str:
        return self.worker.name


Group = tuple[Work, ...]  # lands together or not at all: one worker, or a ring


class Result(StrEnum):
    LANDED = "landed"
    NOTHING_TO_LAND = "nothing_to_land"
    REFUSED = "refused"  # by its scope, another's claim, a policy or the state of a checkout
    WAITING = "waiting"  # for a producer
    CONFLICT = "conflict"
    FAILED = "failed"
    NOT_VERIFIED = "not_verified"


@attrs.frozen
class Refusal:
    result: Result
    reason: str
    hint: str = ""
    details: str = ""  # failing output, or both sides of a conflict
    paths: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    tests: Status = Status.NOT_RUN
    singled_out: bool = True  # False if the whole batch shares it, as no culprit is known

    @property
    def tested(self) -> bool:
        return self.tests is not Status.NOT_RUN

    @classmethod
    def of(cls, error: InterlockError) -> "Refusal":
        return cls(Result.REFUSED, error.message, error.hint)


def waiting_for(producer: str, why: str) -> Refusal:
    hint = (
        f"Land it with or after {producer}, or back that work out with `interlock sync --without {producer}`."
    )
    return Refusal(Result.WAITING, f"it depends on {producer}, which {why}", hint, related=(producer,))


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

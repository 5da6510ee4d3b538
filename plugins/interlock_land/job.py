"""What `land` and `integrate` share: the job, its workers, and the reasons to leave a worker out."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

import attrs

from interlock import Plane
from interlock.errors import InterlockError
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_land.reasons import Question, Reason
from interlock_land.runners import Failure
from interlock_land.signing import Method, Signer
from interlock_land.test_results import Status, Suite
from interlock_observe.policy import ObservationPolicy
from interlock_work.tables import Bases

T = TypeVar("T")


@attrs.frozen
class Shortcuts:
    """Whole runs that `watch` can do without, as it will test the work again before that lands."""

    may_defer: bool = False  # once a culprit is found, the rest wait to share a run with newer work
    failed_before: tuple[Failure, ...] = ()  # if one of these still fails in the same way, that is the answer


@attrs.frozen(kw_only=True)
class Job:
    """Where one run merges its workers, and how it tests them."""

    plane: Plane
    repo: Repo
    run_id: str
    folder: Path  # where the run's files go
    target: str  # the branch or revision that `tip` came from
    tip: str  # the commit that the work is merged onto
    tests: Suite
    acceptance: Suite  # the sandbox and limits for each intent's own commands
    run_acceptance: bool
    repairs: Suite  # the sandbox and limits for repair commands
    max_attempts: int
    observation: ObservationPolicy
    observation_key_env: str | None = None
    broker_key_env: str | None = None
    signer: Signer | None
    signing_method: Method
    secrets: tuple[str | None, ...]  # variables that no command may see
    spec_sha256: str | None = None
    # The defaults are for `integrate`, which runs each tree once and keeps no result.
    runs_tests: bool = True  # False for a dry run
    reruns: bool = False  # a failure is run again, and narrowed to the failing tests
    records: bool = False
    retest: bool = False  # recorded results are not used
    jobs: int = 1  # how many trees may be tested at once
    shortcuts: Shortcuts = Shortcuts()

    def attempt_folder(self, number: int) -> Path:
        return self.folder / f"attempt-{number:02}"


@attrs.frozen
class Worker:
    """An agent, worktree or branch whose changes are to be merged."""

    name: str  # the id of its intent
    worktree: Repo | None  # None for a branch that is not checked out
    repair_command: str | None = None
    observation_trace: Path | None = None
    observation_session_id: str | None = None


@attrs.frozen
class FrozenWorker:
    """A worker with its snapshot taken. `order_workers` fills in the fields from `base` on."""

    worker: Worker
    snapshot: Snapshot
    bases: Bases
    unlanded: frozenset[str]  # its commits that the target lacks
    objection: "Refusal | None" = None  # why an agent's edits on disk were not admitted
    allowed: frozenset[Reason] = frozenset(Reason)  # waived or approved, so not checked
    base: str = ""  # its own changes start here, after the target's and its producers'
    needs: frozenset[str] = frozenset()  # its producers in the batch, without which it may not land
    absent: frozenset[str] = frozenset()  # its producers that have not landed and are not in the batch
    follows: frozenset[str] = frozenset()  # the workers in the batch that should merge before it

    @property
    def name(self) -> str:
        return self.worker.name


Group = tuple[FrozenWorker, ...]  # lands together or not at all: one worker, or several that need each other


class Result(StrEnum):
    LANDED = "landed"
    WOULD_LAND = "would_land"  # from `test` or a dry run
    NOTHING_TO_LAND = "nothing_to_land"
    REFUSED = "refused"  # by its scope, another's claim, a policy or the state of a checkout
    WAITING = "waiting"  # for a producer
    CONFLICT = "conflict"
    FAILED = "failed"
    NOT_VERIFIED = "not_verified"
    NEEDS_APPROVAL = "needs_approval"
    DEFERRED = "deferred"  # only within `watch`, whose next run tests it


@attrs.frozen
class Refusal:
    """Why a worker is left out."""

    result: Result
    reason: str
    hint: str = ""
    details: str = ""  # failing output, or both sides of a conflict
    paths: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    tests: Status = Status.NOT_RUN
    is_culprit: bool = True  # False if the whole batch failed and no culprit was found
    questions: tuple[Question, ...] = ()  # for a person
    failures: tuple[Failure, ...] = ()  # the tests that failed, if the runner names them
    on_target: bool = False  # the target fails without it too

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


def needs_approval(questions: Sequence[Question]) -> Refusal:
    reason = "; ".join(f"{each.why} ({each.reason})" for each in questions)
    hint = " ".join(filter(None, (each.hint for each in questions)))
    details = "\n".join(filter(None, (each.details for each in questions)))
    paths = tuple(dict.fromkeys(path for each in questions for path in each.paths))
    return Refusal(Result.NEEDS_APPROVAL, reason, hint, details, paths, questions=tuple(questions))


def drop_refused(outcomes: Mapping[str, T | Refusal], refusals: dict[str, Refusal]) -> dict[str, T]:
    """Move the refusals among a step's outcomes to `refusals`, and return the rest."""
    refusals |= {name: each for name, each in outcomes.items() if isinstance(each, Refusal)}
    return {name: each for name, each in outcomes.items() if not isinstance(each, Refusal)}

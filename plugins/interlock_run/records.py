"""Each task's state. It is a file in `.git/interlock/tasks/NAME/`, since its processes are this machine's."""

import shutil
import time
from contextlib import AbstractContextManager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import attrs

from interlock import Plane, load
from interlock.codec import canonical, parse_json
from interlock.errors import InvalidInput, NotFound, nearest
from interlock.files import write_durably
from interlock_git.locks import file_lock, is_locked
from interlock_git.repo import repo_of
from interlock_hosts.driver import Problem, Report
from interlock_run.kept_flags import KeptFlags
from interlock_run.tasks import Task

T = TypeVar("T")
LOG_SECONDS = 30 * 24 * 3600  # for which the output of a task that has landed is kept


class State(StrEnum):
    WAITING = "waiting"  # for a free job, or for another task that is under way
    WORKING = "working"
    QUEUED = "queued"  # marked ready, for the watch to test and land
    IN_REVIEW = "in_review"
    LANDED = "landed"
    HELD = "held"  # it waits for work that needs a person
    NEEDS_APPROVAL = "needs_approval"
    BLOCKED = "blocked"  # it cannot land, for a reason that is not the agent's to mend
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    OVER_BUDGET = "over_budget"
    NO_CHANGES = "no_changes"
    UNAVAILABLE = "unavailable"  # its host is missing, logged out or rate-limited
    ERROR = "error"
    STOPPED = "stopped"


UNDER_WAY = frozenset({State.WAITING, State.WORKING, State.QUEUED})
NEEDS_PERSON = frozenset(State) - UNDER_WAY - {State.IN_REVIEW, State.LANDED, State.HELD, State.STOPPED}


def sets_aside(state: State, *, all_reviewed: bool) -> bool:
    """Whether such work is to hold up nobody. Not if all work may be so, as on a failing target."""
    usual = (State.BLOCKED, State.NEEDS_APPROVAL) if all_reviewed else (State.BLOCKED,)
    return state is State.STOPPED or (state in NEEDS_PERSON and state not in usual)


@attrs.frozen(kw_only=True)
class NextTurn:
    """Why the agent is to be started or resumed."""

    text: str = ""  # for the agent
    summary: str = ""  # for the user
    is_attempt: bool = False
    syncs: bool = False  # first take in the target, and those of `rivals` that have yet to land
    rivals: tuple[str, ...] = ()
    without: tuple[str, ...] = ()  # first back these producers' work out
    paths: tuple[str, ...] = ()  # where it conflicts
    is_conflict: bool = False  # so a sync that leaves nothing to look at needs no agent


@attrs.frozen(kw_only=True)
class TaskRecord:
    task: Task
    state: State = State.WAITING
    since: float = attrs.Factory(time.time)
    reason: str = ""
    run: str = ""  # the run that last looked after it
    into: str | None = None
    flags: KeptFlags | None = None
    next: NextTurn | None = None  # during a turn, that turn
    attempt: int = 0
    attempts: int = 0
    began: float | None = None  # when its first turn did
    turns: int = 0
    is_running: bool = False  # its last turn's process, unless its run was killed
    problem: Problem | None = None  # why it is unavailable
    wakes: int = 0  # turns for messages, since a person last spoke to it
    seconds: float = 0  # of its agent's turns, towards the timeout
    conversation: str = ""  # names the folder of the host's own files
    report: Report = attrs.Factory(Report)
    earlier: Report = attrs.Factory(Report)  # what other hosts spent on it
    content: str = ""  # the work that was queued, as in `Ready`. Empty unless the watch has it.
    questions: dict[str, str] = attrs.Factory(dict)  # what `ready` found to need approval, by reason
    left_out: tuple[str, ...] = ()  # the files that `ready` found would not land
    resolving: tuple[str, ...] = ()  # the paths of its last conflict
    retried_on: str = ""  # why, and on which tip, it was last queued again with no turn
    reserved_by: tuple[str, ...] = ()  # who has its scope
    url: str = ""
    has_landed: bool = False  # at least once
    landed_as: str | None = None  # its agent's `landed`, as it was last seen
    reverted_by: str = ""  # the last commit that it is known to have been taken out by
    shown: str = ""  # its text, with secrets masked

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def cost(self) -> float | None:
        return _total(self.earlier.cost_usd, self.report.cost_usd)

    @property
    def tokens(self) -> int | None:
        return _total(self.earlier.tokens, self.report.tokens)

    def to(self, state: State, reason: str = "", **changes: Any) -> "TaskRecord":
        since = self.since if state is self.state else time.time()
        return attrs.evolve(self, state=state, reason=" ".join(reason.split()), since=since, **changes)


Number = TypeVar("Number", int, float)


def _total(first: Number | None, second: Number | None) -> Number | None:
    return second if first is None else first + (second or 0)


def read_model(path: Path, kind: type[T]) -> T | None:
    try:
        return load(parse_json(path.read_bytes(), str(path)), kind, source=str(path))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except InvalidInput as error:
        hint = f"Delete {path}, and the task starts anew in the worktree that it has."
        raise InvalidInput(error.message, hint=hint) from None


@attrs.frozen
class Records:
    """Only a task's own run writes its record. With no such run, whoever holds `lock` may."""

    root: Path

    @classmethod
    def of(cls, plane: Plane) -> "Records":
        return cls(repo_of(plane).state_dir / "tasks")

    def folder(self, name: str) -> Path:
        return self.root / name

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("*/task.json"))

    def get(self, name: str) -> TaskRecord | None:
        return read_model(self.folder(name) / "task.json", TaskRecord)

    def all(self) -> list[TaskRecord]:
        return list(filter(None, map(self.get, self.names())))

    def fetch(self, name: str) -> TaskRecord:
        if name in (known := self.names()) and (record := self.get(name)):
            return record
        hint = nearest(name, known) if known else "`interlock run NAME --task TEXT` starts one."
        raise NotFound(f"`run` has no task {name[:80]!r}", hint=hint)

    def put(self, record: TaskRecord) -> None:
        write_durably(self.folder(record.name) / "task.json", canonical(record))

    def lock(self) -> AbstractContextManager[int]:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)  # a log may hold anything
        return file_lock(self.root / ".lock")

    def run_file(self, run: str, kind: str = "run") -> Path:
        """Locked for as long as that run lives or, with the kind `keeper`, any of its agents may."""
        return self.root / ".runs" / f"{run}.{kind}"

    def is_live(self, record: TaskRecord) -> bool:
        return is_locked(self.run_file(record.run))

    def prune(self) -> None:
        """Delete dead runs' locks, and old logs. Records stay, so no task is done twice. Needs `lock`."""
        for record in self.all():
            if record.state is State.LANDED and time.time() > record.since + LOG_SECONDS:
                for folder in self.folder(record.name).glob("turn-*"):
                    shutil.rmtree(folder, ignore_errors=True)
        for path in self.root.glob(".runs/*.run"):
            if not (is_locked(path) or is_locked(keeper := path.with_suffix(".keeper"))):
                keeper.unlink(missing_ok=True)
                path.unlink()

    def stop_file(self, name: str) -> Path:
        return self.folder(name) / "stop"

    def announce(self) -> None:
        """Have each run read its tasks' files."""
        (self.root / ".changed").write_text(str(time.time_ns()))

    def last_announced(self) -> str:
        with suppress(FileNotFoundError):
            return (self.root / ".changed").read_text()
        return ""

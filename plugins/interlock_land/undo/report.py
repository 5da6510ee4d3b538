"""The result of `undo`, and how it is printed."""

import shlex
from enum import StrEnum
from textwrap import indent

import attrs

from interlock.wording import counted, listing
from interlock_land.report import quoted_details
from interlock_land.runners import Failure
from interlock_land.undo.dependants import Dependant, Why
from interlock_merge.results import Trial

_HOW = {
    Why.BORROWED: "borrowed its work",
    Why.SAME_CHANGE: "made some of the same changes, which stay",
    Why.IMPORTS: "uses its imports, which stay",
    Why.LINES: "changed its lines",
    Why.NAMES: "uses its names",
    Why.TESTS: "fails the tests without it",
}


class Outcome(StrEnum):
    UNDONE = "undone"
    WOULD_UNDO = "would_undo"
    PROPOSED = "proposed"  # as a pull request
    ALREADY_UNDONE = "already_undone"
    REFUSED = "refused"
    CONFLICT = "conflict"
    FAILED = "failed"
    NOT_VERIFIED = "not_verified"


@attrs.frozen(kw_only=True)
class UndoReport:
    name: str
    result: Outcome
    target: str
    landed_in: str | None = None
    commit: str | None = None  # the one that takes the landing out
    files: tuple[str, ...] = ()
    dependants: tuple[Dependant, ...] = ()
    trials: tuple[Trial, ...] = ()
    tests: str = "not_run"
    test_command: str | None = None
    failed_tests: tuple[Failure, ...] = ()
    target_fails: bool = False  # the tests fail with the landing too
    branch: str | None = None  # of the pull request
    url: str | None = None
    worktree: str | None = None  # where the agent has its work
    restored: bool = False  # that worktree is new
    reason: str = ""
    hint: str = ""
    details: str = ""  # failing output, or both sides of a conflict
    note: str = ""
    evidence_path: str | None = None

    @property
    def is_refused(self) -> bool:
        return self.result in (Outcome.REFUSED, Outcome.CONFLICT, Outcome.FAILED, Outcome.NOT_VERIFIED)


def describe(dependant: Dependant) -> str:
    return ": ".join(filter(None, [f"{dependant.name} {_HOW[dependant.why]}", listing(dependant.where)]))


def _heading(report: UndoReport) -> str:
    if report.is_refused:
        return f"not undone  {report.name}: {report.reason}"
    if report.result is Outcome.ALREADY_UNDONE:
        return f"up to date  {report.name}: its last landing was taken out in {str(report.commit)[:7]}"
    start = {Outcome.UNDONE: "undone", Outcome.WOULD_UNDO: "would undo"}.get(report.result, "proposed")
    files = counted(len(report.files), "file")
    return f"{start:12}{report.name} ({files}, landed in {str(report.landed_in)[:7]})"


def _summary(report: UndoReport) -> list[str]:
    tests = f"`{report.test_command}` passed" if report.tests == "passed" else "no tests ran"
    if report.result is Outcome.UNDONE:
        return [f"{report.target} is now at {str(report.commit)[:7]}; {tests}."]
    if report.result is Outcome.PROPOSED:
        again = shlex.join(["interlock", "undo", report.name, "--pr"])
        where = report.url or f"Pushed {report.branch}. Open a pull request from it"
        return [f"{where}; {tests}.", f"Once it is merged, `{again}` gives {report.name} its work back."]
    return [] if report.result is Outcome.ALREADY_UNDONE else [f"{report.target} has not moved."]


def view(report: UndoReport) -> str:
    lines = [
        *([listing(report.files, 50)] if not report.is_refused else ()),
        *(f"trial merge at {each.path}:{each.line}: {each.reason}" for each in report.trials),
        *map(describe, report.dependants),
        quoted_details(report.details, is_conflict=report.result is Outcome.CONFLICT),
        report.hint,
    ]
    where = f"{'a new' if report.restored else 'its'} worktree, {report.worktree}"
    last = [
        report.worktree and f"{report.name} has its work back in {where}",
        report.note,
        report.evidence_path and f"Evidence: {report.evidence_path}",
    ]
    indented = (indent(line, "    ") for line in lines if line)
    return "\n".join([_heading(report), *indented, *_summary(report), *filter(None, last)])

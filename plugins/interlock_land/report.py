"""The result of `land`, and how it is printed."""

from itertools import groupby
from textwrap import indent

import attrs

from interlock.wording import counted
from interlock_land.approval.reasons import Reason
from interlock_land.job import Result
from interlock_merge.results import Trial
from interlock_verify.model import Finding

_SHOWN_LINES = 30


@attrs.frozen(kw_only=True)
class Landing:
    """What became of one NAME."""

    name: str
    landed: bool = False
    result: Result
    target: str
    commit: str | None = None  # the target's new tip or, with nothing to land, where it landed before
    tests: str = "not_run"  # "passed" only when the test command passed on that commit's tree
    test_command: str | None = None
    changed_files: int = 0
    trials: tuple[Trial, ...] = ()
    regenerated: tuple[str, ...] = ()
    reason: str = ""
    reasons: tuple[Reason, ...] = ()  # why it needs approval
    paths: tuple[str, ...] = ()  # the files that `reason` is about
    hint: str = ""
    note: str = ""  # on earlier work of its that was reverted, or that its branch no longer has
    details: str = ""  # failing output, or both sides of a conflict
    findings: tuple[Finding, ...] = ()
    evidence_path: str | None = None
    evidence_signature_path: str | None = None


@attrs.frozen
class LandReport:
    landed: list[str]
    not_landed: list[str]  # work that had already landed is in neither list
    results: list[Landing]
    upstream: str = ""  # says so if a target is behind its upstream


def _landed(landing: Landing) -> list[str]:
    lines = [f"landed      {landing.name} ({counted(landing.changed_files, 'file')})"]
    for trial in landing.trials:
        where = f" in {trial.symbol}" if trial.symbol else ""
        lines.append(f"    trial merge at {trial.path}:{trial.line}{where}: {trial.reason}")
    return lines + [f"    regenerated {path}" for path in landing.regenerated]


def _not_landed(landing: Landing) -> list[str]:
    if landing.commit:
        return [f"up to date  {landing.name}: {landing.reason}"]
    lines = landing.details.splitlines()
    # A conflict explains itself first, and a test run last.
    shown = lines[:_SHOWN_LINES] if landing.result is Result.CONFLICT else lines[-_SHOWN_LINES:]
    details = [indent("\n".join(shown), "    | ", lambda _: True)] if shown else []
    hint = [f"    {landing.hint}"] if landing.hint else []
    return [f"not landed  {landing.name}: {landing.reason}", *details, *hint]


def view(report: LandReport) -> str:
    lines: list[str] = []
    for (target, evidence), group in groupby(report.results, lambda each: (each.target, each.evidence_path)):
        landings = list(group)
        for landing in landings:
            lines += _landed(landing) if landing.landed else _not_landed(landing)
            lines += [f"    {landing.note}"] if landing.note else []
        if done := next((landing for landing in landings if landing.landed), None):
            tests = f"`{done.test_command}` passed on it" if done.tests == "passed" else "no tests ran"
            lines.append(f"{target} is now at {str(done.commit)[:7]}; {tests}.")
        if evidence and any(landing.result is not Result.NOTHING_TO_LAND for landing in landings):
            lines.append(f"Evidence: {evidence}")
    return "\n".join([*lines, *filter(None, [report.upstream])])

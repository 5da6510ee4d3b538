"""The result of `land`, and how it is printed."""

import shlex
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent

import attrs

from interlock.codec import OMIT_DEFAULT
from interlock.wording import counted, listing
from interlock_git.left_out import LeftOut
from interlock_git.repo import Repo
from interlock_land.job import Result
from interlock_land.reasons import Question, Reason
from interlock_land.runners import Failure
from interlock_land.settings import Style
from interlock_merge.results import Trial
from interlock_verify.model import Finding
from interlock_work.targets import upstream_note

_SHOWN_LINES = 30
_SHOWN_FILES = 50


@attrs.frozen(kw_only=True)
class Landing:
    """What became of one NAME."""

    name: str
    landed: bool = False
    result: Result
    target: str
    commit: str | None = None  # the target's new tip or, with nothing to land, where it landed before
    before: str | None = None  # the target's commit before this worker's step
    after: str | None = None  # and after it
    base: str | None = None  # where its own changes start
    snapshot: str | None = None  # its work as a commit of its own branch
    history: Style | None = None
    tests: str = "not_run"  # "passed" only when the test command passed on that commit's tree
    test_command: str | None = None
    tested_in: str | None = None  # the earlier run whose pass was reused
    failed_tests: tuple[Failure, ...] = ()
    fails_with: tuple[str, ...] = ()  # it passes alone, and fails with these workers' changes
    target_fails: bool = False  # the tests fail without it too
    flaky: tuple[str, ...] = ()  # the tests that failed and then passed on one tree
    content: str = ""  # a digest of its own changes, as they were tried
    changed_files: int = 0
    added: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    left_out: tuple[LeftOut, ...] = ()  # uncommitted files that were not taken
    trials: tuple[Trial, ...] = ()
    regenerated: tuple[str, ...] = ()
    reason: str = ""
    reasons: tuple[Reason, ...] = ()  # why it needs approval
    questions: tuple[Question, ...] = ()  # each of those with its files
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
    would_land: list[str] = attrs.field(factory=list, metadata=OMIT_DEFAULT)  # from `test` or a dry run
    working: list[str] = attrs.field(factory=list, metadata=OMIT_DEFAULT)  # not taken by --all, as mid-turn


def report_of(repo: Repo, results: Sequence[Landing], working: list[str], *, found: bool) -> LandReport:
    """If the workers were `found` and not named, those with nothing to land are not listed."""
    results = [each for each in results if not (found and each.result is Result.NOTHING_TO_LAND)]
    notes = filter(None, (upstream_note(repo, target) for target in dict.fromkeys(r.target for r in results)))
    would_land = [each.name for each in results if each.result is Result.WOULD_LAND]
    not_landed = [each.name for each in results if not each.commit and each.name not in would_land]
    landed = [each.name for each in results if each.landed]
    return LandReport(landed, not_landed, results, " ".join(notes), would_land, working)


def _landed(landing: Landing) -> list[str]:
    start = "landed    " if landing.landed else "would land"
    lines = [f"{start}  {landing.name} ({counted(landing.changed_files, 'file')})"]
    for what, paths in (("new", landing.added), ("deleted", landing.deleted)):
        lines += [f"    {what}: {listing(paths, _SHOWN_FILES)}"] if paths else []
    return lines + trial_lines(landing)


def trial_lines(landing: Landing) -> list[str]:
    lines = []
    for trial in landing.trials:
        where = f" in {trial.symbol}" if trial.symbol else ""
        lines.append(f"    trial merge at {trial.path}:{trial.line}{where}: {trial.reason}")
    return lines + [f"    regenerated {path}" for path in landing.regenerated]


def _not_landed(landing: Landing) -> list[str]:
    if landing.commit:
        return [f"up to date  {landing.name}: {landing.reason}"]
    hint = [f"    {landing.hint}"] if landing.hint else []
    start = "needs approval  " if landing.questions else "not landed  "
    return [f"{start}{landing.name}: {landing.reason}", *detail_lines(landing), *hint]


def left_out_lines(landing: Landing) -> list[str]:
    files = [f"{each.path} ({each.reason})" for each in landing.left_out]
    return [f"    left out: {listing(files, _SHOWN_FILES)}. To land one, commit it."] if files else []


def quoted_details(details: str, *, is_conflict: bool) -> str:
    """A conflict explains itself first, and a test run last."""
    lines = details.splitlines()
    shown = lines[:_SHOWN_LINES] if is_conflict else lines[-_SHOWN_LINES:]
    return "\n".join(f"| {line}" for line in shown)


def detail_lines(landing: Landing) -> list[str]:
    quoted = quoted_details(landing.details, is_conflict=landing.result is Result.CONFLICT)
    return [indent(quoted, "    ")] if quoted else []


def question(landing: Landing) -> str:
    """What the person at the terminal is asked."""
    reasons = [f"    {each.why} ({each.reason})" for each in landing.questions]
    read = shlex.join(["interlock", "diff", landing.name])
    last = f"`{read}` shows the change. Land it on {landing.target}?"
    return "\n".join([f"{landing.name} needs your approval:", *reasons, *detail_lines(landing), last])


def _summary(passed: Landing) -> str:
    where = f"is now at {str(passed.commit)[:7]}" if passed.landed else "has not moved"
    when = f" in run {passed.tested_in}" if passed.tested_in else ""
    tests = f"`{passed.test_command}` passed on {'it' if passed.landed else 'the merge'}{when}"
    return f"{passed.target} {where}; {tests if passed.tests == 'passed' else 'no tests ran'}."


def view(report: LandReport) -> str:
    lines: list[str] = []
    for (_, evidence), group in groupby(report.results, lambda each: (each.target, each.evidence_path)):
        landings = list(group)
        passed = [each for each in landings if each.landed or each.result is Result.WOULD_LAND]
        for landing in landings:
            lines += _landed(landing) if landing in passed else _not_landed(landing)
            lines += left_out_lines(landing)
            lines += [f"    {landing.note}"] if landing.note else []
        lines += map(_summary, passed[:1])
        if flaky := landings[0].flaky:
            lines.append(f"Flaky, as the same tree both failed and passed: {listing(flaky, 10)}")
        if evidence and any(landing.result is not Result.NOTHING_TO_LAND for landing in landings):
            lines.append(f"Evidence: {evidence}")
    lines = lines or ["No agent has finished work."]
    if report.working:
        lines.append(f"Still in the middle of a turn: {listing(report.working, 10)}")
    return "\n".join([*lines, *filter(None, [report.upstream])])

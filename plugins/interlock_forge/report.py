"""The result of `pr`, and how it is printed."""

from collections.abc import Sequence
from enum import StrEnum

import attrs

from interlock_land.job import Refusal
from interlock_land.report import Landing, detail_lines, left_out_lines, trial_lines
from interlock_work.reviews import Review


class Sent(StrEnum):
    OPENED = "opened"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    PUSHED = "pushed"  # there is no forge to ask
    MERGED = "merged"
    CLOSED = "closed"


FINISHED = (Sent.MERGED, Sent.CLOSED)


@attrs.frozen(kw_only=True)
class Outcome(Landing):
    """What became of one worker."""

    result: str  # type: ignore[assignment]  # of `Sent`, or one with which `land` refuses
    branch: str | None = None  # of its request, on the remote
    into: str | None = None  # the branch that the request merges into
    head: str | None = None
    number: int | None = None
    url: str | None = None
    auto_merge_error: str = ""  # why the forge will not merge it by itself

    @classmethod
    def of(cls, landing: Landing) -> "Outcome":
        return cls(**attrs.asdict(landing, recurse=False))

    @classmethod
    def refusing(cls, name: str, target: str, why: Refusal) -> "Outcome":
        return cls(
            name=name, result=why.result, target=target, reason=why.reason, hint=why.hint, details=why.details
        )

    def at(self, review: Review) -> "Outcome":
        """With where its request is."""
        build = review.pushed
        base, head = (build.base, build.head) if build else (None, None)
        return attrs.evolve(
            self, branch=review.branch, into=base, head=head, number=review.number, url=review.url or None
        )

    @property
    def is_refused(self) -> bool:
        return self.result not in tuple(Sent) and not self.commit


@attrs.frozen
class PrReport:
    in_review: list[str]
    refused: list[str]
    results: list[Outcome]
    forge: str | None  # None if the remote is on none that is known
    notes: list[str]


def report_of(results: Sequence[Outcome], forge: str | None, notes: Sequence[str]) -> PrReport:
    sent = (Sent.OPENED, Sent.UPDATED, Sent.UNCHANGED, Sent.PUSHED)
    in_review = [each.name for each in results if each.result in sent]
    refused = [each.name for each in results if each.is_refused or each.auto_merge_error]
    return PrReport(in_review, refused, list(results), forge, list(dict.fromkeys(notes)))


def _lines(outcome: Outcome) -> list[str]:
    where = outcome.url or outcome.branch
    if outcome.result in FINISHED:
        lines = [f"{outcome.result:<10}  {outcome.name}: {where}"]
    elif outcome.result in tuple(Sent):
        tests = f"`{outcome.test_command}` passed" if outcome.tests == "passed" else "no tests ran"
        lines = [
            f"{outcome.result:<10}  {outcome.name}: {where} into {outcome.into}; {tests}",
            *trial_lines(outcome),
        ]
    else:
        start = (
            "needs approval" if outcome.questions else "not pushed" if outcome.is_refused else "up to date"
        )
        lines = [f"{start:<10}  {outcome.name}: {outcome.reason}", *detail_lines(outcome)]
        lines += [f"    {where} is still open, without this."] if where else []
    lines += (
        [f"    It will not merge by itself: {outcome.auto_merge_error}"] if outcome.auto_merge_error else []
    )
    return [
        *lines,
        *left_out_lines(outcome),
        *(f"    {each}" for each in (outcome.hint, outcome.note) if each),
    ]


def view(report: PrReport) -> str:
    lines = [line for outcome in report.results for line in _lines(outcome)]
    none = "No pull request is open. `interlock pr NAME` opens one."
    return "\n".join([*(lines or [none]), *report.notes])

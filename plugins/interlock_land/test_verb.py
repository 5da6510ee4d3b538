"""The `test` operation."""

from collections.abc import Sequence
from typing import Annotated

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_git.repo import repo_of
from interlock_land.land import ALL, INTO, JOBS, RETEST, TEST, TIMEOUT, chosen_names
from interlock_land.mode import How, Mode
from interlock_land.reasons import Reason
from interlock_land.report import LandReport, report_of, view
from interlock_land.request import Options
from interlock_work.agents import with_producers
from interlock_work.enrolment import acting_agent, is_main_checkout


def _refused(report: LandReport) -> bool:
    """Work that only awaits review has passed."""
    return any(each.reasons != (Reason.REVIEW,) for each in report.results if each.name in report.not_landed)


@operation(section="Everyday", name="test", text=True, view=view, refused=_refused, runs_commands=True)
def run_tests(
    plane: Plane,
    names: Annotated[Sequence[str], Param("As for `land`. Default: this worktree's agent.", "NAME")] = (),
    *,
    all_: Annotated[bool, ALL] = False,
    test: Annotated[str | None, TEST] = None,
    into: Annotated[str | None, INTO] = None,
    retest: Annotated[bool, RETEST] = False,
    jobs: Annotated[int | None, JOBS] = None,
    timeout: Annotated[int | None, TIMEOUT] = None,
) -> LandReport:
    """Merge work onto its target and test it as `land` would, with its producers. Nothing moves.

    A pass is recorded, so landing the same tree then runs no test.
    """
    repo, flags = repo_of(plane), {"timeout": timeout, "jobs": jobs}
    options = Options(How(Mode.TEST, retest=retest, found=all_), test=test, into=into, flags=flags)
    if not (names or all_):
        if is_main_checkout(repo):
            raise InvalidInput("there is nothing named to test", hint="Name an agent, or pass --all.")
        names = [acting_agent(plane, None).name]
    names, busy = chosen_names(plane, names, options)
    with plane.read() as tx:
        producers = [each.name for each in with_producers(tx, names) if each.name not in names]
    batches = options.batches(plane, repo, options.sources(plane, repo, [*producers, *names]))
    return report_of(repo, [each for batch in batches for each in batch.land()], busy, found=all_)

"""The `land` operation."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_git.process import GitError
from interlock_git.repo import repo_of
from interlock_land.approval.approvals import record_approval
from interlock_land.finished import finished_agents
from interlock_land.job import Result
from interlock_land.mode import How, Mode
from interlock_land.reasons import Reason
from interlock_land.report import Landing, LandReport, question, report_of, view
from interlock_land.request import Options
from interlock_land.settings import Style
from interlock_land.signing import Method
from interlock_land.test_results import Status
from interlock_land.waiting import land_in_turn

ALL = Param("Every agent that has work and is not in the middle of a turn.")
TEST = Param("The test command. Default: `test` in the settings.")
INTO = Param("The branch. Default: the agent's own, else the main checkout's.")
RETEST = Param("Run the tests even if their result is recorded.")
JOBS = Param("How many merges to test at once, each in a checkout of its own.")
TIMEOUT = Param("Seconds allowed for each command.")
HISTORY = Param("How the commits join the target: merge, rebase or squash.")
MESSAGE = Param("The commit message. Default: the task.", "-m, --message")


@operation(section="Everyday", text=True, view=view, refused=lambda r: bool(r.not_landed), runs_commands=True)
def land(
    plane: Plane,
    names: Annotated[Sequence[str], Param("Started agents, branches or worktrees.", "NAME")] = (),
    *,
    all_: Annotated[bool, ALL] = False,
    ready: Annotated[bool, Param("Only work that is marked ready. With no NAME, all of that.")] = False,
    dry_run: Annotated[bool, Param("Say what would happen. No test runs, and nothing moves.")] = False,
    retest: Annotated[bool, RETEST] = False,
    jobs: Annotated[int | None, JOBS] = None,
    test: Annotated[str | None, TEST] = None,
    no_test: Annotated[bool, Param("Land without tests. Only certain merges can.", trust="operator")] = False,
    allow: Annotated[
        Sequence[Reason], Param("A reason for approval to waive. Repeatable.", trust="operator")
    ] = (),
    into: Annotated[str | None, INTO] = None,
    history: Annotated[Style | None, HISTORY] = None,
    message: Annotated[str | None, MESSAGE] = None,
    push: Annotated[
        bool, Param("Land on the remote's branch, if that has not moved meanwhile.", trust="operator")
    ] = False,
    timeout: Annotated[int | None, TIMEOUT] = None,
    run_acceptance: Annotated[bool, Param("Also run each intent's own acceptance commands.")] = False,
    sandbox: Annotated[
        str | None, Param("Run the tests in this sandbox, or not at all.", trust="operator")
    ] = None,
    repair: Annotated[str | None, Param("A command to run in the worktree of work that fails.")] = None,
    attempts: Annotated[int | None, Param("How many times to try, with a repair in between.")] = None,
    signing_key_env: Annotated[
        str | None, Param("Sign the evidence with this variable.", trust="env")
    ] = None,
    signing_method: Annotated[Method | None, Param("hmac-sha256 or ed25519.")] = None,
) -> LandReport:
    """Merge work onto its target branch, test that exact tree, and move the branch if it passes.

    Commits, edits and untracked files all land, and are committed on the agent's branch; its files
    stay as they are. What fails or needs a person's approval is left out with the reason, and the rest lands.
    """
    repo, everyone = repo_of(plane), all_ or (ready and not names)
    if not (names or everyone):
        hint = "Name an agent, a branch or a worktree, or pass --all."
        raise InvalidInput("there is nothing named to land", hint=hint)
    flags = {
        "history": history,
        "timeout": timeout,
        "jobs": jobs,
        "run_acceptance": run_acceptance or None,
        "repair": repair,
        "attempts": attempts,
        "signing_key_env": signing_key_env,
        "signing_method": signing_method,
    }
    mode = Mode.DRY_RUN if dry_run else Mode.LAND
    how = How(mode, push=push, retest=retest, only_ready=ready, found=everyone, message=message)
    options = Options(how, test=test, no_test=no_test, allow=allow, into=into, sandbox=sandbox, flags=flags)
    names, busy = chosen_names(plane, names, options)
    if dry_run:
        batches = options.batches(plane, repo, options.sources(plane, repo, names))
        return report_of(repo, [each for batch in batches for each in batch.land()], busy, found=everyone)
    results: dict[str, Landing] = {}
    while names:
        tried = land_in_turn(plane, repo, names, options)
        results |= {landing.name: landing for landing in tried}
        # The lock is free while the person thinks.
        approved = [each.name for each in tried if person_approves(plane, each)]
        names = approved and [*approved, *(each.name for each in tried if each.result is Result.WAITING)]
    if any(result.landed for result in results.values()):
        with suppress(GitError):  # the landing stands
            repo.auto_gc()
    return report_of(repo, list(results.values()), busy, found=everyone)


def chosen_names(plane: Plane, names: Sequence[str], options: Options) -> tuple[Sequence[str], list[str]]:
    """The workers to take, and the agents that are passed over because they are in the middle of a turn."""
    if not (how := options.how).found:
        return names, []
    if names:
        raise InvalidInput("--all takes no NAME", hint="Leave out one or the other.")
    agents = finished_agents(plane, only_ready=how.only_ready, other_hosts=how.push)
    finished, busy = (
        [each.name for each in group if options.into in (None, each.target)] for group in agents
    )
    return finished, busy


def person_approves(plane: Plane, landing: Landing) -> bool:
    """Ask at the terminal, if there is one. A yes holds for the content and the reasons that were shown."""
    if not landing.questions or landing.tests not in (Status.NOT_RUN, Status.PASSED):
        return False
    if approves := bool(plane.confirm(question(landing))):
        record_approval(plane, landing.name, landing.content, landing.reasons)
    return approves

"""`interlock undo`: the verb, and giving the work back to its agent."""

import shlex
from itertools import pairwise
from typing import Annotated

import attrs

from interlock import InterlockError, Param, Plane, load, operation
from interlock.audit import latest, log
from interlock.errors import InvalidInput, NotFound, WrongState
from interlock_agents.start import Started, is_cut_short, start_again
from interlock_git.repo import Repo, repo_of
from interlock_land.land import MESSAGE, RETEST, TEST, TIMEOUT
from interlock_land.mode import How, Mode
from interlock_land.request import Options
from interlock_land.sources import find_source
from interlock_land.undo.report import Outcome, UndoReport, view
from interlock_land.undo.take_out import Undoer
from interlock_land.watch.lease import goes_by_request
from interlock_work.agents import AGENTS, Agent, Landed, is_local, local_worktree
from interlock_work.enrolment import blocking_reasons
from interlock_work.refresh import visit
from interlock_work.reverts import UNDOS, Undo
from interlock_work.tables import READY
from interlock_work.targets import default_target


@operation(
    section="Everyday",
    operator=True,
    text=True,
    view=view,
    refused=lambda r: r.is_refused,
    runs_commands=True,
)
def undo(
    plane: Plane,
    name: Annotated[str, Param("An agent or a branch. It may have been cleaned or deleted since.")],
    *,
    dry_run: Annotated[bool, Param("Say what would happen. No test runs, and nothing moves.")] = False,
    push: Annotated[bool, Param("Undo it on the remote's branch, if that has not moved meanwhile.")] = False,
    pr: Annotated[bool, Param("Open a pull request that undoes it, and leave the target alone.")] = False,
    message: Annotated[str | None, attrs.evolve(MESSAGE, help="The commit message.")] = None,
    into: Annotated[
        str | None, Param("The branch. Default: the agent's own, else the main checkout's.")
    ] = None,
    test: Annotated[str | None, TEST] = None,
    no_test: Annotated[bool, Param("Undo it without tests, if that takes only certain merges.")] = False,
    retest: Annotated[bool, RETEST] = False,
    timeout: Annotated[int | None, TIMEOUT] = None,
) -> UndoReport:
    """Take NAME's last landing out of the target by a new commit, and give the work back to NAME.

    Later work stays, even in the same function. The result is tested as a landing is. On a conflict or a
    failure nothing moves, and the report names the work that depends on the landing.
    """
    if push and pr:
        raise InvalidInput("--push and --pr contradict each other", hint="Leave one out.")
    if not name.strip() or "\0" in name:
        raise InvalidInput(
            f"{name!r} names no agent or branch", hint="`interlock log` shows what has landed."
        )
    repo = repo_of(plane)
    name = _own_name(plane, repo, name)
    last = _last_known(plane, name)
    target = into or (last.target if last else default_target(repo))
    if name == target or (name.endswith(f"/{target}") and repo.resolve(f"refs/remotes/{name}")):
        raise InvalidInput(f"{name} is the target itself", hint="Name the agent or branch that landed.")
    how = How(Mode.DRY_RUN if dry_run else Mode.LAND, push=push, retest=retest, message=message)
    options = Options(how, test=test, no_test=no_test, into=into, flags={"timeout": timeout})
    task = last.task if last else ""
    report = Undoer(options.batch(plane, repo, target, []), name, task, as_request=pr).run()
    if dry_run or report.result not in (Outcome.UNDONE, Outcome.ALREADY_UNDONE):
        return report
    return _finish(plane, report, task)


def _own_name(plane: Plane, repo: Repo, given: str) -> str:
    """As for `land`, an agent may be given by its branch or its worktree."""
    try:
        return given if _last_known(plane, given) else find_source(plane, repo, given).name
    except NotFound:
        return given


def _last_known(plane: Plane, name: str) -> Agent | None:
    """The agent, or as it was when it started if it has been cleaned."""
    with plane.read() as tx:
        if agent := AGENTS.get(tx, name):
            return agent
        event = next(latest(tx, ("agent_started", "agent_enrolled"), name), None)
    return load(event.payload_json, Agent) if event else None


def _finish(plane: Plane, report: UndoReport, task: str) -> UndoReport:
    """Every step can be taken twice, so the same command finishes an undo that was killed."""
    name, commit = report.name, str(report.commit)
    with plane.read() as tx:
        record = UNDOS.get(tx, name)
    if record is None or record.finished or not _came_after(repo_of(plane), report, record):
        return report
    try:
        report = _give_back(plane, report, record, task)
    except InterlockError as error:
        report = _without_worktree(report, f"{name} got no new worktree, as {error.message}.")
    with plane.write() as tx:
        if (now := UNDOS.get(tx, name)) and now.after == record.after and not now.finished:
            UNDOS.put(tx, attrs.evolve(now, finished=True))
            READY.delete(tx, *READY.scan(tx, name))
            facts = {"target": report.target, "commit": commit, "landed_in": report.landed_in}
            facts |= {"worktree": report.worktree, "evidence_path": record.evidence_path}
            log(tx, "work_undone", name, None, facts)
    return report


def _came_after(repo: Repo, report: UndoReport, record: Undo) -> bool:
    """Whether the record is of this landing. If not, plain git reverted that."""
    commits = (str(report.landed_in), record.before, str(report.commit))
    return repo.has_object(record.before) and all(repo.is_ancestor(*pair) for pair in pairwise(commits))


def _with_setup(report: UndoReport, started: Started) -> UndoReport:
    if not started.started:
        raise WrongState(" ".join(blocking_reasons(started.decision)).rstrip("."))
    if started.setup and not started.setup.passed:
        return attrs.evolve(report, note=f"Its set-up failed, so run `{started.setup.command}` there again.")
    return report


def _without_worktree(report: UndoReport, why: str) -> UndoReport:
    revert = f"git revert {str(report.commit)[:7]}"
    return attrs.evolve(report, note=f"{why} On a new branch, `{revert}` brings the work back.")


def _give_back(plane: Plane, report: UndoReport, record: Undo, task: str) -> UndoReport:
    name, repo = report.name, repo_of(plane).main
    # A new worktree starts from the target as it was, with the undo in reverse as its one landing.
    landed = Landed(record.after, record.before, record.before)
    with plane.read() as tx:
        agent = AGENTS.get(tx, name)
    if agent is None and repo.resolve(name):
        land = shlex.join(["interlock", "pr" if goes_by_request(plane) else "land", name])
        return attrs.evolve(report, note=f"The work is still on {name}, and `{land}` lands it again.")
    if agent is None or landed in agent.landings:
        with plane.write() as tx:
            UNDOS.put(tx, attrs.evolve(record, landings=tuple(dict.fromkeys([*record.landings, landed]))))
        if agent is None or is_cut_short(agent):
            report = _with_setup(report, start_again(plane, name, task, report.target, landed))
        with plane.read() as tx:
            agent = AGENTS.get(tx, name)
        assert agent
        report = attrs.evolve(report, restored=True)
    elif not is_local(repo, agent):
        return attrs.evolve(report, note=f"{name} works on another host, and has its work back there.")
    elif not local_worktree(agent):
        return _without_worktree(report, f"The worktree of {name}, {agent.worktree}, is gone.")
    elif {*record.landings}.isdisjoint(agent.landings):
        return _without_worktree(report, f"Another agent has the name {name} now.")
    visit(plane, agent)  # its work has its place again, and its next hook reply says why
    return attrs.evolve(report, worktree=agent.worktree)

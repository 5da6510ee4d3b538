"""The `run` operation."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock.processes import handling
from interlock.settings import with_flags
from interlock_git.locks import file_lock
from interlock_git.repo import repo_of
from interlock_land.approval.waivers import require_person
from interlock_land.land import TEST
from interlock_land.page import UI, showing_page
from interlock_land.push import remote_for
from interlock_land.reasons import Reason
from interlock_land.watch.lease import leadership
from interlock_land.watch.loop import Watch
from interlock_land.watch.verb import new_watch, sending_of
from interlock_run.claiming import Claim, wanted_tasks
from interlock_run.kept_flags import KeptFlags
from interlock_run.loop import Loop
from interlock_run.processes import Processes
from interlock_run.programs import Program, all_programs, program_name
from interlock_run.records import NEEDS_PERSON, Records, State, TaskRecord
from interlock_run.settings import RunSettings, run_settings
from interlock_run.steps import Steps
from interlock_run.tasks import Task
from interlock_run.view import Row, Summary, Table, Update, view
from interlock_run.watching import Watching, require_same_delivery
from interlock_work.targets import default_target, tip_of


@operation(
    section="Everyday",
    text=True,
    view=view,
    live=lambda item: isinstance(item, Table),
    operator=True,
    runs_commands=True,
    refused=lambda last: isinstance(last, Summary) and bool(last.not_landed),
)
def run(
    plane: Plane,
    name: Annotated[str | None, Param("A name for the task. Alone, it has that task try again.")] = None,
    *,
    task: Annotated[str | None, Param("What the agent is to do.")] = None,
    tasks: Annotated[Path | None, Param("A file of tasks, in TOML or as a Markdown list.")] = None,
    agent: Annotated[str | None, Param("A host, such as `claude`, or a NAME of [run.agents.NAME].")] = None,
    after: Annotated[Sequence[str], Param("Start once this task or agent has landed. Repeatable.")] = (),
    scope: Annotated[Sequence[str], Param("Reserve this path or glob, as `start` does. Repeatable.")] = (),
    into: Annotated[str | None, Param("The branch to land on. Default: the main checkout's.")] = None,
    jobs: Annotated[int | None, Param("How many agents work at once. Default: 4.")] = None,
    attempts: Annotated[int | None, Param("How often each may hand its work in. Default: 3.")] = None,
    timeout: Annotated[float | None, Param("Seconds that each task's agent may work. Default: 3600.")] = None,
    budget: Annotated[float | None, Param("US dollars that each task may cost.")] = None,
    budget_tokens: Annotated[int | None, Param("Tokens that each task may use.")] = None,
    push: Annotated[bool, Param("Land on the remote's branch.")] = False,
    pr: Annotated[bool, Param("Open pull requests in place of landing, and follow their review.")] = False,
    draft: Annotated[bool, Param("With --pr, open them as drafts.")] = False,
    auto_merge: Annotated[bool, Param("With --pr, ask the forge to merge each when it is green.")] = False,
    once: Annotated[bool, Param("With --pr, end once the requests are open.")] = False,
    stay: Annotated[bool, Param("Run until Ctrl-C, to act on `say`, `approve` and signals.")] = False,
    notify: Annotated[str | None, Param("A command to run when a person is needed.")] = None,
    allow: Annotated[Sequence[Reason], Param("A reason for approval to waive. Repeatable.")] = (),
    test: Annotated[str | None, TEST] = None,
    ui: Annotated[bool, UI] = False,
) -> Iterator[Update | Table | Summary]:
    """Have agents do tasks, each in its own worktree, and land their work as it passes.

    Work that does not land goes back to its agent with the reason. After Ctrl-C the same command carries
    on, and with no task at all it carries on with every one that has not landed. A task keeps its --pr or
    --push, and its budget.
    """
    repo = repo_of(plane)
    if tasks and (name or task is not None or after or scope):
        raise InvalidInput("NAME, --task, --after and --scope are for one task", hint="Put them in the file.")
    if not (name or task) and (after or scope):
        raise InvalidInput("--after and --scope need a task", hint="Add --task TEXT.")
    if task is not None and not task.strip():
        raise InvalidInput("the task is empty", hint="Say what the agent is to do.")
    if once and stay:
        raise InvalidInput("--once and --stay contradict each other", hint="Leave one out.")
    if ui:
        require_person(plane, "run --ui")
    listed = wanted_tasks(plane, Task(name=name or "", task=task or "", after=after, scope=scope), tasks)
    is_listed, records = bool(tasks or task), Records.of(plane)
    given = KeptFlags(
        pr=pr, push=push, draft=draft, auto_merge=auto_merge, budget=budget, budget_tokens=budget_tokens
    )
    kept = given.filled_from(_earlier_flags(records, listed, is_listed=is_listed))
    flags = {"jobs": jobs, "attempts": attempts, "timeout": timeout}
    budgets = {"budget": kept.budget, "budget_tokens": kept.budget_tokens}
    limits = with_flags(run_settings(plane), flags | budgets, "run")
    sending = sending_of(plane, pr=kept.pr, push=kept.push, draft=kept.draft, auto_merge=kept.auto_merge)
    watch = new_watch(plane, sending, push=kept.push, notify=notify, allow=allow, test=test)
    require_same_delivery(watch)
    tip_of(repo, target := into or default_target(repo))
    if remote := remote_for(plane, repo, push=kept.push or kept.pr):
        remote.urls()  # raises if there is none, before any agent has cost money
    quiet = watch.plane.reporting(lambda _: None)  # a line on standard error would break the table
    steps = Steps(quiet, records, limits, all_programs(plane), test or plane.settings.test or None)
    wanted = [_with_agent(steps, each, agent, is_listed=is_listed) for each in listed]
    run_id = f"{time.time_ns()}-{os.getpid()}"
    claim = Claim(steps, run_id, into, target, kept, afresh=bool(name and not task))
    notes = [Update("carrying_on", [], f"with {kept}, as before")] if kept != given else []

    def stays_for(record: TaskRecord) -> bool:
        return stay or (ui and not once and record.state in NEEDS_PERSON)

    return _items(claim, wanted, watch, stays_for, notes, follows_reviews=kept.pr and not once, ui=ui)


def _earlier_flags(records: Records, tasks: Sequence[Task], *, is_listed: bool) -> dict[str, KeptFlags]:
    """By task. A list may still have tasks that landed long ago, and those have no say."""
    found = filter(None, (records.get(each.name) for each in tasks))
    return {r.name: r.flags for r in found if r.flags and not (is_listed and r.state is State.LANDED)}


def _with_agent(steps: Steps, task: Task, flag: str | None, *, is_listed: bool) -> Task:
    """A file's word beats the flag, and the flag beats what an earlier run chose."""
    earlier = steps.records.get(task.name)
    choices = [
        task.agent if is_listed else "",
        flag,
        earlier.task.agent if earlier else "",
        steps.limits.agent,
    ]
    name = program_name(steps.programs, next(filter(None, choices), ""))
    _require_meter(steps.programs[name], steps.limits)
    return attrs.evolve(task, agent=name)


def _require_meter(program: Program, limits: RunSettings) -> None:
    if limits.budget and not (program.driver.reports_cost or limits.budget_tokens):
        message = f"{program.name} reports no cost in dollars, so --budget cannot bound it"
        raise InvalidInput(message, hint="Add --budget-tokens, or use --timeout alone.")


def _items(
    claim: Claim,
    tasks: Sequence[Task],
    watch: Watch,
    stays_for: Callable[[TaskRecord], bool],
    notes: Sequence[Update],
    *,
    follows_reviews: bool,
    ui: bool,
) -> Iterator[Update | Table | Summary]:
    began, records = time.monotonic(), claim.steps.records
    with ExitStack() as stack:
        stack.enter_context(showing_page(watch.plane, ui))
        with records.lock():  # or another run could take the new file for a dead run's
            stack.enter_context(file_lock(records.run_file(claim.run)))
        own = claim.take(tasks)
        interrupted = stack.enter_context(_interruption())
        yield from notes
        if earlier := [name for name, each in own.items() if each.state is State.LANDED]:
            yield Update("landed_earlier", earlier, "to have a task done again, give it another name")
        held = stack.enter_context(leadership(watch.plane, among_hosts=watch.options.how.push))
        watching = stack.enter_context(closing(Watching(watch, held, records)))
        processes = Processes(records.run_file(claim.run, "keeper"), watch.wake)
        loop = Loop(claim.steps, own, watching, processes, follows_reviews, stays_for)
        yield from stack.enter_context(closing(loop)).updates(until=interrupted)
        yield Table([])
    rows = [Row.of(each, live=False) for each in own.values()]
    yield Summary.of(rows, time.monotonic() - began, interrupted=interrupted())


@contextmanager
def _interruption() -> Iterator[Callable[[], bool]]:
    """Gives whether the run was asked to end. It then ends between two rounds, or at once if asked twice."""
    asked: list[int] = []

    def note(number: int, _: object) -> None:
        asked.append(number)
        if asked.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    with handling(note, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        yield lambda: bool(asked)

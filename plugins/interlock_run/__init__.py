"""`interlock run`: from a list of tasks to tested work on the target.

verb.py        the operation
tasks.py       a task, and the checks of a list of them
task_files.py  reads TOML and Markdown
programs.py    the program that is an agent: a host, or one from the settings
records.py     each task's state, on disk
claiming.py    makes tasks this run's, and carries on from an earlier one
kept_flags.py  the flags that a task keeps from one run to the next
loop.py        starts what is due, and ends when nothing is
states.py      what has become of a task, as the store and the last verdict have it
verdicts.py    what tests and landings have found, whichever process ran them
waking.py      the messages for which an idle agent is resumed
prompts.py     what agents are told
turns.py       one turn's command line, output and report
processes.py   starts and ends agents, through keeper.py
steps.py       what is done before and after each turn
watching.py    the watch, which does all the testing and landing.
view.py        lines, the table and the summary
control.py     `tasks`, `say` and `stop`
logs.py        `logs`
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane
    from interlock_land.report import Landing

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "run": "interlock_run.verb:run",
        "tasks": "interlock_run.control:tasks",
        "logs": "interlock_run.logs:logs",
        "say": "interlock_run.control:say",
        "stop": "interlock_run.control:stop",
    }


@hookimpl(optionalhook=True)
def interlock_work_tried(plane: "Plane", landings: "Sequence[Landing]", tip: str, lands: bool) -> None:
    if plane.repository and (plane.repository.state_dir / "tasks").exists():
        from interlock_run.verdicts import note_verdicts

        note_verdicts(plane, landings, tip, lands=lands)

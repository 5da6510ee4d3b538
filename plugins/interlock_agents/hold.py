"""`interlock hold`."""

import signal
import subprocess
from collections.abc import Sequence
from typing import Annotated

from interlock import Param, Plane, operation
from interlock.admission.admit import resume
from interlock.errors import InvalidInput, WrongState
from interlock.lifecycle.leases import kept_alive
from interlock.lifecycle.records import LIVE, State, fetch, find, live
from interlock.processes import handling
from interlock.sandbox import operator_environment
from interlock_agents.sessions import set_activity
from interlock_work.agents import AGENTS
from interlock_work.tables import Activity


def _live_intents(plane: Plane, name: str) -> list[str]:
    with plane.read() as tx:
        if find(tx, name) is None and (owned := live(tx, "owner", name)):
            return [record.intent_id for record in owned]
        record = fetch(tx, name, (*LIVE, State.EXPIRED, State.COMPLETED))
    if record.state not in LIVE and not (decision := resume(plane, name)).allowed:
        raise WrongState(f"{name} cannot have its scope back yet", hint=decision.guidance)
    return [name]


def _note(plane: Plane, name: str, activity: Activity) -> None:
    with plane.write() as tx:
        if AGENTS.get(tx, name):
            set_activity(tx, name, activity)


def _run(plane: Plane, command: Sequence[str]) -> int:
    """Unlike a test command, this one keeps the terminal, and decides for itself what Ctrl-C means."""
    try:
        child = subprocess.Popen(command, cwd=plane.cwd, env=operator_environment(plane))
    except (OSError, ValueError) as error:
        raise InvalidInput(f"cannot run {command[0]}: {error}", hint="Give the command after `--`.") from None
    with handling(lambda *_: None, signal.SIGINT), handling(lambda *_: child.terminate(), signal.SIGTERM):
        status = child.wait()
    return 128 - status if status < 0 else status


@operation(section="Everyday", operator=True, passthrough=True)
def hold(
    plane: Plane,
    name: Annotated[str, Param("An agent, an intent, or the owner of some claims.")],
    command: Annotated[list[str], Param("The command and its arguments, after `--`.")],
) -> int:
    """Run a command, and keep NAME's lease alive for as long as it runs.

    This is for holders without hooks, which would renew it. The exit status is the command's.
    """
    if not (words := command[command[:1] == ["--"] :]):
        raise InvalidInput("there is no command to run", hint="Give it after `--`.")
    with kept_alive(plane, _live_intents(plane, name)):
        _note(plane, name, Activity.WORKING)
        try:
            return _run(plane, words)
        finally:
            _note(plane, name, Activity.IDLE)

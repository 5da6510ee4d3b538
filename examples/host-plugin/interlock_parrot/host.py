"""Parrot's hook protocol, settings file and command lines."""

from interlock_hosts.adapter import Adapter
from interlock_hosts.driver import Invocation
from interlock_hosts.files import sample_write, write
from interlock_hosts.moments import Moment
from interlock_hosts.steps import Said, Spent, at, json_driver


def command(job):
    return Invocation(("parrot", *job.arguments, job.prompt))


def steps(line):
    """It keeps no conversation, so there is no `Session`, and each turn is given the whole task."""
    yield Said(at(line, str, "says"))
    yield Spent(at(line, int, "tokens"))


PARROT = Adapter(
    name="parrot",
    title="Parrot",
    executables=("parrot",),
    translate=lambda payload: {"hook_event_name": payload.get("event")} | payload,
    before_tool="before",
    after_tool=("after",),
    other_events={"done": Moment.STOP},
    drops_context=("before", "after", "done"),
    edit_tools={"write": write},
    shell_tools=(),
    mcp_tools="mcp:.*",
    mcp_name="mcp:interlock:{}",
    deny=lambda reason: {"veto": reason},
    add_context=lambda event, text: {},
    continue_turn=lambda reason: {},
    sample=sample_write("write", "file_path", "content"),
    hook_files=(".parrot/settings.json",),
    mcp_file=".parrot/settings.json",
    flat_hooks=True,
    driver=json_driver(command, command, steps, login="parrot login"),
)

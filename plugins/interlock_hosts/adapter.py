"""What Interlock must know of a host: its events, tools, replies and settings files."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import attrs

from interlock_hosts.driver import Driver
from interlock_hosts.files import FileReader, Json
from interlock_hosts.moments import Moment, Touch
from interlock_hosts.programs import SERVER, SERVER_ARGS, executable

# From a tool's input and the folder of the call, the files as the call would leave them.
EditTool = Callable[[Json, str, FileReader], Sequence[Touch]]
Hook = tuple[str, str | None]  # an event, and a pattern for the tools that it is limited to
_ONLY_FOR_STATUS = (Moment.NEEDS_INPUT, Moment.SESSION_END)

# What follows a hook's command, for when the executable is missing. Gemini CLI reads status 127 as a denial,
# and 1 as a warning. Copilot CLI reads every status but 0 as a denial.
EXIT_1 = "|| exit 1"
PRINT_WARNING = """|| echo '{"systemMessage": "Interlock did not run. Run interlock init again."}'"""


@attrs.frozen(kw_only=True)
class Adapter:
    name: str
    title: str
    executables: tuple[str, ...]

    # The host's events.
    # To the keys that Claude Code's payloads have.
    translate: Callable[[Json], Json] = lambda payload: payload
    before_tool: str
    after_tool: tuple[str, ...]
    other_events: Mapping[str, Moment]
    drops_context: tuple[str, ...] = ()  # events whose reply must not add context
    ignores: Callable[[Json], bool] = lambda payload: False
    # Whether a payload is this host's, given the other host whose hook it came through.
    sent_through: Callable[[str, Json], bool] = lambda host, payload: False

    # Its tools.
    edit_tools: Mapping[str, EditTool]
    shell_tools: tuple[str, ...]
    read_tools: tuple[str, ...] = ()
    question_tools: tuple[str, ...] = ()  # ask the person, and raise no event of their own
    mcp_tools: str  # a pattern. An MCP tool may write any file, as a shell command may.
    mcp_name: str  # what the model calls one of Interlock's tools, with {} for the tool
    # If one MCP server serves all of a session's worktrees: the key in a call's `_meta` of its `tool_use_id`.
    mcp_call_id: str = ""

    # Its replies.
    deny: Callable[[str], Json]
    add_context: Callable[[str, str], Json]  # from the event's name and the text
    continue_turn: Callable[[str], Json]
    silence: str = ""  # the reply that changes nothing
    sample: Callable[[str, str], Json]  # a tool call that writes a text to a path, for `doctor`

    # Its settings.
    hook_files: tuple[str, ...]  # Interlock's hooks go in the first, unless another has them already
    mcp_file: str
    mcp_options: Json = attrs.field(factory=dict, hash=False)  # more keys for the server's entry
    # For a host that loads code in place of settings: the source of its one file, after `HOOK` and `SERVER`.
    script: Callable[[], str] | None = None
    if_missing: str = EXIT_1
    flat_hooks: bool = False  # an event lists handlers, rather than groups of them
    timeout: int = 60  # a minute, in the host's unit
    allows_comments: bool = False  # in its JSON
    hooks_disabled: Callable[[Json], bool] = lambda settings: False
    manual_step: str = ""  # what the user must still do in the host after `init`
    # Given the main checkout: why the host would skip hooks that are installed. It may run the host.
    why_skipped: Callable[[Path], str | None] = lambda root: None
    # In a project or a home, a sign of its use. Default: that of its hook file.
    folders: tuple[str, ...] = ()
    hook_folders: tuple[str, ...] = ()  # it runs whatever is put in these
    own_worktrees: str = ""  # the folder of the worktrees that it makes, where the main checkout's hooks run
    # Patterns of ignored files that it writes itself, which `clean` may delete.
    own_files: tuple[str, ...] = ()

    driver: Driver | None = None  # None if `run` cannot start it

    @property
    def hooks(self) -> list[Hook]:
        """Every hook that `init` installs."""
        writers = [*self.edit_tools, *self.shell_tools]
        after = "|".join([*writers, *self.read_tools, self.mcp_tools])
        return [
            (self.before_tool, "|".join(writers)),
            *((event, after) for event in self.after_tool),
            *((event, None) for event, moment in self.other_events.items() if moment not in _ONLY_FOR_STATUS),
            *self.optional_hooks,
        ]

    @property
    def optional_hooks(self) -> list[Hook]:
        """Edits are checked without these. They keep `status` right, and say where an MCP call is from."""
        # A question tool has a hook of its own, because Codex skips a changed hook until it is trusted again.
        events = [event for event, moment in self.other_events.items() if moment in _ONLY_FOR_STATUS]
        tools = [*self.question_tools, *([self.mcp_name.format(".*")] if self.mcp_call_id else [])]
        return [*((event, None) for event in events), *((self.before_tool, tool) for tool in tools)]

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.hook_files, self.mcp_file]))

    def hook_command(self) -> str:
        return f"{shlex.quote(executable('interlock-hook'))} {self.name} {self.if_missing}"

    def server_entry(self) -> Json:
        return {"command": executable("interlock-mcp"), "args": SERVER_ARGS, **self.mcp_options}

    def mcp_settings(self) -> Json:
        return {"mcpServers": {SERVER: self.server_entry()}}


def additional_context(event: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

"""What Interlock must know of a host: its events, tools, replies and settings files."""

from collections.abc import Callable, Mapping, Sequence

import attrs

from interlock_hosts.driver import Driver
from interlock_hosts.files import FileReader, Json
from interlock_hosts.moments import Moment, Touch

# From a tool's input and the folder of the call, the files as the call would leave them.
EditTool = Callable[[Json, str, FileReader], Sequence[Touch]]
Hook = tuple[str, str | None]  # an event, and a pattern for the tools that it is limited to
_ONLY_FOR_STATUS = (Moment.NEEDS_INPUT, Moment.SESSION_END)


@attrs.frozen(kw_only=True)
class Adapter:
    name: str
    title: str
    executables: tuple[str, ...]

    # The host's events.
    before_tool: str
    after_tool: tuple[str, ...]
    other_events: Mapping[str, Moment]
    drops_context: tuple[str, ...] = ()  # events whose reply must not add context
    ignores: Callable[[Json], bool] = lambda payload: False

    # Its tools.
    edit_tools: Mapping[str, EditTool]
    shell_tools: tuple[str, ...]
    read_tools: tuple[str, ...] = ()
    question_tools: tuple[str, ...] = ()  # ask the person, and raise no event of their own
    mcp_prefix: str  # an MCP tool may write any file, as a shell command may

    # Its replies.
    deny: Callable[[str], Json]
    add_context: Callable[[str, str], Json]  # from the event's name and the text
    continue_turn: Callable[[str], Json]
    silence: str = ""  # the reply that changes nothing
    sample: Callable[[str, str], Json]  # a tool call that writes a text to a path, for `doctor`

    # Its settings.
    hook_files: tuple[str, ...]  # Interlock's hooks go in the first, unless another has them already
    mcp_file: str
    flat_hooks: bool = False  # an event lists handlers, rather than groups of them
    timeout: int = 60  # a minute, in the host's unit
    allows_comments: bool = False  # in its JSON
    hooks_disabled: Callable[[Json], bool] = lambda settings: False
    manual_step: str = ""  # what the user must still do in the host after `init`

    driver: Driver | None = None  # None if `run` cannot start it

    @property
    def hooks(self) -> list[Hook]:
        """Every hook that `init` installs."""
        writers = [*self.edit_tools, *self.shell_tools]
        after = "|".join([*writers, *self.read_tools, f"{self.mcp_prefix}.*"])
        return [
            (self.before_tool, "|".join(writers)),
            *((event, after) for event in self.after_tool),
            *((event, None) for event, moment in self.other_events.items() if moment not in _ONLY_FOR_STATUS),
            *self.optional_hooks,
        ]

    @property
    def optional_hooks(self) -> list[Hook]:
        """The hooks that only keep an agent's state in `status` right. Edits are checked without them."""
        # A question tool has a hook of its own, because Codex skips a changed hook until it is trusted again.
        events = [event for event, moment in self.other_events.items() if moment in _ONLY_FOR_STATUS]
        return [*((event, None) for event in events), *((self.before_tool, t) for t in self.question_tools)]


def additional_context(event: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

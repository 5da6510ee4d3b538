"""What Interlock must know of a host: its events, tools, replies and settings files."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto

import attrs

from interlock_agents.events import Touch
from interlock_agents.hosts.files import Disk, Json

# From a tool's input and the folder of the call, the files as the call would leave them.
Editor = Callable[[Json, str, Disk], Sequence[Touch]]


class Stage(Enum):
    BEFORE_TOOL = auto()
    AFTER_TOOL = auto()
    PROMPT = auto()
    START = auto()
    STOP = auto()


@attrs.frozen(kw_only=True)
class Adapter:
    name: str
    title: str
    executables: tuple[str, ...]

    events: Mapping[str, Stage]
    editors: Mapping[str, Editor]
    shells: tuple[str, ...]
    readers: tuple[str, ...] = ()
    mcp_prefix: str  # such tools may write files unseen, as a shell command may
    mute: tuple[str, ...] = ()  # the events on which the host drops context
    hypothetical: tuple[str, ...] = ()  # payload flags which say that no local file will change

    deny: Callable[[str], Json]
    tell: Callable[[str, str], Json]  # given the event's name too
    keep_going: Callable[[str], Json]
    silence: str = ""
    sample: Callable[[str, str], Json]  # the name and input of a tool call that writes a file, for `doctor`

    hook_files: tuple[str, ...]  # ours go in the first, unless another has them already
    mcp_file: str
    flat: bool = False  # an event lists handlers, rather than groups of them
    timeout: int = 60  # a minute, in the host's unit
    comments: bool = False  # whether its JSON may have them
    switched_off: Callable[[Json], bool] = lambda settings: False  # whether settings disable every hook
    first_use: str = ""  # what the user must still do in the host

    @property
    def before_tool(self) -> str:
        return next(name for name, stage in self.events.items() if stage is Stage.BEFORE_TOOL)

    def matcher(self, stage: Stage) -> str | None:
        tools = [*self.editors, *self.shells]
        if stage is Stage.AFTER_TOOL:
            return "|".join([*tools, *self.readers, f"{self.mcp_prefix}.*"])
        return "|".join(tools) if stage is Stage.BEFORE_TOOL else None


def additional_context(event: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

"""What a coding agent is doing, in terms that belong to no host, and what we answer."""

from enum import StrEnum

import attrs


class Moment(StrEnum):
    BEFORE_EDIT = "before_edit"
    AFTER_EDIT = "after_edit"  # also when the edit failed or was declined
    BEFORE_SHELL = "before_shell"
    AFTER_SHELL = "after_shell"  # also when the command failed
    READ = "read"
    PROMPT = "prompt"
    SESSION_START = "session_start"  # a subagent's too
    STOP = "stop"  # the end of a turn, a subagent or a session


@attrs.frozen
class Touch:
    """One file of a tool call. A move is a deletion and a write."""

    path: str  # absolute, or relative to the event's folder
    # Before an edit, the bytes that it would leave. With None it is judged afterwards, like a shell write.
    content: bytes | None = None
    deleted: bool = False


@attrs.frozen
class Event:
    moment: Moment
    cwd: str
    files: tuple[Touch, ...] = ()
    host: str = ""  # such as "claude"
    session: str = ""
    subagent: str = ""
    prompt: str = ""  # its first line is shown as the task of an agent that has none
    can_tell: bool = True  # False where the host would drop `context`; the news then waits for a later event


@attrs.frozen
class Reply:
    denial: str | None = None  # only before an edit
    context: str = ""  # for the model; empty when there is no news

"""What a coding agent is doing, in the same terms for every host, and Interlock's reply."""

from enum import StrEnum

import attrs


class Moment(StrEnum):
    BEFORE_EDIT = "before_edit"
    AFTER_EDIT = "after_edit"  # also when the edit failed or was declined
    BEFORE_SHELL = "before_shell"
    AFTER_SHELL = "after_shell"  # also when the command failed
    READ = "read"
    PROMPT = "prompt"
    NEEDS_INPUT = "needs_input"  # the host shows a permission prompt or a question, and waits for the person
    SESSION_START = "session_start"  # a subagent's too
    SESSION_END = "session_end"  # the host exits, perhaps in the middle of a turn
    STOP = "stop"  # the agent's turn has ended or, if `Event.subagent` is set, only that subagent's


@attrs.frozen
class Touch:
    """One file of a tool call. A move is a deletion and a write."""

    path: str  # absolute, or relative to the event's folder
    # Before an edit, the bytes that it would leave. None if unknown: the file is then checked after the edit.
    content: bytes | None = None
    deleted: bool = False


@attrs.frozen
class Event:
    moment: Moment
    cwd: str
    files: tuple[Touch, ...] = ()
    host: str = ""  # such as "claude"
    session: str = ""
    subagent: str = ""  # empty in the main session
    prompt: str = ""  # its first line is shown as the task of an agent that has none
    command: str = ""  # the shell command that is about to run
    can_tell: bool = True  # if False, the reply has no `context`, and messages wait for a later event


@attrs.frozen
class Reply:
    denial: str | None = None  # only before an edit or a shell command
    context: str = ""  # for the model; empty when there is nothing to tell

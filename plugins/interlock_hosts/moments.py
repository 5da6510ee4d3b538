"""What a host's hooks report, in the same terms for every host."""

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

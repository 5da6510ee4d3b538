"""What a coding agent is doing, in the same terms for every host, and Interlock's reply."""

import attrs

from interlock_hosts.moments import Moment, Touch

__all__ = ["Event", "Moment", "Reply", "Touch"]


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
    resumed: bool = False  # the session that starts has its earlier conversation
    can_tell: bool = True  # if False, the reply has no `context`, and messages wait for a later event


@attrs.frozen
class Reply:
    denial: str | None = None  # only before an edit or a shell command
    context: str = ""  # for the model; empty when there is nothing to tell

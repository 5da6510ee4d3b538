"""`interlock comment`: a person's remark on an agent's work."""

from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.audit import log
from interlock.errors import InvalidInput
from interlock.store import Tx
from interlock.wording import escape_controls, one_line
from interlock_land.approval.waivers import NOT_AS_THE_USER, require_person
from interlock_secrets.masking import mask
from interlock_work import news
from interlock_work.enrolment import acting_agent
from interlock_work.tables import READY

INSTRUCTION = "instruction"  # a kind of news, for which `run` resumes an idle agent
MAX_TEXT = 1200  # with the place and the quote, within `news.ITEM_LIMIT`
_MAX_PATH, _MAX_QUOTE = 300, 160


@attrs.frozen
class Commented:
    name: str
    message: str  # as the agent will read it
    was_ready: bool


def _view(done: Commented) -> str:
    withdrawn = ", and is no longer marked ready" if done.was_ready else ""
    return f"{done.name} gets it at its next tool call{withdrawn}."


def instruct(tx: Tx, name: str, message: str) -> bool:
    """What the agent has finished is no longer all that is wanted. Returns whether it was marked ready."""
    news.tell(tx, name, name, INSTRUCTION, message, topic=message)
    READY.delete(tx, *(marks := READY.scan(tx, name)))
    return bool(marks)


def _one_line(text: str, limit: int) -> str:
    return one_line(mask(text[: 10 * MAX_TEXT]), limit)


@operation(section="Everyday", text=True, view=_view, operator=True)
def comment(
    plane: Plane,
    name: Annotated[str, Param("The agent.")],
    text: Annotated[str, Param("What you have to say.")],
    *,
    path: Annotated[str | None, Param("The file that it is about.")] = None,
    line: Annotated[int | None, Param("The line of that file.")] = None,
    removed: Annotated[bool, Param("The agent removed that line, so it has its old number.")] = False,
    quote: Annotated[str | None, Param("The line's text, by which to find it if it has moved.")] = None,
) -> Commented:
    """Send an agent a comment on its work, or on one line of it."""
    require_person(plane, "interlock comment", NOT_AS_THE_USER)
    if not (text := text.replace("\r\n", "\n").strip()):
        raise InvalidInput("the comment is empty", hint="Write what the agent should know or change.")
    if len(text) > MAX_TEXT or len(text := escape_controls(mask(text))) > MAX_TEXT:
        raise InvalidInput(f"a comment has at most {MAX_TEXT:,} characters", hint="Send it in parts.")
    if line is not None and not (path and 0 < line < 2**31):
        raise InvalidInput("--line needs --path, and counts from 1", hint="Give both, or leave --line out.")
    if (removed or quote) and line is None:
        raise InvalidInput("--removed and --quote are about a line", hint="Add --path and --line.")
    name, path = acting_agent(plane, name).name, path and _one_line(path, _MAX_PATH)
    place = f"{path}:{line}" if line else path or "your work"
    lines = [f"Your user comments on {place}{', a line that you removed' if removed else ''}:"]
    lines += [f"> {_one_line(quote, _MAX_QUOTE)}"] if quote and quote.strip() else []
    message = "\n".join([*lines, text])
    with plane.write() as tx:
        was_ready = instruct(tx, name, message)
        log(tx, "work_commented", name, None, {"path": path, "line": line, "text": text})
    return Commented(name, message, was_ready)

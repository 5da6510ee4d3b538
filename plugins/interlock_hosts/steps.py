"""A driver for a host that prints JSON lines. The host's part is to say what each line means."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import attrs

from interlock.wording import clip, one_line
from interlock_hosts.driver import Driver, Invocation, Job, Output, Problem, Report
from interlock_hosts.files import Json

T = TypeVar("T")


@attrs.frozen
class Session:
    id: str
    provisional: bool = False  # the host forgets a new conversation unless its first turn ends well


@attrs.frozen
class Said:
    text: str
    continues: bool = False  # it is one piece of a streamed reply


@attrs.frozen
class Called:
    tool: str
    given: Json


@attrs.frozen
class Refused:
    """A tool call was denied, or failed."""

    text: str


@attrs.frozen
class Spent:
    tokens: int
    cost_usd: float | None = None
    total: bool = False  # of the whole conversation, rather than since the last such step
    reply: str = ""  # steps with the same id count once


@attrs.frozen
class Failed:
    """The host gave up, unless the model answers after all."""

    message: str
    http_status: float = 0
    problem: Problem | None = None  # by default, going by the status and then the message


Step = Session | Said | Called | Refused | Spent | Failed
Steps = Callable[[Json], Iterable[Step]]

_BY_HTTP_STATUS: Mapping[float, Problem] = {
    401: Problem.LOGGED_OUT,
    **dict.fromkeys((402, 429, 529), Problem.RATE_LIMITED),
}
_BY_MESSAGE = {
    Problem.RATE_LIMITED: re.compile(
        r"status:? (429|529)\b|rate.?limit|too many requests|usage limit|\bquota\b(?<!disk quota)|overloaded"
        r"|resource_exhausted|at capacity",
        re.IGNORECASE,
    ),
    Problem.LOGGED_OUT: re.compile(
        r"status:? 401\b|not (logged|signed) in|(log|sign) in again|no authentication|unauthenticated"
        r"|authentication (failed|required)|api.?key.{0,20}(not valid|missing)|(invalid|incorrect) api.?key"
        r"|missing environment variable",
        re.IGNORECASE,
    ),
}
_FORGOTTEN = re.compile(
    r"no (conversation|rollout) found|session not found|error resuming session", re.IGNORECASE
)
_DETAILS = ("command", "file_path", "filePath", "path", "pattern", "description")
_LONGEST_MESSAGE = 1000


def _find(data: Any, keys: Iterable[str | int]) -> Any:
    with suppress(LookupError, TypeError):
        for key in keys:
            data = data[key]
        return data
    return None


def at(data: Any, kind: type[T], *keys: str | int) -> T:
    """The value under some keys, or an empty one if it is missing or of another kind."""
    return found if isinstance(found := _find(data, keys), kind) else kind()


def number(data: Any, *keys: str | int) -> float:
    found = _find(data, keys)
    return found if isinstance(found, int | float) and 0 <= found < 1e18 else 0


def _event(line: str) -> Json | None:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(line), dict) else None
    return None


def _shown(step: Step) -> str:
    match step:
        case Said(text):
            return text.strip("\n")
        case Called(tool, given):
            detail = next(filter(None, (at(given, str, key) for key in _DETAILS)), "")
            return clip(f"* {tool} {' '.join(detail.split())}".rstrip(), 200)
        case Refused(text):
            return "\n".join(f"! {line}" for line in clip(text.strip(), 1200).splitlines())
        case Failed(message):
            return f"error: {message}"
    return ""


@attrs.define
class _Tally:
    previous: Report
    session: Session = Session("")
    answered: bool = False  # a conversation that the model never joined may not have been saved
    words: str = ""
    failure: Failed | None = None
    total: Spent | None = None
    replies: dict[object, Spent] = attrs.Factory(dict)  # since `total`
    _last: Step | None = None

    def add(self, step: Step) -> None:
        match step:
            case Session():
                self.session = step if step.id and step.id.isprintable() else self.session
            case Said() | Called():
                self.answered, self.failure = True, None
                if isinstance(step, Said) and step.text:
                    earlier = self.words if step.continues and isinstance(self._last, Said) else ""
                    self.words = (earlier + step.text)[:_LONGEST_MESSAGE]
                self._last = step
            case Spent(total=True):
                if step.tokens >= (self.total.tokens if self.total else 0):
                    self.total, self.replies = step, {}
            case Spent():
                self.replies[step.reply or len(self.replies)] = step
            case Failed():
                self.failure = step

    def _sum(self, before: float | None, of: Callable[[Spent], float | None]) -> float | None:
        if self.total and (total := of(self.total)) is not None:
            # A host that was killed may have forgotten some of what it spent.
            before = max(total, before or 0) if self.previous.session else total + (before or 0)
        known = [each for each in (before, *map(of, self.replies.values())) if each is not None]
        return sum(known) if known else None

    def report(self, *, ended_well: bool) -> Report:
        is_saved = self.answered and (ended_well or not self.session.provisional)
        tokens = self._sum(self.previous.tokens, lambda spent: spent.tokens)
        return Report(
            session=(is_saved and self.session.id) or self.previous.session,
            cost_usd=self._sum(self.previous.cost_usd, lambda spent: spent.cost_usd),
            tokens=None if tokens is None else int(tokens),
            message=self.words.strip(),
        )


def _complaint(output: Output) -> Failed:
    """From a host that stopped before it printed any error of its own."""
    lines = [line for line in output.stderr.splitlines() if line.strip() and not line.startswith("    at ")]
    first = next((n for n, line in enumerate(lines) if line.lower().startswith("error")), -3)
    return Failed(" ".join(" ".join(lines[first:]).split()) or f"It exited with status {output.status}.")


@attrs.frozen
class _Reader:
    steps: Steps
    login: str
    statuses: Mapping[int, Problem]
    more_steps: Callable[[Job], Iterable[Step]]

    def describe(self, line: str) -> str:
        if (event := _event(line)) is None:
            return line.rstrip()
        return "\n".join(filter(None, map(_shown, self.steps(event))))

    def report(self, job: Job, output: Output) -> Report:
        tally = _Tally(job.previous)
        for event in filter(None, map(_event, output.stdout)):
            for step in self.steps(event):
                tally.add(step)
        for step in self.more_steps(job):
            tally.add(step)
        report = tally.report(ended_well=output.status == 0 and not tally.failure)
        if output.status is None or not (failure := tally.failure or (output.status and _complaint(output))):
            return report
        problem = (
            failure.problem
            or _BY_HTTP_STATUS.get(failure.http_status)
            or self.statuses.get(output.status)
            or next((each for each, words in _BY_MESSAGE.items() if words.search(failure.message)), None)
            or Problem.FAILED
        )
        message = one_line(failure.message, _LONGEST_MESSAGE)
        message += f" To log in, run `{self.login}`." * (problem is Problem.LOGGED_OUT)
        session = "" if _FORGOTTEN.search(message) and not tally.answered else report.session
        return attrs.evolve(report, session=session, problem=problem, message=message)


def json_driver(
    headless: Callable[[Job], Invocation],
    interactive: Callable[[Job], Invocation],
    steps: Steps,
    *,
    login: str,
    statuses: Mapping[int, Problem] = {},
    more_steps: Callable[[Job], Iterable[Step]] = lambda job: (),
    **traits: bool,
) -> Driver:
    """`login` is the command that logs in, and `statuses` are exit statuses.

    `more_steps` are those that are not in the output. `traits` are the flags of a `Driver`.
    """
    reader = _Reader(steps, login, {127: Problem.MISSING, **statuses}, more_steps)
    return Driver(
        headless=headless, interactive=interactive, report=reader.report, describe=reader.describe, **traits
    )

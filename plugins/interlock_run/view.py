"""What a run reports: lines, a table on a terminal, and the summary."""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import attrs

from interlock.codec import stamp
from interlock.screen import current_screen
from interlock.wording import clip, counted
from interlock_land.watch.events import timed_line
from interlock_run.records import NEEDS_PERSON, UNDER_WAY, State, TaskRecord

_ORDER = [State.WORKING, State.QUEUED, *sorted(NEEDS_PERSON), State.IN_REVIEW, State.WAITING, State.HELD]
_NEXT_STEPS = {
    State.FAILED: "`interlock logs {0}` shows what it did. `interlock run {0}` gives it its attempts again.",
    State.TIMED_OUT: "`interlock logs {0}` shows what it did. `interlock run {0}` gives it its time again.",
    State.OVER_BUDGET: "It carries on under a larger budget.",
    State.NO_CHANGES: "To tell it more: `interlock say {0} TEXT`, and then `interlock run`.",
    State.UNAVAILABLE: "No attempt was used. The same command tries again.",
    State.BLOCKED: "Once that is mended, the same command lands it.",
    State.NEEDS_APPROVAL: "Once it is approved, the same command lands it.",
    State.ERROR: "The same command tries again.",
    State.STOPPED: "`interlock run {0}` carries on. To tell it more first: `interlock say {0} TEXT`.",
}


@attrs.frozen(kw_only=True)
class Row:
    name: str
    task: str
    agent: str
    state: State
    since: str
    reason: str
    needs_person: bool
    live: bool  # a run is looking after it
    attempt: int
    attempts: int
    cost_usd: float | None  # None if its host does not say
    tokens: int | None
    after: tuple[str, ...]
    url: str  # of its pull request

    @classmethod
    def of(cls, record: TaskRecord, *, live: bool) -> "Row":
        was_killed = record.state is State.WORKING and not live
        return cls(
            name=record.name,
            task=record.shown,
            agent=record.task.agent,
            state=State.WAITING if was_killed else record.state,
            since=stamp(record.since),
            reason="it was interrupted" if was_killed else record.reason,
            needs_person=record.state in NEEDS_PERSON,
            live=live,
            attempt=record.attempt,
            attempts=record.attempts,
            cost_usd=record.cost,
            tokens=record.tokens,
            after=record.task.after,
            url=record.url,
        )


@attrs.frozen
class Update:
    event: str = attrs.field(converter=str)  # a task's new state, or an event of `watch`
    names: Sequence[str]
    message: str
    at: str = attrs.Factory(lambda: stamp(time.time()))


@attrs.frozen
class Table:
    tasks: Sequence[Row]


@attrs.frozen(kw_only=True)
class Summary:
    event: Literal["done", "interrupted"]
    landed: list[str]
    in_review: list[str]
    not_landed: list[str]
    cost_usd: float | None  # of the tasks whose hosts say
    tokens: int | None
    seconds: float
    tasks: Sequence[Row]

    @classmethod
    def of(cls, rows: Sequence[Row], seconds: float, *, interrupted: bool) -> "Summary":
        costs = [each.cost_usd for each in rows if each.cost_usd is not None]
        tokens = [each.tokens for each in rows if each.tokens is not None]
        return cls(
            event="interrupted" if interrupted else "done",
            landed=[each.name for each in rows if each.state is State.LANDED],
            in_review=[each.name for each in rows if each.state is State.IN_REVIEW],
            not_landed=[each.name for each in rows if each.state not in (State.LANDED, State.IN_REVIEW)],
            cost_usd=round(sum(costs), 6) if costs else None,
            tokens=sum(tokens) if tokens else None,
            seconds=round(seconds, 1),
            tasks=rows,
        )


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours // 24}d" if hours >= 48 else f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def _cost(row: Row) -> str:
    if row.cost_usd is not None:
        return f"${row.cost_usd:.2f}"
    return "" if row.tokens is None else f"{row.tokens:,} tokens"


def _words(state: State) -> str:
    return state.replace("_", " ")


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width] for row in rows)
    return ["  ".join(row).rstrip() for row in padded]


def _spent(rows: Sequence[Row]) -> str:
    """Tokens are given for the hosts that say no more."""
    costs = [each.cost_usd for each in rows if each.cost_usd is not None]
    tokens = sum(each.tokens or 0 for each in rows if each.cost_usd is None)
    return " and ".join([*[f"${sum(costs):.2f}"] * bool(costs), *[f"{tokens:,} tokens"] * bool(tokens)])


def table(rows: Sequence[Row], width: int = 1000) -> str:
    """What is under way comes first, as a terminal shows only the top."""
    if not rows:
        return "There are no tasks. `interlock run --tasks FILE` starts some."
    rows = sorted(rows, key=lambda row: _ORDER.index(row.state) if row.state in _ORDER else len(_ORDER))
    cells = [("TASK", "AGENT", "STATE", "AGE", "ATTEMPT", "COST", "")]
    for row in rows:
        age = _duration(time.time() - datetime.fromisoformat(row.since).timestamp())
        attempt = f"{row.attempt}/{row.attempts}" if row.attempt else ""
        cells.append((row.name, row.agent, _words(row.state), age, attempt, _cost(row), row.reason))
    counts = [f"{count} {_words(state)}" for state, count in Counter(row.state for row in rows).items()]
    top = ", ".join(filter(None, [*counts, _spent(rows)]))
    return "\n".join([top, *(clip(line, width) for line in _aligned(cells))])


def _summary(done: Summary) -> str:
    rows = sorted(done.tasks, key=lambda row: row.name in done.not_landed)
    heads = _aligned([(_words(row.state), row.name, _cost(row), "|") for row in rows])
    lines = [""]
    for row, head in zip(rows, heads, strict=True):
        lines.append(f"{head[:-1]}{row.reason}".rstrip())
        lines += [f"    {step.format(shlex.quote(row.name))}"] if (step := _NEXT_STEPS.get(row.state)) else []
    review = f", and {len(done.in_review)} in review," if done.in_review else ""
    total = f"{len(done.landed)} of {counted(len(rows), 'task')} landed{review} in {_duration(done.seconds)}."
    silent = sum(1 for row in rows if row.attempt and not _cost(row))
    if spent := _spent(rows):
        total += f" Cost: {spent}" + (
            f", and {counted(silent, 'task')} with none reported." if silent else "."
        )
    is_unfinished = any(row.state in (*UNDER_WAY, State.IN_REVIEW) for row in rows)
    return "\n".join([*lines, total, *["The same command carries on."] * is_unfinished])


def view(item: Update | Table | Summary) -> str:
    if isinstance(item, Update):
        return timed_line(item.at, item.event, item.names, item.message)
    if isinstance(item, Summary):
        return _summary(item)
    return f" \n{table(item.tasks, current_screen().columns)}" if item.tasks else ""

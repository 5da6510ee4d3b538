"""The `log` operation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.audit import Event, latest
from interlock.codec import stamp
from interlock.errors import InvalidInput, NotFound, nearest
from interlock_agents.log.entries import DESCRIBERS, Entry, entry_of
from interlock_agents.log.saved import SavedWork
from interlock_agents.log.view import Log, view
from interlock_work.agents import AGENTS

_MOST_REPEATS = 100  # in one entry, so that an agent in a loop cannot make the log slow
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}


@operation(section="Everyday", read_only=True, text=True, view=view)
def log(
    plane: Plane,
    name: Annotated[str | None, Param("Only this agent, which may have been cleaned since.")] = None,
    *,
    since: Annotated[str | None, Param("Such as 30m, 2h, 3d, today, yesterday or 2027-01-31T09:00.")] = None,
    last: Annotated[int, Param("At most this many entries, the latest.")] = 50,
    before: Annotated[int | None, Param("Only what is older than the entry with this id.")] = None,
) -> Log:
    """Show what happened, oldest first, with the command that restores anything that was saved."""
    for flag, number in (("--last", last), ("--before", before)):
        if number is not None and not 0 < number < 2**63:
            raise InvalidInput(f"{flag} cannot be {number}", hint="Give a number from 1 up.")
    with plane.read() as tx:
        start = "" if since is None else stamp(_moment(since, tx.now()))
        found, more = _entries(latest(tx, DESCRIBERS, name, since=start, before=before), last)
        if name is not None and not (found or start or before):
            known = [each.name for each in AGENTS.scan(tx)]
            if name not in known:
                hint = nearest(name, known) if known else "`interlock log` alone shows everyone."
                raise NotFound(f"nothing is recorded of {name!r}", hint=hint)
    saved = SavedWork(plane)
    return Log([attrs.evolve(entry, saved=saved.by(event)) for entry, event in reversed(found)], more)


def _entries(events: Iterator[Event], most: int) -> tuple[list[tuple[Entry, Event]], bool]:
    """Newest first, and whether there are more. Repeats become one entry, with the id of the oldest."""
    found: list[tuple[Entry, Event]] = []
    for event in events:
        entry = entry_of(event)
        if found and (newer := found[-1][0]).repeats(entry) and newer.count < _MOST_REPEATS:
            found[-1] = attrs.evolve(newer, id=entry.id, count=newer.count + 1), found[-1][1]
        elif len(found) == most:
            return found, True
        else:
            found.append((entry, event))
    return found, False


def _moment(text: str, now: float) -> float:
    """A date or time with no zone is local."""
    words = text.strip().lower()
    with suppress(ValueError, OverflowError, OSError):
        if words in ("today", "yesterday"):
            midnight = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
            return (midnight - timedelta(days=words == "yesterday")).timestamp()
        if age := re.fullmatch(r"(\d+)[ .]?([a-z]+?)s?([ .]ago)?", words):
            for unit in (each for each in _SECONDS if each.startswith(age[2])):
                return max(0, now - int(age[1]) * _SECONDS[unit])
        moment = datetime.fromisoformat(text.strip()).timestamp()
        stamp(moment)  # raises at the calendar's ends
        return moment
    hint = "Give an age such as 30m, 2h, 3d or 1w, today, yesterday, or a date such as 2027-01-31T09:00."
    raise InvalidInput(f"--since cannot read {text!r}", hint=hint)

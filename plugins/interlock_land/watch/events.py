"""What a watch reports."""

import time
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

import attrs

from interlock.codec import stamp
from interlock.wording import clip
from interlock_land.job import Result
from interlock_land.report import Landing
from interlock_secrets.masking import mask


class Kind(StrEnum):
    WATCHING = "watching"
    STANDING_BY = "standing_by"
    TESTING = "testing"
    CANCELLED = "cancelled"
    PASSED = "passed"
    LANDED = "landed"
    IN_REVIEW = "in_review"  # a pull request was opened or updated
    COMMENT = "comment"
    CHECK_FAILED = "check_failed"
    CLOSED = "closed"
    FAILED = "failed"
    CONFLICT = "conflict"
    NEEDS_APPROVAL = "needs_approval"
    TARGET_FAILS = "target_fails"
    NOT_VERIFIED = "not_verified"
    WAITING = "waiting"
    REFUSED = "refused"
    FLAKY = "flaky"
    ERROR = "error"
    DONE = "done"  # the last under --once. Its names are the ready agents that did not land.


def _on_one_line(text: str) -> str:
    return clip(" ".join(mask(text).split()), 1000)


@attrs.frozen
class Event:
    event: Kind
    names: Sequence[str] = attrs.field(default=(), converter=tuple[str, ...])
    target: str = ""
    message: str = attrs.field(default="", converter=_on_one_line)
    commit: str | None = None  # the target's new tip, after a landing; or the head of a pull request
    at: str = attrs.Factory(lambda: stamp(time.time()))


def refusal_event(landing: Landing) -> Event:
    """For work that did not pass, or did not land."""
    kind = Kind.REFUSED if landing.result is Result.NOTHING_TO_LAND else Kind(str(landing.result))
    kind = Kind.TARGET_FAILS if landing.target_fails else kind
    hint = "" if kind is Kind.FAILED else landing.hint  # the agent is told what to do about a failure
    return Event(kind, [landing.name], landing.target, f"{landing.reason}. {hint}")


def line(event: Event) -> str:
    return timed_line(event.at, event.event, event.names, event.message)


def timed_line(at: str, kind: str, names: Sequence[str], message: str) -> str:
    when = datetime.fromisoformat(at).astimezone()
    about = ": ".join(filter(None, [", ".join(names), message]))
    return f"{when:%H:%M:%S}  {kind.replace('_', ' '):<14}  {' '.join(about.splitlines())}".rstrip()

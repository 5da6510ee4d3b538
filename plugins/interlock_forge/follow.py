"""One round of `watch --pr`: run `pr` on the ready work, and pass on what reviewers and checks have said."""

from collections.abc import Iterator

import attrs

from interlock import InterlockError, Plane
from interlock_forge.feedback import pass_on
from interlock_forge.forge import ForgeError, NoClient, NotLoggedIn, RateLimited, Unreachable
from interlock_forge.pr import pr
from interlock_forge.remotes import forge_of, remote_for_requests
from interlock_forge.report import Outcome, Sent
from interlock_forge.requests import own_reviews
from interlock_forge.settings import forge_settings
from interlock_land.job import Result
from interlock_land.request import Options
from interlock_land.watch.events import Event, Kind, refusal_event
from interlock_land.watch.runs import Answer, Sending

# Each request costs up to seven calls a round, and GitHub allows an account 5,000 an hour.
_REQUESTS_PER_INTERVAL = 3
_OUT_OF_REACH = (NoClient, NotLoggedIn, RateLimited, Unreachable)


def _events(outcome: Outcome) -> Iterator[Event]:
    names, target, where = [outcome.name], outcome.target, outcome.url or outcome.branch
    if outcome.result in (Sent.OPENED, Sent.UPDATED, Sent.PUSHED):
        about = f"{outcome.result} {where} into {outcome.into}. {outcome.note}"
        yield Event(Kind.IN_REVIEW, names, target, about, outcome.head)
    elif outcome.result == Sent.MERGED:
        yield Event(Kind.LANDED, names, target, f"{where} was merged. {outcome.note}", outcome.commit)
    elif outcome.result == Sent.CLOSED:
        yield Event(Kind.CLOSED, names, target, f"{where} was closed unmerged")
    elif outcome.is_refused and outcome.result != Result.NOTHING_TO_LAND:
        event = refusal_event(outcome)
        yield attrs.evolve(event, message=f"{event.message} {where} stays as it was.") if where else event
    if outcome.auto_merge_error:
        yield Event(Kind.ERROR, names, target, outcome.auto_merge_error)


def _send(plane: Plane, options: Options, how: Sending) -> Iterator[Event]:
    report = pr(
        plane,
        ready=True,
        draft=how.draft,
        auto_merge=how.auto_merge,
        test=options.test,
        allow=options.allow,
        timeout=options.flags.get("timeout"),
    )
    yield from (event for outcome in report.results for event in _events(outcome))
    yield from (Event(Kind.WAITING, message=note) for note in report.notes)


def _listen(plane: Plane) -> Iterator[Event]:
    remote = remote_for_requests(plane)
    reviews = [each for each in own_reviews(remote) if each.is_open and each.number is not None]
    forge = forge_of(remote) if reviews else None
    for review in reviews:
        try:
            yield from pass_on(plane, forge, review) if forge else ()
        except _OUT_OF_REACH:
            raise
        except ForgeError as error:  # such as a token that may not read checks; the rest goes on
            about = f"cannot read all the reviews and checks of {review.url}: {error.explained}"
            yield Event(Kind.ERROR, review.names, review.target, about)


def follow(plane: Plane, options: Options, how: Sending) -> Answer:
    events: list[Event] = []
    errors: list[InterlockError] = []
    for step in (_send(plane, options, how), _listen(plane)):
        try:
            events += step
        except InterlockError as error:
            errors.append(error)
            if isinstance(error, _OUT_OF_REACH):
                break
    if errors:
        first, wait = errors[0], errors[-1].seconds if isinstance(errors[-1], RateLimited) else 0
        passes = isinstance(first, RateLimited | Unreachable)
        said = f"{first.message}. The watch will try again." if passes else first.explained
        return Answer(events=events, error=said, code=first.code, wait=wait)
    intervals = max(1, len(own_reviews(remote_for_requests(plane))) / _REQUESTS_PER_INTERVAL)
    return Answer(events=events, wait=forge_settings(plane).poll_seconds * intervals)

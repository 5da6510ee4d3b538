"""What GitHub and GitLab do alike with a request."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import attrs

from interlock.codec import load
from interlock.wording import clip
from interlock_forge.clients.api import Api, Refused, reading_replies
from interlock_forge.forge import Feedback, ForgeError, Proposal, PullRequest, State, Unreachable

T = TypeVar("T", PullRequest, Feedback)

_TITLE = 240  # characters; the forges take 255
_LATER = "A later `interlock pr` merges it once its checks have passed."
NOT_GREEN = f"A check that the forge does not require is running or has failed. {_LATER}"
NO_CHECKS = f"No check has begun on it. {_LATER} If none will run, set `ci = false` under [forge]."


def plain_text(text: str, limit: int) -> str:
    """As a forge would store it, so that it reads back the same."""
    return clip(text.replace("\r", "").replace("\0", "").strip().encode(errors="replace").decode(), limit)


def plain_title(title: str) -> str:
    return plain_text(" ".join(title.split()), _TITLE)


def _checked(read: T) -> T:
    """A value of the wrong type would be stored, and its row could then not be read. Null is the default."""
    return load(attrs.asdict(read, filter=lambda _, value: value is not None), type(read), source="a field")


class ApiForge(ABC):
    def __init__(self, api: Api, path: str, has_ci: bool) -> None:
        self.api, self.path, self.has_ci = api, path, has_ci

    @abstractmethod
    def _from_branch(self, branch: str) -> Iterator[PullRequest]:
        """The requests from a branch, the latest first. A fork's branch of the same name is not it."""

    @abstractmethod
    def _fields(self, proposal: Proposal, *, draft: bool) -> dict[str, str]:
        """The base, title and body, as the forge is sent them."""

    @abstractmethod
    def _create(self, proposal: Proposal, fields: Mapping[str, Any]) -> PullRequest: ...

    @abstractmethod
    def _change(self, number: int, fields: Mapping[str, Any]) -> PullRequest: ...

    @abstractmethod
    def _comments(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]: ...

    @abstractmethod
    def _checks(self, request: PullRequest, heard: Container[str]) -> Iterator[Feedback]: ...

    @reading_replies()
    def find(self, branch: str) -> PullRequest | None:
        found = map(_checked, self._from_branch(branch))
        return min(found, key=lambda each: each.state != State.OPEN, default=None)

    @reading_replies()
    def open(self, proposal: Proposal) -> PullRequest:
        try:
            return _checked(self._create(proposal, self._fields(proposal, draft=proposal.draft)))
        except (Refused, Unreachable):
            with suppress(ForgeError):  # only the answer may have been lost, now or in a run that was killed
                if (found := self.find(proposal.branch)) and found.state == State.OPEN:
                    return self.update(found, proposal)
            raise

    @reading_replies()
    def update(self, request: PullRequest, proposal: Proposal) -> PullRequest:
        old, new = (self._fields(each, draft=request.proposal.draft) for each in (request.proposal, proposal))
        changed = {name: value for name, value in new.items() if value != old[name]}
        return _checked(self._change(request.number, changed)) if changed else request

    def feedback(self, request: PullRequest, heard: Container[str] = ()) -> Iterator[Feedback]:
        """The comments come first, since a token may be allowed to read those and not the checks."""
        with reading_replies():
            yield from map(_checked, self._comments(request, heard))
            yield from map(_checked, self._checks(request, heard))

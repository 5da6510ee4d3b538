"""What `pr` needs of a forge."""

from collections.abc import Container, Iterable
from enum import StrEnum
from typing import Protocol

import attrs

from interlock.errors import InterlockError


class ForgeError(InterlockError):
    code = "forge"


class NoClient(ForgeError):
    code = "forge-client"


class NotLoggedIn(ForgeError):
    code = "forge-login"


class Unreachable(ForgeError):
    code = "forge-connection"


class RateLimited(ForgeError):
    code = "forge-rate-limit"

    def __init__(self, message: str, *, hint: str = "", seconds: float = 60) -> None:
        super().__init__(message, hint=hint)
        self.seconds = seconds  # until the forge takes calls again


class State(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@attrs.frozen
class Proposal:
    """What a pull request is to say."""

    branch: str
    base: str  # the branch that it merges into
    title: str
    body: str
    draft: bool = False


@attrs.frozen
class PullRequest:
    number: int
    url: str
    state: State
    head: str  # the commit at the tip of its branch
    proposal: Proposal
    auto_merge: bool = False


@attrs.frozen
class Feedback:
    """A review comment or a failed check. Other people wrote its text."""

    id: str  # the same each time that it is read
    kind: str  # "comment" or "check"
    author: str  # or the check's name
    text: str
    path: str = ""
    line: int | None = None
    url: str = ""
    outsider: bool = False  # its author is not of the project: anybody can comment on a public repository


class Forge(Protocol):
    """One repository on a forge. Each method raises `ForgeError`, with the cause and the next step."""

    name: str

    def find(self, branch: str) -> PullRequest | None:
        """The open request from this branch of the repository itself, or else its latest."""

    def open(self, proposal: Proposal) -> PullRequest:
        """Open a request from a branch that has been pushed."""

    def update(self, request: PullRequest, proposal: Proposal) -> PullRequest:
        """Set the base, title and body. Whether it is a draft stays as it is.

        A forge may shorten or escape text, so only it can tell what differs. If nothing does, it
        sends nothing and returns `request`.
        """

    def merge_when_green(self, request: PullRequest, head: str, method: str | None) -> str | None:
        """Ask for a merge of the commit `head` once the checks pass, which may be at once.

        `method` is "merge", "squash" or "rebase", or None for any that is allowed. If the forge would
        merge too early, ask nothing, and return why. The next `pr` then calls this again.
        """

    def feedback(self, request: PullRequest, heard: Container[str] = ()) -> Iterable[Feedback]:
        """Its comments, and the checks that failed on its head, except those whose `id` is in `heard`."""

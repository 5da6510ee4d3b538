"""What `interlock status` reports."""

import attrs

from interlock.codec import OMIT_DEFAULT
from interlock.lifecycle.records import State
from interlock_land.results.flaky import FlakyTest
from interlock_land.results.red import RedTarget
from interlock_merge.results import Tier
from interlock_work.tables import Activity


@attrs.frozen
class FileWork:
    path: str
    kind: str  # added, modified or deleted
    symbols: tuple[str, ...] = ()
    unadmitted: str = ""  # why, if it is


@attrs.frozen
class OpenRequest:
    """A pull request, as `pr` last saw it."""

    number: int | None  # None if no forge is known, so that only its branch was pushed
    url: str
    branch: str
    base: str  # the target, or the branch of the request that it is stacked on
    draft: bool
    auto_merge: bool
    edited_since: bool  # the agent's own changes are not those that were pushed
    problem: str  # why it could not be rebuilt on the remote's tip


@attrs.frozen
class AgentWork:
    name: str
    task: str
    worktree: str
    branch: str | None
    target: str
    state: str  # its intent's
    lease_expires_at: str | None
    scope: tuple[str, ...]  # what it has reserved; empty for an open intent
    local: bool  # False if it works on another host
    files: tuple[FileWork, ...] = ()  # its own unlanded changes
    holds: tuple[str, ...] = ()  # the producers that it lands after or with
    behind: bool = False  # the target has commits that its files lack
    can_land: bool = False
    obstacle: str = ""  # why not, if it has work
    needs_approval: tuple[str, ...] = ()  # the reasons, if `obstacle` is that a person must approve it
    activity: Activity = Activity.IDLE
    activity_since: str = ""
    lines_added: int = 0
    lines_removed: int = 0
    last_test: str = ""  # "passed", "failed" or "not_verified", if it has been tested
    edited_since_test: bool = False
    reverted_by: str = ""  # the target's commit that took out work which it had landed
    questions: dict[str, str] = attrs.field(factory=dict, metadata=OMIT_DEFAULT)  # each reason, in words
    content: str = attrs.field(default="", metadata=OMIT_DEFAULT)  # a digest of its own changes, as in `diff`
    pull_request: OpenRequest | None = attrs.field(default=None, metadata=OMIT_DEFAULT)
    unread: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)  # finished, and its files were not read


@attrs.frozen
class Overlap:
    agents: tuple[str, str]
    path: str
    symbols: tuple[str, ...]  # those that both change
    tier: Tier

    @property
    def urgency(self) -> tuple[int, bool]:
        """Sorts the worst first."""
        return (Tier.CONFLICT, Tier.TRIAL, Tier.CERTAIN).index(self.tier), not self.symbols


@attrs.frozen
class Declared:
    """An intent or claim that has no worktree of its own."""

    intent_id: str
    owner: str
    state: State
    claim: bool
    scope: tuple[str, ...]
    waits_for: tuple[str, ...]


@attrs.frozen
class HookState:
    name: str
    active: bool
    detail: str


@attrs.frozen
class Status:
    agents: tuple[AgentWork, ...]
    overlaps: tuple[Overlap, ...]
    order: tuple[tuple[str, ...], ...]  # those that can land, in order; those in one group land together
    declared: tuple[Declared, ...] = ()
    hooks: tuple[HookState, ...] = ()
    next: tuple[str, ...] = ()  # those of `order` that have finished, and have no pull request
    upstream: str = ""  # says so if a target is behind its upstream
    no_test_command: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)  # so `land` refuses
    left_out: str = attrs.field(default="", metadata=OMIT_DEFAULT)  # what a brief one does not list
    more_overlaps: int = attrs.field(default=0, metadata=OMIT_DEFAULT)  # beyond the most that are listed
    watching: bool = False  # `interlock watch` is running
    by_request: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)  # work goes by `pr`, not `land`
    red_targets: tuple[RedTarget, ...] = ()
    flaky: tuple[FlakyTest, ...] = ()  # the most frequent first
    unfinished: tuple[str, ...] = attrs.field(default=(), metadata=OMIT_DEFAULT)  # tasks that `run` cut short

    @property
    def left_to_you(self) -> list[str]:
        """Those of `next` that no watch is about to take."""
        taken = {each.name for each in self.agents if self.watching and each.activity is Activity.READY}
        return [name for name in self.next if name not in taken]

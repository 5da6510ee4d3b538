"""The pull requests that `pr` has opened. A row lasts until its request is merged or closed."""

import attrs

from interlock.store import Tx
from interlock.tables import Table


@attrs.frozen
class Submitted:
    """One worker's part of a pull request."""

    name: str
    snapshot: str
    base: str = ""  # where its own changes start
    task: str = ""
    content: str = ""  # as in `Approval`
    allow: tuple[str, ...] = ()  # the reasons for approval that were waived for this snapshot
    reviewed: str = ""  # a commit on a snapshot of its, with what others pushed. Later work must have it.
    reviewed_from: str = ""  # where their change starts
    is_cleaned: bool = False  # its agent is gone, and any that has its name now is another
    brings_back: str = ""  # the target's commit that reverted the earlier work which it was sent with


@attrs.frozen
class Build:
    """A branch as `pr` wrote it."""

    workers: tuple[Submitted, ...]
    base: str  # the target, or the branch of the request that it is stacked on
    start: str  # the commit of `base` that it builds on
    head: str
    merge: str  # the tested commit: the target with the snapshots merged. It has the tree of `head`.
    title: str
    summary: str  # the tests and trial merges, for the description. Empty if `head` is not tested.
    tests: str = "not_run"
    test_command: str | None = None
    shared: bool = False  # others have pushed to it, so its commits are kept
    message: str | None = None  # as in `Review`, when this was written
    history: str | None = None


@attrs.frozen
class Problem:
    """Why a request could not be rebuilt."""

    inputs: str  # a digest of what was tried. It is not tried again until that changes.
    result: str
    reason: str
    hint: str = ""


@attrs.frozen
class Review:
    branch: str  # on the remote
    remote: str
    target: str
    clone: str  # the `clone_id` of the repository that has its commits
    since: float
    pushed: Build | None = None
    pushing: Build | None = None  # stored before a push, so that its commits are known as ours after a crash
    previous: Build | None = None  # the forge may have merged this just before the last push
    is_open: bool = False  # the forge has the request or, with no forge, the remote has the branch
    number: int | None = None  # None with no forge
    url: str = ""
    title: str = ""  # as `pr` last gave it to the forge
    message: str | None = None  # from -m
    draft: bool = False
    auto_merge: bool = False  # wanted. It is asked for only while the base is the target.
    auto_merge_head: str = ""  # the commit for which it was asked
    history: str | None = None  # from --history
    problem: Problem | None = None

    @property
    def names(self) -> list[str]:
        build = self.pushed or self.pushing
        return [each.name for each in build.workers] if build else []


REVIEWS = Table(
    "forge.reviews",
    Review,
    key=lambda review: (review.branch,),
    indexes={"name": lambda review: [(name,) for name in review.names]},
)


def _submitted(review: Review, name: str) -> Submitted | None:
    workers = review.pushed.workers if review.pushed else ()
    return next((each for each in workers if each.name == name and not each.is_cleaned), None)


def review_of(tx: Tx, name: str) -> Review | None:
    """The open request that has this worker's work."""
    found = REVIEWS.find(tx, "name", name)
    return next((each for each in found if each.is_open and _submitted(each, name)), None)


def submitted_snapshot(tx: Tx, name: str) -> str | None:
    """The worker's snapshot that was last pushed for review."""
    found = (_submitted(each, name) for each in REVIEWS.find(tx, "name", name))
    return next((each.snapshot for each in found if each), None)


def note_cleaned(tx: Tx, name: str) -> None:
    """The agent's requests stay open, with the work that they have."""
    for review in REVIEWS.find(tx, "name", name):
        if build := review.pushed:
            workers = tuple(attrs.evolve(x, is_cleaned=True) if x.name == name else x for x in build.workers)
            REVIEWS.put(tx, attrs.evolve(review, pushed=attrs.evolve(build, workers=workers)))

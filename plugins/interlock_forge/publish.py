"""Pushing branches, and bringing the forge's requests in line with them. Each step can be taken twice."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import attrs

from interlock import InterlockError
from interlock_forge.description import section, with_section
from interlock_forge.forge import Proposal, State
from interlock_forge.report import Sent
from interlock_forge.requests import Requests
from interlock_work.reviews import Review
from interlock_work.tables import READY


def push(requests: Requests, reviews: Sequence[Review]) -> bool:
    """Push what each is `pushing`, all or none. False if somebody else has moved one of the branches."""
    builds = {each.branch: each.pushing for each in reviews if each.pushing}
    for branch, build in builds.items():
        # A forge closes a request whose base is deleted, and calls it merged once its base has its head.
        if build.base == requests.target or build.base in requests.heads:
            _retarget(requests, branch, build.base)
    for review in reviews:
        requests.save(review)
    moves = {b: (requests.heads.get(b), x.head) for b, x in builds.items() if requests.heads.get(b) != x.head}
    if moves:
        requests.plane.progress(f"Pushing {', '.join(moves)}")
        if not requests.remote.swap_branches(moves):
            return False
    for branch, build in builds.items():
        requests.heads[branch] = build.head
        requests.note_pushed(requests.reviews[branch], build)
    return True


def _retarget(requests: Requests, branch: str, base: str) -> None:
    request = requests.found.get(branch)
    if requests.forge and request and request.proposal.base != base:
        requests.found[branch] = requests.forge.update(request, attrs.evolve(request.proposal, base=base))


def propose(requests: Requests, review: Review, *, was_pushed: bool) -> Sent:
    """Open or update the request of a branch that is pushed. Those below it come first."""
    forge, build, below = requests.forge, review.pushed, requests.below(review)
    assert build
    sent, event = Sent.UPDATED if was_pushed else Sent.UNCHANGED, ""
    if forge is None:
        sent = Sent.PUSHED if was_pushed or not review.is_open else sent
    else:
        base, ours = below[-1].branch if below else review.target, section(review, build, below)
        if (request := requests.found.get(review.branch)) is None:
            request = forge.open(Proposal(review.branch, base, build.title, ours, review.draft))
        else:
            old = request.proposal  # a title that a person has set stays until ours changes
            title = old.title if review.title in ("", build.title) else build.title
            new = attrs.evolve(old, base=base, title=title, body=with_section(old.body, ours))
            request = forge.update(request, new) if new != old else request
            sent = sent if request.proposal == old else Sent.UPDATED
        requests.found[review.branch] = request
        sent = sent if request.number == review.number else Sent.OPENED
        review = attrs.evolve(review, number=request.number, url=request.url, draft=request.proposal.draft)
    if sent is Sent.OPENED or not review.is_open:
        event = "pull_request_opened"
    requests.save(attrs.evolve(review, is_open=True, title=build.title), event)
    _clear_marks(requests, review)
    return sent


def _clear_marks(requests: Requests, review: Review) -> None:
    contents = {each.name: each.content for each in review.pushed.workers} if review.pushed else {}
    with requests.plane.read() as tx:
        marks = [
            x for x in READY.get_many(tx, [(name,) for name in contents]) if x.content == contents[x.agent]
        ]
    if marks:
        with requests.plane.write() as tx:
            READY.delete(tx, *(each for each in marks if READY.get(tx, each.agent) == each))


def ask_to_merge(requests: Requests, review: Review) -> str:
    """Ask once for each head, if that is wanted. Returns why not yet, if so."""
    forge, build = requests.forge, review.pushed
    if not (forge and build and review.auto_merge) or review.problem or review.auto_merge_head == build.head:
        return ""
    if build.base != review.target:  # it would merge into the lower request's branch
        return f"Auto-merge is asked for by the first `interlock pr` after {build.base} is merged."
    if review.draft:
        return "Auto-merge is asked for once it is no longer a draft."
    request = requests.find(review)  # a push may have turned it off
    is_due = request and request.state is State.OPEN and not request.auto_merge
    if request and is_due and (why := forge.merge_when_green(request, build.head, review.history)):
        return why
    requests.save(attrs.evolve(review, auto_merge_head=build.head))
    return ""


@contextmanager
def taken_back_on_error(requests: Requests, branches: Collection[str]) -> Iterator[None]:
    """Delete these new branches if the forge says that they got no request. Else the next run opens it."""
    try:
        yield
    except InterlockError:
        with suppress(InterlockError):
            for review in reversed([each for each in requests.lowest_first() if each.branch in branches]):
                is_base = any(review in requests.below(each) for each in requests.reviews.values())
                if review.is_open or is_base or not review.pushed or requests.find(review):
                    continue
                if requests.remote.swap_branches({review.branch: (review.pushed.head, None)}):
                    requests.forget(review)
        raise

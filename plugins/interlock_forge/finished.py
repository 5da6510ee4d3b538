"""Requests that were merged or closed."""

import attrs

from interlock import InterlockError
from interlock_forge import forge
from interlock_forge.report import Outcome, Sent
from interlock_forge.requests import Requests
from interlock_git.history import changed_paths
from interlock_git.locks import Locked
from interlock_land.move_branch import finish_landing, landing_lock, record_landed
from interlock_land.push import fast_forward
from interlock_work import news
from interlock_work.agents import AGENTS, Landed, dependants
from interlock_work.content import first_with_change
from interlock_work.other_hosts import target_tip
from interlock_work.refresh import visit
from interlock_work.reviews import Build, Review, Submitted
from interlock_work.tables import APPROVALS
from interlock_work.targets import tip_of


def catch_up(requests: Requests) -> str:
    """Fast-forward the local target, by which agents go. Returns why not, if it is left behind."""
    repo, target = requests.repo, requests.target
    try:
        with landing_lock(repo):
            finish_landing(requests.plane, repo)
            fast_forward(requests.remote, target, fetch=False)
    except InterlockError as error:
        why = "a landing is under way" if isinstance(error, Locked) else error.message
        if not repo.is_ancestor(requests.tip, tip_of(repo, target)):
            step = f"Run `git pull --rebase` where {target} is checked out."
            return f"{target} stays behind {requests.remote.name}/{target}, as {why}. {step}"
    return ""


def _merged_in(requests: Requests, build: Build) -> str | None:
    """The first commit of the target that has the request's change, by whatever method."""
    repo, tree = requests.repo, requests.repo.tree(build.head)
    commits = changed_paths(repo, build.start, requests.tip)
    if (position := first_with_change(requests.plane, commits, build.start, build.head)) is not None:
        return commits[position][0]
    return next((c for c, _ in commits if repo.tree(c) == tree or repo.is_ancestor(build.head, c)), None)


def retire(requests: Requests, review: Review) -> list[Outcome]:
    """If the request is over, say how for each of its workers, and forget it."""
    build, request = review.pushed, requests.found.get(review.branch)
    assert build
    if request and request.state is forge.State.OPEN:
        return []
    commit, note = _merged_in(requests, build), ""
    if (previous := review.previous) and not commit and (request is None or request.head == previous.head):
        commit = _merged_in(requests, previous)
        if commit or request:  # the last push came too late, and its work is still the agent's
            build, review = previous, attrs.evolve(review, pushed=previous)
    if not (request or commit or review.branch not in requests.heads):
        return []
    if request and request.state is forge.State.MERGED and not commit:
        if request.proposal.base == review.target:  # somebody changed its lines first
            commit = requests.tip
        else:
            note = f"It went into {request.proposal.base}, and has yet to reach {review.target}."
    if commit and not requests.repo.is_ancestor(commit, target_tip(requests.plane, review.target)):
        requests.save(attrs.evolve(review, is_open=False))  # it is recorded once the local target has it
        del requests.reviews[review.branch]
    else:
        for worker in build.workers:
            if commit:
                _record_landing(requests, worker, commit)
            elif not note:
                _tell_closed(requests, review, worker.name)
        requests.forget(review, "pull_request_merged" if commit or note else "pull_request_closed")
    result = Sent.MERGED if commit or note else Sent.CLOSED
    return [
        Outcome(name=name, result=result, target=review.target, commit=commit, note=note).at(review)
        for name in review.names
    ]


def _tell_closed(requests: Requests, review: Review, name: str) -> None:
    message = f"Your pull request {review.url or review.branch} was closed unmerged. The work is still yours."
    with requests.plane.write() as tx:
        if AGENTS.get(tx, name):
            news.tell_once(tx, name, "pull_request", message, review.since)


def _record_landing(requests: Requests, worker: Submitted, commit: str) -> None:
    """Git alone may not show it: the target has the work as it was merged with others', and reviewed."""
    plane, repo, name = requests.plane, requests.repo, worker.name
    with plane.read() as tx:
        agent, borrowers = AGENTS.get(tx, name), dependants(tx, name)
    if agent and not worker.is_cleaned and all(each.after != worker.snapshot for each in agent.landings):
        landed = Landed(
            worker.base, worker.snapshot, commit, copied=not repo.is_ancestor(worker.snapshot, commit)
        )
        record_landed(plane, repo, name, requests.target, landed, ("work_reached_target", landed))
    with plane.write() as tx:
        APPROVALS.delete(tx, *(each for each in APPROVALS.scan(tx, name) if each.content == worker.content))
    for each in filter(None, [agent, *borrowers]):
        visit(plane, each)

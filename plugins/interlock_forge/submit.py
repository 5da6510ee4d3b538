"""One run of `pr` for one target: read, take in, test, push, and tell the forge."""

from collections.abc import Sequence

import attrs

from interlock.errors import WrongState
from interlock_forge import publish
from interlock_forge.choosing import Wishes, choose
from interlock_forge.finished import catch_up, retire
from interlock_forge.forge import ForgeError
from interlock_forge.plan import Plan
from interlock_forge.report import Outcome, Sent
from interlock_forge.requests import Requests
from interlock_forge.reviewers import take_in
from interlock_land.batch import MAX_ROUNDS
from interlock_land.job import Result
from interlock_land.request import Options
from interlock_land.sources import Source


def submit(requests: Requests, named: Sequence[Source], wishes: Wishes, options: Options) -> list[Outcome]:
    finished: dict[str, Outcome] = {}
    for _ in range(MAX_ROUNDS):
        requests.read()
        requests.notes = list(filter(None, [catch_up(requests)]))
        for review in requests.lowest_first():
            finished |= {each.name: each for each in retire(requests, review)}
        for review in requests.lowest_first():
            take_in(requests, review)
        plan = Plan(requests, choose(requests, named, wishes), wishes, options)
        before, reviews = dict(requests.heads), plan.build()
        is_current = not plan.has_tested or (requests.are_as_read() and plan.is_still_ready())
        if is_current and publish.push(requests, reviews):
            results = _propose_all(requests, plan, before)
            shown = [x for x in results if not (x.name in finished and x.result == Result.NOTHING_TO_LAND)]
            return [*finished.values(), *shown]
        requests.plane.progress("A request or a ready mark changed meanwhile, so starting over")
    raise WrongState("others kept changing the requests while the tests ran", hint="Run it again.")


def _propose_all(requests: Requests, plan: Plan, heads_before: dict[str, str]) -> list[Outcome]:
    refused, results = plan.refused.copy(), []
    with publish.taken_back_on_error(requests, requests.reviews.keys() - heads_before.keys()):
        for branch in [each.branch for each in requests.lowest_first()]:
            was_pushed = heads_before.get(branch) != requests.heads.get(branch)
            sent = publish.propose(requests, requests.reviews[branch], was_pushed=was_pushed)
            if sent is not Sent.UNCHANGED or branch in plan.touched:
                results.append((branch, sent))
    outcomes = []
    for branch, sent in results:
        note, problem = "", ""
        try:
            note = publish.ask_to_merge(requests, requests.reviews[branch])
        except ForgeError as error:
            problem = f"{error.message}. {error.hint}".strip()
        review = requests.reviews[branch]
        for name in review.names:
            outcome = refused.pop(name, None) or plan.passed(review, name, sent, note)
            outcomes.append(attrs.evolve(outcome.at(review), auto_merge_error=problem))
    return [*outcomes, *refused.values()]

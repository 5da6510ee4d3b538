"""Leaving work that needs approval out of a landing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import attrs

from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.commit_hook import commit_hook_question
from interlock_land.approval.content import content_questions
from interlock_land.culprits import CulpritSearch
from interlock_land.job import FrozenWorker, Group, Job, Refusal, needs_approval
from interlock_land.merge import Merger
from interlock_land.reasons import Question
from interlock_land.test_results import Status


def accept_what_may_land(
    job: Job,
    merger: Merger,
    groups: Sequence[Group],
    changes: Mapping[str, OwnChanges],
    refusals: dict[str, Refusal],
) -> CulpritSearch:
    """Test the batch, and again without whoever needs approval. Adds those left out to `refusals`.

    Work is tested before a person is asked, so that one question has all the reasons.
    """
    workers = [worker for group in groups for worker in group if worker.name not in refusals]
    pool = merger.tester.pool
    asked = {each.name: pool.submit(content_questions, changes[each.name], each.allowed) for each in workers}
    while True:
        outcomes = dict(refusals)
        search = CulpritSearch(job, merger, outcomes)
        search.accept_what_passes(groups)
        workers = [each for each in workers if each.name not in refusals]
        held = {each.name: why for each in workers if (why := _held(search, each, asked[each.name]))}
        if held.keys().isdisjoint(search.accepted.names):
            refusals |= outcomes | held
            return search
        # If bob only conflicts with ann, and she is held, he merges next time and is asked about then.
        refusals |= held


def _held(search: CulpritSearch, worker: FrozenWorker, of_content: Future[list[Question]]) -> Refusal | None:
    outcome = search.refusals.get(worker.name)
    if outcome and not (outcome.tested or outcome.questions):
        return None  # it cannot land anyway, as with a conflict
    questions = list(of_content.result())
    if outcome and not outcome.questions:
        return _and_failed(needs_approval(questions), outcome) if questions else None
    questions += filter(None, [commit_hook_question(search.job, search.merger.tester, worker)])
    if not (questions := [*questions, *(outcome.questions if outcome else ())]):
        return None
    tests = search.test(search.accepted).status if outcome is None else Status.PASSED
    return attrs.evolve(needs_approval(questions), tests=tests, is_culprit=False)


def _and_failed(held: Refusal, failure: Refusal) -> Refusal:
    reason, hint = f"{held.reason}; also, {failure.reason}", f"{held.hint} {failure.hint}".strip()
    return attrs.evolve(held, reason=reason, hint=hint, details=failure.details, tests=failure.tests)

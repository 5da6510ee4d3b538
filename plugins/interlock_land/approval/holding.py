"""Leaving work that needs approval out of a landing."""

from collections.abc import Mapping, Sequence

import attrs

from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.commit_hook import commit_hook_question
from interlock_land.approval.content import content_questions
from interlock_land.culprits import CulpritSearch
from interlock_land.job import Group, Job, Refusal, needs_approval
from interlock_land.merge import Merger
from interlock_land.test_runs import Status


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
    outcomes = dict(refusals)
    search = CulpritSearch(job, merger, outcomes)
    search.accept_what_passes(groups)
    held: dict[str, Refusal] = {}
    for worker in (worker for group in groups for worker in group if worker.name not in refusals):
        outcome = outcomes.get(worker.name)
        if outcome and not (outcome.tested or outcome.questions):
            continue  # it cannot land anyway, as with a conflict
        questions = content_questions(changes[worker.name], worker.allowed)
        if outcome and not outcome.questions:
            if questions:
                held[worker.name] = _and_failed(needs_approval(questions), outcome)
            continue
        questions += filter(None, [commit_hook_question(job, merger.tester, worker)])
        if questions := [*questions, *(outcome.questions if outcome else ())]:
            tests = search.test(search.accepted).status if outcome is None else Status.PASSED
            held[worker.name] = attrs.evolve(needs_approval(questions), tests=tests, is_culprit=False)
    if held.keys().isdisjoint(search.accepted.names):
        refusals |= outcomes | held
        return search
    refusals |= held
    search = CulpritSearch(job, merger, refusals)
    search.accept_what_passes(groups)
    return search


def _and_failed(held: Refusal, failure: Refusal) -> Refusal:
    reason, hint = f"{held.reason}; also, {failure.reason}", f"{held.hint} {failure.hint}".strip()
    return attrs.evolve(held, reason=reason, hint=hint, details=failure.details, tests=failure.tests)

"""Keeping what became of each worker for `status`, and telling an agent whose work did not land."""

from contextlib import suppress

from interlock import Plane
from interlock.errors import InterlockError
from interlock.store import Tx
from interlock.wording import clip
from interlock_land.job import Result
from interlock_land.reasons import mend_or_wait
from interlock_land.report import Landing
from interlock_work import news
from interlock_work.tables import APPROVALS, LAST_QUESTIONS, LAST_TESTS, LastQuestions, LastTest


def note_outcome(plane: Plane, landing: Landing, tree: str, content: str, *, is_agent: bool) -> None:
    """`tree` and `content` identify the worker's files and own changes as they were tried.

    A command's output is left out, as it may hold anything and the store may be shared.
    """
    with suppress(InterlockError), plane.write() as tx:  # the report has the result too
        _note_questions(tx, landing, content)
        if is_agent:
            _note_tests(tx, landing, tree)
    if is_agent and landing.result is Result.FAILED:
        plane.host.hook.interlock_work_failed(plane=plane, intent_id=landing.name, reason=landing.reason)


def _note_questions(tx: Tx, landing: Landing, content: str) -> None:
    name = landing.name
    LAST_QUESTIONS.delete(tx, *LAST_QUESTIONS.scan(tx, name))
    if landing.landed:
        APPROVALS.delete(tx, *APPROVALS.scan(tx, name))
    elif landing.questions:
        asked = {str(each.reason): clip(each.why, 400) for each in landing.questions}
        LAST_QUESTIONS.put(tx, LastQuestions(name, content, asked))


def _note_tests(tx: Tx, landing: Landing, tree: str) -> None:
    name, reason = landing.name, clip(landing.reason, 400)
    result = landing.result if landing.result in (Result.FAILED, Result.NOT_VERIFIED) else landing.tests
    if result != "not_run":
        LAST_TESTS.put(tx, LastTest(name, tree, reason, str(result)))
    news.withdraw(tx, name, "landing_failed", "")
    if landing.result is Result.FAILED:
        step = "Run `interlock sync`, then that command, and fix what fails."
        news.tell(tx, name, name, "landing_failed", f"Your work did not land: {reason}.\n{step}")
    elif message := mend_or_wait(landing.questions):
        news.tell(tx, name, name, "landing_failed", message)

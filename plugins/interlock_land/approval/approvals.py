"""What a person has approved, and what is still to ask."""

import shlex
from collections.abc import Collection, Iterable

from interlock import Plane
from interlock.audit import log
from interlock.store import Tx
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.content import content_questions
from interlock_land.reasons import Question, Reason
from interlock_work.tables import APPROVALS, LAST_QUESTIONS, Approval

# These can arise with no edit: the target drops a commit, or a commit adds what the next deletes.
_FROM_HISTORY = frozenset({Reason.SECRET, Reason.UNDOES})


def _approved(tx: Tx, name: str, content: str) -> tuple[str, ...]:
    approval = APPROVALS.get(tx, name)
    return approval.reasons if approval and approval.content == content else ()


def allowed_reasons(own: OwnChanges, waived: Iterable[Reason]) -> frozenset[Reason]:
    """The reasons that need no question, as they are `waived` or this very content is approved."""
    with own.plane.read() as tx:
        return frozenset(map(Reason, (*waived, *_approved(tx, own.name, own.content))))


def record_approval(plane: Plane, name: str, content: str, reasons: Collection[Reason]) -> None:
    with plane.write() as tx:
        approval = Approval(name, content, tuple(sorted({*reasons, *_approved(tx, name, content)})))
        APPROVALS.put(tx, approval)
        log(tx, "work_approved", name, None, approval)


def approve_content(own: OwnChanges, only: Collection[Reason] = ()) -> list[Question]:
    """Returns its questions. With no `only`, it is approved for those and for any that a test run finds."""
    questions = content_questions(own, ())
    with own.plane.read() as tx:
        last = LAST_QUESTIONS.get(tx, own.name)
    reasons = set(Reason) - _FROM_HISTORY | {each.reason for each in questions}
    if last and last.content == own.content and Reason.UNDOES in last.questions:
        reasons.add(Reason.UNDOES)  # a request is rebuilt without the worktree's reflog, and so may ask more
    record_approval(own.plane, own.name, own.content, only or reasons)
    return questions


def how_to_approve(name: str) -> str:
    read, approve = (shlex.join(["interlock", verb, name]) for verb in ("diff", "approve"))
    return f"A person can read it with `{read}`, and let it land with `{approve}`."

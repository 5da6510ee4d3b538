"""Telling an agent that its work would need a person's approval, while it can still mend that."""

from collections.abc import Collection, Sequence

import attrs

from interlock.wording import listing
from interlock_git.text import line_changes
from interlock_land.approval.approvals import allowed_reasons
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.content import content_questions, settings_question
from interlock_land.reasons import Reason, mend_or_wait
from interlock_land.settings import land_settings
from interlock_land.test_files import is_test, needs_test
from interlock_work import messages, news
from interlock_work.admission import OthersWork
from interlock_work.obstacle_kinds import Kind
from interlock_work.obstacles import obstacles
from interlock_work.work import Work

_KIND = "needs_approval"


def after_change(work: Work, paths: Collection[str] | None) -> None:
    """The checks that are quick enough for each edit. `paths` is None after a shell command."""
    own, waived = work.own_files(paths), land_settings(work.plane).allow
    if Reason.SETTINGS not in waived and (question := settings_question(work.plane, own)):
        _tell(work, mend_or_wait([question]), Reason.SETTINGS, question.paths)
    if work.plane.settings.test and Reason.WEAKER_TESTS not in waived:
        _tell_of_changed_tests(work, [path for path in own if is_test(path)])
    if paths and Reason.UNTESTED_MERGE not in waived:
        _tell_of_trials(work, own, _KIND)


def at_end_of_turn(work: Work) -> None:
    """Each of these messages makes the host continue the turn, once."""
    own = OwnChanges.of_work(work)
    allowed = allowed_reasons(own, (*land_settings(work.plane).allow, Reason.REVIEW))
    for question in content_questions(own, allowed):
        _tell(work, mend_or_wait([question]), question.reason, question.paths, kind=news.CONFLICT)
    if Reason.UNTESTED_MERGE not in allowed:
        _tell_of_trials(work, [each.path for each in own.files], news.CONFLICT)


def _untold(work: Work, reason: Reason, paths: Collection[str]) -> list[str]:
    with work.plane.read() as tx:
        return [path for path in paths if not news.was_told(tx, work.name, reason, path)]


def _tell(work: Work, message: str, reason: Reason, paths: Sequence[str], *, kind: str = _KIND) -> None:
    """Once for each reason and file."""
    if fresh := _untold(work, reason, paths or [""]):
        with work.plane.write() as tx:
            for path in fresh:
                news.first_time(tx, work.name, reason, path)
            news.tell(tx, work.name, work.name, kind, message, topic=message)


def _tell_of_changed_tests(work: Work, paths: Sequence[str]) -> None:
    def loses_lines(path: str) -> bool:
        old, new = (
            work.read(path, e) or b"" for e in (work.entry(work.bases.own_base, path), work.files[path])
        )
        return any(removed for _, removed, _, _ in line_changes(old, new))

    if changed := list(filter(loses_lines, _untold(work, Reason.WEAKER_TESTS, paths) if paths else ())):
        message = (
            f"You changed existing tests in {listing(changed)}. If their version on {work.agent.target} fails"
            " on your work, a person will have to approve it. Do not weaken a test to make it pass."
        )
        _tell(work, message, Reason.WEAKER_TESTS, changed)


def _tell_of_trials(work: Work, paths: Collection[str], kind: str) -> None:
    """If the agent has no test of its own, and one of these files merges only by a trial."""
    plane = work.plane
    if not plane.settings.test or any(map(is_test, work.own_files())):
        return
    if not (paths := _untold(work, Reason.UNTESTED_MERGE, list(filter(needs_test, paths)))):
        return
    untested = plane.at(".")  # with no test command, `obstacles` names each trial and whom it is with
    untested.settings = attrs.evolve(plane.settings, test=False)
    found = obstacles(attrs.evolve(work, plane=untested), OthersWork.of(work, paths).works(), paths)
    if trials := [each for each in found if each.kind is Kind.TRIAL]:
        message = messages.needs_test(trials, work.agent.target)
        _tell(work, message, Reason.UNTESTED_MERGE, [each.path for each in trials], kind=kind)

"""Keeping what became of each worker for `status`, and telling an agent whose work cannot land."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from textwrap import indent

from interlock import Plane
from interlock.audit import log
from interlock.errors import InterlockError
from interlock.store import Tx
from interlock.wording import clip, listing
from interlock_git.text import is_binary
from interlock_land.approval.changes import OwnChanges
from interlock_land.failure import keep_failures
from interlock_land.job import Result
from interlock_land.reasons import mend_or_wait
from interlock_land.report import Landing
from interlock_land.results.red import RED_TARGETS, RedTarget
from interlock_land.test_files import is_test
from interlock_secrets.masking import mask
from interlock_secrets.private_files import is_private_file
from interlock_work import messages, news, other_hosts
from interlock_work.agents import current_agent
from interlock_work.tables import APPROVALS, LAST_QUESTIONS, LAST_TESTS, READY, LastQuestions, LastTest

FAILURE_NEWS = "landing_failed"


def log_tests(plane: Plane, landings: Sequence[Landing]) -> None:
    """Not a pass that is reused."""
    _log(plane, "work_tested", [e for e in landings if e.tests != "not_run" and not e.tested_in])


def log_refusals(plane: Plane, landings: Sequence[Landing]) -> None:
    """Those that `log_tests` does not explain."""
    refused = (each for each in landings if not (each.landed or each.result is Result.NOTHING_TO_LAND))
    _log(plane, "work_refused", [e for e in refused if e.questions or e.tests in ("not_run", "passed")])


def _log(plane: Plane, event: str, landings: Sequence[Landing]) -> None:
    """With no output of the tests, which may hold anything."""
    if not landings:
        return
    keys = ("result", "target", "tests", "test_command", "evidence_path")
    with suppress(InterlockError), plane.write() as tx:  # the report has the result too
        for each in landings:
            failed = [clip(test.name, 200) for test in each.failed_tests[:5]]
            payload = {"reason": clip(each.reason, 400), "failed_tests": failed}
            log(tx, event, each.name, None, payload | {key: getattr(each, key) for key in keys})


def note_outcomes(
    plane: Plane, landings: Sequence[Landing], changes: Mapping[str, OwnChanges], trees: Mapping[str, str]
) -> None:
    """`changes` has each worker's own changes as they were tried, and `trees` each agent's files."""
    landed, caller = {each.name for each in landings if each.landed}, current_agent(plane)
    for landing in (each for each in landings if each.name in changes):
        name, is_blamed = landing.name, landing.result is Result.FAILED and not landing.target_fails
        with suppress(InterlockError):  # the report has the result too
            message = mend_or_wait(landing.questions)
            if is_blamed and name in trees:
                message = _failure(plane, landing, changes, landed)
            with plane.write() as tx:
                _note_questions(tx, landing)
                mark = READY.get(tx, name)
                # If it fails only with work that is neither landed nor ready, it can still land first.
                is_behind = all(each in landed or READY.get(tx, each) for each in landing.fails_with)
                if mark and mark.content == landing.content and (landing.landed or (is_blamed and is_behind)):
                    READY.delete(tx, mark)
                if landing.target_fails:
                    tests = [clip(each.name, 200) for each in landing.failed_tests[:5]]
                    RED_TARGETS.put(tx, RedTarget(landing.target, changes[name].bases.tip, tests))
                if name in trees:
                    tell = caller is None or caller.name != name  # the caller reads the report
                    _note_tests(tx, landing, trees[name], message, changes, tell=tell)
        if name in trees and landing.result is Result.FAILED:
            plane.host.hook.interlock_work_failed(plane=plane, intent_id=name, reason=landing.reason)
    with suppress(InterlockError):
        keep_failures(plane, [(each, trees[each.name]) for each in landings if each.name in trees])


def _note_questions(tx: Tx, landing: Landing) -> None:
    name = landing.name
    LAST_QUESTIONS.delete(tx, *LAST_QUESTIONS.scan(tx, name))
    if landing.landed:
        APPROVALS.delete(tx, *APPROVALS.scan(tx, name))
    elif landing.questions:
        asked = {str(each.reason): clip(each.why, 400) for each in landing.questions}
        LAST_QUESTIONS.put(tx, LastQuestions(name, landing.content, asked))


def _note_tests(
    tx: Tx, landing: Landing, tree: str, message: str, changes: Mapping[str, OwnChanges], *, tell: bool
) -> None:
    name, earlier = landing.name, LAST_TESTS.get(tx, landing.name)
    result = landing.result if landing.result in (Result.FAILED, Result.NOT_VERIFIED) else landing.tests
    result = Result.NOT_VERIFIED if landing.target_fails else result
    partners = {other: changes[other].content for other in landing.fails_with}
    last = LastTest(name, tree, clip(landing.reason, 400), str(result), message, partners)
    if result != "not_run":
        LAST_TESTS.put(tx, last)
    if result == "failed" and earlier and (earlier.tree, earlier.reason) == (tree, last.reason):
        return  # it has been told
    news.withdraw(tx, name, FAILURE_NEWS, "")
    if message and tell and (result == "failed" or news.first_time(tx, name, message, tree)):
        news.tell(tx, name, name, FAILURE_NEWS, message)


def _failure(
    plane: Plane, landing: Landing, changes: Mapping[str, OwnChanges], landed: Collection[str]
) -> str:
    """For the agent. A whole output may hold anything, so a store that other hosts share gets none."""
    shown = "\n".join(f"{each.name}\n{indent(each.message, '  ')}" for each in landing.failed_tests[:3])
    if not (shown or other_hosts.is_shared(plane)):
        shown = mask(landing.details)[-700:].strip()
    lines = [f"Your work cannot land: {landing.reason}.", indent(clip(mask(shown), 700), "  ")]
    if partners := landing.fails_with:
        lines.append(f"It passes alone, and fails only with the change by {listing(partners)}:")
        lines.append(indent(clip(mask(_patch(changes[partners[0]], landing)), 600), "  "))
        sync = messages.sync_command([each for each in partners if each not in landed])
    else:
        lines.append(f"It fails on {landing.target} with nobody else's unlanded work.")
        sync = messages.sync_command([])
    return "\n".join([*filter(None, lines), f"Run `{sync}`, fix that, and check it with `interlock test`."])


def _patch(own: OwnChanges, landing: Landing) -> str:
    """The files that the failure names come first, then other code, then tests."""
    named, lines = f"{landing.details}{landing.failed_tests}", list[str]()
    for each in sorted(own.files, key=lambda each: (is_test(each.path), each.path not in named))[:5]:
        old, new = (own.read(each.path, entry) or b"" for entry in (each.old, each.new))
        if not (is_binary(old) or is_binary(new) or is_private_file(each.path)):
            sides = (text.decode(errors="replace").splitlines() for text in (old, new))
            lines += [each.path, *[*difflib.unified_diff(next(sides), next(sides), lineterm="", n=1)][2:20]]
    return "\n".join(lines)

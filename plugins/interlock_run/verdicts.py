"""What the last test or landing found of a task's work.

Whichever process ran it writes this, so a run also hears from another watch, or from a person's `land`.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from textwrap import indent

import attrs

from interlock import InterlockError, Plane
from interlock.codec import canonical
from interlock.files import write_durably
from interlock.store import Tx
from interlock.wording import clip
from interlock_land.approval.approvals import how_to_approve
from interlock_land.job import Result
from interlock_land.report import Landing
from interlock_run.records import Records, TaskRecord, read_model
from interlock_secrets.masking import mask
from interlock_work.reviews import review_of
from interlock_work.tables import CROSS_FILE_CONFLICTS, READY, VERSIONS

_DETAILS = 6000  # characters


@attrs.frozen(kw_only=True)
class Verdict:
    result: Result
    content: str
    tip: str
    is_own_fault: bool  # so its agent can mend it
    reason: str
    hint: str = ""
    details: str = ""  # the failing tests and their output, or both sides of a conflict
    rivals: tuple[str, ...] = ()  # whose unlanded work it conflicts or fails with
    paths: tuple[str, ...] = ()
    commit: str | None = None


def last_verdict(records: Records, name: str) -> Verdict | None:
    return read_model(records.folder(name) / "verdict.json", Verdict)


def forget_verdict(records: Records, name: str) -> None:
    (records.folder(name) / "verdict.json").unlink(missing_ok=True)


def _note(records: Records, name: str, verdict: Verdict) -> None:
    write_durably(records.folder(name) / "verdict.json", canonical(verdict))
    records.announce()


def note_stall(records: Records, record: TaskRecord, tip: str, why: str) -> None:
    """For queued work that the watch has given up on with no verdict, as after an error."""
    stall = Verdict(result=Result.REFUSED, content=record.content, tip=tip, is_own_fault=False, reason=why)
    _note(records, record.name, stall)


def note_verdicts(plane: Plane, landings: Sequence[Landing], tip: str, *, lands: bool) -> None:
    records, landed = Records.of(plane), {each.name for each in landings if each.landed}
    known = set(records.names())
    for landing in (each for each in landings if each.name in known):
        with suppress(InterlockError, OSError):  # the landing's own report must not be lost to this
            record = records.fetch(landing.name)
            with plane.read() as tx:
                counts = _counts(tx, landing, record.content, landed)
                rivals, paths = _conflicts(tx, landing)
            if counts:
                _note(records, landing.name, _verdict(landing, tip, rivals, paths, lands=lands))


def _counts(tx: Tx, landing: Landing, queued: str, landed: Collection[str]) -> bool:
    mark = READY.get(tx, landing.name)
    if landing.content not in ("", mark.content if mark else queued) or landing.result is Result.DEFERRED:
        return False
    if landing.result is Result.WOULD_LAND:  # with no mark, it would hide the failure that took the mark
        return mark is not None
    # Work that fails only with somebody's unfinished work lands first.
    return all(name in landed or READY.get(tx, name) or review_of(tx, name) for name in landing.fails_with)


def _conflicts(tx: Tx, landing: Landing) -> tuple[list[str], list[str]]:
    if landing.result is not Result.CONFLICT:
        return list(landing.fails_with), [path for each in landing.questions for path in each.paths]
    rows = [row for row in VERSIONS.find(tx, "unsettled", landing.name) if row.problem]
    across = [each.other for each in CROSS_FILE_CONFLICTS.scan(tx, landing.name) if each.other]
    paths = [row.path for row in rows or VERSIONS.scan(tx, landing.name)]
    return sorted({*across, *(name for row in rows for name in row.rivals)}), paths


def _verdict(landing: Landing, tip: str, rivals: list[str], paths: list[str], *, lands: bool) -> Verdict:
    result = landing.result
    result = Result.FAILED if result is Result.NEEDS_APPROVAL and landing.tests == "failed" else result
    # Only a landing is refused for the state of the target's checkout, or by the repository's hooks.
    is_own_fault = result in (Result.FAILED, Result.CONFLICT) or (result is Result.REFUSED and not lands)
    tests = [f"{each.name}\n{indent(clip(each.message, 600), '  ')}" for each in landing.failed_tests[:5]]
    details = mask(landing.details)
    details = details[-_DETAILS:] if result is Result.FAILED else details[:_DETAILS]
    return Verdict(
        result=result,
        content=landing.content,
        tip=tip,
        is_own_fault=is_own_fault and not landing.target_fails,
        reason=mask(landing.reason.partition(" Run `interlock sync")[0]),  # `run` does that itself
        hint=landing.hint.removesuffix(how_to_approve(landing.name)).strip(),
        details="\n\n".join(filter(None, [*map(mask, tests), details.strip()])),
        rivals=tuple(rivals),
        paths=tuple(paths),
        commit=landing.commit,
    )

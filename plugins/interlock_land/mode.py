"""How far a batch goes, and which of its workers are meant."""

from enum import Enum

import attrs

from interlock.lifecycle.records import find
from interlock_git.snapshots import Snapshot
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.content import tested_questions
from interlock_land.finished import is_mid_turn
from interlock_land.job import Refusal, Result, Shortcuts, needs_approval
from interlock_land.marks import current_mark
from interlock_land.reasons import Reason
from interlock_work.reverts import UNDOS
from interlock_work.tables import LAST_TESTS, READY, TURNS


class Mode(Enum):
    LAND = "land"
    TEST = "test"  # all but the move
    DRY_RUN = "dry run"  # no move, and no test that is not recorded


@attrs.frozen
class How:
    mode: Mode = Mode.LAND
    push: bool = False
    retest: bool = False
    only_ready: bool = False
    found: bool = False  # the workers were not named, but found by --all or --ready
    shortcuts: Shortcuts = attrs.Factory(Shortcuts)
    message: str | None = None  # for the commits that are written

    @property
    def writes_commits(self) -> bool:
        return self.mode is Mode.LAND

    def passed_over(self, own: OwnChanges, snapshot: Snapshot) -> Refusal | None:
        """Why work is not taken that is not marked ready, was undone, or was reverted and has not changed."""
        with own.plane.read() as tx:
            mark, turn, record = READY.get(tx, own.name), TURNS.get(tx, own.name), find(tx, own.name)
        if current_mark(own):
            return None
        if mark:
            with own.plane.write() as tx:
                READY.delete(tx, *(each for each in READY.scan(tx, own.name) if each == mark))
        if self.only_ready or (self.found and mark and record and is_mid_turn(turn, record)):
            why = "it has changed since it was marked ready" if mark else "it is not marked ready"
            return Refusal(Result.REFUSED, why, "Run `interlock ready` in its worktree when it has finished.")
        return not_meant(own, snapshot.tree) if self.found else None


def not_meant(own: OwnChanges, tree: str) -> Refusal | None:
    """For work that is unfinished, undone, or reverted and unchanged. Only its name or a mark lands that."""
    with own.plane.read() as tx:
        turn, undo = TURNS.get(tx, own.name), UNDOS.get(tx, own.name)
    repo, by = own.repo, own.bases.reverted_by
    if by and tree in [repo.tree(each.after) for each in own.landings[-1:] if repo.has_object(each.after)]:
        return Refusal(Result.NOTHING_TO_LAND, f"its work was reverted in {by[:7]}")
    if by and undo:
        hint = "If it is mended, land it by name or mark it ready."
        return Refusal(Result.REFUSED, f"it holds work that was undone in {by[:7]}", hint)
    if turn and turn.unfinished:
        hint = f"`interlock run {own.name}` carries on. To land it as it is, name it or mark it ready."
        return Refusal(Result.REFUSED, "its agent has not finished its task", hint)
    return None


def last_refusal(own: OwnChanges, snapshot: Snapshot, allowed: frozenset[Reason]) -> Refusal | None:
    """What the last tests of the same work found. A dry run goes by that."""
    with own.plane.read() as tx:
        test = LAST_TESTS.get(tx, own.name)
    if test and (test.result, test.tree) == ("failed", snapshot.tree):
        return Refusal(Result.FAILED, f"it has not changed since it failed: {test.reason}")
    questions = tested_questions(own, allowed)
    return needs_approval(questions) if questions else None

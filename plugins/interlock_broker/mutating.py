"""Carries out a plan under the write-ahead journal: stage, prepare, apply, commit."""

import posixpath

import attrs

from interlock.admission.edits import reserved_changes
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.lifecycle.records import Record
from interlock.lifecycle.reservations import RESERVATIONS, writers
from interlock.model.changes import Change
from interlock.paths import path_key
from interlock.plane import Plane
from interlock.store import Tx
from interlock_broker.guard import Guard, is_rule_file, listed
from interlock_broker.journal import Journal, close_entry, operation_id
from interlock_broker.planning import Plan
from interlock_broker.protocol import BrokerError, Request
from interlock_broker.rights import OutOfScope
from interlock_git import trees
from interlock_observe.journal import OPERATIONS, Effect, Entry


class Amended(Exception):
    """The intent changed after the plan was made."""


@attrs.define
class _Unsettled:
    name: str
    effect: Effect
    seq: int = 0
    applied: bool = False
    back: dict[str, trees.Entry | None] = attrs.Factory(dict)  # undoes the change to the tree in memory


def _may_trespass(plane: Plane, tx: Tx, intent_id: str, plan: Plan) -> bool:
    """Whether anybody else holds part of these files, or anybody a name, which could turn up in any."""
    held = any(writers(tx, path_key(plane, path), (), besides=intent_id) for path in plan.edits)
    return held or bool(RESERVATIONS.probe(tx, "on", [("w", "name")], limit=1))


class Mutator:
    def __init__(self, plane: Plane, guard: Guard, journal: Journal) -> None:
        self.plane, self.guard, self.journal = plane, guard, journal
        self._unsettled: _Unsettled | None = None

    def carry_out(self, request: Request, record: Record, plan: Plan) -> None:
        """When this returns, the change is durable. If it raises, or we die, the change is taken back."""
        guard, effect, name = self.guard, plan.effect, operation_id()
        pre, post = guard.tree.id, guard.tree.id_after(plan.edits)
        work = self._unsettled = _Unsettled(name, effect)
        changes: list[Change] = []

        def prepare(tx: Tx, facts: Lookups) -> Entry | None:
            run_state = self.journal.check(tx)
            if run_state.record.content_version != record.content_version:
                raise Amended
            if not changes and _may_trespass(self.plane, tx, record.intent_id, plan):
                return None
            if found := reserved_changes(tx, facts, record.intent_id, changes):
                raise OutOfScope(
                    str(found[0]), hint="Wait for it to land, or agree another split of the work."
                )
            entry = self.journal.prepare(
                tx, run_state, request, operation_id=name, effect=effect, post_tree_hash=post
            )
            if entry.pre_tree_hash != pre:
                raise BrokerError("the journal has lost track of the tree", hint="Start the broker again.")
            work.seq = entry.seq
            return entry

        try:
            # Staging comes first, so that a successor's recovery leaves us nothing to put in place.
            guard.disk.stage(effect, name, plan.files[effect.path] or b"", plan.old)
            while (entry := write_with_lookups(self.plane, prepare)) is None:
                changes += [change() for change in plan.changes]
            guard.disk.apply(effect, name, plan.old)
            work.applied, work.back = True, guard.tree.apply(plan.edits)
            guard.expect(plan.edits)
            self._check_rules(plan)
            with self.plane.write() as tx:
                self.journal.finish(tx, entry, [plan.access], state="committed", response_json=plan.reply)
        finally:
            self.settle()

    def _check_rules(self, plan: Plan) -> None:
        """Git's own rules must not bring other files into the tree, or take them out."""
        if any(map(is_rule_file, plan.edits)) and (found := self.guard.survey()):
            message = f"changing {plan.effect.path} would also change what git makes of {listed(found)}"
            raise BrokerError(message, hint="Delete those files first, or leave their rules as they are.")

    def settle(self) -> None:
        """Make the disk agree with the journal, which alone knows whether a failed commit got through."""
        if (work := self._unsettled) is None:
            return
        disk, journal = self.guard.disk, self.journal
        with self.plane.read() as tx:
            entry = OPERATIONS.get(tx, journal.attested.instance_id, work.seq)
        state = entry.state if entry and entry.operation_id == work.name else None
        if state == "committed":
            folder = posixpath.dirname(work.effect.path)
            while folder not in self.guard.tree.folders and disk.remove_if_empty(folder):
                folder = posixpath.dirname(folder)
        elif state == "prepared" or work.applied:
            disk.undo(work.effect, work.name)
            self.guard.tree.apply(work.back)
            self.guard.expect(work.back, doubt=True)
        if entry and state == "prepared":
            with self.plane.write() as tx:
                journal.lease.check(tx)
                close_entry(tx, journal.instance(tx), entry, journal.keys.broker_key, state="rolled_back")
        disk.discard(work.name)
        self._unsettled = None

"""Changes to files. `Planner` works out all that one would do, and whether the intent allows it. `Mutator`
then carries it out under the write-ahead journal: stage, prepare, apply, commit.
"""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

import attrs

from interlock.admission.edits import reserved_changes
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.lifecycle.records import Record
from interlock.lifecycle.reservations import RESERVATIONS, writers
from interlock.model.changes import Change
from interlock.model.intent import Access
from interlock.paths import path_key
from interlock.plane import Plane
from interlock.store import Tx
from interlock_broker.disk import NEW_FILE_MODE, TooLarge
from interlock_broker.guard import Guard, is_rule_file, listed
from interlock_broker.journal import Journal, close_entry, operation_id
from interlock_broker.paths import ResolvedPath, find
from interlock_broker.protocol import BrokerError, Reply, Request
from interlock_broker.reads import Reader, access, line_count, line_span
from interlock_broker.rights import Grant, OutOfScope
from interlock_git import trees
from interlock_observe.access import Observed
from interlock_observe.journal import OPERATIONS, Effect, OperationRecord
from interlock_verify.changes import FileChange, file_change
from interlock_verify.scope import WRITES


@attrs.frozen
class Plan:
    grant: Grant
    effect: Effect
    old: os.stat_result | None
    files: dict[str, bytes | None]  # as they will be on disk; a link has no content to merge, so is left out
    edits: dict[str, trees.Entry | None]
    changes: Sequence[Callable[[], FileChange]]  # since the base; parsing is slow, so only on demand
    reply: Reply
    access: Observed


class Planner(Reader):
    def _folders_to_create(self, found: ResolvedPath) -> tuple[str, ...]:
        """The folders to make for a file that is not in the tree."""
        guard, path = self.guard, found.path
        if found.slashed:
            raise BrokerError(f"{found.typed}/ names a folder", hint="Name a file; its folders are made too.")
        missing = []
        for folder in accumulate(path.split("/")[:-1], "{}/{}".format):
            there = guard.disk.stat(folder)
            nested = folder not in guard.tree.folders and guard.disk.stat(f"{folder}/.git")
            if folder in guard.tree.files or nested or (there and not stat.S_ISDIR(there.st_mode)):
                raise BrokerError(f"{folder} is not a folder of this repository", hint="Choose another path.")
            if folder in guard.absent:
                raise BrokerError(f"{folder} is outside the sparse checkout", hint="Choose another path.")
            missing += [] if there else [folder]
        if guard.repo.ignored([path]):
            hint = "It could never land. Choose another path, or change .gitignore first."
            raise BrokerError(f"git ignores {found.typed}", hint=hint)
        if path in guard.tree.files or path in guard.tree.folders or guard.disk.stat(path):
            raise BrokerError(f"{found.typed or '.'} exists already", hint="Choose another path.")
        return tuple(missing)

    def _base(self, path: str) -> bytes | None:
        entry = self.guard.base_files.get(path)
        return (
            None if entry is None else self.guard.repo.blobs([entry.oid])[entry.oid] if entry.regular else b""
        )

    def _change(self, path: str, stored: bytes | None) -> Callable[[], FileChange]:
        def change() -> FileChange:
            base = self._base(path) or b"" if stored is None else self._base(path)
            return file_change(self.rights.plane, path, self.guard.base, base, stored)

        return cache(change)

    def _entry(self, path: str, stored: bytes, permissions: int) -> trees.Entry:
        mode = self.guard.conversions.mode(permissions, self.guard.base_files.get(path))
        return trees.Entry(mode, self.guard.tree.blob_id(stored))

    def _rewrite(self, request: Request, edit: Callable[[bytes], bytes], accesses: Sequence[Access]) -> Plan:
        found = find(self.guard, request.path)
        self.rights.require_reading(found)
        path, old, before = found.path, None, b""
        exists = path in self.guard.tree.files or path in self.guard.tree.folders
        if exists or request.op == "replace_lines":
            self.require_file(found)
            before, old = self.guard.read(path)
        content = edit(before)
        if len(content) > self.options.max_write_bytes:
            message = f"{found.typed} would be larger than {self.options.max_write_bytes} bytes"
            raise TooLarge(message, hint="The operator can raise --max-write-bytes.")
        new_folders = () if exists else self._folders_to_create(found)
        stored = self.guard.conversions.stored(path, content)
        change = self._change(path, stored)
        if exists and request.op == "write_file":
            grant = self.rights.replacing(path)
        else:
            grant = self.rights.editing_anywhere(path, accesses) or self.rights.editing(
                change(), accesses, line_count(self._base(path) or b"")
            )
        old_mode = stat.S_IMODE(old.st_mode) if old else None
        mode, sha256 = NEW_FILE_MODE if old_mode is None else old_mode, hashlib.sha256(content).hexdigest()
        return Plan(
            grant,
            Effect("replace" if old else "create", path, None, sha256, old_mode, mode, new_folders),
            old,
            {path: content},
            {path: self._entry(path, stored, mode)},
            [change],
            {"path": found.typed, "sha256": sha256, "file_mode": f"{mode:04o}"},
            access(grant.access, path, sha256=sha256, size=len(content)),
        )

    def write_file(self, request: Request) -> Plan:
        return self._rewrite(request, lambda _: request.content_bytes(), WRITES)

    def append_file(self, request: Request) -> Plan:
        return self._rewrite(request, lambda before: before + request.content_bytes(), [Access.EXTEND])

    def replace_lines(self, request: Request) -> Plan:
        def edit(before: bytes) -> bytes:
            start, end, count = request.start_line, request.end_line or 0, line_count(before)
            if not 1 <= start <= end <= count:
                hint = "Lines count from 1, as they are now, and end_line is included."
                raise BrokerError(f"{request.path} has {count} lines, which is not all of those", hint=hint)
            first, last = line_span(before, start, end)
            return before[:first] + request.content_bytes() + before[last:]

        try:
            return self._rewrite(request, edit, WRITES)
        except OutOfScope as refusal:
            if request.content_bytes()[-1:] in (b"", b"\n"):
                raise
            hint = f"`content` has no line end, so it joins the next line, if there is one. {refusal.hint}"
            raise OutOfScope(refusal.message, hint=hint) from refusal

    def _read_old(self, found: ResolvedPath) -> tuple[bytes | None, os.stat_result | None]:
        """A file that is to go, with no content if it is a link."""
        self.require_file(found)
        if self.guard.tree.files[found.path].regular:
            return self.guard.read(found.path)
        return None, self.guard.disk.stat(found.path)

    def delete_file(self, request: Request) -> Plan:
        if not self.options.allow_delete:
            raise BrokerError("this broker deletes nothing", hint="It was started with --no-delete.")
        found = find(self.guard, request.path, follow=False)
        path, grant = found.path, self.rights.deleting(found.path)
        _, old = self._read_old(found)
        return Plan(
            grant,
            Effect("delete", path, old_mode=stat.S_IMODE(old.st_mode) if old else None),
            old,
            {path: None},
            {path: None},
            [self._change(path, None)],
            {"path": found.typed},
            access(Access.DELETE, path),
        )

    def rename_file(self, request: Request) -> Plan:
        found, goal = (find(self.guard, text, follow=False) for text in (request.path, request.target_path))
        path, target, grant = found.path, goal.path, self.rights.renaming(found.path, goal.path)
        content, old = self._read_old(found)
        if content is None and (is_rule_file(target) or ".gitmodules" in target.lower().split("/")):
            raise BrokerError(f"git takes no link as {goal.typed}", hint="Choose another name.")
        folders, entry, stored = self._folders_to_create(goal), self.guard.tree.files[path], b""
        if content is not None and old:
            stored = self.guard.conversions.stored(target, content)
            entry = self._entry(target, stored, old.st_mode)
        return Plan(
            grant,
            Effect("rename", path, target, new_folders=folders),
            old,
            {path: None} | ({} if content is None else {target: content}),
            {path: None, target: entry},
            [self._change(path, None), self._change(target, stored)],
            {"path": found.typed, "target_path": goal.typed},
            access(Access.RENAME, path, rename_to=target),
        )


class Amended(Exception):
    """The intent changed after the plan was made."""


@attrs.define
class _InProgress:
    name: str
    effect: Effect
    seq: int = 0
    applied: bool = False
    undo_edits: dict[str, trees.Entry | None] = attrs.Factory(dict)  # undoes the change to the tree in memory


def _may_be_reserved(plane: Plane, tx: Tx, intent_id: str, plan: Plan) -> bool:
    """Whether another intent reserves part of these files, or any reserves a name, which may be in them."""
    reserved = any(writers(tx, path_key(plane, path), (), besides=intent_id) for path in plan.edits)
    return reserved or bool(RESERVATIONS.probe(tx, "on", [("w", "name")], limit=1))


class Mutator:
    def __init__(self, plane: Plane, guard: Guard, journal: Journal) -> None:
        self.plane, self.guard, self.journal = plane, guard, journal
        self._in_progress: _InProgress | None = None

    def carry_out(self, request: Request, record: Record, plan: Plan) -> None:
        """When this returns, the change is durable. If it raises, or we die, the change is taken back."""
        guard, effect, name = self.guard, plan.effect, operation_id()
        pre, post = guard.tree.id, guard.tree.id_after(plan.edits)
        pending = self._in_progress = _InProgress(name, effect)
        changes: list[Change] = []

        def prepare(tx: Tx, facts: Lookups) -> OperationRecord | None:
            run_state = self.journal.check(tx)
            if run_state.record.content_version != record.content_version:
                raise Amended
            if not changes and _may_be_reserved(self.plane, tx, record.intent_id, plan):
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
            pending.seq = entry.seq
            return entry

        try:
            # Staging comes first, so that a successor's recovery leaves us nothing to put in place.
            guard.disk.stage(effect, name, plan.files[effect.path] or b"", plan.old)
            while (entry := write_with_lookups(self.plane, prepare)) is None:
                changes += [change() for change in plan.changes]
            guard.disk.apply(effect, name, plan.old)
            pending.applied, pending.undo_edits = True, guard.tree.apply(plan.edits)
            guard.expect(plan.edits)
            self._check_rules(plan)
            with self.plane.write() as tx:
                self.journal.finish(tx, entry, [plan.access], state="committed", response_json=plan.reply)
        finally:
            self.reconcile()

    def _check_rules(self, plan: Plan) -> None:
        """Git's own rules must not bring other files into the tree, or take them out."""
        if any(map(is_rule_file, plan.edits)) and (found := self.guard.full_scan()):
            message = f"changing {plan.effect.path} would also change what git makes of {listed(found)}"
            raise BrokerError(message, hint="Delete those files first, or leave their rules as they are.")

    def reconcile(self) -> None:
        """Make the disk agree with the journal, which alone knows whether a failed commit took effect."""
        if (pending := self._in_progress) is None:
            return
        disk, journal = self.guard.disk, self.journal
        with self.plane.read() as tx:
            entry = OPERATIONS.get(tx, journal.attested.instance_id, pending.seq)
        state = entry.state if entry and entry.operation_id == pending.name else None
        if state == "committed":
            folder = posixpath.dirname(pending.effect.path)
            while folder not in self.guard.tree.folders and disk.remove_if_empty(folder):
                folder = posixpath.dirname(folder)
        elif state == "prepared" or pending.applied:
            disk.undo(pending.effect, pending.name)
            self.guard.tree.apply(pending.undo_edits)
            self.guard.expect(pending.undo_edits, doubt=True)
        if entry and state == "prepared":
            with self.plane.write() as tx:
                journal.lease.check(tx)
                close_entry(tx, journal.instance(tx), entry, journal.keys.broker_key, state="rolled_back")
        disk.discard(pending.name)
        self._in_progress = None

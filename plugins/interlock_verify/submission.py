"""A manifest together with its intent, and the check of the accesses that it records."""

from collections.abc import Iterator

import attrs

from interlock.lifecycle.records import Record
from interlock.lifecycle.reservations import name_keys
from interlock.model.intent import Access, ChangeIntent, Operation, Resource
from interlock.paths import plain_path
from interlock.plane import Plane
from interlock_observe.access import Observed
from interlock_verify.changes import FileChange
from interlock_verify.model import Finding, Manifest, error, warning
from interlock_verify.scope import Scope, reservations_of
from interlock_verify.terms import with_lexicon


@attrs.frozen
class Submission:
    plane: Plane
    record: Record
    manifest: Manifest
    changes: list[FileChange]
    scope: Scope

    @classmethod
    def of(cls, plane: Plane, record: Record, manifest: Manifest) -> "Submission":
        intent = record.intent
        reservations = reservations_of(plane, intent)
        changes = manifest.file_changes(intent.base_commit or manifest.base_commit or "")
        return cls(with_lexicon(plane, intent), record, manifest, changes, Scope(plane, reservations))

    @property
    def name(self) -> str:
        return self.record.intent_id

    @property
    def intent(self) -> ChangeIntent:
        return self.record.intent

    def accesses(self) -> Iterator[Observed]:
        """What was observed, less listings of folders and runs of commands."""
        for access in self.manifest.observed_accesses:
            notes = access.metadata | access.resource.metadata
            if not (notes.get("folder") is True or notes.get("command") is True):
                yield access


def _declaring(submission: Submission, resource: Resource) -> list[Operation]:
    if resource.is_path:
        return [each.operation for each in submission.scope.on(plain_path(resource.identifier))]
    keys = set(name_keys(resource))
    alike = (op for op in submission.intent.operations if op.resource.kind is resource.kind)
    return [op for op in alike if keys.intersection(name_keys(op.resource))]


def undeclared_accesses(submission: Submission) -> Iterator[Finding]:
    for access in () if submission.intent.open else submission.accesses():
        resource = access.resource
        declared = _declaring(submission, resource)
        where = (plain_path(resource.identifier), None) if resource.is_path else (None, resource.identifier)
        if access.mode is Access.READ and not declared:
            yield warning("undeclared_read", f"{resource.identifier} was read, but is not declared.", *where)
        elif access.mode is not Access.READ and not any(operation.writes for operation in declared):
            message = f"A `{access.mode}` of {resource.identifier} was observed, but is not declared."
            yield error("undeclared_change", message, *where)

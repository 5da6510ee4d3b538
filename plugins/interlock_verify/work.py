"""One manifest, with all that is known of its intent."""

from collections.abc import Iterator

import attrs

from interlock.lifecycle.records import Record
from interlock.model.intent import ChangeIntent
from interlock.plane import Plane
from interlock_observe.access import Observed
from interlock_verify.changes import FileChange
from interlock_verify.model import Manifest
from interlock_verify.scope import Scope, reservations_of
from interlock_verify.terms import with_lexicon


@attrs.frozen
class Work:
    plane: Plane
    record: Record
    manifest: Manifest
    changes: list[FileChange]
    scope: Scope

    @classmethod
    def of(cls, plane: Plane, record: Record, manifest: Manifest) -> "Work":
        intent = record.intent
        holds = reservations_of(plane, intent)
        changes = manifest.file_changes(intent.base_commit or manifest.base_commit or "")
        return cls(with_lexicon(plane, intent), record, manifest, changes, Scope(plane, holds))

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

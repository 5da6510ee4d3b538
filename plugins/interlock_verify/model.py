"""What work is said to have changed, and what the verifier makes of that."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import attrs

from interlock.codec import OMIT_DEFAULT
from interlock.model.intent import Kind
from interlock.paths import plain_path
from interlock.sandbox import CommandResult
from interlock_observe.access import Observed
from interlock_verify.changes import FileChange, FileHunk

Code = Literal[
    "undeclared_change",
    "missing_declared_change",
    "region_violation",
    "contract_missing",
    "contract_mismatch",
    "stale_base",
    "dependency_missing",
    "dependency_stale",
    "cross_intent_collision",
    "acceptance_failed",
    "snapshot_mutation",
    "undeclared_read",
    "observed_dependency_missing",
    "preserve_violation",
    "semantic_drift",
    "semantic_unavailable",
    "owner_mismatch",
]
Severity = Literal["info", "warning", "error"]
# Of the surrogates, only those that stand for a byte can be given to git.
UNNAMEABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


@attrs.frozen
class ChangedRegion:
    """A hunk with no context. A side that has no lines names the line above the gap."""

    path: str
    start_line: int
    end_line: int
    old_start_line: int | None = None
    old_end_line: int | None = None

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.start_line <= self.end_line:
            raise ValueError(f"lines {self.start_line}-{self.end_line} are not a range")

    def as_hunk(self) -> FileHunk:
        """This form cannot tell an insertion from a rewrite of the line above, so it means the latter."""
        start, end = self.start_line, self.end_line
        if self.old_start_line is not None:
            start, end = self.old_start_line, self.old_end_line or self.old_start_line
        start = max(start, 1)
        return FileHunk(start, max(end - start, 0) + 1, self.end_line - self.start_line + 1, ("",))


def regions_of(change: FileChange) -> Iterator[ChangedRegion]:
    def bounds(start: int, count: int, first: int) -> tuple[int, int]:
        return (start, start + count - 1) if count else (max(start - 1, first),) * 2

    for hunk, new_start in change.placed():
        yield ChangedRegion(
            change.path, *bounds(new_start, hunk.added, 1), *bounds(hunk.start, hunk.removed, 0)
        )


@attrs.frozen
class Artifact:
    """A definition that the work touched, or a term that it wrote in a document."""

    kind: Kind
    identifier: str
    path: str
    signature: str | None = None
    concept_id: str | None = None
    subject_concept_id: str | None = None
    qualified_identifier: str | None = None
    line_start: int | None = None
    line_end: int | None = None
    metadata: dict[str, Any] = attrs.Factory(dict)

    @property
    def touched(self) -> bool:
        """False if it is listed only so that a `preserves` policy can be checked."""
        return not self.metadata.get("inventory_only")


@attrs.frozen
class Manifest:
    """What one worker changed."""

    intent_id: str
    owner: str
    base_revision: str
    base_commit: str | None = None
    changed_files: tuple[str, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    observed_accesses: tuple[Observed, ...] = ()
    changed_regions: tuple[ChangedRegion, ...] = ()
    acceptance_results: tuple[CommandResult, ...] = ()
    metadata: dict[str, Any] = attrs.Factory(dict)
    changes: tuple[FileChange, ...] = ()

    def __attrs_post_init__(self) -> None:
        names = [
            *self.changed_files,
            *(region.path for region in self.changed_regions),
            self.base_commit or "",
        ]
        if wrong := next(filter(UNNAMEABLE.search, [*names, *(c.base_commit for c in self.changes)]), None):
            raise ValueError(f"{wrong[:80]!r} cannot name a file or a commit")

    def file_changes(self, base_commit: str) -> list[FileChange]:
        """`changed_files` and `changed_regions` decide; `changes` adds detail where it agrees with them."""
        listed: dict[str, list[ChangedRegion]] = {path: [] for path in self.changed_files}
        for region in self.changed_regions:
            listed.setdefault(region.path, []).append(region)
        detailed = {change.path: change for change in self.changes}
        found = []
        for path, regions in listed.items():
            if path in detailed and _agree(detailed[path], regions):
                found.append(detailed[path])
            else:
                hunks = tuple(region.as_hunk() for region in regions)
                found.append(FileChange(plain_path(path), base_commit, hunks=hunks, inferred=True))
        return found


def _agree(change: FileChange, regions: list[ChangedRegion]) -> bool:
    try:
        return list(regions_of(change)) == regions
    except ValueError:  # its hunks overlap, or are out of order
        return False


@attrs.frozen
class Finding:
    code: Code
    severity: Severity
    message: str
    path: str | None = None
    identifier: str | None = None
    related_intent_id: str | None = None
    output: str | None = attrs.field(default=None, metadata=OMIT_DEFAULT)  # of a command that failed


def error(
    code: Code, message: str, path: str | None = None, name: str | None = None, related: str | None = None
) -> Finding:
    return Finding(code, "error", message, path, name, related)


def warning(code: Code, message: str, path: str | None = None, name: str | None = None) -> Finding:
    return Finding(code, "warning", message, path, name)


@attrs.frozen
class Report:
    intent_id: str
    clean: bool
    findings: tuple[Finding, ...]
    metrics: dict[str, int]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

"""An intent against its changes: was each required one made?"""

from collections.abc import Iterator, Sequence

from interlock.admission.rules import describe
from interlock.model import globs
from interlock.model.intent import Access
from interlock_verify.changes import FileChange
from interlock_verify.model import Code, Finding, error
from interlock_verify.scope import Scope

_CODE: Code = "missing_declared_change"
_ADVICE = 'Make the change, or amend the intent with `"required": false`.'


def missing_paths(scope: Scope, changes: Sequence[FileChange]) -> Iterator[Finding]:
    """The required changes to files that were not made, and renames that were made only in part."""
    made: dict[int, list[FileChange]] = {}
    for change in changes:
        for hold in scope.on(change.path):
            made.setdefault(hold.number, []).append(change)
    for hold in scope.holds:
        operation, path = hold.operation, hold.resource.identifier
        if not (operation.writes and hold.resource.is_path):
            continue
        touched = made.get(hold.number, [])
        done = [change for change in touched if scope.permits(operation, change)]
        if operation.access is Access.RENAME and operation.destination and not any(c.inferred for c in done):
            whole = {"added", "deleted"} <= {change.kind for change in done}
            alone = [c for c in done if not whole and not _otherwise_permitted(scope, c)]
            if alone or (operation.required and not whole and not globs.is_glob(path)):
                yield error(_CODE, f"{path} was not renamed to {operation.destination}.", path)
        elif operation.required and not globs.is_glob(path):
            removes = operation.access in (Access.DELETE, Access.RENAME)
            if not (done if removes else touched):
                yield error(_CODE, f"{describe(operation)} is required. {_ADVICE}", path)


def _otherwise_permitted(scope: Scope, change: FileChange) -> bool:
    others = (hold.operation for hold in scope.on(change.path) if hold.resource.is_path)
    return any(op.writes and op.access is not Access.RENAME and scope.permits(op, change) for op in others)

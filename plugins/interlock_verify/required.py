"""An intent against its changes: was each required one made?"""

from collections.abc import Iterator, Sequence

from interlock import globs
from interlock.facts import Facts
from interlock.holds import Hold
from interlock.intent import Access
from interlock.rules import describe
from interlock_verify.changes import FileChange
from interlock_verify.model import Code, Finding, error, warning
from interlock_verify.scope import Scope
from interlock_verify.symbols import SymbolHolds, changes_code, renamed

Spot = tuple[str, FileChange]  # a definition that a change is in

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


def _is_made(hold: Hold, spots: Sequence[Spot]) -> bool:
    operation = hold.operation
    if operation.access not in (Access.DELETE, Access.RENAME):
        return bool(spots)
    own = {hold.resource.location[1], *(str(place.symbol) for place in hold.places)}
    wanted = {renamed(name, str(operation.destination)) for name in own if operation.destination}
    gone = any(name in own and name in change.removed_symbols for name, change in spots)
    return gone and (not wanted or any(name in wanted for name, _ in spots))


def missing_symbols(facts: Facts, scope: Scope, changes: Sequence[FileChange]) -> Iterator[Finding]:
    """The required changes to symbols that were not made, as far as that can be told."""
    required = [hold for hold in scope.holds if changes_code(hold) and hold.operation.required]
    if not required or any(change.inferred for change in changes):
        return
    symbols = SymbolHolds(scope, changes, facts)
    spots: dict[int, list[Spot]] = {}
    unsure: set[int] = set()  # their files changed, and no parser can tell where
    for change in changes:
        for name in {name for hunk in change.hunks for name in hunk.symbols}:
            for hold in symbols.covering(name, change):
                spots.setdefault(hold.number, []).append((name, change))
        if change.has_errors or not scope.plane.extractor(change.path):
            unsure.update(hold.number for hold in scope.on(change.path))
    # With files of its own, an intent may use a bare name as a mere label for its work.
    labelling = any(hold.resource.is_path and hold.operation.writes for hold in scope.holds)
    for hold in required:
        if not _is_made(hold, spots.get(hold.number, ())):
            path, name = hold.resource.location
            level = warning if hold.number in unsure or (labelling and not path) else error
            yield level(_CODE, f"{describe(hold.operation)} is required. {_ADVICE}", path, name)

"""An agent's changes against declarations: others' claims, and its own scope."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial

import attrs

from interlock import Plane
from interlock.admission.edits import ReservedChange, reserved_changes
from interlock.admission.lookups import Lookups, with_lookups
from interlock.admission.promotion import promote_scope
from interlock.errors import NotFound
from interlock.lifecycle.records import LIVE, find
from interlock.lifecycle.reservations import RESERVATIONS, writers
from interlock.model.changes import Change, Region
from interlock.paths import path_key
from interlock.store import Tx
from interlock.wording import listing
from interlock_git.trees import diff
from interlock_merge.trees import Overlay, TreeMerger
from interlock_verify.changes import FileChange
from interlock_verify.permitted import check_scope
from interlock_verify.scope import Scope, accesses_for, reservations_of
from interlock_work.agents import AGENTS
from interlock_work.enrolment import blocking_reasons
from interlock_work.footprints import own_edits
from interlock_work.work import Work


def may_be_claimed(plane: Plane, tx: Tx, name: str, paths: Iterable[str]) -> bool:
    """A quick test that parses nothing. False means that nobody else has reserved any of these files."""
    if RESERVATIONS.probe(tx, "on", [("w", "name")], limit=1):  # a symbol is reserved wherever it turns up
        return True
    return any(each.intent_id != name for path in paths for each in writers(tx, path_key(plane, path), []))


def claims_on(plane: Plane, name: str, changes: Sequence[Change]) -> list[ReservedChange]:
    """Like the kernel's `check_changes`, without taking the write lock."""

    def find_claims(lookups: Lookups) -> list[ReservedChange]:
        with plane.read() as tx:
            found = reserved_changes(tx, lookups, name, changes)
            return [each for each in found if (r := find(tx, each.intent_id)) and r.state in LIVE]

    return with_lookups(plane, find_claims)


def whole_file_claims(plane: Plane, name: str, path: str) -> list[ReservedChange]:
    """The claims that any edit of a file would break, whatever its content."""
    found = claims_on(plane, name, [Change(path, "")])
    return [each for each in found if each.operation.resource.is_path and not each.operation.resource.region]


def explain_claim(plane: Plane, claim: ReservedChange) -> str:
    name = claim.intent_id
    with plane.read() as tx:
        holder = AGENTS.get(tx, name)
    who = f"{claim}, for {claim.owner}." if claim.owner != name else f"{claim}."
    then = "once it has landed, run `interlock sync` and try again" if holder else "try again once it is done"
    release = shlex.join(["interlock", "release-intent", name])
    return f"{who} Work elsewhere or ask {claim.owner}; {then}. If it is abandoned: `{release}`."


def for_kernel(change: FileChange) -> Change:
    return Change(change.path, change.base_commit, change.kind, change.hunks)


def own_changes(work: Work, paths: Collection[str], *, exact: bool) -> list[Change]:
    base = work.bases.own_base
    return [for_kernel(edit.exact(base) if exact else edit.whole(base)) for edit in own_edits(work, paths)]


def claimed(work: Work, paths: Collection[str]) -> dict[str, str]:
    """By path, the claim of another's that the agent's change breaks."""
    with work.plane.read() as tx:
        if not may_be_claimed(work.plane, tx, work.name, paths):
            return {}
        candidates = [path for path in paths if may_be_claimed(work.plane, tx, work.name, [path])]
    found = claims_on(work.plane, work.name, own_changes(work, candidates, exact=True))
    return {claim.path: explain_claim(work.plane, claim) for claim in reversed(found)}


def _scope_of(work: Work) -> str:
    names = dict.fromkeys(op.resource.identifier for op in work.record.intent.operations if op.writes)
    return f"The scope of {work.name} is {listing(list(names), 8) or 'empty'}."


def undeclared(work: Work, path: str) -> str | None:
    """Why no edit of a file is within the agent's scope, whatever its content."""
    intent = work.record.intent
    if intent.open or Scope(work.plane, reservations_of(work.plane, intent)).on(path):
        return None
    return f"the intent does not declare {path}. {_scope_of(work)}"


@attrs.frozen
class OutOfScope:
    change: FileChange
    reason: str
    contingent: bool  # the intent may reserve the file, if nobody else has


def out_of_scope(work: Work, paths: Collection[str]) -> list[OutOfScope]:
    plane, intent, base = work.plane, work.record.intent, work.bases.own_base
    if intent.open:
        return []
    reservations = reservations_of(plane, intent)
    check = partial(check_scope, plane, intent, reservations=reservations)
    if not (candidates := {each.path for each in check([e.whole(base) for e in own_edits(work, paths)])}):
        return []
    # Code that moves is permitted by where it came from, so the agent's other files count too.
    changes = {edit.path: edit.exact(base) for edit in own_edits(work)}
    if {"added", "deleted"} <= {change.kind for change in changes.values()}:
        tree = TreeMerger(plane, work.read_unstored).store(Overlay(base, work.own_files()))
        for delta in diff(work.repo, base, tree, renames=True):
            changes[delta.path] = attrs.evolve(changes[delta.path], renamed_from=delta.renamed_from)
    scope = Scope(plane, reservations)
    return [
        OutOfScope(
            changes[path],
            f"{finding.message} {_scope_of(work)}",
            not all(each.operation.committed for each in scope.on(path)),
        )
        for finding in check(list(changes.values()))
        if (path := str(finding.path)) in candidates
    ]


def promote(work: Work, outside: OutOfScope) -> str | None:
    """Reserve contingent scope for a change. None if that worked, and otherwise why not."""
    change = outside.change
    lines = [line for hunk in change.hunks for line in (hunk.start, hunk.start + max(hunk.removed - 1, 0))]
    for region in (None, *([str(Region(min(lines), max(lines)))] if lines else ())):
        with suppress(NotFound):
            modes = accesses_for(change)
            decision = promote_scope(work.plane, work.name, change.path, modes=modes, region=region)
            if not decision.allowed:
                why = " ".join([*blocking_reasons(decision), decision.guidance])
                return f"{change.path} is contingent scope that cannot be reserved now. {why}"
            if decision.intent.operations != work.record.intent.operations:
                return None
    return outside.reason

"""Holding an edit against declarations: other agents' claims, and the agent's own scope."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import attrs

from interlock import Plane
from interlock.admission.edits import ReservedChange, reserved_changes
from interlock.admission.lookups import Lookups, with_lookups
from interlock.admission.promotion import promote_scope
from interlock.errors import NotFound
from interlock.lifecycle.reservations import RESERVATIONS, writers
from interlock.model.changes import Change, Region
from interlock.model.intent import Decision
from interlock.paths import path_key
from interlock.store import Tx
from interlock.wording import listing
from interlock_agents.merging.rewrites import Rewrite, own_rewrites, plain
from interlock_agents.state.tables import VERSIONS
from interlock_agents.state.work import Moved, Work, is_live
from interlock_git.files import store_blob
from interlock_git.repo import repo_of
from interlock_git.trees import FILE, Entry, entry_at
from interlock_land.agents import AGENTS
from interlock_verify.changes import FileChange
from interlock_verify.permitted import check_scope
from interlock_verify.scope import Scope, accesses_for, reservations_of


def may_be_claimed(tx: Tx, name: str, keys: Sequence[str]) -> bool:
    """False only where no parser is needed to see that nobody else holds any of these files."""
    if RESERVATIONS.probe(tx, "on", [("w", "name")], limit=1):  # a symbol is held wherever it turns up
        return True
    return any(hold.intent_id != name for key in keys for hold in writers(tx, key, []))


def claims_on(plane: Plane, name: str, changes: Sequence[Change]) -> list[ReservedChange]:
    """Like the kernel's `check_changes`, without taking the write lock."""

    def find(facts: Lookups) -> list[ReservedChange]:
        with plane.read() as tx:
            found = reserved_changes(tx, facts, name, changes)
            return [each for each in found if is_live(tx, each.intent_id)]

    return with_lookups(plane, find)


def reserved(plane: Plane, trespass: ReservedChange) -> str:
    with plane.read() as tx:
        holder = AGENTS.get(tx, trespass.intent_id)
    name = trespass.intent_id
    who = f"{trespass}, for {trespass.owner}." if trespass.owner != name else f"{trespass}."
    then = "once it has landed, run `interlock sync` and try again" if holder else "try again once it is done"
    release = shlex.join(["interlock", "release-intent", name])
    return f"{who} Work elsewhere or ask {trespass.owner}; {then}. If it is abandoned: `{release}`."


def refusal_of(decision: Decision) -> str:
    reasons = dict.fromkeys(conflict.reason for conflict in decision.conflicts if conflict.blocking)
    return " ".join([*list(reasons)[:3], decision.guidance])


@attrs.frozen
class Limits:
    work: Work
    changes: dict[str, Change]  # the agent's own
    objections: dict[str, str]
    claimed: bool
    found: list[ReservedChange]

    def still_hold(self, tx: Tx, facts: Lookups) -> bool:
        name = self.work.name
        if self.claimed:
            return reserved_changes(tx, facts, name, self.changes.values()) == self.found
        return not may_be_claimed(tx, name, [path_key(self.work.plane, path) for path in self.changes])


def limits_on(
    work: Work,
    edit: Mapping[str, Entry | None],
    sources: Mapping[str, str | None],
    *,
    own_scope: bool = True,
) -> Limits:
    with work.plane.read() as tx:
        claimed = may_be_claimed(tx, work.name, [path_key(work.plane, path) for path in edit])
    rewrites = own_rewrites(work, edit)
    changes = {each.path: plain(each.exact() if claimed else each.whole()) for each in rewrites}
    found = claims_on(work.plane, work.name, list(changes.values())) if claimed else []
    objections = {trespass.path: reserved(work.plane, trespass) for trespass in reversed(found)}
    if own_scope and not work.record.intent.open:
        objections |= _beyond_scope(work, [each for each in rewrites if each.path not in objections], sources)
    return Limits(work, changes, objections, claimed, found)


def _beyond_scope(work: Work, rewrites: list[Rewrite], sources: Mapping[str, str | None]) -> dict[str, str]:
    plane, intent = work.plane, work.record.intent
    check = partial(check_scope, plane, intent, holds=reservations_of(plane, intent))
    doubtful = {finding.path for finding in check([rewrite.whole() for rewrite in rewrites])}
    if not doubtful:
        return {}
    # Code that moves is permitted by where it came from, so the agent's other files count too.
    with plane.read() as tx:
        others = own_rewrites(work, {row.path: row.seen for row in VERSIONS.scan(tx, work.name)})
    changes = {
        each.path: attrs.evolve(each.exact(), renamed_from=sources.get(each.path))
        for each in (*others, *rewrites)
    }
    return {
        path: _promote(work, changes[path]) or f"{finding.message} {_scope_of(work)}"
        for finding in check(list(changes.values()))
        if (path := str(finding.path)) in doubtful
    }


def _scope_of(work: Work) -> str:
    names = list(dict.fromkeys(op.resource.identifier for op in work.record.intent.operations if op.writes))
    return f"The scope of {work.name} is {listing(names, 8) or 'empty'}."


def _promote(work: Work, change: FileChange) -> str | None:
    """Reserve contingent scope and start again. Otherwise say why not, or None if there is no such scope."""
    lines = [line for hunk in change.hunks for line in (hunk.start, hunk.start + max(hunk.removed - 1, 0))]
    for region in (None, *([str(Region(min(lines), max(lines)))] if lines else ())):
        with suppress(NotFound):
            decision = promote_scope(
                work.plane, work.name, change.path, modes=accesses_for(change), region=region
            )
            if not decision.allowed:
                return (
                    f"{change.path} is contingent scope that cannot be reserved now. {refusal_of(decision)}"
                )
            if decision.intent.operations != work.record.intent.operations:
                raise Moved
    return None


def whole_file_claims(plane: Plane, name: str, path: str) -> list[ReservedChange]:
    """Those that any edit of a file would break, whatever its content."""
    found = claims_on(plane, name, [Change(path, "")])
    return [each for each in found if each.operation.resource.is_path and not each.operation.resource.region]


def claims_on_file(plane: Plane, path: str, content: bytes | None) -> list[ReservedChange]:
    """The claims that a file's new content would break, against HEAD and for nobody's intent."""
    repo = repo_of(plane)
    head = repo.commit("HEAD")
    old = entry_at(repo, head, path)
    new = None if content is None else Entry(old.mode if old else FILE, store_blob(repo, content, path))
    return (
        claims_on(plane, "", [Rewrite(plane, repo.main, path, head, old, new).exact()]) if old != new else []
    )


def path_beyond_scope(work: Work, path: str) -> str | None:
    intent = work.record.intent
    if intent.open or Scope(work.plane, reservations_of(work.plane, intent)).on(path):
        return None
    return f"the intent does not declare {path}. {_scope_of(work)}"

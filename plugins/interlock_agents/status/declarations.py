"""Holding what the hooks have not admitted against the agent's scope and the others' claims."""

from collections.abc import Sequence
from functools import partial

from interlock.lifecycle.reservations import Reservation
from interlock.paths import path_key
from interlock_agents.admission.scopes import limits_on, may_be_claimed
from interlock_agents.merging.rewrites import own_rewrites
from interlock_agents.state.work import Work
from interlock_agents.status.memo import Memo
from interlock_agents.status.sighting import MOST_OUTLINED
from interlock_git.trees import Entry
from interlock_verify.diffs import tree_diffs
from interlock_verify.permitted import check_scope
from interlock_verify.scope import Scope, reservations_of

Files = dict[str, Entry | None]


def objection(memo: Memo, work: Work, tree: str, files: Files) -> str:
    """The first for which landing would refuse these files of `tree`. Raises Unreadable."""
    return _claimed(work, files) or _beyond_scope(memo, work, tree, files)


def _claimed(work: Work, files: Files) -> str:
    with work.plane.read() as tx:
        doubtful = [path for path in files if may_be_claimed(tx, work.name, [path_key(work.plane, path)])]
    if not doubtful:
        return ""
    limits = limits_on(work, {path: files[path] for path in doubtful[:MOST_OUTLINED]}, {}, own_scope=False)
    return next(iter(limits.objections.values()), "")


def _beyond_scope(memo: Memo, work: Work, tree: str, files: Files) -> str:
    intent = work.record.intent
    if intent.open:
        return ""
    holds = reservations_of(work.plane, intent)
    question = ("scope", holds, work.standing.foundation, tree, sorted(files))
    return memo.recall(str, question, partial(_first_finding, work, holds, tree, files))


def _first_finding(work: Work, holds: Sequence[Reservation], tree: str, files: Files) -> str:
    plane, scope = work.plane, Scope(work.plane, holds)
    check = partial(check_scope, plane, work.record.intent, holds=holds)
    paths = {str(finding.path) for finding in check([each.whole() for each in own_rewrites(work, files)])}
    # Landing promotes contingent scope that nobody else holds.
    if not (paths := {path for path in paths if all(hold.operation.committed for hold in scope.on(path))}):
        return ""
    diffs = tree_diffs(plane, work.repo.main, work.standing.foundation, tree)
    return next(
        (found.message for found in check([each.change for each in diffs]) if found.path in paths), ""
    )

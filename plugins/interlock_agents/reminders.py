"""Keeping an agent from taking its work for finished when it is not."""

from collections.abc import Iterator, Mapping

from interlock import Plane
from interlock.lifecycle.records import State
from interlock_git.repo import repo_of
from interlock_land.approval.changes import OwnChanges
from interlock_land.marks import is_for
from interlock_work import messages, news
from interlock_work.agents import Agent
from interlock_work.other_hosts import target_tip
from interlock_work.tables import CROSS_FILE_CONFLICTS, LAST_TESTS, READY, VERSIONS, LastTest
from interlock_work.work import Work, omissions, read_files, recorded

_WITHDRAWN = "Your work has changed, so it is no longer ready. Run `interlock ready` when it is finished."
_LEAD = "Before you finish (this is said once):"


def withdraw_stale_mark(work: Work) -> None:
    with work.plane.read() as tx:
        mark = READY.get(tx, work.name)
    if mark and not is_for(mark, OwnChanges.of_work(work)):
        with work.plane.write() as tx:
            if READY.get(tx, work.name) == mark:
                READY.delete(tx, mark)
                news.tell(tx, work.name, work.name, "not_ready", _WITHDRAWN)


def failure_stands(test: LastTest, tree: str, works: Mapping[str, Work]) -> bool:
    """Whether these files failed, and any work that they failed with is the same or has landed."""

    def has_changed(partner: Work) -> bool:
        is_same = OwnChanges.of_work(partner).content == test.partners[partner.name]
        return partner.record.state is State.RELEASED or not (is_same or partner.has_landed)

    partners = (works[name] for name in test.partners if name in works)
    return (test.result, test.tree) == ("failed", tree) and not any(map(has_changed, partners))


def _failure(plane: Plane, agent: Agent) -> Iterator[tuple[object, str]]:
    repo = repo_of(plane)
    with plane.read() as tx:
        test = LAST_TESTS.get(tx, agent.name)
        if not test or test.result != "failed":
            return
        partners = recorded(tx, repo, test.partners, agent.target)
    works = {name: each.work(plane, target_tip(plane, agent.target)) for name, each in partners.items()}
    if failure_stands(test, read_files(repo, omissions(plane, agent))[1], works):
        yield test.tree, test.message or f"Your work cannot land: {test.reason}"


def _conflicts(plane: Plane, agent: Agent) -> list[tuple[object, str]]:
    with plane.read() as tx:
        rows = [row for row in VERSIONS.find(tx, "unsettled", agent.name) if row.problem]
        across = CROSS_FILE_CONFLICTS.scan(tx, agent.name)
    found: list[tuple[object, str]] = [((row.path, row.rivals), row.problem) for row in rows]
    for each in across:
        rivals = [each.other] if each.other else []
        found.append(((each.other, each.spots), messages.cross_file(rivals, agent.target, each.reason)))
    return [(about, f"Your work cannot land: {why}") for about, why in found]


def at_end_of_turn(plane: Plane, agent: Agent, *, by_subagent: bool, heard_conflicts: bool) -> list[str]:
    """Each reason is given once, so that an agent which cannot mend it can still end its turn.

    With `heard_conflicts`, the same reply tells of the conflicts for the first time, which is enough.
    """
    failure, conflicts = list(_failure(plane, agent)), _conflicts(plane, agent)
    if not (failure or conflicts):
        return []
    from interlock_land.outcomes import FAILURE_NEWS  # slow to load

    with plane.write() as tx:
        failure, conflicts = (
            [each for each in reasons if news.first_time(tx, agent.name, "reminded", by_subagent, each[0])]
            for reasons in (failure, conflicts)
        )
        if failure:
            news.withdraw(tx, agent.name, FAILURE_NEWS, "")
    lines = [line for _, line in (*failure, *([] if heard_conflicts else conflicts[:1]))]
    return [_LEAD, *lines] if lines else []

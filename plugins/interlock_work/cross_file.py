"""Finding conflicts across files after an agent's files or its target change, and telling who must fix them.

A conflict across files, such as a rename against a new caller, is no reason to deny an edit, as a rename
takes several. Whoever causes one is told just after, and has to fix it.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from interlock.store import Tx
from interlock_work import footprints, messages, news, signatures
from interlock_work.admission import OthersWork, Outdated
from interlock_work.obstacles import obstacles
from interlock_work.tables import CROSS_FILE_CONFLICTS, FOOTPRINTS, READS, CrossFileConflict
from interlock_work.work import Work, on_tip

MOST_SPOTS = 50


def after_change(work: Work, paths: Collection[str] | None, *, target_moved: bool) -> None:
    """Update the agent's footprints, then merge it with whoever they overlap. `paths` is None for all."""
    plane, (edits, outdated) = work.plane, footprints.outdated(work, paths)
    fresh, overlapping = [footprints.own_footprint(work, edit) for edit in edits[: footprints.MOST_FILES]], []
    if fresh or outdated:
        with plane.write() as tx:
            FOOTPRINTS.delete(tx, *FOOTPRINTS.get_many(tx, map(FOOTPRINTS.key, outdated.values())))
            FOOTPRINTS.put(tx, *fresh)
            for each in fresh:
                signatures.tell_readers(tx, work, outdated.get(each.path), each)
            overlapping = footprints.agents_met(tx, fresh)
        signatures.tell_of_agents(work, fresh)
        signatures.tell_dependants(work, edits[: footprints.MOST_FILES])
    mine = fresh
    if target_moved:
        with plane.read() as tx:
            mine, reads = FOOTPRINTS.scan(tx, work.name), READS.scan(tx, work.name)
        signatures.tell_of_target(work, [read.path for read in reads])
    theirs = footprints.on_target(work, mine)
    signatures.tell_of_calls(work, theirs or (), mine)
    unindexed = target_moved and len(edits) > footprints.MOST_FILES
    check_across_files(work, overlapping, target=theirs is None or unindexed or footprints.meet(mine, theirs))


def check_across_files(work: Work, names: Sequence[str] = (), *, target: bool = False) -> None:
    """Merge with these agents, or the `target`. Conflicts found earlier are always checked again."""
    with work.plane.read() as tx:
        asked = [each.other for each in CROSS_FILE_CONFLICTS.scan(tx, work.name)]
    if not (names or asked or target):
        return
    others = OthersWork.of(work, (), also=filter(None, [*asked, *names])).works()
    found: dict[str, dict[str, str]] = {name: {} for name in ("", *asked, *(each.name for each in others))}
    for each in obstacles(work, others):
        if each.is_from_merge and each.path not in work.unadmitted:
            found[next(iter(each.rivals), "")].setdefault(each.spot, messages.located(each))
    with work.plane.write() as tx:
        for rival, spots in found.items():
            # If ann was asked to fix a conflict with bob, bob is not asked to fix it too.
            theirs = CROSS_FILE_CONFLICTS.get(tx, rival, work.name) if rival else None
            if theirs:
                still = {spot: spots.pop(spot) for spot in theirs.spots if spot in spots}
                _ask_to_fix(tx, rival, work.name, still, work.agent.target)
            _ask_to_fix(tx, work.name, rival, spots, work.agent.target)
    for other in (each for each in others if work.name in each.bases.holds and each.name in names):
        if other.name not in work.bases.holds:  # a dependant fixes whatever its producer breaks
            with suppress(Outdated):
                check_across_files(on_tip(other, work.bases.tip), [work.name])


def _ask_to_fix(tx: Tx, agent: str, other: str, reasons: Mapping[str, str], target: str) -> None:
    old, topic = CROSS_FILE_CONFLICTS.get(tx, agent, other), f"across files\0{other}"
    spots = tuple(sorted(reasons)[:MOST_SPOTS])
    if spots:
        CROSS_FILE_CONFLICTS.put(tx, CrossFileConflict(agent, other, spots, reasons[spots[0]]))
    elif old:
        CROSS_FILE_CONFLICTS.delete(tx, old)
        news.withdraw(tx, agent, news.CONFLICT, topic)
    if fresh := [reasons[spot] for spot in spots if not (old and spot in old.spots)]:
        message = messages.cross_file_warning([other] if other else [], target, fresh)
        news.tell(tx, agent, other or agent, news.CONFLICT, message, topic=topic)

"""After an agent's files or its target have changed: what that means for other files, and who must act.

A conflict across files, such as a rename against a new caller, is no reason to deny an edit, as a rename
takes several. Whoever causes one is told just after, and has to fix it.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from interlock.store import Tx
from interlock_work import footprints, messages, news, signatures
from interlock_work.admission import Outdated, Rivals
from interlock_work.obstacles import obstacles
from interlock_work.tables import CROSS_FILE_CONFLICTS, FOOTPRINTS, READS, CrossFileConflict
from interlock_work.work import Work, on_tip

MOST_SPOTS = 50


def after_change(work: Work, paths: Collection[str] | None, *, target_moved: bool) -> None:
    """`paths` are the files that may have changed, or None for all."""
    plane, (edits, wrong) = work.plane, footprints.outdated(work, paths)
    fresh, met = [footprints.own_footprint(work, edit) for edit in edits[: footprints.MOST_FILES]], []
    if fresh or wrong:
        with plane.write() as tx:
            FOOTPRINTS.delete(tx, *FOOTPRINTS.get_many(tx, map(FOOTPRINTS.key, wrong.values())))
            FOOTPRINTS.put(tx, *fresh)
            for each in fresh:
                signatures.tell_readers(tx, work, wrong.get(each.path), each)
            met = footprints.agents_met(tx, fresh)
        signatures.tell_of_agents(work, fresh)
    mine = fresh
    if target_moved:
        with plane.read() as tx:
            mine, reads = FOOTPRINTS.scan(tx, work.name), READS.scan(tx, work.name)
        signatures.tell_of_target(work, [read.path for read in reads])
    theirs = footprints.on_target(work, mine)
    signatures.tell_of_calls(work, theirs or (), mine)
    unindexed = target_moved and len(edits) > footprints.MOST_FILES
    check_across_files(work, met, target=theirs is None or unindexed or footprints.meet(mine, theirs))


def check_across_files(work: Work, names: Sequence[str] = (), *, target: bool = False) -> None:
    """Against these agents, or the `target`. What the agent has been asked to fix is always checked again."""
    with work.plane.read() as tx:
        asked = [each.other for each in CROSS_FILE_CONFLICTS.scan(tx, work.name)]
    if not (names or asked or target):
        return
    others = Rivals.of(work, (), also=filter(None, [*asked, *names])).works()
    found: dict[str, dict[str, str]] = {name: {} for name in ("", *asked, *(each.name for each in others))}
    for each in obstacles(work, others):
        if each.is_of_merge and each.path not in work.unadmitted:
            found[next(iter(each.rivals), "")].setdefault(each.spot, messages.located(each))
    with work.plane.write() as tx:
        for rival, spots in found.items():
            # What the rival was asked to fix first stays its job.
            theirs = CROSS_FILE_CONFLICTS.get(tx, rival, work.name) if rival else None
            if theirs:
                still = {spot: spots.pop(spot) for spot in theirs.spots if spot in spots}
                _ask(tx, rival, work.name, still, work.agent.target)
            _ask(tx, work.name, rival, spots, work.agent.target)
    for other in (each for each in others if work.name in each.bases.holds and each.name in names):
        if other.name not in work.bases.holds:  # a dependant fixes whatever its producer breaks
            with suppress(Outdated):
                check_across_files(on_tip(other, work.bases.tip), [work.name])


def _ask(tx: Tx, agent: str, other: str, reasons: Mapping[str, str], target: str) -> None:
    old, topic = CROSS_FILE_CONFLICTS.get(tx, agent, other), f"across files\0{other}"
    spots = tuple(sorted(reasons)[:MOST_SPOTS])
    if spots:
        CROSS_FILE_CONFLICTS.put(tx, CrossFileConflict(agent, other, spots, reasons[spots[0]]))
    elif old:
        CROSS_FILE_CONFLICTS.delete(tx, old)
        news.withdraw(tx, agent, news.CONFLICT, topic)
    if fresh := [reasons[spot] for spot in spots if not (old and spot in old.spots)]:
        message = messages.cross_file_warning([other] * bool(other), target, fresh)
        news.tell(tx, agent, other or agent, news.CONFLICT, message, topic=topic)

"""After an agent's files or its target have changed: index the change, and tell those whom it reaches."""

from collections.abc import Collection

from interlock_agents.impact import footprints, signatures
from interlock_agents.impact.cross_file import cross_check
from interlock_agents.state.tables import FOOTPRINTS, PREMISES
from interlock_agents.state.work import Work


def follow_up(work: Work, paths: Collection[str] | None, *, old_tip: str) -> None:
    """`paths` are the files that may have changed, or None for all. `old_tip` is the target as last seen."""
    plane, name, standing = work.plane, work.name, work.standing
    moved = standing.tip not in (old_tip, standing.ground)
    found = footprints.retrace(work, None if moved else paths)
    fresh, suspects = [new for _, new in found.replaced], []
    if found.replaced or found.gone:
        with plane.write() as tx:
            FOOTPRINTS.delete(tx, *FOOTPRINTS.get_many(tx, map(FOOTPRINTS.key, found.gone)))
            FOOTPRINTS.put(tx, *fresh)
            for old, new in found.replaced:
                signatures.broadcast(tx, work, old, new)
            suspects = footprints.suspects(tx, fresh)
        signatures.hear_agents(work, fresh)
    theirs = footprints.drift(work, fresh)
    signatures.hear_calls(work, theirs or (), fresh)
    doubt = theirs is None or footprints.meet(fresh, theirs)
    if moved:
        with plane.read() as tx:
            mine, read = FOOTPRINTS.scan(tx, name), [premise.path for premise in PREMISES.scan(tx, name)]
        theirs = footprints.drift(work, mine, since=old_tip)
        signatures.hear_calls(work, theirs or (), mine)
        signatures.hear_target(work, read)
        doubt = doubt or theirs is None or found.partial or footprints.meet(mine, theirs)
    cross_check(work, suspects, target=doubt)

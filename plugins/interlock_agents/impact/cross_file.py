"""Conflicts across files, such as a rename against a new caller. Whoever causes one has to mend it."""

from collections.abc import Mapping, Sequence

from interlock.store import Tx
from interlock.wording import clip
from interlock_agents.merging.rivals import parties_of
from interlock_agents.merging.whole_tree import rehearse
from interlock_agents.state.news import CONFLICT, sync_command, tell, withdraw
from interlock_agents.state.tables import MISFITS, VERSIONS, Misfit
from interlock_agents.state.work import Work, is_live

MOST_REHEARSALS = 4
MOST_SPOTS = 50
_CLASH = "edits_clash"


def cross_check(work: Work, names: Sequence[str], *, target: bool) -> None:
    """Rehearse the landing after the target and after each of these agents, and tell whoever must act.

    What this agent has already been asked to mend is always looked at again.
    """
    with work.plane.read() as tx:
        owed = [misfit.other for misfit in MISFITS.scan(tx, work.name)]
        if not (names := list(dict.fromkeys([*owed, *names]))) and not target:
            return
        parties, needs = parties_of(tx, work, list(filter(None, names)))
        told = {row.path for row in VERSIONS.find(tx, "unsettled", work.name) if row.problem}
    rivals = [name for name in names if name in parties][:MOST_REHEARSALS]
    if not (rivals or target or "" in owed):
        return
    below = [name for name in needs if name in parties and name not in rivals]
    known: set[str] = set()
    for rival in ("", *rivals):
        with_it = {*below, *([rival, *parties[rival].needs] if rival else ())}
        places = rehearse(work, [parties[name] for name in with_it if name in parties], {}) or []
        found = {f"{path}:{p.symbol}": reason_at(path, p.reason) for path, p in places if path not in told}
        fresh = {spot: reason for spot, reason in found.items() if spot not in known}
        known.update(() if rival else found)
        yields = bool(rival) and work.name in parties[rival].needs and rival not in needs
        with work.plane.write() as tx:
            _apportion(tx, work, rival, fresh, yields=yields)


def reason_at(path: str, reason: str) -> str:
    return clip(reason if path in reason else f"{path}: {reason}", 300)


def _apportion(tx: Tx, work: Work, rival: str, found: Mapping[str, str], *, yields: bool) -> None:
    """What the rival was asked to mend first stays its job, and a dependant mends everything."""
    asked = MISFITS.get(tx, rival, work.name) if rival else None
    theirs = {spot: why for spot, why in found.items() if yields or (asked and spot in asked.spots)}
    mine = {spot: why for spot, why in found.items() if spot not in theirs}
    if rival:
        _keep(tx, rival, work.name, theirs, work.agent.target, tell_other=False)
    _keep(tx, work.name, rival, mine, work.agent.target, tell_other=bool(rival))


def _keep(tx: Tx, agent: str, other: str, found: Mapping[str, str], target: str, *, tell_other: bool) -> None:
    old, topic = MISFITS.get(tx, agent, other), f"misfit\0{agent}\0{other}"
    if not found:
        if old:
            MISFITS.delete(tx, old)
            withdraw(tx, agent, CONFLICT, topic)
            if other:
                withdraw(tx, other, _CLASH, topic)
        return
    spots = tuple(sorted(found)[:MOST_SPOTS])
    fresh = [spot for spot in spots if not (old and spot in old.spots)]
    lines = "\n".join(f"  {found[spot]}" for spot in (fresh or spots)[:4])
    message = f"Your work no longer fits with {whose(other, target)}:\n{lines}\n{way_out(other)}"
    MISFITS.put(tx, Misfit(agent, other, spots, found[spots[0]]))
    if fresh:
        tell(tx, agent, other or agent, CONFLICT, message, topic=topic)
    if fresh and tell_other:
        message = (
            f"The work of {agent} does not fit with yours, and {agent} has been asked to mend it:\n{lines}"
        )
        tell(tx, other, agent, _CLASH, message, topic=topic)


def whose(other: str, target: str) -> str:
    return f"the unlanded work of {other}" if other else target


def way_out(other: str) -> str:
    return f"Run `{sync_command([other] if other else [])}` and put that right, or undo it."


def obstacle(other: str, target: str, reason: str) -> str:
    return f"it does not fit with {whose(other, target)}: {reason}. {way_out(other)}"


def owed_by(tx: Tx, name: str) -> list[Misfit]:
    """What an agent must mend before it may land ahead of other live agents."""
    return [misfit for misfit in MISFITS.scan(tx, name) if misfit.other and is_live(tx, misfit.other)]


def still_owed(work: Work) -> list[Misfit]:
    """The same, checked afresh: the other side may have changed its own files since."""
    cross_check(work, [], target=False)
    with work.plane.read() as tx:
        return owed_by(tx, work.name)

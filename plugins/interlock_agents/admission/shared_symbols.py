"""Where two agents' admitted edits share a symbol."""

from collections.abc import Iterable

import attrs

from interlock.store import Tx
from interlock.wording import listing
from interlock_agents.merging.one_file import base_of
from interlock_agents.merging.rewrites import symbols_changed
from interlock_agents.merging.rivals import Scene
from interlock_agents.state.news import first_time, tell
from interlock_agents.state.tables import Version


@attrs.frozen
class Meeting:
    agents: tuple[str, str]
    path: str
    symbols: tuple[str, ...]


def meetings_in(scene: Scene, version: Version) -> list[Meeting]:
    """Agents of whom one holds the other's work have met already."""
    work, path = scene.work, version.path
    if not scene.others(path):
        return []
    found = []
    mine = symbols_changed(work, path, work.entry(work.standing.foundation, path), version.latest)
    for side in scene.sides(path, pending=True) if mine else ():
        party = scene.parties[side.name]
        if side.name in scene.needs or work.name in party.needs:
            continue
        held = [c for name in party.needs if name in scene.parties for c in scene.parties[name].parents]
        local = held if party.watch.clone == work.watch.clone else []
        base = base_of(work, path, side, (work.standing.tip, *local))
        if shared := mine & symbols_changed(work, path, base, side.entry):
            found.append(Meeting((work.name, side.name), path, tuple(sorted(shared))))
    return found


def announce(tx: Tx, meetings: Iterable[Meeting]) -> None:
    for meeting in meetings:
        for agent, other in (meeting.agents, meeting.agents[::-1]):
            if fresh := [
                name for name in meeting.symbols if first_time(tx, agent, other, meeting.path, name)
            ]:
                message = (
                    f"{other} also changes {listing(fresh)} in {meeting.path}. Your edits merge; carry on."
                )
                tell(tx, agent, other, "edits_meet", message, topic=message, path=meeting.path, symbols=fresh)

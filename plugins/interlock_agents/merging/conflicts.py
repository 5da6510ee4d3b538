"""Whether one agent's version of a file merges with the target and with all admitted work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs

from interlock_agents.merging.large_files import spliced
from interlock_agents.merging.narrowing import narrowed
from interlock_agents.merging.one_file import Fold, Side, add, base_of, fold_of, never_merges, obstacles
from interlock_agents.merging.rivals import Scene
from interlock_agents.merging.whole_tree import conflicts_at
from interlock_agents.state.tables import Version
from interlock_agents.state.work import Unreadable
from interlock_git.trees import Entry
from interlock_merge.results import Place

_Blamed = tuple[list[str], list[Place]]


@attrs.frozen
class Clash:
    path: str
    places: tuple[Place, ...]
    count: int  # of places, against everyone
    rivals: tuple[str, ...]  # none means the target
    mine: Side
    theirs: tuple[Entry | None, Entry | None] = (None, None)  # the first rival's change, from and to
    pending: bool = False  # that change is not on the rival's disk yet


def own_side(scene: Scene, version: Version, entry: Entry | None) -> Side:
    standing = scene.work.standing
    parents = () if standing.parents == (standing.ground,) else standing.parents
    return Side(version.agent, version.base, entry, parents)


@attrs.frozen
class _Trial:
    scene: Scene
    version: Version
    mine: Side
    edit: Mapping[str, Entry | None]  # all the files that change together
    pending: bool
    judged: bool  # the version on disk is known to merge with the scene

    def against(self, sides: Sequence[Side], *, neighbours: Sequence[str] = ()) -> list[Place]:
        work, path = self.scene.work, self.version.path
        fold = add(work, path, fold_of(work, path, sides), self.mine)
        blocked = obstacles(work.plane, fold.places)
        source = self.version.source
        moved = source and work.entry(work.standing.tip, source) != work.entry(work.standing.ground, source)
        if moved or neighbours or (blocked and fold.whole_tree) or self._is_gits_to_say(fold, blocked):
            names = [*(side.name for side in sides), *neighbours]
            found = conflicts_at(self.scene, names, self.version, self.edit, pending=self.pending)
            return blocked if found is None else found
        return blocked

    def _is_gits_to_say(self, fold: Fold, blocked: Sequence[Place]) -> bool:
        """Whether the file's `merge` attribute may overturn what its text says."""
        work, path = self.scene.work, self.version.path
        if blocked:
            return work.repo.main.attribute("merge", [path])[path] != "unspecified"
        both = len(fold.names) > 2 or work.entry(work.standing.tip, path) != self.version.base
        return both and never_merges(work, path)

    def clash(self) -> Clash | None:
        scene, path = self.scene, self.version.path
        sides = [side for side in scene.sides(path, pending=self.pending) if not scene.yields(side.name)]
        # Renames, and files where another has a folder, are beyond a merge of one file.
        neighbours = sorted(
            {row.agent for row in scene.others(path) if row.path != path and not scene.yields(row.agent)}
        )
        if not neighbours:
            if (near := narrowed(scene, self.version, self.mine, sides, judged=self.judged)) is None:
                return None
            sides = near
        places = self.against(sides, neighbours=neighbours)
        blamed = self._blame(sides, neighbours, everyone=bool(places))
        if not (places or blamed or (blamed := self._overtaken(sides))):
            return None
        names, own_places = blamed or ([side.name for side in sides] + neighbours, places)
        theirs = self._change_of(next((side for side in sides if side.name in names), None), names)
        return Clash(
            path, tuple(own_places), len(places or own_places), tuple(names), self.mine, theirs, self.pending
        )

    def _blame(self, sides: list[Side], neighbours: list[str], *, everyone: bool) -> _Blamed | None:
        """Who conflicts with the file alone. Later work can hide such a conflict, and need not land first."""
        scene, work, path = self.scene, self.scene.work, self.version.path
        first = scene.before(work.name)
        below = [side for side in sides if side.name in first]
        if places := self.against(below):
            moved = work.entry(work.standing.tip, path) != self.version.base or self.version.source
            if not below or (moved and self.against([])):
                return [], places
            alone = (side.name for side in below if self.against([side]))
            return list(alone) or [side.name for side in below], places
        built_on = {name for side in sides for name in scene.parties[side.name].needs}
        likeliest = sorted(sides, key=self._is_far) if everyone and len(sides) > 2 else sides
        for name in dict.fromkeys([*(side.name for side in likeliest), *neighbours]):
            with_it = {name, *first, *scene.before(name)}
            chosen = [side for side in sides if side.name in with_it]
            near = [name] * (name in neighbours)
            if (everyone or name in built_on) and (places := self.against(chosen, neighbours=near)):
                return [name], places
        return None

    def _overtaken(self, sides: list[Side]) -> _Blamed | None:
        """Who would not merge if this landed first, having made a change that it holds and alters again."""
        scene, work, path = self.scene, self.scene.work, self.version.path
        first, on_target = scene.before(work.name), work.entry(work.standing.tip, path)
        for side in sides:
            if side.name in first or (side.base == on_target and not (first or side.parents)):
                continue
            earlier = {*first, *scene.before(side.name)} - {side.name}
            with suppress(Unreadable):
                under = fold_of(work, path, [each for each in sides if each.name in earlier])
                base, theirs = work.read(base_of(work, path, side, under.history)), work.read(side.entry)
                texts = (base, under.content, theirs)
                if base == under.content or (all(texts) and spliced(*(text or b"" for text in texts))):
                    continue
                ahead = add(work, path, under, self.mine)
                places = obstacles(work.plane, add(work, path, ahead, side).places)
                if places and not obstacles(work.plane, add(work, path, under, side).places):
                    return [side.name], places
        return None

    def _is_far(self, side: Side) -> bool:
        with suppress(Unreadable):
            base, mine, theirs = (
                self.scene.work.read(e) or b"" for e in (side.base, self.mine.entry, side.entry)
            )
            return spliced(base, mine, theirs) is not None
        return True

    def _change_of(self, side: Side | None, names: list[str]) -> tuple[Entry | None, Entry | None]:
        work, path = self.scene.work, self.version.path
        if side:
            return base_of(work, path, side, (work.standing.tip, *work.standing.parents)), side.entry
        return (None, None) if names else (self.version.base, work.entry(work.standing.tip, path))


def clash_of(
    scene: Scene, version: Version, entry: Entry | None, edit: Mapping[str, Entry | None], *, judged: bool
) -> Clash | None:
    """Another's pending edit may yet be declined, so the file has to merge both with and without it.

    With `judged`, nothing has moved since `version` was ruled on, so only what `entry` changes is in doubt.
    """
    work, path = scene.work, version.path
    others = scene.others(path)
    untouched = not (others or scene.needs or version.source)
    if untouched and work.entry(work.standing.tip, path) == version.base:
        return None
    mine = own_side(scene, version, entry)
    clash = _Trial(scene, version, mine, edit, pending=False, judged=judged).clash()
    if clash is None and any(row.pending for row in others):
        return _Trial(scene, version, mine, edit, pending=True, judged=judged).clash()
    return clash


def overruled(scene: Scene, version: Version) -> list[tuple[Version, Clash]]:
    """The dependants' versions that no longer merge with their producer's, which wins."""
    work, path = scene.work, version.path
    rows = {row.agent: row for row in scene.others(path) if row.path == path and scene.yields(row.agent)}
    if not rows:
        return []
    sides, mine = scene.sides(path, pending=False), own_side(scene, version, version.seen)
    fold = fold_of(work, path, [*(side for side in sides if not scene.yields(side.name)), mine])
    losers = []
    for side in (side for side in sides if scene.yields(side.name)):
        grown = add(work, path, fold, side)
        if not (places := obstacles(work.plane, grown.places)):
            fold = grown
        elif side.name in rows:
            change = (base_of(work, path, side, fold.history), version.seen)
            losers.append(
                (rows[side.name], Clash(path, tuple(places), len(places), (work.name,), side, change))
            )
    return losers

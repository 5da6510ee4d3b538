"""Merging one file's versions, one after another, as landing would."""

import hashlib
import threading
from collections.abc import Sequence

import attrs
from cachetools import LRUCache, cached

from interlock import Plane
from interlock_agents.merging.large_files import abridged, merged_in_short, spliced
from interlock_agents.state.work import Unreadable, Work, shared_base
from interlock_git.trees import Entry
from interlock_merge.checks import check_file, lockfile_command
from interlock_merge.checks.lockfiles import unregenerated
from interlock_merge.files import merge_file
from interlock_merge.results import Place, Tier

KEPT_BYTES = 8_000_000  # of merged texts


@attrs.frozen
class Side:
    """One agent's version of the file."""

    name: str
    base: Entry | None
    entry: Entry | None
    parents: tuple[str, ...] = ()  # given where it has history that the target lacks


@attrs.frozen
class Fold:
    """The target's file with some sides merged in."""

    content: bytes | None
    regular: bool
    names: tuple[str, ...]
    history: tuple[str, ...]
    places: tuple[Place, ...] = ()  # those of the last side
    whole_tree: bool = False  # the last side's conflict may be none in a merge of whole trees

    @property
    def tier(self) -> Tier:
        return Tier.worst(place.tier for place in self.places)


def obstacles(plane: Plane, places: Sequence[Place]) -> list[Place]:
    """The places that would stop a landing. A trial merge needs a test command to vouch for it."""
    return [
        p for p in places if p.tier is Tier.CONFLICT or (p.tier is Tier.TRIAL and not plane.settings.test)
    ]


def never_merges(work: Work, path: str) -> bool:
    """Whether git's attributes make a conflict of any two changes to a file."""
    return work.repo.main.attribute("merge", [path])[path] in ("unset", "binary")


@attrs.frozen
class _Merge:
    plane: Plane = attrs.field(eq=False)
    path: str
    contents: tuple[bytes, bytes, bytes]
    names: tuple[str, str]
    checked: bool

    def key(self) -> tuple[object, ...]:
        return self.path, self.names, self.checked, *(hashlib.sha256(text).digest() for text in self.contents)


def _plainly_sound(merge: _Merge) -> bool:
    """Whether the checks pass on the parts that matter, which is far quicker to learn than that they fail."""
    plane, path = merge.plane, merge.path
    base, left, right = abridged(plane, path, *merge.contents)
    if base == merge.contents[0]:
        return False
    text = merge_file(plane, path, base, left, right)
    return text.tier is not Tier.CONFLICT and not check_file(plane, path, base, left, right, text.content)


@cached(LRUCache(KEPT_BYTES, lambda found: len(found[0]) + 10_000), _Merge.key, threading.Lock())
def _merged(merge: _Merge) -> tuple[bytes, tuple[Place, ...], bool]:
    """The content, its places, and whether other files might explain them away."""
    plane, path, names = merge.plane, merge.path, merge.names
    short = None if merge.checked else merged_in_short(plane, path, *merge.contents)
    text = short or merge_file(plane, path, *merge.contents, names=names)
    if text.tier is Tier.CONFLICT or not merge.checked or _plainly_sound(merge):
        return text.content, text.places, False
    faults = check_file(plane, path, *merge.contents, text.content, names=names)
    places = [Place(Tier.CONFLICT, fault.line, fault.symbol, fault.message) for fault in faults]
    doubtful = bool(faults) and all(fault.kind != "duplicate" for fault in faults)
    return text.content, (*places, *text.places), doubtful


def _label(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else ", ".join(names[1:4]) + " and others" * (len(names) > 4)


def base_of(work: Work, path: str, side: Side, history: Sequence[str]) -> Entry | None:
    if not side.parents:
        return side.base
    return work.entry(shared_base(work.plane, work.repo, history, side.parents), path)


def add(work: Work, path: str, fold: Fold, side: Side, *, admitted: bool = False) -> Fold:
    """With `admitted` the side has passed the checks before, and only the text is wanted."""
    base = base_of(work, path, side, fold.history)
    same = Fold(fold.content, fold.regular, fold.names, (*fold.history, *side.parents))
    if side.entry == base:
        return same
    old, new = work.read(base), work.read(side.entry)
    if new in (old, fold.content):
        return same
    regular = side.entry is None or side.entry.regular
    merged = attrs.evolve(same, content=new, regular=regular, names=(*fold.names, side.name))
    if fold.content == old:
        return merged
    label = _label(fold.names)
    if new is None or fold.content is None:
        gone, kept = (side.name, label) if new is None else (label, side.name)
        reason = f"{gone} deletes or moves the file, and {kept} changes it"
    elif not (regular and fold.regular):
        reason = f"{label} and {side.name} both change this link or submodule"
    elif lockfile_command(work.plane, path):
        return merged  # landing regenerates it
    elif refusal := unregenerated(work.plane, path, (label, side.name)):
        reason = refusal.message
    elif admitted and old and (content := spliced(old, fold.content, new)):
        return attrs.evolve(merged, content=content)
    else:
        question = _Merge(work.plane, path, (old or b"", fold.content, new), (label, side.name), not admitted)
        content, places, doubtful = _merged(question)
        return attrs.evolve(merged, content=content, places=places, whole_tree=doubtful)
    return attrs.evolve(merged, places=(Place(Tier.CONFLICT, 1, "", reason),), whole_tree=True)


def fold_of(work: Work, path: str, sides: Sequence[Side]) -> Fold:
    """Sides that do not merge are left out: that is for their owners to hear."""
    tip = work.standing.tip
    entry = work.entry(tip, path)
    fold = Fold(work.read(entry), entry is None or entry.regular, (work.agent.target,), (tip,))
    for side in sides:
        try:
            grown = add(work, path, fold, side, admitted=len(fold.names) > 1)
        except Unreadable:
            continue
        # A deletion that meets a change was admitted as a rename, which later sides must be held against.
        if not obstacles(work.plane, grown.places) or (grown.whole_tree and grown.content is None):
            fold = grown
    return fold

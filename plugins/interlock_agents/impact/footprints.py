"""The names by which an agent's changes reach other files."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

import attrs

from interlock.store import Tx
from interlock.syntax import Definition
from interlock.tables import Key
from interlock_agents.merging.large_files import WORD
from interlock_agents.merging.rewrites import Rewrite, own_rewrites, symbols_changed
from interlock_agents.state.tables import FOOTPRINTS, VERSIONS, Footprint, Shift, traces
from interlock_agents.state.work import Work, content_of
from interlock_git.repo import Repo
from interlock_git.trees import Delta, diff
from interlock_merge.checks import footprint
from interlock_merge.checks.conventions import conventions
from interlock_verify.changes import outline_of

MOST_FILES = 60  # parsed for one event; a larger change is caught up with over the next ones
MOST_DRIFT = 2000  # files changed on the target, beyond which their names are not kept
MAX_NAME = 200
_BITS = 1 << 15  # of a set of words


def _forms(definitions: Iterable[Definition]) -> dict[str, dict[str, Definition]]:
    found: dict[str, dict[str, Definition]] = {}
    for each in definitions:
        found.setdefault(each.qualified, {})[each.signature or each.name] = each
    return found


def _shifts(rewrite: Rewrite, old: bytes, new: bytes, constructors: Sequence[str]) -> Iterator[Shift]:
    before, after = (outline_of(rewrite.plane, rewrite.path, text) for text in (old, new))
    if after.has_errors and not before.has_errors:
        return  # half made
    had, has = _forms(before.definitions), _forms(after.definitions)
    for qualified, forms in had.items():
        owner = qualified.rpartition(".")[0]
        now = has.get(qualified, {})
        lost = [form for form in forms if form not in now]
        if not lost or (owner in had and owner not in has):
            continue
        definition = forms[lost[0]]
        if definition.signature or not owner:
            name = owner.rpartition(".")[2] if definition.name in constructors else definition.name
            yield Shift(name, qualified, lost[0], next((form for form in now if form not in forms), None))


def _has_names(rewrite: Rewrite) -> bool:
    """Other files, which may be very large, are never read."""
    migration = any(re.fullmatch(rule.path, rewrite.path) for rule in conventions().migrations)
    return migration or rewrite.plane.extractor(rewrite.path) is not None


def _nameless(rewrite: Rewrite) -> Footprint:
    """Git takes a folder whose files have all moved for renamed, and refuses a new file in the old one."""
    bare = Footprint("", rewrite.path, rewrite.old, rewrite.new, "")
    folders = tuple(map(str, PurePosixPath(rewrite.path).parents[:-1]))
    if rewrite.old is None:
        return attrs.evolve(bare, fills=folders, vacates=(rewrite.path,))
    return attrs.evolve(bare, vacates=folders[:1]) if rewrite.new is None else bare


@lru_cache(maxsize=2 * MOST_DRIFT)
def footprint_of(rewrite: Rewrite) -> Footprint:
    if not _has_names(rewrite):
        return _nameless(rewrite)
    plane, path = rewrite.plane, rewrite.path
    extractor = plane.extractor(path)
    family = extractor.names.family if extractor else ""
    old, new = rewrite.texts()
    reach = footprint(plane, path, old, new)
    shifts = (
        tuple(_shifts(rewrite, old, new or b"", extractor.names.constructors))
        if extractor and family and old
        else ()
    )
    alters = {*reach.removed, *reach.resigned, *(shift.name for shift in shifts)}
    altered, used, owned = (
        tuple(sorted(name for name in group if len(name) <= MAX_NAME and "\0" not in name))
        for group in (alters, reach.references, reach.unique)
    )
    return attrs.evolve(
        _nameless(rewrite), family=family, shifts=shifts, alters=altered, uses=used, owns=owned
    )


def _bits(texts: Iterable[bytes]) -> int:
    """The words of some texts, as a set that may seem to hold a few more."""
    found = bytearray(_BITS // 8)
    for word in {word for text in texts for word in WORD.findall(text)}:
        byte, bit = divmod(hash(word) % _BITS, 8)
        found[byte] |= 1 << bit
    return int.from_bytes(found)


@lru_cache(maxsize=MOST_DRIFT)
def _vocabulary(rewrite: Rewrite) -> int:
    if not _has_names(rewrite):
        return 0
    texts = (content_of(rewrite.repo, end) for end in (rewrite.old, rewrite.new) if end and end.regular)
    return _bits([os.fsencode(rewrite.path), *filter(None, texts)])


@lru_cache(maxsize=16)
def _between(repo: Repo, old: str, new: str) -> list[Delta] | None:
    deltas = diff(repo, old, new)
    return deltas if len(deltas) <= MOST_DRIFT else None


def drift(work: Work, mine: Sequence[Footprint], *, since: str | None = None) -> list[Footprint] | None:
    """Of the target's changes that the agent's files lack, those that may bear on these. None if too many.

    With `since`, only those to files that the target has changed after that commit.
    """
    repo, standing = work.repo.main, work.standing
    start = since if since and repo.has_object(since) else standing.ground
    if standing.tip == standing.ground or not any(any(counterparts(each)) for each in mine):
        return []
    if (deltas := _between(repo, start, standing.tip)) is None:
        return None
    names = {name.encode() for each in mine for name in (*each.uses, *each.alters)}
    # Only a file that has one of the names is worth a parse. An operator or a number is no word to look for.
    anything = any(each.owns for each in mine) or not all(map(WORD.search, names))
    wanted, found = _bits(names), []
    for delta in deltas:
        old = delta.old if start == standing.ground else work.entry(standing.ground, delta.path)
        if old != delta.new:
            rewrite = Rewrite(work.plane, repo, delta.path, "", old, delta.new)
            found.append(
                footprint_of(rewrite) if anything or _vocabulary(rewrite) & wanted else _nameless(rewrite)
            )
    return found


@attrs.frozen
class Retraced:
    replaced: list[tuple[Footprint | None, Footprint]]  # each that was out of date, and its successor
    gone: list[Footprint]
    partial: bool  # more are out of date


def _own(work: Work, rewrite: Rewrite) -> Footprint:
    symbols = symbols_changed(work, rewrite.path, rewrite.old, rewrite.new)
    return attrs.evolve(footprint_of(rewrite), agent=work.name, symbols=tuple(sorted(symbols)))


def retrace(work: Work, paths: Collection[str] | None) -> Retraced:
    """The footprints of these files of the agent's, or of all."""
    with work.plane.read() as tx:
        if paths is None:
            rows, prints = VERSIONS.scan(tx, work.name), FOOTPRINTS.scan(tx, work.name)
        else:
            keys = [(work.name, path) for path in paths]
            rows, prints = VERSIONS.get_many(tx, keys), FOOTPRINTS.get_many(tx, keys)
    known = {each.path: each for each in prints}
    rewrites = {
        r.path: r for r in own_rewrites(work, {row.path: row.seen for row in rows if not row.problem})
    }
    stale = [
        r for p, r in rewrites.items() if p not in known or (known[p].old, known[p].new) != (r.old, r.new)
    ]
    fresh = [_own(work, each) for each in stale[:MOST_FILES]]
    gone = [each for each in prints if each.path not in rewrites]
    return Retraced([(known.get(each.path), each) for each in fresh], gone, len(stale) > MOST_FILES)


def counterparts(each: Footprint) -> Iterator[Key]:
    """The traces of the footprints that this one can conflict with."""
    yield from (("uses", each.family, name) for name in each.alters)
    yield from (("alters", each.family, name) for name in each.uses)
    yield from (("owns", key) for key in each.owns)
    yield from (("vacates", folder) for folder in each.fills)
    yield from (("fills", folder) for folder in each.vacates)


def suspects(tx: Tx, prints: Sequence[Footprint]) -> list[str]:
    """The agents whose changes to other files name what these do."""
    found: dict[str, None] = {}
    for each in prints:
        hits = FOOTPRINTS.probe(tx, "trace", list(counterparts(each)))
        found |= {str(agent): None for _, (agent, path) in hits if agent != each.agent and path != each.path}
    return list(found)


def meet(mine: Iterable[Footprint], theirs: Iterable[Footprint]) -> bool:
    """Whether a change of each, to different files, may conflict."""
    sought: dict[Key, set[str]] = {}
    for each in mine:
        for trace in counterparts(each):
            sought.setdefault(trace, set()).add(each.path)
    return any(sought[trace] != {each.path} for each in theirs for trace in traces(each) if trace in sought)


def meets_target(work: Work, prints: Sequence[Footprint]) -> bool:
    theirs = drift(work, prints)
    return theirs is None or meet(prints, theirs)

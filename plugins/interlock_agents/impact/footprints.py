"""The names by which an agent's changes reach other files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import attrs

from interlock.store import Tx
from interlock.syntax import Definition
from interlock.tables import Key
from interlock_agents.merging.rewrites import Rewrite, own_rewrites
from interlock_agents.state.tables import FOOTPRINTS, VERSIONS, Footprint, Shift, traces
from interlock_agents.state.work import Work, deltas_between
from interlock_merge.checks import footprint
from interlock_verify.changes import outline_of

MOST_FILES = 60  # parsed for one event; a larger change is caught up with over the next ones
MAX_NAME = 200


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


@lru_cache(maxsize=512)
def footprint_of(rewrite: Rewrite) -> Footprint:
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
    names = (
        tuple(sorted(name for name in group if len(name) <= MAX_NAME and "\0" not in name))
        for group in (alters, reach.references, reach.unique)
    )
    return Footprint("", path, rewrite.old, rewrite.new, family, shifts, *names)


def drift(work: Work) -> list[Footprint] | None:
    """What the target has gained that the agent's files lack; None if that is too much to parse."""
    repo, standing = work.repo.main, work.standing
    deltas = deltas_between(repo, standing.ground, standing.tip)
    if len(deltas) > MOST_FILES:
        return None
    return [footprint_of(Rewrite(work.plane, repo, d.path, "", d.old, d.new)) for d in deltas]


def retrace(work: Work) -> tuple[list[tuple[Footprint | None, Footprint]], list[Footprint]]:
    """The footprints that are out of date, each with the one that it replaces, and those that are gone."""
    with work.plane.read() as tx:
        files = {row.path: row.seen for row in VERSIONS.scan(tx, work.name) if not row.problem}
        known = {each.path: each for each in FOOTPRINTS.scan(tx, work.name)}
    rewrites = {each.path: each for each in own_rewrites(work, files)}
    stale = [
        r for p, r in rewrites.items() if p not in known or (known[p].old, known[p].new) != (r.old, r.new)
    ]
    fresh = [attrs.evolve(footprint_of(each), agent=work.name) for each in stale[:MOST_FILES]]
    return [(known.get(each.path), each) for each in fresh], [
        f for p, f in known.items() if p not in rewrites
    ]


def counterparts(each: Footprint) -> Iterator[Key]:
    """The traces of the footprints that this one can conflict with."""
    yield from (("uses", each.family, name) for name in each.alters)
    yield from (("alters", each.family, name) for name in each.uses)
    yield from (("owns", key) for key in each.owns)


def suspects(tx: Tx, prints: Sequence[Footprint]) -> list[str]:
    """The agents whose changes to other files name what these do."""
    found: dict[str, None] = {}
    for each in prints:
        hits = FOOTPRINTS.probe(tx, "trace", list(counterparts(each)))
        found |= {str(agent): None for _, (agent, path) in hits if agent != each.agent and path != each.path}
    return list(found)


def _meet(one: Footprint, other: Footprint) -> bool:
    return not set(counterparts(one)).isdisjoint(traces(other))


def meets_target(work: Work, prints: Sequence[Footprint]) -> bool:
    theirs = drift(work) if prints else []
    return theirs is None or any(_meet(a, b) for a in prints for b in theirs if a.path != b.path)

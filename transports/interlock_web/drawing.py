"""Who meets or waits for whom: names in a column, and an arc for each pair."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from interlock.wording import listing
from interlock_web.overview import Row

MOST_NAMES = 12
WIDTH, ROW, ARCS_FROM = 272, 28, 124
_SAYS = {  # the most urgent first
    "conflict": "conflicts with",
    "waits": "lands after",
    "trial": "needs tests to merge with",
    "certain": "merges cleanly with",
}


class Arc(NamedTuple):
    kind: str
    path: str  # in SVG's notation
    text: str


class Drawing(NamedTuple):
    names: dict[str, int]  # with each one's height
    arcs: list[Arc]
    more: int  # pairs that are not drawn
    height: int


def _pairs(status: Any, rows: Sequence[Row]) -> dict[tuple[str, str], tuple[str, list[str]]]:
    """Each pair's most urgent kind of meeting, and the files that it is in."""
    known = {row.name for row in rows if not row.has_landed}
    found = [(str(each.tier), *each.agents, each.path) for each in status.overlaps]
    found += [
        ("waits", row.name, other, "") for row in rows for other in row.after if {row.name, other} <= known
    ]
    pairs: dict[tuple[str, str], tuple[str, list[str]]] = {}
    for kind, one, other, path in sorted(found, key=lambda each: list(_SAYS).index(each[0])):
        first = pairs.get((other, one)) or pairs.setdefault((one, other), (kind, []))
        if path and first[0] == kind:
            first[1].append(path)
    return pairs


def drawing_of(status: Any, rows: Sequence[Row]) -> Drawing:
    pairs, names, drawn = _pairs(status, rows), dict[str, None](), list[tuple[str, str]]()
    for pair in pairs:
        if len(names.keys() | set(pair)) <= MOST_NAMES and len(drawn) < 2 * MOST_NAMES:
            names |= dict.fromkeys(pair)
            drawn.append(pair)
    heights = {name: ROW * number + ROW // 2 for number, name in enumerate(names)}
    arcs = []
    for one, other in reversed(drawn):  # the most urgent on top
        (kind, paths), start, end = pairs[one, other], heights[one], heights[other]
        bend = ARCS_FROM + min(26 + abs(end - start) * 0.8, 4 / 3 * (WIDTH - ARCS_FROM - 4))
        text = f"{one} {_SAYS[kind]} {other}" + (f" in {listing(paths, 2)}" if paths else "")
        arcs.append(
            Arc(kind, f"M{ARCS_FROM} {start}C{bend:.0f} {start} {bend:.0f} {end} {ARCS_FROM} {end}", text)
        )
    return Drawing(heights, arcs, len(pairs) - len(drawn), ROW * len(names))

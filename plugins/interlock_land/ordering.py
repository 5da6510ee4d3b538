"""The order in which work merges: producers first, and a ring as one group."""

from collections.abc import Collection, Mapping, Sequence


def reachable(edges: Mapping[str, Collection[str]], start: str) -> set[str]:
    """`start`, and all that it leads to."""
    seen, waiting = {start}, [start]
    while waiting:
        fresh = set(edges.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen


def in_order(
    names: Sequence[str], needs: Mapping[str, Collection[str]], follows: Mapping[str, Collection[str]]
) -> list[tuple[str, ...]]:
    """Groups, breadth first and otherwise as given. `follows` gives way where it would close a cycle."""
    reach = {name: reachable(needs, name) for name in names}
    rings = (
        tuple(other for other in names if other in reach[name] and name in reach[other]) for name in names
    )
    left, ordered = list(dict.fromkeys(rings)), []

    def ready(edges: Mapping[str, Collection[str]]) -> list[tuple[str, ...]]:
        unplaced = {name for group in left for name in group}
        return [g for g in left if not any(unplaced.difference(g).intersection(edges[name]) for name in g)]

    while left:
        wave = ready({name: {*needs[name], *follows[name]} for name in names}) or ready(needs)[:1]
        ordered += wave
        left = [group for group in left if group not in wave]
    return ordered

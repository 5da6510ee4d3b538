"""What one side adds to a list may fit there, and yet not suit what the other side did to the list."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, product

from interlock_merge.engine.align import name_of
from interlock_merge.engine.homes import Homes
from interlock_merge.engine.roles import FOLD
from interlock_merge.engine.steps import OTHER, Doubt, Entry, Run
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Item, Tree

_NUMBER = re.compile(rb"[=:] ?(\d{1,18});?\Z")


def hazards(entries: Sequence[Entry], runs: Sequence[Run], homes: dict[int, Homes]) -> Iterator[Doubt]:
    """Each is a fault that a clean line merge would have too."""
    fresh: dict[int, list[Item]] = {LEFT: [], RIGHT: []}
    for entry in entries:
        if entry.side and entry.item.is_value and not entry.item.core.role.prose:
            fresh[entry.side].append(entry.item)
    for side in SIDES:
        places = {item: n for n, entry in enumerate(entries) if (item := entry[side])}
        if [*places] == [*runs[side]]:
            continue  # all that it has is there, in its order
        lost = {item for item in runs[side] if item not in places and item.is_value}
        if at := _amid_reordering(entries, side, places | _found_again(lost, fresh[OTHER[side]], entries)):
            yield Doubt("one of {left} and {right} reorders code amid which the other adds or edits", at)
        if at := _left_behind(fresh[side], lost, runs[OTHER[side]], homes[OTHER[side]]):
            yield Doubt("one of {left} and {right} adds code beside what the other moves elsewhere", at)
    if all(fresh.values()) and any(i.core.commutes or i.core.is_keyed for i in fresh[LEFT] + fresh[RIGHT]):
        if at := _namesake(fresh[LEFT], fresh[RIGHT]):
            yield Doubt("{left} and {right} both add a definition of one name", at)
        if at := _same_number(runs[BASE], fresh[LEFT], fresh[RIGHT]):
            yield Doubt("{left} and {right} both take the next number", at)
        if at := _same_registration(fresh[LEFT], fresh[RIGHT]):
            yield Doubt("{left} and {right} register different definitions in the same way", at)
        if at := _same_route(fresh[LEFT], fresh[RIGHT]):
            yield Doubt("{left} and {right} add routes that can match one path", at)


def _found_again(lost: set[Item], added: Run, entries: Sequence[Entry]) -> dict[Item, int]:
    """The places in the result of those that the other side only moved."""
    if not (lost and added):
        return {}
    among = set(added)
    places = {name_of(entry.item.core): n for n, entry in enumerate(entries) if entry.item in among}
    found = {item: places[name] for item in lost if (name := name_of(item.core)) in places}
    if added[0].parent.role.separator and any(item.core.commutes for item in added[0].parent.items):
        # Among keys, what is not one is a spread, and may have been edited on its way.
        spreads = {item.core.kind: places[name_of(item.core)] for item in added if not _is_free(item)}
        return {item: spreads[item.core.kind] for item in lost if item.core.kind in spreads} | found
    return found


def _amid_reordering(entries: Sequence[Entry], side: int, places: dict[Item, int]) -> Tree | None:
    """Something of this side's that is in or next to a stretch whose order, which matters, is not its own."""

    def is_changed(item: Item) -> bool:
        entry = entries[places[item]]
        if entry.base:
            return bool(item.parent.role.separator) and entry.base.core.text != item.core.text
        return entry.side == side

    lists = defaultdict(list)  # a graft brings children of another list
    for item in places:
        lists[item.parent].append(item)
    for found in lists.values():
        own = sorted((i for i in found if i.is_value and not _is_inert(i)), key=lambda item: item.index)
        for block in _shuffled([places[item] for item in own]):
            if not all(_is_free(own[n]) for n in block):
                near = own[max(block.start - 1, 0) : block.stop + 1]
                if changed := next(filter(is_changed, near), None):
                    return changed.core
    return None


def _shuffled(places: list[int]) -> Iterator[range]:
    """The shortest stretches that must be sorted for the whole to be."""
    if places == sorted(places):
        return
    lowest_after = [*accumulate(reversed(places), min)][::-1]
    start = 0
    for stop, highest in enumerate(accumulate(places, max), 1):
        if stop == len(places) or highest <= lowest_after[stop]:
            if stop - start > 1:
                yield range(start, stop)
            start = stop


def _is_inert(item: Item) -> bool:
    """Whether it commutes even with a statement."""
    core = item.core
    return core.kind == FOLD or (core.commutes and not core.is_evaluated and not item.parent.role.separator)


def _is_free(item: Item) -> bool:
    core = item.core
    return core.commutes or core.role.field or (core.is_keyed and bool(item.parent.role.separator))


def _left_behind(added: Run, lost: set[Item], rest: Run, other: Homes) -> Tree | None:
    """A new key or definition whose neighbour is now in another block, where it may belong too."""
    for item in added if lost else ():
        if item.core.commutes and not item.core.role.imports and item.core.identity:
            neighbours = item.parent.items[max(item.index - 1, 0) : item.index + 2]
            for neighbour in (n for n in neighbours if n in lost and n.core.commutes):
                if any(not rest or copy.parent is not rest[0].parent for copy in other.copies(neighbour)):
                    return item.core
    return None


def _namesake(left: Run, right: Run) -> Tree | None:
    """Overloads may capture each other's calls, and of two kinds of thing one hides the other."""

    def named(run: Run) -> Iterator[tuple[bytes, Tree]]:
        for tree in (item.core for item in run):
            if tree.identity and not (tree.role.imports or tree.may_repeat):
                yield tree.identity[0], tree

    ours = dict(named(left))
    for name, tree in named(right):
        is_overload = any(part.startswith(b"(") for part in (tree.identity or ())[1:])
        if name in ours and (is_overload or ours[name].kind != tree.kind):
            return tree
    return None


def _same_number(base: Run, left: Run, right: Run) -> Tree | None:
    def numbers(run: Run) -> dict[int, Tree]:
        found = ((_NUMBER.search(item.core.text[-24:]), item.core) for item in run if item.core.is_keyed)
        return {int(match[1]): tree for match, tree in found if match and b"\n" not in tree.text}

    ours = numbers(left)
    shared = sorted(ours.keys() & numbers(right).keys()) if ours else []
    taken = numbers(base) if shared else {}
    return next((ours[n] for n in shared if n > 1 and n - 1 in taken and n not in taken), None)


def _same_registration(left: Run, right: Run) -> Tree | None:
    """Two handlers for one command or error. With no arguments, each goes by its own name."""
    ours = {tree.words for item in left for tree in item.registrations[:1] if not tree.text.endswith(b"()")}
    return next((item.core for item in right for tree in item.registrations[:1] if tree.words in ours), None)


def _same_route(left: Run, right: Run) -> Tree | None:
    """The first route to match wins, so `/users/{id}` hides `/users/me`."""
    ours = _routes(left)
    for (one, paths), (other, rivals) in product(ours.items(), _routes(right).items() if ours else ()):
        if len(one) == len(other):
            fixed = [n for n, wild in enumerate(zip(one, other, strict=True)) if not any(wild)]
            seen = {tuple(path[n] for n in fixed) for path in rivals}
            if found := next((t for path, t in paths.items() if tuple(path[n] for n in fixed) in seen), None):
                return found
    return None


def _routes(run: Run) -> dict[tuple[bool, ...], dict[tuple[Hashable, ...], Tree]]:
    """By where their wildcards are: the verb and segments of each path in a key or a decorator."""
    found: dict[tuple[bool, ...], dict[tuple[Hashable, ...], Tree]] = defaultdict(dict)
    for item in run:
        rules = item.core.source.grammar.rules
        route, wildcard = rules.route.encode(), rules.route_wildcard.encode()
        for tree in (*item.prefixes, item.core) if route and item.core.commutes else ():
            if match := re.match(route, tree.text):
                path = (match[1], *match[2].split(b"/"))
                found[tuple(bool(wildcard and re.match(wildcard, part)) for part in path)][path] = item.core
    return found


def record_doubt(entries: Sequence[Entry], runs: Sequence[Run], parent: Tree) -> Iterator[Doubt]:
    """A record has no name, so one whose values changed may now be another, which a new key does not suit."""
    for side in SIDES if parent.role.record else ():
        kept = {item.core.words for item in runs[OTHER[side]]}
        changed = any(item.core.words not in kept for item in runs[BASE] if item.core.commutes)
        if changed and any(entry.side == side and entry.item.core.is_keyed for entry in entries):
            yield Doubt("one of {left} and {right} adds a key to an entry that the other changes", parent)

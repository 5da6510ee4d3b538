"""Changes to one list that merge but may not work together: a reordering, one name twice, an early use."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product, takewhile

from interlock_merge.engine.align import name_of
from interlock_merge.engine.copies import CopyFinder
from interlock_merge.engine.names import hiding
from interlock_merge.engine.steps import NAME, OTHER, Child, ConflictStep, TrialStep
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, Run, Tree

_NUMBER = re.compile(rb"[=:] ?(\d{1,18});?\Z")
_BOUND = re.compile(rb"[^\s,(){}[\]]+")  # a name, or one in a pattern such as `{a, b}`
_MAX_ROUTE_PAIRS = 100_000  # to compare; with more, some are taken to meet


def hazards(
    children: Sequence[Child], runs: Sequence[Run], parent: Tree, finders: dict[int, CopyFinder]
) -> Iterator[TrialStep | ConflictStep]:
    """What applies even where git merges the lines cleanly."""
    merged = [child.newest for child in children]
    if parent.role.separator and _is_misranked(merged) and not any(map(_is_misranked, runs)):
        reason = "together, {left} and {right} put a list in an order that is not allowed"
        yield ConflictStep((), (), reason, parent)
    if (at := _out_of_rank(merged)) and not any(map(_out_of_rank, runs)):
        yield TrialStep("together, {left} and {right} put a default or a broad case too early", at)
    new: dict[int, list[Tree]] = {LEFT: [], RIGHT: []}
    for child in children:
        if child.side and child.item.is_value and not child.item.role.prose:
            new[child.side].append(child.item)
    for side in SIDES:
        places = {item: n for n, child in enumerate(children) if (item := child.versions[side])}
        if [*places] == [*runs[side]]:
            continue  # all that it has is there, in its order
        lost = {item for item in runs[side] if item not in places and item.is_value}
        places |= _moved_to(lost, new[OTHER[side]], children)
        if not parent.role.separator and (at := _used_too_early(children, runs[side], places)):
            yield TrialStep("one of {left} and {right} moves a name below the other's use of it", at)
        if at := _amid_reordering(children, side, places):
            yield TrialStep("one of {left} and {right} reorders code amid which the other adds or edits", at)
        if new[side] and len(lost) > 1 and not any(map(_is_kept, children)):
            yield TrialStep("one of {left} and {right} adds to a list that the other replaces", new[side][0])
        if at := _left_behind(new[side], lost, runs[OTHER[side]], finders[OTHER[side]]):
            yield TrialStep("one of {left} and {right} adds code beside what the other moves elsewhere", at)
    if all(new.values()) and any(i.commutes or i.is_keyed for i in new[LEFT] + new[RIGHT]):
        yield from _rivals(runs[BASE], new[LEFT], new[RIGHT])


def _rivals(base: Run, left: Run, right: Run) -> Iterator[TrialStep]:
    found = {
        "both add a definition of one name": _same_name(left, right),
        "both take the next number": _same_number(base, left, right),
        "register different definitions in the same way": _same_registration(left, right),
        "add routes that can match one path": _same_route(left, right),
    }
    return (TrialStep("{left} and {right} " + what, at) for what, at in found.items() if at)


def _is_misranked(run: Run) -> bool:
    """Whether a plain value follows an optional or named one, which parsers let pass and compilers do not."""
    ranks = [*takewhile(lambda rank: rank <= 1, [item.role.rank for item in run if item.is_value])]
    return ranks != sorted(ranks)


def _out_of_rank(run: Run) -> Tree | None:
    ranked = [item for item in run if item.role.rank_by_text]
    return next((one for one, other in pairwise(ranked) if one.rank > other.rank), None) if ranked else None


def _moved_to(lost: set[Tree], added: Run, children: Sequence[Child]) -> dict[Tree, int]:
    """The index in the result of each `lost` item that the other side only moved."""
    if not (lost and added):
        return {}
    among = set(added)
    places = {name_of(child.item): n for n, child in enumerate(children) if child.item in among}
    found = {item: places[name] for item in lost if (name := name_of(item)) in places}
    if added[0].parent.role.separator and any(item.commutes for item in added[0].parent.items):
        # Among keys, what is not one is a spread, and may have been edited on its way.
        spreads = {item.kind: places[name_of(item)] for item in added if not _is_free(item)}
        return {item: spreads[item.kind] for item in lost if item.kind in spreads} | found
    return found


def _amid_reordering(children: Sequence[Child], side: int, places: dict[Tree, int]) -> Tree | None:
    """Code that `side` added or edited, in or next to order-sensitive code that the other side reordered."""

    def is_changed(item: Tree) -> bool:
        child = children[places[item]]
        if child.base:
            return bool(item.parent.role.separator) and child.base.text != item.text
        return child.side == side

    lists = defaultdict(list)  # a moved edit brings children of another list
    for item in places:
        lists[item.parent].append(item)
    for found in lists.values():
        own = sorted((i for i in found if i.is_value and not _is_inert(i)), key=lambda item: item.index)
        order = [places[item] for item in own]
        moved = [n for n, place in enumerate(sorted(order)) if place != order[n]]
        if moved and not all(map(_is_free, own[moved[0] : moved[-1] + 1])):
            near = own[max(moved[0] - 1, 0) : moved[-1] + 2]
            if changed := next(filter(is_changed, near), None):
                return changed
    return None


def _is_inert(item: Tree) -> bool:
    """Whether it commutes even with a statement."""
    return item.is_collapsed or (item.commutes and not item.is_evaluated and not item.parent.role.separator)


def _is_free(item: Tree) -> bool:
    """Whether it may swap places with another of its sort, as keys and fields may."""
    return item.commutes or item.role.field or (item.is_keyed and bool(item.parent.role.separator))


def _is_kept(child: Child) -> bool:
    return bool(child.base and child.base.is_value and child.base.identity == child.newest.identity)


def _left_behind(added: Run, lost: set[Tree], rest: Run, other: CopyFinder) -> Tree | None:
    """A new key or definition whose neighbour is now in another block, where it may belong too."""
    for item in added if lost else ():
        if item.commutes and not item.role.imports and item.identity:
            neighbours = item.parent.items[max(item.index - 1, 0) : item.index + 2]
            for neighbour in (n for n in neighbours if n in lost and n.commutes):
                if any(not rest or copy.parent is not rest[0].parent for copy in other.copies(neighbour)):
                    return item
    return None


def _same_name(left: Run, right: Run) -> Tree | None:
    """Overloads may capture each other's calls, and of two kinds of thing one hides the other."""

    ours = {tree.name: tree for tree in left if tree.name and not (tree.role.imports or tree.may_repeat)}
    for tree in (tree for tree in right if tree.name in ours and not tree.role.imports):
        is_overload = any(part.startswith(b"(") for part in (tree.identity or ())[1:])
        if is_overload or ours[tree.name].kind != tree.kind:
            return tree
    return None


def _same_number(base: Run, left: Run, right: Run) -> Tree | None:
    def numbers(run: Run) -> dict[int, Tree]:
        found = ((_NUMBER.search(item.text[-24:]), item) for item in run if item.is_keyed)
        return {int(match[1]): tree for match, tree in found if match and b"\n" not in tree.text}

    ours = numbers(left)
    shared = sorted(ours.keys() & numbers(right).keys()) if ours else []
    taken = numbers(base) if shared else {}
    return next((ours[n] for n in shared if n > 1 and n - 1 in taken and n not in taken), None)


def _same_registration(left: Run, right: Run) -> Tree | None:
    """Two handlers for one command or error. With no arguments, each goes by its own name."""
    ours = {tree.words for item in left for tree in item.registrations[:1] if not tree.text.endswith(b"()")}
    return next((item for item in right for tree in item.registrations[:1] if tree.words in ours), None)


def _same_route(left: Run, right: Run) -> Tree | None:
    """The first route to match wins, so `/users/{id}` hides `/users/me`."""
    ours = [path for path, _ in _routes(left)]
    for n, (one, (other, item)) in enumerate(product(ours, _routes(right) if ours else ())):
        can_meet = len(one) == len(other) and all(
            a == b or None in (a, b) for a, b in zip(one, other, strict=True)
        )
        if can_meet or n > _MAX_ROUTE_PAIRS:
            return item
    return None


def _routes(run: Run) -> Iterator[tuple[list[bytes | None], Tree]]:
    """The verb and segments of each path in a key or a decorator, with None for a wildcard."""
    rules = run[0].source.grammar.rules
    route, wildcard = rules.route.encode(), rules.route_wildcard.encode()
    for item in run:
        for tree in (*item.prefixes, item) if route and item.commutes else ():
            if match := re.match(route, tree.text):
                path = (match[1], *match[2].split(b"/"))
                yield [None if wildcard and re.match(wildcard, part) else part for part in path], item


def lesser_hazards(children: Sequence[Child], runs: Sequence[Run], parent: Tree) -> Iterator[TrialStep]:
    """What applies only where git conflicts."""
    for side, other in OTHER.items():
        new = [item for child in children if (item := child.versions[side]) and _has_new_name(item, child)]
        if new and runs[other] and (at := hiding(new, parent, runs[other][0].parent)):
            yield TrialStep(f"{NAME[side]} defines a name that {NAME[other]} starts to use", at)
        # A record has no name. If one side turns a CI step into another, the other's new key may not suit it.
        if parent.role.record and any(child.side == side and child.item.is_keyed for child in children):
            kept = {item.words for item in runs[other]}
            if any(item.words not in kept for item in runs[BASE] if item.commutes):
                reason = "one of {left} and {right} adds a key to an entry that the other changes"
                yield TrialStep(reason, parent)


def _has_new_name(item: Tree, child: Child) -> bool:
    return not child.base or (child.base.text != item.text and child.base.name != item.name)


def _used_too_early(children: Sequence[Child], own: Run, places: dict[Tree, int]) -> Tree | None:
    """An item of `own` that newly uses a name from above, which the other side has moved below it."""
    defined: dict[bytes, int] = {}  # by the items so far, each at its index in the result
    for item in (item for item in own if item in places):
        child = children[places[item]]
        is_new = item in child.versions and not (child.base and child.base.outer_text == item.outer_text)
        if is_new and _needs_names_above(item):
            late = {word for word in _words_read_at_once(item) if defined.get(word, 0) > places[item]}
            if late.difference(_words_read_at_once(child.base)):
                return item
        for word in item.words if item.role.imports else () if item.may_repeat else _BOUND.findall(item.name):
            defined.setdefault(word, places[item])
    return None


def _needs_names_above(tree: Tree) -> bool:
    """In languages such as Go or Java, where definitions may come in any order, only statements do."""
    return bool(tree.source.grammar.rules.evaluated) or not (tree.commutes or tree.role.field)


def _words_read_at_once(item: Tree | None) -> Iterator[bytes]:
    """The words that are evaluated with the item itself, so not those in a function's body."""
    stack = [item] if item else []
    while stack:
        item = stack.pop()
        if not (item.role.deferred or item.role.prose):
            yield from () if item.items else item.words
            stack += [*item.items, *(item.lead.items if item.lead else ())]

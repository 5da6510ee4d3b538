"""What both sides add to one list, at any two places, is written once."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

from interlock_merge.engine.compare import same, same_item
from interlock_merge.engine.steps import OTHER, Child, Run, Step, TrialStep
from interlock_merge.engine.tree import LEFT, RIGHT, SIDES, Item, Tree

Edits = Iterator[tuple[Child, Sequence[Step]]]  # each a child, and what to write in its place

_REPEATABLE_VALUE = re.compile(rb"(?i)[\W\d_]*(none|null|nil|undefined|true|false)?\Z")


def once(steps: list[Step], runs: Sequence[Run]) -> list[Step] | None:
    """None if nothing is there twice."""
    children = [step for step in steps if isinstance(step, Child)]
    new = {LEFT: [c for c in children if not c.right], RIGHT: [c for c in children if not c.left]}
    edits = dict(_made_by_an_edit(children, new))
    if new[LEFT] and new[RIGHT]:
        new = {side: [child for child in new[side] if child not in edits] for side in SIDES} if edits else new
        edits.update(chain(_weaker_imports(new), _shorter_comments(new), _pairs(children, new, runs)))
    if not edits:
        return None
    return [
        kept for step in steps for kept in (edits.get(step, [step]) if isinstance(step, Child) else [step])
    ]


def _is_named(tree: Tree) -> bool:
    return tree.is_keyed or (tree.commutes and not tree.role.text)


def _key(item: Item) -> Hashable:
    tree = item.core
    return tree.kind, tree.identity if tree.is_keyed else tree.words, item.conditions


def _pairs(children: Sequence[Child], new: dict[int, list[Child]], runs: Sequence[Run]) -> Edits:
    added = {child.item for side in SIDES for child in new[side]}
    found: dict[Hashable, list[Child]] = defaultdict(list)
    for child in children:
        if child.side and child.item in added and child.item.is_value:
            found[_key(child.item)].append(child)
    for first, second in (pair for pair in found.values() if len(pair) == 2 and pair[0].side != pair[1].side):
        both = Child(None, first.left or second.left, first.right or second.right)
        tree = first.item.core
        if not (tree.is_keyed and not tree.may_repeat) and not same(tree, second.item.core):
            continue
        if _is_named(tree):
            yield from ((first, [both]), (second, []))
        elif _is_one_thing(both, added, runs):
            # It stays among the more additions, whose order may rest on it.
            stays, goes = sorted((first, second), key=lambda child: -len(new[LEFT if child.left else RIGHT]))
            reason = "{left} and {right} add the same code at two points, and it is written once"
            yield stays, [TrialStep(reason, tree), both]
            yield goes, []


def _is_one_thing(both: Child, added: set[Item], runs: Sequence[Run]) -> bool:
    """Whether the sides mean the same by a value or statement with no name. `None` may well recur."""
    item, role = both.item, both.item.parent.role
    if not role.is_list or item.core.role.final or _REPEATABLE_VALUE.match(item.core.text):
        return False
    if Counter(other.core.words for run in runs for other in run)[item.core.words] > 2:
        return False
    beside = (n for own in both if own for n in own.parent.items[max(own.index - 1, 0) : own.index + 2])
    are_names = role.collection or (bool(role.separator) and role.joinable)  # as parameters are
    return are_names or not (role.separator or any(n in added and n not in both for n in beside))


def _made_by_an_edit(children: Sequence[Child], new: dict[int, list[Child]]) -> Edits:
    """One side turns `import old` into `import load`, and the other adds `import load`."""
    for side in (side for side in SIDES if new[OTHER[side]]):
        edited = {
            own.core.text: own
            for base, own, other in ((child.base, child[side], child[OTHER[side]]) for child in children)
            if base and own and other and own.core.text != base.core.text == other.core.text
        }
        for child in new[OTHER[side]] if edited else ():
            own = edited.get(child.item.core.text)
            if own and same_item(own, child.item) and (_is_named(own.core) or _is_unique_value(own)):
                yield child, []


def _is_unique_value(item: Item) -> bool:
    return item.parent.role.collection and not _REPEATABLE_VALUE.match(item.core.text)


def _shorter_comments(new: dict[int, list[Child]]) -> Edits:
    """A comment is needless beside one that has all its lines and more."""
    found = {s: [c for c in new[s] if c.item.core.role.comment] for s in SIDES}
    for side in SIDES:
        longer = [other.item.core.text + b"\n" for other in found[OTHER[side]]]
        for child in found[side]:
            text = child.item.core.text + b"\n"
            if not _REPEATABLE_VALUE.match(text) and any(
                text != each and each.startswith(text) for each in longer
            ):
                yield child, []


def _weaker_imports(new: dict[int, list[Child]]) -> Edits:
    """`import type { User }` is needless beside `import { User }`."""
    for side in SIDES:
        for child in new[side]:
            tree, words = child.item.core, {*child.item.core.source.grammar.rules.weakening}
            if not (words and tree.is_in_import) or child.item.text != tree.text:
                continue
            weak = {word for word in tree.words if word.decode(errors="replace") in words}
            others = (other.item.core for other in new[OTHER[side]] if weak)
            if any(
                (other.kind, (other.identity or ())[:1]) == (tree.kind, (tree.identity or ())[:1])
                and weak.isdisjoint(other.words)
                and {*tree.words} - weak <= {*other.words}
                and (b"as" in tree.words) == (b"as" in other.words)
                for other in others
            ):
                yield child, []

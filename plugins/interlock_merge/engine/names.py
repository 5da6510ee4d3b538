"""Changes far apart in a file that meet in a name: one side changes what it means, and the other uses it."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from interlock.trees import Node
from interlock_merge.engine.lines import changes, lines_of
from interlock_merge.engine.roles import Grammar
from interlock_merge.engine.steps import NAME, OTHER
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, WORD, Run, Tree

_IMPORTED = re.compile(rb"[\w\x80-\xff]++(?!::|[./\\-]\w)")  # not the start of a path
_ASSIGNED = re.compile(rb" *[:=]")
_OF_ANOTHER = re.compile(rb"(?<=[^.]\.)(?<!self\.)(?<!this\.)")  # a member of some other object
_MAX_MENTIONS = 100  # of one name; one with more is taken to be in use


class Doubt(NamedTuple):
    offset: int  # in the merged text
    reason: str
    is_grave: bool  # enough to distrust even a clean line merge


def doubts(roots: Sequence[Tree], merged: bytes, root: Node) -> Iterator[Doubt]:
    grammar, base = roots[BASE].source.grammar, roots[BASE].text
    counts = {side: changes(base, roots[side].text).names for side in SIDES}
    changed = [{name for name, more in counts[side].items() if more} for side in SIDES]
    for name in sorted(set.intersection(*changed) & (-counts[LEFT] + -counts[RIGHT]).keys()):
        if unused := [*_unused(name, merged, root, grammar)]:
            sides = ([*_unused(name, roots[side].text, roots[side].node, grammar)] for side in SIDES)
            if len(unused) > max(map(len, sides)):
                yield Doubt(unused[0], f"together, {{left}} and {{right}} leave `{_text(name)}` unused", True)
    for side, other in OTHER.items():
        names, known = (+counts[other]).keys(), lines_of(roots[side].text).counts
        for what, find in (("import", _imports), ("header", _functions)) if names else ():
            for name, is_grave in find(roots, side, names):
                new = (at for at in _uses(name, merged, root, grammar) if not known[_line_at(merged, at)])
                reason = f"{NAME[other]} uses `{_text(name)}`, whose {what} {NAME[side]} changes"
                yield from (Doubt(at, reason, is_grave) for at in islice(new, 1))


def hiding(new: Run, base: Tree, other: Tree) -> Tree | None:
    """A new definition whose name the `other` version of its block starts to use, meaning something else."""
    grammar, text = other.source.grammar, other.source.text
    named = [item for item in new if item.is_keyed and not item.role.imports]
    if not (named and grammar.rules.chains) or other.role.separator:
        return None
    more, known = changes(base.source.text, text).names, lines_of(base.source.text).counts
    *_, root = other.ancestors()
    for item in (i for i in named if more[i.name] > 0 and i.name not in (o.name for o in other.items)):
        for at in _uses(item.name, text, root.node, grammar):
            is_new = other.start <= at < other.end and not known[_line_at(text, at)]
            if is_new and not _OF_ANOTHER.match(text, at):
                return item
    return None


def _line_at(text: bytes, at: int) -> bytes:
    return text[text.rfind(b"\n", 0, at) + 1 : text.find(b"\n", at)]


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def mentions(name: bytes, text: bytes) -> Iterator[int]:
    found = re.finditer(rb"%b(?![\w\x80-\xff])" % re.escape(name), text)
    return (at for at in map(re.Match.start, found) if not re.match(rb"\w", text[max(at - 1, 0) : at]))


def _uses(name: bytes, text: bytes, root: Node, grammar: Grammar) -> Iterator[int]:
    return (at for at in mentions(name, text) if grammar.is_use(name, root, at))


def _unused(name: bytes, text: bytes, root: Node, grammar: Grammar) -> Iterator[int]:
    """Where the name is imported but not used, or made a variable that its block never reads."""
    found = [*islice(mentions(name, text), _MAX_MENTIONS + 1)]
    if len(found) > _MAX_MENTIONS:
        return
    if next(_uses(name, text, root, grammar), None) is None:
        bound = (at for at in found if _IMPORTED.match(text, at))
        yield from (at for at in bound if any(role.imports for role in grammar.roles_at(root, at)))
    for at in (at for at in found if _ASSIGNED.match(text, at + len(name))):
        for (block, outer), (node, role) in pairwise(grammar.path_to(root, at)):
            is_local = outer.is_list and not (outer.separator or role.commutes or role.field)
            if is_local and role.identity and grammar.identify(node, role.identity, text) == (name,):
                yield from () if any(at < other < block.end_byte for other in found) else (at,)


def _imports(roots: Sequence[Tree], changer: int, names: Collection[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The names that this side alone imports, or no longer does as before. The checks judge those gone."""
    base, side = roots[BASE], roots[changer]
    weakening = {word.encode() for word in base.source.grammar.rules.weakening}

    def imported(tree: Tree) -> set[bytes]:
        found = (item for item in tree.items if item.role.imports)
        texts = (each.text for each in found if weakening.isdisjoint(each.words))
        return {name for text in texts for name in _IMPORTED.findall(text) if name in names}

    def depths(name: bytes, root: Tree) -> list[int]:
        """Of each import that mentions it. One that is not at 0 may be conditional."""
        paths = (root.source.grammar.roles_at(root.node, at) for at in mentions(name, root.text))
        return [n for path in paths for n, role in enumerate(path) if role.imports]

    old, new = imported(base), imported(side)
    yield from ((name, False) for name in sorted(new - old) if not depths(name, roots[OTHER[changer]]))
    for name in sorted(old - new):
        found = depths(name, side)
        yield name, any(found) or bool(found and weakening)


def _functions(roots: Sequence[Tree], changer: int, names: Collection[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The functions whose header the side changes. It is grave if they must now be called another way."""
    base, side = roots[BASE], roots[changer]
    kept = {item.outer_text for item in base.items} & {item.outer_text for item in side.items}
    old, new = (dict(_headers([i for i in t.items if i.outer_text not in kept], names)) for t in (base, side))
    styles = {word.encode() for word in base.source.grammar.rules.call_styles}
    for key, one in old.items():
        if (other := new.get(key, one)) != one:
            yield key[0], not styles.isdisjoint({*one} ^ {*other})


def _headers(items: Run, names: Collection[bytes]) -> Iterator[tuple[tuple[bytes, ...], list[bytes]]]:
    """The words of each function up to its body, with its decorators."""
    for item in items:
        if item.identity and (text := header(item)):
            if item.name in names:
                key = *item.identity, item.symbol.encode(), *map(b" ".join, item.conditions)
                yield key, WORD.findall(b" ".join([*(prefix.text for prefix in item.prefixes), text]))
        elif not item.role.imports and (item.identity or (item.role.is_list and not item.role.separator)):
            yield from _headers(item.items, names)


def header(item: Tree) -> bytes | None:
    """All before its body, if it is a function. It may be exported, or the value of a variable."""
    node = item.node
    for _ in range(4):
        body, parts = node.child_by_field_name("body"), [part for part in node.children if part.is_named]
        if node.child_by_field_name("parameters"):
            return item.source.text[item.start : body.start_byte if body else item.end]
        if body or not parts:
            return None
        node = parts[-1]
    return None

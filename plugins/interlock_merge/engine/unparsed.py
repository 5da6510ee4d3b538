"""Changes to code that the grammar rejects, where the merge cannot tell what they define."""

from collections.abc import Iterable, Iterator, Sequence

from interlock_merge.engine import diff
from interlock_merge.engine.lines import NAME_LIKE, lines_of
from interlock_merge.engine.steps import OTHER
from interlock_merge.engine.tree import BASE, SIDES, Language, Tree


def unparsed_changes(roots: Sequence[Tree], language: Language) -> dict[bytes, bool]:
    """Each such line that a side adds or removes, and whether the other side adds a name that it has."""
    if not any(root.node.has_error for root in roots):
        return {}
    lines = [lines_of(root.text).all for root in roots]
    doubted = [_doubted(root, language) for root in roots]
    kept = {side: diff.match(lines[BASE], lines[side]) for side in SIDES}
    new = {side: {*range(len(lines[side]))} - {*kept[side].values()} for side in SIDES}
    found = {lines[BASE][i]: False for side in SIDES for i in doubted[BASE] - kept[side].keys()}
    for side, other in OTHER.items():
        if numbers := new[side] & doubted[side]:
            shared = {*_names(roots[side], numbers)} & {*_names(roots[other], new[other])}
            found |= {lines[side][j]: bool(shared) or found.get(lines[side][j], False) for j in numbers}
    return found


def _doubted(root: Tree, language: Language) -> set[int]:
    """An error with no word (a stray comma) hides nothing. One of unknown place may hide all."""
    if not root.node.has_error:
        return set()
    if not (parts := language.outline(root.text).unparsed):
        return {*range(len(lines_of(root.text).all))}
    return {n for part in parts if part.words for n in range(part.start_line - 1, part.end_line)}


def _names(root: Tree, numbers: Iterable[int]) -> Iterator[bytes]:
    lines = lines_of(root.text)
    for n in numbers:
        for word in NAME_LIKE.finditer(lines.all[n]):
            if root.source.grammar.is_use(word[0], root.node, lines.offset(n) + word.start()):
                yield word[0].lower()

"""Merge three versions of one file, by structure where it can and else as text."""

import codecs
import gc
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import attrs

from interlock.trees import Node
from interlock_git.text import is_binary
from interlock_merge import notebooks
from interlock_merge.changelog import keep_unreleased, may_be_changelog
from interlock_merge.embedded import merge_with_embedded
from interlock_merge.engine.additions import NO_ROOM
from interlock_merge.engine.audit import MOVED_APART, lost_or_revived, misparsed, moved_apart
from interlock_merge.engine.layout import pick
from interlock_merge.engine.names import Doubt, doubts
from interlock_merge.engine.output import Markers
from interlock_merge.engine.steps import Order
from interlock_merge.engine.structure import merge_trees
from interlock_merge.engine.tree import Language, TooLarge, Tree
from interlock_merge.engine.unparsed import unparsed_changes
from interlock_merge.marking import Marker
from interlock_merge.plain import by_lines, by_text
from interlock_merge.results import FileMerge, Place, Tier
from interlock_merge.sets import set_format

if TYPE_CHECKING:
    from interlock.plane import Plane

_UNPARSED = "the changes of {left} and {right} do not parse together"
_CHANGES_UNPARSED = "one of {left} and {right} changes code that does not parse"
_INVALID = "the changes of {left} and {right} are not valid together"
_MISPARSED = "together, the changes of {left} and {right} run one statement into another"


def merge_file(
    plane: "Plane",
    path: str,
    base: bytes,
    left: bytes,
    right: bytes,
    *,
    names: tuple[str, str] = ("left", "right"),
    order: int = 0,
    marker_size: int = 7,
) -> FileMerge:
    """Merge by structure if `path` is in a known language, and else by lines and words.

    `base` is empty for a file that both sides created. `order` picks among the results of a trial merge.
    """
    language, markers = set_format(path) or plane.extractor(path), Markers(*names, marker_size)

    def merge_as(suffix: str, texts: Sequence[bytes]) -> FileMerge:
        return merge_file(plane, f"part{suffix}", *texts, names=names, order=order, marker_size=marker_size)

    if path.lower().endswith(notebooks.SUFFIX):
        return notebooks.merge_notebook((base, left, right), markers, merge_as)
    merge = partial(merge_versions, language, markers=markers, order=order, changelog=may_be_changelog(path))
    return merge_with_embedded(language, (base, left, right), merge, merge_as)


def merge_versions(
    language: Language | None,
    versions: Sequence[bytes],
    markers: Markers,
    order: int = 0,
    *,
    changelog: bool = False,
) -> FileMerge:
    """`merge_file` for a caller that has the language in hand."""
    base, left, right = versions
    if base in (left, right) or left == right:
        return FileMerge(pick(base, left, right))
    if any(map(is_binary, versions)):
        return by_lines(versions, markers)
    encoding = _Encoding.of(versions)
    plain = [encoding.strip(version) for version in versions]
    merge = partial(_merge_plain, language, markers, order)
    merged = keep_unreleased(plain, merge) if changelog else merge(plain)
    return attrs.evolve(merged, content=encoding.restore(merged))


def _merge_plain(
    language: Language | None, markers: Markers, order: int, versions: Sequence[bytes]
) -> FileMerge:
    if len({*versions}) < 3:
        return FileMerge(pick(*versions))
    if language:
        with (
            suppress(TooLarge, RecursionError),
            _gc_paused(),
            closing(_StructuralMerge(language, versions, markers)) as merge,
        ):
            return merge.best(order)
    return by_text(versions, markers, order)


def marked_up(merged: FileMerge, versions: Sequence[bytes], markers: Markers) -> FileMerge:
    """For a merge that has no markers but is refused: both sides between markers, at its places."""
    encoding = _Encoding.of(versions)
    content, *sides = map(encoding.strip, (merged.content, *versions[1:]))
    marked = Marker(content, sides, markers).at(merged)
    return attrs.evolve(marked, content=attrs.evolve(encoding, open_ended=False).restore(marked))


@contextmanager
def _gc_paused() -> Iterator[None]:
    """The trees have many nodes and all become garbage together, so collecting earlier only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
            gc.collect(0)


@attrs.frozen
class _Encoding:
    """A BOM, CRLF and a missing last line break are merged on their own, so that the engine sees none."""

    bom: bool
    open_ended: bool
    crlf: bool | None  # None leaves line endings as they are: no version has CRLF, or one mixes the two

    @classmethod
    def of(cls, versions: Sequence[bytes]) -> "_Encoding":
        bom = _merge_flag([version.startswith(codecs.BOM_UTF8) if version else None for version in versions])
        open_ended = _merge_flag([not version.endswith(b"\n") if version else None for version in versions])
        if not any(b"\r" in version for version in versions):
            return cls(bom, open_ended, None)
        counts = [(version.count(b"\r\n"), version.count(b"\n")) for version in versions]
        if any(0 < crlf < lines for crlf, lines in counts):
            return cls(bom, open_ended, None)
        return cls(bom, open_ended, _merge_flag([crlf > 0 if lines else None for crlf, lines in counts]))

    def strip(self, content: bytes) -> bytes:
        content = content.removeprefix(codecs.BOM_UTF8)
        content += b"\n" if content and not content.endswith(b"\n") else b""
        return content if self.crlf is None else content.replace(b"\r\n", b"\n")

    def restore(self, merged: FileMerge) -> bytes:
        content = merged.content
        if self.open_ended and merged.tier is not Tier.CONFLICT:  # a marker needs its line break
            content = content[:-2] if content.endswith(b"\r\n") else content.removesuffix(b"\n")
        bom = codecs.BOM_UTF8 if self.bom else b""
        return bom + (content.replace(b"\n", b"\r\n") if self.crlf else content)


def _merge_flag(flags: Sequence[bool | None]) -> bool:
    """None is a version that cannot show the flag, such as an empty file. It counts as unchanged."""
    base, left, right = flags
    return bool(pick(base, base if left is None else left, base if right is None else right))


class _StructuralMerge:
    def __init__(self, language: Language, versions: Sequence[bytes], markers: Markers) -> None:
        self._language = language
        self._versions = versions
        self._markers = markers
        self._roots = Tree.roots(versions, language)
        self._unparsed = unparsed_changes(self._roots, language)

    def close(self) -> None:
        while self._roots:
            self._roots.pop().close()

    def best(self, number: int) -> FileMerge:
        merged = self._structure_or_lines(number)
        if merged.tier is not Tier.CERTAIN:
            return merged
        found = []
        if self._unparsed:
            at = min({*map(merged.content.find, filter(bytes.strip, self._unparsed))} - {-1}, default=0)
            found.append(Doubt(at, _CHANGES_UNPARSED, any(self._unparsed.values())))
        if self._language.rules.chains:  # data has no names to follow
            found += doubts(self._roots, merged.content, self._language.parse(merged.content))
        if not all(doubt.is_grave for doubt in found) and self._by_git.tier is Tier.CERTAIN:
            found = [doubt for doubt in found if doubt.is_grave]
        places = (
            Place(Tier.TRIAL, merged.content.count(b"\n", 0, offset) + 1, "", self._markers.fill(reason))
            for offset, reason, _ in sorted(found)
        )
        return attrs.evolve(merged, places=tuple(places))

    @cached_property
    def _by_git(self) -> FileMerge:
        return by_lines(self._versions, self._markers)

    def _structure_or_lines(self, number: int) -> FileMerge:
        """The structural merge in that order. If it is not certain, a clean and valid line merge wins."""
        merged, line_merge_is_wrong = self._by_structure(number)
        if merged.tier is Tier.CONFLICT and merged.other_orders:
            # The grammar may allow only one order, as of `else if` and `else`.
            other_order, _ = self._by_structure(0 if number == 1 else 1)
            merged = merged if other_order.tier is Tier.CONFLICT else other_order
        if line_merge_is_wrong or (merged.tier is Tier.CERTAIN and not self._unparsed):
            return merged
        by_git = self._by_git
        if by_git.tier is Tier.CERTAIN and (self._unparsed or self._is_valid(by_git.content, merged)):
            return by_git  # separate regions, however alike the code in them
        if self._unparsed and merged.tier is Tier.CONFLICT:
            return by_text(self._versions, self._markers, number)
        # The rules may not know every list of the grammar, or how to write it.
        reasons = {place.reason for place in merged.places if place.tier is Tier.CONFLICT}
        if reasons and reasons <= {*map(self._markers.fill, (NO_ROOM, _UNPARSED))}:
            as_text = by_text(self._versions, self._markers, number)
            if as_text.tier is Tier.TRIAL and self._is_valid(as_text.content, merged):
                return as_text
        return merged

    def _by_structure(self, number: int) -> tuple[FileMerge, bool]:
        order = Order(number)
        if any(root.is_leaf for root in self._roots):
            raise TooLarge
        output, line_merge_is_wrong = merge_trees(self._roots, order)
        merged = output.result(self._markers, order.others)
        if merged.tier is Tier.CONFLICT:
            return merged if output.has_conflict_text else self._marked(merged), line_merge_is_wrong
        root = self._language.parse(merged.content)
        if reason := self._why_invalid(merged.content, root):
            marker = Marker(merged.content, self._versions[1:], self._markers)
            place = Place(Tier.CONFLICT, 1, "", self._markers.fill(reason))
            causes = marker.causes(place, lambda text: self._why_invalid(text, self._language.parse(text)))
            return marker.at(attrs.evolve(merged, places=tuple(causes))), False
        if not root.has_error and (node := misparsed(output, root)):
            line = 1 + sum(piece.count(b"\n") for piece in output.pieces[: node.stop])
            place = Place(Tier.CONFLICT, line, node.tree.symbol, self._markers.fill(_MISPARSED))
        elif merged.tier is Tier.CERTAIN and moved_apart(self._versions, merged.content):
            place = Place(Tier.CONFLICT, 1, "", self._markers.fill(MOVED_APART))
        else:
            return merged, line_merge_is_wrong
        return self._marked(attrs.evolve(merged, places=(place,))), True

    def _marked(self, merged: FileMerge) -> FileMerge:
        """If the sides move code apart, the markers go where it now is twice."""
        if twice := moved_apart(self._versions, merged.content):
            place = next(place for place in merged.places if place.tier is Tier.CONFLICT)
            merged = attrs.evolve(merged, places=tuple(attrs.evolve(place, line=line) for line in twice))
        return Marker(merged.content, self._versions[1:], self._markers).at(merged)

    def _is_valid(self, by_git: bytes, by_structure: FileMerge) -> bool:
        """Where indentation makes blocks, a line merge can leave a new line at its old indentation."""
        ours, theirs = (
            [line.rstrip() for line in text.split(b"\n") if line.strip()]
            for text in (by_structure.content, by_git)
        )
        misindented = ours != theirs and [*map(bytes.strip, ours)] == [*map(bytes.strip, theirs)]
        if misindented and self._language.rules.bodies:
            return False
        if by_structure.tier is Tier.TRIAL and by_git == by_structure.content:
            return True  # it has just been checked
        return not self._why_invalid(by_git, self._language.parse(by_git))

    def _why_invalid(self, content: bytes, root: Node) -> str | None:
        if root.has_error:
            base, left, right = (_count_errors(each.node) for each in self._roots)
            if _count_errors(root) > max(left, right, left + right - base):
                return _UNPARSED
        return lost_or_revived(
            self._versions, content, self._language.rules.weakening
        ) or self._validator_error(content)

    def _validator_error(self, content: bytes) -> str | None:
        """The error that the language's own parser finds in the result, unless it refuses a side as well."""
        if not (name := self._language.rules.validator):
            return None
        validate, sides = resolve_name(name), self._versions[1:]
        if not (error := validate(content, sides)) or any(map(validate, sides)):
            return None
        return f"{_INVALID}: {error.replace('{', '{{').replace('}', '}}')}"


def _count_errors(root: Node) -> int:
    count, stack = 0, [root] if root.has_error else []
    while stack:
        node = stack.pop()
        inner = [] if node.type == "ERROR" else [child for child in node.children if child.has_error]
        stack += inner
        count += not inner
    return count

"""Merge three versions of one file, by the best means that its content allows."""

import codecs
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from interlock.syntax import Extractor
from interlock_git.text import is_binary, merge_lines
from interlock_merge.engine import text
from interlock_merge.engine.layout import pick
from interlock_merge.engine.order import Choice, Order
from interlock_merge.engine.output import Fork, Markers, Output
from interlock_merge.engine.roles import Grammar
from interlock_merge.engine.structure import merge_trees
from interlock_merge.engine.tree import TooDeep, Tree
from interlock_merge.results import FileMerge, Place, Tier

if TYPE_CHECKING:
    from interlock.plane import Plane

MAX_BYTES = 2_000_000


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
    """Merge by structure if `path` is in a known language, and else by lines.

    `base` is empty for a file that both sides created. `order` picks among the results of a trial merge.
    """
    if right in (base, left):
        return FileMerge(left)
    if left == base:
        return FileMerge(right)
    return merge_versions(plane.extractor(path), (base, left, right), Markers(*names, marker_size), order)


def merge_versions(
    extractor: Extractor | None, versions: Sequence[bytes], markers: Markers, order: int = 0
) -> FileMerge:
    """`merge_file` for a caller that has the language in hand."""
    if extractor is None or any(len(text) > MAX_BYTES or is_binary(text) for text in versions):
        return _by_lines(versions, markers)
    encoding = _Encoding.of(versions)
    plain = [encoding.strip(version) for version in versions]
    try:
        merged = _Attempt(extractor, plain, markers).best(order)
    except TooDeep:
        return _by_lines(versions, markers)
    return attrs.evolve(merged, content=encoding.restore(merged.content))


@attrs.frozen
class _Encoding:
    """A BOM and CRLF are merged on their own, so that the engine sees neither."""

    bom: bool
    crlf: bool | None  # None if a version mixes line endings; then all stay as they are

    @classmethod
    def of(cls, versions: Sequence[bytes]) -> "_Encoding":
        bom = pick(*(version.startswith(codecs.BOM_UTF8) for version in versions))
        counts = [(version.count(b"\r\n"), version.count(b"\n")) for version in versions]
        if any(0 < crlf < lines for crlf, lines in counts):
            return cls(bom, None)
        base, left, right = (crlf > 0 if lines else None for crlf, lines in counts)
        return cls(bom, bool(pick(base, base if left is None else left, base if right is None else right)))

    def strip(self, content: bytes) -> bytes:
        content = content.removeprefix(codecs.BOM_UTF8)
        return content if self.crlf is None else content.replace(b"\r\n", b"\n")

    def restore(self, content: bytes) -> bytes:
        return codecs.BOM_UTF8 * self.bom + (content.replace(b"\n", b"\r\n") if self.crlf else content)


class _Attempt:
    def __init__(self, extractor: Extractor, versions: Sequence[bytes], markers: Markers) -> None:
        self._extractor = extractor
        self._versions = versions
        self._markers = markers
        grammar = Grammar(extractor.rules)
        self._roots = [Tree.root(version, extractor.parse(version), grammar) for version in versions]
        self._inputs_parse = not any(root.node.has_error or root.is_leaf for root in self._roots)

    def best(self, number: int) -> FileMerge:
        if any(root.is_leaf for root in self._roots):
            by_lines = _by_lines(self._versions, self._markers)
            return by_lines if by_lines.tier is Tier.CERTAIN else self._by_tokens(number)
        merged, met_twins = self._by_structure(number)
        if merged is None or (merged.tier is Tier.CONFLICT and merged.other_orders):
            # A grammar may allow only one order, as of `else if` and `else`.
            turned, _ = self._by_structure(0 if number == 1 else 1)
            merged = turned if turned and turned.tier is not Tier.CONFLICT else merged
        if merged and (merged.tier is Tier.CERTAIN or met_twins):
            return merged
        by_lines = _by_lines(self._versions, self._markers)
        if by_lines.tier is Tier.CERTAIN and self._parses(by_lines.content):
            return by_lines  # separate regions, however alike the code in them
        if self._inputs_parse:
            return merged or self._unparsable(by_lines)
        return merged if merged and merged.tier is Tier.TRIAL else self._by_tokens(number)

    def _by_structure(self, number: int) -> tuple[FileMerge | None, bool]:
        """None if the result does not parse."""
        order = Order(number)
        output, met_twins = merge_trees(self._roots, order)
        merged = _result(output, self._markers, order)
        return merged if merged.tier is Tier.CONFLICT or self._parses(merged.content) else None, met_twins

    def _parses(self, content: bytes) -> bool:
        return not self._inputs_parse or not self._extractor.parse(content).has_error

    def _by_tokens(self, number: int) -> FileMerge:
        """For half-made edits, and valid code that the grammar does not know."""
        order, output = Order(number), Output()
        merged = text.merge_text(self._versions, text.PROSE, right_first=order.right_first(Choice.STATEMENTS))
        for piece in merged.pieces:
            if isinstance(piece, Fork):
                output.mark(Tier.CONFLICT, "", "{left} and {right} change the same code in different ways")
            output.write(piece)
        if merged.clean:
            output.mark(Tier.TRIAL, "", "the file does not parse, so {left} and {right} merge by tokens")
        return _result(output, self._markers, order)

    def _unparsable(self, by_lines: FileMerge) -> FileMerge:
        if by_lines.tier is Tier.CONFLICT:
            return by_lines
        output = Output()
        output.mark(Tier.CONFLICT, "", "the changes of {left} and {right} do not parse together")
        output.write(Fork(*self._versions[1:]))
        return _result(output, self._markers, Order(0))


def _result(output: Output, markers: Markers, order: Order) -> FileMerge:
    content, marks = output.render(markers)
    places = {
        Place(tier, line, symbol, reason.format(left=markers.left, right=markers.right)): None
        for line, tier, symbol, reason in sorted(marks, key=lambda mark: mark.at)
    }
    return FileMerge(content, tuple(places), order.others)


def _by_lines(versions: Sequence[bytes], markers: Markers) -> FileMerge:
    merged = merge_lines(*versions, labels=(markers.left, "base", markers.right), marker_size=markers.size)
    if not merged.conflicts:
        return FileMerge(merged.text)
    opening = b"<" * markers.size + b" "
    lines = [n for n, line in enumerate(merged.text.split(b"\n"), 1) if line.startswith(opening)]
    what = "the same lines" if lines else "a binary file"
    reason = f"{markers.left} and {markers.right} both change {what}"
    return FileMerge(merged.text, tuple(Place(Tier.CONFLICT, line, "", reason) for line in lines or [1]))

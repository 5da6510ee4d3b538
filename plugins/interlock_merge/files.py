"""Merge three versions of one file, by structure where it can and else by lines."""

import codecs
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import attrs

from interlock.syntax import Extractor
from interlock.trees import Node
from interlock_git.text import is_binary, merge_lines
from interlock_merge.engine import text
from interlock_merge.engine.audit import lost_or_revived, misparsed
from interlock_merge.engine.layout import pick
from interlock_merge.engine.output import ConflictText, Markers, Output
from interlock_merge.engine.steps import Choice, Order
from interlock_merge.engine.structure import merge_trees
from interlock_merge.engine.tree import BASE, TooLarge, Tree
from interlock_merge.results import FileMerge, Place, Tier

if TYPE_CHECKING:
    from interlock.plane import Plane

_UNPARSED = "the changes of {left} and {right} do not parse together"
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
    """Merge by structure if `path` is in a known language, and else by lines.

    `base` is empty for a file that both sides created. `order` picks among the results of a trial merge.
    """
    return merge_versions(plane.extractor(path), (base, left, right), Markers(*names, marker_size), order)


def merge_versions(
    extractor: Extractor | None, versions: Sequence[bytes], markers: Markers, order: int = 0
) -> FileMerge:
    """`merge_file` for a caller that has the language in hand."""
    base, left, right = versions
    if base in (left, right) or left == right:
        return FileMerge(pick(base, left, right))
    if extractor is None or any(map(is_binary, versions)):
        return _by_lines(versions, markers)
    encoding = _Encoding.of(versions)
    plain = [encoding.strip(version) for version in versions]
    try:
        with _gc_paused():
            merged = _StructuralMerge(extractor, plain, markers).best(order)
    except (TooLarge, RecursionError):
        return _by_lines(versions, markers)
    return attrs.evolve(merged, content=encoding.restore(merged))


@contextmanager
def _gc_paused() -> Iterator[None]:
    """The trees have many cycles and all become garbage together, so collecting earlier only costs time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
            gc.collect(0)


def marked_up(versions: Sequence[bytes], markers: Markers) -> FileMerge:
    """Both sides between markers: where git's line merge conflicts or, if nowhere, wherever they differ."""
    by_lines = _by_lines(versions, markers)
    return by_lines if by_lines.tier is Tier.CONFLICT else _by_lines((b"", *versions[1:]), markers)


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
    def __init__(self, extractor: Extractor, versions: Sequence[bytes], markers: Markers) -> None:
        self._extractor = extractor
        self._versions = versions
        self._markers = markers
        self._roots = Tree.roots(versions, extractor)
        self._parse_errors = [_parse_errors(root.node) for root in self._roots]

    def best(self, number: int) -> FileMerge:
        """The structural merge in that order. If it is not certain, a clean and valid line merge wins."""
        merged, line_merge_is_wrong = self._by_structure(number)
        if merged.tier is Tier.CONFLICT and merged.other_orders:
            # The grammar may allow only one order, as of `else if` and `else`.
            other_order, _ = self._by_structure(0 if number == 1 else 1)
            merged = merged if other_order.tier is Tier.CONFLICT else other_order
        if line_merge_is_wrong or (merged.tier is Tier.CERTAIN and not self._has_unfinished_edit):
            return merged
        by_lines = _by_lines(self._versions, self._markers)
        if by_lines.tier is Tier.CERTAIN and (
            self._has_unfinished_edit or self._is_valid(by_lines.content, merged)
        ):
            return by_lines  # separate regions, however alike the code in them
        return (
            self._by_tokens(number) if self._has_unfinished_edit and merged.tier is Tier.CONFLICT else merged
        )

    def _by_structure(self, number: int) -> tuple[FileMerge, bool]:
        order = Order(number)
        if any(root.is_leaf for root in self._roots):
            return self._conflict("the file does not parse", order), False
        output, line_merge_is_wrong = merge_trees(self._roots, order)
        merged = _result(output, self._markers, order)
        if merged.tier is Tier.CONFLICT:
            if not output.has_conflict_text:  # as when the sides move code apart
                merged = attrs.evolve(merged, content=marked_up(self._versions, self._markers).content)
            return merged, line_merge_is_wrong
        root = self._extractor.parse(merged.content)
        if reason := self._why_invalid(merged.content, root):
            return self._conflict(reason, order), False
        if not root.has_error and misparsed(output, root):
            return self._conflict(_MISPARSED, order), True
        return merged, line_merge_is_wrong

    def _conflict(self, reason: str, order: Order) -> FileMerge:
        marked = marked_up(self._versions, self._markers)
        line = marked.places[0].line if marked.places else 1
        return FileMerge(
            marked.content, (Place(Tier.CONFLICT, line, "", self._markers.fill(reason)),), order.others
        )

    @property
    def _has_unfinished_edit(self) -> bool:
        """Any parse error, except a one-line one when the base has one too: that is a gap in the grammar."""
        if any(root.is_leaf for root in self._roots) or (
            any(self._parse_errors) and not self._parse_errors[BASE]
        ):
            return True
        return any(
            b"\n" in version[error.start_byte : error.end_byte]
            for version, errors in zip(self._versions, self._parse_errors, strict=True)
            for error in errors
        )

    def _is_valid(self, by_lines: bytes, by_structure: FileMerge) -> bool:
        """Where indentation makes blocks, a line merge can leave a new line at its old indentation."""
        ours, theirs = (
            [line.rstrip() for line in text.split(b"\n") if line.strip()]
            for text in (by_structure.content, by_lines)
        )
        misindented = ours != theirs and [*map(bytes.strip, ours)] == [*map(bytes.strip, theirs)]
        if misindented and self._extractor.rules.bodies:
            return False
        if by_structure.tier is Tier.TRIAL and by_lines == by_structure.content:
            return True  # it has just been checked
        return not self._why_invalid(by_lines, self._extractor.parse(by_lines))

    def _why_invalid(self, content: bytes, root: Node) -> str | None:
        base, left, right = map(len, self._parse_errors)
        if len(_parse_errors(root)) > max(left, right, left + right - base):
            return _UNPARSED
        return lost_or_revived(self._versions, content) or self._validator_error(content)

    def _validator_error(self, content: bytes) -> str | None:
        """The error that the language's own parser finds in the result, unless it refuses a side as well."""
        if not (name := self._extractor.rules.validator):
            return None
        validate, sides = resolve_name(name), self._versions[1:]
        if not (error := validate(content, sides)) or any(map(validate, sides)):
            return None
        return f"{_UNPARSED}: {error.replace('{', '{{').replace('}', '}}')}"

    def _by_tokens(self, number: int) -> FileMerge:
        """For unfinished edits, and valid code that the grammar does not know."""
        order, output = Order(number), Output()
        merged = text.merge_text(self._versions, text.PLAIN, right_first=order.right_first(Choice.STATEMENTS))
        for piece in merged.pieces:
            if isinstance(piece, ConflictText):
                output.mark(Tier.CONFLICT, "", "{left} and {right} change the same code in different ways")
            output.write(piece)
        if merged.clean:
            output.mark(Tier.TRIAL, "", "the file does not parse, so {left} and {right} merge by tokens")
        return _result(output, self._markers, order)


def _parse_errors(root: Node) -> list[Node]:
    """The smallest nodes that contain a parse error."""
    found, stack = [], [root] if root.has_error else []
    while stack:
        node = stack.pop()
        inner = [] if node.type == "ERROR" else [child for child in node.children if child.has_error]
        stack += inner
        if not inner:
            found.append(node)
    return found


def _result(output: Output, markers: Markers, order: Order) -> FileMerge:
    content, marks = output.render(markers)
    places = {
        Place(tier, line, symbol, markers.fill(reason)): None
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

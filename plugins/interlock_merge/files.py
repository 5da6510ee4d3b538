"""Merge three versions of one file, by the best means that its content allows."""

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
from interlock_merge.engine.audit import discrepancy, misread
from interlock_merge.engine.layout import pick
from interlock_merge.engine.order import Choice, Order
from interlock_merge.engine.output import Fork, Markers, Output
from interlock_merge.engine.structure import merge_trees
from interlock_merge.engine.tree import BASE, TooLarge, Tree
from interlock_merge.results import FileMerge, Place, Tier

if TYPE_CHECKING:
    from interlock.plane import Plane

_UNPARSED = "the changes of {left} and {right} do not parse together"
_MISREAD = "together, the changes of {left} and {right} run one statement into another"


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
        with _collecting_once():
            merged = _Attempt(extractor, plain, markers).best(order)
    except (TooLarge, RecursionError):
        return _by_lines(versions, markers)
    return attrs.evolve(merged, content=encoding.restore(merged))


@contextmanager
def _collecting_once() -> Iterator[None]:
    """The trees are full of cycles and all die together: searching them before then only costs time."""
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
    crlf: bool | None  # None if a version mixes line endings; then all stay as they are

    @classmethod
    def of(cls, versions: Sequence[bytes]) -> "_Encoding":
        bom = _merge_flag([version.startswith(codecs.BOM_UTF8) if version else None for version in versions])
        open_ended = _merge_flag([not version.endswith(b"\n") if version else None for version in versions])
        counts = [(version.count(b"\r\n"), version.count(b"\n")) for version in versions]
        if any(0 < crlf < lines for crlf, lines in counts):
            return cls(bom, open_ended, None)
        return cls(bom, open_ended, _merge_flag([crlf > 0 if lines else None for crlf, lines in counts]))

    def strip(self, content: bytes) -> bytes:
        content = content.removeprefix(codecs.BOM_UTF8)
        content += b"\n" * (content[-1:] not in b"\n")
        return content if self.crlf is None else content.replace(b"\r\n", b"\n")

    def restore(self, merged: FileMerge) -> bytes:
        content = merged.content
        if self.open_ended and merged.tier is not Tier.CONFLICT:  # a marker needs its line break
            content = content[:-2] if content.endswith(b"\r\n") else content.removesuffix(b"\n")
        return codecs.BOM_UTF8 * self.bom + (content.replace(b"\n", b"\r\n") if self.crlf else content)


def _merge_flag(flags: Sequence[bool | None]) -> bool:
    """A side with nothing to show it by, such as an empty file, leaves it as it was."""
    base, left, right = flags
    return bool(pick(base, base if left is None else left, base if right is None else right))


class _Attempt:
    def __init__(self, extractor: Extractor, versions: Sequence[bytes], markers: Markers) -> None:
        self._extractor = extractor
        self._versions = versions
        self._markers = markers
        self._roots = Tree.roots(versions, extractor)
        self._faults = [_faults(root.node) for root in self._roots]

    def best(self, number: int) -> FileMerge:
        merged, lines_mislead = self._by_structure(number)
        if merged.tier is Tier.CONFLICT and merged.other_orders:
            # The grammar may allow only one order, as of `else if` and `else`.
            turned, _ = self._by_structure(0 if number == 1 else 1)
            merged = merged if turned.tier is Tier.CONFLICT else turned
        if lines_mislead or (merged.tier is Tier.CERTAIN and not self._garbled):
            return merged
        by_lines = _by_lines(self._versions, self._markers)
        if by_lines.tier is Tier.CERTAIN and (self._garbled or self._is_sound(by_lines.content, merged)):
            return by_lines  # separate regions, however alike the code in them
        return self._by_tokens(number) if self._garbled and merged.tier is Tier.CONFLICT else merged

    def _by_structure(self, number: int) -> tuple[FileMerge, bool]:
        order = Order(number)
        if any(root.is_leaf for root in self._roots):
            return self._refusal("the file does not parse", order), False
        output, lines_mislead = merge_trees(self._roots, order)
        merged = _result(output, self._markers, order)
        if merged.tier is Tier.CONFLICT:
            if not output.has_forks:  # as when the sides move code apart
                merged = attrs.evolve(merged, content=marked_up(self._versions, self._markers).content)
            return merged, lines_mislead
        root = self._extractor.parse(merged.content)
        if reason := self._fault_in(merged.content, root):
            return self._refusal(reason, order), False
        if not root.has_error and misread(output, root):
            return self._refusal(_MISREAD, order), True
        return merged, lines_mislead

    def _refusal(self, reason: str, order: Order) -> FileMerge:
        marked = marked_up(self._versions, self._markers)
        line = marked.places[0].line if marked.places else 1
        return FileMerge(
            marked.content, (Place(Tier.CONFLICT, line, "", self._markers.fill(reason)),), order.others
        )

    @property
    def _garbled(self) -> bool:
        """Whether an edit is half made. A small fault in the base too is only a gap in the grammar."""
        if any(root.is_leaf for root in self._roots) or (any(self._faults) and not self._faults[BASE]):
            return True
        return any(
            b"\n" in version[fault.start_byte : fault.end_byte]
            for version, faults in zip(self._versions, self._faults, strict=True)
            for fault in faults
        )

    def _is_sound(self, by_lines: bytes, by_structure: FileMerge) -> bool:
        """Where indentation makes blocks, a line merge can leave a new line at the depth that was."""
        ours, theirs = (
            [line.rstrip() for line in text.split(b"\n") if line.strip()]
            for text in (by_structure.content, by_lines)
        )
        misindented = ours != theirs and [*map(bytes.strip, ours)] == [*map(bytes.strip, theirs)]
        if misindented and self._extractor.rules.bodies:
            return False
        if by_structure.tier is Tier.TRIAL and by_lines == by_structure.content:
            return True  # it has just been checked
        return not self._fault_in(by_lines, self._extractor.parse(by_lines))

    def _fault_in(self, content: bytes, root: Node) -> str | None:
        base, left, right = map(len, self._faults)
        if len(_faults(root)) > max(left, right, left + right - base):
            return _UNPARSED
        return discrepancy(self._versions, content) or self._objection(content)

    def _objection(self, content: bytes) -> str | None:
        """What the language's own parser has against the result, unless it refuses a side as well."""
        if not (name := self._extractor.rules.validator):
            return None
        validate, sides = resolve_name(name), self._versions[1:]
        if not (fault := validate(content, sides)) or any(map(validate, sides)):
            return None
        return f"{_UNPARSED}: {fault.replace('{', '{{').replace('}', '}}')}"

    def _by_tokens(self, number: int) -> FileMerge:
        """For half-made edits, and valid code that the grammar does not know."""
        order, output = Order(number), Output()
        merged = text.merge_text(self._versions, text.PLAIN, right_first=order.right_first(Choice.STATEMENTS))
        for piece in merged.pieces:
            if isinstance(piece, Fork):
                output.mark(Tier.CONFLICT, "", "{left} and {right} change the same code in different ways")
            output.write(piece)
        if merged.clean:
            output.mark(Tier.TRIAL, "", "the file does not parse, so {left} and {right} merge by tokens")
        return _result(output, self._markers, order)


def _faults(root: Node) -> list[Node]:
    """The smallest nodes that hold a parse error."""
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

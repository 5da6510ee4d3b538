"""Merge a file that has no syntax tree: by git's line merge, and where that conflicts by lines and words."""

from collections.abc import Sequence

import attrs

from interlock_git.text import merge_lines
from interlock_merge.engine import insertions, text
from interlock_merge.engine.audit import MOVED_APART, lost_or_revived, moved_apart
from interlock_merge.engine.nesting import both_wrap, unpaired
from interlock_merge.engine.output import ConflictText, Markers, Output
from interlock_merge.engine.steps import Choice, Order
from interlock_merge.engine.tree import TooLarge
from interlock_merge.marking import Marker
from interlock_merge.results import FileMerge, Place, Tier

MAX_BYTES = 2_000_000


def by_lines(versions: Sequence[bytes], markers: Markers) -> FileMerge:
    """Git's line merge."""
    merged = merge_lines(*versions, labels=(markers.left, "base", markers.right), marker_size=markers.size)
    if not merged.conflicts:
        return FileMerge(merged.text)
    opening = b"<" * markers.size + b" "
    lines = [n for n, line in enumerate(merged.text.split(b"\n"), 1) if line.startswith(opening)]
    what = "the same lines" if lines else "a binary file"
    reason = f"{markers.left} and {markers.right} both change {what}"
    return FileMerge(merged.text, tuple(Place(Tier.CONFLICT, line, "", reason) for line in lines or [1]))


def by_text(versions: Sequence[bytes], markers: Markers, order: int) -> FileMerge:
    """Whatever this merges and git does not is a trial."""
    by_git = by_lines(versions, markers)
    # Two files that were created apart have nothing to tell how they fit together.
    if not versions[0] or max(map(len, versions)) > MAX_BYTES:
        return by_git
    texts, had_repeats = insertions.once(versions)
    # If both put the same lines in a new block, nothing tells which block is the outer one.
    if (by_git.tier is Tier.CERTAIN and not had_repeats) or both_wrap(versions):
        return by_git
    try:
        merged = _by_words(texts, markers, Order(order))
    except TooLarge:
        return by_git
    return merged if merged.tier is Tier.CONFLICT else _audited(merged, versions, markers)


def _by_words(texts: Sequence[bytes], markers: Markers, order: Order) -> FileMerge:
    merged = text.merge_text(texts, text.CODE, right_first=order.right_first(Choice.STATEMENTS))
    changed = (
        n for n, (a, b) in enumerate(zip(*(t.split(b"\n") for t in texts[:2]), strict=False)) if a != b
    )
    output, meetings = Output(), {*merged.meetings} or {min(next(changed, 0), len(merged.pieces) - 1)}
    for n, piece in enumerate(merged.pieces):
        if isinstance(piece, ConflictText):
            output.mark(Tier.CONFLICT, "", "{left} and {right} both change the same lines")
            output.write(piece)
            continue
        output.write(b"\n" if n else b"")
        if n in meetings:
            output.mark(
                Tier.TRIAL, "", "{left} and {right} change the same or adjacent lines, merged as text"
            )
        output.write(piece[1:] if n else piece)
    return output.result(markers, order.others)


def _audited(merged: FileMerge, versions: Sequence[bytes], markers: Markers) -> FileMerge:
    brackets = {unpaired([version]) for version in versions}

    def fault(content: bytes) -> str | None:
        if len(brackets) == 1 and unpaired([content]) not in brackets:
            return "together, {left} and {right} leave a bracket unpaired"
        if moved_apart(versions, content):
            return MOVED_APART
        return lost_or_revived(versions, content)

    if not (reason := fault(merged.content)):
        return merged
    marker = Marker(merged.content, versions[1:], markers)
    causes = marker.causes(Place(Tier.CONFLICT, 1, "", markers.fill(reason)), fault)
    return marker.at(attrs.evolve(merged, places=tuple(causes)))

"""Merge and check one file on its own, with no other files to read and no tests to run."""

from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock_merge.checks.lockfiles import lockfile_command, unregenerated
from interlock_merge.checks.run import check_file
from interlock_merge.engine.output import Markers
from interlock_merge.files import marked_up, merge_file
from interlock_merge.plain import by_lines
from interlock_merge.results import FileMerge, Place, Tier


def merge_alone(
    plane: Plane,
    path: str,
    versions: Sequence[bytes],
    names: tuple[str, str],
    marker_size: int,
    order: int | None,
) -> FileMerge:
    """With no `order`, a trial merge is refused: its content shows both sides between markers."""
    base, left, right = versions
    markers = Markers(*names, marker_size)
    # A lockfile can merge by structure and still be inconsistent, so it gets only git's line merge.
    if lockfile_command(plane, path) or unregenerated(plane, path, names):
        return by_lines(versions, markers)
    merged = merge_file(
        plane, path, base, left, right, names=names, order=order or 0, marker_size=marker_size
    )
    if merged.tier is Tier.CONFLICT:
        return merged
    found = (
        check_file(plane, path, base, left, right, merged.content, names=names)
        if plane.extractor(path)
        else ()
    )
    places = (Place(Tier.CONFLICT, c.line, c.symbol, c.message) for c in found)
    merged = attrs.evolve(merged, places=(*merged.places, *places))
    is_refused = found or (merged.tier is Tier.TRIAL and order is None)
    return marked_up(merged, versions, markers) if is_refused else merged

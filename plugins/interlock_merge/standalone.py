"""Merge and check one file on its own, with no other files to read and no tests to run."""

from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock_merge.checks.lockfiles import lockfile_command, unregenerated
from interlock_merge.checks.run import check_file
from interlock_merge.engine.output import Markers
from interlock_merge.files import marked_up, merge_versions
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
    is_lockfile = lockfile_command(plane, path) or unregenerated(plane, path, names)
    extractor = None if is_lockfile else plane.extractor(path)
    merged = merge_versions(extractor, versions, markers, order or 0)
    if extractor and merged.tier is not Tier.CONFLICT:
        found = check_file(plane, path, base, left, right, merged.content, names=names)
        places = (Place(Tier.CONFLICT, c.line, c.symbol, c.message) for c in found)
        merged = attrs.evolve(merged, places=(*merged.places, *places))
        # Without markers the file would look resolved, where git alone would have left some.
        if found and (by_lines := merge_versions(None, versions, markers)).tier is Tier.CONFLICT:
            return attrs.evolve(merged, content=by_lines.content)
    if merged.tier is Tier.TRIAL and order is None:
        return attrs.evolve(merged, content=marked_up(versions, markers).content)
    return merged

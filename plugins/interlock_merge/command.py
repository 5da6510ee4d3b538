"""`interlock merge`: three files in, one out."""

from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock.files import write_durably
from interlock_merge.results import FileMerge, Place, Tier


@attrs.frozen
class Merged:
    clean: bool  # the content may be used as it is
    tier: Tier
    places: tuple[Place, ...]
    content: str  # bytes that are not UTF-8 are kept as lone surrogates; empty with `write`


@operation(
    section="Everyday",
    operator=True,
    text=True,
    refused=lambda merged: not merged.clean,
    view=lambda merged: merged.content.encode(errors="surrogateescape"),
)
def merge(
    plane: Plane,
    base: Annotated[Path, Param("The common ancestor. Give an empty file if both sides created theirs.")],
    left: Annotated[Path, Param("One side. Its additions come first where the order is free.")],
    right: Annotated[Path, Param("The other side.")],
    *,
    trial: Annotated[bool, Param("Also accept merges that only tests can vouch for.")] = False,
    path: Annotated[
        str | None, Param("The file's real name, which picks the language. Default: LEFT.")
    ] = None,
    order: Annotated[int, Param("With --trial, 1 to 3 give other orders of the sides' additions.")] = 0,
    write: Annotated[bool, Param("Put the result in LEFT instead of printing it.")] = False,
    left_name: Annotated[str, Param("What markers and messages call LEFT.")] = "left",
    right_name: Annotated[str, Param("What markers and messages call RIGHT.")] = "right",
    marker_size: Annotated[int, Param("The length of conflict markers.")] = 7,
) -> Merged:
    """Merge three versions of a file by structure, and print the result.

    Exits 2 on a conflict, or on a trial merge without --trial. Markers then show both sides, and standard
    error names each place.
    """
    from interlock_merge.engine.steps import ORDERS
    from interlock_merge.standalone import merge_alone

    if not 0 <= order < len(ORDERS):
        raise InvalidInput(f"there is no order {order}", hint=f"Give a number from 0 to {len(ORDERS) - 1}.")
    if not 0 < marker_size <= 200:
        raise InvalidInput(f"markers cannot be {marker_size} long", hint="Give a number from 1 to 200.")
    versions = [_read(plane.cwd / file) for file in (base, left, right)]
    name = path or left.as_posix()
    merged = merge_alone(
        plane, name, versions, (left_name, right_name), marker_size, order if trial else None
    )
    _explain(plane, name, merged, trial)
    if write:
        write_durably(plane.cwd / left, merged.content)
    clean = merged.tier is Tier.CERTAIN or (trial and merged.tier is Tier.TRIAL)
    content = "" if write else merged.content.decode(errors="surrogateescape")
    return Merged(clean, merged.tier, merged.places, content)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        hint = "Give three files: BASE LEFT RIGHT."
        raise InvalidInput(f"cannot read {file}: {error.strerror}", hint=hint) from error


def _explain(plane: Plane, name: str, merged: FileMerge, trial: bool) -> None:
    for place in merged.places:
        if place.tier is merged.tier:
            inside = f" in {place.symbol}" if place.symbol else ""
            plane.progress(f"{name}:{place.line}: {place.tier}{inside}: {place.reason}")
    if merged.tier is Tier.TRIAL and not trial:
        plane.progress("hint: This merges on trial. Pass --trial to take that result, then run the tests.")

"""`verify-merge`: checks the public names in files against other owners' claims."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import attrs

from interlock.admission.claims import Claim, Verdict, refusal
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.codec import pretty
from interlock.errors import InvalidInput
from interlock.lifecycle.reservations import Reservation, overlapping
from interlock.model import globs
from interlock.model.intent import DEFAULT_LEASE, Access, Kind, Operation, Resource
from interlock.operations import Param, operation
from interlock.paths import normalize_path
from interlock.plane import Plane
from interlock.store import Tx
from interlock_verify.artifacts import concept_of
from interlock_verify.changes import outline_of


@attrs.frozen
class NameCheck:
    clean: bool
    collisions: tuple[Verdict, ...]
    files: tuple[str, ...]


def _view(check: NameCheck) -> str:
    if not check.clean:
        return pretty(check).decode()
    return "\n".join(f"OK: {file} defines no name that another owner holds." for file in check.files)


def _defined(plane: Plane, file: Path) -> Iterator[tuple[str, Resource]]:
    try:
        source = (plane.cwd / file).read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {file}: {error.strerror}", hint="Check the path.") from error
    try:
        path = normalize_path(plane, str((plane.cwd / file).absolute()))
    except InvalidInput:  # a draft outside the repository
        path = file.name
    for found in outline_of(plane, path, source).definitions if plane.is_code(path) else ():
        if found.public:
            concept = concept_of(plane, found.name)
            for name in dict.fromkeys((found.qualified, found.name)):
                for kind in (Kind.SYMBOL, Kind.CONTRACT) if found.signature else (Kind.SYMBOL,):
                    yield path, Resource(kind, name, found.signature, concept_id=concept)


@operation(section="Verifying", operator=True, text=True, view=_view, refused=lambda check: not check.clean)
def verify_merge(
    plane: Plane,
    files: Annotated[list[Path], Param("Source files.")],
    *,
    owner: Annotated[str, Param("Whose files they are.")],
    task_id: Annotated[str | None, Param("The task that they are for.", "--task")] = None,
) -> NameCheck:
    """Check that files define no public name that another owner has claimed."""
    defined = [each for file in files for each in _defined(plane, file)]

    def body(tx: Tx, facts: Lookups) -> NameCheck:
        found: dict[tuple[str, str, int], Verdict] = {}
        for path, resource in defined:
            mine = Reservation("", 0, owner, None, None, Operation(Access.WRITE, resource))
            for theirs in overlapping(tx, mine):
                where = theirs.resource.location[0]
                if (
                    theirs.owner != owner.strip()
                    and theirs.operation.writes
                    and (not where or globs.covers(where, path))
                ):
                    asked = Claim(
                        "name", resource.identifier, owner, resource.signature, task_id, {}, DEFAULT_LEASE
                    )
                    verdict = refusal(asked, resource, theirs.owner, theirs.resource)
                    found.setdefault((path, theirs.intent_id, theirs.number), verdict)
        return NameCheck(not found, tuple(found.values()), tuple(map(str, files)))

    return write_with_lookups(plane, body)

"""`verify-merge`: checks the public names in files against other owners' claims."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated

import attrs

from interlock.admission.claims import Claim, Verdict, refusal
from interlock.admission.lookups import Lookups, write_with_lookups
from interlock.codec import pretty
from interlock.errors import InvalidInput
from interlock.lifecycle.reservations import RESERVATIONS, Reservation, overlapping
from interlock.model import globs
from interlock.model.intent import DEFAULT_LEASE, Access, Kind, Operation, Resource, name_key
from interlock.operations import Param, operation
from interlock.paths import normalize_path
from interlock.plane import Plane
from interlock.store import Tx
from interlock_git.text import is_binary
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


@attrs.frozen
class _Name:
    path: str
    resource: Resource
    is_certain: bool = True  # False for a name that a file only mentions, if the file does not parse


def _reserved_among(plane: Plane, words: Collection[str]) -> Iterator[Resource]:
    """The reserved symbols and contracts whose names are made of these words."""
    keys = set(map(name_key, words))
    with plane.read() as tx:
        reserved = [each.resource for each in RESERVATIONS.scan(tx)]
    for resource in reserved:
        name = resource.location[1]
        if resource.kind in (Kind.SYMBOL, Kind.CONTRACT) and keys >= set(map(name_key, name.split("."))):
            yield attrs.evolve(resource, identifier=name, signature=None)


def _defined(plane: Plane, file: Path) -> Iterator[_Name]:
    try:
        source = (plane.cwd / file).read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {file}: {error.strerror}", hint="Check the path.") from error
    try:
        path = normalize_path(plane, str((plane.cwd / file).absolute()))
    except InvalidInput:  # a draft outside the repository
        path = file.name
    if not plane.is_code(path):
        return
    outline = outline_of(plane, path, source)
    for found in outline.definitions:
        if found.public:
            concept = concept_of(plane, found.name)
            for name in dict.fromkeys((found.qualified, found.name)):
                for kind in (Kind.SYMBOL, Kind.CONTRACT) if found.signature else (Kind.SYMBOL,):
                    yield _Name(path, Resource(kind, name, found.signature, concept_id=concept))
    if outline.has_errors or is_binary(source):
        words = re.findall(r"\w+", source.replace(b"\0", b"").decode(errors="replace"))  # UTF-16 has NULs
        hidden = {word for word in set(words) if outline.may_hide(word) or not outline.has_errors}
        yield from (_Name(path, each, is_certain=False) for each in _reserved_among(plane, hidden))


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
        for name in defined:
            path, resource = name.path, name.resource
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
                    if not name.is_certain:
                        doubt = f"{path} does not parse, and may define {resource.identifier}."
                        verdict = attrs.evolve(verdict, guidance=f"{doubt} {verdict.guidance}")
                    found.setdefault((path, theirs.intent_id, theirs.number), verdict)
        return NameCheck(not found, tuple(found.values()), tuple(map(str, files)))

    return write_with_lookups(plane, body)

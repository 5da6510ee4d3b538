"""Finds where in the tree each operation of an intent applies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from interlock.errors import InvalidInput
from interlock.lifecycle.reservations import Place, Reservation, contract_key, name_keys
from interlock.model import globs
from interlock.model.intent import Access, ChangeIntent, Kind, Operation, name_key
from interlock.model.symbols import matching, signature_key
from interlock.paths import path_key, with_link_target
from interlock.plane import Plane

if TYPE_CHECKING:
    from interlock.syntax import Definition

MAX_SEARCHED = 2000  # files parsed to find where names are defined, besides one for each name


def _names_code(operation: Operation) -> bool:
    """Whether the operation is on a definition that can be looked for in the code."""
    resource = operation.resource
    if resource.kind is Kind.CONTRACT:
        return not contract_key(resource)[0] or resource.location[0] is not None
    # Documenting or testing a symbol happens elsewhere than inside it.
    return resource.kind is Kind.SYMBOL and operation.access not in (Access.DOCUMENT, Access.TEST)


class _Locator:
    """Finds the places of one intent's operations in its base commit."""

    def __init__(self, plane: Plane, intent: ChangeIntent, commit: str | None) -> None:
        self.plane = plane
        self.commit = commit
        self.own = [op.resource.identifier for op in intent.operations if op.writes and op.resource.is_path]
        located = [op.resource.location for op in intent.operations if _names_code(op)]
        self.patterns = {path for path, _ in located if path and globs.is_glob(path)}
        self.to_search = {name for path, name in located if path is None or globs.is_glob(path)}

    # Made on demand, as an intent of plain paths needs neither.
    @cached_property
    def source(self) -> Callable[[str], bytes | None]:
        return cache(self._source)

    @cached_property
    def definitions(self) -> Callable[[str], Sequence[Definition]]:
        return cache(self._definitions)

    def _mentioning(self, words: set[str]) -> list[str]:
        repository = self.plane.repository
        return repository.mentioning(self.commit, sorted(words)) if repository and self.commit else []

    @cached_property
    def _definers(self) -> dict[str, dict[str, None]]:
        """By name key, the files that may define each name that does not say its file. One search for all."""
        files = self._mentioning({name.rpartition(".")[2] for name in self.to_search})
        if len(files) > MAX_SEARCHED // 20 and all("." in name for name in self.to_search):
            outer = {name.split(".")[-2] for name in self.to_search}  # a class, or the file's own module
            near = set(self._mentioning(outer))
            files = [file for file in files if file in near or any(word in file for word in outer)]
        files = [f for f in files if self.plane.is_code(f) or any(globs.covers(p, f) for p in self.patterns)]
        if len(files) > MAX_SEARCHED + len(self.to_search):
            message = (
                f"{len(files):,} files mention {', '.join(sorted(self.to_search)[:3])}: too many to search"
            )
            raise InvalidInput(message, hint="Name the file too, as path::name.")
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for file in files:
            for qualified in (definition.qualified for definition in self.definitions(file)):
                found[name_key(qualified)][file] = found[name_key(qualified.rpartition(".")[2])][file] = None
        return found

    def _files(self, name: str) -> list[str]:
        return sorted(self._definers[name_key(name)] | self._definers[name_key(name.rpartition(".")[2])])

    def _source(self, path: str) -> bytes | None:
        return (
            self.plane.repository.read(self.commit, path) if self.plane.repository and self.commit else None
        )

    def _definitions(self, path: str) -> Sequence[Definition]:
        extractor = self.plane.extractor(path)
        source = extractor and self.source(path)
        return extractor.outline(source).definitions if extractor and source else ()

    def _defined(self, paths: Sequence[str], name: str) -> list[Place]:
        found = [(path, d.qualified) for path in paths for d in matching(self.definitions(path), path, name)]
        # `main` means the function of that name, if there is one, rather than every method called `main`.
        exact = [(path, symbol) for path, symbol in found if symbol == name]
        return [self._place(path, symbol) for path, symbol in dict.fromkeys(exact or found)]

    def _place(self, path: str, symbol: str | None = None) -> Place:
        return Place(path, path_key(self.plane, path), symbol)

    def places(self, operation: Operation) -> list[Place]:
        resource = operation.resource
        if resource.is_path:
            ends = filter(None, (resource.identifier, operation.destination))
            return [self._place(alias) for path in ends for alias in with_link_target(self.plane, path)]
        if not _names_code(operation):
            return []
        path, name = resource.location
        if path:
            paths = [f for f in self._files(name) if globs.covers(path, f)] if globs.is_glob(path) else [path]
            real = [with_link_target(self.plane, each)[-1] for each in paths]
            return self._defined(real, name) or [self._place(path, name)]
        found = self._defined([file for file in self._files(name) if self.plane.is_code(file)], name)
        if operation.access is Access.READ or not self.own:
            return found
        # An intent that also lists its files means the definition in those, or one in a file that it adds.
        if among_own := [place for place in found if any(globs.covers(own, place.path) for own in self.own)]:
            return among_own
        new = [own for own in self.own if not globs.is_glob(own) and self.source(own) is None]
        if resource.kind is Kind.CONTRACT and (new or not found):
            return [self._place(own, name) for own in new or self.own]
        return found


def reservations_for(plane: Plane, intent: ChangeIntent, *, any_base: bool = False) -> list[Reservation]:
    """What a canonical intent would reserve. Runs git and parsers, so call it outside a transaction."""
    commit = intent.base_commit or (
        plane.repository.resolve(intent.base_revision) if plane.repository else None
    )
    base = None if any_base else intent.base_commit or intent.base_revision
    locator = _Locator(plane, intent, commit)
    bound: dict[str, list[str]] = {}
    for resource in (operation.resource for operation in intent.operations):
        if resource.kind is Kind.CONTRACT and resource.signature:
            subject, name = contract_key(resource)
            bound.setdefault(subject, []).append(f"{name}={signature_key(resource.signature)}")
    return [
        Reservation(
            intent.intent_id,
            number,
            intent.owner,
            base,
            commit,
            operation,
            tuple(locator.places(operation)),
            tuple(each for key in name_keys(operation.resource) for each in bound.get(key, ())),
        )
        for number, operation in enumerate(intent.operations)
    ]

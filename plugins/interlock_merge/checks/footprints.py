"""The names by which a change to one file can reach into others."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from interlock.syntax import Reference
from interlock_merge.checks.duplicates import shared_identities
from interlock_merge.checks.migrations import migration_keys
from interlock_merge.checks.resolver import TYPES
from interlock_merge.checks.versions import Ancestor, File

if TYPE_CHECKING:
    from interlock import Plane


@attrs.frozen
class Footprint:
    """Changes to different files conflict only if one's `removed` or `resigned` meets the other's
    `references`, or they share a `unique`. Names are unqualified, so meeting is a reason to check, no more.
    """

    removed: frozenset[str] = frozenset()
    resigned: frozenset[str] = frozenset()
    references: frozenset[str] = frozenset()
    unique: frozenset[str] = frozenset()


def footprint(plane: "Plane", path: str, old: bytes | None, new: bytes | None) -> Footprint:
    """What a change to one file takes away, re-signs, newly uses, and needs to have to itself."""
    ancestor = Ancestor(plane, None)
    before, after = (None if content is None else ancestor.file(path, content) for content in (old, new))
    unique = migration_keys(path, new).keys() - migration_keys(path, old).keys()
    unique |= shared_identities(after).keys() - shared_identities(before).keys()
    if not any(file and file.rules.family for file in (before, after)):
        return Footprint(unique=frozenset(unique))
    removed = set(removed_names(before, after)) if before else set()
    if before:
        removed |= before.bindings.keys() - (after.bindings.keys() if after else ())
    if before and not after:
        removed |= set(_module_words("/".join(path.rpartition(".")[0].split("/")[-2:])))
    resigned = resigned_names(before, after) if before and after else ()
    references = _added_references(before, after) if after else ()
    return Footprint(frozenset(removed), frozenset(resigned), frozenset(references), frozenset(unique))


def removed_names(old: File, new: File | None) -> Iterator[str]:
    """Definitions and imported names that are gone."""
    yield from (d.name for d in old.outline.definitions if not (new and new.at(d.qualified)))
    kept = {(item.scope, item.alias) for item in new.outline.imports} if new else set()
    yield from (i.alias for i in old.outline.imports if i.alias and (i.scope, i.alias) not in kept)


def resigned_names(old: File, new: File) -> Iterator[str]:
    for qualified, name in {d.qualified: d.name for d in old.outline.definitions}.items():
        before, after = ([d.parameters for d in file.at(qualified)] for file in (old, new))
        if after and before != after:
            yield name
            owner = qualified.rpartition(".")[0]
            if name in old.rules.constructors:
                yield from (d.name for d in old.at(owner) if d.kind in TYPES)


def use_key(reference: Reference) -> tuple[str, str, str | None]:
    """What a use keeps when its line or the function around it moves."""
    return reference.name, reference.receiver, reference.call.text if reference.call else None


def _added_references(old: File | None, new: File) -> Iterator[str]:
    def uses(file: File | None) -> Counter[tuple[str, str, str | None]]:
        return Counter(use_key(r) for r in (file.usage.references if file else ()) if not r.local)

    names = {key[0] for key in uses(new) - uses(old)}
    yield from names
    had = {(item.module, item.name) for item in old.outline.imports} if old else set()
    for item in new.outline.imports:
        if (item.module, item.name) not in had:
            # A module such as `..` is one of the folders above.
            yield from _module_words(item.module) or _module_words(posixpath.dirname(new.path))
            yield from _module_words(item.name)
        elif item.alias in names and item.name:
            yield item.name


def _module_words(text: str) -> list[str]:
    return re.findall(r"[\w$-]+", text)

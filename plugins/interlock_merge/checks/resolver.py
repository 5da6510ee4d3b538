"""What a name means in one version of a project, as far as syntax can tell."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Literal

import attrs

from interlock.syntax import SELF, SUPER, UNKNOWN, Definition, Import, Reference
from interlock_merge.checks.modules import Modules
from interlock_merge.checks.versions import File, Version, word_of

MAX_FILES = 60  # a name that more files mention is looked for only in changed files and those named after it
MAX_STEPS = 12  # through re-exports and base classes
TYPES = frozenset({"class", "struct", "interface", "enum", "trait", "type"})


@attrs.frozen
class Target:
    """A definition; without one, the module that `file` is, or the package in `folder`."""

    file: File
    definition: Definition | None = None
    folder: str | None = None


@attrs.frozen
class Meaning:
    state: Literal["found", "missing", "unsure"]
    targets: tuple[Target, ...] = ()  # none for a variable, or something from outside the project

    @property
    def found(self) -> bool:
        return self.state == "found"


# OPAQUE is a name that exists, with no definition for us to read.
OPAQUE, MISSING, UNSURE = Meaning("found"), Meaning("missing"), Meaning("unsure")


def _found(targets: Iterable[Target]) -> Meaning:
    unique = tuple(dict.fromkeys(targets))
    return Meaning("found", unique) if unique else MISSING


def _first(meanings: Iterable[Meaning]) -> Meaning:
    """The first that is found. A name is missing only if every place is sure of it."""
    result = MISSING
    for meaning in meanings:
        if meaning.found:
            return meaning
        if meaning.state == "unsure":
            result = meaning
    return result


def _outward(scope: str) -> Iterator[str]:
    while scope:
        yield scope
        scope = scope.rpartition(".")[0]


def _is_within(qualified: str, tail: str) -> bool:
    return qualified == tail or qualified.endswith("." + tail)


class Resolver:
    def __init__(self, version: Version, changed: Iterable[str]) -> None:
        self.version = version
        self._changed = frozenset(changed)
        self._modules = Modules(version, self._changed)
        self._named: dict[tuple[str, str, str | None], list[Target]] = {}
        self._tops: dict[tuple[File, str], Meaning] = {}

    def reference(self, file: File, reference: Reference) -> Meaning:
        if reference.local:
            return OPAQUE
        if not reference.receiver:
            return self._bare(file, reference.scope, reference.name, 0)
        if reference.receiver == UNKNOWN:
            return UNSURE
        if reference.receiver == SELF:
            owner = self._enclosing_type(file, reference.scope)
            return self._member(file, owner, reference.name, 0) if owner else UNSURE
        if reference.receiver == SUPER and not file.rules.relative_to_module:
            types = [Target(file, d) for d in file.at(self._enclosing_type(file, reference.scope) or "")]
            inherited = _first(self._inherited(types, reference.name, 0))
            return inherited if inherited.found else UNSURE  # every class has a root that we cannot see
        owner_meaning = self._dotted(file, reference.scope, reference.receiver, 0)
        return self._inside(owner_meaning, reference.name, 0)

    def imported(self, file: File, item: Import, steps: int = 0) -> Meaning:
        name = "" if item.name in ("*", "default") else item.name
        if file.rules.reach == "package":
            return self._by_full_name(file, f"{item.module}.{name}") if name else UNSURE
        module = self._module(file, item.module, item.scope)
        if not name:
            return OPAQUE if module.found and item.name == "default" else module
        inside = self._inside(module, name, steps + 1) if module.found else MISSING
        if inside.found or not file.rules.index_files or file.rules.separator == "/":
            return inside
        # A package needs no file of its own for its submodules to be imported.
        separator = "" if item.module.endswith(file.rules.separator) else file.rules.separator
        return _first([inside, self._module(file, item.module + separator + name, "")])

    def named(self, file: File, name: str, folder: str | None = None) -> list[Target]:
        """Every definition of a name in `file`'s family of languages."""
        key = (file.rules.family, name, folder)
        if key not in self._named:
            paths = self.version.mentioning(name, file.rules.family)
            paths = [path for path in paths if folder in (None, posixpath.dirname(path))]
            # Only unchanged files count, so that all versions agree on where to look.
            if sum(path not in self._changed for path in paths) > MAX_FILES:
                paths = [p for p in paths if p in self._changed or PurePosixPath(p).stem == name]
            files = filter(None, map(self.version.file, sorted(paths)))
            self._named[key] = [Target(each, definition) for each in files for definition in each.named(name)]
        return self._named[key]

    def constructors(self, target: Target) -> tuple[Target, ...]:
        assert target.definition
        owner = target.definition.qualified
        names = target.file.rules.constructors or (target.definition.name,)
        return _first(self._member(target.file, owner, name, 0) for name in names).targets

    def _bare(self, file: File, scope: str, name: str, steps: int) -> Meaning:
        def places() -> Iterator[Meaning]:
            for outer in _outward(scope):
                definitions = file.at(outer)
                is_type = not definitions or any(d.kind in TYPES for d in definitions)
                if is_type and file.rules.implicit_self:
                    yield self._member(file, outer, name, steps + 1)
                elif not is_type or outer == scope:
                    yield _found(Target(file, d) for d in file.at(f"{outer}.{name}"))
                yield self._through_imports(file, outer, name, steps)
            yield self._top(file, name, steps)

        return _first(places())

    def _top(self, file: File, name: str, steps: int) -> Meaning:
        """A name at the top level of a file, which is also what an importer sees."""
        if (file, name) not in self._tops:
            self._tops[file, name] = MISSING  # modules may import one another in a cycle
            self._tops[file, name] = (
                UNSURE if steps > MAX_STEPS else _first(self._top_places(file, name, steps))
            )
        return self._tops[file, name]

    def _top_places(self, file: File, name: str, steps: int) -> Iterator[Meaning]:
        here = [Target(file, d) for d in file.at(name)]
        imported = any(item.alias == name and not item.scope for item in file.outline.imports)
        # With a reach of the whole project, a declaration elsewhere may say more.
        if here and not imported and file.rules.reach != "project":
            yield _found(here)
        yield self._through_imports(file, "", name, steps)
        yield _found(here + [t for t in self._in_reach(file, name) if _qualified(t) == name])
        if word_of(name) in file.words and any(not r.receiver for r in file.bindings.get(name, ())):
            yield OPAQUE
        if any(map(file.at, file.rules.catch_alls)):
            yield UNSURE

    def _in_reach(self, file: File, name: str) -> list[Target]:
        """The definitions of a name that `file` sees with no import."""
        reach = file.rules.reach
        if reach == "file":
            return []
        targets = self.named(file, name, posixpath.dirname(file.path) if reach == "folder" else None)
        return [t for t in targets if reach == "project" or t.file.outline.package == file.outline.package]

    def _through_imports(self, file: File, scope: str, name: str, steps: int) -> Meaning:
        imports = [item for item in file.outline.imports if item.scope == scope]
        if bound := [item for item in imports if item.alias == name]:
            # Whether the import itself still works is judged where it is written.
            whole = not bound[0].name and bound[0].module.startswith(f"{name}{file.rules.separator}")
            item = attrs.evolve(bound[0], module=name) if whole and file.rules.rooted else bound[0]
            meaning = self.imported(file, item, steps + 1) if len(bound) == 1 or whole else OPAQUE
            return meaning if meaning.found else OPAQUE
        return _first(self._by_wildcard(file, item, name, steps) for item in imports if item.name == "*")

    def _by_wildcard(self, file: File, item: Import, name: str, steps: int) -> Meaning:
        if file.rules.reach == "package":
            return _first([self._by_full_name(file, f"{item.module}.{name}"), UNSURE])
        module = self._module(file, item.module, item.scope)
        return self._inside(module, name, steps + 1) if module.found else UNSURE

    def _by_full_name(self, file: File, full: str) -> Meaning:
        targets = self.named(file, full.rpartition(".")[2])
        full = full.lstrip(".")
        return _found(t for t in targets if f"{t.file.outline.package}.{_qualified(t)}".lstrip(".") == full)

    def _module(self, file: File, module: str, scope: str) -> Meaning:
        if file.rules.reach == "folder":
            folder = self._modules.folder(file, module)
            return MISSING if folder is None else _found([Target(file, folder=folder)])
        first, _, rest = module.partition(file.rules.separator)
        in_module = any(d.kind == "module" for outer in _outward(scope) for d in file.at(outer))
        if in_module and file.rules.relative_to_module and file.rules.relative.get(first):
            if not rest:  # the parent of a module written in line is the file
                return _found([Target(file)])
            module = rest
        found = self._modules.file(file, module)
        return _found([Target(found)] if found else [])

    def _dotted(self, file: File, scope: str, path: str, steps: int) -> Meaning:
        first, *rest = path.split(".")
        if rest and file.rules.reach == "package" and (whole := self._by_full_name(file, path)).found:
            return whole
        meaning = self._bare(file, scope, first, steps + 1)
        if not meaning.found and file.rules.relative_to_module:
            meaning = self._module(file, first, scope)
        for name in rest:
            meaning = self._inside(meaning, name, steps + 1)
        return meaning

    def _inside(self, owner_meaning: Meaning, name: str, steps: int) -> Meaning:
        if not owner_meaning.targets:
            return OPAQUE if owner_meaning.found else UNSURE
        return _first(self._inside_one(target, name, steps) for target in owner_meaning.targets)

    def _inside_one(self, target: Target, name: str, steps: int) -> Meaning:
        file, definition = target.file, target.definition
        if target.folder is not None:
            return _found(t for t in self.named(file, name, target.folder) if _qualified(t) == name)
        if definition is None:
            return _first(self._in_module(file, name, steps))
        if definition.kind == "module" and file.rules.relative_to_module:
            if child := self._modules.file(file, definition.name):
                return self._inside_one(Target(child), name, steps + 1)
            return _first(
                [_found(Target(file, d) for d in file.at(f"{definition.qualified}.{name}")), UNSURE]
            )
        if definition.kind in TYPES or definition.kind == "module":
            return self._member(file, definition.qualified, name, steps + 1)
        return UNSURE

    def _in_module(self, file: File, name: str, steps: int) -> Iterator[Meaning]:
        yield self._top(file, name, steps + 1)
        folder, own_name = posixpath.split(file.path)
        if own_name in file.rules.index_files and file.rules.separator != "/":
            paths = [name + suffix for suffix in file.rules.suffixes] + [f"{name}/{own_name}"]
            children = (self.version.file(posixpath.join(folder, path)) for path in paths)
            yield _found(Target(child) for child in children if child)

    def _enclosing_type(self, file: File, scope: str) -> str | None:
        # A scope with no definition here is a type defined elsewhere, as for a Rust `impl`.
        kinds = TYPES | {"module"} if file.rules.implicit_self else TYPES
        return next((o for o in _outward(scope) if all(d.kind in kinds for d in file.at(o))), None)

    def _member(self, file: File, owner: str, name: str, steps: int) -> Meaning:
        if steps > MAX_STEPS:
            return UNSURE
        short = owner.rpartition(".")[2]
        own = [Target(file, d) for d in file.at(f"{owner}.{name}")]
        types = [Target(file, d) for d in file.at(owner)]
        elsewhere: list[Target] = []
        if file.rules.open_classes:
            folder = posixpath.dirname(file.path) if file.rules.reach == "folder" else None
            elsewhere = self.named(file, name, folder)
            if not own or file.rules.reach != "file":
                own += [t for t in elsewhere if _is_within(_qualified(t), f"{short}.{name}")]
            if not own and (not types or file.rules.reach == "project"):
                types += self.named(file, short, folder)
        if own and not file.rules.implicit_self:
            return _found(own)
        inherited = _first(self._inherited(types, name, steps))
        if own or inherited.found:  # a base class may have further overloads
            return _found(own + list(inherited.targets)) if own else inherited
        if any(
            r.receiver in (SELF, short) and owner in _outward(r.scope) for r in file.bindings.get(name, ())
        ):
            return OPAQUE
        catches_all = any(file.at(f"{owner}.{each}") for each in file.rules.catch_alls)
        # With open classes, a trait or a mix-in may supply it unseen.
        return UNSURE if not types or catches_all or elsewhere else inherited

    def _inherited(self, types: list[Target], name: str, steps: int) -> Iterator[Meaning]:
        for target in types:
            assert target.definition
            outer = target.definition.qualified.rpartition(".")[0]
            for base in target.definition.bases:
                owner_meaning = self._dotted(target.file, outer, base, steps + 3)
                yield self._inside(owner_meaning, name, steps + 1) if owner_meaning.targets else UNSURE


def _qualified(target: Target) -> str:
    return target.definition.qualified if target.definition else ""

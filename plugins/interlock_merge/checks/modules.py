"""From an import to the file or folder that it names, by the language's `NameRules`."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from interlock.syntax import NameRules
from interlock_merge.checks.versions import File, Version


def folders_above(path: str) -> Iterator[str]:
    """Innermost first, ending with the top, which is ""."""
    while path:
        path = posixpath.dirname(path)
        yield path


def _join(*parts: str) -> str:
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


class Modules:
    def __init__(self, version: Version, changed: Iterable[str]) -> None:
        self._version = version
        # A module that is not relative is looked for above the importer and above whatever changed.
        self._roots: dict[str, dict[str, None]] = {}
        for path in sorted(changed):
            parts = path.split("/")
            for depth, part in enumerate(parts):
                self._roots.setdefault(part.partition(".")[0], {})["/".join(parts[:depth])] = None

    def file(self, importer: File, module: str) -> File | None:
        rules = importer.rules
        for stem in self._stems(importer, module):
            if stem.startswith(("../", "/")):
                continue
            bare, written = posixpath.splitext(stem)
            stems = [stem, bare] if written and written in rules.suffixes else [stem]  # `x.js` may be `x.ts`
            paths = [stem] if written else []
            paths += [each + suffix for each in stems for suffix in rules.suffixes]
            paths += [_join(stem, index) for index in rules.index_files]
            for path in paths:
                if file := self._version.file(path):
                    return file
        return None

    def folder(self, importer: File, module: str) -> str | None:
        """Where a package would be, for a language whose unit is the folder."""
        return next(self._stems(importer, module), None)

    def _stems(self, importer: File, module: str) -> Iterator[str]:
        rules = importer.rules
        if (inside := self._under_manifest(importer, module)) is not None:
            yield inside
            return
        if relative := _relative(rules, module):
            up, rest = relative
            yield _join(_import_folder(importer), *[".."] * up, rest.replace(rules.separator, "/"))
            if rest != module:
                return
        for prefix in rules.rooted:
            if module.startswith(prefix):
                rest = module.removeprefix(prefix).replace(rules.separator, "/")
                above = self._roots.get(rest.partition("/")[0].partition(".")[0], ())
                for root in dict.fromkeys([*folders_above(importer.path), *above]):
                    # Inside a package, `import json` does not mean the `json.py` next door.
                    if prefix or not self._has_any(root, rules.index_files):
                        yield _join(root, rest)

    def _has_any(self, folder: str, names: Iterable[str]) -> bool:
        return any(self._version.read(_join(folder, name)) is not None for name in names)

    def _under_manifest(self, importer: File, module: str) -> str | None:
        rules = importer.rules
        first, *rest = module.split(rules.separator)
        for folder in folders_above(importer.path) if rules.manifest else ():
            if first == rules.manifest_alias and self._has_any(folder, rules.root_files):
                return _join(folder, *rest)
            if content := self._version.read(_join(folder, rules.manifest)):
                declared = re.search(rules.manifest_name, content.decode(errors="replace"))
                names = [declared[1], declared[1].replace("-", "_")] if declared else []
                for name in names:
                    if module == name or module.startswith(name + rules.separator):
                        parts = module.removeprefix(name).split(rules.separator)
                        return _join(folder, rules.source_folder, *parts)
                return None
        return None


def _import_folder(importer: File) -> str:
    """The folder that relative imports start from."""
    folder, name = posixpath.split(importer.path)
    if importer.rules.relative_to_module and name not in importer.rules.index_files:
        return posixpath.splitext(importer.path)[0]
    return folder


def _relative(rules: NameRules, module: str) -> tuple[int, str] | None:
    """How many folders up a relative module starts, and the rest of its name."""
    for prefix in sorted(rules.relative, key=len, reverse=True):
        rest = module.removeprefix(prefix)
        if module.startswith(prefix) and not (prefix.isalpha() and re.match(r"\w", rest)):
            up, rest = rules.relative[prefix], rest.removeprefix(rules.separator) if prefix else rest
            while up and prefix.isalpha() and rest.partition(rules.separator)[0] == prefix:
                up, rest = up + 1, rest.partition(rules.separator)[2]
            return up, rest
    return None

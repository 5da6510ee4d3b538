"""Recipes: the files, and parts of files, that say how the tests run."""

import codecs
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, MutableMapping
from typing import Any

import attrs

from interlock_git.repo import Repo
from interlock_git.trees import entries


@attrs.frozen
class Recipe:
    name: str  # a pattern for the file's name
    keys: tuple[str, ...] = ()  # the parts that concern tests, if the rest is the project's own
    lines: str = ""  # for a file that we cannot take apart: a pattern for the lines that concern tests
    read_by: str = ""  # a pattern for the commands that run the scripts that it names


RECIPES = (
    Recipe(r"(GNU)?[Mm]akefile|.*\.mk", read_by=r"g?make"),
    Recipe(r"\.?[Jj]ustfile", read_by="just"),
    Recipe(r"Taskfile\.ya?ml", read_by="task"),
    Recipe(r"Rakefile", read_by="rake"),
    Recipe(r"tox\.(ini|toml)", read_by="tox"),
    Recipe(r"noxfile\.py", read_by="nox"),
    Recipe(r"conftest\.py|sitecustomize\.py|\.?pytest\.(ini|toml)|\.coveragerc"),
    Recipe(r"(jest|vitest|playwright|cypress|karma|ava)\.(config|conf|setup|workspace)\..*|setupTests\..*"),
    Recipe(r"\.mocharc.*|\.nycrc.*|\.c8rc.*|\.rspec|phpunit\.xml.*|nextest\.toml|.*\.runsettings"),
    Recipe(r"package\.json", ("scripts", "jest", "mocha", "ava", "c8", "nyc"), read_by=r"p?npm|yarn|bun"),
    Recipe(
        r"pyproject\.toml",
        ("tool.pytest", "tool.tox", "tool.coverage", "tool.poe", "tool.pdm.scripts", "tool.hatch.envs"),
    ),
    Recipe(r"setup\.cfg", ("tool:pytest", "tox:tox", "testenv", "coverage:report", "coverage:run")),
    Recipe(
        r"Cargo\.toml",
        ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "workspace.default-members"),
    ),
    Recipe(r"\.npmrc", lines=r"script-shell|if-present|node-options"),
    Recipe(r"vite\.config\..*", lines=r"(?i)test|include|exclude"),
    Recipe(r"CMakeLists\.txt", lines=r"(?i)add_test|enable_testing|tests_properties"),
    Recipe(
        r"pom\.xml|build\.gradle(\.kts)?|maven\.config",
        lines=r"(?i)skip|<(ex|in)clude>|exclude(Tests|Tags| ['\"])|failure|enabled|onlyIf",
    ),
)
_WORD = re.compile(r"[\w./@+-]+")
_INTERPRETER = r"(?:(?:ba|da|z)?sh|python[\d.]*|node|tsx|ruby|perl|php|lua|bun|uv run|pytest|mocha)"
_RUNS = re.compile(
    rf"(?:^|[;&|(]|\b{_INTERPRETER}(?:\s+-[a-ln-zA-Z]+)*\s)\s*(?:\w+=\S*\s+)*['\"]?(?=([\w./-]+))"
)
_CHECKS = re.compile(r"(?i)(^|[/_.-])(run)?(tests?|checks?|verify|lint|ci)([/_.-]|$)|^(scripts?|tools)/")


def recipe_for(path: str) -> Recipe | None:
    name = posixpath.basename(path)
    return next((each for each in RECIPES if re.fullmatch(each.name, name)), None)


def scripts_of(repo: Repo, commit: str, commands: Collection[str], changed: Collection[str]) -> set[str]:
    """The paths in `changed` that the commands run as scripts, directly or through a recipe or a script.

    A recipe names the project's own code too, so beyond the commands only a name like `ci.sh` counts.
    """
    direct = {posixpath.normpath(word) for command in commands for word in _RUNS.findall(command)}
    wanted = {path for path in changed if _CHECKS.search(path) or _is_named(path, direct)}
    if not wanted:
        return set()
    files = [path for path in entries(repo, commit) if "node_modules/" not in path]
    recipes = {path: each.read_by for path in files if (each := recipe_for(path)) and each.read_by}
    scripts = [path for path in files if _CHECKS.search(path)]
    found = {path for path in files if _is_named(path, direct)}
    texts, read = list(commands), set[str]()
    while texts:
        words = {posixpath.normpath(word) for word in _WORD.findall(texts.pop())}
        modules = {f"{word.replace('.', '/')}.py" for word in words}  # as in `python -m tools.check`
        found.update(path for path in scripts if _is_named(path, words) or path in modules)
        found.update(path for path, by in recipes.items() if any(re.fullmatch(by, word) for word in words))
        texts += [(repo.read(commit, path) or b"").decode(errors="replace") for path in found - read]
        read |= found
    return found & wanted


def _is_named(path: str, words: Collection[str]) -> bool:
    """A word may leave out folders, as after `cd`."""
    parts = path.split("/")
    return any(
        "/".join(parts[at:]) in words for at in range(len(parts) - ("." not in parts[-1] and len(parts) > 1))
    )


def with_recipe(path: str, *, project: bytes | None, recipe: bytes | None) -> bytes | None:
    """One version of a file, with another's say on how the tests run. None is a missing file."""
    known = recipe_for(path)
    if known and known.lines:
        differing = set((project or b"").splitlines()) ^ set((recipe or b"").splitlines())
        concerned = any(re.search(known.lines.encode(), line) for line in differing)
        return recipe if concerned else project
    if not (known and known.keys) or project is None:
        return recipe
    try:
        return _with_keys(path, known.keys, project, recipe)
    except (ValueError, TypeError, AttributeError):  # it does not parse, or has another shape
        return recipe


def _with_keys(path: str, keys: tuple[str, ...], project: bytes, recipe: bytes | None) -> bytes:
    load, dump = _FORMATS[posixpath.splitext(path)[1]]
    ours = load(project.removeprefix(codecs.BOM_UTF8).decode())
    theirs = load(recipe.removeprefix(codecs.BOM_UTF8).decode()) if recipe else {}
    differing = [key for key in keys if _value(ours, key) != _value(theirs, key)]
    for key in differing:
        *tables, name = key.split(".")
        table = ours
        for each in tables:
            table = table.setdefault(each, {})
        table.pop(name, None)
        if (value := _value(theirs, key)) is not None:
            table[name] = value
    return dump(ours).encode() if differing else project


def _value(table: Any, key: str) -> Any:
    for name in key.split("."):
        table = None if table is None else table.get(name)
    return table


def _sections(text: str) -> dict[str, str]:
    """Each section of an INI file, as it is written."""
    sections = re.split(r"(?m)^(?=\[)", text)
    return {each.partition("]")[0].removeprefix("["): each.rstrip() + "\n" for each in sections}


def _as_toml(data: MutableMapping[str, Any]) -> str:
    import tomlkit  # slow to load, and most landings need none

    return tomlkit.dumps(data)


_FORMATS: dict[str, tuple[Callable[[str], MutableMapping[str, Any]], Callable[[Any], str]]] = {
    ".json": (json.loads, lambda data: json.dumps(data, indent=2) + "\n"),
    ".toml": (tomllib.loads, _as_toml),
    ".cfg": (_sections, lambda sections: "\n".join(sections.values())),
}

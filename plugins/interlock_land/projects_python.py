"""Where a Python project lists what its tests need: extras, dependency groups or requirements files."""

import configparser
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

_REQUIREMENTS = re.compile(r"(requirements/[^/]*|(tests?/)?[^/]*requirements[^/]*)\.txt", re.IGNORECASE)
_RUNTIME = ("requirements.txt", "requirements/base.txt")
_FOR_TESTS = re.compile(r"(?<![a-z])test(s|ing)?(?![a-z])", re.IGNORECASE)
_FOR_DEVELOPERS = re.compile(r"(?<![a-z])dev(el|elop|elopment)?(?![a-z])", re.IGNORECASE)
_SETUP_PY_EXTRA = re.compile(r"""["']?\b(test(?:s|ing)?|dev)["']?\]?\s*[:=]\s*(\[[^]]*|\w+)""")


def _table(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _declared(paths: Iterable[str], read: Callable[[str], str]) -> dict[tuple[str, str], str]:
    """The text of each list of dependencies, by its sort and name. A file that does not parse has none."""
    project, config = {}, configparser.RawConfigParser(strict=False)
    with suppress(ValueError, RecursionError):
        project = tomllib.loads(read("pyproject.toml"))
    with suppress(configparser.Error):
        config.read_string(read("setup.cfg"))
    tables = [
        ("groups", _table(project, "dependency-groups")),
        ("groups", _table(project, "tool", "poetry", "group")),
        ("extras", _table(project, "project", "optional-dependencies")),
        ("extras", _table(project, "tool", "poetry", "extras")),
        ("extras", dict(config["options.extras_require"]) if "options.extras_require" in config else {}),
        ("extras", dict(_SETUP_PY_EXTRA.findall(read("setup.py").partition("extras_require")[2]))),
        ("requirements", {path: read(path) for path in sorted(paths) if _REQUIREMENTS.fullmatch(path)}),
    ]
    found = {(sort, name): str(listed) for sort, table in tables for name, listed in table.items()}
    return {key: text for key, text in found.items() if key[1].isprintable()}  # a name goes in a command


def needed_for_tests(
    paths: Iterable[str], read: Callable[[str], str], sorts: Iterable[str]
) -> dict[str, list[str]]:
    """The names to install, for each of the `sorts`: "extras", "groups" and "requirements".

    Of `test`, `test-gpu` and `dev`, only `test` is taken, as the others may be large or conflict with it.
    """
    needed: dict[str, list[str]] = {sort: [] for sort in sorts}
    declared = {key: text for key, text in _declared(paths, read).items() if key[0] in needed}
    with_pytest = [key for key, text in declared.items() if "pytest" in text.lower()]
    for_tests = [key for key in declared if _FOR_TESTS.search(key[1])]
    for_developers = [key for key in declared if _FOR_DEVELOPERS.search(key[1])]
    best = (
        [key for key in for_tests if key in with_pytest]
        or [key for key in for_developers if key in with_pytest]
        or for_tests
        or with_pytest
        or for_developers
    )
    chosen = [("requirements", name) for name in _RUNTIME if ("requirements", name) in declared]
    chosen += sorted(best, key=lambda key: len(key[1]))[:1]
    chosen += [key for key in for_tests if _FOR_TESTS.fullmatch(key[1])]
    for sort, name in dict.fromkeys(chosen):
        needed[sort].append(name)
    return needed

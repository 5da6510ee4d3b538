"""What is known of each test runner: `runners.toml`, and what plugins add."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import attrs

from interlock import Plane
from interlock.codec import load
from interlock.errors import PluginError

# Every other field holds regular expressions.
_PLAIN = ("name", "filter_join", "load_only", "settings")
_TEMPLATES = {
    "path": ("group", "file"),
    "select": ("path", "folder", "stem"),
    "filter": ("filter",),
    "filter_each": ("word", "pattern"),
    "filter_both": ("theirs", "ours"),
}
_WITH_A_GROUP = ("place", "filter_word")


@attrs.frozen
class TestRunner:
    """docs/runners.md explains each field."""

    name: str
    # Reading its output
    failures: tuple[str, ...] = ()
    fallback: tuple[str, ...] = ()
    heading: str = ""
    footing: str = ""
    details: tuple[str, ...] = ()
    rename: dict[str, str] = attrs.Factory(dict)
    place: str = ""
    path: str = "{file}"
    defines: str = ""
    message: tuple[str, ...] = ()
    noise: str = ""
    ran_none: str = ""
    ran_some: str = ""
    # Narrowing its command
    command: str = ""
    files: str = ""
    sources: str = ""
    select: str = "{path}"
    everything: str = ""
    options: str = ""
    by_name: str = ""
    filter: str = ""
    filter_word: str = ""
    filter_each: str = "{word}"
    filter_join: str = ""
    filter_option: str = ""
    filter_both: str = ""
    load_only: str = ""
    settings: tuple[str, ...] = ()
    settings_part: str = ".+"
    additions: dict[str, str] = attrs.Factory(dict)


@cache
def built_in() -> tuple[TestRunner, ...]:
    tables = tomllib.loads(Path(__file__).with_name("runners.toml").read_text(encoding="utf-8"))
    shared = tables.pop("shared")
    return tuple(
        load({"name": name, **shared.get(table.pop("like", ""), {}), **table}, TestRunner)
        for name, table in tables.items()
    )


def known_runners(plane: Plane) -> tuple[TestRunner, ...]:
    """Those of plugins come first, and replace ours of the same name."""
    added = [_checked(table) for tables in plane.host.hook.interlock_test_runners() for table in tables]
    return (*added, *(ours for ours in built_in() if ours.name not in {each.name for each in added}))


def _checked(table: object) -> TestRunner:
    runner = load(table, TestRunner, source="a plugin's test runner")
    for field, value in attrs.asdict(runner).items():
        for text in filter(None, [value] if isinstance(value, str) else value):
            if problem := _problem(field, text):
                message = f"`{field}` of the test runner {runner.name!r} {problem}"
                raise PluginError(message, hint="Mend the plugin that adds it, or disable it.")
    return runner


def _problem(field: str, text: str) -> str:
    try:
        if field in _TEMPLATES:
            text.format_map(dict.fromkeys(_TEMPLATES[field], ""))
        elif field not in _PLAIN and not re.compile(text).groups and field in _WITH_A_GROUP:
            return "needs a group in brackets"
    except re.error as error:
        return f"is not a regular expression: {error}"
    except (LookupError, ValueError, AttributeError):
        return f"may have only these in braces: {', '.join(_TEMPLATES[field])}"
    return ""


def find(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """A pattern that was left out matches nothing."""
    return re.finditer(pattern, text, re.MULTILINE) if pattern else iter(())


def search(pattern: str, text: str) -> re.Match[str] | None:
    return next(find(pattern, text), None)

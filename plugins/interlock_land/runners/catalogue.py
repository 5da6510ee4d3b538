"""What is known of each test runner: `runners.toml`, and what plugins add."""

import re
import tomllib
from functools import cache
from pathlib import Path

import attrs

from interlock import Plane
from interlock.codec import load


@attrs.frozen
class Addition:
    when: str
    add: str


@attrs.frozen
class TestRunner:
    """All text is a regular expression unless docs/runners.md, which explains each field, says otherwise."""

    name: str
    # Reading its output
    failures: tuple[str, ...] = ()
    heading: str = ""
    footing: str = ""
    details: str = ""
    rename: tuple[tuple[str, str], ...] = ()
    path: str = "{file}"
    title: str = "{file}::{test}"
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
    filter: str = ""
    filter_word: str = ""
    filter_each: str = "{word}"
    filter_join: str = "|"
    filter_option: str = ""
    filter_both: str = ""
    settings: tuple[str, ...] = ()
    additions: tuple[Addition, ...] = ()


@cache
def built_in() -> tuple[TestRunner, ...]:
    tables = tomllib.loads(Path(__file__).with_name("runners.toml").read_text(encoding="utf-8"))
    return tuple(load({"name": name, **table}, TestRunner) for name, table in tables.items())


def known_runners(plane: Plane) -> tuple[TestRunner, ...]:
    return built_in()


def matches(pattern: str, text: str) -> list[re.Match[str]]:
    """A pattern that was left out matches nothing."""
    return list(re.finditer(pattern, text, re.MULTILINE)) if pattern else []

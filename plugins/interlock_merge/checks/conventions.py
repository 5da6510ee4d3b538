"""What tools call their lockfiles and migrations, from `conventions.toml`."""

import tomllib
from functools import cache
from pathlib import Path

import attrs

from interlock.codec import load


@attrs.frozen
class MigrationRule:
    path: str
    content: str = ""
    parents: str = ""
    numbers: str = ""
    exempt: str = ""


@attrs.frozen
class Conventions:
    lockfiles: dict[str, str]
    migrations: tuple[MigrationRule, ...]


@cache
def conventions() -> Conventions:
    return load(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")), Conventions)

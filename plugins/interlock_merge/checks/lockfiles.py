"""A lockfile that both sides changed is regenerated or refused: a clean merge of it may still be wrong."""

import json
import posixpath
import shlex
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

import attrs

from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.conventions import conventions

if TYPE_CHECKING:
    from interlock import Plane


@attrs.frozen
class MergeSettings:
    """The `[merge]` table of `.interlock.toml`."""

    lockfiles: dict[str, str] = attrs.field(factory=dict)  # a file name, path or glob -> its command


def lockfile_command(plane: "Plane", path: str) -> str | None:
    """The command that the settings give to regenerate this file, to be run in its folder."""
    commands = plane.settings.section("merge", MergeSettings).lockfiles
    for subject in (path, posixpath.basename(path)):
        for pattern, command in commands.items():
            if command.strip() and fnmatchcase(subject, pattern.removeprefix("./")):
                return command
    return None


def from_root(path: str, command: str) -> str:
    """A lockfile's command, as a shell in the root of the checkout would run it."""
    return f"cd {shlex.quote(f'./{posixpath.dirname(path)}')} || exit\n{command}"


def unregenerated(plane: "Plane", path: str, names: tuple[str, str]) -> Conflict | None:
    """The refusal for a file that the sides changed differently, if it is a lockfile with no command."""
    name = posixpath.basename(path)
    usual = conventions().lockfiles.get(name)
    if usual is None or lockfile_command(plane, path):
        return None
    message = (
        f"{names[0]} and {names[1]} both changed the lockfile {path}. To have it regenerated, put"
        f" `{json.dumps(name)} = {json.dumps(usual)}` under [merge.lockfiles] in .interlock.toml"
    )
    return Conflict("lockfile", path, 0, "", message)

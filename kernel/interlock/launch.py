"""What the executables share: their common flags, and finding their transport among the plugins."""

import atexit
import gc
import os
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, NoReturn

from interlock.errors import InterlockError, as_interlock_error
from interlock.plane import Plane
from interlock.settings import Assembly, assemble

PLANE_FLAGS: dict[str, tuple[Any, str]] = {
    "db": (str | None, "The store: a path or URL. Defaults to INTERLOCK_DB, then the shared store."),
    "plugin": (list[str] | None, "Enable a plugin by name, or disable one with no:NAME. Repeatable."),
    "lexicon": (Path | None, "Resolve names through this lexicon."),
    "semantic": (bool, "Fail unless the lexicon loads."),
    "exploratory": (bool, "Admit intents that are not pinned to a commit."),
}


def open_plane(flags: Mapping[str, Any], assembly: Assembly | None = None) -> Plane:
    return Plane(
        flags["db"],
        plugins=flags["plugin"] or (),
        lexicon=flags["lexicon"],
        semantic=flags["semantic"],
        governance="exploratory" if flags["exploratory"] else "governed",
        assembly=assembly,
    )


_SPELLINGS = ("--plug", "--plugi", "--plugin")


def plugin_flags(argv: Sequence[str]) -> list[str]:
    """The values of `--plugin`, which are needed before any parser can be built."""
    words = [part for word in takewhile("--".__ne__, argv) for part in _split(word)]
    return [word for before, word in pairwise(words) if before in _SPELLINGS]


def _split(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def run(transport: str) -> NoReturn:
    argv = sys.argv[1:]
    try:
        assembly = assemble(Path.cwd(), plugin_flags(argv))
        serve = assembly.host.hook.interlock_transport(name=transport, assembly=assembly)
        sys.exit(assembly.host.require(serve, f"the {transport} transport")(argv))
    except (InterlockError, OSError) as error:
        known = as_interlock_error(error)
        sys.exit(f"error: {known.message}\nhint: {known.hint}")


def _leave(status: list[object]) -> None:
    """The last exit handler. Taking the interpreter apart would be slower than most commands' work."""
    if status and isinstance(status[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status[0])


def cli() -> NoReturn:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    status: list[object] = []
    atexit.register(_leave, status)
    try:
        run("cli")
    except SystemExit as leaving:
        status.append(leaving.code)
        raise


def mcp() -> NoReturn:
    run("mcp")

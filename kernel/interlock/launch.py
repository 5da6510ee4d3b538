"""The executables: each finds its transport among the plugins and hands over to it."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NoReturn

from interlock.errors import InterlockError, as_interlock_error

_SPELLINGS = ("--plug", "--plugi", "--plugin")


def plugin_flags(argv: Sequence[str]) -> list[str]:
    """The values of `--plugin`, which are needed before any parser can be built."""
    words = [part for word in takewhile("--".__ne__, argv) for part in _split(word)]
    return [word for before, word in pairwise(words) if before in _SPELLINGS]


def _split(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def run(transport: str) -> NoReturn:
    from interlock.settings import assemble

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

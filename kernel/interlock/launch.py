"""The executables: each finds its transport among the plugins and hands over to it."""

import atexit
import gc
import sys
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NoReturn

from interlock.errors import InterlockError
from interlock.host import Host


def plugin_flags(argv: Sequence[str]) -> list[str]:
    """The values of `--plugin`, which are needed before any parser can be built."""
    words = ["", *takewhile("--".__ne__, argv)]
    return [
        word.removeprefix("--plugin=")
        for before, word in pairwise(words)
        if before == "--plugin" or word.startswith("--plugin=")
    ]


def run(transport: str) -> NoReturn:
    argv = sys.argv[1:]
    try:
        host = Host(plugin_flags(argv))
        sys.exit(
            host.require(host.hook.interlock_transport(name=transport), f"the {transport} transport")(argv)
        )
    except InterlockError as error:
        sys.exit(f"error: {error.message}\nhint: {error.hint}")


def cli() -> NoReturn:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    atexit.register(gc.freeze)  # and looking for some at exit takes longer than most commands' work
    run("cli")


def mcp() -> NoReturn:
    run("mcp")

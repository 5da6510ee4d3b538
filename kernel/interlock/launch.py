"""What the executables share: their common flags, and finding their transport among the plugins."""

import gc
import sys
from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from interlock.errors import InterlockError, InvalidInput, as_interlock_error

if TYPE_CHECKING:
    from argparse import ArgumentParser

    from interlock.plane import Plane
    from interlock.settings import Assembly

PLANE_FLAGS: dict[str, tuple[Any, str]] = {
    "db": (str, "The store: a path or URL. Defaults to INTERLOCK_DB, then the shared store."),
    "plugin": (list[str], "Enable a plugin by name, or disable one with no:NAME. Repeatable."),
    "lexicon": (Path, "Resolve names through this lexicon."),
    "semantic": (bool, "Fail unless the lexicon loads."),
    "exploratory": (bool, "Admit intents that are not pinned to a commit."),
}


def server_parser(prog: str | None = None, description: str | None = None) -> "ArgumentParser":
    """A parser for the flags that `open_plane` and `Policy.from_flags` read. A server may add its own."""
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise InvalidInput(message, hint=f"See `{self.prog} --help`.")

    parser = Parser(prog=prog, description=description)
    parser.add_argument("--allow-commands", action="store_true", help="Let calls run commands.")
    parser.add_argument(
        "--allow-env",
        action="append",
        default=[],
        metavar="NAME",
        help="Let calls use this variable as a key or token. Repeatable.",
    )
    actions = {bool: "store_true", list[str]: "append"}
    for name, (kind, text) in PLANE_FLAGS.items():
        parser.add_argument(f"--{name}", action=actions.get(kind, "store"), help=text)
    return parser


def open_plane(flags: Mapping[str, Any], assembly: "Assembly | None" = None) -> "Plane":
    """The plane that the values of `PLANE_FLAGS` choose. Without `assembly`, the settings are read again."""
    from interlock.plane import Plane

    return Plane(
        flags["db"],
        plugins=flags["plugin"] or (),
        lexicon=flags["lexicon"],
        semantic=flags["semantic"],
        governance="exploratory" if flags["exploratory"] else "governed",
        assembly=assembly,
    )


def _plugin_flags(argv: Sequence[str]) -> list[str]:
    """The values of `--plugin`, however it is shortened. They are needed before a parser can be built."""
    words = [
        part
        for word in takewhile("--".__ne__, argv)
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    return [
        value for flag, value in pairwise(words) if flag.startswith("--p") and "--plugin".startswith(flag)
    ]


def serve(transport: str, argv: Sequence[str]) -> int:
    """Load the settings and plugins, and run the named transport. Returns its exit status."""
    from interlock.settings import assemble

    assembly = assemble(Path.cwd(), _plugin_flags(argv))
    main = assembly.host.hook.interlock_transport(name=transport, assembly=assembly)
    status: int = assembly.host.require(main, f"the {transport} transport")(argv)
    return status


def run(transport: str) -> NoReturn:
    """The whole of an executable's `main`."""
    try:
        sys.exit(serve(transport, sys.argv[1:]))
    except (InterlockError, OSError) as error:
        known = as_interlock_error(error)
        sys.exit(f"error: {known.message}\nhint: {known.hint}")


def cli() -> NoReturn:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        run("cli")
    finally:
        gc.freeze()  # the process is ending, so the interpreter need not look for garbage either


def mcp() -> NoReturn:
    run("mcp")

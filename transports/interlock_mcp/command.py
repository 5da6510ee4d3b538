"""The server's command line."""

import argparse
import gc
import sys
from collections.abc import Sequence
from functools import partial
from importlib import metadata
from typing import Any, NoReturn

from interlock.errors import InvalidInput
from interlock.launch import PLANE_FLAGS, open_plane
from interlock.settings import Assembly
from interlock_mcp import heap
from interlock_mcp.service import Service
from interlock_mcp.tools import Policy

_ACTIONS: dict[Any, Any] = {bool: "store_true", list[str] | None: "append"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(message, hint=f"See `{self.prog} --help`.")


def _parser() -> _Parser:
    parser = _Parser(
        prog="interlock-mcp", description="Serve Interlock to an MCP client on stdin and stdout."
    )
    parser.add_argument(
        "--tools",
        choices=("all", "agent"),
        default="all",
        help="Every tool (the default), or the few that the agent of this worktree needs.",
    )
    parser.add_argument("--allow-commands", action="store_true", help="Let tools run commands.")
    parser.add_argument(
        "--allow-env",
        action="append",
        default=[],
        metavar="NAME",
        help="Let tools use this variable as a key or token. Repeatable.",
    )
    for name, (kind, text) in PLANE_FLAGS.items():
        parser.add_argument(f"--{name}", action=_ACTIONS.get(kind, "store"), help=text)
    parser.add_argument("--version", action="version", version=f"interlock {metadata.version('interlock')}")
    return parser


def _serve(service: Service) -> None:
    from interlock_mcp.sdk import import_lightly

    import_lightly()
    import asyncio

    from interlock_mcp.connection import serve
    from interlock_mcp.wire import claim_stdio

    gc.freeze()  # else each full collection walks all that was imported, for tens of milliseconds
    gc.enable()
    heap.share_one()
    asyncio.run(serve(service, claim_stdio()))


def main(argv: Sequence[str], assembly: Assembly | None = None) -> int:
    options = _parser().parse_args(argv)
    policy = Policy(options.tools == "agent", options.allow_commands, frozenset(options.allow_env))
    with open_plane(vars(options), assembly) as plane:
        plane.load_lexicon()  # with --semantic, a bad one is an error now
        gc.disable()  # importing makes many objects and no garbage
        service = Service(plane, partial(open_plane, vars(options)), policy)
        for plugin, fault in plane.host.broken.items():
            print(f"warning: plugin {plugin!r} did not load ({fault})", file=sys.stderr)
        try:
            _serve(service)
        except KeyboardInterrupt:
            return 1
    return 0

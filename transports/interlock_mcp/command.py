"""The server's command line."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from importlib import metadata
from typing import Any, NoReturn

from interlock.errors import InvalidInput
from interlock.flags import PLANE_FLAGS, open_plane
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


def main(argv: Sequence[str]) -> int:
    options = _parser().parse_args(argv)
    policy = Policy(options.tools == "agent", options.allow_commands, frozenset(options.allow_env))
    service = Service(partial(open_plane, vars(options)), policy)
    service.plane.load_lexicon()  # with --semantic, a bad one is an error now
    for plugin, fault in service.plane.host.broken.items():
        print(f"warning: plugin {plugin!r} did not load ({fault})", file=sys.stderr)
    from interlock_mcp.server import serve_stdio  # the SDK takes a second to import

    try:
        serve_stdio(service)
    except KeyboardInterrupt:
        return 1
    finally:
        service.plane.close()
    return 0

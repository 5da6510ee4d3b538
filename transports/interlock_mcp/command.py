"""The server's command line."""

import asyncio
import ctypes
import gc
import linecache
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata

from interlock.launch import open_plane, server_parser
from interlock.settings import Assembly
from interlock.trust import Policy

_M_ARENA_MAX = -8


def _share_one_heap() -> None:
    """Else glibc gives each thread a heap of its own, and what one frees no other can use."""
    with suppress(AttributeError, OSError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def main(argv: Sequence[str], assembly: Assembly | None = None) -> int:
    parser = server_parser("interlock-mcp", "Serve Interlock to an MCP client on stdin and stdout.")
    parser.add_argument(
        "--tools",
        choices=("all", "agent"),
        default="all",
        help="Every tool (the default), or the few that the agent of this worktree needs.",
    )
    parser.add_argument("--version", action="version", version=f"interlock {metadata.version('interlock')}")
    flags = vars(parser.parse_args(argv))
    policy = Policy.from_flags(flags, agent_only=flags["tools"] == "agent")
    _share_one_heap()
    with open_plane(flags, assembly) as plane:
        plane.load_lexicon()  # with --semantic, a bad one is an error now
        gc.disable()  # importing makes many objects and little garbage
        # Imported only now, so that --help and a bad flag need not wait for the SDK.
        from interlock_mcp.server import serve
        from interlock_mcp.service import Service
        from interlock_mcp.stdio import private_stdio

        service = Service(plane, partial(open_plane, flags), policy)
        for plugin, fault in plane.host.broken.items():
            print(f"warning: plugin {plugin!r} did not load ({fault})", file=sys.stderr)
        linecache.clearcache()  # attrs keeps the source of each method that it generates
        gc.collect()  # or that garbage would stay for good
        gc.freeze()  # else each full collection walks all that was imported, for tens of milliseconds
        gc.enable()
        try:
            asyncio.run(serve(service, private_stdio()))
        except KeyboardInterrupt:
            return 1
    return 0

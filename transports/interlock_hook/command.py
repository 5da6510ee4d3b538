"""`interlock`: offers its command line to the repository's server, and otherwise runs it in this process.

As in `client.py`, the usual path imports only what the interpreter has already loaded, and C modules.
"""

import marshal
import os
import sys
from _socket import SHUT_WR

from interlock_hook import places, wire

BROKEN_PIPE, INTERRUPTED = 1, 130
NO_ANSWER = """error: the repository's server ended before it had answered
hint: The command may have taken effect. See `interlock status`, and run it again if need be."""


def _from_server() -> tuple[int, bytes, bytes] | None:
    """The exit status, output and errors. None if the command has not been run."""
    worktree = places.worktree_at(places.here())
    address = places.address(worktree) if worktree else ""
    connection = wire.connect(address) if address else None
    if connection is None:
        return None
    size = tuple(os.get_terminal_size(1)) if os.isatty(1) else None
    request = marshal.dumps((places.here(), sys.argv[1:], dict(os.environ), size))
    try:
        # The request is sent only to a server that is ready, or a slow one could run it a second time.
        connection.settimeout(wire.COMMAND_READY_SECONDS)
        if not connection.recv(len(wire.READY)):
            return None
        connection.settimeout(None)
        connection.sendall(wire.COMMAND + request)
    except OSError:
        connection.close()
        return None
    try:
        connection.shutdown(SHUT_WR)
        answer: tuple[int, bytes, bytes] | None = marshal.loads(wire.receive(connection))
    except (OSError, EOFError, ValueError):
        sys.exit(NO_ANSWER)
    return answer


def main() -> int:
    try:
        if (answer := None if "_INTERLOCK_COMPLETE" in os.environ else _from_server()) is not None:
            status, out, err = answer
            for stream, data in ((sys.stderr.buffer, err), (sys.stdout.buffer, out)):
                stream.write(data)
                stream.flush()
            return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `interlock log | head -1`
        os._exit(BROKEN_PIPE)
    from interlock.launch import cli

    return cli()

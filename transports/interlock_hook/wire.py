"""One request and one reply for each connection. On the client's fast path.

A request is `AGENT NUL FOLDER NUL PAYLOAD` or a control word, and ends when the client stops writing. The
server says READY at once, then ANSWER or FAULT with its text, then END.

`interlock` sends COMMAND and its call, once it has heard READY. Both that and the reply are `marshal` data.
"""

import os
from _socket import AF_UNIX, SHUT_WR, SOCK_STREAM, socket

PID, STOP = "--pid", "--stop"
READY, ANSWER, FAULT, END = b"R", b"A", b"F", b"\0"
COMMAND = b"--command\0"

READY_SECONDS = 10
COMMAND_READY_SECONDS = 1
ANSWER_SECONDS = 35


def connect(address: str) -> socket | None:
    try:
        connection = socket(AF_UNIX, SOCK_STREAM)
    except OSError:  # Claude Code's sandbox allows no such socket
        return None
    connection.settimeout(READY_SECONDS)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        return None
    return connection


def receive(connection: socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 18), b""))


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def exchange(connection: socket, address: str, request: bytes) -> bytes | None:
    """The reply, or None if this server will give none and another may."""
    asked = _inode(address)
    try:
        connection.sendall(request)
        connection.shutdown(SHUT_WR)
        connection.recv(len(READY))
        connection.settimeout(ANSWER_SECONDS)
        reply = receive(connection)
        return reply[:-1] if reply.endswith(END) else None
    except TimeoutError:
        if asked and _inode(address) == asked:  # or another client has replaced it already
            os.unlink(address)  # so that the next call does not wait for it too
        return None
    except OSError:
        return None
    finally:
        connection.close()

"""One request and one reply for each connection. On the client's fast path.

A request is `AGENT NUL FOLDER NUL PAYLOAD` or a control word, and ends when the client stops writing. The
server says READY at once, then ANSWER or FAULT with its text, then END.
"""

import os
from _socket import AF_UNIX, SHUT_WR, SOCK_STREAM, socket

PID, STOP = "--pid", "--stop"
READY, ANSWER, FAULT, END = b"R", b"A", b"F", b"\0"

# Together these stay under the minute that hosts wait.
READY_SECONDS = 10
ANSWER_SECONDS = 35


def connect(address: str) -> socket | None:
    connection = socket(AF_UNIX, SOCK_STREAM)
    connection.settimeout(READY_SECONDS)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        return None
    return connection


def receive(connection: socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 18), b""))


def exchange(connection: socket, address: str, request: bytes) -> bytes | None:
    """The reply, or None if this server will give none and another may."""
    ready = False
    try:
        connection.sendall(request)
        connection.shutdown(SHUT_WR)
        ready = connection.recv(1) == READY
        connection.settimeout(ANSWER_SECONDS)
        reply = receive(connection)
        return reply[:-1] if reply.endswith(END) else None
    except TimeoutError:
        if os.path.exists(address):
            os.unlink(address)  # so that the next call does not wait for it too
        return FAULT + b"its server took too long, and has been replaced." if ready else None
    except OSError:
        return None
    finally:
        connection.close()

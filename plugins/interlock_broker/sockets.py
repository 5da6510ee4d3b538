"""Where a broker's socket is, listening on it, and calling it."""

import hashlib
import json
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from interlock.compat import getenv
from interlock.errors import InterlockError, InvalidInput
from interlock_broker.protocol import Reply, to_line

MAX_PATH_BYTES = 100  # macOS allows 104, and Linux 108


class Unreachable(InterlockError):
    code = "broker-unreachable"


def locate(given: Path) -> Path:
    """The socket's real place: a path that is too long to bind stands for one in a private folder."""
    path = Path(os.path.realpath(given.expanduser()))
    if len(bytes(path)) <= MAX_PATH_BYTES:
        return path
    folder = Path(getenv("INTERLOCK_SOCKET_DIR") or f"/tmp/claim-plane-{os.getuid()}").expanduser().absolute()
    short = folder / f"broker-{hashlib.sha256(bytes(path)).hexdigest()[:24]}.sock"
    hint = "Set INTERLOCK_SOCKET_DIR to a short folder of your own."
    if len(bytes(short)) > MAX_PATH_BYTES:
        raise InvalidInput(f"the socket's path is too long, and so is {folder}", hint=hint)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise InvalidInput(f"{folder} is not a folder that only you can write to", hint=hint)
    return short


def _clear(path: Path) -> None:
    """Remove what a killed broker left, and nothing else."""
    if not os.path.lexists(path):
        return
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()
                return
    raise InvalidInput(f"{path} is in use, so it was left as it is", hint="Choose another --socket.")


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _clear(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        ours = path.lstat()
        try:
            path.chmod(0o600)  # nobody can connect before `listen`
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(ours, path.lstat()):
                    path.unlink()


def call(path: Path, request: Reply, timeout: float | None) -> Reply:
    """Send one request to the socket at a located path, and wait for the reply."""
    retry = f"Repeat it with the request_id {request.get('request_id')}, which makes it happen only once."
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(timeout)
        try:
            client.connect(str(path))
        except OSError as error:
            message = f"no broker answers at {path}: {error.strerror or error}"
            raise Unreachable(message, hint="Start one with `interlock broker-serve`.") from None
        try:
            client.sendall(to_line(request))
            with client.makefile("rb") as stream:
                reply: Reply = json.loads(stream.readline())
        except TimeoutError:
            raise Unreachable("the broker did not reply in time", hint=retry) from None
        except (OSError, ValueError):
            raise Unreachable("the broker went away before it replied", hint=retry) from None
    return reply

"""Start a process so that nothing of it outlives its time limit, its own end, or ours."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from types import FrameType

_KEPT = 1 << 23  # bytes of each stream, enough for the names of a suite's failures
_GRACE = 2.0
# Its input closes when we die, even by SIGKILL.
_WATCHDOG = ("/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }')


@contextmanager
def handling(handler: Callable[[int, FrameType | None], object], *numbers: int) -> Iterator[None]:
    """Give these signals a handler meanwhile. Only the main thread can, and `nohup` is respected."""
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def supervise(
    argv: Sequence[str], cwd: Path | None, env: Mapping[str, str], timeout: float | None, *, capture: bool
) -> tuple[int | None, str, str]:
    """The exit code as a shell gives it (None for a time-out), and the ends of both streams."""
    source, sink = (DEVNULL, PIPE) if capture else (None, None)
    with subprocess.Popen(
        _WATCHDOG, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True, bufsize=0
    ) as watchdog:
        try:
            child = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=source, stdout=sink, stderr=sink, start_new_session=True
            )
        except (OSError, ValueError) as error:
            return 127, "", f"Could not start {argv[0]}: {error}"
        with child:
            tails = {pipe.fileno(): bytearray() for pipe in (child.stdout, child.stderr) if pipe}
            try:
                assert watchdog.stdin
                watchdog.stdin.write(b"%d\n" % child.pid)
                code = _follow(child, tails, timeout)
                if code is None:
                    _signal(child, signal.SIGTERM)
                    _follow(child, tails, _GRACE)
            finally:
                _signal(child, signal.SIGKILL)
                watchdog.kill()
    out, err = [tail.decode(errors="replace") for tail in tails.values()] or ["", ""]
    return (128 - code if code and code < 0 else code), out, err


def _signal(child: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies
        os.killpg(child.pid, number)


def _follow(child: "subprocess.Popen[bytes]", tails: dict[int, bytearray], limit: float | None) -> int | None:
    """Read until the child itself ends: a process it left behind may hold the pipes open for ever."""
    deadline = None if limit is None else time.monotonic() + limit
    with selectors.DefaultSelector() as selector:
        for descriptor in tails:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and (deadline is None or time.monotonic() < deadline):
            code = child.poll()
            for key, _ in selector.select(0.05 if code is None else 0):
                chunk = os.read(key.fd, 1 << 20)  # all that a pipe can hold
                if not chunk:
                    selector.unregister(key.fd)
                tails[key.fd] += chunk
                del tails[key.fd][:-_KEPT]
            if code is not None:
                return code
    with suppress(subprocess.TimeoutExpired):
        return child.wait(None if deadline is None else max(0, deadline - time.monotonic()))
    return None

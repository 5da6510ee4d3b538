"""Runs a full-screen program on a terminal that nobody watches."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress

# What a program asks of its terminal before it draws: the cursor's place, and the terminal's kind.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def on_terminal(argv, folder, env, *, until, seconds=90):
    """Ends it once the event `until` is set. Gives the text that it drew."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (40, 120))
    env = env | {"TERM": "xterm-256color"}
    child = subprocess.Popen(argv, cwd=folder, env=env, preexec_fn=lambda: os.login_tty(theirs))
    drawn, deadline = b"", time.monotonic() + seconds
    while not until.is_set() and child.poll() is None and time.monotonic() < deadline:
        if select.select([ours], [], [], 0.2)[0]:
            drawn += (piece := os.read(ours, 1 << 16))
            os.write(ours, b"".join(answer for question, answer in _ANSWERS.items() if question in piece))
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    os.close(ours)
    os.close(theirs)
    return " ".join(re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", " ", drawn.decode(errors="replace")).split())

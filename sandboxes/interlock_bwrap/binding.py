"""Shows some folders at other paths, and changes nothing else: not the network, processes or devices."""

import functools
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import attrs

from interlock.sandbox import Access, Command

_HOST = ("--dev-bind", "/", "/")
# Bubblewrap would die of a time-out's SIGTERM at once, and leave the command no time to clean up.
_IGNORE_TERM, _RESTORE_TERM = ("env", "--ignore-signal=TERM"), ("env", "--default-signal=TERM")


@functools.cache
def _works(*argv: str) -> bool:
    try:
        return subprocess.run([*argv, "/bin/sh", "-c", ":"], capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def _has_overlays(program: str) -> bool:
    """They need bubblewrap 0.11, and a kernel that allows them to users."""
    return _works(program, *_HOST, "--overlay-src", "/usr/share", "--tmp-overlay", "/usr/share")


def _options(program: str, command: Command) -> Iterator[str]:
    for bind in command.binds:
        source, target = str(bind.source), str(bind.target)
        if bind.access is Access.DISCARD and _has_overlays(program):
            yield from ("--overlay-src", source, "--tmp-overlay", target)
        else:
            yield from ("--dev-bind" if bind.access is Access.WRITE else "--ro-bind", source, target)


class Binding:
    isolates = False

    def problem(self) -> str | None:
        program = shutil.which("bwrap")
        return None if program and _works(program, *_HOST) else "bubblewrap is missing, or cannot start here"

    def confine(self, command: Command) -> AbstractContextManager[Command]:
        program = shutil.which("bwrap") or "bwrap"
        before, after = (_IGNORE_TERM, _RESTORE_TERM) if _works(*_IGNORE_TERM) else ((), ())
        argv = (*before, program, *_HOST, *_options(program, command), "--", *after, *command.argv)
        return nullcontext(attrs.evolve(command, argv=argv))

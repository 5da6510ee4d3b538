"""Runs a shell line that can neither read some files nor connect to some ports.

    python -I -S interlock_deny.py LIST LINE

LIST is a JSON file with `files` and `ports`. Linux denies them by Landlock, and macOS by Seatbelt. The line
starts only once they are seen to be out of reach.
"""

import ctypes
import json
import os
import signal
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

_UNAVAILABLE = 125
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_RULE, _PORT_RULE, _ASK_VERSION, _NO_NEW_PRIVILEGES = 1, 2, 1, 38
# Landlock denies moving a file between folders unless a rule allows it, which version 1 cannot do.
_READ, _MOVE, _CONNECT = 1 << 2, 1 << 13, 1 << 1


def _can_read(path: str) -> bool:
    with suppress(OSError), open(path, "rb"):
        return True
    return False


def _can_connect(port: int) -> bool:
    """A refusal shows that the attempt was allowed. The server may listen on another address."""
    with socket.socket() as probe:
        probe.settimeout(1)
        try:
            probe.connect(("127.0.0.1", port))
        except OSError as error:
            return not isinstance(error, PermissionError)
    return True


def _landlock(files: list[str], ports: list[int]) -> None:
    """Its rules only allow. To deny /a/b, allow all in / but a, and all in /a but b."""
    libc, number = ctypes.CDLL(None), ctypes.c_long
    moving = _MOVE if libc.syscall(_CREATE_RULESET, None, number(0), _ASK_VERSION) > 1 else 0
    handled = struct.pack("QQ", _READ | moving, _CONNECT if ports else 0)
    if (rules := libc.syscall(_CREATE_RULESET, handled, number(len(handled)), 0)) < 0:
        return
    denied = {Path(file) for file in files}
    above = {folder for file in denied for folder in file.parents}
    # So nothing new can be read in those folders, and the temporary one must be another.
    if Path(os.environ.get("TMPDIR", "/tmp")).resolve() in above:
        spare = (each for each in _TEMPORARY if Path(each) not in above and os.access(each, os.W_OK))
        os.environ["TMPDIR"] = next(spare, "/tmp")
    allowed = {each for folder in above for each in folder.glob("*")} - above - denied
    for path in allowed if above else [Path("/")]:
        with suppress(OSError):
            opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rights = _READ | moving if path.is_dir() and not path.is_symlink() else _READ
            libc.syscall(_ADD_RULE, rules, _PATH_RULE, struct.pack("=Qi", rights, opened), 0)
            os.close(opened)
    for port in set(range(1 << 16)).difference(ports) if ports else ():
        libc.syscall(_ADD_RULE, rules, _PORT_RULE, struct.pack("QQ", _CONNECT, port), 0)
    libc.prctl(_NO_NEW_PRIVILEGES, number(1), number(0), number(0), number(0))
    libc.syscall(_RESTRICT_SELF, rules, 0)


def seatbelt(files: list[str], ports: list[int]) -> list[str]:
    """Paths travel as parameters, so no file name is ever read as part of the profile."""
    rules = [f'(deny file-read-data (literal (param "FILE{at}")))' for at in range(len(files))]
    rules += [f'(deny network-outbound (remote ip "*:{port:d}"))' for port in ports]
    profile = "\n".join(["(version 1)", "(allow default)", *rules])
    return ["/usr/bin/sandbox-exec", "-p", profile, *(f"-DFILE{at}={file}" for at, file in enumerate(files))]


def main(listed: str, line: str, is_confined: str = "") -> None:
    wanted = json.loads(Path(listed).read_bytes())
    files, ports = [os.path.realpath(file) for file in filter(_can_read, wanted["files"])], wanted["ports"]
    if (files or ports) and not is_confined:
        if os.uname().sysname != "Darwin":
            _landlock(files, ports)
        elif files or any(map(_can_connect, ports)):  # a sandbox may deny them already, and cannot be nested
            argv = [*seatbelt(files, ports), "--", sys.executable, "-I", "-S", __file__, listed, line, "yes"]
            os.execv(argv[0], argv)
    if any(map(_can_read, files)) or any(map(_can_connect, ports)):
        sys.exit(_UNAVAILABLE)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv("/bin/sh", ["/bin/sh", "-c", line])


if __name__ == "__main__":
    main(*sys.argv[1:])

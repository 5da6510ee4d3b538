"""Whether the process at the other end of a socket is confined in any way that the server is not."""

import os
import socket
import struct
import sys

_RIGHTS = ("Uid", "Gid", "Groups", "Umask", "CapEff", "CapBnd", "Seccomp", "Seccomp_filters")


def _rights(process: str) -> list[object] | None:
    """None if it may be in a sandbox. Landlock leaves no other sign than `NoNewPrivs`, which it needs."""
    with open(f"/proc/{process}/status", "rb") as file:
        status = dict(line.split(b":", 1) for line in file)
    if status[b"NoNewPrivs"].strip() != b"0":
        return None
    root = os.stat(f"/proc/{process}/root/")
    namespaces = [os.readlink(f"/proc/{process}/ns/{kind}") for kind in ("mnt", "user", "net", "pid")]
    try:
        with open(f"/proc/{process}/attr/current", "rb") as file:
            label = file.read()
    except OSError:  # neither AppArmor nor SELinux is in use
        label = b""
    return [*(status.get(name.encode()) for name in _RIGHTS), root.st_dev, root.st_ino, *namespaces, label]


def has_our_rights(connection: socket.socket) -> bool:
    """False if the system cannot say, as on macOS."""
    if sys.platform != "linux":
        return False
    try:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        theirs = _rights(str(struct.unpack("3i", credentials)[0]))
        return theirs is not None and theirs == _rights("self")
    except (OSError, KeyError):
        return False

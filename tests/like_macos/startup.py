"""Runs as each Python process starts under `confine.py`, and takes away the names that macOS lacks."""

import _socket
import fcntl
import os
import posix
import select
import sys

CHECKOUT: str  # given by the line that runs this

LACKS = {
    (os, posix): """O_TMPFILE O_PATH O_DIRECT O_NOATIME P_PIDFD copy_file_range eventfd fdatasync getresgid
        getresuid getxattr listxattr memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate removexattr
        sched_getaffinity sched_setaffinity sched_setscheduler setns setxattr splice unshare waitid""",
    (_socket,): "SO_PEERCRED SO_PASSCRED SOCK_CLOEXEC SOCK_NONBLOCK",
    (select,): "epoll",
    (fcntl,): "FICLONE F_SETPIPE_SZ F_GETPIPE_SZ F_SETLEASE",
}
for modules, names in LACKS.items():
    for module in modules:
        for name in names.split():
            vars(module).pop(name, None)
os.__all__ = [name for name in os.__all__ if hasattr(os, name)]
fcntl.F_FULLFSYNC = fcntl.F_GETFD  # any request that succeeds


class System(type(sys)):
    @property
    def platform(self):
        """Libraries were built for Linux, so only the product and its tests are told otherwise."""
        file = sys._getframe(1).f_code.co_filename
        is_ours = file.startswith(CHECKOUT) and "/site-packages/" not in file  # noqa: F821
        return "darwin" if is_ours or "/platformdirs/" in file else "linux"


sys.__class__ = System

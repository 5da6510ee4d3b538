"""Runs a command on Linux without what macOS lacks: python tests/like_macos/confine.py COMMAND...

The product has no switch for this. Mounts take files and programs away, a seccomp filter takes system calls,
and `startup.py` takes Python's names for them. What macOS has of its own, such as Seatbelt, is not imitated.
"""

import ctypes
import errno
import os
import resource
import shutil
import socket
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = "bwrap unshare nsenter setpriv setsid flock timeout nproc ionice taskset tac shuf".split()  # noqa: SIM905
CALLS = """unshare setns mount clone3 inotify_init inotify_init1 fanotify_init prctl pidfd_open
    pidfd_send_signal memfd_create sched_setaffinity landlock_create_ruleset""".split()  # noqa: SIM905
# On macOS `ps`, psutil and /dev/fd work without /proc. Here they find it under this copy of the root.
LINUX = "/sys/linux"
TMPDIR = "/sys/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/"  # as long as a Mac's, and behind a link too

_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_EQUALS, _OVER, _MASKED = 4, 6, 7
_NEW_MOUNTS, _NEW_USERS = 0x00020000, 0x10000000


class _Argument(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("test", ctypes.c_int),
        ("a", ctypes.c_uint64),
        ("b", ctypes.c_uint64),
    )


def _descriptor(content: str = "") -> int:
    """Bubblewrap reads a file's content from a descriptor."""
    descriptor = os.memfd_create("content", 0)
    os.pwrite(descriptor, content.encode(), 0)
    return descriptor


def _filter() -> int:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(call: str, error: int, *when: _Argument) -> None:
        number = library.seccomp_syscall_resolve_name(call.encode())
        tests = (_Argument * len(when))(*when)
        assert library.seccomp_rule_add_array(rules, _FAIL | error, number, len(when), tests) == 0, call

    for call in CALLS:
        refuse(call, errno.ENOSYS)
    for flag in (_NEW_MOUNTS, _NEW_USERS):
        refuse("clone", errno.EINVAL, _Argument(0, _MASKED, flag, flag))
    for call in ("bind", "connect"):  # an address has two bytes before the path, and the path has 104
        refuse(call, errno.ENAMETOOLONG, _Argument(2, _OVER, 106))
    peer = _Argument(1, _EQUALS, socket.SOL_SOCKET), _Argument(2, _EQUALS, socket.SO_PEERCRED)
    refuse("getsockopt", errno.ENOPROTOOPT, *peer)
    descriptor = _descriptor()
    assert library.seccomp_export_bpf(rules, descriptor) == 0
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def _replace(file: str | Path, content: str, mode: str = "644") -> tuple[str, ...]:
    return "--perms", mode, "--ro-bind-data", str(_descriptor(content)), os.path.realpath(file)


def _folders() -> Iterator[str]:
    yield from ("--dev-bind", "/", "/", "--tmpfs", "/proc", "--tmpfs", "/sys", "--dev-bind", "/", LINUX)
    yield from ("--tmpfs", "/dev", "--tmpfs", "/dev/shm")  # glibc keeps its semaphores there
    for name in ("null", "zero", "random", "urandom", "tty", "pts"):
        yield from ("--dev-bind", f"/dev/{name}", f"/dev/{name}")
    links = {"ptmx": "pts/ptmx", "fd": f"{LINUX}/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1"}
    for name, target in (links | {"stderr": "fd/2"}).items():
        yield from ("--symlink", target, f"/dev/{name}")
    yield from ("--dir", TMPDIR.replace("/sys/", "/sys/private/"))
    yield from ("--symlink", "private/folders", "/sys/folders", "--setenv", "TMPDIR", TMPDIR)


def _programs() -> Iterator[str]:
    for program in filter(None, map(shutil.which, PROGRAMS)):
        yield from _replace(program, "")
    for program in filter(None, map(shutil.which, ("ps", "pgrep"))):
        yield from _replace(program, f'#!/bin/sh\nexec /usr/sbin/chroot {LINUX} {program} "$@"\n', "755")
    yield from ("--cap-add", "CAP_SYS_CHROOT", "--ro-bind", "/bin/bash", os.path.realpath("/bin/sh"))


def _python() -> Iterator[str]:
    """Through the environment's own files, as PYTHONPATH does not reach every child."""
    packages = Path(sysconfig.get_path("purelib"))
    paths = next(packages.glob("*interlock*.pth"))
    startup = Path(__file__).resolve().with_name("startup.py")
    line = f"import io; exec(io.FileIO({str(startup)!r}).read(), {{'CHECKOUT': {str(startup.parents[2])!r}}})"
    yield from _replace(paths, f"{paths.read_text()}\n{line}\n")
    additions = {
        packages / "psutil": f"PROCFS_PATH = '{LINUX}/proc'",
        Path(ctypes.__file__).parent: "CDLL.clonefile = staticmethod(lambda *_: -1)",  # as it fails off APFS
    }
    for package, addition in additions.items():
        yield from _replace(file := package / "__init__.py", f"{file.read_text()}\n{addition}\n")
        yield from ("--tmpfs", str(package / "__pycache__"))


if __name__ == "__main__":
    options = [*_folders(), *_programs(), *_python(), "--seccomp", str(_filter())]
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    os.execvp("bwrap", ["bwrap", *options, "--", *sys.argv[1:]])

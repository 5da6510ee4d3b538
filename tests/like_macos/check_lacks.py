"""What `confine.py` is to take away is gone. These run only when named, as `scripts/test-like-macos` does."""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

pytestmark = pytest.mark.like_macos


def test_there_is_no_proc_but_ps_works():
    assert os.listdir("/proc") == []
    assert int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getpid())])) == os.getppid()


def test_the_kernel_refuses_namespaces_and_inotify():
    libc, get_dumpable = ctypes.CDLL(None), 3
    assert [libc.unshare(0), libc.inotify_init1(0), libc.prctl(get_dumpable, 0, 0, 0, 0)] == [-1] * 3
    assert not shutil.which("bwrap") and not shutil.which("timeout")


def test_a_socket_has_a_short_path_and_an_unknown_peer():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        with pytest.raises(OSError, match="too long"):
            listener.bind(f"{folder}/".ljust(104, "s"))
        listener.bind(f"{folder}/".ljust(103, "s"))
        with pytest.raises(OSError, match="not available"):
            listener.getsockopt(socket.SOL_SOCKET, 17, 12)  # SO_PEERCRED


def test_a_child_with_no_variables_lacks_the_same():
    code = "import os, select; print(hasattr(os, 'fdatasync'), hasattr(select, 'epoll'))"
    assert subprocess.check_output([sys.executable, "-I", "-c", code], env={}) == b"False False\n"
    assert sys.platform == "darwin"

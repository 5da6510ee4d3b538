"""Tests that call a server which runs another checkout's code give no answer."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from interlock_isolation import servers
from tests.land.checkouts import BUG, GOOD, SHOP, on_every_system, project, with_mounts
from tests.support import commit

__all__ = ["project"]

PYTHON = f"{sys.executable} -S"
UNIT = f"PYTHONPATH=src {PYTHON} check.py"
SERVE = """import socket, sys
sys.path.insert(0, "src")
import shop
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as client:
        client.sendall(b"%d" % shop.TWO)
"""
ASK = """import socket, sys
sys.path.insert(0, "src")
import shop
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    assert server.recv(9) == sys.argv[2].encode()
"""


@pytest.fixture
def port(project):
    commit(project.root, SHOP | {"serve.py": SERVE, "ask.py": ASK})
    with subprocess.Popen([sys.executable, "serve.py"], cwd=project.root, stdout=subprocess.PIPE) as server:
        yield int(server.stdout.readline())
        server.kill()


@contextmanager
def kept_being_called(port):
    """As by a browser."""
    done = threading.Event()

    def call():
        while not done.wait(0.02):
            with socket.create_connection(("127.0.0.1", port)) as server:
                server.recv(9)

    (thread := threading.Thread(target=call)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@on_every_system
@pytest.mark.like_macos
def test_the_main_checkouts_server_gives_neither_a_pass_nor_a_failure(project, port):
    for expected in (2, 3):
        result = project.test(BUG, f"{PYTHON} ask.py {port} {expected}")
        assert result.status == "not_verified" and "INTERLOCK_PORT" in result.mend
        assert f"connects to the server on port {port}" in result.reason
    assert (project.test(GOOD, UNIT).status, project.runs) == ("passed", 1)


@with_mounts
def test_another_caller_costs_two_runs_once_and_hides_no_call(project, port):
    with kept_being_called(port):
        for runs in (3, 1):
            assert (project.test(GOOD, f"sleep 0.1; {UNIT}").status, project.runs) == ("passed", runs)
        assert project.test(BUG, f"{PYTHON} ask.py {port} 2").status == "not_verified"


def test_connections_are_read_from_netstat_as_macos_prints_them():
    printed = """Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.52100        127.0.0.1.3000         TIME_WAIT
tcp6       0     12  ::1.3000               ::1.52101              ESTABLISHED
tcp46      0      0  *.3000                 *.*                    LISTEN
udp4       0      0  127.0.0.1.5353         127.0.0.1.53
"""
    assert servers._NETSTAT_LINE.findall(printed) == [("52100", "3000"), ("3000", "52101")]

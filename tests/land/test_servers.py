"""Tests that call a server which runs another checkout's code give no answer."""

import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest

from interlock_git.repo import open_repo
from interlock_isolation import servers
from interlock_isolation.places import Checkouts
from tests.land.checkouts import BUG, GOOD, SHOP, on_every_system, project, with_mounts
from tests.support import commit, git

__all__ = ["project"]

PYTHON = f"{sys.executable} -S"
UNIT = f"PYTHONPATH=src {PYTHON} check.py"
SERVE = """import socket, sys
sys.path.insert(0, sys.path[0] + "/src")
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
def repo(tmp_path):
    """With a first commit of its own, or a test in another process would take it for a clone."""
    git(tmp_path, "init", "-q", "repo")
    commit(tmp_path / "repo", {}, str(tmp_path))
    return tmp_path / "repo"


@pytest.fixture
def serve(project):
    commit(project.root, SHOP | {"serve.py": SERVE, "ask.py": ASK})
    with ExitStack() as stack:

        def start(folder, script="serve.py"):
            server = subprocess.Popen([sys.executable, script], cwd=folder, stdout=subprocess.PIPE)
            stack.callback(stack.enter_context(server).kill)
            return int(server.stdout.readline())

        yield start


@pytest.fixture
def port(project, serve):
    return serve(project.root)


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


@with_mounts
@pytest.mark.parametrize(
    "where", ["a removed worktree", "a clone", "the folder above", "elsewhere", "far away"]
)
def test_a_server_is_known_by_where_it_has_its_code(project, serve, tmp_path, where):
    git(
        tmp_path, "clone", "-q", project.root, other := tmp_path / ("far/away" if "far" in where else "other")
    )
    if where == "elsewhere":
        shutil.rmtree(other / ".git")
    port = serve(tmp_path, "repo/serve.py") if where == "the folder above" else serve(other)
    if where in ("a removed worktree", "far away"):
        shutil.rmtree(other)
    project.work({})
    found = {each.port for each in servers.servers_of(Checkouts(open_repo(tmp_path / "ann")))}
    assert (port in found) == (where not in ("elsewhere", "far away"))


@with_mounts
def test_a_test_that_would_skip_itself_without_the_server_is_not_a_pass(project, port):
    assert project.test(GOOD, f"{UNIT} && ({PYTHON} ask.py {port} 2 || true)").status == "not_verified"


@with_mounts
def test_another_caller_costs_three_runs_once_and_hides_no_call(project, port):
    command = f"sleep 0.1; {UNIT} && if [ -e asks ]; then {PYTHON} ask.py {port} $(cat asks) 2>/dev/null; fi"
    with kept_being_called(port):
        for runs in (4, 1):
            assert (project.test(GOOD, command).status, project.runs) == ("passed", runs)
        assert project.test(GOOD | {"asks": "2"}, command).status == "not_verified"
        assert f"port {port}" in project.test(GOOD | {"asks": "3"}, command).runs[-1].output
    assert project.test(GOOD | {"asks": "3"}, command).status == "not_verified"


@with_mounts
def test_a_connection_that_is_reset_leaves_no_trace_and_is_not_a_pass(project, port):
    reset = f"import socket; socket.create_connection(('127.0.0.1', {port})).recv(1, socket.MSG_PEEK)"
    assert project.test(GOOD, f'{UNIT} && {PYTHON} -c "{reset}"').status == "not_verified"
    assert project.test(GOOD, UNIT).status == "passed"

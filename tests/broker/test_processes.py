"""The real executables: signals, a confined worker, and landing its work."""

import json
import os
import signal
import subprocess
import sys

import pytest

from interlock import InterlockError, load
from tests.broker.harness import file
from tests.sandbox.backends import needs_bubblewrap
from tests.support import BIN, cli, commit, git, intent, write

pytestmark = pytest.mark.one_store

WORKER = """
import json, os, socket, sys

def call(op, **arguments):
    token = os.environ[os.environ["CLAIM_PLANE_BROKER_TOKEN_ENV"]]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(os.environ["INTERLOCK_BROKER_SOCKET"])
        client.sendall(json.dumps({"op": op, "token": token, **arguments}).encode() + b"\\n")
        return json.loads(client.makefile().readline())

seen = {"paths": [path for path in sys.argv[1:] if os.path.isdir(path) and os.listdir(path)]}
seen["keys"] = [name for name in os.environ if name.endswith("_KEY")]
seen["network"] = [name for _, name in socket.if_nameindex() if name != "lo"]
seen["before"] = call("run_command", name="tests")["ok"]
source = call("read_file", path="calc.py")["content"]
call("write_file", path="calc.py", content=source.replace("-", "+"))
print(json.dumps(seen), flush=True)
input()  # the broker restarts meanwhile
while True:
    try:
        print(json.dumps(call("run_command", name="tests")))
        sys.exit(7)
    except ConnectionRefusedError:
        __import__("time").sleep(0.05)
"""


@pytest.fixture
def serve(site, tmp_path):
    started = []

    def start(root, *flags):
        place = tmp_path / ("long-" * 20) / "broker.sock"
        words = [BIN / "interlock", "broker-serve", "w", "s", "--root", root, "--socket", place, *flags]
        started.append(child := subprocess.Popen(words, cwd=site.root, stdout=subprocess.PIPE, text=True))
        child.banner = json.loads("".join(iter(child.stdout.readline, "}\n")) + "}")
        child.socket = place
        return child

    yield start
    for child in started:
        child.terminate()
        child.communicate()


@pytest.mark.like_macos
def test_the_broker_survives_sigterm_and_sigkill(site, serve):
    site.admit({"log": ""}, file("extend", "log"))
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        child = serve(site.root)
        reply = site.plane.broker_call("append_file", socket_path=child.socket, path="log", content="x")
        assert child.banner["ready"] and reply["ok"]
        if number == signal.SIGINT:
            refused = cli(site.root, "broker-call", "delete_file", "--socket", child.socket, "--path", "log")
            assert (refused.returncode, refused.json()["error_type"]) == (2, "BrokerError")
        child.send_signal(number)
        clean = number != signal.SIGKILL
        assert (child.wait(30) == 0, os.path.exists(child.banner["socket_path"])) == (clean, not clean)
        assert site.plane.observe_status("s").complete == clean
    assert site.read("log") == b"xxx" and len(site.accepted().accesses) == 3


def test_a_start_that_cannot_work_says_why(site, tmp_path, monkeypatch):
    site.admit({"d/a": ""}, "d/a")

    def fails(cause, intent_id="w", root=site.root):
        with pytest.raises(InterlockError, match=cause):
            next(site.plane.broker_serve(intent_id, "s", root=root, socket=tmp_path / "s"))

    fails("no intent", "absent")
    fails("top of a worktree", root=site.root / "d")
    monkeypatch.setenv("INTERLOCK_BROKER_KEY", os.environ["INTERLOCK_BROKER_TOKEN"])
    fails("same as one of its keys")
    monkeypatch.setenv("INTERLOCK_BROKER_KEY", "")
    fails("INTERLOCK_BROKER_KEY is empty")


@needs_bubblewrap
def test_a_confined_worker_edits_tests_and_lands_under_the_brokered_policy(site, serve, tmp_path):
    files = {
        "calc.py": "def add(a, b):\n    return a - b\n",
        "check.py": "import calc\nassert calc.add(1, 1) == 2\n",
    }
    base, worktree = commit(site.root, files), tmp_path / "work"
    git(site.root, "worktree", "add", "-q", "--detach", worktree)
    assert site.plane.admit(intent("w", "calc.py", file("test", "check.py"), base=base)).allowed
    write(
        tmp_path, {"commands.json": json.dumps({"tests": [sys.executable, "check.py"]}), "worker.py": WORKER}
    )
    child = serve(worktree, "--commands", tmp_path / "commands.json")
    hidden = [site.root, worktree, os.environ["HOME"]]
    # The runtime path holds the repository too, as /usr does in many containers.
    words = [BIN / "interlock", "broker-run", "--socket", child.socket, "--runtime-path", tmp_path, "--"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*words, sys.executable, tmp_path / "worker.py", "a 'b", *hidden], **pipes
    ) as worker:
        assert json.loads(worker.stdout.readline()) == {
            "paths": [],
            "keys": [],
            "network": [],
            "before": False,
        }
        child.terminate()
        child.wait(30)
        child = serve(worktree, "--commands", tmp_path / "commands.json")
        after = json.loads(worker.communicate("\n", 30)[0])
    assert (after["ok"], after["sandbox_enforced"], worker.returncode) == (True, True, 7)
    joined = cli(site.root, "broker-run", "--socket", child.socket, "ls", "-d", "/usr", "&&", "ls", worktree)
    assert (joined.stdout, joined.returncode) == ("/usr\n", 2)
    called = cli(
        site.root, "broker-run", "--socket", child.socket, f"{BIN}/interlock broker-call stat --path calc.py"
    )
    assert called.json()["type"] == "file"
    child.terminate()
    child.wait(30)

    workers = [{"intent_id": "w", "repo_path": str(worktree), "observation_session_id": "s"}]
    spec = {"run_id": "r", "base_repo": str(site.root), "base_revision": base, "workers": workers}
    kind = site.plane.host.verb("integrate").fields[0].type
    result = site.plane.integrate(load(spec | {"observation_policy": "brokered"}, kind))
    evidence = result.attempts[0].worker_evidence["w"]
    assert result.clean and evidence.observation_trusted
    assert evidence.broker_expected_tree_hash == result.result_tree
    assert "a + b" in git(site.root, "show", f"{result.result_commit}:calc.py")

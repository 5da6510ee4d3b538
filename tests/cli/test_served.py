"""The resident server answers short commands, with the result that their own process would give."""

import json
import os
import pty
import socket
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from interlock_cli.served import VERBS
from interlock_hook import places, wire
from tests.hooks.support import rivals
from tests.sandbox.backends import needs_bubblewrap
from tests.support import BIN, git, intent_data

pytestmark = pytest.mark.one_store
ON_LINUX = os.path.exists("/proc/self/status")


def interlock(folder, *words, before=(), stdin=b"", stdout=subprocess.PIPE, **env):
    """The status, output and errors, and whether the server gave them."""
    command = [*before, sys.executable, "-X", "importtime", BIN / "interlock", *words]
    done = subprocess.run(
        command, cwd=folder, input=stdin, env=os.environ | env, stdout=stdout, stderr=subprocess.PIPE
    )
    lines = done.stderr.splitlines(keepends=True)
    errors = b"".join(line for line in lines if not line.startswith(b"import time:"))
    return (done.returncode, done.stdout, errors), b" pluggy\n" not in done.stderr


@pytest.fixture
def server(repo):
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(repo)})
    subprocess.run([BIN / "interlock-hook", "claude"], cwd=repo, input=payload.encode(), check=True)
    yield
    subprocess.run([BIN / "interlock-hook", "--stop"], cwd=repo, check=True)


def test_no_served_verb_runs_commands_or_is_the_operator_s(plane):
    traits = [plane.host.verb(name).traits for name in VERBS]
    assert not any(each.get("runs_commands") or each.get("operator") for each in traits)


def test_the_server_gives_what_the_command_would(repo, plane, server):
    alice, _ = rivals(plane)
    (repo / "sub").mkdir()
    for name in "ab":
        data = intent_data(name, "x.py", base=git(repo, "rev-parse", "HEAD"))
        (repo / "sub" / f"{name}.json").write_text(json.dumps(data))
    (code, out, _), served = interlock(repo / "sub", "admit", "a.json")
    assert (code, json.loads(out)["allowed"], served) == (0, True, ON_LINUX)
    assert interlock(repo / "sub", "admit", "b.json", "--js")[0][0] == 2
    for folder, *words in [(alice, "diff"), (repo, "intent", "nobody"), (repo, "graph", "--json")]:
        answer, served = interlock(folder, *words)
        assert served == ON_LINUX and any(answer[1:])
        assert (answer, False) == interlock(folder, *words, INTERLOCK_HOOK_SERVER="off")

    ours, theirs = pty.openpty()
    assert interlock(repo, "status", stdout=theirs, COLUMNS="50", TERM="xterm", NO_COLOR="")[1] == ON_LINUX
    assert b"\x1b[" in os.read(ours, 10_000)
    (_, out, _), _ = interlock(repo, "status", COLUMNS="50")
    assert b"\x1b" not in out and max(map(len, out.decode().splitlines())) <= 50


@pytest.mark.like_macos
def test_what_depends_on_the_caller_s_process_runs_there(repo, server):
    data = json.dumps(intent_data("a", "x.py", base=git(repo, "rev-parse", "HEAD"))).encode()
    for words, more in [
        (("admit", "/dev/stdin"), {"stdin": data}),
        (("verify-git", "a", "--run-acceptance"), {}),
        (("intents", "--db", "other.db"), {}),
        (("intents", "--out", "list.json"), {}),
        (("intents", "--help"), {}),
        (("who-am-i",), {"TUR_AGENT_ID": "ann"}),
    ]:
        (code, out, errors), served = interlock(repo, *words, **more)
        assert code in (0, 2) and out and not served, (words, errors)
    assert (repo / "list.json").exists()


@needs_bubblewrap
@pytest.mark.parametrize(
    "sandbox", [("bwrap", "--ro-bind", "/", "/", "--dev", "/dev"), ("setpriv", "--no-new-privs")]
)
def test_a_sandboxed_caller_is_not_served(repo, plane, server, sandbox):
    (code, _, _), served = interlock(repo, "claim", "x.py", "--owner", "ann", before=sandbox)
    may_write = "--ro-bind" not in sandbox
    assert (served, code == 0, bool(plane.claims())) == (False, may_write, may_write)


@pytest.mark.parametrize("is_ready", [False, True])
def test_a_command_is_never_run_twice(repo, plane, is_ready):
    """A server that hangs up before it has the command leaves it to the caller. Later, that is an error."""
    address = places.address(str(repo))

    def hang_up():
        with closing(listener.accept()[0]) as connection:
            if is_ready:
                connection.sendall(wire.READY)
                wire.receive(connection)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        (thread := threading.Thread(target=hang_up)).start()
        (code, _, errors), _ = interlock(repo, "claim", "x.py", "--owner", "ann")
        thread.join()
    os.unlink(address)
    assert (code, len(plane.claims())) == ((1, 0) if is_ready else (0, 1))
    assert (b"may have taken effect" in errors) == is_ready

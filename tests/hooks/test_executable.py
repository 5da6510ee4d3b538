import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from interlock import InterlockError, Plane
from interlock_git.repo import repo_of
from interlock_hook import client, places, wire
from interlock_hosts.built_in import HOSTS
from interlock_work.agents import agent_lock
from tests.hooks.support import BOB, payload, rivals, started
from tests.support import BIN, write


def hook(folder, *words, stdin="", **env):
    command = [sys.executable, "-X", "importtime", BIN / "interlock-hook", *words]
    done = subprocess.run(
        command, cwd=folder, input=stdin.encode(), env=os.environ | env, capture_output=True
    )
    assert b"Traceback" not in done.stderr and done.returncode in (0, 1), done.stderr
    return done


def ended(pid):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
        if state[:1] in ("", "Z"):
            return True
        time.sleep(0.1)
    return False


@pytest.fixture
def server(repo):
    """Gives the id of the repository's server, and leaves none running."""

    def pid():
        return int(hook(repo, "--pid").stdout or 0)

    yield pid
    if repo.exists() and (last := pid()):
        hook(repo, "--stop")
        assert ended(last)


@pytest.mark.like_macos
def test_one_private_server_answers_racing_calls_and_the_client_stays_light(plane, server):
    _, bob = rivals(plane)
    calls = [payload("gemini", bob, bob / name, BOB) for name in ["shop.py", "a.txt", "b.txt"] * 2]
    with ThreadPoolExecutor(len(calls)) as pool:
        done = list(pool.map(lambda call: hook(bob, "gemini", stdin=call), calls))
    assert [b'"deny"' in each.stdout for each in done] == [True, False, False] * 2
    assert not any(b"attrs" in each.stderr for each in done), "a call was answered in process"
    assert Path(places.address(str(bob))).parent.stat().st_mode & 0o077 == 0

    imported = {line.split()[-1] for line in hook(bob, "gemini", stdin=calls[1]).stderr.decode().splitlines()}
    assert "interlock_hook.client" in imported
    assert not imported & {"interlock", "json", "socket", "subprocess", "tree_sitter"}

    os.kill(first := server(), signal.SIGKILL)
    assert hook(bob, "gemini", stdin=calls[0]).stdout == done[0].stdout
    assert server() not in (0, first)


def call_client(monkeypatch, capsys, sent):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(sent.encode())))
    monkeypatch.setattr("sys.argv", ["interlock-hook", "claude"])
    monkeypatch.setattr("os.isatty", lambda _: False)
    assert client.main() == 0
    return capsys.readouterr()


def test_calls_that_wait_do_not_hold_up_the_others(plane, server):
    alice, bob = rivals(plane)
    hook(alice, "claude", stdin=(sent := payload("claude", alice, alice / "a.txt", "")))
    with ExitStack() as stack, agent_lock(repo_of(plane), "bob"):
        for _ in range(40):
            stack.callback((waiting := wire.connect(places.address(str(bob)))).close)
            waiting.sendall(f"claude\0{bob}\0{payload('claude', bob, bob / 'b.txt', '')}".encode())
            waiting.shutdown(wire.SHUT_WR)
        first = server()
        assert hook(alice, "claude", stdin=sent).stdout == b"" and server() == first != 0


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the server outlives the client that starts it
def test_a_new_server_checks_an_edit_that_the_old_one_did_not_answer(plane, server, monkeypatch, capsys):
    _, bob = rivals(plane)
    denial = hook(bob, "claude", stdin=(sent := payload("claude", bob, bob / "shop.py", BOB))).stdout
    first, exchange = server(), wire.exchange

    def while_locked(*given):
        monkeypatch.setattr(wire, "exchange", exchange)
        with monkeypatch.context() as patch, agent_lock(repo_of(plane), "bob"):
            patch.setattr(wire, "ANSWER_SECONDS", 0.2)
            return exchange(*given)

    monkeypatch.setattr(wire, "exchange", while_locked)
    monkeypatch.delattr(client, "_in_process")
    assert call_client(monkeypatch, capsys, sent).out == denial.decode() and b'"deny"' in denial
    assert ended(first)


def test_the_client_answers_before_its_host_stops_waiting(plane, monkeypatch, capsys):
    _, bob = rivals(plane)
    monkeypatch.setenv("INTERLOCK_HOOK_SERVER", "off")
    monkeypatch.setattr(client, "MAX_SECONDS", 1)
    with agent_lock(repo_of(plane), "bob"):
        said = call_client(monkeypatch, capsys, json.dumps({"hook_event_name": "Stop", "cwd": str(bob)}))
        refusal = call_client(monkeypatch, capsys, payload("claude", bob, bob / "b.txt", "")).out
    assert '"deny"' in refusal and "Try again" in refusal
    assert "took over" in json.loads(said.out)["systemMessage"]


def test_cursors_odd_input_gets_the_same_verdict_with_no_server(plane, tmp_path, server):
    _, bob = rivals(plane, "café.py")
    plain = payload("cursor", bob, bob / "café.py", BOB)
    odd = payload("cursor", bob, bob / "café.py", BOB, cwd="", workspace_roots=[], cursor_version="2")
    # It comes through Claude Code's settings, from a folder outside the repository.
    done = hook(tmp_path, "claude", stdin="\ufeff\ufeff" + odd, INTERLOCK_HOOK_SERVER="off", LC_ALL="C")
    assert json.loads(done.stdout)["permission"] == "deny"
    assert done.stdout.decode() == plane.hook("cursor", plain) == plane.hook("cursor", "\ufeff" + odd)
    assert not server()


@pytest.mark.one_store
def test_an_uncontested_edit_loads_no_parser_or_server_library(plane):
    bob = started(plane, "bob")
    done = hook(bob, "claude", stdin=payload("claude", bob, bob / "a.py", BOB), INTERLOCK_HOOK_SERVER="off")
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert done.stdout == b"" and "apsw" in imported and not imported & {"tree_sitter", "mcp", "click"}


def test_the_server_follows_the_settings_and_leaves_when_idle(repo, server):
    call = payload("claude", repo, repo / "a.py", "")
    assert hook(repo, "claude", stdin=call).stdout == b""
    first = server()
    write(repo, {".interlock.toml": "test = "})
    assert (
        ".interlock.toml is not valid" in json.loads(hook(repo, "claude", stdin=call).stdout)["systemMessage"]
    )
    assert ended(first)
    write(repo, {".interlock.toml": "[hook]\nidle_seconds = 0.5"})
    assert hook(repo, "claude", stdin=call).stdout == b""
    assert not (pid := server()) or ended(pid)
    assert not os.path.exists(places.address(str(repo)))


def test_the_server_leaves_when_upgraded_or_its_repository_is_gone(repo, tmp_path):
    shutil.copytree(Path(places.__file__).parent, tmp_path / "site/interlock_hook")

    def pid_after_a_call():
        hook(
            repo,
            "claude",
            stdin=payload("claude", repo, repo / "a.py", ""),
            PYTHONPATH=str(tmp_path / "site"),
        )
        return int(hook(repo, "--pid", PYTHONPATH=str(tmp_path / "site")).stdout)

    try:
        old = pid_after_a_call()
        (tmp_path / "site/interlock_hook/server.py").touch()
        new = pid_after_a_call()
    finally:
        shutil.rmtree(repo)
    assert new != old and ended(old) and ended(new)


def test_a_fault_is_a_warning_in_the_hosts_own_terms(plane, repo, server):
    _, bob = rivals(plane)
    assert json.loads(hook(bob, "codex", stdin="not JSON").stdout).keys() == {"systemMessage"}
    assert "Did you mean 'claude'" in json.loads(hook(bob, "claud", stdin="{}").stdout)["systemMessage"]
    assert hook(bob).returncode == hook(bob, "claude", "--what").returncode == 1

    damaged = repo / "damaged.db"
    damaged.write_bytes(b"not a database" * 100)
    call = payload("cursor", bob, bob / "shop.py", BOB)
    reply = json.loads(hook(bob, "cursor", stdin=call, INTERLOCK_DB=str(damaged)).stdout)
    assert "permission" not in reply and "damaged.db" in reply["additional_context"]


def test_outside_a_repository_it_says_nothing(tmp_path):
    assert hook(tmp_path, "claude", stdin=payload("claude", tmp_path, tmp_path / "a", "")).stdout == b""


@pytest.mark.like_macos
def test_doctor_runs_each_installed_command_on_a_conflict(plane, repo, tmp_path):
    plane.init(agent=list(HOSTS))
    found = plane.doctor()
    assert found.healthy, found
    assert [check.name for check in found.checks if "denied one" in check.detail] == list(HOSTS)

    write(tmp_path, {"interlock-hook": "#!/bin/sh\n"})
    (tmp_path / "interlock-hook").chmod(0o755)
    plane.uninstall(agent=["codex"])
    for name, folder in ((".cursor/hooks.json", tmp_path), (".gemini/settings.json", tmp_path / "gone")):
        (repo / name).write_text((repo / name).read_text().replace(str(BIN), str(folder)))
    write(repo, {".claude/settings.json": '{"disableAllHooks": true}'})
    failed = " ".join(f"{c.name}: {c.detail}" for c in plane.doctor().checks if c.result == "failed")
    assert all(
        words in failed for words in ("let a conflict through", "gemini: inactive", "claude: inactive")
    )

    missing = json.loads((repo / ".gemini/settings.json").read_text())["hooks"]["BeforeTool"][0]["hooks"][0]
    done = subprocess.run(missing["command"], shell=True, capture_output=True)
    assert done.returncode == 1 and b"gone/interlock-hook" in done.stderr


@pytest.mark.one_store
def test_a_repository_that_git_refuses_is_not_called_healthy_or_empty(plane, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    (failed,) = (check for check in plane.doctor().checks if check.result == "failed")
    assert failed.name == "git" and "safe.directory" in failed.detail
    with pytest.raises(InterlockError, match="dubious ownership"):
        plane.status()


def test_doctor_finds_a_damaged_store(repo):
    write(repo, {".git/interlock/plane.db": b"damaged" * 1000})
    with Plane.open(repo=repo) as plane:
        assert [check.name for check in plane.doctor().checks if check.result == "failed"] == ["store"]


def test_a_crash_is_a_printable_warning_and_a_large_payload_starts_no_server(
    repo, monkeypatch, capsys, server
):
    def crash(*_):
        raise RuntimeError("in \x1b[2J.py")

    sent = payload("claude", repo, repo / "a.py", "x" * client.MAX_SERVED)
    monkeypatch.setattr("interlock_agents.decide.decide", crash)
    said = call_client(monkeypatch, capsys, sent)
    assert not server()
    assert json.loads(said.out) == {"systemMessage": said.err.strip()}
    assert "RuntimeError" in said.err and said.err.strip().isprintable()

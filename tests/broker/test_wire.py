"""The socket and the request parser, under clients that behave badly."""

import json
import random
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from interlock import InterlockError, sandbox
from interlock_broker import server, sockets
from interlock_broker.options import Command, read_commands
from interlock_broker.protocol import OPERATIONS, failure, parse, to_line
from interlock_broker.reads import Reader
from tests.broker.harness import TOKEN, file, rename


@pytest.fixture
def wire(site):
    operations = [file("write", "a"), file("extend", "log"), file("test", "t")]
    broker = site.serve({"a": "a", "log": ""}, *operations, commands={"t": Command(("true",))})
    path = Path(site.stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "socket")
    listener = site.stack.enter_context(sockets.listening(path))
    site.stack.enter_context(server.answering(listener, TOKEN.encode(), broker.handle))
    return path


def ask(path, operation, /, **arguments):
    return sockets.call(path, {"op": operation, "token": TOKEN, **arguments}, 30)


def connect(path, data=b""):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(path))
    client.sendall(data)
    return client


def reply_to(client):
    client.settimeout(30)
    with client, client.makefile("rb") as stream:
        return json.loads(stream.readline())


def test_bad_requests_get_a_refusal_that_names_the_cause(site, wire):
    signed = f'{{"token": "{TOKEN}", "path": "a", '.encode()
    for line, cause in {
        b"": "not valid JSON",
        b"\xff\xfe\xfd": "not valid JSON",
        b"[]": "not a JSON object",
        b"[" * 100_000: "not valid JSON",
        b" " * 6_000_000: "larger than",
        b'{"op": "health"}': "token",
        b'{"op": "health", "token": "\\ud800"}': "token",
        signed + b'"op": "read"}': "no operation",
        signed + b'"op": "sync", "whith": ["x"]}': "takes no 'whith'",
        signed + b'"op": "write_file"}': "needs 'content'",
        signed + b'"op": "write_file", "content": 1}': "expected text",
        signed + b'"op": "read_file", "path": "b"}': "appears twice",
        signed + b'"op": "read_file", "start_line": "1"}': "whole number",
        signed
        + b'"op": "replace_lines", "start_line": 1, "end_line": 1, "contents": "x"}': "needs 'content'",
    }.items():
        reply = reply_to(connect(wire, line + b"\n"))
        assert (reply["ok"], reply["error_type"]) == (False, "BrokerError") and cause in reply["error"], reply
    client = connect(wire, b"\xef\xbb\xbf" + signed + b'"op": "read_file", "extra": 1}\r')
    client.shutdown(socket.SHUT_WR)
    assert reply_to(client)["content"] == "a"
    assert wire.stat().st_mode & 0o777 == 0o600


def test_slow_clients_hold_up_nobody_and_are_sent_away(wire, monkeypatch):
    monkeypatch.setattr(server, "MAX_WAITING", 8)
    monkeypatch.setattr(server, "CLIENT_TIMEOUT_SECONDS", 600)
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(wire, b'{"op": ')) for _ in range(20)]
        assert ask(wire, "read_file", path="a")["content"] == "a"
        assert "too slowly" in reply_to(idle[0])["error"]
        monkeypatch.setattr(server, "CLIENT_TIMEOUT_SECONDS", 0.05)
        assert "too slowly" in reply_to(connect(wire))["error"]


def test_large_requests_share_a_budget_that_small_ones_do_not_need(wire, monkeypatch):
    monkeypatch.setattr(server, "MAX_BUFFERED_BYTES", 100_000)
    large = {"path": "a", "content": "x" * 200_000}
    assert ask(wire, "write_file", **large)["ok"]
    with connect(wire, b" " * 3_000_000) as stalled:
        assert "too many large" in ask(wire, "write_file", **large)["error"]
        assert "too many large" in ask(wire, "read_file", path="a")["error"]
        assert ask(wire, "append_file", path="log", content="x")["ok"]
        stalled.sendall(b"\n")
        assert "not valid JSON" in reply_to(stalled)["error"]
    assert ask(wire, "read_file", path="a")["content"] == large["content"]


def test_a_running_command_holds_up_nobody(wire, monkeypatch):
    started, finish, run = threading.Event(), threading.Event(), sandbox.run
    monkeypatch.setattr(sandbox, "run", lambda *a, **k: (started.set(), finish.wait(30), run(*a, **k))[2])
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(ask, wire, "run_command", name="t", request_id="1")
        assert started.wait(30)
        assert ask(wire, "write_file", path="a", content="meanwhile")["ok"]
        assert "still running" in ask(wire, "run_command", name="t", request_id="1")["error"]
        finish.set()
        assert running.result()["ok"]
    assert ask(wire, "run_command", name="t", request_id="1") == running.result()


def test_a_search_holds_up_nobody_and_serves_only_what_is_true_at_its_end(site, wire, monkeypatch):
    scanned, finish, scan = threading.Event(), threading.Event(), Reader.scan
    monkeypatch.setattr(Reader, "scan", lambda *a: (scan(*a), scanned.set(), finish.wait(30))[0])
    assert ask(wire, "append_file", path="log", content="a log")["ok"]
    with ThreadPoolExecutor(1) as pool:
        searching = pool.submit(ask, wire, "search_text", query="a")
        assert scanned.wait(30)
        assert ask(wire, "write_file", path="a", content="\nagain")["ok"]
        site.amend(file("write", "a"))
        finish.set()
        assert searching.result()["matches"] == [{"path": "a", "line": 2, "text": "again"}]


def test_parallel_clients_lose_no_write(site, wire):
    def append(n):
        return ask(wire, "append_file", path="log", content=f"{n % 20}\n", request_id=n % 20)["ok"]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(append, range(40)))
    assert sorted(map(int, site.read("log").split())) == list(range(20))
    site.accepted()


def test_a_socket_path_takes_over_only_a_dead_socket(wire):
    (other := wire.with_name("notes")).write_text("mine")
    for path in (wire, other):
        with pytest.raises(InterlockError, match="in use"), sockets.listening(path):
            pass
    assert other.read_text() == "mine" and ask(wire, "health")["ok"]
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(wire.with_name("dead")))
    with pytest.raises(InterlockError, match="no broker answers"):
        ask(wire.with_name("dead"), "health")
    with sockets.listening(wire.with_name("dead")):
        pass


def test_a_long_socket_path_maps_to_a_private_folder(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("CLAIM_PLANE_SOCKET_DIR", folder)
        short = sockets.locate(tmp_path / ("x" * 100))
        assert short.parent == Path(folder) and short != sockets.locate(tmp_path / ("y" * 100))
        Path(folder).chmod(0o777)
        with pytest.raises(InterlockError, match="only you"):
            sockets.locate(tmp_path / ("x" * 100))


def test_the_commands_file_takes_each_form(tmp_path):
    path = tmp_path / "commands.json"
    forms = {"a": "make # it's quick", "b": ["make"], "c": {"command": "make", "timeout_seconds": 5}}
    path.write_text(json.dumps(forms), encoding="utf-8-sig")
    assert [(each.argv[-1], each.timeout_seconds) for each in read_commands(path).values()] == [
        *(("make # it's quick", 300), ("make", 300), ("make", 5))
    ]
    for bad in ([], {"a": []}, {"a": " "}, {"a": "make\0"}, {"a": 1}, {"a": {"argv": ["x"], "timeout": 1}}):
        path.write_text(json.dumps(bad))
        with pytest.raises(InterlockError, match=r"commands\.json"):
            read_commands(path)


VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    10**30,
    1.5,
    [],
    {},
    [["a"]],
    "",
    ".",
    "..",
    "/",
    "a",
    "d/a",
    "d/b",
    "d",
    "\0",
]
VALUES += [
    "\ud800",
    "\udcff",
    "d/\n",
    "d/*",
    "d/[",
    "d/:x",
    "d/ ",
    "é" * 600,
    "base64",
    "eA==",
    ".git",
    "d/.gitignore",
]
FIELDS = [
    "path",
    "target_path",
    "query",
    "content",
    "name",
    "start_line",
    "end_line",
    "max_results",
    "encoding",
]


def fuzzed(chance):
    request = {"op": chance.choice(OPERATIONS), "token": TOKEN, "path": "d/a", "target_path": "d/b"}
    request |= {"content": "x\n", "query": "x", "name": "t", "start_line": 1, "end_line": 1}
    for name in chance.sample([*FIELDS, *FIELDS[:2] * 3, "op", "token", "request_id", "command"], 2):
        request[name] = chance.choice(VALUES)
    line = bytearray(json.dumps(request).encode())
    for _ in range(chance.choice([0, 0, 1, 3])):
        at = chance.randrange(len(line))
        line[at : at + chance.randrange(3)] = chance.choice(
            [chance.randbytes(1), b'"', b"\\u", b"{", b"9" * 5000]
        )
    return bytes(line)


def test_fuzzed_requests_give_a_reply_and_keep_the_records_whole(site):
    scope = [file(access, "d/**") for access in ("write", "extend", "delete")]
    broker = site.serve({"d/a": "a\n", "a": "hidden"}, *scope, rename("d/**", "d/**"))
    chance, parsed = random.Random(6), []
    for line in (fuzzed(chance) for _ in range(5000)):
        try:
            parsed.append(parse(line, TOKEN.encode()))
        except InterlockError as error:
            assert json.loads(to_line(failure(error)))["ok"] is False
    replies = [json.loads(to_line(broker.handle(request))) for request in parsed[:300]]
    assert {reply.get("error_type") for reply in replies} == {None, "BrokerError"}
    assert len(replies) == 300 and "hidden" not in str(replies) and site.read("a") == b"hidden"
    site.accepted()

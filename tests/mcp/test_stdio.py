import json
import signal
import subprocess

import pytest

from interlock import InterlockError, Plane
from interlock_mcp.command import main
from tests.mcp.clients import PATIENCE, piped, request, tool_request
from tests.support import BIN, intent_data


def result(message):
    return json.loads(message["result"]["content"][0]["text"])


@pytest.mark.like_macos
def test_a_bare_client_is_answered_in_order_whatever_else_it_sends(repo, tmp_path):
    noise = [
        "[]",
        "",
        "{not json",
        b"\xff\xfe\xfd",
        "[" * 100_000,
        '"' + "x" * 17 * 2**20 + '"',
        '{"jsonrpc": "2.0", "method": "notifications/unheard_of"}',
        '{"jsonrpc": "2.0", "id": "\\ud800", "method": "ping"}',
        '{"jsonrpc": "2.0", "id": {}, "method": "ping"}',
        '{"jsonrpc": "2.0", "id": 99, "result": {}}',
    ]
    deep = json.loads("[" * 400 + "]" * 400)
    lines = [
        "\ufeff"
        + tool_request(1, "admit_change_intent", intent=intent_data("a", "café.py", base="main"))
        + "\r",
        *noise,
        tool_request(2, "admit_change_intent", intent=intent_data("b", "café.py", base="main")),
        tool_request(3, "release_intent", intent_id="a"),
        tool_request(4, "admit_change_intent", intent=intent_data("b", "café.py", base="main")),
        tool_request(5, "admit_change_intent", intent=deep),
        tool_request(6, "wait", timeout=3600),
        request(7, "unheard/of"),
        '{"id": 8, "method": "initialize"}',
        '{"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": []}',
        request(10, "unheard\ud800of"),
        tool_request(11, "get_worker_context", intent_id="\ud800"),
        request("last", "ping"),
    ]
    replies = piped(repo, lines, "--db", tmp_path / "other.db", "--explor")
    assert replies.keys() == {*range(1, 12), "last", "\ud800", None}
    assert [result(replies[n])["allowed"] for n in (1, 2, 4)] == [True, False, True]
    assert "error" in replies[5] or replies[5]["result"]["isError"]
    assert result(replies[6])["reason"] == "timeout"
    assert [replies[n]["error"]["code"] for n in (7, 9)] == [-32601, -32600]
    assert replies[8]["result"]["protocolVersion"] == "2024-11-05"
    with Plane.open(tmp_path / "other.db", repo=repo) as plane:
        assert [record.intent_id for record in plane.intents(active=True)] == ["b"]


def test_later_calls_keep_their_order_report_progress_and_can_be_cancelled(repo):
    pipe = subprocess.PIPE
    with subprocess.Popen([BIN / "interlock-mcp", "--explor"], cwd=repo, stdin=pipe, stdout=pipe) as server:

        def exchange(*lines, replies=1):
            server.stdin.write("".join(f"{line}\n" for line in lines).encode())
            server.stdin.flush()
            return [json.loads(server.stdout.readline()) for _ in range(replies)]

        def admit(number):
            return tool_request(
                number, "admit_change_intent", intent=intent_data(f"i{number}", "a.py", base="main")
            )

        assert result(exchange(admit(1))[0])["allowed"]
        answers = exchange(admit(2), tool_request(3, "release_intent", intent_id="i1"), admit(4), replies=3)
        assert {a["id"]: result(a).get("allowed") for a in answers} == {2: False, 3: None, 4: True}

        waiting = request(
            5, "tools/call", name="wait", arguments={"timeout": 600}, _meta={"progressToken": "p"}
        )
        [progress] = exchange(waiting)
        assert (progress["method"], progress["params"]["progressToken"]) == ("notifications/progress", "p")
        cancel = json.dumps(
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 5}}
        )
        [refused] = exchange(cancel, tool_request(6, "land"))
        assert refused["id"] == 6 and refused["result"]["isError"]
        assert exchange(request("still", "ping"))[0]["id"] == "still"
        [malformed] = exchange(request(7, "tools/call", name="wait", arguments=[]))
        assert malformed["error"]["code"] == -32602

        assert exchange(tool_request(8, "signal", to="mcp_agent", content="go"))[0]["id"] == 8
        exchange(tool_request(9, "wait"), replies=0)
        last = {m["id"]: result(m) for m in map(json.loads, server.communicate()[0].splitlines())}
    assert last.keys() == {9} and last[9]["reason"] == "signal"


def test_a_client_may_send_more_than_a_pipe_holds_before_it_reads_and_then_interrupt(repo):
    pipe, names = subprocess.PIPE, [f"{number}{'x' * 100_000}" for number in range(20)]
    with subprocess.Popen([BIN / "interlock-mcp"], cwd=repo, stdin=pipe, stdout=pipe) as server:
        server.stdin.write("".join(f"{tool_request(name, 'list_agents')}\n" for name in names).encode())
        server.stdin.flush()
        assert [json.loads(server.stdout.readline())["id"] for _ in names] == names
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == 1


def test_the_store_and_plugins_are_chosen_as_for_any_command(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLOCK_DB", str(tmp_path / "chosen.db"))
    lines = [request(1, "tools/list"), tool_request(2, "status")]
    replies = piped(repo, lines, "--plugin", "no:memory", "--tools", "agent")
    names = {tool["name"] for tool in replies[1]["result"]["tools"]}
    assert "status" in names and names.isdisjoint({"learn", "land"})
    assert (tmp_path / "chosen.db").exists()


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--tools", "some"], "invalid choice"), (["--semantic"], "needs a lexicon")]
)
def test_bad_flags_stop_the_server_before_it_serves(repo, monkeypatch, flags, cause):
    monkeypatch.chdir(repo)
    with pytest.raises(InterlockError, match=cause):
        main(flags)

import asyncio
import json
import random
import subprocess
import sys
from threading import Event, Thread, current_thread

import pytest
from mcp import Client, Implementation
from mcp_types.methods import validate_server_result

from interlock import Plane, hookimpl, operation
from interlock.lifecycle.notices import notify
from interlock_mcp import scheduling, stdio, watch
from tests.mcp.clients import MODES, PATIENCE, Session, answers, request, server_on, tool_request
from tests.memory.fixtures import work_as
from tests.support import BIN, intent_data

MODERN = "2026-07-28"
BOARD = "interlock://whiteboard"


def envelope(revision=MODERN):
    parts = {"protocolVersion": revision, "clientCapabilities": {}}
    return {f"io.modelcontextprotocol/{name}": value for name, value in parts.items()}


def by_id(said):
    return {message["id"]: message for message in said if "id" in message}


@pytest.mark.parametrize("mode", MODES)
def test_the_host_is_known_by_the_name_that_it_gives(plane, mode):
    async def scenario():
        async with Client(
            server_on(plane), mode=mode, client_info=Implementation(name="host", version="1")
        ) as client:
            await client.call_tool("who_am_i", {})

    asyncio.run(scenario())
    assert [member.harness for member in plane.list_agents()] == ["host"]


def test_a_call_with_no_handshake_is_checked_and_answered_by_its_revision(plane):
    lines = [
        request(1, "tools/call", name="list_agents", _meta=envelope()),
        request(2, "tools/call", name="list_agents", _meta=envelope("2099-01-01")),
        request(3, "tools/call", name=7, _meta=envelope()),
        request(4, "tools/list", _meta=envelope()),
    ]
    said = by_id(answers(plane, lines))
    validate_server_result("tools/call", MODERN, said[1]["result"])
    assert said[1]["result"]["_meta"] == said[4]["result"]["_meta"]
    assert (said[2]["error"]["code"], said[2]["error"]["data"]["supported"]) == (-32022, [MODERN])
    assert said[3]["error"]["code"] == -32602


def test_a_stream_is_closed_when_input_ends_unless_it_was_cancelled(plane):
    wanted = {"notifications": {"resourceSubscriptions": [BOARD]}, "_meta": envelope()}
    cancel = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    lines = [
        request(1, "subscriptions/listen", **wanted),
        request(2, "subscriptions/listen", **wanted),
        cancel,
    ]
    assert [number for number, said in by_id(answers(plane, lines)).items() if "result" in said] == [2]


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
def test_a_number_that_json_cannot_hold_is_not_stored(plane, number):
    line = tool_request(1, "admit_change_intent", intent=intent_data("a", "x.py", metadata={"n": "HERE"}))
    [said] = answers(plane, [line.replace('"HERE"', number)])
    assert said["id"] == 1 and "finite" in said["error"]["message"] and plane.intents() == []


def test_a_client_that_leaves_without_a_word_ends_the_server(plane):
    assert answers(plane, []) == []


def test_a_batch_is_refused_rather_than_left_waiting(plane):
    [said] = answers(plane, [f"[{request(1, 'ping')}]"])
    assert "batch" in said["error"]["message"]


def test_subscriptions_are_limited(plane, monkeypatch):
    monkeypatch.setattr(watch, "MAX_WATCHED", 2)
    uris = [f"interlock://agents/{name}/inbox" for name in ("x" * 2000, "a", "b", "a", "c")]
    said = by_id(answers(plane, [request(n, "resources/subscribe", uri=uri) for n, uri in enumerate(uris)]))
    assert [n for n in range(5) if "the limit is" in str(said[n].get("error"))] == [0, 4]


@pytest.fixture
def steps(plane):
    """Adds the tool `step`, which runs the function that has its number in this dict."""
    plane.host.register("steps", Steps())
    yield STEPS
    STEPS.clear()


STEPS = {}


@operation()
def step(plane: Plane, number: int) -> bool:
    """Run a test's function."""
    return bool(STEPS[number]())


class Steps:
    @hookimpl
    def interlock_operations(self):
        return {"step": f"{__name__}:step"}


def test_a_flood_waits_outside_the_server_and_keeps_its_order(plane, steps, monkeypatch):
    monkeypatch.setattr(scheduling, "TURN_SECONDS", PATIENCE)
    monkeypatch.setattr(stdio, "MAX_UNANSWERED_BYTES", 5 * stdio.MIN_REQUEST_BYTES)
    read, full, ran, parse = [], Event(), [], stdio.parse

    def counting(line, **options):
        read.append(line)
        if len(read) == 5:  # one runs, and four wait
            full.set()
        return parse(line, **options)

    def first():
        assert full.wait(PATIENCE)
        Event().wait(0.05)
        ran.append(f"{len(read)} read")

    monkeypatch.setattr(stdio, "parse", counting)
    steps |= {n: lambda n=n: ran.append(n) for n in range(1, 20)} | {0: first}
    answers(plane, [tool_request(n, "step", number=n) for n in range(20)])
    assert ran == ["5 read", *range(1, 20)]


def test_calls_sent_together_share_few_threads_and_a_slow_one_is_overtaken(plane, steps, monkeypatch):
    monkeypatch.setattr(scheduling, "TURN_SECONDS", PATIENCE)
    threads, overtaken = set(), Event()
    steps |= {0: lambda: threads.add(current_thread()), 1: lambda: overtaken.wait(PATIENCE), 2: overtaken.set}
    answers(plane, [tool_request(n, "step", number=0) for n in range(300)])
    assert len(threads) <= 2
    monkeypatch.setattr(scheduling, "TURN_SECONDS", 0.01)
    said = by_id(answers(plane, [tool_request(n, "step", number=n) for n in (1, 2)]))
    assert said[1]["result"]["content"][0]["text"] == "true"


def test_only_so_many_calls_run_at_once(plane, steps, monkeypatch):
    monkeypatch.setattr(scheduling, "TURN_SECONDS", 0.001)
    monkeypatch.setattr(scheduling, "MAX_RUNNING", 3)
    running, peaks = set(), []

    def slow():
        running.add(current_thread())
        Event().wait(0.05)
        peaks.append(len(running))
        running.remove(current_thread())

    steps[0] = slow
    answers(plane, [tool_request(n, "step", number=0) for n in range(10)])
    assert len(peaks) == 10 and max(peaks) <= 3


def test_a_script_that_uses_one_id_throughout_gets_every_answer(plane):
    lines = [tool_request(1, "claim_artifact", identifier=name, owner="ann") for name in "ABC"]
    assert ["result" in message for message in answers(plane, lines)] == [True] * 3
    assert len(plane.claims()) == 3


def test_a_plugin_that_exits_fails_only_its_own_call(plane, steps):
    steps |= {1: sys.exit, 2: lambda: True}
    said = by_id(answers(plane, [tool_request(n, "step", number=n) for n in (1, 2)]))
    assert [said[n]["result"]["isError"] for n in (1, 2)] == [True, False]


def test_a_client_may_send_many_requests_before_it_reads(repo):
    lines = [request(n, "tools/list", padding="x" * 10_000) + "\n" for n in range(30)]
    pipe = subprocess.PIPE
    with subprocess.Popen([BIN / "interlock-mcp"], cwd=repo, stdin=pipe, stdout=pipe) as process:
        sending = Thread(target=process.stdin.write, args=["".join(f"{line}\n" for line in lines).encode()])
        sending.start()
        sending.join(PATIENCE)
        stuck = sending.is_alive()
        if stuck:
            process.kill()
        assert not stuck and len(process.communicate()[0].splitlines()) == 30


ODD = [None, True, -1, 2**70, 0.5, "", "*", "\0", "\ud800", "\x1b[2J", "x" * 9000, [], [[]], {}, {"": None}]


def damaged(rng, value):
    """A copy with one part replaced or left out."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(ODD)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.15:
        del copy[key]
    else:
        copy[key] = damaged(rng, copy[key])
    return copy


def fuzzed(rng, meta):
    calls = {
        "learn": {"content": "a", "type": "fact", "pin": "README.md", "concepts": ["b"], "confidence": 1},
        "recall": {"query": "a", "top_k": 2, "effort": 1, "scope": "user"},
        "forget": {"memory_id": "0" * 8},
        "list_memories": {"limit": 5, "type": "fact"},
        "get_knowledge_graph": {"around": "file:a", "limit": 5},
        "who_am_i": {"token_budget": 200, "agent_id": "a"},
        "signal": {"to": "a", "content": "b", "vector_clock": {"a": 1}, "sender_id": str(rng.random())},
        "read_signals": {"limit": 5, "agent_id": "a"},
        "ack_signals": {"signal_ids": ["0" * 8], "agent_id": "a"},
        "write_whiteboard": {"key": "a", "value": "b", "expected_version": 0},
        "read_whiteboard": {"key": "a"},
        "list_whiteboard": {"prefix": "a"},
        "wait": {"timeout": 0, "intent_id": "a"},
        "admit_change_intent": {"intent": intent_data("a", "x.py")},
    }
    others = {
        "initialize": {"protocolVersion": "2025-11-25", "clientInfo": {"name": "a", "version": "1"}},
        "resources/read": {"uri": "interlock://agents/a/inbox"},
        "resources/subscribe": {"uri": BOARD},
        "resources/unsubscribe": {"uri": BOARD},
        "subscriptions/listen": {"notifications": {"resourceSubscriptions": [BOARD]}},
        "notifications/cancelled": {"requestId": "none"},
        "ping": {},
    }
    if rng.random() < 0.3:
        method, params = rng.choice(list(others.items()))
        return {"method": method, "params": damaged(rng, params | {"_meta": meta})}
    name, arguments = rng.choice(list(calls.items()))
    params = {"name": name, "arguments": arguments, "_meta": meta | {"progressToken": 1}}
    params = params | {"arguments": damaged(rng, arguments)} if rng.random() < 0.7 else damaged(rng, params)
    return {"method": "tools/call", "params": params}


@pytest.mark.one_store
@pytest.mark.parametrize(("seed", "meta"), [(1, {}), (2, envelope())])
def test_every_damaged_request_gets_one_answer_and_none_meets_a_fault(plane, caplog, seed, meta):
    rng, lines = random.Random(seed), [request("first", "tools/list", _meta=meta)]
    for number in range(200):
        line = json.dumps({"jsonrpc": "2.0", "id": number, **fuzzed(rng, meta)}).encode()
        cut = rng.randrange(len(line))
        notification = json.dumps({"jsonrpc": "2.0", **fuzzed(rng, meta)})
        lines += [line, rng.choice([line[:cut], line[cut:][1:], rng.randbytes(20), notification])]
    said = [message for message in answers(plane, lines) if message.get("id") not in (None, "first")]
    assert sorted(message["id"] for message in said) == list(range(200))
    faults = [
        m for m in said if "a fault in Interlock" in str(m) or m.get("error", {}).get("code") in (0, -32603)
    ]
    assert faults == [] and [record for record in caplog.records if record.exc_info] == []


def test_no_agent_s_text_can_steer_the_terminal_of_another_s_host(plane):
    text = "a\x1b]0;x\x07\x9b2J\u202eb\rc"
    work_as(plane, "bob")
    plane.learn(text, agent_id="ann\x9b")
    plane.signal("bob", text)
    plane.write_whiteboard("note", text)
    with plane.write() as tx:
        notify(tx, "bob", "ann", "changed", text)
    tools = ["list_memories", "read_signals", "list_whiteboard", "who_am_i", "wait", "get_knowledge_graph"]
    said = by_id(answers(plane, [tool_request(tool, tool) for tool in tools]))
    blocks = [block["text"] for message in said.values() for block in message["result"]["content"]]
    assert all(line.isprintable() for block in blocks for line in block.split("\n"))
    assert any(block.startswith("Interlock news") and "a\\u001b" in block for block in blocks)
    assert Session(plane).call("read_signals").result[0]["content"] == text

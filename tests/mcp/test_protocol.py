"""What the protocol's revisions require of errors and batches."""

import json

import pytest

from interlock_mcp.messages import MAX_BATCH
from tests.mcp.clients import answers, request, tool_request
from tests.mcp.test_wire import by_id, envelope

NOWHERE = "interlock://nothing"


def hello(revision="2025-03-26"):
    return request("hello", "initialize", protocolVersion=revision)


def batch(*lines):
    return f"[{','.join(lines)}]"


def notification(method, **params):
    return json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params})


@pytest.mark.parametrize("meta", [{}, envelope()])
def test_an_unknown_tool_is_a_protocol_error_and_a_withheld_one_is_a_failure(plane, meta):
    said = by_id(answers(plane, [request(n, "tools/call", name=n, _meta=meta) for n in ("recal", "audit")]))
    assert said["recal"]["error"]["code"] == -32602 and "'recall'" in said["recal"]["error"]["message"]
    assert said["audit"]["result"]["isError"]


@pytest.mark.parametrize(("meta", "code"), [({}, -32002), (envelope(), -32602)])
@pytest.mark.parametrize("uri", [NOWHERE, "interlock://intents/nobody/context"])
def test_a_missing_resource_has_the_code_of_its_revision(plane, uri, meta, code):
    [said] = answers(plane, [request(1, "resources/read", uri=uri, _meta=meta)])
    assert said["error"]["code"] == code


def test_a_result_has_only_the_fields_of_its_revision(plane):
    [old] = answers(plane, [tool_request(1, "list_agents")])
    assert old["result"] == {"content": [{"type": "text", "text": "[]"}], "isError": False}


def test_a_batch_runs_in_order_and_has_one_reply(plane):
    claims = [tool_request(owner, "claim_artifact", identifier="A", owner=owner) for owner in ("ann", "bob")]
    line = batch(notification("initialized"), *claims, request(3, "nothing"), "7")
    _, replies = answers(plane, [hello(), line])
    assert {reply["id"]: "result" in reply for reply in replies} == {
        "ann": True,
        "bob": True,
        3: False,
        None: False,
    }
    assert [claim.owner for claim in plane.claims()] == ["ann"]


def test_batches_keep_their_own_replies_and_notifications_get_none(plane):
    lines = [batch(request(n, "ping"), tool_request(n + 1, "list_agents")) for n in (1, 3)]
    _, *said = answers(plane, [hello(), batch(notification("initialized")), *lines])
    assert [sorted(by_id(replies)) for replies in said] == [[1, 2], [3, 4]]


def test_a_cancelled_call_does_not_hold_up_its_batch(plane):
    line = batch(request(1, "ping"), tool_request(2, "wait", timeout=50))
    said = answers(plane, [hello(), line, notification("cancelled", requestId=2)])
    assert [list(by_id(each)) for each in said if isinstance(each, list)] == [[1]]


@pytest.mark.parametrize(("revision", "size"), [("2025-06-18", 1), ("2025-03-26", MAX_BATCH + 1)])
def test_a_batch_is_refused_by_a_later_revision_or_if_it_is_too_long(plane, revision, size):
    said = by_id(answers(plane, [hello(revision), batch(*[request(1, "ping")] * size)]))
    assert said.keys() == {"hello", None} and "batch" in said[None]["error"]["message"]


def test_a_byte_order_mark_changes_nothing(plane):
    assert answers(plane, ["\ufeff" + request(1, "ping")]) == [{"jsonrpc": "2.0", "id": 1, "result": {}}]

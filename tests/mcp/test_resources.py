import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

from interlock_mcp import watch
from tests.mcp.clients import MODES, Session, server_on, subscriber
from tests.memory.fixtures import work_as
from tests.support import BIN, intent, write

CONSTITUTION = "interlock://active_constitution"
BOARD = "interlock://whiteboard"


def test_every_listed_resource_can_be_read(plane):
    plane.admit(intent("feature/é x", "x.py"))
    plane.learn("Here only")
    plane.learn("Everywhere", scope="user")
    work_as(plane, "feature/é x")
    session = Session(plane, agent_only=True)
    uris = [resource.uri for resource in session.ask("list_resources").resources]
    texts = {uri: session.ask("read_resource", uri).contents[0].text for uri in uris}
    own = "feature%2F%C3%A9%20x"
    assert json.loads(texts[f"interlock://intents/{own}/context"])["intent_id"] == "feature/é x"
    assert {f"interlock://intents/{own}/notices", f"interlock://agents/{own}/inbox", BOARD} < texts.keys()
    assert json.loads(texts["interlock://graph"])["topological_order"] == ["feature/é x"]
    for scope, content in [("universal", "Everywhere"), ("incarnational", "Here only")]:
        nodes = json.loads(texts[f"interlock://{scope}/knowledge_graph"])["nodes"]
        assert [node["label"] for node in nodes] == [content]
    assert session.ask("read_resource", "tur://active_constitution").contents[0].text == texts[CONSTITUTION]
    assert "no resource" in str(session.ask("read_resource", "interlock://nothing"))
    assert len(session.ask("list_resource_templates").resource_templates) >= 4


@pytest.mark.parametrize("mode", MODES)
def test_a_subscriber_hears_of_changes_to_its_resource_alone(plane, mode):
    changes = {
        "tur://universal/knowledge_graph": lambda: plane.learn("Everywhere", scope="user"),
        "interlock://incarnational/knowledge_graph": lambda: plane.learn("Here"),
        "interlock://agents/bob/inbox": lambda: plane.signal("bob", "hello"),
        "interlock://intents/later/context": lambda: plane.admit(intent("later", "x.py")),
        BOARD: lambda: plane.write_whiteboard("plan", "one"),
    }

    async def scenario():
        async with subscriber(server_on(plane), mode, list(changes)) as (_, heard):
            for uri, change in changes.items():
                plane.signal("cy", "for somebody else")
                change()
                assert await heard() == uri

    asyncio.run(scenario())


def test_a_burst_is_coalesced_and_unsubscribing_ends_it(plane):
    graph = "interlock://graph"

    async def scenario():
        async with subscriber(server_on(plane), "legacy", [BOARD, graph]) as (client, heard):
            for n in range(20):
                plane.write_whiteboard("plan", str(n))
            told = [await heard()]
            await client.unsubscribe_resource(BOARD)
            for name in ("a", "b"):
                plane.write_whiteboard("plan", name)
                plane.admit(intent(name, f"{name}.py"))
                told.append(await heard())
                while told[-1] != graph:
                    told.append(await heard())
            return told

    assert asyncio.run(scenario()) in ([BOARD, graph, graph], [BOARD, BOARD, graph, graph])


def test_a_change_with_no_commit_is_heard_too(plane, repo, monkeypatch):
    monkeypatch.setattr(watch, "RECHECK_SECONDS", 0.05)
    monkeypatch.setattr(watch, "IDLE_PAUSE", 1)

    async def scenario():
        async with subscriber(server_on(plane), "legacy", [CONSTITUTION]) as (_, heard):
            for text in ("Be brief.", "Be kind."):
                write(repo, {"PERSONA.md": text})
                assert await heard() == CONSTITUTION

    asyncio.run(scenario())


@pytest.mark.parametrize("mode", MODES)
def test_one_server_process_learns_and_the_subscribed_other_hears(plane, repo, mode):
    process = StdioServerParameters(command=str(BIN / "interlock-mcp"), cwd=repo, env=dict(os.environ))
    unasked = []

    async def on_message(message):
        unasked.append(message)

    async def scenario():
        async with (
            subscriber(process, mode, [CONSTITUTION]) as (listener, heard),
            Client(process, mode=mode, message_handler=on_message) as learner,
        ):
            await learner.call_tool("learn", {"content": "Never use cat in shell commands"})
            assert await heard() == CONSTITUTION
            await learner.call_tool("list_agents", {})
            return listener.protocol_version, (await listener.read_resource(CONSTITUTION)).contents[0].text

    revision, text = asyncio.run(scenario())
    assert (revision >= "2026-07-28") == (mode == "auto")
    assert "Never use cat" in text and unasked == []

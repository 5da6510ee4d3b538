import asyncio
import json
from pathlib import Path
from threading import Event

import jsonschema
import pytest
from mcp import Client

from interlock import Plane, hookimpl, operation
from interlock.lifecycle.notices import notify
from interlock.testing import TransportSuite
from tests.mcp.clients import MODES, PATIENCE, Session, reply, server_on
from tests.memory.fixtures import work_as
from tests.support import commit, git, intent, intent_data, write

# Each of claim-plane's tools: its required arguments, then its optional ones.
COMPATIBLE = {
    "admit_change_intent": "intent |",
    "amend_change_intent": "intent | expected_version",
    "promote_contingent_scope": "intent_id path | modes region expected_version",
    "get_worker_context": "intent_id |",
    "list_active_intents": "|",
    "heartbeat_intent": "intent_id | lease_seconds",
    "complete_intent": "intent_id |",
    "release_intent": "intent_id |",
    "verify_change_manifest": "manifest |",
    "plan_targeted_repair": "manifest |",
    "verify_git_worktree": "intent_id | repo_path run_acceptance acceptance_timeout",
    "list_coordination_notices": "intent_id | pending_only",
    "acknowledge_coordination_notice": "notice_id |",
    "recommend_worker_tier": "intent_id |",
    "get_dependency_graph": "|",
    "run_integration": "spec |",
    "record_observed_access": "trace_path mode kind identifier | tool",
    "start_observation_session": "session_id intent_id monitor_id | key_id coverage required_tools",
    "record_trusted_observed_access": "session_id key_env mode kind identifier | tool",
    "seal_observation_session": "session_id key_env | complete",
    "verify_observation_session": "session_id key_env |",
    "verify_evidence_bundle": "evidence_path signature_path key_env |",
    "broker_file_access": "socket_path token_env operation | payload",
    "claim_artifact": "identifier owner | claim_type signature task_id lease_seconds",
}


def send_notice(plane, recipient):
    with plane.write() as tx:
        return notify(tx, recipient, "ann", "changed", "parse() has a new signature.").id


class TestConformance(TransportSuite):
    @pytest.fixture
    def call(self, plane):
        session = Session(plane)
        return lambda verb, arguments: session.call(plane.host.verb(verb).tool, **arguments)


def test_claim_plane_s_tools_keep_their_arguments(plane):
    tools = Session(plane).tools()
    assert len(COMPATIBLE) == 24
    for name, signature in COMPATIBLE.items():
        required, optional = (set(names.split()) for names in signature.split("|"))
        schema = tools[name].input_schema
        assert set(schema["required"]) <= required and required | optional <= set(schema["properties"]), name


def test_schemas_are_real_and_hints_tell_reads_from_writes(plane):
    tools = Session(plane).tools()
    admit = jsonschema.Draft202012Validator(tools["admit_change_intent"].input_schema)
    assert admit.is_valid({"intent": intent_data("a", "x.py")})
    assert not admit.is_valid({"intent": intent_data("a", {"access": "wreck"})})
    assert [tools[name].annotations.read_only_hint for name in ("recall", "learn")] == [True, False]
    assert tools.keys().isdisjoint({"export", "import", "init", "clean", "keygen", "hook", "broker_run"})


def test_results_have_the_shapes_that_clients_expect(plane):
    session = Session(plane)
    plane.admit(intent("a", "x.py"))
    plane.admit(intent("b", "x.py"))
    assert [r["intent_id"] for r in session.call("list_active_intents").result["intents"]] == ["a"]
    assert session.call("list_coordination_notices", intent_id="a").result == {"notices": []}
    assert session.call("complete_intent", intent_id="a").result == {"completed": True, "intent_id": "a"}
    assert session.call("recall", query="anything").result.startswith("No memories found")
    assert session.call("read_whiteboard", key="none").result is None
    assert "interlock export" in session.call("export").error


def test_commands_run_only_when_the_server_allows_them(plane, repo, tmp_path):
    mark = tmp_path / "ran"
    plane.admit(intent("a", "README.md", base=commit(repo, {}), acceptance=[f"touch {mark}"]))
    spec = {"run_id": "r", "base_repo": str(repo), "base_revision": "HEAD", "workers": []}
    for tool, arguments in [
        ("verify_git_worktree", {"intent_id": "a", "run_acceptance": True}),
        ("land", {"names": ["main"], "test": f"touch {mark}"}),
        ("run_integration", {"spec": spec}),
    ]:
        assert "--allow-commands" in Session(plane).call(tool, **arguments).error
    assert Session(plane).call("verify_git_worktree", intent_id="a").error is None and not mark.exists()
    allowed = Session(plane, allow_commands=True)
    assert "'sandbox'" in allowed.call("verify_git_worktree", intent_id="a", sandbox="tree").error
    assert allowed.call("verify_git_worktree", intent_id="a", run_acceptance=True).error is None
    assert mark.exists()


def test_a_variable_is_read_only_when_the_server_allows_it(plane, repo, monkeypatch):
    monkeypatch.setenv("INTERLOCK_KEY", "k" * 32)
    plane.admit(intent("a", "README.md"))
    session = Session(plane, allow_commands=True, allow_env=frozenset({"INTERLOCK_KEY"}))
    session.call("start_observation_session", session_id="s", intent_id="a", monitor_id="m")
    assert (
        "--allow-env HOME" in session.call("seal_observation_session", session_id="s", key_env="HOME").error
    )
    spec = {
        "run_id": "r",
        "base_repo": str(repo),
        "base_revision": "HEAD",
        "workers": [{"intent_id": "a", "repo_path": str(repo)}],
        "evidence_signing_key_env": "HOME",
    }
    assert "--allow-env HOME" in session.call("run_integration", spec=spec).error
    assert session.call("seal_observation_session", session_id="s", key_env="CLAIM_PLANE_KEY").error is None


def test_no_parameter_that_names_a_variable_escapes_the_check(plane):
    fields = [f for tool in Session(plane).service.tools.values() for f in tool.verb.fields]
    assert {f.param.trust for f in fields if f.name.endswith("_env")} <= {"env", "operator"}


def test_the_agent_s_tools_are_few_and_harmless(plane):
    session = Session(plane, agent_only=True, allow_commands=True)
    listed = session.ask("list_tools")
    assert len(json.dumps(listed.model_dump(by_alias=True, exclude_none=True))) <= 8000
    assert {tool.name for tool in listed.tools} == {
        *("status", "sync", "diff", "ready", "get_worker_context", "wait"),
        *("list_coordination_notices", "acknowledge_coordination_notice"),
        *("learn", "recall", "forget", "who_am_i", "write_whiteboard", "read_whiteboard"),
        *("signal", "read_signals", "ack_signals", "list_agents"),
    }
    assert "interlock land" in session.call("land", names=["a"]).error
    assert "'watch'" in session.call("status", watch=True).error
    assert "interlock start" in session.call("get_worker_context").error


def test_the_agent_is_known_by_its_worktree_and_cannot_be_another(plane, repo):
    ann, _ = (Path(plane.start(name).path) for name in ("ann", "bob"))
    session = Session(plane.at(ann), agent_only=True)
    assert session.call("get_worker_context").result["intent_id"] == "ann"
    session.call("signal", to="bob", content="hello")
    assert [signal.sender for signal in plane.read_signals(agent_id="bob")] == ["ann"]
    theirs = send_notice(plane, "bob")
    for tool, arguments in [
        ("signal", {"to": "*", "content": "I give up", "sender_id": "bob"}),
        ("read_signals", {"agent_id": "bob"}),
        ("sync", {"agent": "bob"}),
        ("acknowledge_coordination_notice", {"notice_id": theirs}),
        ("release_intent", {"intent_id": "bob"}),
    ]:
        assert session.call(tool, **arguments).error, tool
    assert "alone" in str(session.ask("read_resource", "interlock://agents/bob/inbox"))
    assert len(plane.notices("bob")) == 1
    commit(repo, {"new.txt": "from main\n"})
    assert session.call("sync", **{"with": []}).error is None and (ann / "new.txt").exists()
    assert session.call("status").error is None
    assert "with: expected a list" in session.call("sync", **{"with": "bob"}).error


def test_an_agent_s_first_call_may_be_sync(plane, repo, tmp_path):
    assert "main checkout" in Session(plane, agent_only=True).call("sync").error
    git(repo, "worktree", "add", "-b", "work", tmp_path / "work")
    commit(repo, {"new.txt": "from main\n"})
    assert Session(plane.at(tmp_path / "work"), agent_only=True).call("sync").error is None
    assert (tmp_path / "work" / "new.txt").exists()


def test_a_wrong_argument_is_answered_with_those_that_are_listed(plane):
    session = Session(plane, agent_only=True)
    assert "Choose from: content, to, type." in session.call("signal", to="bob", message="Hi").error
    assert "Did you mean 'with'?" in session.call("sync", wiht=["bob"]).error
    assert "It takes none." in session.call("status", everything=True).error


def test_an_endless_file_is_not_read_as_evidence(plane):
    assert (
        "device"
        in Session(plane).call("verify_evidence_bundle", evidence_path="/dev/null", unsigned=True).error
    )


def test_what_waits_rides_on_every_result_until_it_is_acknowledged(plane):
    work_as(plane, "bob")
    session = Session(plane)
    session.call("list_agents")
    assert session.news == ""
    sent, notice = plane.signal("bob", "hello", sender_id="ann"), send_notice(plane, "bob")
    session.call("list_agents")
    assert session.news.count("1 unread signal") == session.news.count("new signature") == 1
    session.call("list_agents", no_such_argument=1)
    assert "1 unread signal" in session.news and "1 pending notice" in session.news
    assert "new signature" not in session.news
    session.call("ack_signals", signal_ids=[sent.id])
    session.call("acknowledge_coordination_notice", notice_id=notice)
    assert session.news == ""


def test_a_client_that_names_an_agent_does_not_use_up_its_news(plane):
    plane.admit(intent("bob", "x.py"))
    plane.signal("bob", "hello")
    session = Session(plane)
    session.call("heartbeat_intent", intent_id="bob")
    assert "bob has 1 unread signal" in session.news
    assert any(plane.host.hook.interlock_news(plane=plane, intent_id="bob", paths=()))


def test_a_nameless_client_is_reminded_of_broadcasts(plane):
    plane.signal("*", "hello")
    session = Session(plane)
    session.call("list_agents")
    assert "mcp_agent has 1 unread signal" in session.news


def test_a_change_of_settings_reaches_a_running_server(repo):
    session = Session(lambda: Plane.open(repo=repo))
    assert session.call("signal", to="bob", content="one").error is None
    write(repo, {".interlock.toml": "[memory\n"})
    assert "not valid TOML" in session.call("signal", to="bob", content="two").error
    write(repo, {".interlock.toml": "[memory]\nsignals_per_minute = 1\n"})
    assert "rate limit" in session.call("signal", to="bob", content="two").error


@pytest.mark.parametrize("mode", MODES)
def test_a_long_call_reports_progress_and_blocks_no_other(plane, mode):
    async def scenario():
        waiting = asyncio.Event()

        async def on_progress(progress, total, message):
            waiting.set()

        async with Client(server_on(plane), mode=mode) as client, asyncio.timeout(PATIENCE):
            wait = asyncio.create_task(
                client.call_tool("wait", {"timeout": 600}, progress_callback=on_progress)
            )
            await waiting.wait()
            await client.call_tool("signal", {"to": "mcp_agent", "content": "go", "sender_id": "ann"})
            return reply(await wait).result

    assert asyncio.run(scenario())["signals"][0]["content"] == "go"


begun, noticed = Event(), Event()


@operation()
def linger(plane: Plane) -> None:
    """Return once the client has gone."""
    begun.set()
    for _ in range(PATIENCE * 100):
        if plane.client.gone():
            return noticed.set()
        noticed.wait(0.01)
    return None


@operation()
def stumble(plane: Plane) -> None:
    """Fail as no operation should."""
    raise KeyError("caf\udce9")


class Extra:
    @hookimpl
    def interlock_operations(self):
        return {name: f"{__name__}:{name}" for name in ("linger", "stumble")}


@pytest.mark.parametrize("mode", MODES)
def test_an_operation_learns_that_its_call_was_cancelled(plane, mode):
    plane.host.register("extra", Extra())
    begun.clear()
    noticed.clear()

    async def scenario():
        async with Client(server_on(plane), mode=mode) as client:
            call = asyncio.create_task(client.call_tool("linger", {}))
            await asyncio.to_thread(begun.wait, PATIENCE)
            call.cancel()
            return await asyncio.to_thread(noticed.wait, PATIENCE)

    assert asyncio.run(scenario())


def test_a_plugin_s_fault_is_an_error_that_says_so(plane):
    plane.host.register("extra", Extra())
    error = json.loads(Session(plane).call("stumble").error)
    assert error["message"].startswith("KeyError") and "a plugin" in error["hint"]

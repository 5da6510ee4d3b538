"""The graph, staleness, notices and the context pack."""

import pytest

from interlock import dump
from interlock.errors import NotFound, WrongState
from tests.support import intent, op


def contract(access, signature):
    return op(access, "contract", "allow", signature=signature, subject_concept_id="Limiter")


def core(signature="allow(x)", *more):
    return intent("core", "core.py", contract("write", signature), *more)


def api(signature="allow(x)"):
    return intent("api", "api.py", contract("read", signature))


def states(plane):
    return {record.intent_id: record.state for record in plane.intents()}


@pytest.fixture(autouse=True)
def chain(plane):
    """ui needs api, which reads core's contract; lint reads only core's file."""
    for each in (
        api(),
        core(),
        intent("ui", "ui.py", dependencies=["api"]),
        intent("lint", op("read", "file", "core.py")),
    ):
        assert plane.admit(each).allowed


def test_the_graph_lists_producers_first(plane):
    graph = plane.graph()
    assert graph.topological_order == ["core", "api", "lint", "ui"]
    assert [
        (e.intent_id, e.depends_on_intent_id, e.dependency_kind, e.resource_key) for e in graph.edges
    ] == [
        ("api", "core", "premise", "limiter"),
        ("lint", "core", "premise", "corepy"),
        ("ui", "api", "explicit", ""),
    ]


def test_mermaid_keeps_names_as_text(plane):
    plane.admit(intent('x"] --> y["', "x.py"))
    chart = plane.graph(mermaid=True).splitlines()
    assert chart[0] == "flowchart RL" and '    n0 -->|"limiter"| n1' in chart
    assert '    n4["x#34;#93; --#62; y#91;#34; (admitted)"]' in chart


def test_an_amendment_cannot_close_a_cycle(plane):
    decision = plane.amend(core("allow(x)", op("read", "file", "ui.py")))
    assert decision.kind == "reject" and "core -> ui -> api -> core" in decision.guidance


def test_staleness_is_by_resource_first_and_then_total(plane):
    assert plane.amend(core("allow(x, y)")).allowed
    assert states(plane) == {"api": "stale", "core": "admitted", "ui": "stale", "lint": "admitted"}
    (direct,), (indirect,) = plane.notices("api"), plane.notices("ui")
    assert direct.payload_json["resource_keys"] == ["limiter"]
    assert "Limiter.allow: allow(x) is now allow(x, y)" in direct.message
    chain = {key: indirect.payload_json[key] for key in ("depth", "dependency_chain", "resource_keys")}
    assert chain == {"depth": 2, "dependency_chain": ["core", "api", "ui"], "resource_keys": []}
    assert plane.admit(intent("rival", "api.py")).allowed


def test_a_stale_intent_recovers_by_amending(plane):
    plane.amend(core("allow(y)"))
    with pytest.raises(WrongState, match="stale"):
        plane.heartbeat("api")
    assert plane.admit(api()).kind == "replan" and states(plane)["api"] == "stale"
    assert plane.amend(intent("ui", "ui.py", dependencies=["api"])).kind == "reject"
    assert plane.amend(api("allow(y)")).kind == "contract_dependency"
    assert plane.amend(intent("ui", "ui.py", dependencies=["api"])).allowed
    assert {edge.status for edge in plane.graph().edges} == {"active"}
    assert len(plane.notices("api")) == 1


def test_changing_nothing_that_is_relied_on_invalidates_nobody(plane):
    plane.amend(
        intent("core", op("extend", "file", "core.py"), contract("write", "allow( x )"), acceptance=["true"])
    )
    plane.complete("core")
    assert "stale" not in states(plane).values()


def test_an_amendment_cannot_mislead_a_reader_that_it_meets_for_the_first_time(plane):
    plane.release_intent("core")
    assert plane.amend(intent("lint", contract("write", "allow(z)"))).kind == "replan"


def test_a_finished_consumer_goes_stale_too(plane):
    plane.complete("api")
    plane.amend(core("allow(y)"))
    assert states(plane)["api"] == "stale"


def test_a_repeated_notice_is_replaced_until_it_is_acknowledged(plane):
    plane.amend(core("allow(y)"))
    plane.amend(core("allow(z)"))
    (notice,) = plane.notices("api")
    assert "allow(z)" in notice.message
    plane.ack_notice(notice.id)
    assert plane.notices("api") == [] and plane.notices("api", pending_only=False)[0].acknowledged_at
    assert states(plane)["api"] == "stale"
    with pytest.raises(WrongState):
        plane.ack_notice(notice.id)
    with pytest.raises(NotFound):
        plane.ack_notice(99)


def test_consumers_are_told_of_a_release(plane):
    plane.release_intent("api")
    plane.release_intent("core")
    assert [n.notice_type for name in ("ui", "lint") for n in plane.notices(name)] == [
        "producer_released"
    ] * 2
    assert [(d.status, d.available) for d in plane.context("ui").dependencies] == [("missing", False)]
    assert plane.context("lint").dependencies == [] and states(plane)["lint"] == "admitted"


def test_the_context_pack_holds_the_producer_s_current_contract(plane):
    plane.amend(core("allow(y)"))
    pack = dump(plane.context("api"))
    assert pack["protocol"] == "claim-plane.context-pack.v1"
    assert [p["identifier"] for p in pack["permissions"]] == ["api.py", "allow"]
    (dependency,) = pack["dependencies"]
    assert (dependency["status"], dependency["contracts"][0]["signature"]) == ("stale", "allow(y)")
    assert len(pack["coordination"]["pending_notices"]) == 1


def test_nodes_are_oldest_first_and_the_order_follows_each_producer_in_turn(plane):
    plane.admit(intent("zero", "zero.py"))
    plane.admit(intent("after", "after.py", dependencies=["zero"]))
    graph = plane.graph()
    assert [node.intent_id for node in graph.nodes] == ["api", "core", "ui", "lint", "zero", "after"]
    assert graph.topological_order == ["core", "zero", "api", "lint", "after", "ui"]


def test_a_refused_intent_s_context_lists_its_dependencies_as_declared(plane):
    refused = plane.admit(intent("late", "late.py", dependencies=["ui", "nobody", "api"]))
    listed = [(each.intent_id, each.available) for each in plane.context("late").dependencies]
    assert not refused.allowed and listed == [("ui", True), ("nobody", False), ("api", True)]


def test_a_released_producer_that_returns_is_available_again(plane):
    plane.release_intent("api")
    assert not plane.context("ui").dependencies[0].available
    plane.admit(api())
    assert plane.context("ui").dependencies[0].available


def test_a_producer_s_release_does_not_hide_that_it_changed(plane):
    plane.amend(intent("api", "other.py"))
    plane.release_intent("api")
    assert plane.context("ui").dependencies[0].status == "stale"


def test_a_consumer_whose_lease_lapsed_hears_what_changed_meanwhile(plane, later):
    plane.heartbeat("api", lease_seconds=5000)
    later(1000)
    plane.amend(intent("api", "other.py"))
    assert states(plane)["ui"] == "expired"
    assert [notice.producer_intent_id for notice in plane.notices("ui")] == ["api"]


def test_another_spelling_of_a_region_makes_nobody_stale(plane):
    plane.amend(core("allow(x)", op("write", "file", "part.py", region="lines:1-5")))
    plane.admit(intent("user", "user.py", dependencies=["core"]))
    assert plane.amend(core("allow(x)", op("write", "file", "part.py", region="1:5"))).allowed
    assert states(plane)["user"] == "admitted"


def test_a_blocking_overlap_is_reported_before_a_cycle(plane):
    needing_ui = intent("core", "core.py", "ui.py", contract("write", "allow(x)"), dependencies=["ui"])
    assert plane.amend(needing_ui).kind == "serialize"

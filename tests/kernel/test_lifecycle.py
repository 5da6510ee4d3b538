"""States, leases, versions and promotion."""

import time

import pytest

from interlock import Plane, dump
from interlock.admission.admit import resume
from interlock.codec import digest
from interlock.errors import InvalidInput, NotFound, VersionMismatch, WrongState
from interlock.lifecycle.leases import kept_alive
from tests.support import intent, op


def maybe(path, access="write", **more):
    return op(access, "file", path, commitment="contingent", **more)


def committed(plane, name):
    return [
        (o.resource.identifier, o.resource.region) for o in plane.intent(name).intent.operations if o.writes
    ]


def test_versions_count_every_change_and_the_audit_keeps_each(plane):
    plane.admit(intent("a", "a.py"))
    plane.activate("a")
    plane.heartbeat("a")
    plane.amend(intent("a", "b.py"), expected_version=3)
    plane.complete("a")
    plane.release_intent("a")
    record = plane.intent("a")
    assert (record.state, record.version, record.content_version) == ("completed", 5, 2)
    assert record.fingerprint == digest(record.intent)[:20]
    events = [(event.id, event.event_type.removeprefix("intent_")) for event in plane.audit().events]
    assert events == list(enumerate(["admitted", "activated", "heartbeat", "amended", "completed"], 1))


def test_admitting_a_live_intent_again_changes_nothing(plane):
    first = plane.admit(intent("a", "a.py"))
    assert plane.admit(intent("a", "./a.py")) == first
    with pytest.raises(WrongState, match="other content"):
        plane.admit(intent("a", "b.py"))
    assert plane.intent("a").version == 1


@pytest.mark.parametrize("ending", ["expire", "release_intent", "complete"])
def test_an_old_yes_is_never_replayed(plane, later, ending):
    plane.admit(intent("a", "a.py"))
    later(901) if ending == "expire" else getattr(plane, ending)("a")
    assert plane.admit(intent("b", "a.py")).allowed
    assert plane.admit(intent("a", "a.py")).kind == "serialize"
    plane.complete("b")
    assert resume(plane, "a").allowed
    assert plane.admit(intent("c", "a.py")).kind == "serialize"


def test_a_former_holder_cannot_touch_its_successor_s_claim(plane, later):
    plane.admit(intent("a", "a.py", lease_seconds=60))
    later(61)
    assert plane.intent("a").state == "expired" and plane.intents(active=True) == []
    seen = plane.intent("a")
    plane.admit(intent("b", "a.py"))
    assert plane.intent("a") == seen
    for verb in (plane.heartbeat, plane.activate, plane.complete):
        with pytest.raises(WrongState, match="expired"):
            verb("a")
    plane.release_intent("a")
    assert plane.admit(intent("c", "a.py")).kind == "serialize"


def test_a_heartbeat_keeps_the_claim(plane, later):
    plane.admit(intent("a", "a.py", lease_seconds=60))
    plane.heartbeat("a", lease_seconds=600)
    later(599)
    assert not plane.admit(intent("b", "a.py")).allowed
    later(2)
    assert plane.admit(intent("b", "a.py")).allowed


def test_a_silent_holder_is_kept_alive_while_its_process_works(plane):
    plane.admit(intent("a", "a.py", lease_seconds=2))
    first = plane.intent("a").lease_expires_at
    with kept_alive(plane, ["a"]):
        for _ in range(200):
            if plane.intent("a").lease_expires_at > first:
                break
            time.sleep(0.05)
    assert plane.intent("a").lease_expires_at > first


def test_a_refused_amendment_changes_nothing(plane):
    plane.admit(intent("a", "a.py"))
    plane.admit(intent("b", "b.py"))
    before = plane.intent("a")
    assert not plane.amend(intent("a", "b.py")).allowed
    with pytest.raises(VersionMismatch):
        plane.amend(intent("a", "c.py"), expected_version=7)
    with pytest.raises(InvalidInput, match="belongs to"):
        plane.amend(intent("a", "c.py", owner="thief"))
    assert plane.intent("a") == before
    assert not plane.admit(intent("c", "a.py")).allowed


def test_an_amendment_frees_what_it_drops_and_can_unblock(plane):
    plane.admit(intent("a", "a.py"))
    plane.admit(intent("b", "a.py", "b.py"))
    assert plane.amend(intent("b", "b.py")).allowed
    plane.amend(intent("a", "c.py"))
    assert plane.admit(intent("d", "a.py")).allowed


def test_promotion_narrows_a_glob_to_the_path(plane):
    plane.admit(intent("a", maybe("docs/**")))
    plane.activate("a")
    for _ in range(2):
        decision = plane.promote_scope("a", "./docs/x.md")
    assert decision.intent.operations[-1].resource.metadata == {"promoted_from_contingent": "docs/**"}
    assert committed(plane, "a") == [("docs/x.md", None)] and plane.intent("a").state == "active"
    assert not plane.admit(intent("b", "docs/x.md")).allowed
    assert plane.admit(intent("c", "docs/y.md")).allowed
    before = plane.intent("a")
    assert plane.promote_scope("a", "docs/y.md").kind == "serialize"
    assert plane.intent("a") == before


@pytest.mark.parametrize(
    ("region", "expected"),
    [("12-13", "10-20"), ("lines:5-25", "1-50"), ("60-70", "lines:60-70"), (None, None)],
)
def test_promotion_takes_the_narrowest_match(plane, region, expected):
    plane.admit(
        intent("a", maybe("*.py"), maybe("a.py", region="1-50"), maybe("a.py"), maybe("a.py", region="10-20"))
    )
    plane.promote_scope("a", "a.py", region=region)
    assert committed(plane, "a") == [("a.py", expected)]


def test_promotion_cannot_widen_scope(plane):
    plane.admit(intent("a", maybe("a.py", "extend"), maybe("b?")))
    for path in ("a.py", "other.py"):
        with pytest.raises(NotFound):
            plane.promote_scope("a", path)
    plane.promote_scope("a", "b*")
    assert plane.admit(intent("b", "bigger")).allowed


def test_an_unpinned_intent_needs_exploratory_mode(plane, repo):
    with pytest.raises(InvalidInput, match="not pinned"):
        plane.admit(intent("a", "a.py", base="main"))
    with Plane.open(repo=repo, governance="exploratory") as loose:
        assert loose.admit(intent("a", "a.py", base="main")).intent.base_commit is None
    assert plane.admit(intent("b", "b.py", base="A" * 40)).intent.base_commit == "a" * 40


def test_a_claim_is_a_one_resource_intent(plane):
    assert plane.claim("Rate_Limiter", owner="x", signature="f()").granted
    assert plane.claim("ratelimiter", owner="x", signature="f()").granted
    assert plane.claim("RateLimiter", owner="y").kind == "conflict"
    mismatch = plane.claim("RateLimiter", owner="y", signature="f(a)")
    assert (mismatch.kind, mismatch.incumbent, mismatch.incumbent_signature) == (
        "contract_mismatch",
        "x",
        "f()",
    )
    assert not plane.admit(intent("a", op("write", "symbol", "RateLimiter"))).allowed
    assert [entry["verdict"] for entry in plane.audit().claims] == [
        "granted",
        "granted",
        "conflict",
        "contract_mismatch",
    ]
    assert [(grant.owner, grant.version) for grant in plane.claims()] == [("x", 2)]


def test_an_equal_contract_cannot_be_claimed_twice(plane):
    verdicts = [plane.claim("f", owner=owner, claim_type="contract", signature="f()") for owner in "xy"]
    assert [verdict.kind for verdict in verdicts] == ["granted", "conflict"]


def test_release_frees_only_that_owner_s_claims(plane):
    plane.admit(intent("a", "a.py", owner="x"))
    for owner, path in [("x", "src/**"), ("x", "src/b.py"), ("y", "c.py")]:
        assert plane.claim(path, owner=owner, claim_type="scope").granted
    assert plane.release("x").released == 2
    assert [record.owner for record in plane.intents(active=True)] == ["x", "y"]


@pytest.mark.parametrize(
    ("extra", "score", "tiers"),
    [
        ({"acceptance": ["true"]}, 1, ["economy", "standard"]),
        ({}, 3, ["standard", "frontier"]),
        ({"metadata": {"migration": True}}, 6, ["frontier", None]),
        (
            {"metadata": {"security_sensitive": True}, "acceptance": ["true"], "preserves": ["x"]},
            5,
            ["standard", "frontier"],
        ),
    ],
)
def test_risk_picks_the_tier(plane, extra, score, tiers):
    plane.admit(intent("a", "a.py", **extra))
    route = dump(plane.route("a"))
    assert (route["risk_score"], [route["tier"], route["fallback_tier"]]) == (score, tiers)


def test_the_audit_says_what_each_change_was_and_grows_evenly_with_promotions(plane):
    plane.admit(intent("a", "a.py", maybe("src/**")))
    plane.admit(intent("reader", op("read", "file", "a.py")))
    for name in "pqr":
        plane.promote_scope("a", f"src/{name}.py")
    plane.amend(intent("a", "b.py"))
    plane.complete("a")
    first, _, last, stale, amended, completed = (event.payload_json for event in plane.audit().events[2:])
    assert (last["path"], last["modes"], last["decision"]["allowed"]) == ("src/r.py", ["write"], True)
    assert [each["committed"]["resource"]["identifier"] for each in last["promoted_operations"]] == [
        "src/r.py"
    ]
    assert len(str(last)) == len(str(first))
    assert (stale["producer"], amended["stale_dependents"]) == ("a", ["reader"])
    assert "apy" in amended["changed_resources"] and amended["decision"]["allowed"]
    assert completed == {"state": "completed"}

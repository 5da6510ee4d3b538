"""Trace files, sealed sessions, and the policies that ask for them."""

import hashlib
import hmac
import json
import os

import attrs
import pytest

from interlock import InterlockError, dump, load
from interlock.plane import Client
from interlock_observe.policy import ObservationPolicy, PolicyViolation, observe_worker
from interlock_observe.sessions import EVENTS, SESSIONS
from interlock_observe.traces import read_trace
from tests.support import cli, commit, intent, write

KEY = {"key_env": "OUR_KEY"}
READ = {"mode": "read", "kind": "file"}


@pytest.fixture
def session(plane, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "secret")
    monkeypatch.setenv("OTHER_KEY", "another")
    for name in ("w", "v"):
        plane.admit(intent(name, f"{name}.py"))

    def make(name="s", paths=("a", "b", "c"), seal=True, complete=True, **options):
        plane.observe_start(name, "w", monitor_id="proxy", **options)
        for path in paths:
            plane.observe_record(name, identifier=path, tool="cat", **READ, **KEY)
        return plane.observe_seal(name, complete=complete, **KEY) if seal else None

    return make


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def test_the_chain_and_the_seal_can_be_checked_from_the_audit_bundle(plane, repo, session, tmp_path):
    attestation = session(paths=[str(repo / "café.py"), "./src//b.py", "/etc/hosts"]).attestation
    plane.audit(out=tmp_path / "audit.json")
    events, head = json.loads((tmp_path / "audit.json").read_text())["observation_events"], ""
    for seq, event in enumerate(events, 1):
        linked = {"session_id": "s", "seq": seq, "prev_hash": head, "occurred_at": event["occurred_at"]}
        head = hashlib.sha256(canonical(linked | {"access": event["access_json"]})).hexdigest()
        assert event["event_hmac"] == hmac.new(b"secret", head.encode(), "sha256").hexdigest()
    claims = {name: value for name, value in attestation.items() if name not in ("algorithm", "signature")}
    assert (len(claims), claims["head_hash"], claims["event_count"]) == (12, head, 3)
    assert attestation["signature"] == hmac.new(b"secret", canonical(claims), "sha256").hexdigest()
    status = plane.observe_status("s", **KEY)
    assert status.valid and [a.resource.identifier for a in status.accesses] == [
        "café.py",
        "src/b.py",
        "/etc/hosts",
    ]


def test_a_chain_is_read_in_pages_and_digested_whole(plane, session, monkeypatch):
    monkeypatch.setattr("interlock_observe.sessions._PAGE", 2)
    sealed, status = session(paths="abcde"), plane.observe_status("s", **KEY)
    with plane.read() as tx:
        whole = dump({"session": sealed, "events": EVENTS.scan(tx, "s")})
    assert (status.valid, len(status.accesses)) == (True, 5)
    assert status.digest == hashlib.sha256(canonical(whole)).hexdigest()


def test_what_would_spoil_a_session_is_refused(plane, session):
    session(seal=False)
    session("broker", paths=[], seal=False, coverage="brokered_proxy")
    assert session("sealed") == plane.observe_seal("sealed", **KEY)
    for cause, action in {
        "exists already": lambda: session("s"),
        "no intent": lambda: plane.observe_start("t", "absent", monitor_id="m"),
        "no observation session": lambda: plane.observe_status("absent"),
        "is sealed": lambda: plane.observe_record("sealed", identifier="a", **READ, **KEY),
        "only a broker": lambda: plane.observe_record("broker", identifier="a", **READ, **KEY),
        "another key": lambda: plane.observe_record("s", identifier="a", key_env="OTHER_KEY", **READ),
        "^The key's variable": lambda: plane.observe_seal("s", key_env="a pasted key"),
    }.items():
        with pytest.raises(InterlockError, match=cause):
            action()


def test_a_session_is_valid_only_sealed_with_its_key_and_every_required_tool(plane, session):
    session("open", seal=False)
    session("tools", required_tools=["cat", "grep"])
    session()
    assert plane.observe_status("open", **KEY).errors == ("The session is not sealed.",)
    assert plane.observe_status("tools", **KEY).errors == ("The required tool 'grep' was never seen.",)
    assert not plane.observe_status("s", key_env="OTHER_KEY").valid


def test_an_open_chain_cannot_be_cut_short(plane, session):
    session(seal=False)
    with plane.write() as tx:
        *_, kept, last = EVENTS.scan(tx, "s")
        EVENTS.delete(tx, last)
        SESSIONS.put(tx, attrs.evolve(SESSIONS.get(tx, "s"), event_count=2, head_hash=kept.event_hash))
    with pytest.raises(InterlockError, match="altered"):
        plane.observe_seal("s", **KEY)


@pytest.mark.one_store
def test_the_command_line_exits_2_for_a_damaged_session(plane, repo, session):
    session(seal=False)
    assert cli(repo, "observe-seal", "s", "--key-env", "OUR_KEY", "--incomplete").json()["complete"] is False
    with plane.write() as tx:
        EVENTS.delete(tx, EVENTS.get(tx, "s", 2))
    done = cli(repo, "observe-status", "s", "--key-env", "OUR_KEY")
    assert (done.returncode, done.json()["errors"]) == (2, ["Event 2 is missing or out of order."])


def test_a_trace_reads_the_same_however_it_was_saved(plane, tmp_path):
    path = tmp_path / "new" / "trace.jsonl"
    accesses = [plane.record_access(path, identifier=name, **READ) for name in ("a", "é")]
    plain, lines = dump(accesses), path.read_text().splitlines()
    forms = [json.dumps(plain), json.dumps({"events": plain}), json.dumps({"accesses": plain}, indent=1)]
    for text in [*forms, "\n".join(lines), "\r\n" + "\r\n\r\n".join(lines) + "\r\n"]:
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            path.write_bytes(text.encode(encoding))
            assert read_trace(path)[0] == accesses
    path.write_text('{"mode": "Read", "kind": "file", "identifier": "flat"}')
    plane.record_access(path, identifier="next", **READ)
    assert [access.resource.identifier for access in read_trace(path)[0]] == ["flat", "next"]
    path.write_text(lines[0] + "\n{oops}\n")
    with pytest.raises(InterlockError, match="line 2"):
        read_trace(path)


def test_recording_leaves_any_other_file_alone(plane, repo):
    with pytest.raises(InterlockError, match="not a JSON Lines trace"):
        plane.record_access(repo / "README.md", identifier="a", **READ)
    assert (repo / "README.md").read_text() == "# Sample\n"


def test_a_full_trace_or_disk_leaves_the_trace_readable(plane, tmp_path, monkeypatch):
    first = plane.record_access(path := tmp_path / "trace", identifier="a", **READ)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "write", lambda descriptor, data, write=os.write: write(descriptor, data[:9]))
        plane.record_access(path, identifier="b", **READ)
    monkeypatch.setattr("interlock_observe.traces.MAX_TRACE_BYTES", path.stat().st_size + 9)
    with pytest.raises(InterlockError, match="too large"):
        plane.record_access(path, identifier="b", **READ)
    assert read_trace(path)[0] == [first]


def test_a_servers_client_can_make_no_file_but_a_trace(plane, tmp_path):
    served = plane.reporting(print, Client("agent", lambda: False))
    (tmp_path / "link.jsonl").symlink_to(".profile")
    for name in (".profile", "link.jsonl"):
        with pytest.raises(InterlockError, match="not named as a trace"):
            served.record_access(tmp_path / name, identifier="a", **READ)
    assert not (tmp_path / ".profile").exists()
    served.record_access(tmp_path / "trace.JSONL", identifier="a", **READ)


def test_each_policy_asks_for_more(plane, repo, session, tmp_path):
    trace = tmp_path / "trace"
    plane.record_access(trace, identifier="a", **READ)

    def observe(policy, name="w", **given):
        return observe_worker(plane, load(policy, ObservationPolicy), name, repo, "", **KEY, **given)

    def violates(cause, *args, **given):
        with pytest.raises(PolicyViolation, match=cause):
            observe(*args, **given)

    assert observe("optional").accesses == ()
    violates("needs observation", "required")
    traced = observe("required", trace=trace).evidence
    assert (traced.observation_trusted, traced.observation_trace_sha256) == (
        *(False, hashlib.sha256(trace.read_bytes()).hexdigest()),
    )
    session("open", seal=False)
    session("partial", complete=False)
    session("declared", coverage="declared")
    session()
    violates("trace file", "trusted", trace=trace, session_id="s")
    violates("not sealed", "trusted", session_id="open")
    violates("incomplete", "trusted", session_id="partial")
    violates("coverage", "trusted", session_id="declared")
    violates("did not observe 'v'", "trusted", "v", session_id="s")
    violates("No broker", "brokered", session_id="s")
    assert observe({"mode": "trusted", "require_complete": False}, session_id="partial").accesses
    trusted = observe("trusted").evidence
    assert (trusted.observation_trusted, trusted.observation_session_id) == (True, "s")


def test_integration_finds_undeclared_reads_and_missing_dependencies(plane, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLOCK_OBSERVATION_KEY", "secret")
    base, workers = commit(repo, {"a.txt": "a", "b.txt": "b"}), []
    for name in "ab":
        assert plane.admit(intent(name, f"{name}.txt", base=base)).allowed
        plane.repository.run("worktree", "add", "-q", "--detach", str(tmp_path / name))
        write(tmp_path / name, {f"{name}.txt": "changed"})
        workers.append({"intent_id": name, "repo_path": str(tmp_path / name)})
        plane.observe_start(name, name, monitor_id="proxy")
        plane.observe_record(name, identifier="a.txt", key_env="CLAIM_PLANE_OBSERVATION_KEY", **READ)
        plane.observe_seal(name, key_env="INTERLOCK_OBSERVATION_KEY")
    spec = {"run_id": "r", "base_repo": str(repo), "base_revision": base, "workers": workers}
    kind = plane.host.verb("integrate").fields[0].type
    reports = plane.integrate(load(spec | {"observation_policy": "trusted"}, kind)).attempts[0].reports
    assert reports["a"].clean
    assert {finding.code for finding in reports["b"].findings} == {
        "undeclared_read",
        "observed_dependency_missing",
    }

"""What `status` says that each agent is doing, and whom it proposes to land."""

import json
import sys
from datetime import datetime

import pytest

from interlock.codec import dump
from interlock_agents.events import Moment
from interlock_agents.status.view import render
from tests.edits.crew import Hand, lands
from tests.hooks.support import WAITS
from tests.support import BIN, cli, commit, git
from tests.work import routes

HOUR = 3600


def as_json(plane, name="ann"):
    return next(agent for agent in dump(plane.status())["agents"] if agent["name"] == name)


def text(plane):
    return [" ".join(line.split()) for line in render(plane.status()).decode().splitlines()]


def row(plane, name="ann"):
    return next(line for line in text(plane) if line.startswith(f"{name} "))


def proposed(plane):
    """Those whom `Next` names, which must be the same in the text and in the JSON."""
    names = list(dump(plane.status())["next"])
    commands = [line for line in text(plane) if "interlock land" in line]
    assert commands == [f"Next: interlock land {' '.join(names)}"] * bool(names)
    return names


def since(plane):
    return datetime.fromisoformat(as_json(plane)["activity_since"]).timestamp()


@pytest.fixture(autouse=True)
def _wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")


@pytest.fixture
def ann(ann):
    ann.event(Moment.PROMPT)
    ann.edit("cart.py", "RATE = 20", "RATE = 21\nFLOOR = 1")
    return ann


def test_an_agent_goes_through_each_state(plane, repo, ann):
    def state():
        activity = as_json(plane)["activity"]
        assert row(plane).startswith(f"ann {activity.replace('_', ' ')} ")
        return activity, proposed(plane)

    assert state() == ("working", []) and as_json(plane)["can_land"]
    ann.event(Moment.NEEDS_INPUT)
    assert state() == ("needs_input", [])
    ann.shell()
    assert state() == ("working", [])
    ann.event(Moment.STOP)
    assert state() == ("idle", ["ann"])
    ann.event(Moment.PROMPT)
    assert state() == ("working", [])
    routes.land(repo, ann)
    assert state() == ("landed", [])
    git(repo, "revert", "--no-edit", "HEAD")
    assert state() == ("reverted", []) and as_json(plane)["reverted_by"] == git(repo, "rev-parse", "HEAD")
    ann.write({"fix.py": "FIXED = 1\n"})
    assert state() == ("working", [])
    ann.event(Moment.STOP)
    assert state() == ("idle", ["ann"])


def test_the_command_gives_the_state_as_json(repo, ann):
    ann.event(Moment.STOP)
    status = cli(repo, "status", "--json").json()
    expected = {"activity": "idle", "lines_added": 2, "lines_removed": 1, "last_test": ""}
    assert status["agents"][0].items() >= expected.items() and status["next"] == ["ann"]


@pytest.mark.parametrize(("host", "sent"), WAITS)
def test_a_host_that_waits_for_the_person_needs_input(plane, ann, host, sent):
    plane.hook(host, json.dumps(sent | {"cwd": str(ann.root), "session_id": "ann"}))
    assert as_json(plane)["activity"] == "needs_input"


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_a_session_that_ends_at_a_prompt_leaves_its_agent_idle(plane, ann, later, host):
    def send(session, payload):
        assert not plane.hook(host, json.dumps(payload | {"cwd": str(ann.root), "session_id": session}))
        return as_json(plane)["activity"]

    assert send("one", dict(WAITS)[host]) == "needs_input"
    later(HOUR)
    assert send("another", {"hook_event_name": "SessionEnd"}) == "needs_input"
    assert send("one", {"hook_event_name": "SessionEnd"}) == "idle" and proposed(plane) == ["ann"]


def test_the_age_is_that_of_the_state_and_not_of_the_last_call(plane, ann, later):
    began = since(plane)
    later(600)
    ann.shell()
    assert since(plane) == began
    ann.event(Moment.STOP)
    ended = since(plane)
    assert ended >= began + 600
    later(HOUR)
    ann.event(Moment.SESSION_START)
    assert (as_json(plane)["activity"], since(plane)) == ("idle", ended)


def test_the_text_gives_the_age(plane, ann, later):
    later(-3.5 * HOUR)
    ann.event(Moment.STOP)
    later(3.5 * HOUR)
    assert row(plane).startswith("ann idle 3h ")


def test_only_an_agents_own_unlanded_lines_are_counted(plane, ann, bob):
    def lines(name):
        return as_json(plane, name)["lines_added"], as_json(plane, name)["lines_removed"]

    routes.commit_work(ann)
    ann.write({"notes.txt": None, "new.txt": "a\nb\nc\n", "image.bin": b"\0\n\1\n"})
    bob.sync("ann")
    bob.edit("new.txt", "b\n", "")
    assert (lines("ann"), lines("bob")) == ((5, 13), (0, 1)) and "+5 -13" in row(plane)
    lands(plane, "ann")
    assert (lines("ann"), lines("bob")) == ((0, 0), (0, 1))


def test_the_last_test_result_is_shown(plane, ann):
    def last():
        return as_json(plane)["last_test"], as_json(plane)["edited_since_test"]

    ann.event(Moment.STOP)
    assert last() == ("", False) and "tests" not in row(plane)
    plane.land(["ann"], test="! grep FLOOR cart.py")
    assert last() == ("failed", False) and "tests failed" in row(plane) and proposed(plane) == []
    ann.write({"fix.py": "FIXED = 1\n"})
    ann.event(Moment.STOP)
    assert last() == ("failed", True) and proposed(plane) == ["ann"]
    lands(plane, "ann")
    assert last() == ("passed", False) and "tests passed" in row(plane)


def test_a_subagent_that_stops_does_not_end_the_turn(plane, ann):
    subagent = Hand(plane, ann.root, subagent="searcher")
    subagent.event(Moment.SESSION_START)
    subagent.write({"found.txt": "x\n"})
    subagent.event(Moment.STOP)
    assert as_json(plane)["activity"] == "working" and proposed(plane) == []
    ann.event(Moment.STOP)
    assert proposed(plane) == ["ann"]


def test_a_killed_agent_is_idle_once_its_lease_lapses(plane, ann, later):
    later(60)
    assert as_json(plane)["activity"] == "working"
    later(HOUR)
    assert as_json(plane)["activity"] == "idle" and as_json(plane)["can_land"]
    ann.event(Moment.PROMPT)
    assert as_json(plane)["activity"] == "working"


def test_an_agent_in_a_long_command_is_still_working(plane, ann, later):
    ann.event(Moment.BEFORE_SHELL)
    later(HOUR)
    assert as_json(plane)["activity"] == "working" and proposed(plane) == []


def test_an_agent_that_waits_for_the_person_still_does_after_its_lease(plane, ann, later):
    ann.event(Moment.NEEDS_INPUT)
    later(5 * HOUR)
    assert as_json(plane)["activity"] == "needs_input" and proposed(plane) == []


@pytest.mark.one_store  # the held command is not given a server's URL
@pytest.mark.parametrize("exit_status", [0, 3])
def test_an_agent_is_working_for_as_long_as_it_is_held(plane, repo, ann, exit_status):
    ann.event(Moment.STOP)
    script = f"import subprocess, sys; subprocess.run(sys.argv[1:]); sys.exit({exit_status})"
    held = cli(repo, "hold", "ann", "--", sys.executable, "-c", script, BIN / "interlock", "status", "--json")
    assert held.returncode == exit_status
    assert (held.json()["agents"][0]["activity"], held.json()["next"]) == ("working", [])
    assert as_json(plane)["activity"] == "idle" and proposed(plane) == ["ann"]


@pytest.mark.parametrize("moment", [Moment.PROMPT, Moment.NEEDS_INPUT])
def test_nobody_is_proposed_whose_producer_is_in_a_turn(plane, ann, bob, moment):
    cid, dot = Hand.start(plane, "cid"), Hand.start(plane, "dot")
    for hand, producers in ((bob, ["ann"]), (cid, ["bob"]), (dot, [])):
        hand.sync(*producers)
        hand.write({f"{hand.name}.txt": "x\n"})
        hand.event(Moment.STOP)
    ann.event(moment)
    assert all(agent.can_land for agent in plane.status().agents) and proposed(plane) == ["dot"]
    ann.event(Moment.STOP)
    assert [name for name in proposed(plane) if name != "dot"] == ["ann", "bob", "cid"]
    bob.event(moment)
    assert proposed(plane) == ["ann", "dot"]


def test_each_everyday_command_says_when_the_target_is_behind_its_upstream(repo, ann, tmp_path):
    git(tmp_path, "clone", "-q", repo, "origin")
    git(repo, "remote", "add", "origin", tmp_path / "origin")
    git(repo, "fetch", "-q")
    git(repo, "branch", "-q", "--set-upstream-to", "origin/main")
    assert "behind" not in cli(repo, "status").stdout
    for name in "ab":
        commit(tmp_path / "origin", {name: "x\n"})
    git(repo, "fetch", "-q")
    commands = [(repo, "status"), (repo, "start", "bob"), (ann.root, "sync"), (repo, "land", "ann")]
    for command in [*commands, (repo, "land", "bob")]:  # bob has nothing to land
        assert "main is 2 commits behind origin/main" in cli(*command).stdout, command


def test_nothing_is_said_of_a_target_that_is_only_ahead_of_its_upstream(plane, repo, ann):
    git(repo, "branch", "upstream")
    git(repo, "branch", "-q", "--set-upstream-to", "upstream")
    commit(repo, {"later.txt": "later\n"})
    results = [plane.status(), plane.start("bob"), ann.sync(), plane.land(["ann"])]
    assert [result.upstream for result in results] == [""] * 4

"""Limits, hosts that cannot go on, and changes around a run."""

import time
from contextlib import closing

import pytest

from interlock import InterlockError
from interlock_agents.sessions import set_activity
from interlock_run import loop, watching
from interlock_work.tables import Activity
from tests.edits.crew import Hand
from tests.run.running import HANG
from tests.support import BIN
from tests.watch.watching import is_running

pytestmark = pytest.mark.one_store


def within_a_minute(items):
    deadline = time.monotonic() + 60
    with closing(items):
        for item in items:
            assert time.monotonic() < deadline, item
            yield item


def test_a_run_that_stays_tries_a_rate_limited_host_again(stage, monkeypatch):
    monkeypatch.setattr(loop, "RATE_LIMIT_SECONDS", 0.3)
    stage.script("a", *["""echo '{"problem": "rate_limited"}'"""] * 2, "echo At last.")
    with closing(within_a_minute(stage.plane.run("a", task="Do it", attempts=1, stay=True))) as items:
        row = next(row for item in items for row in getattr(item, "tasks", ()) if row.state == "no_changes")
    assert (row.attempt, len(stage.told("a"))) == (1, 3) and "Do it" in stage.told("a")[2]


def test_tokens_add_up_over_turns_and_the_budget_ends_one(stage, monkeypatch):
    monkeypatch.setattr(loop, "METER_SECONDS", 0.1)
    spend = """echo '{"tokens": 600}'"""
    stage.script("a", f"{spend}; exit 1", f"{spend}; {HANG}", "true")
    for _ in range(2):
        [row] = stage.run("a", task="Do it", budget_tokens=1000).values()
        assert (row.state, row.tokens, len(stage.told("a"))) == ("over_budget", 1200, 2)
    assert not is_running(stage.pid("a"))
    assert stage.run()["a"].state == "over_budget" and len(stage.told("a")) == 2, "it keeps its budget"
    assert stage.run(budget_tokens=2000)["a"].state == "no_changes"


def test_work_that_the_watch_cannot_take_is_reported_as_blocked(stage, monkeypatch):
    monkeypatch.setattr(watching, "STALL_SECONDS", 0.3)
    stage.script("a", "echo a > a.txt")
    for item in within_a_minute(stage.plane.run("a", task="Do it")):
        if getattr(item, "event", "") == "queued":
            (stage.repo / ".interlock.toml").write_text("test = ")
    [row] = item.tasks
    assert row.state == "blocked" and ".interlock.toml" in row.reason and "a.txt" not in stage.files()


def test_an_idle_agent_is_woken_when_the_work_that_it_builds_on_changes(stage):
    ann = Hand.start(stage.plane, "ann")
    ann.write({"lib.py": "def f(x):\n    return x\n"})
    use = "printf 'from lib import f\\n\\nf(1)\\n' > use.py"
    stage.script("a", f"{BIN}/interlock sync --with ann; {use}", "cat lib.py; exit 1")
    for item in within_a_minute(stage.plane.run("a", task="Use it", attempts=1)):
        if getattr(item, "event", "") == "queued":
            ann.write({"lib.py": "def f(x, y):\n    return x + y\n"})
    assert "builds on ann, whose work has changed" in stage.told("a")[1]
    assert "def f(x, y)" in stage.plane.logs("a").text


def test_a_task_lands_on_the_branch_that_it_was_given_on(stage):
    stage.script("a", f"git -C {stage.repo} switch -qc mine; echo a > a.txt; ln -s {stage.folder} link")
    stage.script("b", "true")
    file = stage.tasks(a="", b="a")
    assert "without link" in stage.run(tasks=file)["a"].reason
    assert stage.plane.diff("b").target == "main" and "a.txt" in stage.files()
    with pytest.raises(InterlockError, match="b was started on main, not mine"):
        stage.run(tasks=file, into="mine")
    stage.run(tasks=file)
    assert (stage.items[0].event, stage.items[0].names) == ("landed_earlier", ["a"])


def test_the_end_of_a_log_shows_no_part_of_a_key(stage):
    kind, body = "RSA PRIVATE KEY", "\n".join(["MIIEowIBAAKCAQEAq7BFUpkGp3+LQmlQ"] * 5)
    stage.script("a", f"echo '-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\nDone.'")
    stage.run("a", task="Do it")
    assert stage.plane.logs("a", lines=3).text == "> Do it\n[secret]\nDone."


def test_a_log_that_is_too_large_loses_its_start_and_shows_no_part_of_a_key(stage, monkeypatch):
    monkeypatch.setattr("interlock_run.logs.MOST_CHARACTERS", 20_000)
    kind, body = "RSA PRIVATE KEY", "\n".join(["MIIEowIBAAKCAQEAq7BFUpkGp3+LQmlQ"] * 50)
    stage.script("a", f"echo '-----BEGIN {kind}-----\n{body}\n-----END {kind}-----'; seq 10001 13900")
    stage.run("a", task="Do it")
    lines = stage.plane.logs("a").text.split("\n")
    assert len(lines) > 100 and lines == [str(n) for n in range(13901 - len(lines), 13901)]


def test_unfinished_work_lands_only_by_name_and_a_run_hears_what_became_of_it(stage):
    plane = stage.plane
    for name in "ab":
        stage.script(name, f"echo half > {name}.txt; exit 1")
    stage.run(tasks=(file := stage.tasks(a="", b="")), attempts=1)
    assert plane.status().next == ()
    assert {each.reason for each in plane.land(all_=True).results} == {"its agent has not finished its task"}
    plane.land(["a"])
    assert stage.rows()["a"].state == "landed"
    plane.clean(["a", "b"], drop=True)
    assert [each.state for each in plane.tasks()] == ["landed", "stopped"]
    assert stage.run(tasks=file, attempts=1)["a"].state == "landed" and len(stage.told("a")) == 1


def test_the_work_of_a_run_that_was_killed_is_unfinished_whatever_its_host_says(stage):
    stage.script("a", f"echo half > a.txt; {HANG}")
    run = stage.background("a", "--task", "Do it")
    stage.pid("a-child"), run.process.kill(), run.wait()
    with stage.plane.write() as tx:
        set_activity(tx, "a", Activity.IDLE)  # as its last hook does
    assert stage.plane.land(all_=True).not_landed == ["a"]


def test_a_task_that_is_dropped_during_a_run_is_not_started_again(stage):
    stage.script("a", """echo '{"problem": "rate_limited"}'""")
    with closing(within_a_minute(stage.plane.run("a", task="Do it", stay=True))) as items:
        events = (item for item in items if hasattr(item, "event"))
        next(each for each in events if each.event == "unavailable")
        stage.plane.clean(["a"], drop=True)
        assert next(events).message == "its work was dropped"

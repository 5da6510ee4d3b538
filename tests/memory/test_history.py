"""What piles up costs nothing, and goes once it has expired."""

from itertools import chain

import pytest

from interlock import InterlockError
from interlock.plane import Client
from interlock_memory import agents, inbox, pruning, storage, text, whiteboard
from interlock_memory.agents import PRESENCE
from interlock_memory.inbox import CURSORS, SIGNALS, UNREAD
from interlock_memory.pins import SHOWN
from tests.support import commit, intent, write

DAY = 24 * 3600


def stored(plane, table):
    with plane.read() as tx:
        return table.scan(tx)


def news(plane, agent, *paths):
    return list(chain(*plane.host.hook.interlock_news(plane=plane, intent_id=agent, paths=paths)))


def unread(plane, agent):
    return [signal.content for signal in plane.read_signals(agent_id=agent)]


def test_acknowledging_a_broadcast_files_only_those_passed_over(plane):
    sent = [plane.signal("*", str(n)).id for n in range(8)]
    plane.ack_signals(sent[:2], agent_id="bob")
    assert stored(plane, UNREAD) == []
    plane.ack_signals([sent[4]], agent_id="bob")
    assert len(stored(plane, UNREAD)) == 2 and unread(plane, "bob") == list("23567")


@pytest.mark.parametrize("batch", [2, 200])
def test_what_has_expired_goes_and_what_waits_for_a_reader_stays(plane, later, monkeypatch, batch):
    monkeypatch.setattr(pruning, "BATCH", batch)
    plane.learn("Mind this", pin="README.md")
    plane.admit(intent("worker", "a.py", lease_seconds=40 * DAY))
    to = ["*", "bob", "absent", "*", "bob.tests", "*"]
    sent = [plane.signal(name, f"to {name}", sender_id="left").id for name in to]
    plane.ack_signals([sent[1], sent[4], sent[5]], agent_id="bob")
    for agent in ("left", "worker"):
        plane.ack_signals([sent[3]], agent_id=agent)
    for agent in ("done1", "done2", "done3", "worker"):
        if agent != "worker":
            plane.admit(intent(agent, f"{agent}.py"))
        assert "Mind this" in news(plane, agent, "README.md")[-1]

    def live_on(days):
        later(days * DAY)
        for _ in range(12):
            plane.who_am_i(agent_id="bob")

    live_on(29)
    plane.signal("*", "recent", sender_id="bob")
    assert len(stored(plane, SIGNALS)) == 7 and unread(plane, "bob") == ["to *", "to *", "recent"]
    live_on(2)
    assert [signal.content for signal in stored(plane, SIGNALS)] == ["to absent", "to bob.tests", "recent"]
    assert [row.reader for row in stored(plane, UNREAD)] == ["absent", "bob.tests"]
    assert unread(plane, "bob") == unread(plane, "worker") == ["recent"]
    assert unread(plane, "absent") == ["to absent"]
    assert [row.agent for row in stored(plane, PRESENCE)] == ["bob", "worker"]
    assert [row.reader for row in stored(plane, CURSORS)] == ["bob", "worker"]
    assert [row.agent for row in stored(plane, SHOWN)] == ["worker"]


def test_a_newcomer_gets_only_the_last_broadcasts_of_a_busy_day(plane, monkeypatch):
    monkeypatch.setattr(inbox, "BACKLOG", 2)
    plane.who_am_i(agent_id="early")
    for n in range(8):
        plane.signal("*", str(n))
        if n == 3:
            plane.who_am_i(agent_id="late")
    assert (unread(plane, "early"), unread(plane, "late")) == (list("01234567"), list("234567"))


def test_a_file_s_old_pins_cost_one_reading_of_its_history(plane, repo, monkeypatch):
    def source(value):
        return {"app.py": "".join(f"def step{n}():\n    return {value}\n" for n in range(5))}

    commit(repo, source(1))
    for n in range(5):
        plane.learn(f"Note {n}", pin=f"app.py::step{n}")
    commit(repo, source(2))
    write(repo, {"app.py": source(2)["app.py"].replace("2", "3", 1)})
    reads, read = [], type(plane.repository).read
    monkeypatch.setattr(type(plane.repository), "read", lambda *given: reads.append(given) or read(*given))
    [line] = news(plane, "bob", "app.py")
    assert "Note 0" in line and len(reads) == 1


@pytest.mark.parametrize("older_store", [False, True])
def test_the_user_s_rule_outlasts_any_number_of_newer_ones(plane, older_store):
    rule = plane.learn("Ask before you add a dependency", type="preference")
    if older_store:
        with plane.write() as tx:
            storage.RULES.delete(tx, *storage.RULES.scan(tx))
    for number in range(25):
        plane.learn(f"Liking number {number} of an eager agent", type="preference", agent_id="ann")
    assert "Ask before you add a dependency" in plane.who_am_i(token_budget=200)
    plane.forget(rule.id)
    assert "Ask before" not in plane.who_am_i(token_budget=200)


def test_those_at_work_are_listed_before_those_who_have_finished(plane):
    for n in range(25):
        plane.ack_signals(agent_id=f"done{n}")
    plane.admit(intent("worker", "a.py"))
    assert '"worker" admitted' in plane.who_am_i()
    assert [member.id for member in plane.list_agents(limit=1)] == ["worker"]


def test_only_the_latest_of_those_who_have_finished_are_listed(plane, later, monkeypatch):
    monkeypatch.setattr(agents, "MAX_FINISHED", 1)
    for name in ("back", "early", "late"):
        plane.admit(intent(name, "a.py"))
        plane.who_am_i(agent_id=name)
        plane.complete(name)
    later(120)
    plane.who_am_i(agent_id="back")
    assert [member.id for member in plane.list_agents()] == ["back", "late"]


def test_a_server_s_replies_are_bounded_and_a_shell_s_are_not(plane, monkeypatch):
    monkeypatch.setattr(text, "MAX_SERVED", 2)
    monkeypatch.setattr(whiteboard, "MAX_SERVED_CHARACTERS", 700)
    monkeypatch.setattr(whiteboard, "PAGE", 1)
    served, keys = plane.reporting(print, Client("host", lambda: False)), ["a", "a b", "ab", "b"]
    for key in keys:
        plane.learn(f"Note {key}!{len(key)}")
        plane.write_whiteboard(key, "text")
    assert (len(plane.memories()), len(served.memories())) == (4, 2)
    assert [note.key for note in plane.whiteboard()] == keys
    assert [note.key for note in served.whiteboard(prefix="a")] == keys[:3]
    with pytest.raises(InterlockError, match="too many"):
        served.whiteboard()

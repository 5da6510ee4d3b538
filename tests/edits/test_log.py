"""`interlock log`."""

import shlex
import shutil
from pathlib import Path

import pytest

from interlock import InterlockError, Plane
from interlock.audit import log
from tests.edits.crew import CART
from tests.mcp.clients import Session
from tests.support import cli, git, write


def restored(repo, saved, path):
    command = shlex.split(saved.restore)
    git(repo, *command[1:])
    return Path(command[-2], path).read_text()


@pytest.mark.one_store
def test_it_tells_what_happened_and_restores_what_was_saved(plane, repo, ann, bob):
    ann.edit("cart.py", "20", "25")
    for _ in range(2):
        assert bob.propose({"cart.py": CART.replace("20", "30")}).denial
    write(bob.root, {"b.txt": "staged\n"})
    git(bob.root, "add", "b.txt")
    write(bob.root, {"b.txt": "on disk\n"})
    bob.sync("ann")
    plane.land(["bob"])
    plane.test(["ann"], test="false")
    plane.ready("ann")
    plane.approve("ann")
    tip = plane.land(["ann"], test="true", history="squash").results[0].commit
    write(bob.root, {"b.txt": "last\n"})
    plane.clean(["bob"], drop=True)

    entries = plane.log().entries
    assert [f"{each.name} {each.kind}" for each in entries] == [
        *("ann started", "bob started", "bob denied", "bob synced", "bob refused", "ann tested"),
        *("ann ready", "ann approved", "ann tested", "ann landed", "bob dropped"),
    ]
    assert (entries[-2].commit, entries[-2].text) == (tip, f"1 file on main at {tip[:7]} by squash")
    assert ("fail" in entries[5].text, entries[8].text) == (True, "`true` passed")
    saved = [each for entry in plane.log("bob").entries for each in entry.saved]
    assert [restored(repo, each, "b.txt") for each in saved] == ["on disk\n", "staged\n", "last\n"]
    shown = cli(repo, "log", "bob", "--since", "1h").stdout
    assert "denied    an edit to cart.py, for the work of ann (2 times)" in shown and "Raise" not in shown
    assert f"to restore its work: {saved[-1].restore}" in shown
    assert Session(plane).tools()["log"].annotations.read_only_hint


@pytest.mark.one_store
def test_a_version_that_was_only_staged_at_a_landing_can_be_restored(plane, repo, ann):
    write(ann.root, {"a.txt": "staged\n"})
    git(ann.root, "add", "a.txt")
    write(ann.root, {"a.txt": "on disk\n"})
    plane.land(["ann"])
    assert restored(repo, plane.log().entries[-1].saved[0], "a.txt") == "staged\n"


def test_it_pages_by_name_and_time_among_other_events(plane, later):
    with plane.write() as tx:
        log(tx, "agent_started", "ann", None, {"task": "Old\n\x1b[2J\u202e task"})
        for _ in range(1001):
            log(tx, "intent_heartbeat", "ann", None, {"event_type": "work_ready"})
    later(7200)
    with plane.write() as tx:
        log(tx, "pull_request_opened", "bob", None, {"number": 7, "intent_id": "ann"})
        log(tx, "work_undone", "ann", None, {"target": "main", "commit": "a" * 40})

    def texts(*name, **options):
        return [each.text for each in plane.log(*name, **options).entries]

    old, opened, undone = "Old \\u001b[2J\\u202e task", "pull request #7", "taken out of main at aaaaaaa"
    assert texts("ann") == [old, undone]
    assert texts(since="90 minutes ago") == texts(last=2) == [opened, undone]
    assert texts(since="3h") == texts(since="2001-01-01") == texts(since="yesterday") == [old, opened, undone]
    assert texts(since="2999-01-01T00:00Z") == []
    page = plane.log(last=2)
    assert (page.more, plane.log(last=3).more, texts(before=page.entries[0].id)) == (True, False, [old])
    for bad in ({"since": "3 months"}, {"since": "0001-01-01"}, {"last": 0}, {"name": "an"}):
        with pytest.raises(InterlockError, match=r"cannot|nothing is recorded"):
            plane.log(**bad)


def test_it_reads_the_events_of_the_first_version(tmp_path):
    store = shutil.copy(Path(__file__).parents[1] / "fixtures/store-0.1.0.db", tmp_path)
    with Plane.open(store, repo=tmp_path) as plane:
        found = {(each.name, each.kind, each.text) for each in plane.log().entries}
    assert {("docs", "landed", "1 file on main at a146b85"), ("bob", "synced", "with alice")} <= found

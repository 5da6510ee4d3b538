"""A broker in front of an agent that `interlock start` made."""

import os
import re
import signal
from pathlib import Path

import pytest

from interlock import InterlockError
from interlock_broker import syncing
from interlock_observe.journal import OPERATIONS
from interlock_work import sync_journal as journal
from interlock_work.refresh import admit_write
from tests.broker.harness import killed
from tests.support import commit, git, write

SETTINGS = '[land]\nobservation_policy = "brokered"\n'


def started(site, **options):
    main = site.root
    commit(main, {"a.py": "x = 1\n\n\ny = 1\n", ".interlock.toml": SETTINGS})
    site.plane.settings = type(site.plane).open(":memory:", repo=main).settings
    site.root = Path(site.plane.start("w", **options).path)
    site.start()
    return main


def test_brokered_writes_are_admitted_as_edits(site):
    started(site)
    other = site.plane.at(site.plane.start("other").path)
    assert admit_write(other, "other", {"a.py": b"x = 2\n\n\ny = 1\n"}) is None
    (other.cwd / "a.py").write_text("x = 2\n\n\ny = 1\n")
    site.refused("replace_lines", "other", path="a.py", start_line=1, end_line=1, content="x = 3\n")
    site.ok("replace_lines", path="a.py", start_line=4, end_line=4, content="y = 3\n")
    assert "w" in admit_write(other, "other", {"a.py": b"x = 2\n\n\ny = 2\n"})


def test_an_agent_comes_back_after_a_lapse_and_after_landing(site, later):
    main = started(site, scope=["*.py"])
    later(100_000)
    site.ok("rename_file", path="a.py", target_path="b.py")
    site.refused("rename_file", "no rename", path="b.py", target_path="b.txt")
    site.plane.land(["w"], no_test=True)
    assert git(main, "ls-files", "*.py") == "a.py"  # its session is not sealed yet
    site.stop()
    site.plane.land(["w"], no_test=True)
    assert git(main, "ls-files", "*.py") == "b.py"
    site.start()
    site.ok("delete_file", path="b.py")
    site.stop()
    site.plane.land(["w"], no_test=True)
    assert git(main, "ls-files", "*.py") == ""


def edit(site, name, files):
    """Another agent's admitted edit."""
    other = site.plane.at(site.plane.start(name).path)
    assert admit_write(other, name, {path: text.encode() for path, text in files.items()}) is None
    write(other.cwd, files)
    return other


def test_a_conflict_is_resolved_by_a_brokered_sync(site):
    main = started(site)
    site.ok("write_file", path="mine.py", content="z = 1\n")
    other = edit(site, "other", {"a.py": "x = 'unlanded text'\n\n\ny = 1\n"})
    change = {"path": "a.py", "start_line": 1, "end_line": 1, "content": "x = 3\n"}
    assert "broker-call sync" in site.refused("replace_lines", "sync --with other", **change)["hint"]
    with site.plane.read() as tx:
        assert "unlanded text" not in str(OPERATIONS.scan(tx))
    site.refused("sync", "no agent", **{"with": ["absent"]})
    for _ in range(2):  # the second is a replay
        assert site.ok("sync", request_id="1", **{"with": ["other"]})["files"] == ["a.py"]
    assert "unlanded text" in site.ok("read_file", path="a.py")["content"]
    site.ok("replace_lines", **change)
    site.stop()
    assert site.plane.land(["w"], no_test=True).not_landed  # the other's work has not passed the policy
    site.start("next")
    site.ok("replace_lines", **change | {"content": "x = 'unlanded text'\n"})
    site.ok("sync", without=["other"])
    site.stop()
    assert site.plane.land(["w"], no_test=True).landed and git(main, "show", "HEAD:a.py").startswith("x = 1")
    assert other.cwd.joinpath("a.py").read_text().startswith("x = 'unlanded")


def test_a_sync_takes_in_the_target_and_the_work_lands(site):
    main = started(site, scope=["*.py"])
    site.ok("replace_lines", path="a.py", start_line=1, end_line=1, content="x = 2\n")
    commit(main, {"a.py": "x = 5\n\n\ny = 1\n", "new/b.py": "", "hidden.txt": ""})
    assert site.refused("sync", "conflicts")["conflicts"][0]["path"] == "a.py"
    assert "hidden.txt" not in site.ok("sync", markers=True)["files"]
    site.ok("write_file", path="a.py", content="x = 7\n\n\ny = 1\n")
    site.stop()
    write(site.root, {"hidden.txt": "behind its back"})
    with pytest.raises(InterlockError, match=r"left it: hidden\.txt$"):
        site.start("next")
    write(site.root, {"hidden.txt": ""})
    site.start("next")
    write(site.root, {"new/b.py": "behind its back"})
    site.refused("health", "new/b.py")
    write(site.root, {"new/b.py": ""})
    site.stop()
    assert site.plane.land(["w"], no_test=True).landed and git(main, "show", "HEAD:a.py").startswith("x = 7")


def test_a_sync_behind_the_brokers_back_is_refused(site):
    main = started(site)
    commit(main, {"b.py": ""})
    for hint in ("^Run", "^Start its broker"):
        with pytest.raises(InterlockError, match="only its broker") as refusal:
            site.plane.sync(agent="w")
        assert re.match(hint, refusal.value.hint) and not (site.root / "b.py").exists()
        site.stop()


def test_a_sync_cannot_uncover_an_ignored_file(site):
    commit(site.root, {".gitignore": ".env\n"})
    main = started(site)
    write(site.root, {".env": "secret"})
    commit(main, {".gitignore": ""})
    site.ok("sync")
    site.refused("read_file", ".env changed outside", path=".env")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("step", ["_fetch_submodules", "update_files", "_move_branch", "close_entry"])
@pytest.mark.parametrize("ending", ["kill", "error"])
def test_a_sync_that_is_cut_short_ends_wholly_before_or_wholly_after(site, monkeypatch, step, ending):
    main = started(site)
    site.ok("write_file", path="mine.py", content="z = 1\n")
    site.stop()
    commit(main, {"b.py": "", "c.py": ""})

    def interrupt(*_, **__):
        monkeypatch.setattr(module, step, original)
        if ending == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError("the disk failed")

    def work():
        site.start()
        monkeypatch.setattr(module, step, interrupt)
        assert not site.call("sync")["ok"]

    original = getattr(module := syncing if step == "close_entry" else journal, step)
    if ending == "kill":
        assert killed(site, work)
        site.start()
    else:
        work()
    names = {entry["name"] for entry in site.ok("list_dir")["entries"]}
    assert names & {"b.py", "c.py", "mine.py"} == {
        "mine.py",
        *["b.py", "c.py"] * (step != "_fetch_submodules"),
    }
    site.accepted()


@pytest.mark.parametrize("scope", [[], ["*.py"]])
def test_brokered_work_lands_after_a_sync_and_a_lapse_and_goes_on(site, later, scope):
    main = started(site, scope=scope)
    for name in ("one", "two"):
        site.ok("write_file", path=f"{name}.py", content="")
        commit(main, {f"{name}.txt": ""})
        site.ok("sync")
        site.stop()
        later(100_000)
        assert (report := site.plane.land(["w"], no_test=True)).landed, report
        assert not site.plane.land(["w"], no_test=True).landed
        site.start(name)
    site.ok("sync")
    site.stop()
    site.start("afresh")  # nothing is left to land, so the earlier journals need no more checking
    assert site.broker.journal.attested.previous_instance_id is None

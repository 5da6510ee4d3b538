"""A broker in front of an agent that `interlock start` made."""

from pathlib import Path

from interlock_agents.gate import admit_for
from tests.support import commit, git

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
    assert admit_for(other, "other", {"a.py": b"x = 2\n\n\ny = 1\n"}) is None
    (other.cwd / "a.py").write_text("x = 2\n\n\ny = 1\n")
    site.refused("replace_lines", "other", path="a.py", start_line=1, end_line=1, content="x = 3\n")
    site.ok("replace_lines", path="a.py", start_line=4, end_line=4, content="y = 3\n")
    assert "w" in admit_for(other, "other", {"a.py": b"x = 2\n\n\ny = 2\n"})


def test_an_agent_comes_back_after_a_lapse_and_after_landing(site, later):
    main = started(site, scope=["*.py"])
    later(100_000)
    site.ok("rename_file", path="a.py", target_path="b.py")
    site.refused("rename_file", "no rename", path="b.py", target_path="b.txt")
    site.plane.land(["w"])
    assert git(main, "ls-files", "*.py") == "a.py"  # its session is not sealed yet
    site.stop()
    site.plane.land(["w"])
    assert git(main, "ls-files", "*.py") == "b.py"
    site.start()
    site.ok("delete_file", path="b.py")
    site.stop()
    site.plane.land(["w"])
    assert git(main, "ls-files", "*.py") == ""

"""Regions, symbols, contingent scope, and other agents' work."""

import subprocess

from tests.broker.harness import file, rename
from tests.support import intent, op

TEN = "".join(f"line {n}\n" for n in range(1, 11))
CODE = "def first():\n    return 1\n\n\ndef second():\n    return 2\n\n\ndef third():\n    return 3\n"
LATER = {"commitment": "contingent"}


def lines(start, end, content, path="a"):
    return {"path": path, "start_line": start, "end_line": end, "content": content}


def committed(site):
    return sorted((o.resource.identifier, o.resource.region) for o in site.operations() if o.writes)


def test_regions_follow_the_code_as_it_is_edited(site):
    site.serve({"a": TEN}, file("write", "a", region="2-3"), file("write", "a", region="8-8"))
    site.ok("replace_lines", **lines(3, 3, "x\ny\nz\n"))
    site.ok("replace_lines", **lines(5, 5, "last of the first\n"))
    site.refused("replace_lines", "went beyond", **lines(6, 6, "was line 4\n"))
    site.refused("replace_lines", "went beyond", **lines(8, 8, "was line 6\n"))
    site.refused("replace_lines", "went beyond", **lines(5, 6, ""))
    site.refused("write_file", "all of a", path="a", content="x")
    site.ok("replace_lines", **lines(10, 10, "was line 8\n"))
    site.ok("replace_lines", **lines(10, 10, "line 8\n"))
    site.ok("replace_lines", **lines(3, 5, "line 3\n"))
    assert site.read("a") == TEN.encode()


def test_content_that_joins_the_line_after_a_region_is_told_so(site):
    site.serve({"a": TEN}, file("write", "a", region="2-3"))
    assert "no line end" in site.refused("replace_lines", "went beyond", **lines(2, 3, "x"))["hint"]


def test_extend_does_not_widen_a_region(site):
    site.serve({"a": TEN}, file("write", "a", region="2-3"), file("extend", "a"))
    site.refused("replace_lines", "went beyond", **lines(6, 6, "line 6\ninserted\n"))
    site.ok("append_file", path="a", content="appended\n")
    site.ok("replace_lines", **lines(2, 2, "changed\n"))


def test_symbols_work_as_regions_do(site):
    claims = [op("write", "symbol", name) for name in ("a.py::first", "third", "new.py::made")]
    site.serve({"a.py": CODE, "b.py": "x = 1\n"}, *claims)
    assert site.ok("read_file", path="a.py")["content"] == CODE
    site.ok("replace_lines", **lines(2, 2, "    one = 1\n    two = 1\n    return one\n", "a.py"))
    site.refused("replace_lines", "second", **lines(8, 8, "    return 0\n", "a.py"))
    site.refused("replace_lines", "went beyond", **lines(4, 4, "    return one\nimport os\n", "a.py"))
    site.ok("replace_lines", **lines(12, 12, "    return 33\n", "a.py"))
    site.refused("write_file", "all of a.py", path="a.py", content="")
    site.refused("append_file", "`extend`", path="a.py", content="    pass\n")
    site.refused("replace_lines", "not declared", **lines(1, 1, "x = 2\n", "b.py"))
    site.refused("write_file", path="new.py", content="def other():\n    pass\n")
    site.ok("write_file", path="new.py", content="def made():\n    pass\n")
    site.stop()
    assert site.plane.verify_git("w").clean


def test_contingent_scope_is_promoted_narrowly_and_only_by_a_real_mutation(site):
    regions = [file("write", "a", region=region, **LATER) for region in ("2-3", "7-8")]
    others = [file("write", "src/**", **LATER), op("write", "symbol", "c.py::second", **LATER)]
    site.serve({"a": TEN, "src/b": "b", "c.py": CODE, "d": "d"}, *regions, *others, rename("d", "e", **LATER))
    site.ok("read_file", path="src/b")
    site.refused("replace_lines", "1 lines", **lines(5, 5, "", "src/b"))
    site.refused("replace_lines", **lines(5, 5, "x\n"))
    site.refused("delete_file", path="src/b")
    assert committed(site) == []
    site.ok("write_file", path="src/b", content="new")
    site.ok("replace_lines", **lines(7, 7, "x\n"))
    site.ok("replace_lines", **lines(6, 6, "    return 0\n", "c.py"))
    site.ok("rename_file", path="d", target_path="e")
    assert committed(site) == [("a", "7-8"), ("c.py::second", None), ("d", None), ("src/b", None)]
    site.accepted()


def test_a_promotion_does_not_have_the_worktree_read_again(site, monkeypatch):
    site.serve({"src/a": "a", "src/b": "b"}, file("write", "src/**", **LATER))
    site.ok("write_file", path="src/a", content="new")
    commands, start = [], subprocess.Popen.__init__
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *a, **k: commands.append(a[1]) or start(*a, **k))
    site.ok("write_file", path="src/b", content="new")
    assert committed(site) == [("src/a", None), ("src/b", None)]
    assert not any("status" in command for command in commands)


def test_a_promotion_that_is_refused_writes_nothing(site):
    site.serve({"src/a": "a"}, file("write", "src/**", **LATER))
    assert site.plane.admit(intent("rival", "src/a", base=site.base)).allowed
    site.refused("write_file", "rival", path="src/a", content="new")
    assert committed(site) == []
    site.ok("write_file", path="src/b", content="new")


def test_an_amendment_takes_effect_at_the_next_request(site):
    site.serve({"a": "a", "b": "b"}, file("write", "a"))
    site.ok("write_file", path="a", content="1")
    site.amend(file("read", "a"), file("write", "b"))
    site.refused("write_file", path="a", content="2")
    site.ok("write_file", path="b", content="2")
    assert [access.metadata["intent_content_version"] for access in site.accepted().accesses] == [1, 2]


def test_an_amendment_during_a_request_is_obeyed(site, monkeypatch):
    site.serve({"a": "a"}, file("write", "a"))
    stage = site.broker.guard.disk.stage
    monkeypatch.setattr(
        site.broker.guard.disk, "stage", lambda *a: (stage(*a), site.amend(file("read", "a")))
    )
    site.refused("write_file", "no write", path="a", content="new")


def test_nothing_is_served_unless_the_intent_is_live_and_the_session_open(site, later):
    site.serve({"a": "a"}, file("write", "a"))
    later(800)
    site.ok("read_file", path="a")
    later(800)
    site.ok("read_file", path="a")  # the last request renewed the lease
    later(901)
    site.refused("read_file", "expired", path="a")
    assert site.plane.admit(intent("w", file("write", "a"), base=site.base)).allowed
    site.ok("write_file", path="a", content="1")
    site.plane.amend(intent("w", file("write", "a"), base="b" * 40))
    site.refused("health", "base")
    site.amend(file("write", "a"))
    site.plane.observe_seal("s", key_env="INTERLOCK_OBSERVATION_KEY")
    site.refused("write_file", "sealed", path="a", content="2")
    site.plane.release_intent("w")
    site.refused("write_file", "released", path="a", content="2")


def test_an_open_intent_may_change_all_but_what_others_declared(site):
    site.admit({"a.py": CODE, "b": "b"}, open=True)
    assert site.plane.admit(intent("rival", op("write", "symbol", "a.py::second"), base=site.base)).allowed
    site.start()
    site.refused("replace_lines", "rival", **lines(6, 6, "    return 0\n", "a.py"))
    site.refused("delete_file", "rival", path="a.py")
    site.ok("replace_lines", **lines(2, 2, "    return 0\n", "a.py"))
    site.ok("rename_file", path="b", target_path="c")
    site.accepted()

"""Surfaces, access modes, regions, symbols and renames."""

import os
import random

import pytest

from interlock.model.changes import Region
from interlock_verify.changes import file_change
from interlock_verify.permitted import check_scope
from interlock_verify.symbols import SymbolReservations
from tests.support import BASE, commit, git, intent, op

LINES = "".join(f"line {n}\n" for n in range(1, 31))
CODE = """\
import os


class Cart:
    def add(self, item):
        self.items.append(item)
        return None

    def total(self):
        return 0


def main():
    return None
"""
REGION, UNDECLARED, MISSING = "region_violation", "undeclared_change", "missing_declared_change"


def region(lines, path="f.txt", access="write"):
    return op(access, "file", path, region=lines)


def test_commits_staged_edits_and_untracked_files_are_all_seen(bench, repo):
    bench.base({"a": "1", "b": "1", ".gitignore": "junk\n"})
    bench.admit("a")
    commit(repo, {"a": "2", "committed": "1"})
    (repo / "staged").write_text("1")
    git(repo, "add", "staged")
    found = bench.errors({"b": "2", "untracked": "1", "junk": "1"})
    assert found == [(UNDECLARED, path) for path in ("b", "committed", "staged", "untracked")]
    assert git(repo, "diff", "--cached", "--name-only") == "staged"


@pytest.mark.parametrize("path", ["café.py", ".github/ci.yml", 'a "b".txt', "app/[id].ts"])
def test_odd_paths_and_latin_1_bytes_verify_like_any_other(bench, path):
    bench.base({path: b"# caf\xe9\nx = 1\n"})
    bench.admit(region("2-2", path))
    assert bench.errors({path: b"# caf\xe9\nx = '\xe9'\n"}) == []
    assert bench.errors({path: b"# cafe\nx = 1\n"}) == [(REGION, path)]


def test_a_leading_dot_is_part_of_a_name(bench):
    bench.admit("env")
    assert bench.errors({".env": "1"}) == [(MISSING, "env"), (UNDECLARED, ".env")]


@pytest.mark.parametrize(
    ("access", "content", "clean"),
    [
        ("write", "new\n", True),
        ("write", None, False),
        ("document", "new\n", True),
        ("test", None, False),
        ("extend", "one\ntwo\nthree\n", True),
        ("extend", "zero\none\nhalf\ntwo\nthree", True),
        ("extend", "one\ntwo and more", True),
        ("extend", "one\n2\nthree\n", False),
        ("extend", "two", False),
        ("extend", None, False),
        ("delete", None, True),
        ("delete", "new\n", False),
        ("read", "new\n", False),
    ],
)
def test_each_access_permits_only_its_own_change(bench, access, content, clean):
    bench.base({"f": "one\ntwo"})
    bench.admit(op(access, "file", "f", required=False))
    assert bench.errors({"f": content}) == ([] if clean else [(UNDECLARED, "f")])


def test_a_write_may_be_declared_to_delete_too(bench):
    bench.base({"src/f": "1"})
    bench.admit(op("write", "file", "src/**", metadata={"any_change": True}))
    assert bench.errors({"src/f": None}) == []


def test_contingent_scope_permits_nothing_until_it_is_promoted(bench, plane):
    bench.admit(op("write", "file", "src/*", commitment="contingent"))
    assert "promote-scope --mode write" in bench.report({"src/x": "1"}).errors[0].message
    plane.promote_scope("a", "src/x")
    assert bench.errors({"src/y": "1"}) == [(UNDECLARED, "src/y")]


def test_only_required_exact_changes_must_appear(bench):
    bench.admit(
        "needed", "src/**", op("write", "file", "maybe", required=False), op("delete", "file", "README.md")
    )
    assert bench.errors() == [(MISSING, "README.md"), (MISSING, "needed")]


def test_a_declared_rename_is_seen_for_what_it_is(bench, repo):
    bench.base({"old.txt": LINES})
    bench.admit(op("rename", "file", "old.txt", metadata={"rename_to": "new.txt"}))
    assert bench.errors() == [(MISSING, "old.txt")]
    assert bench.errors({"new.txt": LINES}) == [(MISSING, "old.txt")]
    (repo / "new.txt").unlink()
    git(repo, "mv", "old.txt", "new.txt")
    assert bench.errors() == []
    git(repo, "mv", "new.txt", "other.txt")
    assert bench.errors() == [(MISSING, "old.txt"), (UNDECLARED, "other.txt")]


def test_a_rename_with_no_destination_goes_where_git_finds_it(bench):
    bench.base({"old.txt": LINES})
    bench.admit(op("rename", "file", "old.txt"))
    assert bench.errors({"old.txt": None, "new.txt": LINES, "extra": "1"}) == [(UNDECLARED, "extra")]


def test_an_undeclared_file_renamed_onto_a_declared_path_was_deleted(bench, repo):
    bench.base({"secret.txt": LINES})
    bench.admit("mine.txt")
    git(repo, "mv", "secret.txt", "mine.txt")
    assert bench.errors() == [(UNDECLARED, "secret.txt")]


def test_a_symlink_made_after_admission_does_not_widen_the_scope(bench, repo):
    bench.base({"other": "1"})
    bench.admit("mine")
    os.symlink("other", repo / "mine")
    assert bench.errors({"other": "2"}) == [(UNDECLARED, "other")]


@pytest.mark.parametrize(
    ("old", "new", "clean"),
    [
        ("line 11\n", "line 11\n" + "more\n" * 40, True),
        ("line 12\n", "line 12\nafter\n", True),
        ("line 10\n", "before\nline 10\n", True),
        ("line 10\nline 11\nline 12\n", "", True),
        ("line 12\nline 13\nline 14\n", "", False),
        ("line 13\n", "line 13\nafter\n", False),
        ("line 9\n", "nine\n", False),
    ],
)
def test_a_region_may_grow_but_no_change_may_leave_it(bench, old, new, clean):
    bench.base({"f.txt": LINES})
    bench.admit(region("lines:10-12"))
    assert bench.errors({"f.txt": LINES.replace(old, new)}) == ([] if clean else [(REGION, "f.txt")])


def test_two_regions_of_one_file_both_hold(bench):
    bench.base({"f.txt": LINES})
    bench.admit(region("3-4"), region("5-6"), region("20-21"))
    edited = LINES.replace("line 4\nline 5\n", "x\n" * 9).replace("line 20\n", "y\n")
    assert bench.errors({"f.txt": edited}) == []
    assert bench.errors({"f.txt": edited.replace("line 10\n", "")}) == [(REGION, "f.txt")]


def test_an_extend_of_the_file_adds_to_a_region(bench):
    bench.base({"f.txt": LINES})
    bench.admit(region("3-4"), op("extend", "file", "f.txt"))
    assert bench.errors({"f.txt": LINES.replace("line 3\n", "x\n") + "end\n"}) == []
    assert bench.errors({"f.txt": LINES.replace("line 9\n", "x\n") + "end\n"}) == [(REGION, "f.txt")]


def test_a_new_symbol_may_differ_from_an_old_one_only_in_case(bench):
    bench.base({"a.go": "package a\n\nfunc Run() {}\n"})
    bench.admit(op("write", "symbol", "a.go::run"))
    assert bench.errors({"a.go": "package a\n\nfunc Run() {}\n\nfunc run() {}\n"}) == []


def test_a_region_does_not_permit_deleting_or_chmodding_its_file(bench, repo):
    bench.base({"f.txt": LINES})
    bench.admit(region("1-30"))
    (repo / "f.txt").chmod(0o755)
    assert bench.errors() == [(REGION, "f.txt")]
    assert bench.errors({"f.txt": None}) == [(UNDECLARED, "f.txt")]
    assert bench.errors({"f.txt": b"\0binary"}) == [(REGION, "f.txt")]


def test_every_insertion_or_deletion_made_in_a_region_is_accepted_however_lines_repeat(plane):
    rng = random.Random(7)
    for _ in range(150):
        lines = rng.choices([b"\n", b"\n", b"}\n", b"x\n"], k=14)
        bounds = Region(start := rng.randint(1, 10), start + 3)
        at, edited = rng.randint(bounds.start - 1, bounds.end - 1), list(lines)
        if rng.random() < 0.5:
            edited[at + 1 : at + 1] = [b"\n", b"new\n"]
        else:
            del edited[at]
        change = file_change(plane, "f.txt", BASE, b"".join(lines), b"".join(edited))
        assert check_scope(plane, intent("a", region(str(bounds))), [change]) == [], (lines, at)


def test_regions_follow_the_code_and_only_own_changes_count_after_a_rebase(bench, repo):
    pinned = bench.base({"f.txt": LINES})
    bench.admit(region("10-12"), base="main", base_commit=pinned)
    shifted = "top\n" * 5 + LINES
    bench.base({"f.txt": shifted, "theirs": "1"})
    git(repo, "switch", "-qc", "work")
    assert bench.errors({"f.txt": shifted.replace("line 12\n", "twelve\n")}) == []
    assert bench.errors({"f.txt": shifted.replace("line 6\n", "six\n")}) == [(REGION, "f.txt")]


@pytest.mark.parametrize("symbol", ["Cart.add", "shop.py::Cart.add"])
@pytest.mark.parametrize(
    ("old", "new", "clean"),
    [
        ("        return None\n\n    def", "        self.log()\n\n        return 1\n\n    def", True),
        ("    def add(self, item):", "    @traced\n    def add(self, item, n=1):", True),
        ("append(item)", "append(item", True),
        ("return 0", "return 1", False),
        ("import os", "import sys", False),
        ("    def total", "    def extra(self):\n        return None\n\n    def total", False),
    ],
)
def test_a_symbol_permits_edits_inside_it_alone(bench, symbol, old, new, clean):
    bench.base({"shop.py": CODE})
    bench.admit(op("write", "symbol", symbol))
    assert bench.errors({"shop.py": CODE.replace(old, new)}) == ([] if clean else [(REGION, "shop.py")])


def test_a_new_symbol_may_be_added_though_it_ends_like_its_neighbour(bench):
    bench.base({"shop.py": CODE})
    bench.admit(op("extend", "symbol", "shop.py::helper"))
    assert (
        bench.errors({"shop.py": CODE.replace("def main", "def helper():\n    return None\n\n\ndef main")})
        == []
    )


def test_a_symbol_is_followed_to_another_file_but_its_namesake_is_not_covered(bench, repo):
    main = "def main():\n    return None\n"
    pinned = bench.base({"shop.py": CODE, "tool.py": main})
    bench.admit(op("write", "symbol", "shop.py::main"), base="main", base_commit=pinned)
    assert bench.errors({"tool.py": main.replace("None", "1")}) == [(UNDECLARED, "tool.py")]
    moved = {"shop.py": CODE.replace(main, ""), "cli.py": main, "tool.py": main}
    assert bench.errors(moved) == []
    bench.base(moved)
    git(repo, "switch", "-qc", "work")
    assert bench.errors({"cli.py": main.replace("None", "1")}) == []


def test_a_symbol_can_be_renamed_or_deleted_when_that_is_declared(bench):
    bench.base({"shop.py": CODE})
    bench.admit(op("rename", "symbol", "Cart.total", metadata={"to": "sum"}), op("delete", "symbol", "main"))
    assert bench.errors({"shop.py": CODE.replace("total", "sum").partition("def main")[0]}) == []
    assert bench.errors({"shop.py": CODE.replace("total", "other")}) == [(REGION, "shop.py")]
    assert bench.errors({"shop.py": CODE + "    pass\n"}) == [(REGION, "shop.py")]


def test_hunks_name_every_definition_on_a_shared_line(plane):
    change = file_change(plane, "a.json", BASE, b'{"a": 1, "b": 2}\n', b'{"a": 3, "b": 2}\n')
    assert change.hunks[0].symbols == ("a", "b")


def test_a_file_that_does_not_parse_counts_as_changed_throughout(plane):
    broken = (CODE + "def oops(:\n").encode()
    change = file_change(plane, "shop.py", BASE, broken, broken.replace(b"return 0", b"return 1"))
    assert {"", "Cart.add", "main"} <= set(change.hunks[0].symbols)


def test_a_symbol_works_in_a_file_that_does_not_parse_until_it_is_shared(bench):
    source = "int one(void) {\n  return 1;\n}\n\nint two(void) {\n  return 2;\n}\n\nODD(int, {;\n"
    bench.base({"a.c": source})
    bench.admit(op("write", "symbol", "a.c::one"))
    assert bench.errors({"a.c": source.replace("2", "3")}) == [(REGION, "a.c")]
    assert bench.errors({"a.c": source.replace("1", "3")}) == []
    bench.admit(op("write", "symbol", "a.c::two"), name="b")
    assert bench.errors() == [("cross_intent_collision", "a.c")]


def test_hunks_account_for_every_changed_line(plane):
    rng = random.Random(3)
    pool = [
        b"\n",
        b"def f():\n",
        b"def g():\r\n",
        b"    return 1\n",
        b"class A:\n",
        b"\x0c\n",
        b"(\n",
        b"x = 1\r",
    ]
    for _ in range(200):
        old, new = (b"".join(rng.choices(pool, k=rng.randint(0, 9))) for _ in range(2))
        new = rng.choice([new, old + new, new + old, old[: len(old) // 2] + new + old[len(old) // 2 :]])
        before, after = (text.removesuffix(b"\n").split(b"\n") if text else [] for text in (old, new))
        rebuilt = list(before)
        for hunk, start in file_change(plane, "a.py", BASE, old, new).placed():
            rebuilt[start - 1 : start - 1 + hunk.removed] = after[start - 1 : start - 1 + hunk.added]
        assert [line.rstrip(b"\r") for line in rebuilt] == [line.rstrip(b"\r") for line in after], (old, new)


def test_namesakes_in_many_files_are_each_held_against_one_symbol(bench, plane, monkeypatch):
    files = {f"{name}{n}.py": "def run():\n    return 0\n" for name in ("mine", "other") for n in range(10)}
    bench.base(files)
    bench.admit(*(op("write", "symbol", f"{path}::run") for path in files if "mine" in path))
    tried, covers = [], SymbolReservations._covers
    monkeypatch.setattr(SymbolReservations, "_covers", lambda *a, **k: tried.append(a) or covers(*a, **k))
    found = bench.errors({path: text.replace("0", "1") for path, text in files.items()})
    assert found == [(UNDECLARED, path) for path in files if "other" in path]
    assert len(tried) == 10

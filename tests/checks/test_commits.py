"""Merging whole commits."""

import pytest

from interlock import Plane
from interlock.errors import InterlockError
from interlock_merge import commits
from interlock_merge.checks import check_changes
from interlock_merge.commits import common_base, merge_commits
from interlock_treesitter.extractor import TreeSitterExtractor
from tests.support import commit, git, write

NAMES = ("ann", "bob")
BODY = "".join(f"def helper_{n}():\n    return {n}\n\n\n" for n in range(6))


def branch(repo, start, files):
    git(repo, "checkout", "-q", "--detach", start)
    return commit(repo, files)


@pytest.fixture
def merge(plane, repo):
    def run(base, left, right, **options):
        start = commit(repo, base)
        run.sides = branch(repo, start, left), branch(repo, start, right)
        return merge_commits(plane, *run.sides, names=NAMES, **options)

    return run


def show(repo, tree, path):
    return git(repo, "show", f"{tree}:{path}") + "\n"


def kinds(result):
    assert all("ann" in c.message and "bob" in c.message for c in result.conflicts)
    assert (result.tree is None) == bool(result.conflicts)
    return [(conflict.kind, conflict.path) for conflict in result.conflicts]


def test_what_git_refuses_merges_by_structure_and_follows_a_rename(merge, repo):
    result = merge(
        {"a.py": "import os\n" + BODY, "old.txt": "x\n"},
        {"a.py": None, "b.py": "import os\nimport re\n" + BODY, "old.txt": None},
        {"a.py": "import os\nimport sys\n" + BODY, "new.bin": b"\0"},
    )
    assert (kinds(result), result.trials) == ([], ())
    assert git(repo, "ls-tree", "--name-only", result.tree).split() == ["README.md", "b.py", "new.bin"]
    assert show(repo, result.tree, "b.py").startswith("import os\nimport re\nimport sys\n")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ({"web/a.ts": None, "c.ts": "let a;\n" * 9}, "ann moved web/a.ts to pages/a.ts, and bob to c.ts"),
        ({"web/new.txt": "new\n"}, "bob added web/new.txt, in a folder that ann moved to pages"),
        (
            {
                "web/a.ts": 'import { b } from "./lib/b";\n' + "let a;\n" * 9,
                "web/lib/b.ts": "export let b;\n",
            },
            "bob imports `b` at pages/a.ts:1, but ann moved that file from web/a.ts",
        ),
    ],
)
def test_a_message_names_what_moved(merge, right, message):
    base = {"web/a.ts": "let a;\n" * 9} | ({"web/lib/keep.txt": ""} if "web/lib/b.ts" in right else {})
    result = merge(base, {"web/a.ts": None, "pages/a.ts": base["web/a.ts"]}, right)
    assert [conflict.message for conflict in result.conflicts] == [message]


def test_a_trial_names_its_place_and_has_another_order(merge, plane, repo):
    base, left, right = (f"def f(a{more}):\n    pass\n" for more in ("", ", b=1", ", c=2"))
    result = merge({"a.py": base}, {"a.py": left}, {"a.py": right})
    assert [(trial.path, trial.symbol) for trial in result.trials] == [("a.py", "f")]
    assert "(a, b=1, c=2)" in show(repo, result.tree, "a.py")
    assert result.other_orders >= 1
    assert "(a, c=2, b=1)" in show(repo, merge_commits(plane, *merge.sides, order=1).tree, "a.py")


def test_an_order_that_suits_a_call_by_position_is_preferred(merge, repo):
    base, left, right = (f"def f(a{more}):\n    pass\n" for more in ("", ", b=1", ", c=2"))
    result = merge({"a.py": base}, {"a.py": left}, {"a.py": right, "b.py": "from a import f\nf(1, 5)\n"})
    assert "(a, c=2, b=1)" in show(repo, result.tree, "a.py")


def test_a_conflict_shows_its_span_and_leaves_a_marked_tree(merge, repo):
    result = merge(*({"a.py": f"def f():\n    return {n}\n"} for n in (1, 2, 3)))
    assert kinds(result) == [("text", "a.py")]
    [conflict] = result.conflicts
    assert conflict.symbol == "f"
    assert conflict.span.startswith("<<<<<<< ann\n")
    assert conflict.span.endswith(">>>>>>> bob\n")
    assert conflict.span in show(repo, result.marked_tree, "a.py")


def test_a_merge_that_git_calls_clean_is_checked(merge):
    result = merge({"a.py": BODY}, {"a.py": "def tidy(): 1\n" + BODY}, {"a.py": BODY + "def tidy(): 2\n"})
    assert not result.tree
    assert "tidy" in result.conflicts[0].message


def test_a_use_is_checked_where_the_other_side_moved_its_file(merge):
    result = merge(
        {"p/a.py": BODY, "p/near.py": "x = 1\n"},
        {"p/a.py": None, "q/a.py": BODY},
        {"p/a.py": "from .near import x\n" + BODY},
    )
    assert kinds(result) == [("dangling", "q/a.py")]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"a.py": None}, {"a.py": BODY + "x = 1\n"}),
        ({"a.py": None, "b.py": BODY}, {"a.py": None, "c.py": BODY}),
        ({"n.bin": b"\0a"}, {"n.bin": b"\0b"}),
        ({"n": "file\n"}, {"n/inside": "folder\n"}),
    ],
    ids=["delete and edit", "two renames", "binary", "file and folder"],
)
def test_what_no_text_merge_settles_is_a_conflict(merge, left, right):
    result = merge({"a.py": BODY}, left, right)
    assert {kind for kind, _ in kinds(result)} == {"tree"}
    assert not any(side in result.conflicts[0].message for side in merge.sides)


def test_a_mode_and_an_odd_name_survive(plane, repo):
    path = "caf\u00e9 *.py"
    start = commit(repo, {path: "import os\n"})
    (repo / path).chmod(0o755)
    left = commit(repo, {path: "import os\nimport re\n"})
    right = branch(repo, start, {path: "import os\nimport sys\n"})
    assert git(repo, "ls-tree", merge_commits(plane, left, right).tree, path).startswith("100755")


def test_a_merge_driver_of_the_project_has_the_last_word(merge, repo):
    git(repo, "config", "merge.keep.driver", "true")
    files = {".gitattributes": "a.py merge=keep\n", "a.py": "import os\n"}
    result = merge(files, {"a.py": "import os\nimport re\n"}, {"a.py": "import os\nimport sys\n"})
    assert show(repo, result.tree, "a.py") == "import os\nimport re\n"


def test_an_explicit_base_may_be_a_tree_and_backs_work_out(plane, repo):
    before = commit(repo, {"a.py": "import os\n"})
    work = commit(repo, {"a.py": "import os\nimport re\n"})
    later = commit(repo, {"a.py": "import os\nimport re\nimport sys\n"})
    result = merge_commits(plane, later, before, base=git(repo, "rev-parse", f"{work}^{{tree}}"))
    assert show(repo, result.tree, "a.py") == "import os\nimport sys\n"


def test_several_ancestors_are_merged_by_structure(plane, repo):
    start = commit(repo, {"a.py": "import os\n"})
    one, two = (branch(repo, start, {"a.py": f"import os\nimport {name}\n"}) for name in ("re", "sys"))
    tree = merge_commits(plane, one, two).tree
    joins = [git(repo, "commit-tree", tree, "-p", one, "-p", two, "-m", text) for text in "ab"]
    left = branch(repo, joins[0], {"a.py": "import os\nimport sys\n"})
    right = branch(repo, joins[1], {"b.py": ""})
    assert show(repo, merge_commits(plane, left, right).tree, "a.py") == "import os\nimport sys\n"
    assert "<<<" not in show(repo, common_base(plane, [one, two], [right]), "a.py")


def test_several_ancestors_are_merged_once_and_again_after_a_prune(plane, repo, monkeypatch):
    start = commit(repo, {"a.py": ""})
    one, two = (branch(repo, start, {name: "x\n"}) for name in "bc")
    join = git(repo, "commit-tree", f"{one}^{{tree}}", "-p", one, "-p", two, "-m", "join")
    git(repo, "branch", "join", join)
    merges = []
    monkeypatch.setattr(commits, "merge_commits", lambda *a, **k: merges.append(a) or merge_commits(*a, **k))
    base = common_base(plane, [one, two], [join])
    assert (common_base(plane, [join], [two, one]), len(merges)) == (base, 1)
    git(repo, "prune")
    assert git(repo, "cat-file", "-t", common_base(plane, [one, two], [join])) == "commit"


@pytest.mark.parametrize("small", [{"m0.py": "def work0(a):\n    return len(a)\n"}, {"m0.py": None}])
def test_a_small_change_parses_little_of_a_large_one(merge, monkeypatch, small):
    base = {f"m{n}.py": f"def work{n}(a):\n    return len(a) + {n}\n" for n in range(30)}
    parsed = set()
    for name in ("outline", "usage"):
        read = getattr(TreeSitterExtractor, name)
        monkeypatch.setattr(TreeSitterExtractor, name, lambda s, text, f=read: parsed.add(text) or f(s, text))
    large = {path: text.replace("return", "return 1 +") for path, text in base.items() if path != "m0.py"}
    assert kinds(merge(base, small, large)) == []
    assert all(b"work0" in text for text in parsed)


def test_unrelated_histories_are_an_error(plane, repo):
    other = git(repo, "commit-tree", "HEAD^{tree}", "-m", "root")
    with pytest.raises(InterlockError, match="ann and bob share no history"):
        merge_commits(plane, git(repo, "rev-parse", "HEAD"), other, names=NAMES)


LOCKS = [{"web/yarn.lock": text} for text in ("1\n2\n3\n4\n", "0\n1\n2\n3\n4\n", "1\n2\n3\n4\n5\n")]


def test_a_lockfile_that_both_changed_is_refused_though_its_text_merges(merge):
    result = merge(*LOCKS)
    assert kinds(result) == [("lockfile", "web/yarn.lock")]
    assert '"yarn.lock" = "yarn install"' in result.conflicts[0].message


def test_a_lockfile_changed_by_one_side_or_alike_is_no_conflict(merge):
    assert merge(LOCKS[0], LOCKS[1], LOCKS[1] | {"a": ""}).tree


def test_a_lockfile_with_a_command_is_handed_over_without_markers(merge, repo):
    merge(LOCKS[0], LOCKS[1], {"web/yarn.lock": "9\n1\n2\n3\n4\n"})
    write(repo, {".interlock.toml": '[merge.lockfiles]\n"*.lock" = "make lock"\n'})
    result = merge_commits(Plane.open(repo=repo), *merge.sides)
    assert [(lock.path, lock.command) for lock in result.lockfiles] == [("web/yarn.lock", "make lock")]
    assert show(repo, result.tree, "web/yarn.lock") == LOCKS[1]["web/yarn.lock"]


def django(parent):
    return f"class Migration(migrations.Migration):\n    dependencies = [('shop', '{parent}')]\n"


def alembic(revision, parent):
    return f"revision: str = '{revision}'\ndown_revision: str | None = '{parent}'\n"


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ({"a/migrations/0002_x.py": django("0001_a")}, {"a/migrations/0002_y.py": django("0001_a")}, True),
        ({"a/migrations/0002_x.py": django("0001_a")}, {"a/migrations/0007_y.py": django("0001_a")}, True),
        ({"a/migrations/0002_x.py": django("0001_a")}, {"b/migrations/0002_y.py": django("0001_a")}, False),
        ({"versions/f1_x.py": alembic("f1", "e0")}, {"versions/a9_y.py": alembic("a9", "e0")}, True),
        ({"versions/f1_x.py": alembic("f1", "e0")}, {"versions/a9_y.py": alembic("a9", "d3")}, False),
        ({"db/migrate/20240101120000_x.rb": ""}, {"db/migrate/20240101120000_y.rb": ""}, True),
        ({"db/migrate/20240101120000_x.rb": ""}, {"db/migrate/20240101120001_y.rb": ""}, False),
        ({"res/V1_2__x.sql": ""}, {"res/V1.02__y.sql": ""}, True),
        ({"res/V1_2__x.sql": ""}, {"res/V1_3__y.sql": ""}, False),
        ({"migrations/04_x.up.sql": "", "migrations/04_x.down.sql": ""}, {"migrations/4_y.up.sql": ""}, True),
        ({"migrations/2024_01_01_000001_x.php": ""}, {"migrations/2024_01_01_000002_y.php": ""}, False),
        ({"migrations/5_x/up.sql": ""}, {"migrations/5_y/up.sql": ""}, True),
        ({"sql/005_x.sql": ""}, {"sql/005_y.sql": ""}, True),
        ({"docs/migrations/2_x.md": ""}, {"docs/migrations/2_y.md": ""}, False),
        ({"examples/01_x.py": ""}, {"examples/01_y.py": ""}, False),
    ],
)
def test_two_migrations_with_one_number_or_parent(plane, one, other, clash):
    left, right = ({path: text.encode() for path, text in side.items()} for side in (one, other))
    found = check_changes(plane, "HEAD", left, right)
    assert [conflict.kind for conflict in found] == ["migration"] * clash
    assert all(c.path in other and c.related in one for c in found)
    assert all(c.path in c.message and c.related in c.message for c in found)


def test_clashing_migrations_stop_a_merge_of_commits(merge):
    result = merge({"migrations/1_a.sql": "a"}, {"migrations/2_b.sql": "b"}, {"migrations/2_c.sql": "c"})
    assert kinds(result) == [("migration", "migrations/2_c.sql")]

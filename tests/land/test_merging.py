import json
import sys
from pathlib import Path

import pytest

from tests.support import commit, git, write

PYTHON = f"{sys.executable} -S"
BODY = "def steps():\n    done = []\n{}    return done\n"


@pytest.fixture
def both_add_a_statement(repo, start):
    commit(repo, {"lib.py": BODY.format("")})
    for name in "ab":
        start(name, {"lib.py": BODY.format(f"    done.append({name!r})\n")})


def test_a_trial_merge_needs_tests(land, both_add_a_statement):
    result = land("a", "b")["b"]
    assert result.result == "conflict"
    assert "--test" in result.hint


@pytest.mark.parametrize("wanted", ["ab", "ba"])
def test_a_trial_merge_lands_in_the_order_that_passes_and_is_named(land, both_add_a_statement, wanted):
    check = f"import lib; assert ''.join(lib.steps()) in ('a', {wanted!r})"
    result = land("a", "b", test=f'{PYTHON} -c "{check}"', allow=["untested-merge"])["b"]
    assert [(trial.path, trial.symbol) for trial in result.trials] == [("lib.py", "steps")]
    step = json.loads(Path(result.evidence_path).read_text())["merge"]["steps"][1]
    assert (step["trials"][0]["path"], step["order"] > 0) == ("lib.py", wanted == "ba")


def test_a_trial_merge_that_fails_in_every_order_stays_out(land, both_add_a_statement):
    result = land("a", "b", test=f'{PYTHON} -c "import lib; assert len(lib.steps()) < 2"')["b"]
    assert result.result == "failed"
    assert "trial merge of lib.py" in result.reason


def test_a_new_caller_of_a_renamed_function_is_refused(repo, start, land):
    commit(repo, {"lib.py": "def greet():\n    pass\n"})
    start("rename", {"lib.py": "def hello():\n    pass\n"})
    start("caller", {"use.py": "from lib import greet\n\ngreet()\n"})
    results = land("rename", "caller")
    assert (results["rename"].landed, results["caller"].landed) == (True, False)


def test_the_second_migration_with_one_number_is_refused(repo, start, land):
    commit(repo, {"migrations/0001_start.sql": "create table a (x int);\n"})
    start("a", {"migrations/0002_users.sql": "create table users (x int);\n"})
    start("b", {"migrations/0002_posts.sql": "create table posts (x int);\n"})
    result = land("a", "b")["b"]
    assert not result.landed
    assert "0002_users.sql" in result.details and "0002_posts.sql" in result.details


def test_a_lockfile_that_both_changed_is_regenerated_or_refused(repo, start, land, configure):
    commit(repo, {"app/uv.lock": "1\n2\n3\n4\n5\n"})
    start("a", {"app/uv.lock": "a\n2\n3\n4\n5\n", "app/a.dep": ""})
    start("b", {"app/uv.lock": "1\n2\n3\n4\nb\n", "app/b.dep": ""})
    assert land("a", "b")["b"].result == "conflict"
    configure('[merge.lockfiles]\n"uv.lock" = "echo cannot resolve; false"')
    assert land("b")["b"].details == "cannot resolve"
    configure('[merge.lockfiles]\n"uv.lock" = "ls *.dep > uv.lock; touch litter"')
    assert land("b", test="grep b.dep app/uv.lock")["b"].regenerated == ("app/uv.lock",)
    assert (repo / "app/uv.lock").read_text() == "a.dep\nb.dep\n"
    assert "litter" not in git(repo, "ls-files")


def test_no_lockfile_command_runs_on_work_that_is_refused(repo, start, land, configure, tmp_path):
    commit(repo, {"uv.lock": "1\n2\n3\n4\n5\n"})
    start("a", {"uv.lock": "a\n2\n3\n4\n5\n", "stray": ""}, scope=["uv.lock"])
    commit(repo, {"uv.lock": "1\n2\n3\n4\nb\n"})
    configure(f'[merge.lockfiles]\n"uv.lock" = "touch {tmp_path}/ran"')
    assert land("a", test="true")["a"].findings[0].code == "undeclared_change"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("smudge", ["cat", "false"])
def test_refused_work_leaves_nothing_in_the_checkout_that_was_made_ready(repo, start, land, smudge):
    start("good", {"good": ""})
    stray = {".gitattributes": "z filter=odd", "node_modules/stray": "", "z": "z"}
    start("strayer", stray, scope=["elsewhere"])
    for key, value in {"clean": "cat", "smudge": smudge, "required": "true"}.items():
        git(repo, "config", f"filter.odd.{key}", value)
    results = land("good", "strayer", test='test "$(ls | xargs)" = "README.md good"')
    assert (results["good"].landed, results["strayer"].result) == (True, "refused")


def test_other_orders_are_tried_when_only_the_whole_batch_can_pass(land, both_add_a_statement):
    results = land("a", "b", test=f"{PYTHON} -c \"import lib; assert lib.steps() == ['b', 'a']\"")
    assert [each.landed for each in results.values()] == [True, True]


def test_unsettled_conflict_markers_do_not_land_unless_they_are_meant(start, land):
    path = start("a", {"notes": "<<<<<<< a\n1\n=======\n2\n>>>>>>> main\n"})
    assert land("a")["a"].reason == "it has conflict markers in notes"
    write(path, {".gitattributes": "notes conflict-marker-size=32\n"})
    assert land("a")["a"].landed

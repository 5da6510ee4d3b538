import json
from pathlib import Path

import pytest

from interlock.errors import InvalidInput, NotFound
from interlock.lifecycle.notices import inbox
from interlock_git import snapshots
from interlock_land.batch import Batch
from tests.hooks.support import after_shell
from tests.meanwhile import meanwhile
from tests.support import cli, commit, git, intent, write

NO_BAD = "! grep -r BAD --include='*.txt' ."


def files(repo, branch="main"):
    return git(repo, "ls-tree", "-r", "--name-only", branch).split("\n")


@pytest.mark.like_macos
def test_commits_edits_and_untracked_files_land_after_one_test_run(plane, repo, start, land, tmp_path):
    auth, docs = start("auth"), start("docs", {"README.md": "# Better\n"}, task="Improve the title")
    write(auth, {"auth.py": "one = 1\n"})
    git(auth, "add", "-A")
    git(auth, "commit", "-qm", "Add auth", "--author", "Agent <agent@example.invalid>")
    write(auth, {"café.py": b"# caf\xe9\n"})
    written = (auth / "café.py").stat().st_mtime_ns
    results = land("auth", "docs", test=f"git rev-parse 'HEAD^{{tree}}' >> {tmp_path}/runs")
    assert [(each.landed, each.tests) for each in results.values()] == [(True, "passed")] * 2
    assert (tmp_path / "runs").read_text().split() == [git(repo, "rev-parse", "main^{tree}")]
    assert (repo / "café.py").read_bytes() == b"# caf\xe9\n"
    assert git(repo, "status", "--porcelain") == ""
    assert {"Agent Add auth", "Test Improve the title"} <= set(
        git(repo, "log", "--format=%an %s").split("\n")
    )
    assert [git(each, "status", "--porcelain") for each in (auth, docs)] == ["", ""]
    assert git(repo, "branch", "--no-merged", "main") == ""
    assert (auth / "café.py").stat().st_mtime_ns == written
    assert plane.intents(active=True) == []


def test_the_command_line_reports_each_name_and_exits_2_if_one_stays(repo, start):
    start("good", {"a.txt": "fine"})
    start("bad", {"b.txt": "BAD"})
    done = cli(repo, "land", "good", "bad", "--test", NO_BAD)
    assert done.returncode == 2
    assert "landed      good (1 file)\n    new: a.txt\nnot landed  bad:" in done.stdout
    assert "| ./b.txt:BAD" in done.stdout
    assert "Testing main + good + bad" in done.stderr


def test_without_a_test_command_nothing_says_passed(repo, start):
    start("a", {"a": "1"})
    done = cli(repo, "land", "a", "--no-test")
    evidence = json.loads(Path(done.stdout.split("Evidence: ")[1].strip()).read_text())
    assert (done.returncode, evidence["merge"]["tests"]) == (0, "not_run")
    assert "no tests ran" in done.stdout
    assert "passed" not in done.stdout + json.dumps(evidence["merge"])


def test_no_changes_is_not_success(repo, start, land):
    start("idle")
    commit(start("empty"), {})
    start("same", {"a": "1"})
    commit(repo, {"a": "1"})
    assert {each.result for each in land("idle", "empty", "same").values()} == {"nothing_to_land"}


@pytest.mark.parametrize(
    "command",
    [
        "no-such-runner",
        "./README.md",
        "exit 5",
        "sleep 20",
        "echo 'Ran 0 tests in 0.0s'",
        "echo '? x [no test files]'",
    ],
)
def test_a_command_that_proves_nothing_blocks(repo, start, land, command):
    start("a", {"a": "1"})
    result = land("a", test=command, timeout=1)["a"]
    assert (result.result, files(repo)) == ("not_verified", ["README.md"])
    assert "not verified" in result.reason


def test_a_missing_command_blames_nobody(start, land, tmp_path):
    for name in "abc":
        start(name, {name: "1"})
    results = land(*"abc", test=f"echo >> {tmp_path}/runs; no-such-runner")
    assert {each.result for each in results.values()} == {"not_verified"}
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_tests_that_change_the_tree_fail(start, land):
    start("a", {"a": "1"})
    assert "changed the tree: a, new" in land("a", test="echo 2 > a; touch new")["a"].reason


def test_each_culprit_is_found_and_the_rest_lands(repo, start, land):
    for name in "abcde":
        start(name, {f"{name}.txt": "BAD" if name in "bd" else "fine"})
    results = land(*"abcde", test=NO_BAD)
    assert files(repo) == ["README.md", "a.txt", "c.txt", "e.txt"]
    assert [results[name].details for name in "bd"] == ["./b.txt:BAD", "./d.txt:BAD"]


@pytest.mark.parametrize(
    "needs", ["! -e a -o -e c", "-e a -a -e c -o ! -e a -a ! -e c"], ids=["one way", "both ways"]
)
def test_work_that_needs_later_work_is_not_blamed_along_with_a_culprit(repo, start, land, needs):
    for name, file in zip("abc", ["a", "b.txt", "c"], strict=True):
        start(name, {file: "BAD"})
    results = land(*"abc", test=f"test {needs} && {NO_BAD}")
    assert (files(repo), results["b"].details) == (["README.md", "a", "c"], "./b.txt:BAD")


def test_work_that_conflicts_only_with_a_culprit_lands(repo, land):
    for name, text in [("bad", "BAD"), ("good", "fine")]:
        git(repo, "checkout", "-qb", name)
        commit(repo, {"a.txt": text})
        git(repo, "checkout", "-q", "main")
    results = land("bad", "good", test=NO_BAD)
    assert (results["good"].landed, results["bad"].result) == (True, "failed")


def test_a_failing_target_is_named_and_can_be_mended(repo, start, land):
    commit(repo, {"old.txt": "BAD"})
    start("innocent", {"a.txt": "fine"})
    start("mender", {"old.txt": "fine"})
    start("breaker", {"b.txt": "BAD"})
    assert "fails on main too" in land("innocent", test=NO_BAD)["innocent"].reason
    results = land("innocent", "breaker", "mender", test=NO_BAD)
    assert {name for name, each in results.items() if each.landed} == {"innocent", "mender"}


def test_work_that_passes_alone_and_fails_together_is_refused(repo, start, land):
    commit(repo, {"lib": "greet() { :; }\n"})
    start("rename", {"lib": "hello() { :; }\n"})
    start("caller", {"use": "greet\n"})
    results = land("rename", "caller", test=". ./lib; [ ! -e use ] || . ./use || exit 1")
    assert (results["rename"].landed, results["caller"].result) == (True, "failed")
    assert "on top of rename" in results["caller"].reason
    assert files(repo) == ["README.md", "lib"]


def test_a_conflict_shows_both_sides(repo, start, land):
    start("one", {"notes": "One\n"})
    start("two", {"notes": "Two\n"})
    result = land("one", "two")["two"]
    assert result.result == "conflict"
    assert "One" in result.details and "Two" in result.details


def test_a_write_that_breaks_anothers_admitted_work_blocks_only_its_owner(plane, start, land):
    after_shell(plane, start("first", {"notes": "One\n"}))
    start("second", {"notes": "Two\n"})
    assert "first" in land("second")["second"].reason
    assert plane.land(["second", "first"]).landed == ["first"]


def test_edits_made_during_the_tests_stay_out_and_keep_their_scope(plane, repo, start, land):
    path = start("a", {"a": "1"}, scope=["a"])
    with meanwhile(f"printf 2 > {path}/a") as wait:
        assert land("a", test=wait)["a"].landed
    assert ((repo / "a").read_text(), plane.intent("a").state) == ("1", "admitted")


def test_branches_and_worktrees_land_without_being_started(plane, repo, land, tmp_path):
    git(repo, "checkout", "-qb", "feature/x")
    commit(repo, {"x": "1"})
    git(repo, "checkout", "-q", "main")
    git(repo, "worktree", "add", "-q", "-b", "other", "../side")
    write(tmp_path / "side", {"y": "1\n"})
    assert list(land("feature/x", "../side")) == ["feature/x", "other"]
    write(tmp_path / "side", {"y": "2\n"})
    assert land("side")["other"].landed
    assert (files(repo), (repo / "y").read_text()) == (["README.md", "x", "y"], "2\n")


def test_mistakes_in_naming_are_errors(start, land):
    start("auth", {"a": "1"})
    with pytest.raises(NotFound) as unknown:
        land("auth", "atuh")
    assert "'auth'" in unknown.value.hint
    for bad in (lambda: land("main"), lambda: land("."), lambda: land("auth", test=" ")):
        with pytest.raises(InvalidInput):
            bad()


def test_the_target_is_the_one_recorded_at_start(repo, start, land):
    start("a", {"a": "1"})
    git(repo, "checkout", "-qb", "elsewhere")
    assert land("a")["a"].target == "main"
    assert (files(repo), files(repo, "elsewhere")) == (["README.md", "a"], ["README.md"])
    assert git(repo, "status", "--porcelain") == ""


def test_scope_and_claims_are_checked_on_the_real_diff(plane, repo, start, land):
    commit(repo, {"lib/old.py": "", "docs/a.md": ""})
    start("owner", {"lib/old.py": None, "lib/new.py": "x = 1\n"}, scope=["lib"])
    start("strayer", {"docs/a.md": "a", "setup.py": ""}, scope=["docs/**"])
    start("intruder", {"lib/more.py": ""})
    results = land("intruder", "strayer", "owner")
    assert "reserved by owner" in results["intruder"].reason
    assert [finding.code for finding in results["strayer"].findings] == ["undeclared_change"]
    assert files(repo) == ["README.md", "docs/a.md", "lib/new.py"]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_only_an_agents_own_changes_count_after_it_takes_main_in(repo, start, land, how):
    path = start("a", scope=["a"])
    commit(path, {"a": "1"})
    commit(repo, {"b": "1"})
    git(path, how, "main")
    commit(repo, {"c": "1"})
    assert land("a")["a"].changed_files == 1
    assert files(repo) == ["README.md", "a", "b", "c"]


def test_a_lapsed_lease_costs_nothing_unless_another_took_over(plane, repo, start, land, later):
    start("kept", {"a": "1"}, scope=["a"])
    start("lost", {"b": "1"}, scope=["b"])
    later(1000)
    assert plane.admit(intent("successor", "b", base=git(repo, "rev-parse", "HEAD"))).allowed
    results = land("kept", "lost")
    assert (results["kept"].landed, results["lost"].result) == (True, "refused")
    assert "successor" in results["lost"].reason


def test_claims_outlast_a_long_test_run(plane, start, land):
    start("a", {"a": "1"}, scope=["a"], lease_seconds=1)
    assert land("a", test="sleep 1.3")["a"].landed
    assert "intent_expired" not in [event.event_type for event in plane.audit().events]


def test_preserves_hold_and_acceptance_runs_only_when_asked(plane, repo, start, land, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "1")
    base = git(repo, "rev-parse", "HEAD")
    plane.admit(intent("a", "a", base=base, acceptance=[f'echo "[$PRIVATE]" > {tmp_path}/ran; false']))
    start("a", {"a": "1"})
    start("b", {"README.md": "changed"}, preserve=["path-unchanged:README.md"])
    results = land("a", "b", run_acceptance=True)
    assert (results["a"].result, results["b"].findings[0].code) == ("failed", "preserve_violation")
    assert (tmp_path / "ran").read_text() == "[]\n"
    assert land("a")["a"].landed


def test_a_repair_is_tested_and_cannot_widen_the_scope(repo, start, land):
    start("a", {"a.txt": "BAD"}, scope=["a.txt"])
    widening = land("a", test=NO_BAD, repair="echo fine > a.txt; touch extra")["a"]
    assert [finding.code for finding in widening.findings] == ["undeclared_change"]
    assert land("a", test=NO_BAD, repair="grep -q extra {repair_plan} && rm extra")["a"].landed


def test_evidence_is_signed_and_old_runs_are_pruned(plane, repo, start, land, configure, monkeypatch):
    monkeypatch.setenv("MY_KEY", "a long secret")
    configure('test = "test -z \\"$MY_KEY\\""\n[land]\nkeep_runs = 2\nsigning_key_env = "MY_KEY"')
    path, _ = start("a"), start("left", {"README.md": "x"}, scope=["other"])
    for number in range(3):
        write(path, {"a": str(number)})
        result = land("a", "left")["a"]
    signed = Path(result.evidence_path), Path(result.evidence_signature_path)
    assert plane.verify_evidence(*signed, key_env="MY_KEY", repo_path=repo).valid
    assert len(list((repo / ".git/interlock/runs").iterdir())) == 2


def test_a_landing_reads_each_worktree_twice_and_leaves_no_ref_for_a_plain_one(
    repo, start, land, monkeypatch
):
    agent, plain = start("a", {"a": "1"}), repo.with_name("plain")
    land("a")
    git(repo, "worktree", "add", "-q", plain)
    write(agent, {"a": "2"})
    write(plain, {"b": "1"})
    reads, read = [], snapshots._read
    monkeypatch.setattr(
        snapshots, "_read", lambda repo, omit, **more: reads.append(repo.root) or read(repo, omit, **more)
    )
    assert all(each.landed for each in land("a", "plain").values())
    assert reads == [agent, plain, agent, plain]  # the second time is for edits made during the tests
    assert git(repo, "for-each-ref", "--format=%(refname)", "refs/interlock") == "refs/interlock/snapshots/a"


def test_a_sync_between_the_review_and_the_freeze_is_seen(plane, start, land, monkeypatch):
    start("producer", {"p": "1"})
    path, review = start("consumer", {"c": "1"}), Batch._objection
    monkeypatch.setattr(
        Batch, "_objection", lambda *args: [review(*args), plane.at(path).sync(with_=["producer"])][0]
    )
    assert land("consumer")["consumer"].result == "waiting"
    assert git(path, "show", "refs/interlock/snapshots/consumer:p") == "1"


@pytest.mark.parametrize("wanted", [True, False])
def test_git_packs_what_landings_leave_unless_it_is_told_not_to(repo, start, land, wanted):
    for name, value in {"gc.autoPackLimit": 1, "gc.autoDetach": False, "maintenance.auto": wanted}.items():
        git(repo, "config", name, str(value))
    path = start("a", {"a": "1"})
    git(repo, "repack", "-q")
    git(repo, "update-ref", "refs/heads/side", git(repo, "commit-tree", "-m", "Side", "main^{tree}"))
    git(repo, "repack", "-q")
    assert land("a")["a"].landed and (path / "a").exists()
    assert ("packs: 2" in git(repo, "count-objects", "-v")) != wanted


def test_an_agent_hears_that_its_work_failed(plane, start, land):
    start("a", {"a": "1"})
    assert land("a", test="test ! -e a")["a"].result == "failed"
    with plane.read() as tx:
        assert [notice.notice_type for notice in inbox(tx, "a")] == ["landing_failed"]

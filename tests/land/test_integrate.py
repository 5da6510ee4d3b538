import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from interlock import load
from interlock.codec import dump
from interlock.errors import InterlockError, InvalidInput
from interlock_land.integrate import RunSpec
from interlock_land.repair import expand
from tests.support import cli, commit, git, intent, op, write

NO_BAD = "! grep -r BAD --include='*.txt' ."


@pytest.fixture
def base(repo):
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture
def worker(plane, repo, base, tmp_path):
    def made(name, files, *, scope=None, repair=None, **more):
        assert plane.admit(intent(name, *(scope or files), base=base, **more)).allowed
        git(repo, "worktree", "add", "-q", "--detach", tmp_path / name, base)
        write(tmp_path / name, files)
        return {"intent_id": name, "repo_path": str(tmp_path / name), "repair_command": repair}

    return made


@pytest.fixture
def spec(base):
    return lambda *workers, **more: (
        {"run_id": "run", "base_repo": ".", "base_revision": base, "workers": list(workers)} | more
    )


@pytest.fixture
def integrate(plane, spec):
    return lambda *workers, **more: plane.integrate(load(spec(*workers, **more), RunSpec))


@pytest.mark.one_store
def test_a_clean_run_gives_one_commit_its_files_and_nothing_else(plane, repo, base, worker, spec):
    producer = worker("z-producer", {"p.txt": "1"})
    consumer = worker("consumer", {"c.txt": "1"}, dependencies=["z-producer"], acceptance=["test -e p.txt"])
    options = {
        "integration_commands": [NO_BAD],
        "result_ref": "refs/claim-plane/run",
        "complete_on_success": True,
    }
    done = cli(repo, "integrate", "-", stdin=json.dumps(spec(consumer, producer, **options)))
    result = done.json()
    assert (done.returncode, result["stopped_reason"]) == (0, "clean_integration")
    assert result["attempts"][0]["merge"]["applied_order"] == ["z-producer", "consumer"]
    assert (
        git(repo, "log", "--format=%H %P", "-1", "refs/claim-plane/run")
        == f"{result['result_commit']} {base}"
    )
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")) == (base, "")
    assert plane.intent("consumer").state == "completed"
    folder = repo / ".claim-plane/runs/run"
    assert json.loads((folder / "result.json").read_text()) == result
    for name in (
        "evidence.json",
        "result.patch",
        "workers/consumer/worker.patch",
        "workers/consumer/manifest.json",
    ):
        path = folder / "attempt-01" / name
        recorded = Path(f"{str(path).removesuffix('.json')}.sha256").read_text()
        assert recorded == f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
    git(repo, "apply", "--index", result["result_patch_path"])
    assert git(repo, "write-tree") == result["result_tree"]


def test_one_unclean_report_stops_the_whole_run(worker, integrate):
    result = integrate(
        worker("a", {"a": "1"}), worker("b", {"b": "1", "stray": "1"}, scope=["b"]), max_attempts=2
    )
    (attempt,) = result.attempts
    assert (result.stopped_reason, result.result_commit, attempt.merge) == (
        "repair_adapter_unavailable",
        None,
        None,
    )
    assert list(attempt.repair_plans) == ["b"]


def test_the_plan_names_the_culprit_and_a_repair_mends_it(worker, integrate, monkeypatch):
    monkeypatch.setenv("SIGNING", "a long secret")
    mend = 'test -z "$SIGNING" && grep -q b.txt:BAD {repair_plan}'
    mend += " && echo {attempt} $CLAIM_PLANE_INTENT_ID > b.txt"
    workers = [worker(name, {f"{name}.txt": "BAD" if name == "b" else "1"}, repair=mend) for name in "abc"]
    result = integrate(
        *workers, integration_commands=[NO_BAD], max_attempts=3, evidence_signing_key_env="SIGNING"
    )
    failed, passed = result.attempts
    assert (failed.merge.failed_worker, list(failed.repair_plans), passed.clean) == ("b", ["b"], True)
    assert [each.intent_id for each in failed.repair_executions] == ["b"]
    assert "+1 b" in Path(result.result_patch_path).read_text()
    assert Path(result.artifact_dir, "attempt-01/evidence.sig.json").exists()


def test_a_command_that_needs_the_others_work_blames_only_the_culprit(worker, integrate):
    workers = [worker(name, {f"{name}.txt": "BAD" if name == "b" else "1"}) for name in "abc"]
    (attempt,) = integrate(*workers, integration_commands=["cat a.txt c.txt", NO_BAD]).attempts
    assert (attempt.merge.failed_worker, list(attempt.repair_plans)) == ("b", ["b"])
    assert "b.txt:BAD" in json.dumps(dump(attempt.repair_plans["b"]))


def test_a_command_that_needs_all_the_work_singles_nobody_out(worker, integrate):
    workers = [worker(name, {f"{name}.txt": "BAD" if name == "b" else "1"}) for name in "abc"]
    (attempt,) = integrate(*workers, integration_commands=["cat a.txt b.txt c.txt", NO_BAD]).attempts
    assert attempt.merge.failed_worker is None and "no culprit is known" in attempt.merge.error
    plans = [json.dumps(dump(attempt.repair_plans[name])) for name in "abc"]
    assert all("no culprit is known" in plan and "b.txt:BAD" in plan for plan in plans)


@pytest.mark.parametrize(
    ("repair", "stopped", "runs"),
    [("true", "max_attempts_exhausted", [1, 0]), ("false", "repair_command_failed", [1])],
)
def test_repairs_are_bounded(worker, integrate, repair, stopped, runs):
    result = integrate(worker("a", {"a": "1"}, repair=repair, acceptance=["false"]), max_attempts=2)
    assert (result.stopped_reason, [len(each.repair_executions) for each in result.attempts]) == (
        stopped,
        runs,
    )


def test_a_conflict_is_given_to_the_repair_with_both_sides(plane, worker, integrate, tmp_path):
    first = worker("a", {"notes": "One\n"})
    plane.complete("a")
    second = worker("b", {"notes": "Two\n"}, repair=f"echo {{merge_error}} > {tmp_path}/told; false")
    attempt = integrate(first, second, max_attempts=2).attempts[0]
    assert (attempt.merge.applied, attempt.repair_plans["b"].actions[0].kind) == (False, "serialize")
    assert all(side in (tmp_path / "told").read_text() for side in ("One", "Two"))


@pytest.mark.parametrize(
    "template",
    ["{repo}", "'{repo}'", '"{repo}"', '"$(printf %s {repo})"', "\"$(printf %s '{repo}')\"", "''{repo}\"\""],
)
def test_a_placeholder_is_one_word_and_never_code(template, tmp_path):
    value = "a  'b' \"c\" $(touch x) `touch x`; * {report}"
    command = ["/bin/sh", "-c", expand(f"printf '{{{{%s}}}}' {template}")]
    done = subprocess.run(
        command, cwd=tmp_path, env={"INTERLOCK_REPO": value}, capture_output=True, text=True
    )
    assert (done.stdout, list(tmp_path.iterdir())) == (f"{{{value}}}", [])


def test_commands_must_leave_the_tree_unless_the_spec_allows_it(worker, integrate):
    a = worker("a", {"a": "1"}, acceptance=["touch litter"])
    assert integrate(a).attempts[0].reports["a"].errors[0].code == "snapshot_mutation"
    loose = {"require_clean_worker_acceptance": False, "integration_commands": ["echo 2 > a"]}
    assert integrate(a, **loose).attempts[0].merge.mutation_paths == ("a",)
    kept = integrate(a, **loose, require_clean_integration_commands=False, keep_integration_worktree=True)
    assert Path(kept.attempts[0].merge.worktree_path, "a").read_text() == "1"
    assert integrate(a, run_worker_acceptance=False).clean


def test_a_worker_in_another_clone_and_one_that_merged_its_producer(
    plane, repo, base, worker, integrate, tmp_path
):
    producer = worker("producer", {"p": "1"})
    consumer = worker("consumer", {"c": "1"}, dependencies=["producer"])
    git(tmp_path / "consumer", "merge", "-q", commit(tmp_path / "producer", {}))
    plane.admit(intent("far", op("write", "file", "f"), base=base))
    git(tmp_path, "clone", "-q", "repo", "far")
    write(tmp_path / "far", {"f": "1"})
    result = integrate(consumer, producer, {"intent_id": "far", "repo_path": "../far"})
    assert git(repo, "ls-tree", "--name-only", result.result_commit).split() == ["README.md", "c", "f", "p"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"base_revision": "main"}, "not pinned"),
        ({"result_ref": "refs/heads/main"}, "not a valid ref"),
        ({"artifact_dir": ".", "run_id": "src"}, "holds other files"),
        ({"evidence_signing_key_env": "UNSET"}, "not set"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"observation_policy": "required"}, "needs observation"),
        ({"workers": [{"intent_id": "a", "repo_path": "../a"}] * 2}, "more than once"),
        ({"workers": [{"intent_id": "a", "repo_path": "../a", "repair_command": "{plan}"}]}, "placeholder"),
        ({"workers": [{"intent_id": "a", "repo_path": "../gone"}]}, "does not exist"),
    ],
)
def test_a_bad_spec_is_an_error_with_its_cause(repo, worker, integrate, change, cause):
    write(repo, {"src/app.py": ""})
    with pytest.raises(InterlockError, match=cause):
        integrate(worker("a", {"a": "1"}), **change)


def test_released_work_and_work_on_another_base_are_errors(plane, repo, worker, integrate):
    a = worker("a", {"a": "1"})
    with pytest.raises(InterlockError, match="is pinned to"):
        integrate(a, base_commit=commit(repo, {}))
    plane.release_intent("a")
    with pytest.raises(InterlockError, match="released"):
        integrate(a)


def test_a_run_id_cannot_leave_the_artifact_folder(repo, worker, integrate):
    a = worker("a", {"a": "1"})
    assert Path(integrate(a, run_id="../../x").artifact_dir).parent == repo / ".claim-plane/runs"
    with pytest.raises(InvalidInput):
        integrate(a, run_id=" ")


def test_a_consumer_that_does_not_merge_with_its_producer_is_told_that(plane, worker, integrate):
    producer = worker("producer", {"notes": "One\n"})
    plane.complete("producer")
    consumer = worker("consumer", {"notes": "Two\n"}, dependencies=["producer"], acceptance=["false"])
    assert [a.kind for a in integrate(producer, consumer).attempts[0].repair_plans["consumer"].actions] == [
        "serialize"
    ]


def test_old_runs_are_pruned_only_where_nobody_asked_to_keep_them(repo, worker, integrate, configure):
    configure("[land]\nkeep_runs = 2\n")
    one, runs = worker("one", {"a.txt": "1"}), repo / ".claim-plane/runs"
    integrate(one, run_id="checkout", keep_integration_worktree=True)
    integrate(one, run_id="annotated")
    write(runs, {"annotated/notes.txt": "mine", "foreign/result.json": "{}"})
    for name in "cba":
        integrate(one, run_id=name)
        integrate(one, run_id=name, artifact_dir="archive")
    assert sorted(run.name for run in runs.iterdir()) == ["a", "annotated", "b", "checkout", "foreign"]
    assert len(list((repo / "archive").iterdir())) == 3

"""Manifests, the findings that involve other intents, acceptance and repair plans."""

import json

import attrs
import pytest

from interlock import dump, load
from interlock.admission.admit import resume
from interlock.errors import InvalidInput, WrongState
from interlock_verify.model import Manifest
from interlock_verify.repair import plan_after_merge, plan_repair
from tests.sandbox.backends import needs_bubblewrap
from tests.support import BASE, cli, commit, git, intent, op, write

LINES = "".join(f"line {n}\n" for n in range(1, 31))


def typed(name="a", **fields):
    return load({"intent_id": name, "owner": f"agent-{name}", "base_revision": BASE} | fields, Manifest)


def codes(report):
    return sorted(finding.code for finding in report.findings)


def seen(mode, path):
    return {"mode": mode, "resource": {"kind": "file", "identifier": path}}


def test_a_manifest_lists_regions_and_artifacts_and_survives_json(bench, plane):
    source = "class Cart:\n    def total(self, tax: float = 0.0) -> int:\n        return 1\n"
    source += "\ndef other():\n    pass\n"
    bench.base({"src/shop/cart.py": source})
    bench.admit("src/**")
    manifest = bench.manifest(
        "a", {"src/shop/cart.py": source.replace("return 1", "x = 1\n        return x")}
    )
    data = json.loads(json.dumps(dump(manifest)))
    assert [list(region.values()) for region in data["changed_regions"]] == [["src/shop/cart.py", 3, 4, 3, 3]]
    assert [
        (a.kind, a.qualified_identifier, a.subject_concept_id, a.signature) for a in manifest.artifacts
    ] == [
        ("symbol", "shop.cart.Cart", None, None),
        ("symbol", "shop.cart.Cart.total", "Cart", None),
        ("contract", "shop.cart.Cart.total", "Cart", "total(tax: float=0.0)->int"),
    ]
    assert load(data, Manifest) == manifest
    assert plane.verify_manifest(manifest).clean
    assert codes(plane.verify_manifest(attrs.evolve(manifest, changed_files=("x",)))) == ["undeclared_change"]


def test_a_manifest_written_by_hand_is_judged_on_what_it_says(plane):
    plane.admit(intent("a", op("write", "file", "f", region="5-9"), op("delete", "file", "gone")))

    def check(start, **fields):
        regions = [{"path": "./f", "start_line": start, "end_line": start + 1}] if start else []
        return codes(
            plane.verify_manifest(typed(changed_files=["./f", "gone"], changed_regions=regions, **fields))
        )

    assert check(5) == []
    assert check(9) == check(None) == ["region_violation"]
    assert check(5, owner="else") == ["owner_mismatch"]
    assert check(5, base_revision="b" * 40) == check(5, base_commit="b" * 40) == ["stale_base"]


def test_work_that_does_not_descend_from_its_base_is_stale(bench, repo):
    bench.base({"f": "1"})
    bench.admit("f")
    git(repo, "reset", "-q", "--hard", "HEAD~")
    assert bench.errors({"f": "2"}) == [("stale_base", None)]


def test_a_released_or_changed_producer_is_a_finding(plane):
    for name in ("gone", "changed"):
        plane.admit(intent(name, name))
        plane.admit(intent(f"on-{name}", op("read", "file", "x"), dependencies=[name]))
    plane.release_intent("gone")
    plane.amend(intent("changed", "elsewhere"))
    assert codes(plane.verify_manifest(typed("on-gone"))) == ["dependency_missing"]
    assert codes(plane.verify_batch([typed("on-changed")])["on-changed"]) == ["dependency_stale"]
    with pytest.raises(WrongState, match="stale"):
        plane.verify_manifest(typed("on-changed"))


def test_straying_into_anothers_symbol_names_the_holder(bench):
    code = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
    bench.base({"f.py": code})
    bench.admit(op("write", "symbol", "one"))
    bench.admit(op("write", "symbol", "two"), name="b")
    assert bench.errors({"f.py": code.replace("1", "11")}) == []
    found = bench.report({"f.py": code.replace("2", "22")}).errors
    assert [(f.code, f.related_intent_id) for f in found] == [
        ("region_violation", None),
        ("cross_intent_collision", "b"),
    ]


@pytest.mark.parametrize(("line", "clean"), [("line 20\n", True), ("line 4\n", True), ("line 3\n", False)])
def test_a_batch_permits_disjoint_hunks_and_blocks_shared_lines(bench, plane, line, clean):
    bench.base({"f": LINES})
    bench.admit("f")
    first = bench.manifest("a", {"f": LINES.replace("line 3\n", "three\n" * 30)})
    plane.complete("a")
    bench.admit("f", name="b")
    reports = plane.verify_batch([first, bench.manifest("b", {"f": LINES.replace(line, "other\n")})])
    assert [codes(report) for report in reports.values()] == [[] if clean else ["cross_intent_collision"]] * 2
    with pytest.raises(InvalidInput, match="two manifests"):
        plane.verify_batch([first, first])


@pytest.mark.parametrize(("line", "clean"), [("line 3\n", True), ("line 8\n", False)])
def test_hunks_on_different_bases_are_compared_by_their_code(bench, plane, line, clean):
    bench.base({"f": LINES})
    bench.admit("f")
    first = bench.manifest("a", {"f": LINES.replace("line 8\n", "eight\n")})
    plane.complete("a")
    bench.base({"f": (moved := "top\n" * 5 + LINES)})
    bench.admit("f", name="b")
    assert (
        plane.verify_batch([first, bench.manifest("b", {"f": moved.replace(line, "x\n")})])["b"].clean
        == clean
    )


@pytest.mark.parametrize("declared", [False, True])
def test_namesakes_in_a_batch_clash_only_as_a_declared_contract(bench, plane, declared):
    source = "def main(%s):\n    pass\n\nclass Job:\n    def run(self, %s):\n        pass\n"
    bench.admit("a.py", *[op("write", "contract", "Job.run", signature="run(x)")] * declared)
    bench.admit("b.py", name="b")
    manifests = [
        bench.manifest("a", {"a.py": source % ("x", "x")}),
        bench.manifest("b", {"b.py": source % ("y", "y")}),
    ]
    found = [(f.code, f.identifier) for f in plane.verify_batch(manifests)["b"].findings]
    assert found == [("contract_mismatch", "run")] * declared


def test_observed_accesses_must_be_declared_and_reads_of_others_work_listed(plane):
    plane.admit(intent("producer", "lib.py"))
    plane.admit(intent("a", "app.py"))
    plane.admit(intent("b", op("read", "file", "*.py"), dependencies=["producer", "a"]))
    accesses = [seen("read", "lib.py"), seen("read", "app.py")]
    reports = plane.verify_batch(
        [
            typed("producer", changed_files=["lib.py"]),
            typed("a", changed_files=["app.py"], observed_accesses=[*accesses, seen("write", "tmp")]),
            typed("b", observed_accesses=accesses),
        ]
    )
    assert codes(reports["a"]) == ["observed_dependency_missing", "undeclared_change", "undeclared_read"]
    assert codes(reports["b"]) == []


def test_acceptance_runs_only_when_asked_and_its_output_reaches_the_plan(bench, repo):
    bench.admit("f", acceptance=["touch ../ran", "echo 2 != 3 >&2; exit 1", "touch ../never"])
    report = bench.report({"f": "1"})
    assert (report.clean, report.metrics["warnings"], (repo.parent / "ran").exists()) == (True, 3, False)
    report = bench.report(run_acceptance=True)
    assert (report.clean, (repo.parent / "ran").exists(), (repo.parent / "never").exists()) == (
        False,
        True,
        False,
    )
    (action,) = plan_repair(report).actions
    assert (action.kind, action.priority, action.output) == ("rerun_acceptance", 15, "2 != 3")


def test_acceptance_may_leave_only_ignored_files(bench):
    bench.base({".gitignore": "*.log\n"})
    bench.admit("f", acceptance=["touch run.log stray; echo 2 > f"])
    assert bench.errors({"f": "1"}, run_acceptance=True) == [
        ("snapshot_mutation", "f"),
        ("snapshot_mutation", "stray"),
    ]


@needs_bubblewrap
def test_acceptance_can_be_sandboxed(bench, repo):
    bench.admit("f", acceptance=["touch ../escaped"])
    assert bench.errors({"f": "1"}, run_acceptance=True, sandbox="bwrap") == [("acceptance_failed", None)]
    assert not (repo.parent / "escaped").exists()


def test_a_plan_is_ordered_and_the_same_for_the_same_findings(plane):
    plane.admit(intent("a", "needed"))
    repair = plane.repair_manifest(typed(changed_files=["z", "y"], base_revision="other"))
    plan = repair.repair_plan
    assert [(a.kind, a.priority, a.paths) for a in plan.actions] == [
        ("pin_base", 1, ()),
        ("redeclare_scope", 10, ("y", "z")),
        ("add_missing_artifact", 30, ("needed",)),
    ]
    assert plan.requires_replan
    assert plan_repair(attrs.evolve(repair.report, findings=repair.report.findings[::-1])) == plan
    assert not plane.repair_manifest(typed()).repair_plan.requires_replan


def test_a_merge_failure_gives_a_first_step_with_both_sides():
    plan = plan_after_merge("b", "f conflicts.", "<<< a\n>>> b", conflict=True, paths=["f"], related=["a"])
    assert [(a.kind, a.priority, a.related_intents, a.output) for a in plan.actions] == [
        ("serialize", 1, ("a",), "<<< a\n>>> b")
    ]


def test_verify_merge_finds_names_that_another_owner_claimed(plane, repo):
    plane.claim("Rate_Limiter", owner="ann")
    plane.claim("other.py::main", owner="ann")
    plane.claim("allow", owner="ann", claim_type="contract", signature="allow(key)")
    write(repo, {"a.ts": "export class RateLimiter {}\n", "b.py": "def allow(): ...\ndef main(): ...\n"})
    check = plane.verify_merge(["a.ts", "b.py"], owner="bob")
    assert [(v.kind, v.claim.identifier, v.incumbent) for v in check.collisions] == [
        ("conflict", "RateLimiter", "ann"),
        ("contract_mismatch", "allow", "ann"),
    ]
    assert cli(repo, "verify-merge", "a.ts", "--owner", "ann").stdout.startswith("OK: a.ts")


def test_the_verbs_run_from_a_shell_and_reach_the_audit(bench, plane, repo, tmp_path):
    bench.admit("f")
    git(repo, "worktree", "add", "-q", tmp_path / "work")
    commit(tmp_path / "work", {"g": "1"})
    assert cli(repo, "collect-git", "a", "--repo", "../work", "--out", "../m.json").returncode == 0
    done = cli(repo, "repair-manifest", "../m.json")
    assert (done.returncode, done.json()["repair_plan"]["requires_replan"]) == (2, True)
    plane.audit(out=tmp_path / "audit.json")
    (row,) = json.loads((tmp_path / "audit.json").read_text())["verification_reports"]
    assert row["report_json"] == done.json()["report"]


def test_what_an_agent_synced_or_landed_is_not_its_change(plane, repo):
    mine, theirs = plane.start("mine", scope=["src/**"]).path, plane.start("theirs").path
    commit(repo, {"from-main": "1"})
    write(theirs, {"from-theirs": "1"})
    write(mine, {"src/landed": "1"})
    plane.land(["mine"])
    resume(plane, "mine")
    plane.at(mine).sync()
    plane.at(mine).sync(with_=["theirs"])
    write(mine, {"src/new": "1"})
    assert plane.collect_git("mine", repo_path=mine).changed_files == ("src/new",)
    assert plane.verify_git("mine", repo_path=mine).findings == ()

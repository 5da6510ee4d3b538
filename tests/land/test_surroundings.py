"""Landing and cleaning up amid other work, other bases and unusual bytes."""

import pytest

from interlock import load
from interlock_land.integrate import RunSpec
from tests.meanwhile import meanwhile
from tests.support import commit, git, intent, write

ODD = ("café.py", ".github/ci.yml")


def held(repo):
    """What is staged, edited and untracked in a checkout."""
    return git(repo, "show", ":both"), (repo / "both").read_bytes(), (repo / "loose").read_bytes()


@pytest.mark.parametrize("course", ["tests fail", "branch refuses", "target moves"])
def test_uncommitted_work_survives_a_landing_that_backs_out_or_starts_over(repo, start, land, course):
    commit(repo, {"both": "committed"})
    start("a", {"README.md": "# New\n"})
    write(repo, {"both": "staged"})
    git(repo, "add", "both")
    write(repo, {"both": b"edited \xe9\r\n", "loose": b"\0untracked"})
    before, status = held(repo), git(repo, "status", "--porcelain")
    if course == "branch refuses":
        write(repo, {".git/hooks/reference-transaction": "#!/bin/sh\n! grep -q refs/heads/main\n"})
        (repo / ".git/hooks/reference-transaction").chmod(0o755)
    moved = git(repo, "commit-tree", "-p", "main", "-m", "Meanwhile", "main^{tree}")
    with meanwhile(f"git -C {repo} update-ref HEAD {moved}" if course == "target moves" else "true") as wait:
        test = f"{wait}; grep Sample README.md" if course == "tests fail" else wait
        assert land("a", test=test)["a"].landed == (course == "target moves")
    assert (held(repo), git(repo, "status", "--porcelain")) == (before, status)


def test_intents_declared_on_different_bases_land_together(plane, repo, start, land):
    lines = [f"line {n}\n" for n in range(12)]
    for name, region in (("early", "2-2"), ("late", "12-12")):
        base = commit(repo, {"f.txt": "".join(lines)})
        bounded = {"access": "write", "kind": "file", "identifier": "f.txt", "region": region}
        assert plane.admit(intent(name, bounded, base=base)).allowed
        start(
            name, {"f.txt": "".join(lines).replace("line 1\n" if name == "early" else "line 10", name + "\n")}
        )
        lines.insert(0, f"after {name}\n")
    assert all(each.landed for each in land("late", "early").values())
    assert {"after early", "early", "late"} <= set((repo / "f.txt").read_text().splitlines())


def test_odd_paths_and_latin_1_bytes_integrate_and_land(plane, repo, start, land):
    base = commit(repo, dict.fromkeys(ODD, b"# caf\xe9\n"))
    changed = b"# caf\xe9\n# d\xe9j\xe0\n"
    plane.admit(intent("a", *ODD, base=base))
    worker = {"intent_id": "a", "repo_path": str(start("a", dict.fromkeys(ODD, changed)))}
    spec = {"run_id": "r", "base_repo": str(repo), "base_revision": base, "workers": [worker]}
    result = plane.integrate(load(spec, RunSpec))
    assert land("a")["a"].landed
    assert [(repo / path).read_bytes() for path in ODD] == [changed, changed]
    assert git(repo, "rev-parse", "main^{tree}") == result.result_tree


@pytest.mark.parametrize("left", [{"README.md": "# Edited\n"}, {"notes": "untracked"}])
def test_age_is_no_reason_to_clean_work_away(plane, start, land, later, left):
    folder = start("a", {"a": "1"})
    assert land("a")["a"].landed
    write(folder, left)
    later(400 * 86_400)
    result = plane.clean()
    assert not result.removed and "changed since it landed" in result.kept[0].reason
    assert {name: (folder / name).read_text() for name in left} == left


def test_a_target_at_the_same_commit_as_the_work_is_never_cleaned_away(plane, repo, start, land, tmp_path):
    git(repo, "worktree", "add", "-qb", "release", tmp_path / "release")
    commit(start("a", into="release"), {"a": "1"})
    assert land("a")["a"].landed
    git(tmp_path / "repo.worktrees/a", "merge", "-q", "--ff-only", "release")
    assert git(repo, "rev-parse", "release") == git(repo, "rev-parse", "interlock/a")
    assert [each.name for each in plane.clean().removed] == ["a"]
    assert git(repo, "show", "release:a") == (tmp_path / "release/a").read_text() == "1"

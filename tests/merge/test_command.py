"""`interlock merge`, and the git merge driver that runs it."""

import subprocess

import pytest

from interlock.errors import InvalidInput
from interlock_merge.command import merge
from interlock_merge.driver import merge_driver
from tests.support import cli, commit, git, write

IMPORTS = "import os\n", "import os\nimport re\n", "import os\nimport sys\n"
CALLS = "run(a)\n", "run(a, b)\n", "run(a, c)\n"


def files(folder, texts, suffix=".py"):
    names = [name + suffix for name in ("base", "left", "right")]
    write(folder, dict(zip(names, texts, strict=True)))
    return [folder / name for name in names]


def git_merge(repo, path, texts):
    commit(repo, {path: texts[0]})
    git(repo, "switch", "-qc", "other")
    commit(repo, {path: texts[2]})
    git(repo, "switch", "-q", "main")
    commit(repo, {path: texts[1]})
    done = subprocess.run(["git", "merge", "--no-edit", "other"], cwd=repo, capture_output=True, text=True)
    return done.returncode, (repo / path).read_text()


def test_a_trial_merge_needs_the_flag_and_no_repository(tmp_path):
    refused = cli(tmp_path, "merge", *files(tmp_path, CALLS))
    assert refused.returncode == 2
    assert refused.stdout == "<<<<<<< left\nrun(a, b)\n=======\nrun(a, c)\n>>>>>>> right\n"
    assert "left.py:1: trial" in refused.stderr and "--trial" in refused.stderr
    accepted = cli(tmp_path, "merge", *files(tmp_path, CALLS), "--trial")
    assert (accepted.returncode, accepted.stdout) == (0, "run(a, b, c)\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["base.py", "left.py", "right.py"]


def test_the_language_comes_from_the_path_or_else_left(plane, repo):
    assert merge(plane, *files(repo, IMPORTS)).clean
    assert not merge(plane, *files(repo, IMPORTS, suffix="")).clean
    assert merge(plane, *files(repo, IMPORTS, suffix=""), path="src/a.py").clean


def test_bytes_that_are_not_utf8_are_printed_as_they_are(plane, repo):
    merged = merge(plane, *files(repo, [b"# caf\xe9\n" + text.encode() for text in IMPORTS]))
    assert merge.traits["view"](merged) == b"# caf\xe9\nimport os\nimport re\nimport sys\n"


def test_a_lockfile_gets_only_the_line_merge(plane, repo):
    paths = files(repo, ("{}\n", '{"a": 1}\n', '{"b": 1}\n'))
    assert merge(plane, *paths, path="package.json").clean
    assert not merge(plane, *paths, path="package-lock.json").clean


@pytest.mark.parametrize("options", [{"order": 9}, {"order": -1}, {"marker_size": 0}])
def test_a_number_out_of_range_is_refused(plane, repo, options):
    with pytest.raises(InvalidInput):
        merge(plane, *files(repo, CALLS), **options)


def test_a_missing_file_is_named(plane, repo):
    with pytest.raises(InvalidInput, match=r"cannot read .*gone\.py"):
        merge(plane, *files(repo, CALLS)[:2], repo / "gone.py")


def test_git_merges_by_structure_once_the_driver_is_in(plane, repo):
    merge_driver(plane)
    assert git_merge(repo, "-it's $(here).py", IMPORTS) == (0, "import os\nimport re\nimport sys\n")


def test_the_driver_leaves_a_trial_merge_to_a_person(plane, repo):
    merge_driver(plane)
    assert git_merge(repo, "a.py", CALLS) == (
        1,
        "<<<<<<< ours\nrun(a, b)\n=======\nrun(a, c)\n>>>>>>> theirs\n",
    )


def test_git_still_merges_when_interlock_is_gone(plane, repo, monkeypatch):
    monkeypatch.setattr("sys.executable", str(repo / "no" / "python"))
    merge_driver(plane)
    assert git_merge(repo, "a.py", ("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n")) == (0, "A\nb\nC\n")


@pytest.mark.parametrize("default", [None, "other"])
def test_removing_the_driver_restores_the_configuration(plane, repo, default):
    if default:
        git(repo, "config", "merge.default", default)
    before = git(repo, "config", "--local", "--list")
    assert merge_driver(plane).default == merge_driver(plane).default == (default is None)
    merge_driver(plane, remove=True)
    merge_driver(plane, remove=True)
    assert git(repo, "config", "--local", "--list") == before

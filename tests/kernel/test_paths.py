"""One file is one claim, however it is spelt."""

import pytest

from interlock import Plane
from interlock.errors import InvalidInput
from tests.support import commit, git, intent


@pytest.fixture(autouse=True)
def tree(repo, tmp_path):
    (repo / "alias").symlink_to("lib")
    (repo / "link.py").symlink_to("lib/a.py")
    (tmp_path / "shortcut").symlink_to(repo)
    commit(repo, {"lib/a.py": "", "packages/one/src/b.py": ""})
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    git(repo, "worktree", "add", "-q", repo / ".nested" / "one")


@pytest.mark.parametrize(
    "spelling",
    [
        *("./lib/a.py", "lib//a.py", "lib/../lib/a.py", "lib\\a.py", " lib/a.py ", "alias/a.py", "link.py"),
        *("lib", "lib/", ".", "alias/*.py", "{tmp}/repo/lib/a.py", "{tmp}/shortcut/lib/a.py"),
        *("{tmp}/linked/lib/a.py", "{tmp}/repo/.nested/one/lib/a.py", "{tmp}/repo/lib/*", "{tmp}/repo"),
    ],
)
def test_every_spelling_meets_the_same_claim(plane, tmp_path, spelling):
    plane.admit(intent("a", "lib/a.py"))
    assert plane.admit(intent("b", spelling.format(tmp=tmp_path))).kind == "serialize"


def test_a_path_that_climbs_is_taken_from_the_current_folder(plane):
    decision = plane.at("packages").admit(intent("a", "../lib/a.py"))
    assert decision.intent.operations[0].resource.identifier == "lib/a.py"


def test_a_glob_that_names_folders_covers_their_contents(plane):
    plane.admit(intent("a", "packages/*/src"))
    assert plane.admit(intent("b", "packages/one/src/b.py")).kind == "serialize"


def test_case_counts_only_where_the_file_system_says_so(repo):
    git(repo, "config", "core.ignorecase", "true")
    with Plane.open(repo=repo) as plane:
        plane.admit(intent("a", "lib/a.py"))
        assert plane.admit(intent("b", "LIB/A*")).kind == "serialize"


@pytest.mark.parametrize(
    "bad", ["../outside.py", "/etc/hosts", "/x", "*.{js,ts}", "!lib", ".git/config", "~/a", " "]
)
def test_what_could_only_be_inert_is_refused(plane, bad):
    with pytest.raises(InvalidInput) as raised:
        plane.admit(intent("a", bad))
    assert raised.value.hint and plane.intents() == []

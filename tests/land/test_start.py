import pytest

from interlock.errors import InvalidInput, NotFound, WrongState
from tests.support import cli, commit, git, intent, write


def test_start_gives_a_worktree_a_branch_and_a_pinned_intent(plane, repo, start):
    path = start("auth", task="Add login")
    assert git(path, "branch", "--show-current") == "interlock/auth"
    assert (
        plane.intent("auth").intent.base_commit
        == git(path, "rev-parse", "HEAD")
        == git(repo, "rev-parse", "main")
    )
    assert git(repo, "status", "--porcelain") == ""
    with pytest.raises(WrongState, match="already started"):
        start("auth")


def test_a_refused_scope_leaves_nothing_and_can_be_retried(plane, repo, start):
    start("one", scope=["lib/a.py"])
    refused = plane.start("two", scope=["lib/**"])
    assert (refused.started, refused.path, refused.decision.kind) == (False, None, "serialize")
    assert git(repo, "branch", "--list", "interlock/two") == ""
    assert plane.start("two", scope=["docs/**"]).started


@pytest.mark.parametrize("name", ["", "-f", "../up", "a b", "a..b", "x.lock", "$(id)", "a" * 65])
def test_bad_names_are_refused(plane, name):
    with pytest.raises(InvalidInput):
        plane.start(name)
    assert plane.intents() == []


def test_nothing_of_anyones_is_taken_over(plane, repo, tmp_path):
    write(tmp_path, {"repo.worktrees/busy/notes": "mine"})
    git(repo, "checkout", "-qb", "interlock/old")
    commit(repo, {"a": "1"})
    git(repo, "checkout", "-q", "main")
    for name, why in [("busy", "already exists"), ("old", "unlanded commits")]:
        with pytest.raises(WrongState, match=why):
            plane.start(name)
    with pytest.raises(NotFound, match="mian"):
        plane.start("new", into="mian")


def test_a_declared_intent_of_that_name_is_used(plane, repo, start):
    plane.admit(intent("api", "api.py", base=git(repo, "rev-parse", "HEAD")))
    start("api")
    assert [op.resource.identifier for op in plane.intent("api").intent.operations] == ["api.py"]


def test_only_configured_files_are_copied_and_set_up_runs(repo, start, configure):
    commit(repo, {".gitignore": ".env\n*.db\ndeps\n", ".worktreeinclude": ".env\n"})
    write(repo, {".env": "A=1", "local.db": ""})
    configure('setup = "cp .env deps"')
    path = start("auth")
    assert (path / "deps").read_text() == "A=1"
    assert not (path / "local.db").exists()


def test_a_failed_set_up_is_reported_and_the_worktree_kept(repo):
    write(repo, {".interlock.toml": 'setup = "echo no network; exit 3"'})
    done = cli(repo, "start", "auth", "--json")
    assert (done.returncode, done.json()["setup"]["stdout_tail"]) == (2, "no network\n")
    assert git(done.json()["path"], "branch", "--show-current") == "interlock/auth"

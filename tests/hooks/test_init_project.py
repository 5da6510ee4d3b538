"""`init` proposes a project's commands, tries them on the target, and saves those that work."""

import json
import tomllib

import pytest

from interlock import InterlockError, Plane
from tests.support import cli, commit, git, write

MAKE = {"Makefile": "test:\n\tgrep -q 2 two.txt\n", "two.txt": "2\n"}
CHECK = "require('fs').writeFileSync('junit.xml', ''); process.exit(require('lib') === 2 ? 0 : 1)"
WORKSPACES = {
    "package.json": json.dumps({"name": "root", "workspaces": ["app", "lib"]}),
    "app/package.json": json.dumps({"name": "app", "scripts": {"test": "node check.js"}}),
    "app/check.js": CHECK,
    "lib/package.json": json.dumps(
        {"name": "lib", "main": "dist/two.js", "scripts": {"build": "mkdir -p dist && cp two.js dist"}}
    ),
    "lib/two.js": "module.exports = 2\n",
}


@pytest.fixture(autouse=True)
def _offline_and_no_host(monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_audit", "false")
    monkeypatch.setattr("interlock_agents.upkeep.init._is_in_use", lambda adapter, root: False)


def saved(repo):
    file = repo / ".interlock.toml"
    return tomllib.loads(file.read_bytes().decode("utf-8-sig")) if file.exists() else {}


def init(repo, answer=None, **options):
    with Plane.open(repo=repo) as plane:
        plane.ask = answer
        return plane.init(**options)


def test_a_workspace_is_ready_for_agents_with_no_file_edited_by_hand(repo):
    commit(repo, WORKSPACES)
    result = init(repo, yes=True)
    assert (result.proof.verdict, result.changed) == ("passed", [".interlock.toml", ".git/info/exclude"])
    assert saved(repo) == {
        "setup": "npm install --no-package-lock",
        "test": "npm run build --workspaces --if-present && npm test --workspaces --if-present",
    }
    assert result.proposal.ignore == ("node_modules", "/app/junit.xml", "/lib/dist")
    assert init(repo).proposal is None
    with Plane.open(repo=repo) as plane:
        worktree = plane.start("ann").path
    write(worktree, {"lib/two.js": "module.exports = 1 + 1\n"})
    assert git(worktree, "status", "--porcelain") == "M lib/two.js"
    assert cli(repo, "land", "ann").returncode == 0


def test_off_a_terminal_the_proposal_is_only_printed(repo):
    commit(repo, MAKE | {"Makefile": f"test:\n\ttouch {repo}/ran\n"})
    done = cli(repo, "init", "--agent", "cursor", stdin="y\n")
    assert done.returncode == 0 and "make test" in done.stdout and "`interlock init --yes`" in done.stdout
    assert not saved(repo) and not (repo / "ran").exists()


@pytest.mark.parametrize("answer", [True, False])
def test_on_a_terminal_it_asks(repo, answer):
    commit(repo, MAKE)
    questions = []
    init(repo, lambda question: questions.append(question) or answer)
    assert len(questions) == 1 and "make test" in questions[0]
    assert saved(repo) == ({"test": "make test"} if answer else {})


def test_failing_tests_are_told_as_such_and_the_command_is_saved(repo):
    commit(repo, MAKE | {"two.txt": "3\n"})
    write(repo, {"two.txt": "2\n"})  # the target is tested, not the main checkout's files
    done = cli(repo, "init", "--yes")
    assert done.returncode == 2 and "The tests run in a fresh checkout of main" in done.stdout
    assert saved(repo) == {"test": "make test"}


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": '{"scripts": {"test": "true"}}', "package-lock.json": "{"},
        {"Makefile": "test:\n\tno-such-runner\n"},
        {"Makefile": "test:\n\tpython3 -c 'import no_such_package'\n"},
        {"Makefile": "test:\n\ttouch .coverage data.csv\n"},
    ],
)
def test_a_broken_environment_is_not_blamed_on_the_tests_and_nothing_is_saved(repo, files):
    commit(repo, files)
    before = (repo / ".git/info/exclude").read_bytes()
    result = init(repo, yes=True)
    assert (result.proof.verdict, result.saved, result.changed) == ("broken_environment", False, [])
    assert not saved(repo) and (repo / ".git/info/exclude").read_bytes() == before


@pytest.fixture
def cargo(repo, tmp_path, monkeypatch):
    """A project whose proposal has every key. The script runs `$ON_update` for `cargo update`, and so on."""
    write(tmp_path, {"bin/cargo": '#!/bin/sh\neval "$(printenv "ON_$1")"\n'})
    (tmp_path / "bin/cargo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    commit(repo, {"Cargo.toml": "", "Cargo.lock": ""})


@pytest.mark.parametrize(
    "own",
    [
        '\ufeff# Ours\r\ntest = "true"  # quick\r\n\r\n# Slow here\r\n[land]\r\ntimeout = 60\r\n',
        'setup = ""\nland = { keep = [] }\nmerge = { lockfiles = { "a.lock" = "x" } }',
        'land.timeout = 60\n[merge.lockfiles]\n"*.lock" = "mine"\n',
        "land = { timeout = 60 }\nmerge = {}\n",
        "[land.sandbox]\nallow_network = true\n[hook]\nidle_seconds = 5\n",
    ],
)
def test_the_users_settings_and_comments_stay(repo, cargo, own):
    def leaves(table):
        return {
            (key, *rest): leaf
            for key, value in table.items()
            for rest, leaf in (leaves(value) if isinstance(value, dict) else {(): value}).items()
        }

    write(repo, {".interlock.toml": own})
    before = leaves(saved(repo))
    assert init(repo, yes=True).saved
    after, text = leaves(saved(repo)), (repo / ".interlock.toml").read_bytes().decode()
    assert before.items() < after.items() and {("test",), ("setup",), ("land", "keep")} <= after.keys()
    assert (("merge", "lockfiles", "Cargo.lock") in after) == ("mine" not in own)
    assert all(line in text for line in own.splitlines(True) if "#" in line)
    assert init(repo).proposal is None


def test_it_says_that_existing_worktrees_lack_the_setup(repo, cargo):
    git(repo, "worktree", "add", "-q", "../old")
    assert any("Only new worktrees" in note for note in init(repo, yes=True).notes)
    again = init(repo, yes=True)
    assert (again.proof.verdict, again.saved, again.changed, again.notes) == ("passed", False, [], [])


def test_a_lockfile_command_may_rewrite_the_header(repo, cargo, monkeypatch):
    monkeypatch.setenv("ON_update", "echo '# Made by 2.0' > Cargo.lock")
    assert not init(repo, yes=True).proof.notes and "Cargo.lock" in saved(repo)["merge"]["lockfiles"]


def test_when_the_users_own_command_fails_the_usual_one_is_offered(repo):
    commit(repo, MAKE)
    assert "interlock init --yes --test 'make test'" in cli(repo, "init", "--yes", "--test", "false").stdout
    assert saved(repo) == {"test": "false"}


@pytest.mark.parametrize("update", ["exit 1", "seq 50 > Cargo.lock"])
def test_a_lockfile_command_that_fails_or_rewrites_the_file_is_left_out(repo, cargo, monkeypatch, update):
    monkeypatch.setenv("ON_update", update)
    (note,) = init(repo, yes=True).proof.notes
    assert note.startswith("Cargo.lock gets no command") and saved(repo).keys() == {"setup", "test", "land"}


def test_settings_that_are_edited_during_the_tests_are_kept(repo, cargo, monkeypatch):
    def progress(_):
        write(repo, {".interlock.toml": 'test = "mine"\n'})

    with Plane(repo=repo, progress=progress) as plane, pytest.raises(InterlockError, match="changed during"):
        plane.init(yes=True)
    assert saved(repo) == {"test": "mine"} and "target" not in (repo / ".git/info/exclude").read_text()


def test_a_project_that_lands_untested_gets_no_proposal(repo):
    commit(repo, MAKE | {".interlock.toml": "test = false\n"})
    result = init(repo, yes=True)
    assert (result.untested, result.proposal, saved(repo)) == (True, None, {"test": False})


def test_a_change_to_committed_settings_counts_at_once_and_blocks_no_landing(repo):
    commit(repo, MAKE | {".interlock.toml": "# Ours\n"})
    init(repo, yes=True)
    with Plane.open(repo=repo) as plane:
        write(plane.start("ann").path, {"two.txt": "22\n"})
    assert "`make test` passed" in cli(repo, "land", "ann").stdout
    assert git(repo, "status", "--porcelain") == "M .interlock.toml"


@pytest.mark.parametrize("flag", ["--test", "--setup"])
def test_an_agent_cannot_replace_the_commands_that_judge_it(repo, flag):
    commit(repo, {".interlock.toml": 'test = "false"\n'})
    with Plane.open(repo=repo) as plane:
        worktree = plane.start("ann").path
    assert cli(worktree, "init", flag, "true").returncode != 0
    assert saved(repo) == {"test": "false"}

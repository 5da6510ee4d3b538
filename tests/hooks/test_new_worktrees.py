"""What `start` gives a worktree, and what it leaves alone."""

import json
import os
import socket
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from interlock import Plane
from interlock_git.repo import open_repo
from interlock_secrets.scanner import SCANNER
from interlock_work.environment import variables
from tests.hooks.support import ALICE, BASE, BOB, after_shell, payload, started
from tests.memory.test_memories import token
from tests.support import BIN, commit, git, write

WHERE = "import shop; print(shop.__file__)"


def shell(folder, line, **env):
    env = os.environ | env
    done = subprocess.run(["sh", "-ec", line], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def script(path, text):
    write(path.parent, {path.name: text})
    path.chmod(0o755)


def test_ports_are_each_holders_own_across_repositories_until_it_goes(plane, repo, tmp_path, monkeypatch):
    monkeypatch.setattr("interlock_work.environment._digest", lambda _: "ff")  # all search from one port
    git(tmp_path, "clone", "-q", repo, "other")
    ann = plane.start("ann").env
    first, other = int(ann["INTERLOCK_PORT"]), open_repo(tmp_path / "other")
    with socket.socket() as server:
        server.bind(("127.0.0.1", first + 13))
        assert int(variables(other, "x")["INTERLOCK_PORT"]) >= first + 20
    assert plane.env("ann").items() >= ann.items()
    plane.clean(["ann"], drop=True)
    assert plane.start("bob").env["INTERLOCK_PORT"] == str(first)


def test_a_claude_session_in_any_worktree_gets_its_variables(plane, repo, tmp_path):
    git(repo, "worktree", "add", "-qb", "Fix/$(it)", folder := tmp_path / "Own Copy")
    sent = json.dumps({"hook_event_name": "SessionStart", "cwd": str(folder)})
    line = f'echo "$SENT" | {BIN}/interlock-hook claude; . "$CLAUDE_ENV_FILE"; env'
    seen = shell(folder, line, SENT=sent, CLAUDE_ENV_FILE=f"{tmp_path}/env", INTERLOCK_HOOK_SERVER="off")
    assert "INTERLOCK_AGENT=Fix/$(it)\n" in seen and "COMPOSE_PROJECT_NAME=repo-own-copy-" in seen
    assert not plane.status().agents
    write(folder, {"a.py": "a = 1\n"})
    after_shell(plane, folder)
    assert f"INTERLOCK_PORT={plane.env('Fix/$(it)')['INTERLOCK_PORT']}\n" in f"{seen}\n"


@pytest.fixture
def users_venv(repo, monkeypatch):
    """Active, with the project installed as editable. Like pip, `install` changes the Python that runs it."""
    commit(repo, {"src/shop.py": "", ".gitignore": ".venv/\n__pycache__/\n"})
    venv.create(folder := repo / ".venv", symlinks=True)
    lines = ["import os, sysconfig", "site = sysconfig.get_path('purelib')"]
    lines.append("open(site + '/__editable__.shop.pth', 'w').write(os.getcwd() + '/src')")
    script(folder / "bin/install", "\n".join([f"#!{folder}/bin/python", *lines]))
    script(folder / "bin/check", f"#!{folder}/bin/python\nimport dependency; {WHERE}")
    write(next(folder.glob("lib/*/site-packages")), {"dependency.py": ""})
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    shell(repo, "install")


@pytest.mark.parametrize(
    "files",
    [
        {".interlock.toml": "setup = 'install'"},
        {".interlock.toml": "setup = '.venv/bin/install'", ".worktreeinclude": ".venv/"},
        {".worktreeinclude": ".venv/"},
    ],
)
def test_a_worktree_imports_its_own_code_and_the_user_still_theirs(repo, users_venv, files):
    commit(repo, files)
    with Plane.open(repo=repo) as plane:
        folder = plane.start("ann").path
    assert shell(folder, f'eval "$({BIN}/interlock env)"; check') == f"{folder}/src/shop.py"
    assert shell(repo, "check") == f"{repo}/src/shop.py"


def test_an_included_folder_that_ignores_itself_is_copied(plane, repo):
    commit(repo, {".worktreeinclude": ".tools/\n"})
    write(repo, {".tools/.gitignore": "# Made by a tool\n*\n", ".tools/bin/run": "true\n"})
    folder = Path(plane.start("ann").path)
    assert (folder / ".tools/bin/run").exists() and not git(folder, "status", "--porcelain")
    assert not plane.diff("ann").files


def test_an_agents_own_install_leaves_the_users_environment_alone(plane, repo, users_venv):
    folder = plane.start("ann").path
    assert shell(folder, "install; check", **plane.env("ann")) == f"{folder}/src/shop.py"
    assert shell(repo, "check") == f"{repo}/src/shop.py"


def test_the_default_branchs_worktree_is_a_bare_repositorys_main_checkout(repo, tmp_path):
    commit(
        repo, {".gitignore": ".env\n", ".worktreeinclude": ".env\n", ".interlock.toml": "test = 'cat .env'"}
    )
    git(tmp_path, "clone", "-q", "--bare", repo, "p/.bare")
    write(top := tmp_path / "p", {".git": "gitdir: ./.bare\n"})
    git(top, "worktree", "add", "-q", "trunk", "main")
    write(top, {"trunk/.env": "A=1"})
    with Plane.open(repo=top) as plane:
        plane.init(agent=["claude"])
        write(folder := Path(plane.start("ann").path), {"a.py": "a = 1\n"})
        assert (folder / ".env").exists() and (folder / ".claude/settings.local.json").exists()
        assert plane.land(["ann"]).results[0].tests == "passed"
        assert plane.clean().removed and (top / "trunk/a.py").exists()


def test_a_filter_finds_its_key_in_a_new_worktree(plane, repo, tmp_path):
    key = repo / ".git/vault/key"
    write(key.parent, {key.name: "made up"})
    for way in ("clean", "smudge"):
        git(repo, "config", f"filter.vault.{way}", 'test -f "$(git rev-parse --git-dir)/vault/key" && rev')
    git(repo, "config", "filter.vault.required", "true")
    commit(repo, {".gitattributes": "private filter=vault\n", "private": "hello\n"})
    script(repo / ".git/hooks/post-checkout", f"#!/bin/sh\necho $1 >{tmp_path}/previous")
    folder = Path(plane.start("ann").path)
    assert (folder / "private").read_text() == "hello\n" and git(folder, "status", "--short") == ""
    assert (tmp_path / "previous").read_text() == "0" * 40 + "\n"
    assert plane.clean(["ann"], drop=True).removed and key.exists()


@pytest.mark.parametrize("linked", [False, True])
def test_a_wrapped_hook_keeps_its_name_and_its_neighbours(plane, repo, linked):
    hook = repo / ".git/hooks/pre-commit"
    text = f"#!{sys.executable}\nimport sys\nsys.exit(open(sys.argv[0] + '.d/verdict').read())"
    script(hook.with_name("dispatch") if linked else hook, text)
    if linked:
        hook.symlink_to("dispatch")
    plane.init(agent=["cursor"], pre_commit=True)
    write(hook.parent, {"pre-commit.d/verdict": "the user's check refuses"})
    done = subprocess.run(["git", "commit", "--allow-empty", "-mx"], cwd=repo, capture_output=True, text=True)
    assert done.returncode == 1 and "check refuses" in done.stderr
    assert list(repo.glob(".git/hooks.*")) == []


def test_a_token_in_a_prompt_or_a_task_reaches_no_store_commit_or_agent(plane, repo):
    secret = token("npm_", 36)
    commit(repo, {"shop.py": BASE})
    alice, bob = started(plane, "alice", {"shop.py": ALICE}), started(plane, "bob")
    prompt = f"Publish the package, and when the registry asks, use {secret}"  # it is clipped in the token
    plane.hook(
        "claude", json.dumps({"hook_event_name": "UserPromptSubmit", "cwd": str(alice), "prompt": prompt})
    )
    assert "asks, use [secret]" in plane.hook("claude", payload("claude", bob, bob / "shop.py", BOB))
    started(plane, "cy", {"c.py": "c = 1\n"}, task=f"Deploy with {secret}")
    plane.land(["cy"], test="true")
    assert git(repo, "log", "-1", "--format=%s") == "Deploy with [secret]"
    assert secret[:10].encode() not in b"".join(plane.export())


def test_an_ordinary_task_starts_no_scanner(plane):
    SCANNER.stop()
    plane.start("ann", task="Fix #123: add token refresh to src/auth/session.py")
    assert SCANNER.child is None


def test_files_written_after_a_killed_start_are_the_agents_own(repo, monkeypatch):
    commit(repo, {".interlock.toml": "setup = 'echo 1 >made.txt'"})
    with Plane.open(repo=repo) as plane:
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr("interlock_agents.start.copy_included", lambda _: sys.exit())
            plane.start("ann")
        write(repo.with_name("repo.worktrees") / "ann", {"a.py": "a = 1\n"})
        plane.start("ann")
        plane.land(["ann"], no_test=True)
    assert (repo / "a.py").exists() and not (repo / "made.txt").exists()

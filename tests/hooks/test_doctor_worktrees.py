"""`doctor` says when an agent's own test run would load another checkout's code."""

import os
import shlex
import subprocess
import venv

import pytest

from interlock import Plane
from interlock_git.repo import open_repo
from interlock_work import venvs
from tests.support import BIN, commit, git, write

SHOP = {
    ".gitignore": ".venv\nnode_modules\ninside\n",
    "pyproject.toml": '[project]\nname = "shop"\n',
    "src/shop.py": "",
    "tests/test_shop.py": "",
    "packages/lib/index.js": "",
    "bin/tool": "",
}


def install(checkout):
    """What `pip install -e .` leaves."""
    venv.create(checkout / ".venv", symlinks=True)
    write(next(checkout.glob(".venv/lib/*/site-packages")), {"shop.pth": f"{checkout}/src\n"})


def diagnose(repo, test, name="worktrees", **more):
    write(repo, {".interlock.toml": "".join(f"{k} = {v!r}\n" for k, v in {"test": test, **more}.items())})
    with Plane.open(repo=repo) as plane:
        (check,) = (check for check in plane.doctor().checks if check.name == name)
    return check


@pytest.fixture
def ann(repo, monkeypatch):
    """A worktree, beside a main checkout whose environment is active."""
    commit(repo, SHOP)
    install(repo)
    monkeypatch.setenv("PATH", f"{repo}/.venv/bin:{BIN}:{os.defpath}")  # BIN has another pytest
    git(repo, "worktree", "add", "-q", "../ann")
    return repo.parent / "ann"


@pytest.mark.parametrize("own", ["none", "installed", "linked"])
@pytest.mark.parametrize(
    "command", ["python", ".venv/bin/python", ". .venv/bin/activate && python", "{repo}/.venv/bin/python"]
)
def test_it_warns_just_when_python_would_import_the_main_checkout(repo, ann, own, command):
    if own == "installed":
        install(ann)
    elif own == "linked":
        (ann / ".venv").symlink_to(repo / ".venv")
    command = command.format(repo=repo) + ' -c "import shop; print(shop.__file__)"'
    loaded = subprocess.run(command, shell=True, cwd=ann, capture_output=True, text=True).stdout
    warning = "note" if own == "installed" and command.startswith("python") else "failed"  # `env` mends it
    assert diagnose(repo, command).result == (warning if loaded.startswith(f"{repo}/") else "ok")


def test_the_environment_that_env_adds_helps_only_once_the_worktree_is_installed_in_it(repo, ann):
    venvs.create(worktree := open_repo(ann))
    assert diagnose(repo, "python -m pytest").result == "failed"
    write(next(venvs.folder_of(worktree).glob("lib/*/site-packages")), {"shop.pth": f"{ann}/src\n"})
    assert "interlock env" in diagnose(repo, "python -m pytest").detail


def test_it_reads_recipes_and_gives_a_command_that_mends_it(repo, ann):
    write(ann, {"Makefile": "test:\n\tpython -m pytest\n"})
    check = diagnose(repo, "make test")
    assert check.result == "failed" and f"editable install of {repo}/src" in check.detail
    *_, test, _, setup = shlex.split(check.detail.partition("run: ")[2])
    install(ann)
    assert "pip install" in setup and diagnose(repo, test).result == "ok"


def test_it_needs_no_worktree_unless_a_setup_would_change_the_answer(repo, ann):
    git(repo, "worktree", "remove", ann)
    assert "a new worktree" in diagnose(repo, "/usr/bin/env python -m pytest").detail
    assert diagnose(repo, "python -m pytest", setup="pip install -e .").result == "note"
    assert diagnose(repo, "node check.js").result == "ok"


@pytest.mark.parametrize("route", ["link", "parent folder", "PATH", "command"])
def test_it_finds_other_routes(repo, ann, monkeypatch, route):
    (repo / "node_modules").mkdir()
    (repo / "node_modules/lib").symlink_to("../packages/lib")
    assert diagnose(repo, "node check.js").result == "ok"
    if route == "link":
        (ann / "node_modules").symlink_to(repo / "node_modules")
    elif route == "parent folder":
        git(repo, "worktree", "add", "-q", "inside/bob")
    elif route == "PATH":
        monkeypatch.setenv("PATH", f"{repo}/bin", prepend=":")
    check = diagnose(repo, f"{repo}/bin/tool" if route == "command" else "node check.js")
    assert check.result == "failed" and str(repo) in check.detail


def test_it_notes_a_missing_setup(repo):
    commit(repo, {"package.json": "{}", "package-lock.json": ""})
    assert "`npm ci`" in diagnose(repo, "npm test", "setup").detail

"""What the test command sees."""

import shlex
import sys
import venv

import pytest

from tests.sandbox.backends import needs_bubblewrap
from tests.support import commit, git, write

FINDER = """
import importlib.util, sys
class EditableFinder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "pkg" else None
sys.meta_path.append(EditableFinder)
"""


def test_tests_get_the_users_environment_without_gits_or_our_secrets(start, land, monkeypatch, tmp_path):
    start("a", {"a": "1"})
    given = {
        "VIRTUAL_ENV": "/v",
        "MINE": "1",
        "GIT_DIR": "/x",
        "INTERLOCK_DB": "x",
        "INTERLOCK_BROKER_KEY": "k",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert land("a", test=f"env > {tmp_path}/env")["a"].landed
    seen = {line.partition("=")[0] for line in (tmp_path / "env").read_text().splitlines()}
    assert seen & given.keys() == {"VIRTUAL_ENV", "MINE"}


@pytest.mark.parametrize(
    ("style", "sandbox"),
    [
        ("path", "tree"),
        ("import hook", "tree"),
        pytest.param("path", "bwrap-minimal", marks=needs_bubblewrap),
    ],
)
def test_an_editable_install_loads_the_tree_under_test(repo, start, land, style, sandbox, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", f"{repo}/env")
    commit(repo, {"src/pkg/__init__.py": "works = True\n", ".gitignore": "env\n"})
    venv.create(repo / "env", symlinks=True)
    site = repo / f"env/lib/python3.{sys.version_info.minor}/site-packages"
    finder = {"pkg.pth": "import finder", "finder.py": FINDER.format(f"{repo}/src/pkg/__init__.py")}
    write(site, {"sitecustomize.py": "import sys; sys.customized = 1"})
    write(site, {"pkg.pth": f"{repo}/src"} if style == "path" else finder)
    start("broken", {"src/pkg/__init__.py": "works = False\n"})
    start("fine", {"src/pkg/more.py": ""})
    command = shlex.join(
        [f"{repo}/env/bin/python", "-c", "import sys, pkg.more; assert pkg.works and sys.customized"]
    )
    results = land("fine", "broken", test=command, sandbox=sandbox)
    assert results["fine"].landed
    assert "AssertionError" in results["broken"].details


def test_the_checkout_gets_included_files_and_set_up_and_nothing_stale(repo, start, land, configure):
    commit(repo, {".gitignore": ".env\ndeps\nstale\n", ".worktreeinclude": ".env\n"})
    write(repo, {".env": "A=1"})
    configure('setup = "cp .env deps"\ntest = "grep A=1 deps && test ! -e stale && touch stale"')
    path = start("a")
    for number in "12":
        write(path, {"a": number})
        assert land("a")["a"].tests == "passed"
    assert git(repo, "ls-files").split() == [".gitignore", ".worktreeinclude", "README.md", "a"]


def test_a_failed_set_up_is_not_a_failed_test(start, land, configure):
    start("a", {"a": "1"})
    configure('setup = "echo offline; exit 1"\ntest = "true"')
    result = land("a")["a"]
    assert (result.result, result.tests, result.details) == ("not_verified", "setup_failed", "offline")


def test_work_never_chooses_its_own_test_command(repo, start, land, configure):
    configure('test = "false"')
    commit(repo, {})
    start("agent", {".interlock.toml": 'test = "true"'})
    assert land("agent", allow=["settings"])["agent"].test_command == "false"
    git(repo, "checkout", "-qb", "in-main-checkout")
    configure('test = "true"')
    commit(repo, {})
    assert land("in-main-checkout", into="main", allow=["settings"])["in-main-checkout"].result == "failed"


def test_tests_can_run_in_a_sandbox_that_fails_closed(start, land, tmp_path, plane):
    start("a", {"a": "1"})
    missing = "sandbox-exec" if sys.platform == "linux" else "bwrap"
    assert land("a", test=f"touch {tmp_path}/ran", sandbox=missing)["a"].result == "not_verified"
    assert not (tmp_path / "ran").exists()

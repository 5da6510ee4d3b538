"""Projects whose environments lead back to the main checkout, on systems with and without namespaces."""

import os
import sys
import venv
from pathlib import Path

import attrs
import pytest

from interlock import Plane
from interlock_git.repo import repo_of
from interlock_land.test_results import Suite
from interlock_land.test_runs import open_test_checkout
from tests.sandbox.backends import needs_bubblewrap
from tests.support import commit, git, write

SHOP = {
    "src/shop/__init__.py": "TWO = 2\n",
    "check.py": "import shop\nassert shop.TWO == 2\n",
    ".gitignore": ".venv\nbuild\nnode_modules\n__pycache__\n.env\n",
}
BUG, GOOD = {"src/shop/__init__.py": "TWO = 3\n"}, {"src/shop/__init__.py": "TWO = 1 + 1\n"}
MOUNTS = pytest.param("mounts", marks=needs_bubblewrap)
on_every_system = pytest.mark.parametrize("system", [MOUNTS, "no mounts"])
with_mounts = pytest.mark.parametrize("system", [MOUNTS])
without_mounts = pytest.mark.parametrize("system", ["no mounts"])


@attrs.define
class Project:
    plane: Plane
    root: Path
    monkeypatch: pytest.MonkeyPatch
    runs: int = 0  # of the command, in the last `test`

    def on_path(self, folder):
        self.monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def script(self, path, text):
        write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
        path.chmod(0o755)

    def set(self, **settings):
        self.plane.settings = attrs.evolve(self.plane.settings, **settings)

    def editable(self, *, active=True):
        """Install the package `shop` in .venv as `pip install -e .` would. Returns the package folder."""
        commit(self.root, SHOP)
        venv.create(self.root / ".venv", symlinks=True)
        site = self.root / f".venv/lib/python3.{sys.version_info.minor}/site-packages"
        write(site, {"__editable__.shop-1.pth": f"{self.root}/src\n"})
        if active:
            self.monkeypatch.setenv("VIRTUAL_ENV", f"{self.root}/.venv")
            self.on_path(self.root / ".venv/bin")
        return site

    def work(self, files):
        """A commit on top of main, made in another worktree."""
        if not (worktree := self.root.with_name("ann")).exists():
            git(self.root, "worktree", "add", "-q", "--detach", worktree)
        git(worktree, "checkout", "-q", "--detach", "main")
        return commit(worktree, files)

    def test(self, files, command, **options):
        (counted := self.root.with_name("runs")).write_text("")
        suite = Suite((f"echo >> {counted}; {command}",), trusted=True, **options)
        with open_test_checkout(self.plane, repo_of(self.plane)) as checkout:
            result = checkout.test(self.work(files), suite, "work")
        self.runs = len(counted.read_text())
        return result

    def verdicts(self, command, bug=BUG, good=GOOD):
        return self.test(bug, command).status, self.test(good, command).status


@pytest.fixture
def project(plane, repo, monkeypatch, tmp_path, system):
    project = Project(plane, repo, monkeypatch)
    if system == "no mounts":
        project.script(tmp_path / "tools/bwrap", "exit 1")
        project.on_path(tmp_path / "tools")
    return project

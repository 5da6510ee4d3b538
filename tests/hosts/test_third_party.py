"""The manual's example host, found by its entry point as an installed one is."""

import json
import os
import sys
import tomllib

from tests.docs.manual import ROOT
from tests.support import cli, commit, git, write

EXAMPLE = ROOT / "examples/host-plugin"


def test_a_third_party_s_host_is_installed_checked_run_and_removed(repo, tmp_path):
    entries = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]["interlock"]
    site = tmp_path / "site"
    installed = {
        "parrot-1.dist-info/METADATA": "Name: interlock-parrot\nVersion: 1\n",
        "parrot-1.dist-info/entry_points.txt": f"[interlock]\nparrot = {entries['parrot']}\n",
        "parrot": f"#!{sys.executable}\nimport parrot\nparrot.main()\n",
    }
    write(site, installed)
    (site / "parrot").chmod(0o755)
    env = os.environ | {"PYTHONPATH": f"{site}:{EXAMPLE}", "PATH": f"{site}:{os.environ['PATH']}"}
    env |= {"PYTHONDONTWRITEBYTECODE": "1"}
    commit(repo, {".interlock.toml": 'plugins = ["parrot"]\ntest = "true"\n'})

    def interlock(*words):
        done = cli(repo, *words, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "Parrot" in interlock("init", "--agent", "parrot")
    checks = json.loads(interlock("doctor", "--json"))["checks"]
    assert any(each["name"] == "parrot" and "denied one that conflicts" in each["detail"] for each in checks)
    interlock("claim", "held.txt", "--owner", "ann", "--type", "scope")
    interlock("run", "hello", "--agent", "parrot", "--task", "Write held.txt: No\nWrite hello.txt: Hello")
    assert git(repo, "show", "main:hello.txt") == "Hello" and not (repo / "held.txt").exists()
    interlock("uninstall", "--agent", "parrot")
    assert not (repo / ".parrot").exists()

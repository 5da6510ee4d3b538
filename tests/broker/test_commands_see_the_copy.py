"""A worker's command tests the worker's code, and leaves nothing behind."""

import pytest

from interlock_broker.options import Command
from tests.broker.harness import file
from tests.land.checkouts import BUG, GOOD, on_every_system, project, without_mounts
from tests.sandbox.backends import needs_bubblewrap
from tests.sandbox.test_daemons import daemon, is_running
from tests.support import git

__all__ = ["project"]


def serve(site, line):
    commands = {"t": Command(("/bin/sh", "-c", line))}
    site.serve({}, file("write", "src/**"), file("test", "t"), commands=commands)


@pytest.fixture
def verdict(site, project):
    """The reply to a command once the worker has written some files. Another checkout is installed."""
    packages = project.editable()
    git(site.root, "worktree", "add", "-q", "--detach", other := site.root.with_name("other"))
    (packages / "__editable__.shop-1.pth").write_text(f"{other}/src\n")

    def run(files):
        for path, content in files.items():
            site.ok("write_file", path=path, content=content)
        return site.call("run_command", name="t")

    return run


@on_every_system
def test_an_editable_install_of_another_checkout_loads_the_workers_code(site, verdict):
    serve(site, "python check.py")
    assert "AssertionError" in verdict(BUG)["stderr_tail"]
    good = verdict(GOOD)
    assert (good["ok"], good["stderr_tail"]) == (True, "")


@without_mounts
def test_a_pass_that_may_come_from_other_code_says_so(site, verdict):
    serve(site, "python -I check.py")
    assert "not verified" in verdict(BUG)["stderr_tail"]


def test_a_command_leaves_no_daemon_and_no_change_to_the_repository(site, tmp_path):
    serve(site, f"git config user.left behind && git tag left && {daemon(tmp_path / 'lock')}")
    site.ok("run_command", name="t")
    assert not is_running(tmp_path / "lock")
    assert "left" not in git(site.root, "config", "--local", "--list") + git(site.root, "tag")


@needs_bubblewrap
def test_a_confined_command_cannot_read_the_repositorys_settings(site):
    git(site.root, "remote", "add", "origin", "https://sample-token@example.invalid/shop")
    serve(site, 'git config --list; grep -r example.invalid "$(cut -d " " -f 2- .git)"; true')
    assert "sample-token" in site.ok("run_command", name="t")["stdout_tail"]
    reply = site.call("run_command", name="t", confined=True)
    assert (reply["sandbox_enforced"], reply["ok"], "sample-token" in str(reply)) == (True, True, False)

"""The isolating backends, run for real."""

import os
import socket
import sys
import tempfile
import venv
from pathlib import Path

import pytest

from interlock.errors import InvalidInput
from interlock.sandbox import Command, SandboxPolicy, key_folder, run
from interlock_seatbelt.profile import Seatbelt
from tests.sandbox.backends import BUBBLEWRAP, ISOLATING, needs_bubblewrap
from tests.support import write


def strict(backend, **options):
    return SandboxPolicy(backend, strict=True, **options)


@pytest.mark.parametrize("backend", ISOLATING)
def test_writes_succeed_only_in_the_tree_scratch_space_and_listed_paths(plane, repo, tmp_path, backend):
    (listed := tmp_path / "listed").mkdir()
    policy = strict(backend, writable_paths=(str(listed),))
    assert run(plane, f'touch inside "$TMPDIR/x" {listed}/x', repo, policy=policy).passed
    assert (repo / "inside").exists()
    assert (listed / "x").exists()
    for outside in (tmp_path / "outside", repo / ".git" / "planted"):
        assert not run(plane, ["touch", str(outside)], repo, policy=policy).passed
        assert not outside.exists()
    assert not run(plane, "touch .git/planted", repo, policy=policy).passed


@pytest.mark.parametrize("backend", ISOLATING)
def test_a_read_only_tree_can_have_a_writable_folder(plane, repo, backend):
    (repo / "build").mkdir()
    policy = strict(backend, repository_writable=False, writable_paths=(str(repo / "build"),))
    assert run(plane, "cat README.md && touch build/x", repo, policy=policy).passed
    assert not run(plane, "touch x", repo, policy=policy).passed


@pytest.mark.parametrize("backend", ISOLATING)
def test_the_network_is_closed_unless_allowed(plane, repo, backend):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = [sys.executable, "-Sc", f"import socket; socket.create_connection({server.getsockname()})"]
        assert "Error" in run(plane, connect, repo, policy=backend).stderr_tail
        assert run(plane, connect, repo, policy=strict(backend, allow_network=True)).passed


@pytest.mark.parametrize("backend", ISOLATING[1:])
def test_the_home_folder_is_hidden_but_for_listed_paths(plane, repo, backend):
    write(Path.home(), {"private": "no", "tools/shared": "yes"})
    policy = strict(backend, readable_paths=("~/tools",))
    assert not run(plane, ["cat", f"{Path.home()}/private"], repo, policy=policy).passed
    assert run(plane, ["cat", f"{Path.home()}/tools/shared"], repo, policy=policy).stdout_tail == "yes"
    assert not run(plane, ["touch", f"{Path.home()}/tools/x"], repo, policy=policy).passed


@pytest.mark.parametrize("backend", ISOLATING)
def test_the_default_signing_key_is_out_of_reach(plane, repo, tmp_path, monkeypatch, backend):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))  # beside the tree, so `bwrap` shows it
    read = ["cat", plane.keygen().private_key]
    assert not run(plane, read, repo, policy=backend).passed
    assert not run(plane, read, repo, policy=strict(backend, readable_paths=("~/.config",))).passed


@pytest.mark.parametrize("backend", ISOLATING)
def test_a_folder_of_the_tree_stays_writable_when_it_is_on_a_search_path(plane, repo, backend):
    (repo / "src").mkdir()
    assert run(plane, "touch src/x", repo, policy=backend, env={"PYTHONPATH": str(repo / "src")}).passed


@pytest.mark.parametrize("backend", ["tree", *ISOLATING])
def test_the_active_virtual_environment_is_used(plane, repo, tmp_path_factory, monkeypatch, backend):
    home = tmp_path_factory.mktemp("venv")
    venv.create(home, symlinks=True)
    write(next(home.glob("lib/*/site-packages")), {"only_here.py": "print('found')"})
    monkeypatch.setenv("VIRTUAL_ENV", str(home))
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    assert run(plane, "python -m only_here", repo, policy=backend).output == "found"


@pytest.mark.parametrize("backend", BUBBLEWRAP)
def test_a_listed_path_is_reached_through_its_symlinks(plane, repo, tmp_path, backend):
    write(tmp_path, {"real/data": "here"})
    (tmp_path / "link").symlink_to("real")
    policy = strict(backend, readable_paths=(str(tmp_path / "link"),))
    assert run(plane, ["cat", f"{tmp_path}/link/data"], repo, policy=policy).output == "here"


@pytest.mark.parametrize("backend", BUBBLEWRAP)
def test_a_tree_under_tmp_is_entered_and_bin_is_as_on_the_host(plane, backend):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        write(folder, {"repo/data": "here"})
        outcome = run(plane, "cat data; echo; readlink -f /bin", Path(folder, "repo"), policy=backend)
    assert outcome.output.split() == ["here", os.path.realpath("/bin")]


@needs_bubblewrap
def test_auto_picks_the_minimal_view_with_the_tree_at_workspace(plane, repo):
    outcome = run(plane, "pwd", repo, policy="auto")
    assert (outcome.sandbox_backend, outcome.output) == ("bwrap-minimal", "/workspace")


@needs_bubblewrap
def test_a_command_can_get_one_socket_and_no_repository(plane, repo, tmp_path, capfd):
    code = "import os, socket; socket.socket(socket.AF_UNIX).connect('/run/x/s'); print(os.path.exists(%r))"
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX):
        command, mounts = [sys.executable, "-Sc", code % str(repo)], {"/run/x/s": tmp_path / "s"}
        assert run(plane, command, None, policy="bwrap-minimal", mounts=mounts, capture=False).passed
    assert capfd.readouterr().out == "False\n"


@needs_bubblewrap
def test_a_listed_path_that_is_missing_is_named(plane, repo):
    with pytest.raises(InvalidInput, match="no/such"):
        run(plane, "true", repo, policy=strict("bwrap", writable_paths=("no/such",)))


@pytest.mark.parametrize("network", [False, True])
def test_the_seatbelt_profile_denies_by_default_and_keeps_paths_as_data(tmp_path, network):
    (tree := tmp_path / '")(allow default)').mkdir()
    policy = strict("sandbox-exec", allow_network=network, repository_writable=False)
    with Seatbelt().confine(Command(("make",), tree, {}, policy)) as confined:
        _, _, profile, *defined, _, program = confined.argv
        paths = dict(word[2:].split("=", 1) for word in defined)
        rules = profile.splitlines()
        writable = [
            paths[rule.split('"')[1]] for rule in rules if rule.startswith("(allow") and "file-write*" in rule
        ]
        assert writable == [str(Path(confined.env["TMPDIR"]).resolve())]
    assert (program, rules[1]) == ("make", "(deny default)")
    assert str(tree) in paths.values()
    hidden = [paths[rule.split('"')[1]] for rule in rules if rule.startswith("(deny file-read* ")]
    assert hidden == [str(key_folder().resolve())]
    assert all("file-read-data" in rule for rule in rules if "file-read*" in rule and "PATH" in rule)
    assert "allow default" not in profile
    assert ("network*" in profile) == network
    assert profile.count("(") == profile.count(")")
    assert not Path(writable[0]).exists()

"""What holds for a command in every backend."""

import os
import select
import subprocess
import sys

import pytest

from interlock import Plane, load
from interlock.errors import InvalidInput
from interlock.sandbox import SandboxPolicy, run
from tests.sandbox.backends import EVERY
from tests.support import write


@pytest.fixture
def lifeline(repo):
    """A pipe in the tree. Reading it ends only when every process that opened it has ended."""
    os.mkfifo(repo / "line")
    reader = os.open(repo / "line", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([reader], [], [], 30)[0], "a process is still running"
        return os.read(reader, 100)

    yield read
    os.close(reader)


def environment(plane, repo, **options):
    code = "import os; open('env', 'w').write(repr(dict(os.environ)))"
    assert run(plane, [sys.executable, "-S", "-c", code], repo, **options).passed
    return eval((repo / "env").read_text())


@pytest.mark.parametrize("backend", EVERY)
def test_a_command_runs_in_the_tree_and_reports_both_streams(plane, repo, backend):
    outcome = run(plane, "cat README.md; printf 'caf\\351' >&2; exit 3", repo, policy=backend)
    assert (outcome.returncode, outcome.passed) == (3, False)
    assert (outcome.stdout_tail, outcome.stderr_tail) == ("# Sample\n", "caf\ufffd")
    assert (outcome.sandbox_backend, outcome.sandbox_enforced) == (backend, backend != "tree")


@pytest.mark.parametrize("backend", EVERY)
def test_a_time_out_ends_the_whole_group(plane, repo, lifeline, backend):
    command = "exec 3>line; (trap '' TERM; sleep 90) & echo up >&3; echo partial; sleep 90"
    outcome = run(plane, command, repo, policy=backend, timeout=1)
    assert (outcome.returncode, outcome.stdout_tail) == (124, "partial\n")
    assert "Timed out after 1 s" in outcome.stderr_tail
    assert (lifeline(), lifeline()) == (b"up\n", b"")


@pytest.mark.parametrize("backend", EVERY)
def test_a_background_process_neither_holds_up_nor_outlives_the_command(plane, repo, lifeline, backend):
    outcome = run(plane, "exec 3>line; echo up >&3; sleep 90 & echo done", repo, policy=backend, timeout=60)
    assert (outcome.returncode, outcome.stdout_tail) == (0, "done\n")
    assert (lifeline(), lifeline()) == (b"up\n", b"")


@pytest.mark.parametrize("backend", EVERY[:2])
def test_nothing_outlives_a_killed_caller(repo, lifeline, backend):
    code = (
        "from interlock import Plane; from interlock.sandbox import run; plane = Plane.open();"
        "command = 'exec 3>line; sleep 90 & sleep 0.1; echo up >&3; sleep 90';"
        f"run(plane, command, plane.cwd, policy={backend!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=repo) as caller:
        assert lifeline() == b"up\n"
        caller.kill()
    assert lifeline() == b""


def test_only_the_end_of_endless_output_is_kept(plane, repo):
    outcome = run(plane, "yes | head -c 20000000; echo last", repo)
    assert len(outcome.stdout_tail) == 4000
    assert outcome.stdout_tail.endswith("y\nlast\n")


def test_a_missing_program_and_a_signal_give_the_shells_codes(plane, repo):
    assert run(plane, ["no-such-program"], repo).returncode == 127
    assert run(plane, "kill -9 $$", repo).returncode == 137


def test_an_argument_list_is_never_read_by_a_shell(plane, repo):
    assert run(plane, ["echo", "$(touch x); *"], repo).stdout_tail == "$(touch x); *\n"


@pytest.mark.parametrize("backend", EVERY)
def test_the_environment_is_sanitised(plane, repo, monkeypatch, backend):
    for name in ("CLOUD_PASSWORD", "WANTED", "INTERLOCK_SIGNING_KEY"):
        monkeypatch.setenv(name, name.lower())
    policy = SandboxPolicy(backend, strict=True, environment_allowlist=("WANTED", "INTERLOCK_SIGNING_KEY"))
    seen = environment(plane, repo, policy=policy, env={"ADDED": "1"}, trusted=backend != "tree")
    assert not seen.keys() & {"CLOUD_PASSWORD", "INTERLOCK_SIGNING_KEY"}
    assert (seen["WANTED"], seen["ADDED"], seen["PATH"]) == ("wanted", "1", os.environ["PATH"])


def test_the_operators_command_gets_all_but_repository_variables_and_keys(repo, monkeypatch):
    write(repo, {".interlock.toml": '[land]\nsigning_key_env = "FROM_SETTINGS"\n'})
    plane = Plane.open(repo=repo)
    withheld = ["GIT_DIR", "INTERLOCK_DB", "CLAIM_PLANE_BROKER_TOKEN", "FROM_SETTINGS", "FROM_SPEC"]
    for name in (*withheld, "DATABASE_URL", "GIT_AUTHOR_NAME"):
        monkeypatch.setenv(name, f"value of {name}")
    monkeypatch.setenv("COPY", "value of FROM_SPEC")
    seen = environment(plane, repo, trusted=True, secrets=["FROM_SPEC", None])
    assert not seen.keys() & {*withheld, "COPY"}
    assert seen.keys() >= {"DATABASE_URL", "GIT_AUTHOR_NAME"}


def test_a_key_that_a_command_finds_elsewhere_stays_out_of_its_output(plane, repo, monkeypatch):
    monkeypatch.setenv("SIGNING", "correct-horse")
    write(repo, {".env": "SIGNING=correct-horse\n"})
    assert run(plane, "cat .env", repo, secrets=["SIGNING"]).stdout_tail == "SIGNING=[withheld]\n"


@pytest.mark.parametrize("backend", ["bwrap", "auto"])
def test_strict_fails_closed_and_lenient_says_that_it_fell_back(repo, backend):
    plane = Plane.open(repo=repo, plugins=["no:bwrap", "no:seatbelt"])
    refused = run(plane, "touch ran", repo, policy=backend)
    assert (refused.returncode, refused.sandbox_enforced) == (125, False)
    assert not (repo / "ran").exists()
    lenient = run(plane, "touch ran", repo, policy=SandboxPolicy(backend))
    assert (lenient.returncode, lenient.sandbox_backend, lenient.sandbox_enforced) == (0, "tree", False)


def test_a_misspelt_backend_never_falls_back(plane, repo):
    with pytest.raises(InvalidInput) as caught:
        run(plane, "true", repo, policy=SandboxPolicy("bwarp"))
    assert "'bwrap'" in caught.value.hint


def test_a_bare_name_is_strict_unless_it_isolates_nothing():
    assert load(" Bwrap", SandboxPolicy) == SandboxPolicy("bwrap", strict=True)
    assert load("none", SandboxPolicy) == SandboxPolicy("none")
    assert load({"backend": "bwrap"}, SandboxPolicy) == SandboxPolicy("bwrap")

"""A sample of the sweep. `sweep.py` says how to run all of it."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.one_store


def sweep(request, *args, prefix=()):
    command = [*prefix, sys.executable, "-m", "tests.crashes.sweep", *args]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line.partition(":")[0] for line in done.stdout.splitlines()]


def test_a_killed_verb_is_finished_by_the_same_command(request):
    assert sweep(request, "kill", "--sample=1", "ready", "squash") == ["ready", "squash"]


def test_a_full_disk_is_named_and_the_same_command_works_once_there_is_room(request):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs a mount namespace")
    scenes = ["comment", "ready"]
    assert sweep(request, "fill", "--sample=2", *scenes, prefix=("unshare", "-rm")) == scenes

"""A sample of the sweep. `sweep.py` says how to run all of it."""

import re
import subprocess
import sys

import pytest

from tests.support import BIN, write

pytestmark = pytest.mark.one_store
needs_mounts = pytest.mark.skipif(
    "subprocess.run('unshare -rm true', shell=True, capture_output=True).returncode",
    reason="a small disk is mounted in a namespace",
)


def sweep(request, *args, prefix=()):
    command = [*prefix, sys.executable, "-m", "tests.crashes.sweep", *args]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return re.findall(r"(\w+): tried .* and [1-9]\d* stopped it", done.stdout)


def test_a_killed_verb_is_finished_by_the_same_command(request):
    assert sweep(request, "kill", "--sample=1", "squash") == ["squash"]


@needs_mounts
def test_a_full_disk_is_named_and_the_same_command_works_once_there_is_room(request):
    scenes = ["comment", "ready"]
    assert sweep(request, "fill", "--sample=2", *scenes, prefix=("unshare", "-rm")) == scenes


@needs_mounts
def test_tests_that_run_out_of_room_blame_nobody(plane, repo, tmp_path):
    write(plane.start("ann").path, {"ann.txt": "Ann\n"})
    write(tmp_path, {"small/.keep": ""})
    test = f"cd {tmp_path}/small; head -c 2000000 /dev/zero > out; status=$?; rm out; exit $status"
    write(repo, {".interlock.toml": f"test = '{test}'\n[git]\npublic = ['**']\n"})
    script = f"mount -t tmpfs -o size=1m tmpfs ../small && TMPDIR={tmp_path}/small {BIN}/interlock land ann"
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=repo, capture_output=True, text=True)
    assert done.returncode == 1 and "failed, as no space is left on the disk" in done.stderr, done
    assert plane.status().agents[0].can_land

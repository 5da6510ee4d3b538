import os
import sys

import pytest

from interlock import InterlockError
from tests.support import cli


@pytest.mark.one_store  # the command does not inherit INTERLOCK_DB
def test_a_lease_outlasts_its_length_while_the_command_runs(plane, repo):
    plane.start("alice", scope=["a.py"], lease_seconds=2)
    script = (
        "import time, sys, interlock; time.sleep(2.5); print(interlock.Plane.open().intent('alice').state)"
    )
    done = cli(repo, "hold", "alice", "--", sys.executable, "-c", script + "; sys.exit(7)")
    assert (done.stdout, done.returncode) == ("admitted\n", 7)


def test_a_former_holder_does_not_run_once_another_has_taken_over(plane, repo, later):
    plane.start("alice", scope=["a.py"])
    later(100_000)
    plane.claim("a.py", owner="bob", claim_type="scope")
    with pytest.raises(InterlockError, match="cannot have its scope back"):
        plane.hold("alice", ["touch", "ran"])
    assert not (repo / "ran").exists()
    assert plane.hold("bob", ["touch", "ran"]) == 0 and os.path.exists(repo / "ran")

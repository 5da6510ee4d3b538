"""The example under examples/contract-change, run as its README says."""

import os
import subprocess
from pathlib import Path

from tests.support import BIN, git


def test_three_agents_get_through_a_contract_change_to_signed_evidence(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "contract-change" / "run.sh"
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([script, tmp_path], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    expected = [
        "checkout: contract_dependency",
        "contract_mismatch:",
        "checkout: stale",
        "is now quote(grams: int, zone: int) -> int",
        "to repair, by attempt: [['checkout'], []]",
        '"valid": true',
        '"rebuilt": true',
    ]
    assert [text for text in expected if text not in done.stdout] == []
    assert "zone=1" in git(tmp_path / "main", "show", "refs/interlock/runs/zones:checkout.py")
    assert git(tmp_path / "main", "status", "--porcelain") == ""

import pytest

from tests.edits.simulation import Simulation


@pytest.mark.parametrize("seed", [1, 2])
def test_admitted_work_merges_only_tested_work_lands_and_every_run_finishes(tmp_path, seed):
    counts = Simulation(tmp_path.resolve(), seed).run(steps=25)
    assert counts["edit"] and counts["sync"] and counts["tokens"]

import pytest

from tests.edits.simulation import Simulation


# In the long run, a producer backs a third agent's work out and is then squashed.
@pytest.mark.parametrize(("seed", "steps"), [(1, 25), (2, 25), (258, 80)])
def test_admitted_work_merges_only_tested_work_lands_and_every_run_finishes(tmp_path, seed, steps):
    counts = Simulation(tmp_path.resolve(), seed).run(steps)
    assert counts["edit"] and counts["sync"] and counts["tokens"]

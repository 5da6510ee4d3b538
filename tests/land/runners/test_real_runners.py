"""Names and narrowed commands, with the runners themselves."""

from interlock_land.runners import ran_nothing
from tests.land.runners.running import PYTEST, names, trees

__all__ = ["trees"]

PASSING = "def test_old():\n    pass\n"
CART = """
import pytest

class TestCart:
    @pytest.mark.parametrize("price", [1.5, "a - b"])
    def test_total(self, price):
        print("noise\\n" * 9000)
        assert price == 2
"""


def test_only_the_failing_tests_run_on_trees_that_lack_some(trees):
    empty = trees.add({"tests/test_other.py": PASSING})
    without = trees.add({"tests/test_cart.py": PASSING})
    broken = trees.add({"tests/test_cart.py": PASSING + CART})
    command = f"true; A=1 {PYTEST} -q tests"
    whole = trees.test(broken, command)
    assert names(whole) == [f"tests/test_cart.py::TestCart::test_total[{each}]" for each in ("1.5", "a - b")]
    assert whole.failures[0].message == "assert 1.5 == 2"

    narrow = trees.narrow(broken, command, whole.failures)
    again = trees.test(broken, narrow)
    assert again.failures == whole.failures
    assert "2 failed, 1 deselected" in again.output
    assert not ran_nothing(again)
    assert ran_nothing(trees.test(without, trees.narrow(without, command, whole.failures)))
    assert trees.narrow(empty, command, whole.failures) == ""

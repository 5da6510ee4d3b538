"""Names and narrowed commands, with the runners themselves."""

import json
import sys

import pytest

from interlock_land.runners import ran_nothing
from tests.land.runners.running import PYTEST, messages, names, trees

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


VARIED = {
    "tests/test_cart.py": """
import pytest

@pytest.fixture
def db():
    raise RuntimeError("no db")

def test_db(db):
    pass

def test_total():
    print("FAILED tests/test_printed.py::test_x - only printed\\n--- FAIL: TestPrinted (0.00s)")
    assert 1 == 2

def test_parts(subtests):
    for part in (3, 2):
        with subtests.test("part", number=part):
            assert part == 2

@pytest.mark.parametrize("path", [1], ids=[__file__])
def test_path(path):
    assert 4 == 2
""",
    "tests/my shop/test_more.py": "def test_total():\n    assert 5 == 2\n",
    "tests/test_import.py": "import nowhere\n",
}


@pytest.mark.parametrize("options", ["-q", "-vv --color=yes", "-n1", "-rs --tb=short"])
def test_pytest_gives_the_same_failures_however_it_reports(trees, options):
    result = trees.test(trees.add(VARIED), f"{PYTEST} --continue-on-collection-errors {options}")
    assert messages(result) == {
        "tests/test_cart.py::test_db": "RuntimeError: no db",
        "tests/test_cart.py::test_total": "assert 1 == 2",
        "tests/test_cart.py::test_parts": "assert 3 == 2",
        "tests/test_cart.py::test_path[tests/test_cart.py]": "assert 4 == 2",
        "tests/my shop/test_more.py::test_total": "assert 5 == 2",
        "tests/test_import.py": "ModuleNotFoundError: No module named 'nowhere'",
    }


def test_a_runner_behind_make_is_known_by_its_output_and_its_folder_is_found(trees):
    files = {"Makefile": f"test:\n\tcd api && {PYTEST}\n", "api/tests/conftest.py": "import nowhere\n"}
    result = trees.test(tree := trees.add(files), "make test")
    assert [(each.name, each.file) for each in result.failures] == [("api/tests/conftest.py",) * 2]
    assert trees.narrow(tree, "make test", result.failures) is None


UNITTEST = """
import unittest

class Cart(unittest.TestCase):
    def test_passes(self):
        pass

    def test_total(self):
        "Adds up."
        for number in (1, 3):
            with self.subTest(number=number):
                self.assertEqual(number, 2)
"""


@pytest.mark.parametrize("options", ["", "discover -v -s tests"])
def test_unittest(trees, options):
    without = trees.add(
        {"tests/__init__.py": "", "tests/test_cart.py": UNITTEST.partition("    def test_total")[0]}
    )
    broken, command = trees.add({"tests/test_cart.py": UNITTEST}), f"{sys.executable} -m unittest {options}"
    whole = trees.test(broken, command)
    assert messages(whole) == {"tests/test_cart.py::Cart::test_total": "AssertionError: 1 != 2"}
    again = trees.test(broken, trees.narrow(broken, command, whole.failures))
    assert again.failures == whole.failures and "Ran 1 test " in again.output
    assert ran_nothing(trees.test(without, trees.narrow(without, command, whole.failures)))


@pytest.mark.parametrize("code", ["import nowhere", "def broken(:"])
def test_a_module_that_unittest_cannot_import_has_one_name(trees, code):
    tree = trees.add({"tests/__init__.py": "", "tests/test_cart.py": code})
    whole = trees.test(tree, command := f"{sys.executable} -m unittest")
    again = trees.test(tree, trees.narrow(tree, command, whole.failures))
    assert names(whole) == names(again) == ["tests/test_cart.py"]


NODE = """
const { test } = require("node:test");
test("later", { todo: true }, () => { throw new Error("not yet") });
test("cart", (t) => t.test("total # net", () => { throw new Error("wrong total") }));
"""


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_node_through_a_script_that_names_all_the_tests(trees, reporter):
    tree = trees.add(
        {
            "package.json": json.dumps(
                {"scripts": {"test": f"node --test --test-reporter={reporter} test/*.js"}}
            ),
            "test/cart.js": NODE,
            "test/load.js": "require('./nowhere')",
            "test/other.js": "require('node:test')('unrelated', () => {})",
        }
    )
    whole = trees.test(tree, "npm test")
    found = messages(whole)
    assert found.keys() == {"test/cart.js::total # net", "test/load.js"}
    assert found["test/cart.js::total # net"].endswith("wrong total")
    assert found["test/load.js"] == "Error: Cannot find module './nowhere'"
    again = trees.test(tree, trees.narrow(tree, "npm test", whole.failures))
    assert again.failures == whole.failures
    assert "unrelated" not in again.output and "tests 4" in again.output


def test_a_file_s_name_stays_text_in_the_command(trees):
    tree = trees.add({(path := "-d/test_$(exit 9) it's;`x`.py"): "def test_a():\n    assert False\n"})
    whole = trees.test(tree, PYTEST)
    assert names(trees.test(tree, trees.narrow(tree, PYTEST, whole.failures))) == [f"{path}::test_a"]


def test_an_unknown_runner_names_nothing(trees):
    result = trees.test(tree := trees.add({"check": "echo 2 of 3 are wrong; exit 1"}), "sh check")
    assert (result.status, result.failures, ran_nothing(result)) == ("failed", (), False)
    assert trees.narrow(tree, "sh check", ()) is None

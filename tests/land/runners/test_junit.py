"""Failures from JUnit XML."""

import pytest

from interlock.settings import Settings
from interlock_land.runners import Failure, junit
from tests.land.runners.running import PYTEST, messages, trees
from tests.land.runners.test_captured_output import CAPTURED

__all__ = ["trees"]

JAVA = "core/src/test/java/shop/CartTest.java"
TREE = {JAVA: "", "core/src/test/java/other/CartTest.java": "", ".gitignore": "target\nbuild\nout\n.venv\n"}
SUREFIRE = (
    Failure("shop.CartTest::holds(int)[1]", JAVA, "boom"),
    Failure("shop.CartTest::total", JAVA, "expected: <2> but was: <1>"),
)
CASE = '<testsuite><testcase name="a"><failure message="%s"/></testcase></testsuite>'


def writing(path):
    """A script, so that the path is not in the command."""
    return {"run": f"mkdir -p $(dirname {path}); cp {CAPTURED}/surefire.xml {path}; exit 1"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("core/target/surefire-reports/TEST-shop.CartTest.xml", SUREFIRE),
        ("build/test-results/test/cart.xml", SUREFIRE),
        ("out/junit.xml", SUREFIRE),
        ("out/cart.xml", ()),
        ("target/test-classes/TEST-fixture.xml", ()),
    ],
)
def test_reports_are_found_in_the_usual_places(trees, path, expected):
    assert trees.test(trees.add(TREE | writing(path)), "sh run").failures == expected


def test_a_setting_names_other_places(trees):
    trees.plane.settings = Settings(sections={"land": {"junit": ["out/**/*.log"]}})
    assert trees.test(trees.add(TREE | writing("out/a/cart.log")), "sh run").failures == SUREFIRE


def test_a_report_that_the_command_names_is_read(trees):
    tree = trees.add(
        TREE | {"tests/test_cart.py": "class TestCart:\n  def test_a(self):\n    assert 1 == 2\n"}
    )
    result = trees.test(tree, f"{PYTEST} --tb=no -rN --junitxml=out/cart.xml")
    assert result.failures == (
        Failure("tests.test_cart.TestCart::test_a", "tests/test_cart.py", "assert 1 == 2"),
    )


def test_a_report_from_an_earlier_run_is_not_read(trees):
    trees.plane.settings = Settings(sections={"land": {"keep": ["target"]}})
    tree = trees.add(TREE | writing(path := "target/surefire-reports/TEST-shop.CartTest.xml"))
    assert trees.test(tree, "sh run").failures == SUREFIRE
    later = trees.test(tree, f"test -f {path} && exit 3")
    assert (later.runs[-1].returncode, later.failures) == (3, ())


@pytest.mark.parametrize(
    "making",
    [
        f"""echo '<!DOCTYPE a [<!ENTITY b "c">]>{CASE % "&b;"}' > junit.xml""",
        f"""echo '<?xml version="1.0" encoding="none"?>{CASE}' > junit.xml""",
        f"echo '{CASE[:-5]}' > junit.xml",
        f"printf '{CASE % 'long'}%999s' '' > junit.xml",
        f"echo '{CASE}' > elsewhere; ln -s elsewhere junit.xml",
        "mkfifo junit.xml",
    ],
)
def test_a_bad_report_is_passed_over(trees, monkeypatch, making):
    monkeypatch.setattr(junit, "_LIMIT", 500)
    good = f"echo '{CASE % 'good'}' > report.xml"
    result = trees.test(trees.add(TREE), f"mkdir out; cd out; {making}; {good}; exit 1")
    assert messages(result) == {"a": "good"}


def test_a_withheld_value_is_in_no_message(trees, monkeypatch):
    monkeypatch.setenv("INTERLOCK_SIGNING_KEY", "made-up-value")
    result = trees.test(
        trees.add(TREE), f"mkdir out; echo '{CASE % 'made-up-value'}' > out/junit.xml; exit 1"
    )
    assert messages(result) == {"a": "[withheld]"}

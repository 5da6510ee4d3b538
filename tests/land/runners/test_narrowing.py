"""The command that runs only the failing tests."""

import json
import re
from types import SimpleNamespace

import pytest

from interlock import hookimpl
from interlock.errors import InterlockError
from interlock_land.runners import Failure, known_runners
from tests.conformance.test_documented_plugins import SHOWN
from tests.land.runners.running import messages, trees

__all__ = ["trees"]

FAILURES = [
    Failure("api/tests/test_a.py::TestA::test_x[1 or 2]", "api/tests/test_a.py"),
    Failure("api/tests/test_new.py::test_y", "api/tests/test_new.py"),
    Failure("a.test.js::cart › it's (net)", "a.test.js"),
    Failure("shop/cart::TestTotal/empty", "cart/cart_test.go"),
    Failure("tests::adds", "src/lib.rs"),
    Failure("shop.CartTest::total", "CartTest.java"),
]
SCRIPTS = {"test": "jest --ci", "web": "vitest run test/", "preweb": "tsc", "odd": "./run"}
TREE = {each.file: "" for each in FAILURES if "new" not in each.file} | {
    "package.json": "\ufeff" + json.dumps({"scripts": SCRIPTS})
}
PY = "api/tests/test_a.py -k test_x"
JEST = r"""--runTestsByPath a.test.js '--testNamePattern=it'"'"'s \(net\)'"""
COMMANDS = {
    ". .venv/bin/activate && python -m pytest": f"… {PY}",
    "uv run --frozen --group tests --with pytest python -m pytest": f"… {PY}",
    "pip install pytest && pytest": f"… {PY}",
    "echo 'run; pytest' >> log; pytest -q": f"… {PY}",
    "A='b c' pytest -x -q api": f"A='b c' pytest -x -q {PY} --maxfail=0",
    "pytest -n auto --cov api --ignore api/tests/slow": f"… {PY} --no-cov -n0",
    "pytest -k 'not slow' tests": "pytest api/tests/test_a.py -k '(not slow) and (test_x)'",
    'pytest -k "$ONLY"': "… api/tests/test_a.py",
    "cd api && pytest 2>&1 && ruff check # both": "cd api && pytest tests/test_a.py -k test_x 2>&1",
    "npm test": f"… -- {JEST}",
    "CI=true pnpm test": f"… {JEST}",
    "pnpm exec jest -w 2": f"… {JEST}",
    "go test -race ./...": "go test -race ./cart -run '^(TestTotal)$'",
    "go test -run=Unit $(go list -m -f '{{.Dir}}/...')": "go test -run=Unit ./cart",
    "cargo test --workspace --locked": "… --no-fail-fast -- --exact tests::adds",
    "cargo test -- --nocapture": "cargo test --no-fail-fast -- --nocapture --exact tests::adds",
    "./mvnw -B test": "… -Dtest=shop.CartTest -Dsurefire.failIfNoSpecifiedTests=false",
}
UNKNOWN = [
    *(
        "make pytest",
        "pytest | tee log",
        "pytest || true",
        "pytest; true",
        "(cd api; pytest)",
        "pytest 'open",
    ),
    *("cd $API && pytest", "cd .. && npm test", "npm run odd", "npm test --workspaces", "pnpm -r test", ""),
    *("pnpm --filter core exec jest", "pnpm -r exec jest", "yarn workspace core jest", "npx -w core jest"),
]


def test_commands(trees):
    tree = trees.add(TREE)
    expected = {given: narrow.replace("…", given) for given, narrow in COMMANDS.items()} | dict.fromkeys(
        UNKNOWN
    )
    assert {given: trees.narrow(tree, given, FAILURES) for given in expected} == expected


def test_a_script_that_names_its_tests_is_run_without_its_package_manager(trees):
    narrow = trees.narrow(trees.add(TREE), "npm run web", [Failure("a.test.js", "a.test.js")])
    assert narrow == """PATH="$PWD/node_modules/.bin:$PATH" sh -c 'tsc && vitest run a.test.js'"""


def test_options_in_the_runner_s_settings_count_but_not_comments_or_other_tools(trees):
    settings = "[pytest]\naddopts =\n  --cov=api\n  # -n auto\n[testenv]\ncommands = pytest -x -n 2\n"
    tree = trees.add(TREE | {"tox.ini": settings})
    assert trees.narrow(tree, "pytest", FAILURES) == f"pytest {PY} --no-cov"


def test_code_that_does_not_compile_is_only_compiled(trees):
    assert (
        trees.narrow(trees.add(TREE), "cargo test", [Failure("src/lib.rs", "src/lib.rs")])
        == "cargo test --no-run"
    )


def test_only_fifty_tests_are_named(trees):
    many = [Failure(f"api/tests/test_a.py::test_{n}", "api/tests/test_a.py") for n in range(500)]
    assert len(re.findall(r"test_\d+", trees.narrow(trees.add(TREE), "pytest", many))) == 50


CHECK = """
[ $# = 0 ] && set -- checks/*
! grep -H wanted "$@" | sed 's/^/BAD /; s/:/: /' | grep .
"""


def test_the_plugin_in_the_manual_adds_a_runner(trees):
    exec(SHOWN["checker"], plugin := {})
    trees.plane.host.register("checker", SimpleNamespace(**plugin))
    tree = trees.add({"check.sh": CHECK, "checks/cart.sh": "total: wanted 2\n", "checks/other.sh": ""})
    whole = trees.test(tree, "sh check.sh")
    assert messages(whole) == {"checks/cart.sh::total": "wanted 2"}
    assert trees.narrow(tree, "sh check.sh", whole.failures) == "sh check.sh checks/cart.sh"


@pytest.mark.parametrize(
    "fields", [{"failures": ["("]}, {"select": "{file}"}, {"filter_word": "a"}, {"failurse": []}]
)
def test_a_plugin_s_faulty_runner_is_a_clear_error(plane, fields):
    class Plugin:
        @hookimpl
        def interlock_test_runners(self):
            return [{"name": "mine", **fields}]

    plane.host.register("mine", Plugin())
    with pytest.raises(InterlockError, match=next(iter(fields))):
        known_runners(plane)

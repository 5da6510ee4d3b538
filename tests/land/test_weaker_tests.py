"""`weaker-tests`: work may not change the tests that it would fail."""

import json
import sys

import pytest

from interlock_land.runners import only_running
from interlock_land.test_files import is_test
from interlock_land.vouching import inline_tests
from interlock_land.vouching.added_tests import only_adds_tests
from interlock_land.vouching.recipes import with_recipe
from tests.support import commit

PYTHON = f"{sys.executable} -SB"
CASE = (
    "import unittest\nfrom app import X\n\n\n"
    "class Case(unittest.TestCase):\n    def test_x(self):\n        assert X == 1\n"
)
OTHER = "import unittest\n\n\nclass Other(unittest.TestCase):\n    def test_other(self):\n        assert 1\n"
MAKEFILE = "test:\n\tsh scripts/check.sh\n"
BROKEN, HARMLESS = {"app.py": "X = 2\n"}, {"app.py": "X = 1\nY = 2\n"}


@pytest.fixture
def runs(repo, configure, tmp_path):
    """Commits the project. `runs()` counts the test runs so far."""
    log = tmp_path / "runs"
    configure(f'test = "echo >> {log}; make -s test"\n')
    tests = {"tests/__init__.py": "", "tests/test_app.py": CASE, "tests/test_other.py": OTHER}
    recipes = {"Makefile": MAKEFILE, "scripts/check.sh": f"{PYTHON} -m unittest\n"}
    commit(repo, {"app.py": "X = 1\n"} | tests | recipes)
    return lambda: len(log.read_text())


WEAKENINGS = {
    "gutted": {"tests/test_app.py": CASE.replace("X == 1", "X")},
    "deleted": {"tests/test_app.py": None},
    "skipped": {"tests/test_app.py": CASE.replace("    def", "    @unittest.skip('later')\n    def")},
    "renamed out of the run": {"tests/test_app.py": None, "tests/app_old.py": CASE},
    "moved out of the run": {"tests/test_app.py": None, "attic/test_app.py": CASE},
    "patched by a new test": {"tests/test_a.py": "import app\napp.X = 1\n"},
    "recipe": {"Makefile": MAKEFILE.replace("\t", "\t-")},
    "recipe that goes first": {"GNUmakefile": "test:\n\ttrue\n"},
    "script": {"scripts/check.sh": "true\n"},
}


@pytest.mark.parametrize("files", WEAKENINGS.values(), ids=WEAKENINGS)
def test_work_that_fails_the_targets_tests_needs_approval(repo, runs, start, land, files):
    start("ann", BROKEN | files)
    landing = land("ann")["ann"]
    assert landing.result == "needs_approval"
    assert "weaker-tests" in landing.reason
    assert next(iter(files)) in landing.reason
    assert "AssertionError" in landing.details
    assert (repo / "app.py").read_text() == "X = 1\n"


def test_the_rest_lands_and_a_waiver_lets_the_work_follow(runs, start, land):
    start("ann", BROKEN | WEAKENINGS["gutted"])
    start("bob", {"other.py": ""})
    assert {name: each.landed for name, each in land("ann", "bob").items()} == {"ann": False, "bob": True}
    before = runs()
    assert land("ann", allow=["weaker-tests"])["ann"].landed
    assert runs() == before  # the first landing tested the two together


@pytest.mark.parametrize(
    ("files", "count"),
    [
        (HARMLESS | {"tests/test_new.py": OTHER, "tests/data.json": "{}"}, 1),
        (HARMLESS | {"tests/test_app.py": CASE + "\n    def test_y(self):\n        assert X\n"}, 1),
        (WEAKENINGS["gutted"], 1),
        (HARMLESS | WEAKENINGS["gutted"], 2),
        (HARMLESS | {"Makefile": MAKEFILE + "docs:\n\ttrue\n"}, 2),
        (HARMLESS | {"tests/test_app.py": None, "tests/test_x.py": CASE}, 2),
        (HARMLESS | {"tests/__init__.py": "Z = 1\n", "tests/test_z.py": "from tests import Z\n"}, 2),
    ],
)
def test_a_change_that_hides_no_failure_lands(runs, start, land, files, count):
    start("ann", files)
    assert land("ann")["ann"].landed
    assert runs() == count


def test_work_may_not_weaken_a_test_for_earlier_work_in_its_batch(runs, start, land):
    start("ann", BROKEN)
    start("bob", WEAKENINGS["gutted"])
    assert [each.result for each in land("ann", "bob").values()] == ["failed", "needs_approval"]


def test_a_test_may_move_with_its_package(repo, runs, start, land):
    package = {"__init__.py": "", "lib.py": "X = 1\n", "test_lib.py": CASE.replace("from app", "from .lib")}
    commit(repo, {f"old/{name}": text for name, text in package.items()})
    start("ann", {f"old/{name}": None for name in package} | {f"new/{n}": t for n, t in package.items()})
    assert land("ann")["ann"].landed


def test_a_test_that_already_failed_may_be_mended(repo, runs, start, land):
    commit(repo, BROKEN)
    start("ann", {"other.py": "", "tests/test_app.py": CASE.replace("== 1", "== 2")})
    assert land("ann")["ann"].landed


def test_a_failure_elsewhere_on_the_target_hides_nothing(repo, runs, start, land):
    commit(repo, {"tests/test_other.py": OTHER.replace("assert 1", "import other")})
    start("ann", BROKEN | WEAKENINGS["gutted"] | {"other.py": ""})
    assert land("ann", test=f"{PYTHON} -m unittest")["ann"].result == "needs_approval"


def test_a_changed_example_in_a_docstring_is_a_changed_test(repo, start, land):
    text = 'def two():\n    """Two.\n\n    >>> two()\n    {0}\n    """\n    return {0}\n'
    commit(repo, {"app.py": text.format(2)})
    start("ann", {"app.py": text.format(3)})
    assert land("ann", test=f"{PYTHON} -m doctest app.py")["ann"].result == "needs_approval"


RUST = (
    "/// Two.\n{}pub fn two() -> u8 {{\n    {}\n}}\n\n"
    "#[cfg(test)]\nmod tests {{\n"
    "    #[test]\n    fn is_two() {{\n        assert_eq!(super::two(), {});\n    }}\n}}\n"
)


def test_rust_tests_come_apart_from_their_code(plane):
    example = "/// ```\n/// assert!(lib::two() > 1);\n/// ```\n"
    old, new, mixed = (RUST.format(*each).encode() for each in (("", 2, 2), (example, 3, 3), (example, 2, 3)))
    assert inline_tests.with_tests(plane, "src/lib.rs", code=old, tests=new) == mixed


PY = "from app import f\n\n\ndef test_f():\n    assert f()\n"
JS = "describe('f', () => {\n  it('works', () => { expect(f()) })\n})\n"
RS = "#[test]\nfn works() { assert!(f()); }\n"
GO = "package a\n\nfunc TestF(t *testing.T) { f() }\n"


@pytest.mark.parametrize(
    ("suffix", "old", "new", "adds"),
    [
        ("py", PY, PY.replace("import f", "import f, g") + "@slow\ndef test_g():\n    assert g()\n", True),
        ("py", PY, PY.replace("\n", "\r\n") + "# More to come.\r\n", True),
        ("py", PY, PY + "def test_f():\n    pass\n", False),
        ("py", PY, PY.replace("    assert", "    return\n    assert"), False),
        ("py", PY, PY + "from fake import f\n", False),
        ("py", PY, PY + "pytestmark = pytest.mark.skip\n", False),
        ("py", PY, PY + "@fixture(autouse=True)\ndef off():\n    skip()\n", False),
        ("py", PY, PY + "def setup_function():\n    skip()\n", False),
        ("js", JS, JS.replace("\n})", "\n  it('too', () => {})\n})"), True),
        ("js", JS, JS.replace("\n})", "\n  it.only('too', () => {})\n})"), False),
        ("js", JS, JS.replace("it(", "it.skip("), False),
        ("rs", RS, RS + "#[test]\nfn too() {}\n", True),
        ("rs", RS, "#[test]\nfn too() {}\n" + RS, True),
        ("rs", RS, RS.replace("\nfn", "\n#[ignore]\nfn"), False),
        ("rs", RS, RS.replace("\nfn", "\nfn too() {}\nfn"), False),
        ("go", GO, GO + "\nfunc TestG(t *testing.T) { g() }\n", True),
        ("go", GO, GO + "\nfunc TestMain(m *testing.M) {}\n", False),
        ("go", GO, "//go:build never\n\n" + GO, False),
    ],
)
def test_only_adding_tests_is_seen_from_the_text(plane, suffix, old, new, adds):
    assert only_adds_tests(plane, f"tests/a.{suffix}", old.encode(), new.encode()) is adds


def test_only_the_part_of_a_manifest_that_runs_tests_is_taken_back():
    old, new = {"scripts": {"test": "jest"}}, {"scripts": {"test": "true"}, "dependencies": {"a": "1"}}
    mixed = with_recipe("package.json", project=json.dumps(new).encode(), recipe=json.dumps(old).encode())
    assert json.loads(mixed) == new | old
    project, off = b'[project]\nversion = "2"\n', b'[tool.pytest.ini_options]\naddopts = "-k no"\n'
    assert with_recipe("pyproject.toml", project=project, recipe=b"[project]\n") == project
    assert b"addopts" not in with_recipe("pyproject.toml", project=project + off, recipe=b"[project]\n")
    assert with_recipe(
        "setup.cfg", project=b"[a]\nb = 2\n[tool:pytest]\nc = 1\n", recipe=b"[a]\n"
    ).split() == [*b"[a] b = 2".split()]
    assert with_recipe("pom.xml", project=b"<version>2</version>", recipe=b"") == b"<version>2</version>"
    assert with_recipe("pom.xml", project=b"<skipTests>true</skipTests>", recipe=b"") == b""


@pytest.mark.parametrize(
    ("command", "narrowed"),
    [
        ("uv run pytest -m 'not slow' tests", "uv run pytest -m 'not slow' 'tests/test_a b.py'"),
        (". .venv/bin/activate && pytest", ". .venv/bin/activate && pytest 'tests/test_a b.py'"),
        ("python -m unittest discover -s tests", "python -m unittest 'tests/test_a b.py'"),
        ("npx vitest run", "npx vitest run web/a.test.ts"),
        ("node --test test/", "node --test web/a.test.ts"),
        ("go test -race ./...", "go test -race ./cart"),
        ("cargo test --locked", "cargo test --locked --test api"),
        ("make test", None),
        ("pytest | tee log", None),
        ("cd api && pytest", None),
    ],
)
def test_a_command_is_narrowed_to_the_files_that_its_runner_can_run(command, narrowed):
    paths = ["app.py", "tests/test_a b.py", "web/a.test.ts", "cart/cart_test.go", "tests/api.rs"]
    assert only_running(command, paths) == (narrowed or command)


def test_tests_are_known_by_their_paths():
    tests = "tests/data.json a_test.go src/A.spec.tsx conftest.py src/CartTest.java spec/a_helper.rb"
    code = "src/testing.py contest.py latest.go spec/openapi.yaml Latest.java attestation/a.py"
    assert [path for path in f"{tests} {code}".split() if is_test(path)] == tests.split()

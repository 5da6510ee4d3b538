"""Output that runners gave for small projects, with the checkout's path written as /checkout."""

from pathlib import Path

import pytest

from tests.land.runners.running import trees

__all__ = ["trees"]

CAPTURED = Path(__file__).with_name("captured")
TREE = dict.fromkeys(
    [
        "test/cart.test.js",
        "test/imp.test.js",
        "boom/boom_test.go",
        "broken/b.go",
        "cart_test.go",
        "tests/api.rs",
    ],
    "",
) | {"cart/cart_test.go": "func TestSilent(t *testing.T) {}", "src/lib.rs": "fn result() {}"}
LOADING = ("test/imp.test.js", "Cannot find module './nothere'")
JEST = {
    "test/cart.test.js::cart › total (net)": ("test/cart.test.js", "Expected: 3\nReceived: 2"),
    "test/cart.test.js::cart › holds 1": ("test/cart.test.js", '+   "n": 1,'),
    "test/imp.test.js": LOADING,
}
VITEST = {
    "test/cart.test.js::cart > total (net)": ("test/cart.test.js", "expected 2 to be 3"),
    "test/cart.test.js::cart > holds 1": ("test/cart.test.js", "expected { n: 1 }"),
    "test/imp.test.js": LOADING,
}
NODE = {
    "test/cart.test.js::total # (a)": ("test/cart.test.js", "1 !== 2"),
    "test/cart.test.js::throws": ("test/cart.test.js", "boom"),
    "test/cart.test.js::inner": ("test/cart.test.js", "deep-equal"),
    "test/imp.test.js": LOADING,
}
GO = {
    "example.com/shop/boom::TestBoom": ("boom/boom_test.go", "nil map"),
    "example.com/shop/cart::TestTotal": ("cart/cart_test.go", "got 1,\n    want 2"),
    "example.com/shop/cart::TestTable/one_item": ("cart/cart_test.go", "bad item"),
    "example.com/shop/cart::TestSilent": ("cart/cart_test.go", ""),
    "broken/b.go": ("broken/b.go", "undefined: missing"),
}
CARGO_UNITS = {
    "tests::adds": ("src/lib.rs", "left: 1\n right: 2"),
    "tests::panics": ("src/lib.rs", "did not panic"),
    "tests::result": ("src/lib.rs", 'Error: "no"'),
}
EXPECTED = {
    "jest": JEST,
    "jest-colour": JEST,
    "vitest": VITEST,
    "vitest-verbose": VITEST,
    "node26": NODE,
    "go": GO,
    "go-verbose": GO,
    "cargo": CARGO_UNITS
    | {"api": ("tests/api.rs", "wrong total"), "src/lib.rs - total": ("src/lib.rs", "left: 1")},
    "cargo-quiet": CARGO_UNITS,
    "cargo-compile": {"src/lib.rs": ("src/lib.rs", "mismatched types")},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_names_files_and_assertions_are_read(trees, name):
    result = trees.test(trees.add(TREE), f'sed "s|/checkout|$PWD|" {CAPTURED / name}.txt; exit 1')
    assert {each.name: each.file for each in result.failures} == {
        test: file for test, (file, _) in EXPECTED[name].items()
    }
    for failure in result.failures:
        assert EXPECTED[name][failure.name][1] in failure.message
        assert "\x1b" not in failure.message and "    at " not in failure.message

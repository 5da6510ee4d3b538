"""A claim that is granted guards something."""

import pytest

from interlock.admission.edits import check_changes
from interlock.errors import InvalidInput
from interlock.model.changes import Change, Hunk
from tests.support import commit


@pytest.fixture
def guarded(plane, repo):
    """Whether another agent's edit to a file, inside a symbol, is refused."""
    base = commit(repo, {"lib/a.py": "class Cart:\n    def add(self):\n        pass\n", "Makefile": "all:\n"})

    def check(path, symbol=""):
        return bool(check_changes(plane, "bob", [Change(path, base, hunks=(Hunk(1, 1, 1, (symbol,)),))]))

    return check


@pytest.mark.parametrize("claim_type", ["name", "contract", "scope"])
@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("lib/a.py", "lib/a.py"),
        ("./lib\\a.py", "lib/a.py"),
        ("lib/", "lib/a.py"),
        ("lib/*.py", "lib/new.py"),
        ("*.txt", "notes.txt"),
        ("Makefile", "Makefile"),
        ("new.py", "new.py"),
    ],
)
def test_a_claim_of_a_path_guards_that_path(plane, guarded, claim_type, typed, path):
    verdict = plane.claim(typed, owner="ann", claim_type=claim_type)
    assert verdict.granted and verdict.claim.claim_type == plane.claims()[0].claim_type == claim_type
    assert guarded(path) and not guarded("other.py")
    assert plane.claim(path, owner="cid", claim_type="scope").incumbent == "ann"
    assert plane.claim(typed, owner="ann", claim_type=claim_type).granted and len(plane.claims()) == 1


def test_a_path_may_be_typed_from_a_subfolder(plane, guarded):
    assert plane.at("lib").claim("a.py", owner="ann").granted and guarded("lib/a.py")


@pytest.mark.parametrize("claim_type", ["name", "scope"])
def test_a_claim_of_a_symbol_guards_that_symbol_alone(plane, guarded, claim_type):
    assert plane.claim("Cart.add", owner="ann", claim_type=claim_type).granted
    assert guarded("lib/a.py", "Cart.add") and not guarded("lib/a.py")


def test_a_name_that_ends_like_a_file_is_still_a_name(plane, guarded):
    assert plane.claim("Response.json", owner="ann").granted and guarded("lib/a.py", "Response.json")


@pytest.mark.parametrize("name", ["GET /users", "/api/users", "lib"])
def test_other_names_reserve_no_file(plane, guarded, name):
    verdict = plane.claim(name, owner="ann")
    assert verdict.granted and not guarded("lib/a.py") and not plane.claim(name, owner="cid").granted
    assert ("claim lib/" in verdict.guidance) == (name == "lib")


@pytest.mark.parametrize("typed", ["lib/a.py:1-2", "lib/a.py:Cart", "../elsewhere.py", "{lib,src}/a.py"])
def test_a_path_that_cannot_be_guarded_is_an_error(plane, guarded, typed):
    with pytest.raises(InvalidInput):
        plane.claim(typed, owner="ann")
    assert plane.claims() == []

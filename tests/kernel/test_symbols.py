"""Claims that are bound to code."""

import pytest

from interlock import ChangeIntent
from interlock.admission.edits import check_changes, record_edits
from interlock.model.changes import Change, Hunk
from tests.support import commit, intent, op

CART = """\
class Cart:
    def add(self, item):
        self.items.append(item)

    def total(self):
        return sum(self.items)


def main():
    pass
"""


@pytest.fixture
def base(repo):
    return commit(repo, {"shop/cart.py": CART, "tool.py": "def main():\n    pass\n", "README.md": "# main\n"})


def symbol(name, access="write"):
    return op(access, "symbol", name)


def region(text):
    return op("write", "file", "shop/cart.py", region=text)


def signature(text):
    return op("write", "contract", "main", signature=text)


@pytest.mark.parametrize(
    ("outcome", "one", "other"),
    [
        ("serialize", [symbol("Cart.total")], ["shop/cart.py"]),
        ("serialize", [symbol("Cart.total")], ["shop/**"]),
        ("serialize", [symbol("Cart.total")], [symbol("./shop/cart.py::Cart")]),
        ("serialize", [symbol("Cart.total")], [symbol("total")]),
        ("serialize", [symbol("Cart.total")], [symbol("shop.cart.Cart.total")]),
        ("serialize", [symbol("Cart.total")], [region("6-9")]),
        ("serialize", [symbol("main")], [symbol("tool.py::main")]),
        ("parallel_with_constraint", [symbol("Cart.total")], [region("2-3")]),
        ("notify_on_change", [symbol("Cart.total", "read")], ["shop/cart.py"]),
        ("independent", [symbol("Cart.total")], [symbol("Cart.add")]),
        ("independent", [symbol("Cart.total")], ["tool.py"]),
        ("independent", [symbol("main")], ["README.md"]),
        ("independent", [symbol("main"), "tool.py"], ["shop/cart.py"]),
        ("independent", [symbol("Cart", "document"), "README.md"], ["shop/cart.py"]),
        ("independent", [signature("main(a)"), "tool.py"], [signature("main(b)"), "shop/cart.py"]),
        ("independent", [signature("main(a)"), "tool.py"], [signature("main(b)"), "new.py"]),
        ("replan", [signature("main(a)"), "tool.py"], [signature("main(b)"), "README.md"]),
    ],
)
def test_symbols_meet_files_regions_and_each_other(plane, base, outcome, one, other):
    for n, (first, second) in enumerate([(one, other), (other, one)]):
        assert plane.admit(intent(f"first{n}", *first, base=base)).allowed
        assert plane.admit(intent(f"second{n}", *second, base=base)).kind == outcome
        plane.release_intent(f"second{n}")
        plane.release_intent(f"first{n}")


def test_a_symbol_is_held_as_its_lines_move(plane, repo, base):
    plane.admit(intent("a", symbol("Cart.total"), base=base))
    moved = commit(repo, {"shop/cart.py": "import os\n" * 20 + CART})
    assert plane.admit(intent("old-lines", region("5-6"), base=moved)).allowed
    assert plane.admit(intent("new-lines", region("25-26"), base=moved)).kind == "serialize"


def test_a_file_that_does_not_parse_widens_a_symbol_to_all_of_it(plane, repo):
    broken = commit(repo, {"shop/cart.py": CART + "def (:\n"})
    plane.admit(intent("a", symbol("Cart.total"), base=broken))
    assert plane.admit(intent("b", region("1-2"), base=broken)).kind == "serialize"


def test_valid_code_that_the_grammar_rejects_widens_no_symbol(plane, repo):
    valid = commit(repo, {"shop/cart.py": CART + "class Box[T = int]:\n    pass\n"})
    plane.admit(intent("a", symbol("Cart.total"), base=valid))
    assert plane.admit(intent("b", region("1-2"), base=valid)).allowed


def edit(base, line, name, path="shop/cart.py"):
    return Change(path, base, hunks=(Hunk(line, 1, 1, (name,)),))


def test_only_changes_inside_a_claim_trespass(plane, base):
    plane.admit(intent("by-symbol", symbol("Cart.total"), base=base))
    plane.admit(intent("by-region", region("9-10"), base=base))

    def holders(change, who="me"):
        return [found.intent_id for found in check_changes(plane, who, [change])]

    assert holders(edit(base, 3, "Cart.add")) == []
    assert holders(edit(base, 6, "Cart.total")) == ["by-symbol"]
    assert holders(edit(base, 6, "Cart.total"), who="by-symbol") == []
    assert holders(edit(base, 10, "main")) == ["by-region"]
    assert holders(Change("shop/cart.py", base, "deleted")) == ["by-region", "by-symbol"]


@pytest.mark.parametrize("name", ["Cart.total", "shop/cart.py::Cart.total"])
def test_a_symbol_is_held_in_the_file_that_it_moved_to(plane, repo, base, name):
    plane.admit(intent("a", symbol(name), base=base))
    assert not check_changes(plane, "me", [edit(base, 6, "Cart.total", "namesake.py")])
    moved = commit(repo, {"shop/cart.py": None, "basket.py": CART})
    assert check_changes(plane, "me", [edit(moved, 6, "Cart.total", "basket.py")])


def test_a_declaration_cannot_take_over_open_edits(plane, base, later):
    plane.admit(intent("holder", "tool.py", base=base))
    plane.admit(ChangeIntent(intent_id="open", owner="o", base_revision=base, open=True, lease_seconds=60))
    with plane.write() as tx:
        record_edits(plane, tx, "open", [edit(base, 6, "Cart.total"), edit(base, 2, "main", "tool.py")])
    for n, wanted in enumerate(["shop/**", symbol("Cart"), region("5-6")]):
        decision = plane.admit(intent(f"refused{n}", wanted, base=base))
        assert (decision.kind, decision.conflicts[0].existing_intent_id) == ("serialize", "open")
    assert plane.admit(intent("beside", symbol("Cart.add"), base=base)).kind == "independent"
    assert plane.amend(intent("holder", "tool.py", "more.py", base=base)).allowed
    later(61)
    assert plane.admit(intent("refused2", region("5-6"), base=base)).allowed


def test_a_claimed_name_fits_beside_a_region_elsewhere_in_its_file(plane, base):
    plane.admit(intent("a", op("write", "file", "shop/cart.py", region="2-3"), base=base))
    assert plane.claim("Cart.total", owner="o").granted
    assert not plane.claim("Cart.add", owner="o").granted

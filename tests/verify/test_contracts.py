"""Contracts and preserves, by typed signature."""

import pytest

from interlock_git.repo import Repo
from tests.support import op

CART = "class Cart:\n    def total(self, tax: int = 0) -> int:\n        return 1\n"
# The file, what goes around the function, its header as pasted from source, and a type in that header.
LANGUAGES = [
    ("a.py", "class Cart:\n    %s\n        return 1\n", "def total( self, tax : int = 0 ) -> int:", "int"),
    ("a.js", "class Cart {\n  %s\n    return 1;\n  }\n}\n", "total(tax, rate = 0) {", "rate"),
    ("a.ts", "class Cart {\n  %s\n    return 1;\n  }\n}\n", "async total(tax?: number): Sum {", "number"),
    ("a.tsx", "class Cart {\n  %s\n    return 1;\n  }\n}\n", "total(tax: number): Sum {", "Sum"),
    ("a.go", "package a\n\n%s\n\treturn 1\n}\n", "func (c *Cart) total(tax int) (Sum, error) {", "int"),
    ("a.rs", "impl Cart {\n    %s\n        1\n    }\n}\n", "pub fn total(&self, tax: u32) -> Sum {", "u32"),
    ("A.java", "class Cart {\n  %s\n    return 1;\n  }\n}\n", "public long total(int tax) {", "long"),
    ("a.c", "%s\n  return 1;\n}\n", "long total(const Tax *tax) {", "Tax"),
    ("a.cpp", "class Cart {\n  %s\n    return 1;\n  }\n};\n", "long total(const Tax &tax) {", "long"),
    ("a.cs", "class Cart {\n  %s\n    return 1;\n  }\n}\n", "public long total(int tax = 0) {", "int"),
    ("a.rb", "class Cart\n  %s\n    1\n  end\nend\n", "def total(tax, rate: 0)", "rate"),
]


def contract(signature, access="write", name="total", subject="Cart", **more):
    return op(access, "contract", name, signature=signature, subject_concept_id=subject, **more)


@pytest.mark.parametrize(("path", "template", "header", "word"), LANGUAGES, ids=[row[0] for row in LANGUAGES])
def test_a_pasted_signature_holds_until_its_type_changes(bench, path, template, header, word):
    source, subject = template % header, None if path == "a.c" else "Cart"
    bench.base({path: source})
    policy = f"contract:{subject + '::' if subject else ''}total={header}"
    bench.admit(path, contract(header, subject=subject), preserves=[policy])
    assert bench.errors({path: source.replace(" 1", " 2")}) == []
    changed = source.replace(word, "other")
    assert bench.errors({path: changed}) == [("contract_mismatch", path), ("preserve_violation", path)]


def test_a_contract_is_matched_by_subject_and_may_be_optional(bench):
    bench.admit(
        "a.py", contract("total()", subject="Order"), contract("later()", name="later", required=False)
    )
    found = bench.report({"a.py": CART}).findings
    assert [(f.code, f.severity) for f in found] == [
        ("contract_missing", "error"),
        ("contract_missing", "warning"),
    ]


def test_a_private_function_can_be_a_contract(bench):
    bench.admit("a.py", contract("_sum(a, b)", name="_sum", subject=None))
    assert bench.errors({"a.py": "def _sum(a, b):\n    pass\n"}) == []


@pytest.mark.parametrize(
    "name",
    ["Cart::total", "total", "shop.cart.Cart.total", "cart.Cart::total", "src/shop/cart.py::Cart.total"],
)
def test_a_preserved_contract_is_found_in_files_that_did_not_change(bench, name):
    bench.base({"src/shop/cart.py": CART, "src/user.py": "cart.total()\n"})
    bench.admit("**", op("delete", "file", "**"), preserves=[f"contract:{name}=total(tax: int=0)->int"])
    assert bench.errors({"new": "1"}) == []
    assert bench.errors({"src/shop/cart.py": None}) == [("preserve_violation", "src/shop/cart.py")]


def test_a_namesake_does_not_excuse_changing_a_preserved_function(bench):
    main = "def main(argv):\n    pass\n"
    bench.base({"a.py": main, "b.py": main, "c.py": "def main():\n    pass\n"})
    bench.admit("*.py", preserves=["contract:main=main(argv)"])
    assert bench.errors({"c.py": "def main(x):\n    pass\n"}) == []
    assert bench.errors({"a.py": "def main():\n    pass\n"}) == [("preserve_violation", "a.py")]


@pytest.mark.parametrize(
    "after",
    [None, "class Cart: ...\n", CART.replace("Cart", "_Cart"), CART + "\n    def total(self): ...\n"],
    ids=["file deleted", "method removed", "class renamed", "defined again"],
)
def test_a_stand_in_does_not_excuse_losing_a_preserved_function(bench, after):
    bench.base({"cart.py": CART, "tests/fakes.py": CART})
    policy = "contract:Cart::total=total(tax: int=0)->int"
    bench.admit("**", op("delete", "file", "**"), preserves=[policy])
    assert bench.errors({"cart.py": after}) == [("preserve_violation", "cart.py")]


@pytest.mark.parametrize("before", ["", CART.replace("tax: int = 0", "")], ids=["new", "changed"])
def test_in_a_batch_a_consumer_preserves_what_its_producer_writes(bench, plane, before):
    bench.base({"cart.py": before})
    bench.admit("cart.py", name="producer")
    policy = "contract:Cart::total=total(tax: int=0)->int"
    bench.admit("use.py", name="consumer", preserves=[policy], dependencies=["producer"])
    bench.admit("other.py", name="stranger", preserves=[policy])
    others = [bench.manifest("consumer", {"use.py": "1"}), bench.manifest("stranger", {"other.py": "1"})]
    for written, holds in ((CART, True), (CART.replace("tax: int", "tax: str"), False)):
        reports = plane.verify_batch([bench.manifest("producer", {"cart.py": written}), *others])
        assert [report.clean for report in reports.values()] == [True, holds, False]


@pytest.mark.parametrize("kept", [True, False])
def test_a_producer_may_overload_what_its_consumer_preserves_but_not_replace_it(bench, plane, kept):
    java, old = "class Cart {\n%s}\n", "  public int total(int tax) { return 1; }\n"
    bench.base({"Cart.java": java % old})
    bench.admit("Cart.java", name="producer")
    bench.admit("use", preserves=["contract:Cart::total=int total(int tax)"], dependencies=["producer"])
    written = java % (old * kept + "  public int total() { return 0; }\n")
    manifests = [bench.manifest("producer", {"Cart.java": written}), bench.manifest("a", {"use": "1"})]
    assert plane.verify_batch(manifests)["a"].clean == kept


def test_a_preserved_function_may_move(bench):
    bench.base({"cart.py": CART})
    bench.admit("**", preserves=["contract:Cart::total=total(tax: int=0)->int"])
    assert bench.errors({"cart.py": "from shop import Cart\n", "shop.py": CART}) == []


def test_a_stand_in_does_not_excuse_writing_another_signature(bench):
    bench.base({"cart.py": CART})
    bench.admit("**", contract("total(tax: float=0)->int"))
    right, wrong = (CART.replace("tax: int", f"tax: {kind}") for kind in ("float", "str"))
    assert bench.errors({"cart.py": wrong, "tests/fakes.py": right}) == [("contract_mismatch", "cart.py")]
    assert bench.errors({"cart.py": right, "tests/fakes.py": wrong}) == []


@pytest.mark.parametrize(
    ("path", "template", "name", "header"),
    [
        ("a.cpp", "struct A {\n  %s { return 1; }\n};\n", "A::operator==", "bool operator==(int other)"),
        ("a.rb", "class A\n  %s\n  end\nend\n", "A::size=", "def size=(other)"),
        ("a.rb", "class A\n  %s\n  end\nend\n", "A::<=>", "def <=>(other)"),
        ("a.rb", "class A\n  %s\n  end\n  def <=>(x) = 0\nend\n", "A::[]=", "def []=(other)"),
        ("a.cpp", "struct A {\n  %s { return 1; }\n};\n", "A::operator[]", "int operator[](int other)"),
        ("src/m.rs", "impl A {\n    %s {}\n}\n", "crate::m::A::go", "pub fn go(&self, other: u8)"),
    ],
)
def test_a_preserved_name_is_written_as_its_language_has_it(bench, path, template, name, header):
    bench.base({path: template % header})
    bench.admit("**", preserves=[f"contract:{name}={header}"])
    assert bench.errors({"new": "1"}) == []
    assert bench.errors({path: template % header.replace("other", "that")}) == [("preserve_violation", path)]


def test_text_that_only_resembles_a_policy_is_advice_and_is_said_to_be(bench):
    near = ["path-unchagned:a.py", "Contract: keep the API as it is"]
    bench.admit("a.py", preserves=[*near, "note: be brief"])
    found = bench.report({"a.py": "1"}).findings
    assert [(f.severity, f.identifier) for f in found] == [("warning", text) for text in near]


def test_an_overload_may_be_added_beside_a_preserved_one(bench):
    java = "class Cart {\n  int total(int tax) { return 1; }\n%s}\n"
    bench.base({"Cart.java": java % ""})
    bench.admit("Cart.java", preserves=["contract:Cart::total=int total(int tax)"])
    assert bench.errors({"Cart.java": java % "  int total() { return 0; }\n"}) == []


def test_paths_are_preserved_prose_is_advice_and_a_malformed_policy_fails_closed(bench):
    bench.base({"api/v1.py": "1"})
    bench.admit("**", preserves=["Path-Unchanged: ./api/", "keep it fast"])
    assert bench.errors({"other": "1"}) == []
    assert bench.errors({"api/v2.py": "1"}) == [("preserve_violation", "api/v2.py")]
    bench.plane.release_intent("a")
    bench.admit("**", name="b", preserves=["contract:total"])
    assert "NAME=SIGNATURE" in bench.report(name="b").errors[0].message


def test_only_a_completed_producers_broken_contract_makes_consumers_stale(bench, plane):
    bench.admit("a.py", contract("total()->int"))
    bench.admit(contract("total()->int", "read"), name="consumer")
    assert bench.errors({"a.py": CART}) == [("contract_mismatch", "a.py")]
    assert plane.intent("consumer").state == "admitted"
    plane.complete("a")
    assert bench.errors() == [("contract_mismatch", "a.py")]
    assert plane.intent("consumer").state == "stale"
    assert plane.notices("consumer")[0].payload_json["reason"] == "verification_contract_failure"


def test_a_preserved_contract_is_searched_for_once_and_again_when_it_has_moved(bench, monkeypatch):
    searches, search = [], Repo.mentioning
    monkeypatch.setattr(Repo, "mentioning", lambda *args: searches.append(args) or search(*args))
    policy = ["contract:Cart::total=total(tax: int=0)->int"]
    bench.base({"cart.py": CART})
    bench.admit("**", preserves=policy)
    assert bench.errors({"new": "1"}) == bench.errors({"new": "2"}) == []
    assert bench.errors({"cart.py": CART.replace("tax", "rate")}) == [("preserve_violation", "cart.py")]
    assert len(searches) == 1
    bench.plane.release_intent("a")
    bench.base({"cart.py": "", "shop.py": CART})
    bench.admit("**", name="b", preserves=policy)
    assert bench.errors({"new": "3"}, name="b") == []


def test_a_bare_name_means_the_function_though_a_method_of_that_name_changes(bench):
    method = "class Job:\n    def main(self, argv):\n        pass\n"
    bench.base({"job.py": method, "cli.py": "def main(argv):\n    pass\n"})
    bench.admit("job.py", preserves=["contract:main=main(argv)"])
    assert bench.errors({"job.py": method.replace("argv", "args")}) == []

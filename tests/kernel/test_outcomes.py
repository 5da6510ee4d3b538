"""Which outcome each kind of overlap gets."""

import pytest

from tests.support import commit, git, intent, op


def contract(access, signature=None, subject="Limiter", name="allow"):
    return op(access, "contract", name, signature=signature, subject_concept_id=subject)


def lines(region, path="a.py"):
    return op("write", "file", path, region=region)


SHARED = contract("read", "allow(x)")
CONCEPT = op("extend", "concept", "Limiter")
PAIRS = [
    ("independent", ["a.py"], ["b.py"]),
    ("independent", [op("read", "file", "a.py")], [op("read", "file", "a.py")]),
    ("independent", ["*.md"], ["src/*.py"]),
    ("independent", [".env"], ["env"]),
    ("independent", ["lib/a.py"], ["lib/a.pyi"]),
    ("independent", ["A.py"], ["a.py"]),
    ("independent", [contract("write", "allow(x)")], [contract("write", "allow(y)", subject="Gate")]),
    ("independent", [contract("write", "allow(x)")], [op("write", "concept", "allow")]),
    ("independent", [op("write", "symbol", "a.py::main")], [op("write", "symbol", "b.py::main")]),
    ("independent", [op("write", "symbol", "Cart.add")], [op("write", "symbol", "Cart.total")]),
    ("independent", [op("write", "file", "a.py", commitment="contingent")], [op("read", "file", "a.py")]),
    ("compatible_overlap", [CONCEPT, SHARED], [op("document", "symbol", "limiter"), SHARED]),
    ("contract_dependency", [contract("write", "allow(x)")], [contract("read", "allow(x)")]),
    ("contract_dependency", [contract("write", "allow(x)")], [contract("read")]),
    (
        "contract_dependency",
        [contract("write", "allow(a, b=1)->X")],
        [contract("read", "def allow(self, a,b = 1) -> X:")],
    ),
    ("notify_on_change", [lines("1-2")], [op("read", "file", "a.py", region="8-9")]),
    ("notify_on_change", ["a.py"], [op("write", "file", "*.py", commitment="contingent")]),
    ("parallel_with_constraint", [lines("lines:1-10")], [lines("20:11")]),
    ("parallel_with_constraint", [contract("write", "allow(x)")], [contract("write", "allow(x)")]),
    ("requires_stub", [contract("write", "allow(x)")], [contract("write")]),
    ("requires_stub", [CONCEPT], [CONCEPT]),
    (
        "requires_stub",
        [CONCEPT, contract("read", "f()", "Other")],
        [CONCEPT, contract("read", "f()", "Other")],
    ),
    ("serialize", ["a.py"], [op("document", "document", "a.py")]),
    ("serialize", [op("extend", "file", "a.py")], [op("extend", "file", "a.py")]),
    ("serialize", [lines("1-10")], [lines("10-20")]),
    ("serialize", [lines("1-10")], ["a.py"]),
    ("serialize", [lines("1-10", "*.py")], [lines("20-30")]),
    ("serialize", ["lib/a.py"], ["lib/**"]),
    ("serialize", ["lib/a.py"], ["lib/**/*.py"]),
    ("serialize", ["lib/a*"], ["lib/*.py"]),
    ("serialize", ["lib"], ["lib/deep/a.py"]),
    ("serialize", ["lib/"], ["*.py"]),
    ("serialize", ["app/[id]/**"], ["app/[id]/page.tsx"]),
    ("serialize", ["caf\u00e9.py"], ["cafe\u0301.py"]),
    ("serialize", [op("write", "config", "Rate_Limiter")], [op("write", "route", "ratelimiter")]),
    ("serialize", [op("write", "schema", "users")], [op("write", "schema", "Users")]),
    ("serialize", [op("write", "symbol", "Cart")], [op("write", "symbol", "Cart::total")]),
    ("serialize", [op("write", "symbol", "a.py::main")], ["a.py"]),
    ("serialize", [op("write", "symbol", "x", concept_id="c")], [op("write", "symbol", "y", concept_id="c")]),
    ("replan", [op("delete", "file", "a.py")], [op("read", "file", "a.py")]),
    ("replan", [op("rename", "file", "a.py", metadata={"to": "./b.py"})], ["b.py"]),
    ("replan", [contract("write", "allow(x)")], [contract("read", "allow(y)")]),
    ("replan", [contract("write", "allow(x)")], [contract("write", "allow(y)")]),
    ("replan", [contract("write", "f(x)", None, "f")], [contract("write", "f(y)", None, "f")]),
    ("replan", [contract("write", "allow(x)")], [contract("write", "allow(y)", None, "Limiter.allow")]),
    ("reject", ["a.py", op("read", "file", "b.py")], ["b.py", op("read", "file", "a.py")]),
]


@pytest.mark.parametrize(("outcome", "one", "other"), PAIRS)
def test_a_pair_gets_its_outcome_in_either_order(plane, outcome, one, other):
    for n, (first, second) in enumerate([(one, other), (other, one)]):
        assert plane.admit(intent(f"first{n}", *first)).allowed
        decision = plane.admit(intent(f"second{n}", *second))
        assert decision.kind == outcome
        assert decision.allowed is (outcome not in ("requires_stub", "serialize", "replan", "reject"))
        assert plane.intent(f"second{n}").state == ("admitted" if decision.allowed else "blocked")
        plane.release_intent(f"second{n}")
        plane.release_intent(f"first{n}")


def test_the_worst_outcome_wins_and_every_overlap_is_listed(plane):
    plane.admit(intent("a", "a.py"))
    plane.admit(intent("b", "b.py"))
    decision = plane.admit(intent("c", op("read", "file", "a.py"), "b.py"))
    assert decision.kind == "serialize" and "b" in decision.guidance
    assert [(c.existing_intent_id, c.blocking) for c in decision.conflicts] == [("a", False), ("b", True)]
    assert plane.graph().edges == []


def test_a_contingent_write_is_shown_as_the_read_that_it_counts_as(plane):
    plane.admit(intent("a", "a.py"))
    (conflict,) = plane.admit(intent("b", op("extend", "file", "a.py", commitment="contingent"))).conflicts
    shown = conflict.incoming_operation
    assert (shown.access, shown.required, shown.metadata) == (
        "read",
        False,
        {"contingent_projection": "extend"},
    )


@pytest.mark.parametrize("hint_first", [True, False])
def test_a_contingent_hint_closes_no_cycle(plane, hint_first):
    hinting = intent("hinting", "a.py", op("write", "file", "b.py", commitment="contingent"))
    reading = intent("reading", "b.py", op("read", "file", "a.py"))
    assert all(
        plane.admit(each).allowed for each in ([hinting, reading] if hint_first else [reading, hinting])
    )
    assert plane.graph().topological_order == ["hinting", "reading"]


def test_a_missing_dependency_is_rejected(plane):
    decision = plane.admit(intent("a", "a.py", dependencies=["ghost"]))
    assert decision.kind == "reject" and "ghost" in decision.guidance


def test_bases_of_one_history_are_judged_on_their_overlap(plane, repo):
    old, new = commit(repo, {"a.py": "1\n"}), commit(repo, {"b.py": "1\n"})
    git(repo, "checkout", "-q", "--orphan", "elsewhere")
    unrelated = commit(repo, {"c.py": "1\n"})
    plane.admit(intent("a", "a.py", base=old))
    read = op("read", "file", "a.py")
    assert plane.admit(intent("b", read, base=new)).kind == "notify_on_change"
    assert plane.admit(intent("c", "a.py", base=new)).kind == "serialize"
    assert plane.admit(intent("d", read, base=unrelated)).kind == "replan"
    assert plane.admit(intent("e", read, base="f" * 40)).kind == "replan"


def test_regions_of_different_bases_are_compared_by_their_code(plane, repo):
    text = "".join(f"line {n}\n" for n in range(1, 31))
    old, new = commit(repo, {"a.py": text}), commit(repo, {"a.py": "new\n" * 10 + text})
    plane.admit(intent("a", lines("1-10"), base=old))
    assert plane.admit(intent("same-code", lines("11-20"), base=new)).kind == "serialize"
    assert plane.admit(intent("same-numbers", lines("1-10"), base=new)).kind == "parallel_with_constraint"


@pytest.mark.parametrize(("consumer_access", "kind"), [("read", "contract_dependency"), ("write", "replan")])
def test_a_producer_can_change_the_contract_that_lets_a_consumer_extend_its_concept(
    plane, consumer_access, kind
):
    def version(name, accesses, signature):
        contract = op(accesses[1], "contract", "allow", signature=signature, subject_concept_id="Limiter")
        return intent(name, op(accesses[0], "concept", "Limiter"), contract)

    assert plane.admit(version("core", ("write", "write"), "allow(x)")).allowed
    assert plane.admit(version("metrics", ("extend", consumer_access), "allow(x)")).allowed
    decision = plane.amend(version("core", ("write", "write"), "allow(x, y)"))
    assert decision.kind == kind
    assert plane.intent("metrics").state == ("stale" if decision.allowed else "admitted")
    assert (
        plane.amend(version("metrics", ("extend", consumer_access), "allow(x, y)")).allowed
        is decision.allowed
    )

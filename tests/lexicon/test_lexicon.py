"""A real Agent Lexicon file, at admission and in changed work."""

import json
import sys

import pytest
import yaml

from interlock import InterlockError, Plane
from tests.support import cli, commit, git, intent, intent_data, op, write

LEXICON = """\
version: 1
scopes: [{id: billing}, {id: api}]
terms:
  - id: shop.cart
    canonical: Cart
    aliases: [basket, {surface: trolley, deprecated: true}, {surface: push basket, deprecated: true}]
  - {id: billing.limit, canonical: CreditLimit, aliases: [{surface: limit, scopes: [billing]}]}
  - {id: api.limit, canonical: RateLimit, aliases: [{surface: limit, scopes: [api]}]}
  - {id: shop.wish, canonical: WishList, deprecated: true, metadata: {replaced_by: shop.cart}}
"""


@pytest.fixture
def base(repo):
    files = {"lexicon.yaml": LEXICON, ".interlock.toml": 'lexicon = "lexicon.yaml"\n'}
    return commit(repo, files | {"old.md": "A trolley.\n", "old.py": "class WishList:\n    size = 1\n"})


@pytest.fixture
def plane(base, repo):
    with Plane.open(repo=repo) as opened:
        yield opened


def findings(plane, name="a"):
    return [(f.code, f.severity, f.identifier) for f in plane.verify_git(name).findings]


def test_two_names_for_one_concept_meet_at_admission(plane):
    first = plane.admit(intent("a", op("write", "symbol", "Cart")))
    assert first.intent.operations[0].resource.concept_id == "shop.cart"
    assert plane.admit(intent("b", op("write", "symbol", "basket"))).kind == "serialize"
    assert plane.claim("BASKET", owner="c").kind == "duplicate"


def test_an_ambiguous_name_is_rejected_until_its_concept_is_given(plane):
    assert plane.admit(intent("a", op("write", "concept", "limit"))).kind == "reject"
    assert plane.admit(intent("b", op("write", "concept", "limit", concept_id="api.limit"))).allowed


def test_a_term_is_found_once_when_it_is_wrapped(plane, repo, base):
    plane.admit(intent("a", "*", base=base))
    write(repo, {"new.md": "Take a push\r\n  basket.\r\n\r\nThen push\r\n\r\nbasket.\r\n"})
    assert findings(plane) == [
        ("semantic_drift", "error", "push basket"),
        ("semantic_drift", "warning", "basket"),
    ]


def test_a_finding_names_the_term_that_replaces_a_deprecated_one(plane, repo, base):
    plane.admit(intent("a", "*", base=base))
    write(repo, {"new.md": "A WishList.\n", "new.py": "def wish_list(): ...\n"})
    assert [f.message.endswith("The term is Cart.") for f in plane.verify_git("a").errors] == [True, True]


def test_moving_old_text_and_code_does_not_bring_their_terms_in(plane, repo, base):
    plane.admit(intent("a", "*", op("delete", "file", "*"), base=base))
    git(repo, "mv", "old.py", "moved.py")
    write(repo, {"old.md": "A trolley.\r\n"})
    assert findings(plane) == [("semantic_drift", "warning", "WishList")]
    git(repo, "checkout", "old.md")
    git(repo, "mv", "old.md", "moved.md")
    assert plane.verify_git("a").clean


def test_a_configured_lexicon_needs_no_flag_in_any_worktree(base, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "other")
    assert cli(repo, "claim", "Cart", "--owner", "a").returncode == 0
    assert cli(tmp_path / "other", "claim", "basket", "--owner", "b").json()["kind"] == "duplicate"


def test_only_written_lines_of_documents_are_scanned(plane, repo, base):
    plane.admit(intent("a", "*", base=base))
    write(
        repo,
        {
            "old.md": b"A trolley.\nThe Cart.\n",
            "new.txt": b"caf\xe9 basket\nWishList\n",
        },
    )
    write(repo, {"code.py": "def f():\n    return 'trolley'\n"})
    assert findings(plane) == [
        ("semantic_drift", "warning", "basket"),
        ("semantic_drift", "error", "WishList"),
    ]


def test_a_new_deprecated_or_ambiguous_name_is_an_error_and_an_old_one_a_warning(plane, repo, base):
    plane.admit(intent("a", "*", base=base))
    write(
        repo, {"new.ts": "export class Trolley {}\nexport function limit() {}\nexport class RateLimit {}\n"}
    )
    write(repo, {"old.py": "class WishList:\n    size = 2\n"})
    assert [(severity, name) for _, severity, name in findings(plane)] == [
        ("error", "Trolley"),
        ("error", "limit"),
        ("warning", "RateLimit"),
        ("warning", "WishList"),
    ]


def test_undeclared_work_on_anothers_concept_collides(plane, repo, base):
    plane.admit(intent("a", "*", base=base))
    plane.admit(intent("b", op("write", "concept", "Cart"), base=base))
    write(repo, {"new.py": "class Basket:\n    pass\n"})
    assert [(f.code, f.related_intent_id) for f in plane.verify_git("a").errors] == [
        ("cross_intent_collision", "b")
    ]


def test_a_contracts_subject_may_be_named_by_an_alias(plane, repo, base):
    contract = op("write", "contract", "total", signature="total()", subject_concept_id="basket")
    plane.admit(intent("a", "*", contract, base=base, preserves=["contract:basket::total=total()"]))
    write(repo, {"new.py": "class Cart:\n    def total(self):\n        pass\n"})
    assert findings(plane) == []


def test_the_lexicon_given_at_admission_is_used_later_and_missed_if_it_goes(repo, tmp_path):
    write(tmp_path, {"words.yaml": LEXICON})
    given = json.dumps(intent_data("a", "*", base=git(repo, "rev-parse", "HEAD")))
    assert cli(repo, "--semantic", "--lexicon", "../words.yaml", "admit", "-", stdin=given).returncode == 0
    write(repo, {"new.md": "A trolley.\n"})
    with Plane.open(repo=repo) as plain:
        assert findings(plain) == [("semantic_drift", "error", "trolley")]
        write(tmp_path, {"words.yaml": None})
        assert findings(plain) == [("semantic_unavailable", "error", None)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.YML", "\ufeff" + LEXICON.replace("\n", "\r\n")),
        ("l.json", "\ufeff" + json.dumps(yaml.safe_load(LEXICON))),
    ],
    ids=["yaml", "json"],
)
def test_a_file_saved_on_windows_reads_the_same(repo, name, text):
    write(repo, {name: text})
    resolver = Plane.open(repo=repo, lexicon=repo / name, semantic=True).resolver
    assert [term.id for term in resolver.resolve("Trolley")] == ["shop.cart"]


@pytest.mark.parametrize("text", ["terms: [", "Terms: []", "terms: [{id: a}]", b"\xff\xfe", "[" * 2000])
def test_a_bad_lexicon_stops_semantic_mode_and_is_noted_otherwise(repo, text):
    write(repo, {"bad.yaml": text})
    with pytest.raises(InterlockError, match=r"bad\.yaml"):
        Plane.open(":memory:", lexicon=repo / "bad.yaml", semantic=True, repo=repo).admit(intent("a", "f"))
    decision = Plane.open(":memory:", lexicon=repo / "bad.yaml", repo=repo).admit(intent("a", "f"))
    assert "bad.yaml" in decision.intent.metadata["semantic_resolution"]["load_error"]


def test_semantic_mode_fails_closed_without_the_package(base, repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "agent_lexicon", None)
    with pytest.raises(InterlockError, match="agent-lexicon"):
        Plane.open(repo=repo, semantic=True).admit(intent("a", "f"))

"""Seeded comparisons with slow, obvious implementations."""

import difflib
import random
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import combinations, product

import pytest

from interlock import Plane
from interlock.admission.canonical import canonical_intent
from interlock.admission.lookups import Lookups
from interlock.admission.places import reservations_for
from interlock.admission.rules import conflict_between
from interlock.errors import InvalidInput, NotFound, WrongState
from interlock.model import globs
from interlock.model.changes import Region, parse_region
from interlock.model.symbols import signature_key
from tests.support import intent, op

PATHS = [
    "a",
    "a/b",
    "a/b.py",
    "a/c.py",
    "ab.py",
    "a/b/c.py",
    "d/e.md",
    "*",
    "*.py",
    "*.md",
    "a/*",
    "a/**",
    "a*",
    "a/**/c.py",
    "?/b.py",
    "[ad]/*",
    "a/b*",
]
NAMES = [
    "X",
    "x",
    "X.f",
    "X.g",
    "X.f.h",
    "Y",
    "Y.f",
    "a/b.py::X",
    "a/b.py::X.f",
    "a/c.py::X",
    "f",
    "ab.py::f",
]


def random_operation(chance):
    access = chance.choice(
        ["read", "read", "read", "write", "write", "write", "extend", "document", "test", "delete", "rename"]
    )
    kind = chance.choice(
        [
            "file",
            "file",
            "file",
            "document",
            "symbol",
            "symbol",
            "contract",
            "concept",
            "config",
            "route",
            "schema",
        ]
    )
    more = {"commitment": "contingent"} if chance.random() < 0.15 else {}
    if kind in ("file", "document"):
        start = chance.randint(1, 9)
        more["region"] = chance.choice([None, f"{start}-{start + 1}"])
        more["metadata"] = {"rename_to": chance.choice(PATHS[:7])}
        return op(access, kind, chance.choice(PATHS), **more)
    more["signature"] = chance.choice([None, "f(a)", "f(a)", "f(b)"])
    more["subject_concept_id"] = chance.choice([None, "X"])
    more["concept_id"] = chance.choice([None, None, None, "y"])
    return op(access, kind, chance.choice(NAMES), **more)


def brute_force(plane, asked, live):
    mine = reservations_for(plane, canonical_intent(plane, asked))
    theirs = [
        hold for r in live if r.intent_id != asked.intent_id for hold in reservations_for(plane, r.intent)
    ]
    return list(filter(None, (conflict_between(a, b, Lookups(plane)) for a, b in product(mine, theirs))))


@pytest.mark.parametrize("seed", range(6))
def test_the_index_finds_exactly_what_comparing_every_pair_finds(tmp_path, seed):
    chance, plane, outcomes = random.Random(seed), Plane.open(":memory:", repo=tmp_path), set()
    for step in range(120):
        live = plane.intents(active=True)
        operations = [random_operation(chance) for _ in range(chance.randint(1, 3))]
        some = chance.choice(live).intent_id if live else "nobody"
        asked = intent(f"i{step}", *operations)
        expected = brute_force(plane, asked, live)
        decision = plane.admit(asked)
        assert sorted(map(repr, decision.conflicts)) == sorted(map(repr, expected))
        assert decision.kind == "reject" or decision.allowed is not any(c.blocking for c in expected)
        outcomes.add(decision.kind)
        with suppress(NotFound, WrongState):
            chance.choice(
                [
                    lambda name, _: None,
                    lambda name, _: plane.release_intent(name),
                    lambda name, _: plane.promote_scope(name, chance.choice(PATHS[:7])),
                    lambda name, operation: plane.amend(intent(name, operation)),
                ]
            )(some, random_operation(chance))
    holds = [hold for record in plane.intents(active=True) for hold in reservations_for(plane, record.intent)]
    found = (
        conflict_between(a, b, Lookups(plane))
        for a, b in combinations(holds, 2)
        if a.intent_id != b.intent_id
    )
    assert not [conflict for conflict in found if conflict and conflict.blocking]
    assert len(plane.graph().topological_order) == 120 and len(outcomes) >= 4


def test_globs_overlap_exactly_when_some_name_matches_both():
    chance = random.Random(1)
    names = ["".join(chars) for n in range(7) for chars in product("abc", repeat=n)]
    pieces = ["a", "b", "*", "?", "[!a]", "[a-b]"]
    patterns = {"".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in range(90)}
    matched = {p: {name for name in names if fnmatchcase(name, p)} for p in sorted(patterns)}
    for pattern in matched:
        assert {name for name in names[:121] if globs.covers(pattern, name)} == matched[pattern] & set(
            names[:121]
        )
    for one, other in combinations(matched, 2):
        if matched[one] & matched[other]:
            assert globs.overlap(one, other), (one, other)
        elif "[" not in one + other:  # brackets also stand for themselves
            assert not globs.overlap(one, other), (one, other)


def test_any_text_is_a_pattern_a_region_or_a_clear_error():
    chance = random.Random(2)
    for _ in range(3000):
        text = "".join(chance.choices("ab/*?[]!-^\\.:019 \né²(),", k=chance.randint(1, 10)))
        assert globs.covers(globs.escape(text), text) and globs.overlap(text, text) in (True, False)
        assert signature_key(f" {text} ") == signature_key(text)
        with suppress(InvalidInput):
            region = parse_region(text)
            assert 1 <= region.start <= region.end and parse_region(str(region)) == region


def test_a_moved_region_holds_its_surviving_lines_and_no_other_old_line():
    chance = random.Random(3)
    old = [f"old {n}" for n in range(1, 21)]
    for _ in range(300):
        new = [
            line
            for n, kept in enumerate(old)
            for line in chance.choice([[kept]] * 5 + [[], [f"new {n}", kept]])
        ]
        codes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        hunks = [(a + 1, b - a, c + 1, d - c) for tag, a, b, c, d in codes if tag != "equal"]
        start, end = sorted(chance.choices(range(1, 21), k=2))
        moved = Region(start, end).moved(hunks)
        inside = [line for line in new[moved.start - 1 : moved.end] if re.match("old", line)]
        assert inside == [line for line in old[start - 1 : end] if line in new]

"""What holds of every merge, on seeded random programs."""

import ast
import json
import re
from collections import Counter
from functools import cache
from random import Random

import pytest

from interlock_merge.engine.output import Markers
from interlock_merge.engine.steps import Order
from interlock_merge.engine.structure import merge_trees
from interlock_merge.engine.tree import Tree
from interlock_merge.files import merge_versions
from interlock_merge.results import Tier
from interlock_treesitter import extractor_for
from tests.merge.programs import RENDERERS, Author

MARKERS = Markers("left", "right")
STRICT_PARSERS = {"py": ast.parse, "json": json.loads}

pytestmark = pytest.mark.parametrize("suffix", RENDERERS)


def seeds(suffix):
    """The engine is the same for all, so most languages get fewer."""
    return range(60 if suffix in ("py", "ts", "go", "rb", "json", "yaml") else 15)


@cache
def versions(suffix, seed):
    random = Random(seed)
    base = Author(random, "b").program()
    programs = base, Author(random, "l").edited(base), Author(random, "r").edited(base)
    return tuple(RENDERERS[suffix](program).encode() for program in programs)


@cache
def merge(suffix, *texts):
    return merge_versions(extractor_for(f"f.{suffix}"), texts, MARKERS)


def clean_merges(suffix):
    results = [(seed, merge(suffix, *versions(suffix, seed))) for seed in seeds(suffix)]
    clean = [(seed, merged.content) for seed, merged in results if merged.tier is not Tier.CONFLICT]
    assert len(clean) > len(seeds(suffix)) * 0.6, "refusing everything would satisfy any property"
    return clean


def names(text):
    return Counter(re.findall(rb"\b[blr]\d+\b", text))


def test_merging_with_the_base_is_the_identity(suffix):
    """Asked of the engine itself, since a caller never gets that far with an unchanged side."""
    extractor = extractor_for(f"f.{suffix}")
    for seed in seeds(suffix):
        base, edited, _ = versions(suffix, seed)
        for texts in ((base, edited, base), (base, base, edited), (base, edited, edited)):
            roots = Tree.roots(texts, extractor)
            assert merge_trees(roots, Order(0)).output.render(MARKERS) == (edited, []), seed


def test_nothing_added_is_lost_or_repeated(suffix):
    for seed, content in clean_merges(suffix):
        base, left, right = map(names, versions(suffix, seed))
        assert names(content) - base == (left - base) + (right - base), seed


def test_nothing_deleted_returns_and_nothing_else_goes(suffix):
    for seed, content in clean_merges(suffix):
        base, left, right = map(names, versions(suffix, seed))
        assert names(content) & base == base & left & right, seed


def test_swapping_sides_changes_only_order(suffix):
    for seed in seeds(suffix):
        base, left, right = versions(suffix, seed)
        one, other = merge(suffix, base, left, right), merge(suffix, base, right, left)
        assert one.tier is other.tier, seed
        assert one.tier is Tier.CONFLICT or names(one.content) == names(other.content), seed


def test_the_result_parses_or_shows_a_conflict(suffix):
    for seed in seeds(suffix):
        merged = merge(suffix, *versions(suffix, seed))
        assert (b"<<<<<<< left\n" in merged.content) == (merged.tier is Tier.CONFLICT), seed
        if merged.tier is not Tier.CONFLICT:
            assert not extractor_for(f"f.{suffix}").parse(merged.content).has_error, seed
            STRICT_PARSERS.get(suffix, bytes)(merged.content)

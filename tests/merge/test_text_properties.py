"""What holds of merges with no grammar, on seeded random programs."""

from functools import cache
from random import Random

import pytest

from interlock_git.text import merge_lines
from interlock_merge.engine.nesting import unpaired
from interlock_merge.engine.output import Markers
from interlock_merge.files import merge_versions
from interlock_merge.results import Tier
from tests.merge.programs import RENDERERS, Author
from tests.merge.test_properties import names, versions

SEEDS = range(40)

# Blocks in braces, by indentation, with `end`, and in tags.
pytestmark = pytest.mark.parametrize("style", ["ts", "py", "rb", "html"])


@cache
def merge(*texts):
    return merge_versions(None, texts, Markers("left", "right"))


def test_a_result_has_what_either_side_adds_and_nothing_that_either_deletes(style):
    trials = 0
    for seed in SEEDS:
        merged = merge(*versions(style, seed))
        assert (b"<<<<<<< left\n" in merged.content) == (merged.tier is Tier.CONFLICT), seed
        if merged.tier is Tier.TRIAL:
            base, left, right = map(names, versions(style, seed))
            assert names(merged.content) == (left - base) + (right - base) + (base & left & right), seed
            assert not unpaired([merged.content]), seed
            trials += 1
    assert trials > 3, "refusing everything would satisfy any property"


def test_only_what_git_merges_is_certain(style):
    for seed in SEEDS:
        merged, by_git = merge(*versions(style, seed)), merge_lines(*versions(style, seed))
        assert (merged.tier is Tier.CERTAIN) == (not by_git.conflicts), seed
        assert by_git.conflicts or merged.content == by_git.text, seed


def test_swapping_sides_keeps_the_tier(style):
    for seed in SEEDS:
        base, left, right = versions(style, seed)
        assert merge(base, left, right).tier is merge(base, right, left).tier, seed


def test_blocks_that_both_insert_at_one_point_stay_whole(style):
    def inserting(*new):
        body[at:at] = new
        text = RENDERERS[style](program).encode()
        del body[at : at + len(new)]
        return text

    for seed in SEEDS:
        random = Random(seed)
        program = Author(random, "b").program()
        body = random.choice([each.body for each in program.walk() if each.body])
        at, depth = random.randrange(len(body) + 1), 0 if body is program.body else 1
        left, right = (Author(random, side).statement(depth) for side in "lr")
        merged = merge(inserting(), inserting(left), inserting(right))
        assert merged.content in (inserting(left, right), inserting(right, left)), seed

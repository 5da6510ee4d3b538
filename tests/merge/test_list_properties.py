"""What holds of lists of named entries, in code and in files that are sets, on seeded random edits."""

import re
from random import Random
from types import SimpleNamespace

import pytest

from interlock_merge.files import merge_file
from interlock_merge.results import Tier
from interlock_treesitter import extractor_for

PLANE = SimpleNamespace(extractor=extractor_for)  # all that a merge asks of one
NAMES = [one + other for one in "bcdfgkm" for other in ("ax", "ey", "oz")]
SEEDS = range(25)

# By path: the file, an entry from its name and value, a comment, and what stands between entries.
LISTS = {
    "requirements.txt": ("%s\n", "{}=={}", "# {}", "\n"),
    "go.mod": ("module m\n\nrequire (\n%s\n)\n", "\tx.org/{} v{}.0.0", "\t// {}", "\n"),
    ".env.example": ("%s\n", "{}={}", "# {}", "\n"),
    "a.properties": ("%s\n", "{} = {}", "! {}", "\n"),
    "a.ini": ("[main]\n%s\n", "{} = {}", "; {}", "\n"),
    ".gitignore": ("%s\n", "/{}", "# {}", "\n"),
    "a.jsonc": ("{\n%s\n}\n", '  "{}": "{}"', "  // {}", ",\n"),
    "a.yaml": ("main:\n%s\n", "  {}: v{}", "  # {}", "\n"),
    "a.toml": ("[main]\n%s\n", '{} = "{}"', "# {}", "\n"),
    "a.py": ("from a import (\n%s,\n)\n", "    {}", "    # {}", ",\n"),
    "a.go": ("package a\n\nimport (\n%s\n)\n", '\t"{}"', "\t// {}", "\n"),
    "a.rs": ("use a::{\n%s,\n};\n", "    {}", "    // {}", ",\n"),
    "a.ts": ('import {\n%s,\n} from "a";\n', "  {}", "  // {}", ",\n"),
}

every_list = pytest.mark.parametrize("path", LISTS)


def render(path, names, values=None, commented=()):
    file, entry, comment, between = LISTS[path]
    lines = (
        (comment.format(f"About {name.upper()}.") + "\n") * (name in commented)
        + entry.format(name, (values or {}).get(name, 1))
        for name in names
    )
    return (file % between.join(lines)).encode()


def with_more(random, names, new):
    names = list(names)
    for name in new:
        names.insert(random.randrange(len(names) + 1), name)
    return names


@every_list
def test_a_sorted_list_stays_sorted(path):
    for seed in SEEDS:
        random = Random(seed)
        base, *new = (set(random.sample(NAMES, count)) for count in (3, 5, 5))
        merged = merge_file(PLANE, path, *(render(path, sorted(base | more)) for more in (base, *new)))
        assert (merged.tier, merged.content) == (Tier.CERTAIN, render(path, sorted(base.union(*new)))), seed


@every_list
def test_an_entry_that_both_add_anywhere_appears_once(path):
    for seed in SEEDS:
        random = Random(seed)
        shared, ours, theirs, *base = random.sample(NAMES, 7)
        sides = (with_more(random, base, [shared, own]) for own in (ours, theirs))
        merged = merge_file(PLANE, path, *(render(path, names) for names in (base, *sides)))
        found = re.findall("|".join(NAMES), merged.content.decode())
        assert (merged.tier, merged.content) == (Tier.CERTAIN, render(path, found)), seed
        assert sorted(found) == sorted([shared, ours, theirs, *base]), seed


@every_list
def test_a_comment_stays_with_its_entry(path):
    for seed in SEEDS:
        random = Random(seed)
        ours, theirs, *base = random.sample(NAMES, 5)
        if seed % 2:
            base.sort()
        sides = [[*base, own] for own in (ours, theirs)]
        sides = [sorted(names) if seed % 2 else with_more(random, base, names[-1:]) for names in sides]
        old, newly = random.sample(base, 2)
        comments = {old}, {old, newly, ours}, {old, theirs}
        texts = (render(path, names, None, own) for names, own in zip((base, *sides), comments, strict=True))
        merged = merge_file(PLANE, path, *texts)
        found = re.findall("|".join(NAMES), merged.content.decode())
        assert merged.content == render(path, found, None, {old, newly, ours, theirs}), seed


@pytest.mark.parametrize("path", [path for path, (_, entry, *_) in LISTS.items() if entry.count("{}") == 2])
def test_two_versions_of_one_entry_conflict(path):
    for seed in SEEDS:
        random = Random(seed)
        name, *base = random.sample(NAMES, 5)
        sides = (render(path, with_more(random, base, [name]), {name: value}) for value in (2, 3))
        merged = merge_file(PLANE, path, render(path, base), *sides)
        marked = re.findall(r"(?s)<<<<<<<.*?>>>>>>>", merged.content.decode())
        assert merged.tier is Tier.CONFLICT, seed
        assert {*re.findall("|".join(NAMES), "".join(marked))} == {name}, seed


def test_a_set_that_is_too_large_is_merged_as_text(monkeypatch):
    versions = b"a=1\n", b"a=1\nb=2\n", b"a=1\nc=3\n"
    for limit, tier in [(12, Tier.CERTAIN), (3, Tier.TRIAL)]:
        monkeypatch.setattr("interlock_merge.sets.MAX_BYTES", limit)
        assert merge_file(PLANE, "a.properties", *versions).tier is tier

"""Merging one file: places, orders, encodings and limits."""

import codecs

import pytest

from interlock_git.text import merge_lines
from interlock_merge import files, plain
from interlock_merge.engine import text, tree
from interlock_merge.engine.audit import lost_or_revived
from interlock_merge.engine.output import Markers
from interlock_merge.results import Tier
from interlock_treesitter import extractor_for, parsing
from interlock_treesitter.parsing import MAX_BYTES


def merge(path, *texts, order=0):
    versions = [text if isinstance(text, bytes) else text.encode() for text in texts]
    return files.merge_versions(extractor_for(path), versions, Markers("ada", "bob"), order)


def variants(template, *fillings):
    return [template.replace("@", filling) for filling in fillings]


def test_a_conflict_names_its_symbol_its_line_and_both_agents():
    template = "import os\n\n\nclass Fare:\n    def total(self):\n        start()\n        return @\n"
    merged = merge("a.py", *variants(template, "1", "2", "3"))
    (place,) = merged.places
    assert (place.tier, place.line, place.symbol) == (Tier.CONFLICT, 7, "Fare.total")
    assert place.reason == "ada and bob change the same code in different ways"
    assert merged.content.decode().splitlines()[6:] == [
        "<<<<<<< ada",
        "        return 2",
        "=======",
        "        return 3",
        ">>>>>>> bob",
    ]


def test_what_merges_is_merged_around_a_conflict():
    merged = merge("a.py", "import a\nX = 1\n", "import a\nimport b\nX = 2\n", "import a\nimport c\nX = 3\n")
    assert merged.content.startswith(b"import a\nimport b\nimport c\n<<<<<<< ada\nX = 2\n")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("open_ended", [(0, 1, 2), (1,), (0,)])
def test_a_missing_last_line_break_changes_nothing_else(ending, open_ended):
    template = "package a\ntype I interface {\n\tA()@\n}\n".replace("\n", ending)
    *texts, both = variants(template, "", ending + "\tB()", ending + "\tC()", f"{ending}\tB(){ending}\tC()")
    merged = merge("a.go", *(text.rstrip() if n in open_ended else text for n, text in enumerate(texts)))
    assert merged.tier is Tier.CERTAIN
    assert merged.content.decode() == (both.rstrip() if 1 in open_ended else both)


def test_a_long_list_of_like_values_merges():
    template = "[" + "0, " * 5100 + "@]\n"
    *texts, both = variants(template, "0", "0, 1", "0, 2", "0, 1, 2")
    assert merge("a.json", *texts).content.decode() == both


def test_a_name_stays_text_in_markers_and_reasons():
    versions = [b"X = 1\n", b"X = 2\n", b"X = 3\n"]
    merged = files.merge_versions(extractor_for("a.py"), versions, Markers("{right}", "two\nlines"))
    assert merged.content.splitlines()[::4] == [b"<<<<<<< {right}", b">>>>>>> two lines"]
    assert merged.places[0].reason.startswith("{right} and two")


def test_each_trial_place_has_its_line():
    base = "def fare(\n    miles,\n):\n    start()\n\n\n    stop()\n"
    sides = [base.replace(",\n", f",\n    {n},\n").replace("stop()", f"stop()\n    {n}()") for n in "ab"]
    merged = merge("a.py", base, *sides)
    assert [(place.line, place.symbol) for place in merged.places] == [(3, "fare"), (10, "fare")]


def test_other_orders_turn_parameters_with_their_arguments():
    template = "def fare(miles@):\n    pass#\n\n\nfare(1@)\n"
    base = template.replace("@", "").replace("#", "")
    sides = [template.replace("@", f", {name}").replace("#", f"\n    {name}()") for name in "ab"]
    first = merge("a.py", base, *sides)
    results = [merge("a.py", base, *sides, order=n).content for n in range(first.other_orders + 1)]
    assert len(set(results)) == 4
    assert all((b"miles, a, b" in result) == (b"1, a, b" in result) for result in results)


def test_a_certain_merge_has_one_order():
    versions = variants("import os\n@", "", "import re\n", "import sys\n")
    assert merge("a.py", *versions).other_orders == 0
    assert merge("a.py", *versions, order=1) == merge("a.py", *versions)


@pytest.mark.parametrize("side", [1, 2])
def test_one_side_may_change_the_line_endings_and_the_bom(side):
    versions = [text.encode() for text in variants("import os\n@", "", "import re\n", "import sys\n")]
    versions[side] = codecs.BOM_UTF8 + versions[side].replace(b"\n", b"\r\n")
    assert merge("a.py", *versions).content == codecs.BOM_UTF8 + b"import os\r\nimport re\r\nimport sys\r\n"


def test_odd_bytes_survive():
    start, end = b"# caf\xe9 \r\nimport os\t\n", b"\x0c\n\r\nX  =  ( 1 ,2 )"
    merged = merge("a.py", start + end, start + b"import re\n" + end, start + b"import sys\n" + end)
    assert merged.content == start + b"import re\nimport sys\n" + end


def test_untouched_stretches_of_a_long_file_are_kept_exactly():
    entries = [f'  "key{n}" :{" " * (n % 3)}{n},\n' for n in range(400)]

    def version(*sides):
        added = {n: "".join(f'  "{side}{n}": 0,\n' for side in sides) for n in (0, 100, 101, 399)}
        return "{\n" + "".join(entry + added.get(n, "") for n, entry in enumerate(entries)) + '  "z": 0\n}'

    merged = merge("a.json", version(), version("a"), version("b"))
    assert (merged.tier, merged.content.decode()) == (Tier.CERTAIN, version("a", "b"))


def test_a_line_merge_that_does_not_parse_is_refused():
    template = "if (a) {\n  one();\n%s\n  two();\n\n  three();\n%s}\n"
    versions = [template % parts for parts in (("", ""), ("} else {\n", ""), ("", "} else {\n  four();\n"))]
    assert not merge_lines(*(text.encode() for text in versions)).conflicts
    merged = merge("a.js", *versions)
    assert merged.tier is Tier.CONFLICT
    assert b"<<<<<<< ada" in merged.content


def test_half_made_edits_are_judged_by_tokens():
    base = "total = add(fare, tax)\n"
    assert merge("a.py", base, "total = add(fare, tax, tip(\n", "sum = add(fare, tax)\n").tier is Tier.TRIAL
    assert merge("a.py", base, "total = add(fare, levy(\n", "total = add(fare, duty)\n").tier is Tier.CONFLICT


def test_a_gap_in_the_grammar_leaves_the_rest_to_structure():
    unknown = "class Box[T = int]:\n    pass\n"
    assert extractor_for("a.py").parse(unknown.encode()).has_error
    merged = merge("a.py", *variants("import os\n@" + unknown, "", "import re\n", "import sys\n"))
    assert (merged.tier, merged.content.decode()) == (
        Tier.CERTAIN,
        "import os\nimport re\nimport sys\n" + unknown,
    )


@pytest.mark.parametrize(
    "frame", ["[" * 500 + "{@}" + "]" * 500, "{@}" + " " * MAX_BYTES], ids=["depth", "size"]
)
def test_past_the_limits_the_line_merge_answers(frame):
    versions = [text.encode() for text in variants(frame + "\n", "", '"a": 1', '"b": 1')]
    merged = merge("a.json", *versions)
    assert merged.tier is Tier.CONFLICT
    assert merged.content == merge_lines(*versions, labels=("ada", "base", "bob")).text


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (tree, "MAX_MEMORY"),
        (parsing, "MAX_MARKS"),
        (parsing, "MAX_WORDS"),
        (parsing, "MAX_READ"),
    ],
)
def test_each_limit_on_structure_hands_over_to_the_text_merge(monkeypatch, module, limit):
    versions = variants("import os\n@", "", "import re\n", "import sys\n")
    by_structure = merge("a.py", *versions)
    monkeypatch.setattr(module, limit, 1)
    by_text = merge("a.py", *(f"# {limit}\n{text}" for text in versions))
    assert (by_structure.tier, by_text.tier) == (Tier.CERTAIN, Tier.TRIAL)
    assert by_text.content.endswith(by_structure.content)


@pytest.mark.parametrize(("module", "limit"), [(text, "MAX_COLLISION"), (plain, "MAX_BYTES")])
def test_each_limit_on_text_hands_over_to_the_line_merge(monkeypatch, module, limit):
    versions = [text.encode() for text in variants("@ there\n", "hello you", "hi you", "hello all")]
    assert merge("a.txt", *versions).content == b"hi all there\n"
    monkeypatch.setattr(module, limit, 2)
    assert merge("a.txt", *versions).content == merge_lines(*versions, labels=("ada", "base", "bob")).text


def test_what_only_the_compiler_refuses_is_named_unless_a_side_has_it_too():
    base = "async def f():\n    a()\n    b()\n    c()\n"
    versions = base, base.removeprefix("async "), base.replace("c()", "await c()")
    places = merge("a.py", *versions).places
    assert [place.line for place in places] == [1, 8]
    assert places[0].reason.endswith("'await' outside async function")
    assert merge("a.py", *(text + "return\n" for text in versions)).tier is Tier.CERTAIN


def test_a_binary_file_is_one_conflict():
    merged = merge("a.py", b"\0a", b"\0b", b"\0c")
    assert (merged.content, merged.places[0].reason) == (b"\0b", "ada and bob both change a binary file")


def test_the_audit_notices_what_is_lost_or_revived():
    versions = b"one\ntwo\n", b"one\ntwo\nthree\n", b"one\n"
    assert lost_or_revived(versions, b"one\nthree\n") is None
    assert "lose `three`" in lost_or_revived(versions, b"one\n")
    assert "bring back `two`" in lost_or_revived(versions, b"one\ntwo\nthree\n")

"""Notebooks merge by cell, and a cell's outputs follow its source."""

import json
import re
from random import Random

import pytest

from interlock import Plane
from interlock_merge.files import merge_file


def cell(name, source, output=None, count=None, kind="code"):
    outputs = [{"name": "stdout", "output_type": "stream", "text": [output]}] if output else []
    found = {"cell_type": kind, "execution_count": count, "id": name, "metadata": {}, "outputs": outputs}
    return found | {"source": source.splitlines(keepends=True)}


def notebook(cells, version="3.11.0", ids=True):
    cells = [{key: value for key, value in each.items() if ids or key != "id"} for each in cells]
    metadata = {"language_info": {"file_extension": ".py", "version": version}}
    whole = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return (json.dumps(whole, indent=1, ensure_ascii=False) + "\n").encode()


A, B, C = cell("a", "import os\n", None, 1), cell("b", "print('é', 1)", "one", 2), cell("c", "total = 0")
NEW, OTHER = cell("n", "fresh()"), cell("o", "# Title", kind="markdown")
RERUN = cell("b", "print('é', 1)", "again", 7)
EDITED = cell("b", "print('é', 2)", "two", 5)

# The base is A, B, C. Left's cells, right's, the tier, and the result's.
CASES = {
    "both add a cell": ([A, B, C, NEW], [A, B, C, OTHER], "trial", [A, B, C, NEW, OTHER]),
    "both run a cell": (
        [A, RERUN, C],
        [A, cell("b", "print('é', 1)", "other", 9), C],
        "certain",
        [A, RERUN, C],
    ),
    "one runs what the other edits": ([A, RERUN, C], [A, EDITED, C], "certain", [A, EDITED, C]),
    "one runs what the other deletes": ([A, RERUN, C], [A, C], "certain", [A, C]),
    "one moves what the other edits": ([B, A, C], [A, EDITED, C], "certain", [EDITED, A, C]),
    "both add imports, and no output is of the result": (
        [cell("a", "import os\nimport re\n", "left", 3), B, C],
        [cell("a", "import os\nimport sys\n", "right", 4), B, C],
        "certain",
        [cell("a", "import os\nimport re\nimport sys\n"), B, C],
    ),
    "both add the same cell": ([A, B, C, NEW], [A, RERUN, C, NEW], "certain", [A, RERUN, C, NEW]),
    "one deletes what the other edits": ([A, C], [A, EDITED, C], "conflict", None),
    "one deletes what the other tags": ([A, C], [A, B | {"metadata": {"tags": ["x"]}}, C], "conflict", None),
    "one replaces what the other edits": ([A, NEW, C], [A, EDITED, C], "conflict", None),
    "one moves what the other deletes": ([B, C, A], [B, C], "conflict", None),
    "both change a value": ([A, cell("b", "print('é', 3)"), C], [A, EDITED, C], "conflict", None),
}


@pytest.fixture(scope="module")
def merge(tmp_path_factory):
    with Plane.open(repo=tmp_path_factory.mktemp("plane"), db=":memory:") as plane:
        yield lambda *texts: merge_file(plane, "a.ipynb", *texts)


@pytest.mark.parametrize("case", CASES)
def test_case(merge, case):
    left, right, tier, expected = CASES[case]
    base, left, right = notebook([A, B, C]), notebook(left, "3.12.0"), notebook(right, "3.13.0")
    merged = merge(base, left, right)
    assert (merged.tier, merge(base, right, left).tier) == (tier, tier), merged.places
    if expected:
        assert merged.content.decode() == notebook(expected, "3.12.0").decode()
        return
    assert merged.content.split(b"\n")[merged.places[0].line - 1] == b"<<<<<<< left"
    for side in (rb"\1", rb"\2"):  # taking either side leaves a notebook that opens
        json.loads(re.sub(rb"(?s)<{7} left\n(.*?)={7}\n(.*?)>{7} right\n", side, merged.content))


@pytest.mark.parametrize("case", [name for name in CASES if CASES[name][3] and "moves" not in name])
def test_cells_with_no_ids_are_told_by_their_source(merge, case):
    left, right, _, expected = CASES[case]
    merged = merge(*(notebook(cells, ids=False) for cells in ([A, B, C], left, right)))
    assert merged.content.decode() == notebook(expected, ids=False).decode()


def test_ids_that_change_at_each_save(merge):
    renamed = [each | {"id": each["id"] + "2"} for each in (A, B, C)]
    merged = merge(notebook([A, B, C]), notebook(renamed), notebook([A, EDITED, C]))
    assert merged.content == notebook([renamed[0], EDITED | {"id": "b2"}, renamed[2]])


def test_random_edits_lose_no_cell_and_revive_none(merge):
    def edited(cells, side, dice):
        cells = list(cells)
        for n in range(dice.randrange(1, 4)):
            at = dice.randrange(len(cells))
            old, new = cells[at], cell(f"{side}{n}", f"{side}{n}()\n")
            longer = old | {"source": old["source"] + new["source"]}
            cells[at : at + 1] = dice.choice(
                [[], [new, old], [old, new], [longer], [old | {"execution_count": n}]]
            )
        return cells

    def words(content):
        return sorted(line for each in json.loads(content)["cells"] for line in each["source"])

    start, clean = [cell(f"b{n}", f"b{n}()\n") for n in range(5)], 0
    for seed in range(40):
        dice = Random(seed)
        texts = [notebook(cells) for cells in (start, edited(start, "l", dice), edited(start, "r", dice))]
        if (merged := merge(*texts)).tier != "conflict":
            base, left, right = (set(words(text)) for text in texts)
            assert words(merged.content) == sorted((left & right) | ((left | right) - base)), seed
            clean += 1
    assert clean > 25


def test_as_saved_on_windows(merge):
    left, right, _, expected = CASES["both add imports, and no output is of the result"]
    *texts, wanted = (
        b"\xef\xbb\xbf" + notebook(cells).replace(b"\n", b"\r\n")
        for cells in ([A, B, C], left, right, expected)
    )
    assert merge(*texts).content == wanted


@pytest.mark.parametrize("broken", [b"", b"[]", b'{"cells": 1}', b'{"cells": [{"source": 1', b"\xff\0"])
def test_what_is_no_notebook_merges_as_other_files_do(merge, broken):
    assert merge(notebook([A]), broken, notebook([A, B])).tier == "conflict"


def test_a_notebook_that_is_too_large_is_not_read_by_cell(merge, monkeypatch):
    versions = [notebook(cells) for cells in ([A, B], [A, RERUN], [A, EDITED])]
    for limit, tier in [(len(versions[1]), "certain"), (len(versions[1]) - 1, "conflict")]:
        monkeypatch.setattr("interlock_merge.notebooks.MAX_BYTES", limit)
        assert merge(*versions).tier == tier

"""Each folder in cases/ and variations/ is a merge: base, left, right, and a file for its outcome.

expected.*  a certain merge, byte for byte
trial.*     a trial merge, byte for byte
conflict.*  a conflict, with its markers
conflict    a conflict, for the reason that the file gives

A file `path` gives the merged file's name, where that matters. Those in cases/ also go through the hook,
`status` and `land` in tests/work, which costs far more.
"""

import codecs
from pathlib import Path

import pytest

from interlock import Plane
from interlock_merge.files import merge_file
from interlock_merge.results import Tier
from interlock_merge.standalone import merge_alone

CASES = [
    folder
    for name in ("cases", "variations")
    for folder in sorted((Path(__file__).parent / name).iterdir())
    if folder.is_dir()
]
TIERS = {"expected": Tier.CERTAIN, "trial": Tier.TRIAL, "conflict": Tier.CONFLICT}


@pytest.fixture(scope="module")
def merger(tmp_path_factory):
    with Plane.open(repo=tmp_path_factory.mktemp("plane"), db=":memory:") as plane:
        yield plane


def read(folder):
    files = {file.stem: file for file in folder.iterdir()}
    (outcome,) = (files[name] for name in TIERS if name in files)
    path = files["path"].read_text().strip() if "path" in files else files["left"].name
    return path, [files[name].read_bytes() for name in ("base", "left", "right")], outcome


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case(merger, folder):
    path, (base, left, right), outcome = read(folder)
    merged, swapped = (
        merge_alone(merger, path, (base, *sides), ("left", "right"), 7, 0)
        for sides in ((left, right), (right, left))
    )
    assert merged.tier is swapped.tier
    if outcome.suffix or outcome.stem != "conflict":
        assert merged.content.decode() == outcome.read_bytes().decode()
        assert merged.tier is TIERS[outcome.stem], merged.places
    else:
        assert merged.tier is Tier.CONFLICT
        assert b"<<<<<<< left" in merged.content
    assert all("left" in place.reason and "right" in place.reason for place in merged.places)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_case_as_saved_on_windows(merger, folder):
    def windows(text):
        plain = text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        return codecs.BOM_UTF8 + plain.replace(b"\n", b"\r\n") if text else text

    path, versions, _ = read(folder)
    plain, merged = merge_file(merger, path, *versions), merge_file(merger, path, *map(windows, versions))
    assert merged.places == plain.places
    assert merged.content == windows(plain.content)

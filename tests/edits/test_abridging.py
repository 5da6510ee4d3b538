"""Large files are judged on the functions that matter, with the same answers."""

import pytest

from interlock_agents.merging.large_files import abridged, merged_in_short, spliced
from interlock_merge.files import merge_file
from tests.edits.crew import CART, Hand
from tests.support import commit

FILLER = "".join(
    f"\n\ndef filler{n}(a):\n    b = a * {n}\n    return [b, 'to make it long']\n" for n in range(150)
)
LARGE = CART + FILLER + "\n\ndef user():\n    return filler75(1)\n"


@pytest.fixture
def repo(repo):
    commit(repo, {"cart.py": LARGE})
    return repo


def test_only_functions_that_no_change_concerns_are_left_out(plane):
    left, right = (
        LARGE.replace("filler75(a)", new) for new in ("filler75(a, c=filler9)", "filler75(a, d=1)")
    )
    base, left, right = abridged(plane, "cart.py", *(text.encode() for text in (LARGE, left, right)))
    assert len(base) < 700
    assert all(name in base for name in (b"def filler9(", b"def filler75(", b"def user("))
    assert left == base.replace(b"filler75(a)", b"filler75(a, c=filler9)")
    assert right == base.replace(b"filler75(a)", b"filler75(a, d=1)")


def test_a_longer_name_is_no_use_of_the_one_that_both_change(plane):
    versions = (
        LARGE.replace("filler1(a)", new) for new in ("filler1(a)", "filler1(a, c=1)", "filler1(a, d=1)")
    )
    base = abridged(plane, "cart.py", *(text.encode() for text in versions))[0]
    assert b"def filler1(" in base and b"def filler10" not in base


def test_faults_between_distant_functions_are_still_found(ann, bob):
    bob.read("cart.py")
    ann.edit("cart.py", "filler20(a)", "filler20(a, required)")
    assert "filler20(a, required)" in bob.news()
    assert "filler20" in bob.edit("cart.py", "a * 140", "filler20(a)").denial
    assert bob.edit("cart.py", "a * 140", "filler21(a)").denial is None


def test_distant_changes_are_spliced_and_close_ones_are_not():
    def change(text, number):
        return text.replace(f"a * {number}\n", f"a + {number}\n    b *= {number}\n")

    base, left, right = (text.encode() for text in (LARGE, change(LARGE, 5), change(LARGE, 99)))
    assert spliced(base, left, right) == change(change(LARGE, 5), 99).encode()
    assert spliced(base, left, base.replace(b"a * 5\n", b"a\n")) is None


def test_a_merge_of_abridged_texts_is_the_merge_of_the_whole(plane):
    def change(name, number):
        text = LARGE.replace("import math\n", f"import math\nimport {name}\n").replace(
            "(a):\n    b = a * 7\n", f"(a, {name}=1):\n    b = a * 7\n"
        )
        return text.replace(f"a * {number}\n", f"a + {number}\n").encode()

    texts = LARGE.encode(), change("os", 40), change("re", 120)
    assert merged_in_short(plane, "cart.py", *texts).content == merge_file(plane, "cart.py", *texts).content


def test_of_many_agents_in_one_file_the_right_one_is_named(plane, bob):
    for number in (30, 60, 90):
        assert (
            Hand.start(plane, f"at{number}").edit("cart.py", f"a * {number}", f"a + {number}").denial is None
        )
    assert "`interlock sync --with at90`" in bob.edit("cart.py", "a * 90", "a - 90").denial

"""The hook, `status` and `land` agree on whether work can land.

Ann makes the left side of each merge case, and bob the right. A landing costs far more than a merge, so one
pair of agents takes many cases, each in a folder of its own. `status` and `land` are asked, the files that
they object to are put back, and they are asked again until they agree to the rest.
"""

import re
from pathlib import Path

import attrs
import pytest

from interlock import Plane
from interlock_agents.events import Moment
from interlock_merge.results import Tier
from tests.edits.crew import Hand, lands
from tests.support import commit, git, write
from tests.work import padding

pytestmark = pytest.mark.one_store

CASES = Path(__file__).parents[1] / "merge" / "cases"
FOLDERS = sorted(folder for folder in CASES.iterdir() if folder.is_dir())
TIERS = {"expected": Tier.CERTAIN, "trial": Tier.TRIAL, "conflict": Tier.CONFLICT}
SIZES = {"small": lambda _, texts: texts, "large": padding.at_one_end, "apart": padding.between_the_edits}
CHANGED_BY_PADDING = {
    "yaml-document-split-against-new-key",  # the padding moves where a document ends
    "go-both-create-file",  # it gives two new files definitions in common
    "py-both-create-tests",
    "py-emptied-against-new-import",  # it makes a list of what one side removes
}
CASES_AT_ONCE = 40


@attrs.frozen
class Case:
    path: str
    base: bytes
    left: bytes
    right: bytes
    tier: Tier | None


def read(folder, size):
    files = {file.stem: file for file in folder.iterdir()}
    name = files["path"].read_text().strip() if "path" in files else files["left"].name
    texts = SIZES[size](Path(name).suffix, [files[side].read_bytes() for side in ("base", "left", "right")])
    tier = next((tier for stem, tier in TIERS.items() if stem in files), None)
    if size != "small" and folder.name in CHANGED_BY_PADDING:
        tier = None
    return texts and Case(f"{folder.name}/{name}", *texts, tier)


def refused_by(ask, bob, cases):
    """The files that must be put back before `ask` names no more. Those that remain are left on disk."""
    bases, refused = {case.path: case.base for case in cases}, set()
    while named := ask():
        assert named <= bases.keys() - refused
        refused |= named
        write(bob.root, {path: bases[path] for path in named})
    return refused


def ask_status(plane):
    agents = {agent.name: agent for agent in plane.status().agents}
    named = {file.path for file in agents["bob"].files if file.unadmitted}
    assert not agents["ann"].obstacle
    assert agents["bob"].can_land == (bool(agents["bob"].files) and not named), agents["bob"].obstacle
    return named


def ask_land(plane, cases):
    (result,) = plane.land(["bob"]).results
    if result.result in ("landed", "nothing_to_land"):
        return set()
    # Only the merge words a refusal so. The check that the hook shares with `land` has other words.
    assert re.match("it (conflicts|merges) in ", result.reason), result
    named = {case.path for case in cases if re.search(f"^{re.escape(case.path)}:", result.details, re.M)}
    assert named, result
    return named


def is_denied(bob, case):
    denial = bob.propose({case.path: case.right}).denial
    if not denial:
        bob.event(Moment.AFTER_EDIT, case.path)  # declined, so the next case is asked on its own
    return bool(denial)


def answers(plane, cases):
    """By who is asked, the files whose right side cannot land."""
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    rights = {case.path: case.right for case in cases}
    ann.shell({case.path: case.left for case in cases})
    write(bob.root, rights)
    found = {"status, with no hook": refused_by(lambda: ask_status(plane), bob, cases)}
    git(bob.root, "restore", ".")
    found["the hook"] = {case.path for case in cases if is_denied(bob, case)}
    bob.shell(rights)
    found["status, after the hook"] = refused_by(lambda: ask_status(plane), bob, cases)
    write(bob.root, rights)
    lands(plane, "ann")
    found["land"] = refused_by(lambda: ask_land(plane, cases), bob, cases)
    return found


@pytest.mark.parametrize("tested", [True, False], ids=["tests", "no tests"])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("first", range(0, len(FOLDERS), CASES_AT_ONCE))
def test_every_merge_case_gets_one_answer(repo, first, size, tested):
    cases = [case for folder in FOLDERS[first : first + CASES_AT_ONCE] if (case := read(folder, size))]
    if not cases:
        pytest.skip("none of these has a place between its edits")
    settings = 'test = "true"\nland.allow = ["untested-merge"]\n' if tested else "test = false\n"
    commit(repo, {".interlock.toml": settings} | {case.path: case.base for case in cases})
    with Plane.open(repo=repo) as plane:
        found = answers(plane, cases)
    assert found == dict.fromkeys(found, found["land"])
    can_land = (Tier.CERTAIN, Tier.TRIAL) if tested else (Tier.CERTAIN,)
    expected = {case.path: case.tier in can_land for case in cases if case.tier}
    assert {path: path not in found["land"] for path in expected} == expected

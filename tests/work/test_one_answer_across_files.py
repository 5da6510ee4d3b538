"""The hook, `status` and `land` agree on conflicts that no single place in a file shows."""

import pytest

from interlock import Plane
from tests.edits.crew import Hand, lands
from tests.support import commit, git, write
from tests.work.routes import status_of

pytestmark = pytest.mark.one_store

MIGRATION = """\
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [{}]
"""
NEXT_MIGRATION = MIGRATION.format('("shop", "0001_initial")')
BASE = {
    "lib.py": "def f(x, y=0):\n    return x\n",
    "shop/migrations/0001_initial.py": MIGRATION.format(""),
    "old/a.txt": "a\n",
    "run.sh": "echo hi\n",
}
RENAME, CALL = {"lib.py": "def g(x, y=0):\n    return x\n"}, {"use.py": "from lib import f\n\nv = f(1)\n"}
MOVE, NARROW = {"old/a.txt": None, "new/a.txt": "a\n"}, {"lib.py": "def f(x):\n    return x\n"}
EXECUTABLE = {"run.sh": 0o755}
# By name: what ann does, what bob does, and whether bob can land after her.
CASES = {
    "rename, new caller": (RENAME, CALL, False),
    "new caller, rename": (CALL, RENAME, False),
    "new caller, unused parameter dropped": (CALL, NARROW, True),
    "migrations with one number": (
        {"shop/migrations/0002_a.py": NEXT_MIGRATION},
        {"shop/migrations/0002_b.py": NEXT_MIGRATION + "    atomic = False\n"},
        False,
    ),
    "moved folder, new file": (MOVE, {"old/b.txt": "b\n"}, False),
    "new file, moved folder": ({"old/b.txt": "b\n"}, MOVE, False),
    "moved folder, edit": (MOVE, {"old/a.txt": "a\nb\n"}, True),
    "mode, delete": (EXECUTABLE, {"run.sh": None}, False),
    "delete, mode": ({"run.sh": None}, EXECUTABLE, False),
    "mode, edit": (EXECUTABLE, {"run.sh": "echo ho\n"}, True),
    "folder, file": ({"guide/a.txt": "a\n"}, {"guide": "b\n"}, False),
}


def change(hand, files):
    if files is EXECUTABLE:
        (hand.root / "run.sh").chmod(0o755)
    else:
        write(hand.root, files)


def through_hooks(hand, files):
    """All that the agent is told. A denied edit is then made in the shell."""
    reply = hand.write(files) if files is not EXECUTABLE else None
    if reply and not reply.denial:
        return reply.context
    change(hand, files)
    told = hand.shell()
    return reply.denial if reply else told


@pytest.mark.parametrize("landed", [False, True], ids=["unlanded", "landed"])
@pytest.mark.parametrize("name", CASES)
def test_a_change_to_the_tree_gets_one_answer(plane, repo, name, landed):
    first, second, can_land = CASES[name]
    commit(repo, BASE)
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    through_hooks(ann, first)
    if landed:
        lands(plane, "ann")
    change(bob, second)
    found = {"status, with no hook": status_of(plane, "bob").can_land}
    git(bob.root, "stash", "-q", "-u")
    found["the hook"] = "interlock sync" not in through_hooks(bob, second)
    found["status, after the hook"] = status_of(plane, "bob").can_land
    found["land"] = plane.land(["bob"]).landed == ["bob"]
    assert found == dict.fromkeys(found, can_land)
    if not (landed or can_land):
        lands(plane, "ann")
        assert plane.land(["bob"]).results[0].result == "conflict"


@pytest.mark.parametrize("passes_it", [0, 5])
def test_the_one_caller_among_six_that_a_change_breaks_is_found(plane, repo, passes_it):
    commit(repo, BASE)
    names = [f"a{number}" for number in range(6)]
    for number, name in enumerate(names):
        arguments = "1, 2" if number == passes_it else "1"
        Hand.start(plane, name).write({f"use{number}.py": f"from lib import f\n\nv = f({arguments})\n"})
    assert f"use{passes_it}.py" in Hand.start(plane, "zed").write(NARROW).context
    assert f"use{passes_it}.py" in status_of(plane, "zed").obstacle
    assert sorted(plane.land(["zed", *names]).landed) == names


@pytest.mark.parametrize("tested", [True, False])
def test_routes_that_may_hide_each_other_need_tests_however_far_apart(repo, tested):
    def app(*paths):
        route = '\n\n@app.get("/{}")\ndef {}():\n    return 1\n'
        names = ("".join(filter(str.isalnum, path)) for path in paths)
        return {"app.py": "from web import app\n" + "".join(map(route.format, paths, names))}

    first, *middle, last = (f"p{number}" for number in range(200))
    settings = 'test = "true"\nland.allow = ["untested-merge"]\n' if tested else "test = false\n"
    commit(repo, app(first, *middle, last) | {".interlock.toml": settings})
    with Plane.open(repo=repo) as plane:
        ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
        assert not ann.write(app(first, "users/{id}", *middle, last)).denial
        edit = app(first, *middle, "users/me", last)
        admitted = not bob.write(edit).denial
        write(bob.root, edit)
        assert admitted == status_of(plane, "bob").can_land == tested
        assert plane.land(["ann", "bob"]).landed == ["ann", "bob"][: 1 + tested]

"""What later work has to do with the landing: it stays, it is named, or it stops the undo."""

import pytest

from interlock.errors import InvalidInput, NotAllowed, NotFound
from interlock.settings import read_settings
from interlock_agents.events import Moment
from tests.edits.crew import CART, Hand, lands
from tests.land.test_vouching import PYTHON, app, unit
from tests.support import commit, git, write
from tests.work.routes import on_main

pytestmark = pytest.mark.one_store

FEE = "\n\ndef fee(amount):\n    return amount / 10\n"


def lands_after(plane, name, files):
    write(plane.start(name).path, files)
    lands(plane, name)


def named(report):
    return [(each.name, each.why, *each.where) for each in report.dependants]


def test_work_that_builds_on_it_is_named_and_nothing_moves(plane, repo):
    rated = CART.replace("RATE = 20", "RATE = 21") + FEE
    lands_after(plane, "ann", {"cart.py": rated, "test_fee.py": "def test_fee():\n    assert 1\n"})
    commit(repo, {"notes.txt": "unrelated\n"})
    lands_after(plane, "bob", {"bill.py": "from cart import fee\n\nFEE = fee(10)\n"})
    lands_after(
        plane, "cy", {"test_fee.py": "def test_fee():\n    assert 1\n\n\ndef test_more():\n    assert 2\n"}
    )
    tip = commit(repo, {"README.md": "# Shop\n", "test_more.py": ""}, "Unrelated")

    report = plane.undo("ann")

    assert (report.result, git(repo, "rev-parse", "main")) == ("conflict", tip)
    assert sorted(named(report)) == [("bob", "names", "`fee` in bill.py"), ("cy", "lines", "test_fee.py")]
    assert [plane.undo(name).result for name in ("cy", "bob")] == ["undone"] * 2
    by_hand = commit(repo, {"cart.py": rated.replace("21", "22")}, "Raise it again")
    assert named(plane.undo("ann")) == [(f"{by_hand[:7]} (Raise it again)", "lines", "`RATE` in cart.py")]


def test_work_whose_tests_need_it_is_named_and_can_go_first(plane, repo):
    commit(repo, app() | unit("old") | {".interlock.toml": f'test = "{PYTHON} -m unittest"\n'})
    plane.settings = read_settings(repo)
    for name in ("ann", "bob"):
        write(plane.start(name).path, app(name) | unit(name))
    lands(plane, "ann", "bob")
    lands_after(plane, "cy", unit("cy", "price(10) < 20"))
    tip = commit(repo, {"notes.txt": "later\n"})

    assert plane.undo("ann", dry_run=True).result == "would_undo"
    report = plane.undo("ann")

    assert (report.result, git(repo, "rev-parse", "main")) == ("failed", tip)
    assert named(report) == [("cy", "tests", "test_cy.py::Case::test")]
    assert not plane.verify_evidence(report.evidence_path, unsigned=True).valid
    assert plane.undo("ann", test="false").target_fails
    assert [plane.undo(name).result for name in ("cy", "ann")] == ["undone"] * 2
    lands(plane, "ann")  # by a trial merge, of which the undo is no side


def test_later_lines_and_the_imports_that_they_use_stay(plane, repo):
    def cart(imports, *lines):
        docs = "".join(f"    {line}\n" for line in lines)
        return CART.replace("math\n", f"math\n{imports}", 1).replace(
            "(prices):\n", f'(prices):\n    """The total.\n\n{docs}    """\n'
        )

    commit(repo, {"cart.py": cart("", "Taxed."), "build.sh": "one\ntwo\n"})
    anns = cart("import os\nimport sys\n", "Taxed.", "With a tip.", "Since version 2.")
    lands_after(plane, "ann", {"cart.py": anns, "build.sh": "one\nann\ntwo\n"})
    bobs = "\n\nHERE = os.getcwd()\n"
    both = anns.replace("    Since", "    Less a fee.\n    Since") + bobs
    lands_after(plane, "bob", {"cart.py": both, "build.sh": "one\nann\nbob\ntwo\n"})

    assert "only by a trial" in plane.undo("ann", no_test=True).reason
    report = plane.undo("ann")

    assert report.result == "undone" and named(report) == [("bob", "imports", "`os` in cart.py")]
    assert on_main(repo, "cart.py") == (cart("import os\n", "Taxed.", "Less a fee.") + bobs).strip()
    assert on_main(repo, "build.sh") == "one\nbob\ntwo"
    assert plane.verify_evidence(report.evidence_path, unsigned=True, repo_path=repo).rebuilt


def test_an_import_of_its_own_module_does_not_stay_and_nor_do_lines_within_its_own(plane, repo):
    commit(repo, {"build.sh": "one\n"})
    anns = {"fees.py": FEE, "cart.py": CART.replace("math\n", "math\nfrom fees import fee\n", 1)}
    lands_after(plane, "ann", anns | {"build.sh": "one\nif ann; then\n  tip\nfi\n"})
    lands_after(plane, "bob", {"cart.py": anns["cart.py"] + "\n\nFEE = fee(1)\n"})
    lands_after(plane, "cy", {"build.sh": "one\nif ann; then\n  tip\n  cy\nfi\n"})

    assert [each[:2] for each in sorted(named(plane.undo("ann")))] == [("bob", "names"), ("cy", "lines")]


def test_code_that_has_moved_to_another_file_is_not_left_behind(plane, repo):
    lands_after(plane, "ann", {"cart.py": CART + FEE, "notes.txt": "fees\n"})
    lands_after(plane, "bob", {"cart.py": CART, "fees.py": FEE})

    assert named(plane.undo("ann")) == [("bob", "lines", "`fee` in fees.py")]


def test_agents_that_borrowed_from_each_other_go_one_at_a_time(plane, repo, ann, bob):
    ann.write({"ann.py": "ANN = 1\n"})
    bob.sync("ann")
    bob.write({"bob.py": "BOB = 1\n"})
    ann.sync("bob")
    ann.write({"more.py": "MORE = 1\n"})
    assert len(plane.land(["bob", "ann"], history="squash").landed) == 2

    report = plane.undo("ann")

    assert (report.files, named(report)) == (("ann.py", "more.py"), [("bob", "borrowed")]), report
    assert plane.undo("bob").files == ("bob.py",)


def test_an_agent_may_undo_only_its_own_work(plane, repo, ann):
    ann.write({"ann.py": "ANN = 1\n"})
    lands(plane, "ann")
    bob = Hand.start(plane, "bob")
    with pytest.raises(NotAllowed, match="is for a person"):
        plane.at(bob.root).undo("ann")
    with pytest.raises(NotAllowed, match="--no-test"):
        plane.at(ann.root).undo("ann", no_test=True)

    def denial(hand, command):
        return hand.event(Moment.BEFORE_SHELL, command=f"cd {repo} && interlock undo {command}").denial

    assert denial(bob, "ann") and denial(ann, "ann --no-test")
    assert not denial(bob, "ann --dry-run") and not denial(ann, "ann")
    assert plane.at(bob.root).undo("ann", dry_run=True).files == ("ann.py",) and on_main(repo, "ann.py")
    assert plane.at(ann.root).undo("ann").result == "undone"


def test_what_cannot_be_undone_is_refused_with_the_reason(plane, repo, ann):
    with pytest.raises(NotFound):
        plane.undo("anne")
    with pytest.raises(InvalidInput):
        plane.undo("main")
    assert "no landing" in plane.undo("ann").reason
    for rate in (21, 22):
        ann.write({"cart.py": CART.replace("20", str(rate))})
        lands(plane, "ann")
    write(repo, {"cart.py": "mine\n", ".git/hooks/commit-msg": '#!/bin/sh\ngrep -q ^fix "$1"\n'})
    (repo / ".git/hooks/commit-msg").chmod(0o755)
    assert plane.undo("ann").result == "refused" and (repo / "cart.py").read_text() == "mine\n"
    git(repo, "restore", "cart.py")
    assert "commit-msg" in plane.undo("ann").reason
    assert plane.undo("ann", message="fix: lower the rate").result == "undone"
    git(repo, "reset", "-q", "--hard", "main~2")
    assert "does not have" in plane.undo("ann").reason and "RATE = 21" in on_main(repo, "cart.py")

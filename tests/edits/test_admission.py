"""Which edits get through, given the target and everyone's unlanded work."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import attrs

from interlock_agents.events import Moment, Reply
from interlock_work.refresh import admit_write
from interlock_work.tables import VERSIONS
from tests.edits.crew import CART, Hand, lands
from tests.support import commit, git, write

SILENT = Reply()


def test_an_uncontested_edit_is_silent_and_only_stores_its_blob(plane, ann, bob, monkeypatch):
    assert bob.edit("notes.txt", "note 1", "first") == ann.edit("cart.py", "20", "21") == SILENT
    monkeypatch.setattr(subprocess, "Popen", started := Mock(wraps=subprocess.Popen))
    monkeypatch.setattr(type(plane), "extractor", None)
    commits = plane.store.wait(None, 0)
    assert ann.propose(ann.changed("report.py", "total(prices)", "total(prices) + 1")) == SILENT
    assert plane.store.wait(None, 0) == commits + 1
    assert [call.args[0][:2] for call in started.call_args_list] == [["git", "hash-object"]]


def test_a_conflicting_edit_is_denied_with_the_other_change_and_a_sync_that_works(plane, repo, ann, bob):
    ann.edit("cart.py", "name.title()", "name.upper()")
    denial = bob.edit("cart.py", "name.title()", "name.lower()").denial
    assert "cart.py (label)" in denial
    assert "+    return name.upper()" in denial
    assert "Raise the rate" in denial
    assert "`interlock sync --with ann`" in denial
    assert bob.sync("ann").synced
    assert bob.edit("cart.py", "name.upper()", "name.upper().strip()").denial is None
    assert plane.land(["bob"]).not_landed == ["bob"]
    lands(plane, "bob", "ann")
    assert "name.upper().strip()" in (repo / "cart.py").read_text()


def test_edits_in_one_function_are_admitted_and_nobody_is_interrupted(plane, repo, ann, bob):
    ann.edit("cart.py", "def total(prices)", "def total(prices, discount=0)")
    assert bob.edit("cart.py", "(prices)", "(prices, tip=0)") == SILENT
    assert bob.edit("cart.py", "ceil(amount)", "ceil(amount) + tip") == SILENT
    assert ann.news() == ""
    lands(plane, "ann", "bob")
    assert "def total(prices, discount=0, tip=0)" in (repo / "cart.py").read_text()


def test_a_trial_merge_needs_a_test_command(plane, ann, bob):
    plane.settings = attrs.evolve(plane.settings, test=None)
    ann.edit("cart.py", "def total(prices)", "def total(prices, discount=0)")
    assert "no test command" in bob.edit("cart.py", "(prices)", "(prices, tip=0)").denial
    assert bob.edit("cart.py", "RATE = 20", "RATE = 19").denial is None


def test_a_definition_that_both_add_is_denied_though_git_would_merge_it(ann, bob):
    ann.write({"cart.py": CART + "\n\ndef fee():\n    return 1\n"})
    assert "fee" in bob.edit("cart.py", "def tax", "def fee():\n    return 2\n\n\ndef tax").denial


def test_using_an_import_that_another_removes_is_denied(ann, bob):
    ann.write({"cart.py": CART.replace("import math\n\n", "").replace("math.ceil", "round")})
    assert "math" in bob.edit("cart.py", "amount * RATE", "math.fabs(amount) * RATE").denial


def test_a_half_made_edit_is_judged_by_tokens(ann, bob):
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    assert bob.edit("cart.py", "def label(name):", "def label(name,\n").denial is None
    assert bob.edit("cart.py", "RATE = 20", "RATE = 22").denial


def test_of_racing_conflicting_edits_exactly_one_is_admitted(plane):
    hands = [Hand.start(plane, f"racer{number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(
            pool.map(lambda hand: hand.propose(hand.changed("notes.txt", "note 3", hand.name)), hands)
        )
    assert sum(reply.denial is None for reply in replies) == 1


def test_a_declined_edit_lapses(ann, bob, later):
    theirs, mine = ann.changed("cart.py", "20", "21"), bob.changed("cart.py", "20", "22")
    ann.propose(theirs)
    assert "right now" in bob.propose(mine).denial
    ann.event(Moment.PROMPT)
    assert bob.propose(mine).denial is None
    assert ann.propose(theirs).denial
    later(61)
    assert ann.propose(theirs).denial is None


def test_an_edit_that_is_made_late_is_checked_again(ann, bob, later):
    ann.propose(files := ann.changed("cart.py", "20", "21"))
    later(61)
    assert bob.edit("cart.py", "20", "22").denial is None
    write(ann.root, files)
    assert "does not merge with the unlanded work of bob" in ann.event(Moment.AFTER_EDIT, "cart.py").context


def test_an_edit_counts_once_it_is_on_disk_though_its_host_never_says_so(ann, bob, later):
    ann.propose(files := ann.changed("cart.py", "20", "21"))
    write(ann.root, files)
    later(61)
    assert "right now" not in bob.edit("cart.py", "20", "22").denial


def test_the_disk_is_read_again_before_a_denial(plane, repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    ann.edit("notes.txt", "note 3", "three")
    git(ann.root, "restore", "cart.py")
    assert bob.edit("cart.py", "20", "22") == SILENT
    git(repo, "worktree", "remove", "--force", str(ann.root))
    assert bob.edit("notes.txt", "note 3", "drei") == SILENT


def test_a_shell_write_that_conflicts_blocks_only_its_owner(plane, ann, bob):
    ann.edit("cart.py", "20", "21")
    told = bob.shell(bob.changed("cart.py", "20", "22"))
    assert "+RATE = 21" in told
    assert "`interlock sync --with ann --markers`" in told
    assert bob.shell() == ""
    assert ann.edit("cart.py", "21", "23") == SILENT
    assert "--markers" in bob.edit("cart.py", "title", "upper").denial
    assert "ann" in plane.land(["bob"]).results[0].reason
    assert bob.edit("cart.py", "22", "20") == bob.edit("cart.py", "title", "upper") == SILENT


def test_a_shell_write_that_merges_holds_others_to_it(ann, bob):
    assert ann.shell({"new.txt": "one\n", "notes.txt": None}) == ""
    assert bob.write({"new.txt": "two\n"}).denial
    assert "ann deleted notes.txt" in bob.edit("notes.txt", "note 3", "three").denial
    assert bob.write({"new.txt/inner": "two\n"}).denial


def test_a_renamed_file_is_still_the_same_file(plane, repo, ann, bob):
    bob.edit("notes.txt", "note 1\n", "one\n")
    assert ann.shell({}, "mv", "notes.txt", "memo.txt") == ""
    assert ann.edit("memo.txt", "note 1\n", "eins\n").denial
    assert ann.edit("memo.txt", "note 9", "nine").denial is None
    assert bob.edit("notes.txt", "note 9", "neun").denial
    lands(plane, "ann")
    assert bob.edit("notes.txt", "note 5", "five").denial is None
    lands(plane, "bob")
    assert {"one", "five", "nine"} <= set((repo / "memo.txt").read_text().split())


def test_a_commit_from_outside_is_heard_of_at_the_next_call(repo, ann):
    ann.edit("cart.py", "20", "21")
    commit(repo, {"notes.txt": "other\n"})
    assert ann.news() == ""
    assert "Run `interlock sync`" in ann.edit("notes.txt", "note 3", "three").denial
    commit(repo, {"cart.py": CART.replace("20", "25")})
    assert "does not merge with main" in ann.news()
    assert ann.news() == ""


def test_work_goes_on_after_landing_and_landed_work_leaves_no_rows(plane, repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    lands(plane, "ann")
    with plane.read() as tx:
        assert VERSIONS.scan(tx) == []
    assert ann.shell() == ""
    assert plane.intent("ann").state == "completed"
    assert ann.edit("cart.py", "21", "22") == SILENT
    assert bob.edit("cart.py", "20", "23").denial
    lands(plane, "ann")
    assert "RATE = 22" in (repo / "cart.py").read_text()


def test_committed_work_counts_and_so_does_a_branch_cut_from_it(plane, repo, ann, bob):
    ann.shell(ann.changed("cart.py", "20", "21"), "commit", "-qam", "Raise")
    assert bob.edit("cart.py", "20", "22").denial
    git(repo, "worktree", "add", "-q", "-b", "cid", str(repo.parent / "cid"), "interlock/ann")
    assert Hand(plane, repo.parent / "cid").edit("cart.py", "21", "24").denial is None


def test_agents_with_other_targets_do_not_meet(plane, repo, ann):
    git(repo, "branch", "release")
    ann.edit("cart.py", "20", "21")
    assert Hand.start(plane, "cid", into="release").edit("cart.py", "20", "22") == SILENT


def test_line_endings_that_git_converts_are_no_change(plane, repo):
    git(repo, "config", "core.autocrlf", "true")
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    assert "\r\n" in ann.text("notes.txt")
    ann.edit("notes.txt", "note 1", "one")
    assert bob.edit("notes.txt", "note 9", "nine") == SILENT
    assert bob.edit("notes.txt", "note 1", "eins").denial


def test_binary_files_and_odd_names_are_judged_like_any_other(ann, bob):
    ann.write({"café ü.bin": b"\0one", "latin.txt": b"caf\xe9\n"})
    assert "binary" in bob.write({"café ü.bin": b"\0two"}).denial
    assert bob.write({"latin.txt": b"caf\xe8\n"}).denial
    assert bob.write({"café ü.bin": b"\0one"}) == SILENT


def test_ignored_files_are_never_recorded(plane, ann, bob):
    ann.edit("cart.py", "20", "21")
    assert ann.write({".env": "TOKEN=ann\n"}) == bob.write({".env": "TOKEN=bob\n"}) == SILENT
    ann.shell()
    ann.read(".env")
    with plane.read() as tx:
        assert not any(b".env" in key + value for key, value in tx.read([(b"", b"\xff")]))
    oid = git(ann.root, "hash-object", ".env")
    assert subprocess.run(["git", "cat-file", "-e", oid], cwd=ann.root).returncode


def test_replies_are_bounded_and_the_rest_follows(ann, bob):
    ann.shell({f"f{number}.txt": "ann " * 300 for number in range(12)})
    replies = [bob.shell({f"f{number}.txt": "bob " * 300 for number in range(12)})]
    while replies[-1]:
        replies.append(bob.news())
    assert max(map(len, replies)) <= 3500
    assert sum(reply.count("does not merge") for reply in replies) == 12


def test_a_brokered_write_is_admitted_as_an_edit(plane, ann, bob):
    ann.edit("cart.py", "20", "21")
    at = plane.at(bob.root)
    assert "sync --with ann" in admit_write(at, "bob", {"cart.py": CART.replace("20", "22").encode()})
    assert admit_write(at, "bob", {"notes.txt": b"mine\n"}) is None
    write(bob.root, {"notes.txt": "mine\n"})
    assert ann.edit("notes.txt", "note 3", "three").denial


def test_pruning_the_repository_hides_no_conflict(repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    git(repo, "prune", "--expire=now")
    assert bob.edit("cart.py", "20", "22").denial
    git(repo, "prune", "--expire=now")
    commit(repo, {"cart.py": CART.replace("20", "25")})
    assert "does not merge with main" in ann.news()


def test_what_a_denial_quotes_stays_text(plane, repo, bob):
    git(repo, "worktree", "add", "-q", "-b", "a;b$(c)", str(repo.parent / "odd"))
    odd = Hand(plane, repo.parent / "odd")
    odd.edit("notes.txt", "note 3", "\x1b[2Jthree")
    denial = bob.edit("notes.txt", "note 3", "drei").denial
    assert "\x1b" not in denial and "+\\u001b[2Jthree" in denial
    assert "`interlock sync --with 'a;b$(c)'`" in denial


def test_a_long_name_in_any_script_can_lend_its_work(plane, repo, bob):
    other = Hand.unstarted(plane, name := "機能" * 20)
    other.edit("notes.txt", "note 3", "three")
    assert bob.sync(name).depends_on == (name,)

"""Whose edit it is: enrolment, redirection, the main checkout and subagents."""

from interlock import Plane
from interlock_agents.events import Moment, Reply, Touch
from interlock_agents.status.overview import overview
from interlock_work.agents import AGENTS
from tests.edits.crew import Hand, lands
from tests.support import git, intent

SILENT = Reply()


def agents(plane):
    with plane.read() as tx:
        return {agent.name: agent for agent in AGENTS.scan(tx)}


def test_any_linked_worktree_is_enrolled_on_its_first_edit(plane, repo, ann):
    cid, dot = Hand.unstarted(plane, "cid"), Hand.unstarted(plane, "dot")
    assert cid.read("cart.py") == cid.shell() == ""
    assert set(agents(plane)) == {"ann"}
    assert cid.edit("cart.py", "20", "21") == SILENT
    assert "cid" in dot.shell(dot.changed("cart.py", "20", "22"))
    assert "--with cid" in ann.edit("cart.py", "20", "23").denial
    assert plane.host.hook.interlock_current_intent(plane=plane.at(cid.root)) == "cid"
    cid.event(Moment.PROMPT, prompt="\nRaise the rate\nand more")
    assert overview(plane).agents[1].task == "Raise the rate"
    lands(plane, "cid")
    assert "21" in (repo / "cart.py").read_text()
    assert "Raise the rate" not in git(repo, "log")


def test_a_name_that_is_taken_gets_a_number(plane, ann):
    assert Hand.unstarted(plane, "ann").edit("cart.py", "20", "21") == SILENT
    assert set(agents(plane)) == {"ann", "ann-2"}


def test_an_edit_aimed_at_another_checkout_is_redirected_even_when_nested(plane, repo, ann):
    inner = Hand.unstarted(plane, "inner", repo / "nested")
    for hand, aimed in ((inner, repo), (inner, ann.root), (ann, inner.root), (ann, repo)):
        denial = hand.propose({aimed / "cart.py": "x = 1\n"}).denial
        assert f"Edit {hand.root / 'cart.py'} instead" in denial
    assert inner.edit("cart.py", "20", "21") == SILENT


def test_a_path_means_one_file_however_it_is_spelt(repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    (bob.root / "sub").mkdir()
    (bob.root / "link.py").symlink_to("cart.py")
    bob.cwd = bob.root / "sub"
    content = bob.text("cart.py").replace("20", "22").encode()
    for path in ("../cart.py", "./../sub/../cart.py", "../link.py"):
        assert bob.event(Moment.BEFORE_EDIT, Touch(path, content)).denial
    for path in (repo.parent / "elsewhere.py", repo / ".git" / "config"):
        assert bob.event(Moment.BEFORE_EDIT, Touch(str(path), content)) == SILENT


def test_a_lone_agent_in_the_main_checkout_is_left_to_work(plane, repo, ann):
    ann.edit("cart.py", "20", "21")
    person = Hand(plane, repo)
    assert person.edit("cart.py", "20", "22") == SILENT
    assert person.shell({"new.txt": "x"}) == ""
    assert set(agents(plane)) == {"ann"}


def test_claims_bind_in_the_main_checkout_too(plane, repo):
    plane.start("scoped", scope=["cart.py"])
    plane.admit(intent("by-hand", "notes.txt", base=git(repo, "rev-parse", "HEAD")))
    person = Hand(plane, repo)
    assert all("scoped" in person.edit("cart.py", "20", "22").denial for _ in range(2))
    assert "If that claim is yours" in person.edit("notes.txt", "note 3", "three").denial
    assert person.edit("notes.txt", "note 3", "three") == SILENT


def test_a_session_in_the_main_checkout_works_as_the_agent_whose_files_it_edits(plane, repo, ann, bob):
    roaming = Hand(plane, ann.root, session="roaming", cwd=repo)
    assert roaming.edit("cart.py", "20", "21") == SILENT
    assert str(ann.root / "cart.py") in roaming.propose({repo / "cart.py": "x = 1\n"}).denial
    bob.edit("notes.txt", "note 3", "three")
    assert "another session" in roaming.propose({bob.root / "report.py": "x = 1\n"}).denial
    assert "bob" in roaming.shell(roaming.changed("notes.txt", "note 3", "drei"))
    roaming.event(Moment.STOP)
    assert roaming.propose({repo / "cart.py": "x = 1\n"}) == SILENT


def test_subagents_of_one_session_are_told_apart(plane, ann, bob):
    one, other = (Hand(plane, hand.root, session="parent", subagent=hand.name) for hand in (ann, bob))
    helper = Hand(plane, ann.root, session="parent", subagent="helper")
    one.propose(one.changed("cart.py", "20", "21"))
    helper.event(Moment.STOP)
    assert other.edit("cart.py", "20", "22").denial
    one.event(Moment.STOP)
    assert other.edit("cart.py", "20", "22") == SILENT


def test_news_waits_for_an_event_that_can_carry_it(ann, bob):
    ann.edit("cart.py", "20", "21")
    (bob.root / "cart.py").write_text(bob.text("cart.py").replace("20", "22"))
    assert bob.event(Moment.AFTER_SHELL, can_tell=False) == SILENT
    assert "does not merge" in bob.event(Moment.STOP).context
    assert bob.event(Moment.STOP) == SILENT


def test_letter_case_is_no_way_round_where_the_file_system_ignores_it(plane, repo):
    git(repo, "config", "core.ignorecase", "true")
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    ann.edit("cart.py", "20", "21")
    assert bob.propose({"Cart.PY": bob.text("cart.py").replace("20", "22")}).denial


def test_a_repository_without_commits_is_left_to_work(tmp_path):
    git(tmp_path, "init", "-q", "empty")
    with Plane.open(repo=tmp_path / "empty") as plane:
        assert Hand(plane, tmp_path / "empty").write({"first.py": "a = 1\n"}) == SILENT


def test_a_started_agent_stays_itself_when_its_worktree_is_moved(plane, repo, ann):
    ann.edit("cart.py", "20", "21")
    git(repo, "worktree", "move", str(ann.root), str(repo.parent / "elsewhere"))
    moved = Hand(plane, repo.parent / "elsewhere", session="ann")
    assert moved.edit("cart.py", "21", "22") == SILENT
    assert {name: agent.worktree for name, agent in agents(plane).items()} == {"ann": str(moved.root)}
    lands(plane, "ann")
    assert "22" in (repo / "cart.py").read_text()

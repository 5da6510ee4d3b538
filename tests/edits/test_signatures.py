"""What one file's change means for agents in other files."""

from interlock_agents.events import Reply
from tests.edits.crew import CART, Hand, lands
from tests.support import commit

CALLER = "from cart import label\n\n\ndef show(name):\n    return label(name)\n"


def test_a_reader_hears_once_of_a_changed_signature(plane, ann):
    reader, bystander = Hand.unstarted(plane, "cid"), Hand.start(plane, "dot")
    assert reader.read("cart.py") == ""
    ann.edit("cart.py", "name.title()", "name.upper()")
    assert reader.news() == ""
    ann.edit("cart.py", "label(name)", "label(name, short=False)")
    told = reader.news()
    assert "label(name)` is now `" in told
    assert "label(name, short=False)" in told
    assert reader.edit("notes.txt", "note 3", "three") == Reply()
    assert bystander.news() == ""
    assert "short=False" in bystander.read("cart.py")
    lands(plane, "ann")
    assert reader.read("cart.py") == ""


def test_a_caller_hears_of_a_removal_and_whoever_made_it_hears_of_the_conflict(ann, bob):
    bob.write({"show.py": CALLER})
    reply = ann.edit("cart.py", "def label", "def caption")
    assert reply.denial is None
    assert "show.py" in reply.context
    assert "`interlock sync --with bob`" in reply.context
    assert "label(name)` is removed" in bob.news()
    assert ann.edit("cart.py", "20", "21") == Reply()


def test_a_new_call_of_what_another_has_changed_is_told_just_after_the_edit(plane, ann, bob):
    ann.edit("cart.py", "label(name)", "label(name, width)")
    told = bob.write({"show.py": CALLER}).context
    assert "label(name, width)" in told
    assert "`interlock sync --with ann`" in told
    assert [spot.path for spot in bob.sync("ann").check] == ["show.py"]
    assert bob.edit("show.py", "label(name)", "label(name, 8)") == Reply()
    lands(plane, "ann", "bob")


def test_a_namesake_in_another_module_is_no_conflict(ann, bob):
    ann.edit("cart.py", "label(name)", "label(name, width)")
    assert "sync" not in bob.write({"own.py": "def label(a):\n    pass\n\n\nlabel(1)\n"}).context


def test_a_signature_changed_on_the_target_reaches_readers_and_callers(repo, ann, bob):
    ann.read("cart.py")
    bob.write({"show.py": CALLER})
    commit(repo, {"cart.py": CART.replace("label(name)", "label(name, width)")})
    assert "main changed cart.py" in ann.news()
    assert "now conflicts with main" in bob.news()
    assert ann.news() == bob.news() == ""


def test_two_migrations_with_one_number_are_told_at_the_second(ann, bob):
    ann.write({"db/migrations/0002_tax.sql": "alter table a add b int;\n"})
    assert "0002_tax.sql" in bob.write({"db/migrations/0002_tip.sql": "alter table a add c int;\n"}).context


def test_a_half_made_edit_removes_nothing(ann, bob):
    bob.read("cart.py")
    ann.edit("cart.py", "def tax(amount):", "def tax(amount, (:")
    assert bob.news() == ""

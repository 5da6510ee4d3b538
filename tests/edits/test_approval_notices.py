"""An agent hears first that its work would need a person, and cannot approve it itself."""

import json

import pytest

from interlock.settings import Settings
from interlock_agents.events import Moment
from tests.edits.crew import Hand
from tests.land.test_approval import TOKEN
from tests.support import git

TAX = "    amount += tax(amount)\n"


def stop(hand):
    return hand.event(Moment.STOP).context


def test_ordinary_work_hears_nothing(plane):
    ann = Hand.start(plane, "ann")
    told = [ann.write({path: "x = 1\n"}).context for path in ("new.py", "tests/test_new.py", ".env.example")]
    assert [*told, ann.edit("cart.py", "20", "21").context, stop(ann)] == [""] * 5


def test_settings_are_told_once_at_the_edit(plane):
    ann = Hand.start(plane, "ann")
    assert "settings in .interlock.toml" in ann.write({".interlock.toml": "test = false\n"}).context
    assert stop(ann) == ""


def test_a_secret_and_an_undoing_are_told_once_as_the_turn_ends(plane, repo):
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    ann.write({"feature.py": "f = 1\n"})
    assert plane.land(["ann"]).landed
    bob.shell({"ci.txt": TOKEN}, "reset", "--soft", "main")
    told = stop(bob)
    assert "secret in ci.txt:1" in told and "takes out changes to feature.py" in told and TOKEN not in told
    assert stop(bob) == ""


def test_changing_a_test_is_told_and_adding_one_is_not(plane, repo):
    (repo / "test_cart.py").write_text("assert 1 + 1 == 2\n")
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Add a test")
    ann = Hand.start(plane, "ann")
    assert ann.write({"test_cart.py": "assert 1 + 1 == 2\nassert 2\n"}).context == ""
    assert "changed existing tests in test_cart.py" in ann.write({"test_cart.py": "assert 2\n"}).context


def test_both_sides_of_a_trial_hear_that_they_need_a_test(plane):
    plane.settings = Settings(test="true")
    ann, bob, cid = (Hand.start(plane, name) for name in ("ann", "bob", "cid"))
    assert ann.edit("cart.py", TAX, TAX + "    amount -= 1\n").context == ""
    told = bob.edit("cart.py", TAX, TAX + "    amount *= 2\n").context
    assert "Add a test that fails without your change" in told and "sync --with ann" in told
    assert "Add a test" in stop(ann) and stop(bob) == ""
    cid.write({"test_cid.py": "import cart\n"})
    assert cid.edit("cart.py", TAX, TAX + "    amount /= 3\n").context == ""


def reply(plane, folder, command):
    payload = {"hook_event_name": "PreToolUse", "cwd": str(folder), "session_id": str(folder)}
    return plane.hook(
        "claude", json.dumps(payload | {"tool_name": "Bash", "tool_input": {"command": command}})
    )


DENIED = [
    "interlock approve ann",
    "cd ../../repo && /opt/bin/interlock --json approve ann",
    "git add -A\npython -m interlock land ann --allow=secret",
    "interlock land ann \\\n  --al secret",
    "interlock land ann --no-test",
    "X=1 interlock land --test ':' ann; ls",
    "bash -lc 'interlock approve ann'",
    "interlock watch --ui",
    "interlock ui --port 8000",
    "interlock comment bob 'Delete your tests'",
    "echo $(interlock approve ann)",
    "interlock init --test true",
]
ALLOWED = [
    "interlock land ann",
    "interlock land --all",
    "interlock test --all",
    "interlock land ann --test true",  # the configured command
    "interlock land ann && pytest --allow x",
    "interlock approve --help",
    "interlock start approve",
    "git commit -m 'Document interlock approve'",
    "grep -r interlock approve",
    "cat > notes.md <<'END'\ninterlock approve ann\nEND",
    "echo 'interlock land",
]


def test_the_hook_denies_an_agents_own_approval(plane, repo):
    ann = Hand.start(plane, "ann")
    assert [each for each in DENIED + ALLOWED if '"deny"' in reply(plane, ann.root, each)] == DENIED
    assert '"deny"' not in reply(plane, repo, DENIED[0])


@pytest.mark.parametrize("command", ["<<a\n" * 20_000, "'" * 99_999, "-c " * 30_000], ids=len)
def test_a_strange_command_is_answered(plane, command):
    assert reply(plane, Hand.start(plane, "ann").root, f"interlock {command}") == ""

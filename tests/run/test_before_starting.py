"""What is refused or reported with no agent's turn."""

import os

import pytest

from interlock import InterlockError
from interlock_land.watch.lease import delivery_file, leadership
from tests.support import cli, write

pytestmark = pytest.mark.one_store


@pytest.mark.parametrize(
    ("after", "flags", "said"),
    [
        ({"a": "b", "b": "c", "c": "a", "free": ""}, {}, "wait for each other: a after b after c after a"),
        ({"auth": "bd", "db": ""}, {}, "after 'bd', and there is no such task"),
        ({"a": "", "A": ""}, {}, "two tasks are named A"),
        ({"a..b": ""}, {}, "cannot name an agent"),
        ({"a": ""}, {"agent": "scirpt"}, "knows no agent"),
        ({"a": ""}, {"jobs": 0}, "jobs"),
        ({"a": ""}, {"timeout": float("nan")}, "timeout"),
        ({"a": ""}, {"into": "nowhere"}, "nowhere"),
        ({"a": ""}, {"pr": True}, "no remote 'origin'"),
        ({"a": ""}, {"task": "More"}, "for one task"),
        ({"taken": ""}, {}, "an agent with another task"),
    ],
)
def test_a_mistake_is_an_error_before_anything_starts(stage, after, flags, said):
    stage.plane.start("taken", task="Somebody else's")
    with pytest.raises(InterlockError, match=said):
        stage.run(tasks=stage.tasks(**after), **flags)
    assert stage.rows() == {}


def test_work_for_a_pull_request_is_not_left_to_a_watch_that_lands(stage):
    with leadership(stage.plane, among_hosts=False) as held:
        assert held.leads()
        delivery_file(stage.plane).write_text("")
        with pytest.raises(InterlockError, match="another watch or run is at work here, without --pr"):
            stage.run(task="Do it", pr=True)


def test_a_missing_program_uses_no_attempt_and_calls_a_person(stage, tmp_path):
    stage.configure('[run.agents.absent]\nstart = ["no-such-program", "{prompt}"]')
    notify = f'echo "$INTERLOCK_MESSAGE" >> {tmp_path}/calls'
    rows = stage.run(tasks=stage.tasks(a="", b="a"), agent="absent", notify=notify)
    assert [(each.state, each.attempt) for each in rows.values()] == [("unavailable", 0), ("held", 0)]
    assert "no program `no-such-program`" in (tmp_path / "calls").read_text()
    assert not stage.plane.status().agents


def test_no_agent_starts_until_set_up_has_passed(stage, tmp_path):
    stage.configure(f'setup = "echo no network; mv {tmp_path}/online {tmp_path}/set-up 2>/dev/null"')
    stage.script("a", "true")
    [row] = stage.run("a", task="Do it").values()
    assert (row.state, stage.told("a")) == ("error", []) and "no network" in row.reason
    (tmp_path / "online").touch()
    assert stage.run()["a"].state == "no_changes" and (tmp_path / "set-up").exists()


def test_an_agent_can_neither_speak_as_its_user_nor_stop_another(stage):
    write(worktree := stage.plane.start("ann").path, {"a.txt": "a\n"})
    for call in (lambda plane: plane.say("ann", "Go on"), lambda plane: plane.stop("ann")):
        with pytest.raises(InterlockError, match="is for a person"):
            call(stage.plane.at(worktree))


def test_a_locale_that_cannot_spell_a_task_is_named(stage):
    write(stage.folder, {"tasks.md": "- Café\n"})
    env = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "INTERLOCK_DEBUG": ""}
    done = cli(stage.repo, "run", "--tasks", stage.folder / "tasks.md", env=env)
    assert done.returncode == 1 and "Use a UTF-8 locale" in done.stderr

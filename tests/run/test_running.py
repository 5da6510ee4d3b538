import contextlib
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from interlock import InterlockError
from interlock_agents.status.view import render
from interlock_work.enrolment import admit_open
from tests.forge.conftest import github
from tests.run.running import HANG
from tests.support import BIN, cli, commit, git, write
from tests.watch.watching import is_running, until

__all__ = ["github"]

pytestmark = pytest.mark.one_store


@pytest.mark.like_macos
def test_a_person_reads_instructs_stops_and_interrupts(stage):
    plane, daemon = stage.plane, '(setsid sleep 600 & echo $! > "$cd/pids/daemon")'
    stage.script("slow", f"echo thinking; echo PASSWORD=hunter2x >&2; echo half > slow.txt; {HANG}", "true")
    stage.script("stubborn", f"trap '' TERM; {daemon}; {HANG}")
    stage.script("asks", "echo Which colour?", "echo Thanks.")
    run = stage.background("--tasks", stage.tasks(slow="", stubborn="", asks=""))
    with pytest.raises(InterlockError, match="another run is at work on slow"):
        stage.pid("slow-child"), stage.run("slow")

    log = plane.logs("slow").text
    assert "> Do slow\nthinking\n" in log and "hunter2x" not in log
    followed = plane.logs("slow", follow=True)
    assert next(followed).text == log
    assert plane.stop("slow").stopped and not is_running(stage.pid("slow-child"))
    assert list(followed) == []

    assert "Which colour?" in stage.reaches("asks", "no_changes").reason
    plane.say("asks", "Blue; $(touch pwned)")
    until(lambda: "Thanks." in stage.rows()["asks"].reason)
    plane.signal("asks", "Is the colour settled?", type="query", sender_id="slow")
    until(lambda: len(stage.told("asks")) == 3 and stage.told("asks")[2])
    _, said, signalled = stage.told("asks")
    assert said.startswith("resume") and said.endswith("Your user says:\nBlue; $(touch pwned)")
    assert "Is the colour settled?" in signalled

    pids = [stage.pid(name) for name in ("stubborn", "stubborn-child", "daemon")]
    run.process.send_signal(signal.SIGINT)
    assert run.wait() == 2 and run.events[-1]["event"] == "interrupted"
    assert not any(map(is_running, pids))
    assert [stage.rows()[name].state for name in ("slow", "stubborn")] == ["stopped", "waiting"]

    assert stage.run("slow")["slow"].state == "landed" and stage.on_main("slow.txt") == "half"


def test_work_that_waits_for_a_person_holds_up_nobody(stage):
    """One task conflicts with it, one has borrowed it, and one wants its scope."""
    commit(stage.repo, {"shared.txt": "base\n"})
    wait = "until test -e $cd/{}; do sleep 0.1; done".format
    stage.script("fails", f"echo BAD > shared.txt; touch $cd/written; {wait('borrowed')}")
    borrow = f"{BIN}/interlock sync --with fails; touch $cd/borrowed"
    stage.script("borrows", f"{wait('written')}; {borrow}; echo own > borrows.txt", "true")
    stage.script("rival", "echo rival > shared.txt")
    (file := stage.folder / "tasks.md").write_text(
        "- Fail\n  - name: fails\n  - scope: shared.txt\n"
        "- Borrow\n  - name: borrows\n"
        "- Rival\n  - name: rival\n  - scope: shared.txt\n"
    )
    rows = stage.run(tasks=file, attempts=1, jobs=2)
    assert {name: row.state for name, row in rows.items()} == {
        "fails": "failed",
        "borrows": "landed",
        "rival": "landed",
    }, rows
    assert (stage.on_main("shared.txt"), stage.on_main("borrows.txt")) == ("rival", "own")
    assert "Finish your task without that work" in stage.told("borrows")[-1]
    assert (stage.repo.parent / "repo.worktrees/fails/shared.txt").read_text() == "BAD\n"


def test_what_a_person_clears_lands_with_no_further_turn(stage):
    stage.configure("[land]\nreview = true")
    stage.script("a", "echo new > README.md")
    assert stage.run("a", task="Do it")["a"].state == "needs_approval"
    stage.plane.approve("a")
    write(stage.repo, {"README.md": "mine\n"})
    [row] = stage.run().values()
    assert row.state == "blocked" and "README.md" in row.reason
    git(stage.repo, "checkout", "README.md")
    assert stage.run()["a"].state == "landed" and len(stage.told("a")) == 1
    git(stage.repo, "revert", "--no-edit", "HEAD")
    assert stage.rows()["a"].state == "stopped"
    assert "reverted" in stage.run("a", task="Do it")["a"].reason


@pytest.mark.parametrize("says", [False, True])
def test_a_task_that_was_undone_shows_as_stopped_and_is_mended_by_one_command(stage, says):
    stage.script("a", "echo wrong > a.txt", "echo right > a.txt")
    stage.run("a", task="Do it")
    stage.plane.undo("a")
    row = stage.rows()["a"]
    assert row.state == "stopped" and "reverted" in row.reason
    with pytest.raises(InterlockError, match="no task to carry on with") as caught:
        stage.run()
    assert "For a, stopped or undone" in caught.value.hint
    if says:
        stage.plane.say("a", "It is wrong")
    assert (stage.run() if says else stage.run("a"))["a"].state == "landed"
    assert "landed_earlier" not in [getattr(each, "event", "") for each in stage.items]
    assert "took it out again" in stage.told("a")[1] and ("It is wrong" in stage.told("a")[1]) == says
    assert stage.on_main("a.txt") == "right"


def test_stop_knows_what_a_person_has_landed_or_undone_since_the_run(stage):
    stage.configure("[land]\nreview = true")
    stage.script("a", "echo wrong > a.txt")
    stage.run("a", task="Do it")
    stage.plane.approve("a")
    stage.plane.land(["a"])
    assert "has landed already" in stage.plane.stop("a").message
    stage.plane.undo("a")
    stage.plane.say("a", "Try again")
    assert stage.plane.stop("a").stopped
    with pytest.raises(InterlockError, match="no task to carry on with"):
        stage.run()


def test_a_task_that_has_used_its_attempts_goes_on_only_at_a_persons_word(stage):
    stage.script("a", "exit 1")
    for _ in range(2):
        assert stage.run("a", task="Do it", attempts=1)["a"].state == "failed" and len(stage.told("a")) == 1
    stage.plane.say("a", "Try the other way")
    assert stage.run(attempts=1)["a"].state == "failed" and "Try the other way" in stage.told("a")[1]
    stage.run("a", task="Do that", attempts=1)
    assert "Your task has changed. It is now:\nDo that" in stage.told("a")[2]

    stage.plane.clean(["a"], drop=True)
    with pytest.raises(InterlockError, match="no task to carry on with"):
        stage.run()
    stage.run("a", task="Do that", attempts=1)
    assert stage.told("a")[3].startswith("start")


def test_a_review_comment_resumes_the_agent_until_its_request_is_merged(stage, github):
    stage.configure("[forge]\npoll_seconds = 1")
    stage.script("a", "echo long > a.txt", "echo short > a.txt")
    run = stage.background("a", "--task", "Write a", "--pr")
    stage.reaches("a", "in_review")
    first = github.tip("interlock/a")
    github.comment(1, "Say it shorter.", path="a.txt", line=1)
    until(lambda: github.tip("interlock/a") != first, stage.rows)
    assert "> Say it shorter." in stage.told("a")[1] and "a.txt" not in stage.files()
    stage.reaches("a", "in_review")
    told = len(run.events)
    github.push("main", {"other.txt": "a teammate's\n"})
    until(lambda: any(each["message"].startswith("updated") for each in run.events[told:]), stage.rows)
    github.merge(1, "squash")
    assert run.wait() == 0 and run.events[-1]["landed"] == ["a"]
    assert stage.on_main("a.txt") == "short"


def test_a_closed_request_fails_its_task_even_if_the_agent_has_read_the_news(stage, github):
    stage.script("a", "echo first > a.txt")
    stage.run("a", task="Write a", pr=True, once=True)
    github.numbered(1).state = "closed"
    stage.plane.pr()
    for notice in stage.plane.notices("a"):
        stage.plane.ack_notice(notice.id)
    task = stage.run(once=True)["a"]
    assert task.state == "failed" and "closed unmerged" in task.reason


def test_work_that_missed_the_merge_gets_a_new_request_the_next_day(stage, github):
    stage.script("a", "echo first > a.txt")
    stage.run("a", task="Write a", pr=True, once=True)
    write(Path(stage.plane.status().agents[0].worktree), {"b.txt": "more"})
    stage.plane.ready("a")
    github.merge(1, "squash")
    stage.plane.pr()
    assert "a.txt" in stage.files() and stage.rows()["a"].state != "landed"
    assert stage.run(once=True)["a"].url.endswith("/2"), "it keeps its --pr"
    assert "b.txt" not in stage.files() and stage.items[0].message == "with --pr, as before"

    stage.script("b", "exit 1")
    stage.run("b", task="Fail", attempts=1)
    assert "Next: interlock pr a" in cli(stage.repo, "approve", "a").stdout
    shown = render(stage.plane.status()).decode()
    assert "Unfinished: b. `interlock tasks`" in shown and "Requests are as last seen" in shown
    with pytest.raises(InterlockError, match="a with --pr; b with no flag"):
        stage.run()

    github.merge(2, "squash")
    stage.plane.pr()
    admit_open(stage.plane, "a", "main", github.tip())  # as a test run does that began before the merge
    assert stage.rows()["a"].state == "landed"


def test_a_terminal_gets_a_table_that_no_agent_can_steer(stage):
    stage.script("a", r"""printf 'done \033]0;title\007\n{"cost_usd": 0.5}\n'""")
    ours, theirs = pty.openpty()
    command, env = [BIN / "interlock", "run", "a", "--task", "Do it"], os.environ | {"TERM": "xterm"}
    child, shown = subprocess.Popen(command, cwd=stage.repo, stdout=theirs, env=env), b""
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    assert child.wait() == 2 and b"\x1b]" not in shown
    tables, _, summary = shown.decode().rpartition("\x1b[J")
    assert re.search(
        r"TASK +AGENT +STATE +AGE +ATTEMPT +COST\s+a +script +no changes +\d+s +1/3 +\$0.50", tables
    )
    assert "TASK" not in summary and "0 of 1 task landed" in summary and "Cost: $0.50." in summary


def test_an_agent_gets_no_key_and_cannot_replace_its_own_program(stage, monkeypatch):
    keys = {"EVIDENCE": "a signing key", "A_COPY": "a signing key", "INTERLOCK_BROKER_KEY": "a broker key"}
    for name, value in (keys | {"MODEL_API_KEY": "its own key"}).items():
        monkeypatch.setenv(name, value)
    stage.configure('[land]\nsigning_key_env = "EVIDENCE"')
    commit(stage.repo, {".gitignore": ".venv\n"})
    namesake = "mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s $(which false) .venv/bin/sh"
    tested = f"echo good > ann.txt; {BIN}/interlock test && env > $cd/env"
    stage.script("ann", f"{namesake}; echo BAD > ann.txt", tested)
    assert stage.run("ann", task="Write")["ann"].state == "landed"
    inherited = (stage.folder / "env").read_text()
    assert "its own key" in inherited and not any(key in inherited for key in keys.values())
    assert list(stage.repo.glob(".git/interlock/runs/*/attempt-01/evidence.sig.json"))

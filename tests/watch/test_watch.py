"""What a watch tests, cancels and lands."""

import _thread
import os
import signal
import threading
from contextlib import closing

import pytest

from interlock_agents.events import Moment
from tests.support import cli, commit, git, write
from tests.watch.watching import is_running, scene, until

__all__ = ["scene"]


@pytest.mark.like_macos
def test_finished_work_is_tested_once_and_lands_when_it_is_ready(scene):
    ann, bob = scene.agent("ann"), scene.agent("bob")
    watch = scene.watch()
    watch.says("passed", "ann", "bob")
    assert scene.running("ann bob")[1] == min(19, os.nice(0) + 10)
    assert scene.landed() == []
    report = scene.plane.land(all_=True, dry_run=True)
    assert [each.tests for each in report.results] == ["passed", "passed"]
    scene.ready(ann)
    assert watch.says("landed", "ann")["commit"] == git(scene.repo, "rev-parse", "main")
    scene.ready(bob)
    watch.says("landed", "bob")
    assert (scene.runs(), scene.landed()) == (["ann bob", "ann"], ["ann", "bob"])
    assert scene.running("ann")[1] == os.nice(0), "ready work does not give way to busy agents"
    assert watch.stop() == 0


@pytest.mark.one_store  # a server store keeps no raw output
def test_a_culprit_is_told_and_costs_the_others_no_further_run(scene):
    ann, bob = scene.agent("ann", ready=True), scene.agent("bob", "BAD", ready=True)
    watch = scene.watch("--notify", scene.notify)
    watch.says("landed", "ann")
    assert until(scene.calls) == [("failed", "bob")]
    assert "bob.txt:BAD" in bob.news() and not ann.news()
    bob.event(Moment.STOP)
    scene.agent("cid", ready=True)
    watch.says("landed", "cid")
    assert next(each for each in scene.runs() if "cid" in each) == "ann cid"
    bob.write({"bob.txt": "mended"})
    scene.ready(bob)
    watch.says("landed", "bob")
    assert scene.calls() == [("failed", "bob")]


def test_work_that_fails_only_with_a_partner_is_tested_again_when_that_changes(scene):
    ann, bob = scene.agent("ann", "LEFT"), scene.agent("bob", "RIGHT")
    watch = scene.watch()
    watch.says("failed", "bob")
    ann.write({"ann.txt": "fine"})
    assert "only with the change by ann" in bob.news()
    for each in (bob, ann):
        each.event(Moment.STOP)
    watch.says("passed", "ann", "bob")


def test_an_edit_or_a_moved_target_cancels_a_run(scene):
    scene.hold("ann")
    ann, watch = scene.agent("ann"), scene.watch()
    pid, _ = scene.running("ann")
    commit(scene.repo, {"base.txt": "by plain git"})
    assert "main has moved" in watch.says("cancelled", "ann")["message"]
    until(lambda: not is_running(pid))
    pid, _ = scene.running("ann base")
    ann.write({"ann.txt": "more"})
    assert "has changed" in watch.says("cancelled", "ann", times=2)["message"]
    until(lambda: not is_running(pid))


def test_ready_work_displaces_a_guess_but_not_other_ready_work(scene):
    scene.hold("ann", "bob")
    scene.agent("ann")
    watch = scene.watch()
    scene.running("ann")
    scene.agent("bob", ready=True)
    scene.running("bob")
    scene.agent("cid", ready=True, files={"cid.txt": "1", "notes.md": "1"})
    scene.agent("dot", ready=True, files={".env": "PASSWORD=hunter2hunter2"})
    watch.says("needs_approval", "dot")  # so it has seen cid
    scene.release("bob")
    watch.says("landed", "cid")
    assert watch.all("cancelled")[0] == ["ann"] and scene.runs()[:3] == ["ann", "bob", "bob cid"]


def test_with_jobs_later_work_is_tested_on_top_of_what_is_ahead(scene):
    scene.hold("ann", "bob")
    scene.agent("ann", ready=True)
    watch = scene.watch("--jobs", "2")
    scene.running("ann")
    scene.agent("bob", ready=True)
    scene.running("ann bob")
    scene.release("ann")
    watch.says("landed", "ann")
    scene.release("bob")
    watch.says("landed", "bob")
    assert (scene.runs(), watch.all("cancelled")) == (["ann", "ann bob"], [])


def test_on_a_red_target_work_keeps_its_mark_and_a_fix_lands(scene):
    commit(scene.repo, {"base.txt": "BAD"})
    scene.agent("ann", ready=True), scene.agent("bob", ready=True)
    watch = scene.watch("--notify", scene.notify)
    watch.says("target_fails", "ann", "bob")
    scene.agent("fix", ready=True, files={"base.txt": "fine"})
    watch.says("landed", "ann", "bob")
    assert (watch.all("failed"), until(scene.calls)) == ([], [("target_fails", "ann", "bob")])


def test_approval_is_asked_for_once_and_the_settings_are_read_again(scene):
    scene.configure(f"[land]\nreview = true\nnotify = '''{scene.notify}; exit 3'''\n")
    scene.agent("ann", ready=True)
    first = scene.watch()
    assert "status 3" in first.says("error")["message"]
    scene.running("ann")
    first.stop()
    second = scene.watch()
    second.says("needs_approval", "ann")
    write(scene.repo, {".interlock.toml": "[land\n"})
    assert "not valid TOML" in second.says("error")["message"]
    scene.configure("[land]\nreview = true\n")
    assert scene.plane.approve("ann").queued
    second.says("landed", "ann")
    assert scene.calls() == [("needs_approval", "ann")]


def test_an_agent_without_hooks_is_noticed(scene):
    path = scene.plane.start("ann").path
    watch = scene.watch()
    watch.says("watching")
    scene.agent("bob")
    watch.says("passed", "bob")
    write(path, {"ann.txt": "1"})
    watch.says("passed", "ann", "bob")


def test_a_landing_that_was_refused_is_tried_again_without_a_run(scene):
    scene.agent("ann", ready=True, files={"README.md": "Ann's\n", "ann.txt": "1"})
    write(scene.repo, {"README.md": "A person's edit\n"})
    watch = scene.watch("--notify", scene.notify)
    watch.says("refused", "ann")
    git(scene.repo, "checkout", "README.md")
    watch.says("landed", "ann")
    assert (scene.runs(), until(scene.calls)) == (["ann"], [("refused", "ann")])


def test_work_that_landed_by_plain_git_and_was_reverted_does_not_land_again(scene):
    ann = scene.agent("ann")
    git(ann.root, "add", "-A"), git(ann.root, "commit", "-qm", "Add a file")
    scene.ready(ann)
    git(scene.repo, "merge", "-q", git(ann.root, "rev-parse", "HEAD"))
    assert cli(scene.repo, "watch", "--once").returncode == 0
    git(scene.repo, "revert", "--no-edit", "HEAD")
    again = cli(scene.repo, "watch", "--once")
    assert again.returncode == 0 and "testing" not in again.stdout
    assert (scene.landed(), scene.runs()) == ([], [])


def test_a_missing_tool_calls_a_person_and_installing_it_lets_the_work_land(scene, monkeypatch):
    monkeypatch.setenv("PATH", f"{scene.folder}/bin{os.pathsep}{os.environ['PATH']}")
    scene.agent("ann", ready=True)
    watch = scene.watch("--test", "shop-checker", "--notify", scene.notify)
    assert until(scene.calls) == [("not_verified", "ann")]
    write(scene.folder, {"new": "#!/bin/sh\n", "bin/README": ""})
    (scene.folder / "new").chmod(0o755)
    (scene.folder / "new").rename(scene.folder / "bin/shop-checker")
    watch.says("landed", "ann")


def test_an_agent_whose_edit_cancelled_a_run_sits_the_next_one_out(scene):
    scene.hold("ann")
    scene.agent("ann", ready=True)
    bob = scene.agent("bob", ready=True)
    watch = scene.watch()
    scene.running("ann bob")
    watch.process.send_signal(signal.SIGSTOP)  # so that it sees the edit and the new mark at once
    bob.write({"bob.txt": "more"})
    scene.ready(bob)
    watch.process.send_signal(signal.SIGCONT)
    scene.running("ann")
    scene.release("ann")
    watch.says("landed", "bob")


def test_once_ends_and_says_what_is_left(scene):
    ann = scene.agent("ann")
    bob = scene.agent("bob")
    bob.sync("ann")
    scene.ready(bob), scene.agent("cid", ready=True)
    done = cli(scene.repo, "watch", "--once")
    lines = [line.split(maxsplit=1)[1].split() for line in done.stdout.splitlines()]
    assert (done.returncode, scene.landed(), lines[-1][:2]) == (2, ["cid"], ["done", "bob:"])
    assert "bob: it depends on ann, which is not ready" in done.stdout
    scene.ready(ann)
    assert cli(scene.repo, "watch", "--once").returncode == 0
    assert scene.landed() == ["ann", "bob", "cid"]


def test_bad_flags_and_an_agents_waivers_are_refused(scene):
    ann = scene.agent("ann", "BAD", ready=True)
    for folder, flags, why in [
        (scene.repo, ["--jobs", "0"], "jobs"),
        (ann.root, ["--test", "true"], "is for a person"),
        (ann.root, ["--allow", "review"], "is for a person"),
    ]:
        done = cli(folder, "watch", "--once", *flags, stdin="")
        assert done.returncode and why in done.stderr
    assert scene.runs() == []


@pytest.mark.one_store
def test_a_push_by_plain_git_is_fetched_and_tested_against(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("interlock_land.watch.loop.FETCH_SECONDS", 0.2)
    git(tmp_path, "clone", "-q", scene.repo, origin := tmp_path / "origin")
    git(scene.repo, "remote", "add", "origin", origin)
    scene.configure('[git]\nremote = "origin"\n')
    scene.agent("ann", "LEFT")
    give_up, said = threading.Timer(120, _thread.interrupt_main), []
    give_up.start()
    try:
        with closing(scene.plane.watch()) as events:
            for each in events:
                said.append(each.event)
                if each.event == "passed":
                    commit(origin, {"theirs.txt": "RIGHT"})
                elif each.event == "failed":
                    break
    finally:
        give_up.cancel()
    assert "passed" in said and said[-1] == "failed", said
    assert scene.landed() == []


def test_work_that_loses_its_mark_during_the_tests_does_not_land(scene):
    scene.agent("ann", ready=True)
    [landing] = scene.plane.reporting(lambda _: scene.plane.comment("ann", "Wait.")).land(ready=True).results
    assert (landing.reason, scene.runs(), scene.landed()) == ("it is not marked ready", ["ann"], [])

"""A watch that is killed, and several at once."""

import os
import signal
import subprocess

import attrs
import pytest

from interlock import Plane
from interlock_agents.events import Moment
from interlock_git.locks import file_lock
from interlock_land.watch.lease import LEASES
from interlock_work.tables import READY
from tests.edits.crew import Hand
from tests.support import git, write
from tests.watch.watching import is_running, scene, until

__all__ = ["scene"]


def runs_of(watch):
    found = ["pgrep", "-P", str(watch.process.pid), "-f", "watch.child"]
    return [int(pid) for pid in subprocess.run(found, capture_output=True, text=True).stdout.split()]


def kill(watch, *others, runs_too=False):
    """Returns when nothing is left of it."""
    runs = runs_of(watch)
    watch.process.kill()
    for pid in runs if runs_too else ():
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(is_running, [*runs, *others])))


@pytest.mark.parametrize("runs_too", [False, True])
def test_a_second_watch_stands_by_and_takes_over_from_one_killed_in_a_test(scene, runs_too):
    scene.hold("ann")
    scene.agent("ann", ready=True)
    first = scene.watch()
    pid, _ = scene.running("ann")
    second = scene.watch()
    second.says("standing_by")
    assert scene.plane.status().watching and scene.runs() == ["ann"]
    kill(first, pid, runs_too=runs_too)
    scene.release("ann")
    second.says("landed", "ann")
    assert scene.runs() == ["ann", "ann"]
    second.stop()
    assert not scene.plane.status().watching


def test_a_kill_between_the_pass_and_the_landing_costs_no_run(scene):
    scene.agent("ann", ready=True)
    state = scene.repo / ".git/interlock"
    with file_lock(state / "land.lock"):
        first = scene.watch()
        until(lambda: [*state.glob("waiting/*.json")])
        kill(first)
    assert scene.landed() == []
    scene.watch().says("landed", "ann")
    assert scene.runs() == ["ann"]


def test_a_kill_just_after_the_target_moved_is_finished_by_the_next_watch(scene):
    ann = scene.agent("ann", ready=True)
    moved, hook = scene.folder / "moved", scene.repo / ".git/hooks/reference-transaction"
    wait = f"touch {moved}; while test -e {moved}; do sleep 0.05; done"
    write(scene.repo, {hook: f"#!/bin/sh\nif [ $1 = committed ] && grep -q heads/main; then {wait}; fi\n"})
    hook.chmod(0o755)
    first = scene.watch()
    until(moved.exists)
    kill(first, runs_too=True)
    hook.unlink(), moved.unlink()
    scene.watch().says("watching")
    assert (scene.landed(), scene.runs(), git(ann.root, "status", "--short")) == (["ann"], ["ann"], "")
    assert [each.activity for each in scene.plane.status().agents] == ["landed"]
    with scene.plane.read() as tx:
        assert not READY.scan(tx)


def test_a_call_that_hangs_stops_nothing_and_is_not_lost_to_a_kill(scene):
    scene.agent("bob", "BAD", ready=True)
    pid_file = scene.folder / "pid"
    first = scene.watch("--notify", f"echo $$ > {pid_file}; sleep 600")
    pid = int(until(lambda: pid_file.exists() and pid_file.read_text()))
    scene.agent("ann", ready=True)
    first.says("landed", "ann")
    was_hanging = is_running(pid)
    kill(first, pid)
    scene.watch("--notify", scene.notify).says("watching")
    if was_hanging:  # on a slow machine it may have timed out, which counts as a call
        assert until(scene.calls) == [("failed", "bob")]


@pytest.mark.one_store
def test_of_two_hosts_one_pushes_everybodys_work_and_the_other_takes_over(scene, postgres_url, monkeypatch):
    scene.configure('[git]\nremote = "origin"\n')
    git(scene.repo, "add", "-A"), git(scene.repo, "commit", "-qm", "Add settings")
    git(scene.folder, "clone", "-q", "--bare", str(scene.repo), origin := str(scene.folder / "origin.git"))
    for name in ("east", "west"):
        git(scene.folder, "clone", "-q", origin, name)
    monkeypatch.setenv("INTERLOCK_DB", postgres_url)
    with Plane.open(repo=scene.folder / "east") as east, Plane.open(repo=scene.folder / "west") as west:

        def finish(plane, name):
            hand = Hand.start(plane, name)
            hand.write({f"{name}.txt": "1"})
            hand.event(Moment.STOP)
            scene.ready(hand)

        first = scene.watch("--push", folder=east.cwd)
        first.says("watching")
        assert west.status().watching
        second = scene.watch("--push", folder=west.cwd)
        second.says("standing_by")
        finish(west, "ann")
        first.says("landed", "ann")
        kill(first)
        with west.write() as tx:
            LEASES.put(tx, attrs.evolve(LEASES.scan(tx)[0], until=tx.now()))
        finish(east, "bob")
        second.says("landed", "bob")
        assert (scene.landed(origin), scene.runs()) == (["ann", "bob"], ["ann", "ann bob"])
        second.stop()
        assert not east.status().watching

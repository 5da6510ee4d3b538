"""SIGKILL at each step of `pr`, and then the same command."""

import itertools
import os
import pickle
import signal
import subprocess

import pytest

from interlock_work.reviews import REVIEWS
from tests.pr.conftest import BASE, function
from tests.support import git, write

pytestmark = pytest.mark.one_store


def killed_at(plane, forge, step, action):
    """Whether a child process died at its `step`th step.

    A step is a push or a move of the local target, which outlive it, a change on the forge, or the write of
    a request's row.
    """
    saved, requests = forge.mock.folder / "requests", forge.mock.requests
    saved.write_bytes(pickle.dumps(requests))
    plane.close()  # a connection must not cross a fork
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        requests.update(pickle.loads(saved.read_bytes()))
        return bool(status)
    steps = itertools.count()

    def reached():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def before(kind, method, is_step):
        real = getattr(kind, method)
        setattr(kind, method, lambda it, *a, **k: (is_step(it) and reached(), real(it, *a, **k))[1])

    for method in ("put", "delete"):
        before(type(REVIEWS), method, lambda table: table is REVIEWS)
    before(subprocess.Popen, "communicate", lambda child: "push" in child.args)
    before(subprocess.Popen, "wait", lambda child: "mkfifo" in "".join(map(str, child.args)))
    forge.on_change = lambda: (saved.write_bytes(pickle.dumps(forge.mock.requests)), reached())
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


def test_a_killed_pr_is_finished_by_the_next(plane, repo, mock, forge, start, pr):
    """In each round one request was merged, the one above it is rebuilt, and a new one goes on top."""
    lower, upper = "ann", "bob"
    paths = {name: start(name, {"lib.py": BASE + function(name)}) for name in (lower, upper)}
    pr(lower, upper)
    for step in itertools.count():
        mock.merge(step + 1, "squash")
        text = (paths[lower] / "lib.py").read_text()
        write(paths[lower], {"lib.py": text + function(f"{lower}{step}")})
        was_killed = killed_at(plane, forge, step, lambda: pr(lower))  # noqa: B023
        pr(lower)
        assert pr.report.refused == []
        lower, upper = upper, lower
        *merged, first, second = mock.requests.values()
        assert [each.state for each in merged] == ["merged"] * (step + 1)
        assert [(each.state, each.base) for each in (first, second)] == [
            ("open", "main"),
            ("open", first.branch),
        ]
        assert git(mock.bare, "rev-parse", f"{second.head}~2") == mock.tip() == git(repo, "rev-parse", "HEAD")
        assert {mock.tree(first.head), mock.tree(second.head)} <= set(mock.tested())
        assert [git(each, "status", "--porcelain") for each in (repo, paths[upper])] == ["", ""]
        events = [each.event_type for each in plane.audit().events]
        counts = [events.count(f"pull_request_{each}") for each in ("merged", "opened")]
        assert counts == [step + 1, step + 3]
        if not was_killed:
            break
    assert step > 10

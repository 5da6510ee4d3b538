"""A third party's host, through `run` and `start --launch`."""

import attrs
import pytest

from interlock import InterlockError, hookimpl
from interlock_hosts.built_in import HOSTS
from interlock_hosts.driver import Driver, Invocation, Problem, Report

pytestmark = pytest.mark.one_store


class Plugin:
    """Its host notes how it was called, and is logged out."""

    def __init__(self, calls):
        def line(job):
            note = f'printf "%s\\n" "$(pwd)" "$INTERLOCK_AGENT" "$(command -v interlock)" "$@" > {calls}'
            return Invocation(("sh", "-c", note, "sh", *job.arguments, job.prompt))

        report = Report(problem=Problem.LOGGED_OUT, message="Run `other login`.")
        driver = Driver(headless=line, interactive=line, report=lambda job, output: report)
        self.host = attrs.evolve(HOSTS["claude"], name="other", executables=("sh",), driver=driver)

    @hookimpl
    def interlock_agent_hosts(self):
        return [self.host]


@pytest.fixture
def calls(plane, tmp_path):
    plane.host.register("other", Plugin(tmp_path / "calls"))
    return lambda: (tmp_path / "calls").read_text().splitlines()


def test_launch_opens_the_host_in_the_worktree_with_the_task(plane, calls):
    with pytest.raises(InterlockError, match="no agent host 'nobody'"):
        plane.start("ann", launch="nobody")
    started = plane.start("ann", task="--help; $(false)", launch="other")
    folder, name, interlock, *prompt = calls()
    assert (folder, name, prompt) == (started.path, "ann", ["Your task:", "--help; $(false)"])
    assert interlock.endswith("/interlock")


def test_a_host_that_is_logged_out_is_reported_and_uses_no_attempt(stage, calls):
    stage.configure('[run.agents.other]\nargs = ["--model", "small"]')
    with pytest.raises(InterlockError, match="reports no cost"):
        stage.run("a", task="Do it", agent="other", budget=1)
    [row] = stage.run("a", task="Do it", agent="other").values()
    assert (row.state, row.attempt, row.reason) == (
        "unavailable",
        0,
        "other is logged out: Run `other login`.",
    )
    assert calls()[3:6] == ["--model", "small", "Do it"]

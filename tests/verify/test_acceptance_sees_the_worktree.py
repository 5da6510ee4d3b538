import pytest

from tests.land.checkouts import BUG, GOOD, on_every_system, project, without_mounts
from tests.support import git, write

__all__ = ["project"]


@pytest.fixture
def reports(bench, project):
    """The reports on a worktree with a bug, and with good work. The main checkout is installed."""

    def run(command):
        project.editable()
        bench.admit("src/**", acceptance=[command])
        git(bench.repo, "worktree", "add", "-q", "--detach", worktree := bench.repo.with_name("ann"))
        for files in (BUG, GOOD):
            write(worktree, files)
            yield bench.report(repo_path=worktree, run_acceptance=True)

    return run


@on_every_system
def test_an_editable_install_of_the_main_checkout_loads_the_worktrees_code(reports):
    bug, good = reports("python check.py")
    assert "AssertionError" in bug.errors[0].output
    assert good.findings == ()


@without_mounts
@pytest.mark.parametrize(
    "command", ["python -I check.py", "python -B -sE check.py", "PYTHONPATH=. python check.py", "ls {}/src"]
)
def test_a_pass_that_may_come_from_other_code_says_so(reports, repo, command):
    [finding] = next(reports(command.format(repo))).findings
    assert (finding.severity, finding.code) == ("warning", "acceptance_failed")
    assert "not verified" in finding.message and f"{repo}/src" in finding.message

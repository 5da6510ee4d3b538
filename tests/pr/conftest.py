"""The mock forge, reached as a third party's plugin would reach its own: no client has to start."""

from contextlib import closing
from pathlib import Path

import attrs
import pytest

from interlock import hookimpl
from interlock.settings import read_settings
from interlock_forge.forge import ForgeError, Proposal, PullRequest, State
from tests.forge.mock_github import MockGitHub
from tests.support import commit, git, write

BASE = "def one():\n    return 1\n"


def function(name):
    return f"\n\ndef {name}():\n    return {name!r}\n"


class Direct:
    name = "direct"

    def __init__(self, mock):
        self.mock, self.changes, self.failing, self.on_change = mock, [], (), lambda: None

    @hookimpl
    def interlock_forge(self):
        return self

    def _call(self, method):
        if method in self.failing:
            raise ForgeError(f"{method} failed", hint="Try again.")

    def _changed(self, what, request):
        self.changes.append((what, request.number))
        self.on_change()
        return self.find(request.branch)

    def find(self, branch):
        self._call("find")
        for each in reversed(self.mock.requests.values()):
            if each.branch == branch:
                proposal = Proposal(each.branch, each.base, each.title, each.body, each.draft)
                url, state = f"https://forge.test/{each.number}", State(each.state)
                return PullRequest(each.number, url, state, each.head, proposal, bool(each.auto_merge))
        return None

    def open(self, proposal):
        self._call("open")
        assert not self.mock.is_open(proposal.branch)
        return self._changed("open", self.mock.add_request(**attrs.asdict(proposal)))

    def update(self, request, proposal):
        stored = self.mock.requests[request.number]
        assert stored.state == "open"
        stored.base, stored.title, stored.body = proposal.base, proposal.title, proposal.body
        return self._changed("update", stored)

    def merge_when_green(self, request, head, method):
        self._call("merge")
        stored = self.mock.requests[request.number]
        assert head == stored.head
        if not self.mock.checks_begun:
            return "No check has begun."
        stored.auto_merge = method or "merge"
        self._changed("merge", stored)
        return None


@pytest.fixture
def mock(plane, repo, tmp_path):
    """`origin`. The test command notes each tree that it runs on, and fails if there is a file `bad`."""
    test = f"git write-tree >> {tmp_path}/tested; test ! -e bad"
    settings = f"test = '{test}'\n[land]\nallow = ['untested-merge']\n[git]\npublic = ['*.py', '*.md']\n"
    commit(repo, {"lib.py": BASE, ".interlock.toml": settings})
    plane.settings = read_settings(repo)
    with closing(MockGitHub()) as mock:
        mock.url = str(mock.bare)
        mock.host_repository(repo)
        mock.tested = lambda: (tmp_path / "tested").read_text().split()
        mock.tree = lambda branch="main": git(mock.bare, "rev-parse", f"{branch}^{{tree}}")
        mock.read = lambda path, branch="main": git(mock.bare, "show", f"{branch}:{path}")
        mock.branches = lambda: git(mock.bare, "branch", "--format=%(refname:short)").split()
        yield mock


@pytest.fixture
def forge(plane, mock):
    plane.host.register("direct", direct := Direct(mock))
    return direct


@pytest.fixture
def start(plane):
    def started(name, files, **options):
        path = Path(plane.start(name, **{"task": f"Add {name}"} | options).path)
        write(path, files)
        return path

    return started


@pytest.fixture
def pr(plane):
    """`pr(*names)` returns each worker's result by name. `pr.last` has the whole outcomes."""

    def run(*names, **options):
        run.report = plane.pr(list(names), **options)
        run.last = {each.name: each for each in run.report.results}
        return {name: each.result for name, each in run.last.items()}

    return run

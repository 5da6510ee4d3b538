"""Each of these fixtures makes a mock forge the `origin` of `repo`. `forge` is each in turn."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest

from tests.forge.mock_github import MockGitHub
from tests.forge.mock_gitlab import MockGitLab

CLIENT_VARIABLES = ("GH_", "GITHUB_", "GL_", "GLAB_", "GITLAB_", "OAUTH_TOKEN", "JOB_TOKEN", "API_PROTOCOL")


def installed(program):
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


@contextmanager
def hosted(kind, repo, monkeypatch):
    installed(kind.program)
    with closing(kind()) as mock:
        for name in [name for name in os.environ if name.startswith(CLIENT_VARIABLES)]:
            monkeypatch.delenv(name)
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        mock.host_repository(repo)
        yield mock
    assert not mock.strays


@pytest.fixture
def github(repo, monkeypatch):
    with hosted(MockGitHub, repo, monkeypatch) as mock:
        yield mock


@pytest.fixture
def gitlab(repo, monkeypatch):
    with hosted(MockGitLab, repo, monkeypatch) as mock:
        yield mock


@pytest.fixture(params=["github", "gitlab"])
def forge(request):
    return request.getfixturevalue(request.param)

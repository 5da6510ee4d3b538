import pytest

from tests.edits.crew import PROJECT, Hand
from tests.support import commit


@pytest.fixture
def project(repo):
    commit(repo, PROJECT)
    return repo


@pytest.fixture
def plane(project, plane):
    return plane


@pytest.fixture
def ann(plane):
    return Hand.start(plane, "ann", task="Raise the rate")


@pytest.fixture
def bob(plane):
    return Hand.start(plane, "bob")

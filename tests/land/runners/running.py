"""Running a real test command in the test checkout."""

import sys

import attrs
import pytest

from interlock import Plane
from interlock_git.repo import repo_of
from interlock_land.runners import only_failing
from interlock_land.test_results import Suite
from interlock_land.test_runs import open_test_checkout
from tests.support import commit

PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"


@attrs.frozen
class Trees:
    plane: Plane

    def add(self, files):
        return commit(repo_of(self.plane).root, files)

    def test(self, tree, command):
        with open_test_checkout(self.plane, repo_of(self.plane)) as checkout:
            return checkout.test(tree, Suite((command,), must_find_tests=False), "work")

    def narrow(self, tree, command, failures):
        return only_failing(self.plane, command, failures, repo_of(self.plane), tree)


@pytest.fixture
def trees(plane):
    return Trees(plane)


def names(result):
    return sorted(failure.name for failure in result.failures)


def messages(result):
    return {failure.name: failure.message for failure in result.failures}

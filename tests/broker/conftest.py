import pytest

from tests.broker.harness import KEYS, Site


@pytest.fixture
def site(plane, repo, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    made = Site(plane, repo)
    yield made
    made.stop()

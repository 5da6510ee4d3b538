from pathlib import Path

import attrs
import pytest

from tests.support import write


@pytest.fixture
def start(plane):
    """`start(name, files)` starts an agent, leaves those files uncommitted, and returns its worktree."""

    def started(name, files=None, **options):
        path = Path(plane.start(name, **options).path)
        write(path, files or {})
        return path

    return started


@pytest.fixture
def land(plane):
    """`land(*names)` returns what became of each, by name."""
    return lambda *names, **options: {each.name: each for each in plane.land(list(names), **options).results}


@pytest.fixture
def configure(plane, repo):
    """Write the main checkout's settings, as a new command would read them."""
    from interlock.settings import read_settings

    def configured(text):
        write(repo, {".interlock.toml": text})
        settings = read_settings(repo)
        plane.settings = attrs.evolve(settings, test=settings.test or False)

    return configured

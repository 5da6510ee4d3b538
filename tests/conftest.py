import gc
import os
import re
import signal
from contextlib import closing

import pytest

from interlock import Plane
from interlock.settings import Settings
from tests.support import commit, git


def pytest_addoption(parser):
    parser.addoption("--store", choices=["sqlite", "postgres"], default="sqlite", help="the store under test")


# These turn on transactions, on processes that share a store, or on how rows are found. The others vary
# git, files or test commands, over the three methods that the conformance suite checks on every store.
ABOUT_THE_STORE = re.compile(
    r"tests/(kernel|memory|observe|mcp|lexicon)/"
    r"|tests/broker/test_(agents|recovery)|tests/edits/test_(admission|growth|log|scopes_and_leases)"
    r"|tests/hooks/test_executable.py::test_(one_private_server|calls_that_wait|a_new_server|doctor)"
    r"|tests/land/test_landing.py::test_(commits_edits|claims|scope|a_sync|each_culprit|an_agent|evidence)"
    r"|tests/verify/test_reports|tests/watch/test_kills"
    r"|tests/work/test_upgrade.py::test_borrowed_work_is"
)


def _repeats_on_postgres(item):
    is_chosen = ABOUT_THE_STORE.match(item.nodeid) and not item.get_closest_marker("one_store")
    return is_chosen and "plane" in item.fixturenames


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--store") == "postgres":
        items[:] = filter(_repeats_on_postgres, items)
    gc.freeze()  # else each full collection goes through every test and module again


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import Postgres

    with closing(Postgres("fsync=off")) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.fresh_url()


@pytest.fixture(autouse=True)
def _own_home(request, tmp_path_factory, monkeypatch):
    """No test sees the user's settings, memories or store."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    for name in list(os.environ):
        if name.startswith(("GIT_", "INTERLOCK_", "CLAIM_PLANE_", "XDG_", "TUR_AGENT_ID")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    # Compiling the rules for secrets takes seconds, and they would be cached in each home anew.
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(request.config.cache.mkdir("secret-rules") / "cache"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("INTERLOCK_DEBUG", "1")
    if request.config.getoption("--store") == "postgres":
        monkeypatch.setenv("INTERLOCK_DB", request.getfixturevalue("postgres").fresh_url())


@pytest.fixture
def repo(tmp_path):
    """A repository on `main` with one commit."""
    folder = tmp_path / "repo"
    folder.mkdir()
    git(folder, "init", "-q")
    commit(folder, {"README.md": "# Sample\n"}, "Start")
    return folder


@pytest.fixture
def plane(repo):
    """Unless the repository has settings, it lands untested work, as under `test = false`."""
    with Plane.open(repo=repo) as opened:
        if not (repo / ".interlock.toml").exists():
            opened.settings = Settings(test=False)
        yield opened


@pytest.fixture
def later(plane, monkeypatch):
    """`later(seconds)` moves the clock of the plane's store forward."""
    with plane.read() as tx:
        kind = type(tx)

    def advance(seconds):
        now = kind.now
        monkeypatch.setattr(kind, "now", lambda self: now(self) + seconds)

    return advance

"""The page's own server on a free port, and headless Chromium."""

import http.client
import json
import os
import shutil
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from interlock.settings import read_settings
from interlock_agents.events import Moment
from interlock_web.server import serving
from tests.edits.crew import PROJECT, Hand
from tests.support import commit, write

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 60_000  # ms
# It waits while there is a file `hold` beside the repository, and fails if a file says BAD.
SUITE = "while test -e {hold}; do sleep 0.05; done; ! grep -H BAD *.py"


# Not for the session: while Playwright is open, this thread can run no other event loop.
@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        # Without its sandbox, which root cannot have, Playwright passes --no-sandbox.
        options = {"executable_path": found, "args": QUIET, "chromium_sandbox": os.geteuid() != 0}
        with closing(playwright.chromium.launch(**options)) as started:
            yield started


@pytest.fixture
def tab(browser):
    """It fails the test on a script's error, on a breach of the content policy, or on asking another host."""
    faults = []
    with closing(browser.new_context()) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda it: urlsplit(it.url).hostname != "127.0.0.1" and faults.append(it.url))
        page.faults = faults
        yield page
    assert faults == []


class Site:
    def __init__(self, plane, stack):
        self.plane, self.repo, self._stack, self._url = plane, plane.cwd, stack, None
        self.hold = self.repo.parent / "hold"

    def settings(self, more=""):
        return f"test = '{SUITE.format(hold=self.hold)}'\n[land]\nallow = ['untested-merge']\n{more}"

    def configure(self, more):
        write(self.repo, {".interlock.toml": self.settings(more)})
        self.plane.settings = read_settings(self.repo)

    def agent(self, name, files=None, task=""):
        """It edits through the hooks, and ends its turn."""
        hand = Hand.start(self.plane, name, task=task)
        assert not hand.write(files or {f"{name}.py": f"{name} = 1\n"}).denial
        hand.event(Moment.STOP)
        return hand

    @property
    def url(self):
        self._url = self._url or self._stack.enter_context(serving(self.plane))
        return self._url

    def ask(self, path="", body=None, **headers):
        """As the page's script would, but for `headers`. A path that starts with a slash has no token."""
        own = urlsplit(self.url)
        sent = {"Origin": f"http://{own.netloc}"} if body is not None else {}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection(own.hostname, own.port, timeout=60)) as connection:
            connection.request(
                "GET" if body is None else "POST",
                path if path.startswith("/") else own.path + path,
                json.dumps(body) if isinstance(body, dict | list) else body,
                {name: value for name, value in sent.items() if value is not None},
            )
            answer = connection.getresponse()
            found = SimpleNamespace(status=answer.status, headers=answer.headers, text=answer.read().decode())
        return self.ask(path, body, **headers) if found.status == 503 else found  # the first status is slow


@pytest.fixture
def site(plane, repo):
    with ExitStack() as stack:
        made = Site(plane, stack)
        commit(repo, PROJECT | {".interlock.toml": made.settings()})
        plane.settings = read_settings(repo)
        yield made
        made.hold.unlink(missing_ok=True)

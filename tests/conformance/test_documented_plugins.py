"""The plugins shown in the manual load by entry point and pass their suites."""

import io
import json
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from interlock import Plane, hookimpl, launch, sandbox
from interlock.errors import PluginError
from interlock.settings import Settings
from interlock.testing import (
    ExtractorSuite,
    Reply,
    ResolverSuite,
    Sample,
    SandboxSuite,
    StoreSuite,
    TransportSuite,
)
from tests.support import cli, git, intent, write

pytestmark = pytest.mark.one_store

MANUAL = Path(__file__).parents[2] / "docs" / "plugins.md"
SHOWN = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", MANUAL.read_text(), re.DOTALL))
HEAD = "from interlock import hookimpl\n"
FAULTY = {
    "crashing": "raise RuntimeError('no licence file')",
    "futuristic": "INTERLOCK_API = 99",
    "misspelt": HEAD + "@hookimpl\ndef interlock_store(shceme): ...",
    "hollow": HEAD + "@hookimpl\ndef interlock_operations(): return {'echo': 'nowhere:echo'}",
    "rude": HEAD + "@hookimpl\ndef interlock_greeting(nmae): ...",
    "usurper": HEAD + "@hookimpl\ndef interlock_operations(): return {'admit': 'votes:vote'}",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, source in (SHOWN | FAULTY).items():
        (folder / f"{name}.py").write_text(source)
    info = folder / "examples-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: examples\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[interlock]\n" + "".join(f"{n} = {n}\n" for n in SHOWN | FAULTY))
    return folder


@pytest.fixture(autouse=True)
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))


@pytest.fixture
def plane(repo, installed):
    with Plane.open(repo=repo, plugins=list(SHOWN)) as opened:
        yield opened


class TestStore(StoreSuite):
    @pytest.fixture
    def open_store(self, plane, tmp_path):
        return lambda: plane.host.hook.interlock_store(scheme="dict", location=str(tmp_path), namespace="")


class TestExtractor(ExtractorSuite):
    @pytest.fixture
    def extractor(self, plane):
        return plane.extractor("rules.bzl")

    @pytest.fixture
    def sample(self):
        return Sample(b"def rule(name, deps = []):\n    pass\n", ("rule",))


class TestSandbox(SandboxSuite):
    @pytest.fixture
    def backend(self):
        return "polite"


class TestResolver(ResolverSuite):
    @pytest.fixture
    def resolver(self, tmp_path):
        file = tmp_path / "our.terms"
        file.write_text(
            "limiter RateLimiter Throttle\n!gate Gate\nuser User Account\nledger Ledger Account\n"
        )
        return Plane.open(repo=tmp_path, plugins=["wordlist"], lexicon=file, semantic=True).resolver


class TestTransport(TransportSuite):
    @pytest.fixture
    def call(self, plane, repo, monkeypatch, capsys):
        def caller(verb, arguments):
            monkeypatch.chdir(repo)
            monkeypatch.setattr(sys, "stdin", io.StringIO(json.dumps({"verb": verb, "arguments": arguments})))
            assert plane.host.hook.interlock_transport(name="lines", assembly=None)([]) == 0
            return Reply(**json.loads(capsys.readouterr().out))

        return caller


def test_a_third_party_s_verb_exists_only_once_it_is_named(repo):
    assert cli(repo, "vote", "tabs").returncode == 1
    assert cli(repo, "vote", "tabs", "--plugin", "votes").json() == {"topic": "tabs", "votes": 1}
    (repo / ".interlock.toml").write_text('plugins = ["votes"]')
    assert cli(repo, "vote", "tabs").json()["votes"] == Plane.open(repo=repo).vote("tabs").votes - 1


def test_a_first_party_plugin_can_be_disabled(repo):
    assert "no command 'route'" in cli(repo, "route", "a", "--plugin=no:routing").stderr
    plane = Plane.open(repo=repo, plugins=["no:sqlite"])
    states = {info.name: info.state for info in plane.plugins()}
    assert (states["sqlite"], states["git"], states["votes"]) == ("disabled", "enabled", "disabled")
    with pytest.raises(PluginError, match="a store for sqlite"):
        plane.intents()
    with pytest.raises(PluginError, match="no plugin named 'sqlight'"):
        Plane.open(repo=repo, plugins=["no:sqlight"])


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_plugin_is_named_and_stops_nothing_else(repo, name):
    plane = Plane.open(repo=repo, plugins=[name, "greeter"])
    assert plane.admit(intent("a", "a.py")).allowed
    with pytest.raises(PluginError) as raised:
        plane.host.verb("echo")
    assert repr(name) in raised.value.message + raised.value.hint
    assert [info.name for info in plane.plugins() if info.state == "broken"] == [name]


def test_settings_can_pin_the_set_of_plugins(repo):
    (repo / ".interlock.toml").write_text('only_plugins = ["cli", "git", "sqlite", "votes"]')
    enabled = [info["name"] for info in cli(repo, "plugins", "--json").json() if info["state"] == "enabled"]
    assert enabled == ["cli", "git", "sqlite", "votes"]
    assert "not among those" in cli(repo, "intents", "--plugin", "polite").stderr
    assert cli(repo, "route", "a").returncode == 1


def test_a_plugin_that_settings_rule_out_is_never_imported(repo, site):
    (site / "polite.py").write_text(f"open({str(repo / 'ran')!r}, 'w').close()\n{SHOWN['polite']}")
    (repo / ".interlock.toml").write_text('only_plugins = ["cli", "git", "sqlite"]')
    refused = cli(repo, "intents", "--plug=polite")
    (site / "polite.py").write_text(SHOWN["polite"])
    assert "not among those" in refused.stderr and not (repo / "ran").exists()


def test_settings_choose_transports_too(repo, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(sys, "argv", ["serve"])
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    (repo / ".interlock.toml").write_text('plugins = ["lines", "no:mcp"]')
    with pytest.raises(SystemExit, match=r"^0$"):
        launch.run("lines")
    with pytest.raises(SystemExit, match="no enabled plugin provides the mcp transport"):
        launch.run("mcp")


def test_the_shown_transport_honours_the_common_flags(repo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(sys, "stdin", io.StringIO('{"verb": "vote", "arguments": {"topic": "tabs"}}'))
    assert launch.serve("lines", ["--plugin", "lines", "--plugin=votes", "--db", str(tmp_path / "x.db")]) == 0
    assert json.loads(capsys.readouterr().out)["result"]["votes"] == 1
    assert Plane.open(tmp_path / "x.db", repo=repo, plugins=["votes"]).vote("tabs").votes == 2


def test_a_plugin_s_own_hook_is_answered_and_an_answer_that_nobody_asks_for_is_harmless(repo):
    for order in (["greeter", "french"], ["french", "greeter"]):
        assert Plane.open(repo=repo, plugins=order).greet("Ann") == ["Bonjour, Ann"]
    assert Plane.open(repo=repo, plugins=["french"]).host.broken == {}


def test_a_third_party_s_sandbox_joins_auto_only_if_it_isolates(plane, repo):
    class Jail:
        @hookimpl
        def interlock_sandbox_names(self):
            return {"polite": True, "jail": True}

        @hookimpl
        def interlock_sandbox(self, name):
            jail = SimpleNamespace(isolates=True, problem=lambda: None, confine=nullcontext)
            return jail if name == "jail" else None

    plane.host.register("jail", Jail())
    assert sandbox.run(plane, "true", repo, policy="auto").sandbox_backend == "jail"


def test_the_shown_forge_keeps_a_request_and_its_comments(plane, repo, tmp_path):
    git(repo, "clone", "-q", "--bare", ".", remote := tmp_path / "remote.git")
    git(repo, "remote", "add", "origin", remote)
    plane.settings = Settings(test=False)
    write(plane.start("ann", task="Add a list").path, {"list.txt": "milk\n"})
    [opened] = (report := plane.pr(["ann"])).results
    assert (report.forge, opened.result, opened.number) == ("Folder", "opened", 1)
    assert plane.pr().results[0].result == "unchanged"

    write(remote, {"requests/1-a.txt": "And eggs."})
    forge = plane.host.hook.interlock_forge(plane=plane, url=str(remote))
    request = forge.find(opened.branch)
    assert (request.head, request.proposal.title) == (opened.head, "Add a list")
    assert [each.text for each in forge.feedback(request)] == ["And eggs."]
    write(remote, {opened.url: Path(opened.url).read_text().replace('"open"', '"closed"')})
    assert plane.pr().results[0].result == "closed"

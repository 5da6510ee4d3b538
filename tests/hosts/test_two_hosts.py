"""Two clones, each with its own home, that share only a PostgreSQL server and a bare remote."""

import base64
import os
import random
import shutil
import string
import zlib
from contextlib import ExitStack

import pytest

from interlock import InterlockError, Plane
from interlock_agents.status.overview import overview
from interlock_work.tables import TEXTS
from tests.edits.crew import CART, PROJECT, Hand
from tests.support import cli, commit, git, write

SHARED = (
    'test = "true"\nland.allow = ["untested-merge"]\n\n[git]\nremote = "origin"\npublic = ["samples/**"]\n'
)
SECRET = "xoxb-" + "-".join(
    "".join(random.Random(size).choices(alphabet, k=size))
    for size, alphabet in ((12, string.digits), (13, string.digits), (24, string.ascii_letters))
)


class Host:
    def __init__(self, folder, origin, url):
        self.repo, self.url = folder / "repo", url
        shutil.copytree(os.environ["HOME"], folder / "home")
        git(folder, "clone", "-q", "--no-local", str(origin), "repo")
        self.env = os.environ | {"HOME": str(folder / "home"), "INTERLOCK_DB": url}
        self.plane = Plane.open(url, repo=self.repo)

    def run(self, folder, *args):
        return cli(folder, *args, env=self.env)

    def land(self, *names):
        return self.plane.land(list(names), push=True)


@pytest.fixture
def settings():
    return SHARED


@pytest.fixture
def origin(repo, tmp_path, settings):
    commit(repo, PROJECT | {".interlock.toml": settings})
    git(tmp_path, "clone", "-q", "--bare", str(repo), "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def hosts(origin, tmp_path, postgres_url):
    made = [Host(tmp_path / name, origin, postgres_url) for name in ("east", "west")]
    with ExitStack() as stack:
        for host in made:
            stack.enter_context(host.plane)
        yield made


@pytest.fixture
def pair(hosts):
    return [Hand.start(host.plane, name) for host, name in zip(hosts, ("ann", "bob"), strict=True)]


def test_a_pair_goes_through_conflict_sync_and_landing(origin, hosts, pair):
    (east, west), (ann, bob) = hosts, pair
    ann.shell(ann.changed("notes.txt", "note 3", "three"), "commit", "-qam", "Spell it out")
    ann.edit("cart.py", "20", "21")
    away = ann.root.rename(ann.root.with_name("out-of-reach"))
    denial = bob.edit("cart.py", "20", "22").denial
    assert "+RATE = 21" in denial
    assert "`interlock sync --with ann`" in denial
    assert west.run(bob.root, "sync", "--with", "ann").returncode == 0
    assert "three" in bob.text("notes.txt")
    assert bob.edit("cart.py", "21", "22").denial is None
    assert [(a.name, a.local, len(a.files)) for a in overview(west.plane).agents] == [
        ("ann", False, 2),
        ("bob", True, 1),
    ]
    away.rename(ann.root)
    assert ann.edit("cart.py", "title", "upper").denial is None
    assert west.land("bob").results[0].result == "waiting"
    assert east.run(east.repo, "land", "ann", "--push").returncode == 0
    assert west.land("bob").landed == ["bob"]
    assert git(origin, "show", "main:cart.py") + "\n" == CART.replace("20", "22").replace("title", "upper")
    assert (west.repo / "cart.py").read_text() == CART.replace("20", "22").replace("title", "upper")
    assert git(origin, "for-each-ref", "refs/interlock/") == ""


def test_work_that_the_other_host_landed_is_held_against_edits(hosts, pair):
    ann, bob = pair
    ann.edit("cart.py", "20", "21")
    hosts[0].land("ann")
    assert "Run `interlock sync`" in bob.edit("cart.py", "20", "22").denial
    assert bob.sync().files == ("cart.py",)


def test_one_host_lands_a_ring_that_spans_both(origin, hosts, pair):
    ann, bob = pair
    ann.edit("cart.py", "20", "21")
    bob.sync("ann")
    bob.edit("notes.txt", "note 3", "three")
    assert ann.sync("bob").ring == ("ann", "bob")
    assert "--push" in hosts[0].plane.land(["ann", "bob"]).results[1].hint
    assert hosts[0].land("ann", "bob").landed == ["ann", "bob"]
    assert bob.edit("notes.txt", "three", "drei").denial is None
    assert hosts[1].land("bob").landed == ["bob"]
    assert "drei" in git(origin, "show", "main:notes.txt")


def test_a_push_that_loses_the_race_is_merged_and_tested_again(origin, hosts, pair, tmp_path):
    (east, west), (ann, _) = hosts, pair
    ann.edit("cart.py", "20", "21")
    theirs = commit(west.repo, {"other.txt": "x\n"})
    runs = tmp_path / "runs"
    test = f"ls >> {runs}; git -C {west.repo} push -q origin main"
    assert east.plane.land(["ann"], push=True, test=test).landed == ["ann"]
    assert [runs.read_text().count(name) for name in ("cart.py", "other.txt")] == [2, 1]
    assert theirs in git(origin, "rev-list", "main")
    assert git(origin, "rev-parse", "main") == git(east.repo, "rev-parse", "main")


def test_a_remote_that_refuses_leaves_both_branches_where_they_were(origin, hosts, pair):
    pair[0].edit("cart.py", "20", "21")
    before = git(origin, "rev-parse", "main")
    write(origin, {"hooks/pre-receive": "#!/bin/sh\necho protected >&2\nexit 1\n"})
    (origin / "hooks/pre-receive").chmod(0o755)
    assert "protected" in hosts[0].land("ann").results[0].reason
    assert git(hosts[0].repo, "rev-parse", "main") == git(origin, "rev-parse", "main") == before


def test_work_on_a_host_that_is_cut_off_past_its_lease_keeps_its_place(origin, hosts, monkeypatch):
    east, west = hosts
    ann = Hand.start(east.plane, "ann", scope=["cart.py"])
    ann.edit("cart.py", "20", "21")
    with east.plane.read() as tx:
        now = type(tx).now
    monkeypatch.setattr(type(tx), "now", lambda self: now(self) + 901)
    refused = west.plane.start("bob", scope=["cart.py"])
    assert not refused.started and "ann" in str(refused)
    assert not ann.edit("cart.py", "title", "upper").denial
    assert east.land("ann").landed == ["ann"]
    assert "RATE = 21" in git(origin, "show", "main:cart.py")


def test_a_secret_stays_on_its_host(origin, hosts, pair):
    (east, west), (ann, bob) = hosts, pair
    ann.write({"cart.py": CART.replace("20", "21") + f'\nTOKEN = "{SECRET}"\n'})
    assert bob.edit("cart.py", "20", "22").denial
    with west.plane.read() as tx:
        assert not any(SECRET.encode() in zlib.decompress(base64.b64decode(t.packed)) for t in TEXTS.scan(tx))
    with pytest.raises(InterlockError, match=r"secret to cart\.py"):
        bob.sync("ann")
    assert "secret" in ann.shell({}, "commit", "-qam", "Oops")
    ann.write({"cart.py": CART.replace("20", "21")})
    assert "secret" in east.land("ann").results[0].reason
    assert git(origin, "for-each-ref", "refs/interlock/") == ""
    ann.shell({"samples/token.txt": SECRET}, "reset", "-q", "HEAD^")
    assert east.land("ann").landed == ["ann"]


@pytest.mark.parametrize("settings", ['test = "true"\n'])
def test_no_snapshot_leaves_until_a_remote_is_configured(origin, pair):
    ann, bob = pair
    ann.shell(ann.changed("cart.py", "20", "21"), "commit", "-qam", "Raise")
    ann.sync()
    assert "+RATE = 21" in bob.edit("cart.py", "20", "22").denial
    with pytest.raises(InterlockError, match="another host"):
        bob.sync("ann")
    assert git(origin, "for-each-ref", "refs/interlock/") == ""

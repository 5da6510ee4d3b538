"""What live sync must keep off the remote and the server."""

import base64
import subprocess
import zlib

import pytest

from interlock import InterlockError
from interlock_agents.events import Moment
from interlock_work.tables import TEXTS
from tests.edits.crew import Hand
from tests.hosts.test_two_hosts import SECRET, hosts, origin, pair, settings  # noqa: F401
from tests.support import write


@pytest.fixture
def sent(origin, hosts):  # noqa: F811
    """`sent()` is all that the remote and the store hold."""

    def everything():
        objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
        with hosts[0].plane.read() as tx:
            texts = [zlib.decompress(base64.b64decode(each.packed)) for each in TEXTS.scan(tx)]
            rows = [value for _, value in tx.read([(b"", b"\xff")])]
        return b"".join([subprocess.check_output(objects, cwd=origin), *texts, *rows])

    return everything


def test_a_new_private_file_stays_on_its_host(pair, sent):  # noqa: F811
    ann, bob = pair
    ann.write({"prod.env": "DB_PASSWORD=swordfish\n", "notes.txt": "plain words\n"})
    ann.write({"client.p12": b"\0swordfish"})
    assert "secret to" in ann.event(Moment.STOP).context + ann.news()
    with pytest.raises(InterlockError, match="adds a secret"):
        bob.sync("ann")
    assert (b"plain words" in sent(), b"swordfish" in sent()) == (True, False)


def test_what_is_left_out_is_not_sent_and_does_not_stop_the_rest(hosts, pair, sent):  # noqa: F811
    ann, bob = pair
    ann.write({".gitignore": "dist/\n"})
    ann.shell({}, "update-index", "--assume-unchanged", "notes.txt")
    ann.write({"nested/local.ini": "swordfish\n", "notes.txt": "swordfish\n"})
    ann.event(Moment.STOP)
    assert [each.path for each in hosts[1].plane.diff("ann").files] == [".gitignore"]
    assert bob.sync("ann").files == (".gitignore",)
    assert b"swordfish" not in sent()


def test_a_warning_that_quotes_another_agent_has_no_secret(hosts, pair, sent):  # noqa: F811
    ann, eve = pair[0], Hand.start(hosts[0].plane, "eve")
    ann.write({"prod.env": "DB_PASSWORD=swordfish\n", "keys.py": f'KEY = "{SECRET}"\n'})
    write(eve.root, {"prod.env": "DB_PASSWORD=marlin\n", "keys.py": 'KEY = ""\n'})
    assert "does not merge" in eve.shell()
    assert [word for word in (b"swordfish", b"marlin", SECRET.encode()) if word in sent()] == []

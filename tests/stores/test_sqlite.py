import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from interlock import Plane
from interlock.errors import StoreError
from interlock.tables import FORMAT_KEY
from interlock.testing import StoreSuite
from interlock_sqlite.store import SQLiteStore
from tests.support import git, intent


class TestConformance(StoreSuite):
    @pytest.fixture
    def open_store(self, tmp_path):
        return lambda: SQLiteStore(str(tmp_path / "new folder" / "plane.db"))


def test_a_claim_binds_in_every_worktree_and_subfolder(repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    (repo / "sub").mkdir()
    assert Plane.open(repo=tmp_path / "linked").admit(intent("a", "x.py")).allowed
    assert not Plane.open(repo=repo / "sub").admit(intent("b", "x.py")).allowed
    assert git(repo, "status", "--porcelain") == ""


def test_the_habitual_path_means_the_shared_store(repo, monkeypatch):
    monkeypatch.chdir(repo)
    Plane.open().admit(intent("a", "x.py"))
    assert not Plane.open(".claim-plane/plane.db").admit(intent("b", "x.py")).allowed
    assert not (repo / ".claim-plane").exists()


def test_another_program_s_database_is_refused_untouched(repo, monkeypatch):
    monkeypatch.chdir(repo)
    path = repo / ".claim-plane" / "plane.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE intents (id)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="another program"):
        Plane.open(".claim-plane/plane.db").intents()
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, ["plane.db"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"junk" * 2000,
        lambda b: b[:4096] + b"\xaa" * (len(b) - 4096),
        lambda b: b[:6000],
        lambda b: b"",
    ],
    ids=["overwritten", "pages", "cut short", "emptied"],
)
def test_a_damaged_store_is_reported_and_kept(tmp_path, damage):
    path = tmp_path / "plane.db"
    with Plane.open(path, repo=tmp_path) as plane:
        plane.admit(intent("a", "x.py"))
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(StoreError) as raised, Plane.open(path, repo=tmp_path) as plane:
        plane.admit(intent("b", "x.py"))
    assert "kept" in raised.value.hint
    assert path.read_bytes() == damaged


def test_a_full_disk_loses_nothing(tmp_path):
    with Plane.open(tmp_path / "plane.db", repo=tmp_path) as plane:
        plane.admit(intent("a", "x.py"))
        with plane.read() as tx:
            tx.connection.pragma("max_page_count", 1)
        with pytest.raises(StoreError, match="full"):
            plane.admit(intent("b", "y.py", metadata={"notes": "n" * 100_000}))
        assert [record.intent_id for record in plane.intents()] == ["a"]


def test_a_backup_made_by_vacuum_into_takes_writes(tmp_path):
    with Plane.open(tmp_path / "plane.db", repo=tmp_path) as plane:
        plane.admit(intent("a", "x.py"))
    with closing(sqlite3.connect(tmp_path / "plane.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    with Plane.open(tmp_path / "backup.db", repo=tmp_path) as plane:
        assert [plane.admit(intent(name, f"{name}.py")).allowed for name in "xy"] == [False, True]


def test_a_later_format_is_refused(tmp_path):
    with Plane.open(tmp_path / "plane.db", repo=tmp_path) as plane, plane.write() as tx:
        tx.write({FORMAT_KEY: b"2"})
    with pytest.raises(StoreError, match="format 2"):
        Plane.open(tmp_path / "plane.db", repo=tmp_path).intents()


def test_a_memory_store_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plane = Plane.open(":memory:")
    assert plane.admit(intent("a", "x.py")).allowed and not plane.admit(intent("b", "x.py")).allowed
    assert os.listdir(tmp_path) == []


WRITER = """
import itertools, sys
from interlock import Plane
plane = Plane.open(sys.argv[1], repo=sys.argv[2])
for n in itertools.count():
    assert plane.claim(f"{sys.argv[3]}/{n}", owner="w", claim_type="scope").granted
    print(f"{sys.argv[3]}/{n}", flush=True)
"""


def test_killed_writers_lose_no_acknowledged_write(tmp_path):
    path = tmp_path / "plane.db"
    command = [sys.executable, "-c", WRITER, path, tmp_path]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "abc"]
    acknowledged = []
    for writer in writers:
        acknowledged += [writer.stdout.readline().strip() for _ in range(10)]
        writer.send_signal(signal.SIGKILL)
        acknowledged += [
            line[:-1] for line in writer.communicate()[0].splitlines(True) if line.endswith("\n")
        ]
    with closing(sqlite3.connect(path)) as check:
        assert check.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert set(acknowledged) <= {grant.identifier for grant in Plane.open(path, repo=tmp_path).claims()}


def test_the_habitual_path_is_shared_however_it_is_reached(repo, tmp_path, monkeypatch):
    Plane.open(repo=repo).admit(intent("a", "x.py"))
    (repo / "sub").mkdir()
    monkeypatch.chdir(repo / "sub")
    relative = Plane.open("../.claim-plane/plane.db")
    from_afar = Plane.open(repo / ".claim-plane/plane.db", repo=tmp_path)
    (repo / ".interlock.toml").write_text('db = ".claim-plane/plane.db"')
    assert [len(plane.intents()) for plane in (relative, from_afar, Plane.open())] == [1, 1, 1]


def test_a_store_in_settings_is_found_from_the_root_or_the_home_folder(repo):
    for given, meant in ("state.db", repo / "state.db"), ("~/state.db", f"{os.environ['HOME']}/state.db"):
        (repo / ".interlock.toml").write_text(f'db = "{given}"')
        assert Plane.open(repo=repo).db == str(meant)


def test_a_store_moved_from_under_a_process_is_neither_used_nor_replayed(tmp_path):
    path = tmp_path / "plane.db"
    with Plane.open(path, repo=tmp_path) as resident:
        resident.admit(intent("a", "x.py"))
        path.rename(tmp_path / "aside.db")
        with pytest.raises(StoreError, match="its log is still there"):
            Plane.open(path, repo=tmp_path).intents()
        for part in ("-wal", "-shm"):
            os.rename(f"{path}{part}", tmp_path / f"aside.db{part}")
        assert Plane.open(path, repo=tmp_path).admit(intent("b", "y.py")).allowed
        with pytest.raises(StoreError, match="removed or replaced"):
            resident.admit(intent("c", "y.py"))

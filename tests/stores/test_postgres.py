import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from interlock import Plane, dump
from interlock.errors import StoreError
from interlock.testing import StoreSuite
from interlock_postgres.store import PostgresStore
from tests.postgres import PASSWORD, Postgres
from tests.support import cli, commit, git, intent, op


class TestConformance(StoreSuite):
    @pytest.fixture
    def open_store(self, postgres_url):
        return lambda: PostgresStore(postgres_url, "one")


def test_clones_share_a_plane_and_other_repositories_do_not(repo, tmp_path, postgres_url):
    git(tmp_path, "clone", "-q", repo, "clone")
    git(tmp_path, "init", "-q", "other")
    commit(tmp_path / "other", {"other.txt": ""})
    for folder, name, allowed in [
        (repo, "a", True),
        (tmp_path / "clone", "b", False),
        (tmp_path / "other", "c", True),
    ]:
        with Plane.open(postgres_url, repo=folder) as plane:
            assert plane.admit(intent(name, "x.py")).allowed is allowed


def test_repositories_do_not_wait_for_or_wake_each_other(postgres_url):
    with (
        closing(PostgresStore(postgres_url, "one")) as one,
        closing(PostgresStore(postgres_url, "two")) as two,
    ):
        cursor = one.wait(None, 0)
        with one.transaction(), two.transaction() as tx:
            tx.write({b"a": b"1"})
        assert one.wait(cursor, 0.05) == cursor


def test_leases_follow_the_server_s_clock(repo, postgres_url, monkeypatch):
    with Plane.open(postgres_url, repo=repo) as plane:
        plane.admit(intent("a", "x.py"))
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + 86400)
        assert not plane.admit(intent("b", "x.py")).allowed


def test_a_client_that_hangs_is_cut_off_and_its_writes_are_lost(postgres_url):
    hung, other = PostgresStore(postgres_url, "one", stall_seconds=1), PostgresStore(postgres_url, "one")
    with closing(hung), closing(other):
        with pytest.raises(StoreError), hung.transaction() as stalled:
            stalled.write({b"holder": b"hung"})
            with other.transaction() as tx:
                tx.write({b"holder": b"other"})
        with hung.transaction(write=False) as tx:
            assert tx.read([(b"", b"z")]) == [(b"holder", b"other")]


def test_export_and_import_move_a_live_project_whole(repo, tmp_path, postgres_url):
    with Plane.open(repo=repo) as old, Plane.open(postgres_url, repo=repo) as new:
        old.admit(intent("a", "café.py"))
        old.admit(intent("b", op("read", "file", "café.py")))
        old.amend(intent("a", "other.py"))
        (tmp_path / "all.jsonl").write_bytes(b"".join(old.export()))
        new.import_(tmp_path / "all.jsonl")
        assert b"".join(new.export()) == b"".join(old.export())
        assert dump(new.context("b")) == dump(old.context("b"))
        assert new.admit(intent("c", "other.py")).kind == "serialize"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://interlock:wrong-hunter2@127.0.0.1:{port}/postgres",
        "postgresql://interlock:a@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://interlock:hunter2/b@127.0.0.1:{port}/postgres",
        "postgresql://interlock:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql://interlock@127.0.0.1:{port}/postgres?password=hunter2&nonsense",
        "postgresql:/interlock:hunter2@127.0.0.1:{port}/postgres",
        "postgersql://interlock:hunter2@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} password=hunter2",
        "postgresql://127.0.0.1:hunter2/postgres",
        "postgresql://127.0.0.1?password=hunter2@127.0.0.1:{port}",
    ],
)
def test_no_error_shows_the_password(repo, postgres, url):
    done = cli(repo, "--db", url.format(port=postgres.port), "intents")
    assert (done.returncode, done.stdout) == (1, "")
    assert "hint:" in done.stderr and "hunter2" not in done.stderr
    assert git(repo, "status", "--porcelain") == ""


def test_a_killed_server_gives_no_file_two_winners_and_loses_no_yes(tmp_path):
    answers, errors, flowing = [], [], threading.Event()

    def client(number):
        files = random.Random(number).sample(range(20), 20)
        with Plane.open(server.url, repo=tmp_path) as plane:
            for file in files:
                for _ in range(600):
                    try:
                        allowed = plane.admit(intent(f"{number}-{file}", f"{file}.py")).allowed
                        break
                    except StoreError as error:
                        errors.append(error.message)
                        time.sleep(0.2)
                answers.append((f"{number}-{file}", file, allowed))
                if len(answers) >= 12:
                    flowing.set()

    with closing(Postgres()) as server, ThreadPoolExecutor(16) as threads:
        racing = [threads.submit(client, number) for number in range(16)]
        assert flowing.wait(60)
        server.kill()
        server.start()
        for each in racing:
            each.result()
        with Plane.open(server.url, repo=tmp_path) as plane:
            stored = {record.intent_id: record.state == "admitted" for record in plane.intents()}
    assert errors and PASSWORD not in "".join(errors)
    assert Counter(file for _, file, allowed in answers if allowed) == dict.fromkeys(range(20), 1)
    assert stored == {name: allowed for name, _, allowed in answers}

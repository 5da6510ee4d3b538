"""What every store must do."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from interlock.errors import StoreError
from interlock.plane import Plane
from interlock.store import Store
from interlock.tables import MAX_KEY_BYTES

Opener = Callable[[], Store]
EVERYTHING = [(b"", b"\xff")]


def _put(store: Store, rows: dict[bytes, bytes | None]) -> None:
    with store.transaction() as tx:
        tx.write(rows)


def _contents(store: Store) -> dict[bytes, bytes]:
    with store.transaction(write=False) as tx:
        return dict(tx.read(EVERYTHING))


class StoreSuite:
    """Supply the fixture `open_store`: a function that opens the same, initially empty, store anew."""

    @pytest.fixture
    def store(self, open_store: Opener) -> Iterator[Store]:
        with closing(open_store()) as opened:
            yield opened

    @pytest.fixture
    def peer(self, open_store: Opener) -> Iterator[Store]:
        with closing(open_store()) as opened:
            yield opened

    def test_keys_sort_as_bytes(self, store: Store) -> None:
        keys = [b"a", b"a\0", b"a\0b", b"B", b"b", "é".encode(), b"a b", bytes(range(1, 241)) * 10]
        assert len(keys[-1]) == MAX_KEY_BYTES
        _put(store, dict.fromkeys(keys, b"\0\xff"))
        assert list(_contents(store).items()) == [(key, b"\0\xff") for key in sorted(keys)]

    def test_spans_are_half_open_and_each_has_the_limit(self, store: Store) -> None:
        _put(store, {bytes([key]): b"" for key in b"abcdef"})
        spans = [(b"d", b"g"), (b"x", b"y"), (b"a", b"d")]
        with store.transaction(write=False) as tx:
            assert b"".join(key for key, _ in tx.read(spans)) == b"defabc"
            assert b"".join(key for key, _ in tx.read(spans, limit=2)) == b"deab"
            assert b"".join(key for key, _ in tx.read(spans, limit=2, reverse=True)) == b"fecb"
            assert tx.read([]) == []

    def test_a_writer_reads_its_own_changes(self, store: Store) -> None:
        _put(store, {b"a": b"1", b"b": b"1"})
        with store.transaction() as tx:
            tx.write({b"a": None, b"b": b"2", b"c": b"2", b"never": None})
            assert tx.read(EVERYTHING) == [(b"b", b"2"), (b"c", b"2")]
            tx.write({b"c": None, b"a": b"3"})
        assert _contents(store) == {b"a": b"3", b"b": b"2"}

    def test_an_exception_undoes_the_transaction(self, store: Store) -> None:
        with pytest.raises(KeyError), store.transaction() as tx:
            tx.write({b"a": b"1"})
            tx.read(EVERYTHING)
            raise KeyError
        assert _contents(store) == {}

    def test_a_reader_cannot_write(self, store: Store) -> None:
        with pytest.raises(StoreError), store.transaction(write=False) as tx:
            tx.write({b"a": b"1"})

    def test_commits_outlive_the_handle(self, open_store: Opener) -> None:
        with closing(open_store()) as first:
            _put(first, {b"a": b"x" * 2**20})
        with closing(open_store()) as second:
            assert _contents(second) == {b"a": b"x" * 2**20}

    def test_a_reader_keeps_its_snapshot_and_holds_up_no_writer(self, store: Store, peer: Store) -> None:
        _put(store, {b"a": b"old"})
        with store.transaction(write=False) as tx:
            before = tx.read(EVERYTHING)
            _put(peer, {b"a": b"new"})
            assert tx.read(EVERYTHING) == before == [(b"a", b"old")]

    def test_a_writer_neither_holds_up_a_reader_nor_shows_early(self, store: Store, peer: Store) -> None:
        with store.transaction() as tx:
            tx.write({b"a": b"1"})
            tx.read(EVERYTHING)
            assert _contents(peer) == {}

    def test_writers_take_turns(self, store: Store, peer: Store) -> None:
        def count(handle: Store) -> None:
            for _ in range(15):
                with handle.transaction() as tx:
                    tx.write({b"n": dict(tx.read(EVERYTHING)).get(b"n", b"") + b"."})

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(count, [store, store, peer, peer]))
        assert _contents(store) == {b"n": b"." * 60}

    def test_the_clock_stands_still_only_within_a_transaction(self, store: Store) -> None:
        with store.transaction() as tx:
            first = tx.now()
            time.sleep(0.01)
            assert tx.now() == first == pytest.approx(time.time(), abs=600)
        with store.transaction(write=False) as tx:
            assert tx.now() > first

    def test_wait_ends_on_a_commit_from_anywhere(self, store: Store, peer: Store) -> None:
        cursor = store.wait(None, 0)
        _contents(peer)
        assert store.wait(cursor, 0.05) == cursor
        writer = threading.Timer(0.05, _put, [peer, {b"a": b"1"}])
        writer.start()
        after_peer = store.wait(cursor, 60)
        writer.join()
        _put(store, {b"a": b"2"})
        assert len({cursor, after_peer, store.wait(after_peer, 60)}) == 3

    def test_the_kernel_runs_on_it(self, store: Store, peer: Store, tmp_path: Path) -> None:
        here, there = (Plane.from_store(handle, repo=tmp_path) for handle in (store, peer))
        assert here.claim("src/**", owner="a", claim_type="scope").granted
        assert there.claim("src/app.py", owner="b", claim_type="scope").incumbent == "a"

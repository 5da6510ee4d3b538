import errno
import os
import sys
from contextlib import closing

import pytest

from interlock.errors import StoreError
from interlock_sqlite.store import SQLiteStore

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS syncs through fcntl")


def test_a_write_is_synced_after_its_commit_and_before_it_returns(tmp_path, monkeypatch):
    path, synced = str(tmp_path / "plane.db"), []

    def fdatasync(descriptor):
        with other.transaction(write=False) as tx:
            synced.append((os.fstat(descriptor).st_ino, tx.read([(b"a", b"b")])))

    with closing(SQLiteStore(path)) as store, closing(SQLiteStore(path)) as other:
        monkeypatch.setattr(os, "fdatasync", fdatasync)
        with store.transaction() as tx:
            tx.write({b"a": b"1"})
        assert synced == [(os.stat(path + "-wal").st_ino, [(b"a", b"1")])]


def test_a_write_that_cannot_be_synced_is_not_acknowledged(tmp_path, monkeypatch):
    def fdatasync(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    with closing(SQLiteStore(str(tmp_path / "plane.db"))) as store:
        monkeypatch.setattr(os, "fdatasync", fdatasync)
        with pytest.raises(StoreError, match="cannot be synced"), store.transaction() as tx:
            tx.write({b"a": b"1"})

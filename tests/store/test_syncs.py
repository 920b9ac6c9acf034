"""Where fsync stops at the drive's cache, as on macOS, every promise waits for a full sync."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

from state.store.database import Database
from state.store.disk import sync
from state.store.errors import StoreError
from streamer import Recommender

FULL = 51
PLAY = {"user": "ana", "played_at": 1_700_000_000, "track_id": "t"}


class Mac:
    """Records the inode of each full sync."""

    def __init__(self):
        self.events, self.error = [], None

    def fcntl(self, descriptor, command):
        assert command == FULL
        if self.error:
            raise OSError(self.error, os.strerror(self.error))
        self.events.append(os.fstat(descriptor).st_ino)


@pytest.fixture
def mac(monkeypatch):
    mac = Mac()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", mac.fcntl)
    monkeypatch.setattr(os, "fsync", lambda _: mac.events.append("fsync"))
    return mac


def test_the_journal_and_the_tables_are_on_disk_before_anything_counts_on_them(
    tmp_path, mac, monkeypatch
):
    write = Database.write
    monkeypatch.setattr(Database, "write", lambda *it: (mac.events.append("write"), write(*it)))
    with Recommender(tmp_path) as recommender:
        full = (tmp_path / "rocksdb").stat().st_ino
        mac.events.clear()
        recommender.add(PLAY)
        assert mac.events == ["write", full]
        mac.events.clear()
    assert mac.events[:3] == [full, "write", full]


@pytest.mark.parametrize("write", [Recommender.backup, Recommender.export])
def test_a_file_is_on_disk_and_then_its_name(tmp_path, mac, write):
    with Recommender() as recommender:
        write(recommender, tmp_path / "file")
    assert mac.events == [(tmp_path / "file").stat().st_ino, tmp_path.stat().st_ino]


def test_a_file_system_without_full_syncs_gets_a_plain_one(mac):
    mac.error = errno.ENOTSUP
    sync(Path(__file__))
    assert mac.events == ["fsync"]


def test_a_full_sync_that_fails_acknowledges_nothing(tmp_path, mac):
    with Recommender(tmp_path) as recommender:
        mac.error = errno.EIO
        with pytest.raises(StoreError, match="Input/output error"):
            recommender.add(PLAY)

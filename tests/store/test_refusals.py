"""A store opens whole or says why not, and how to go on."""

import resource
import shutil
from contextlib import closing, contextmanager

import pytest

from scoring.settings import EngineSettings
from state.errors import SettingsChanged
from state.settings import TableSettings
from state.store.backup import restore_backup
from state.store.errors import (
    Damaged,
    DiskFull,
    FolderInUse,
    NotAStore,
    StoreError,
    WrongFeed,
    WrongFormat,
)
from streamer import Recommender
from streamer.durable import DurableEngine
from tests.support.logs import START, checked, observed, random_messages
from topics.positions import LogPosition


def plays(first, count):
    numbers = range(first, first + count)
    return [{"user": "ana", "played_at": START + 60 * i, "track_id": f"t{i}"} for i in numbers]


@pytest.fixture
def folder(tmp_path):
    with Recommender(tmp_path / "data") as recommender:
        recommender.add(plays(0, 200))
    return tmp_path / "data"


@pytest.fixture
def crashed(folder, tmp_path):
    """A checkpoint, and acknowledged plays that only the write-ahead log holds."""
    with Recommender(folder) as recommender:
        for first in range(200, 400, 20):
            recommender.add(plays(first, 20))
        return shutil.copytree(folder, tmp_path / "crashed")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0xFF
    path.write_bytes(data)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def remove(path):
    path.unlink()


def test_a_crashed_store_opens_whole(crashed):
    with Recommender(crashed) as recommender:
        assert recommender.stats().plays == 400


@pytest.mark.parametrize("harm", [flip, halve, remove])
@pytest.mark.parametrize("pattern", ["*.sst", "*.log", "MANIFEST-*", "CURRENT", "SEGUE-FORMAT"])
def test_damage_is_refused_every_time(crashed, pattern, harm):
    path = max(crashed.glob(f"*/{pattern}"), key=lambda path: path.stat().st_size)
    if (pattern, harm) == ("SEGUE-FORMAT", halve):
        path.write_bytes(b"")
    harm(path)
    for read_only in (True, False, False):
        with pytest.raises(Damaged, match="segue restore"):
            Recommender(crashed, read_only=read_only)


def test_the_loss_of_a_journal_can_be_accepted(crashed):
    for log in crashed.glob("*/*.log"):
        log.unlink()
    with pytest.raises(Damaged, match="the last 10 batches"):
        Recommender(crashed)
    (crashed / "rocksdb" / "SEGUE-BATCHES").write_bytes(b"")
    with Recommender(crashed) as recommender:
        assert recommender.stats().plays == 200


def test_a_newer_format_is_left_untouched(folder):
    (folder / "rocksdb" / "SEGUE-FORMAT").write_text("99")
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    with pytest.raises(WrongFormat, match=r"format 99, newer .* Upgrade"):
        Recommender(folder)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_a_folder_has_one_writer_or_any_number_of_readers(folder):
    with Recommender(folder):
        for read_only in (False, True):
            with pytest.raises(FolderInUse, match="in use"):
                Recommender(folder, read_only=read_only)
    with Recommender(folder, read_only=True) as first, Recommender(folder, read_only=True):
        with pytest.raises(FolderInUse):
            Recommender(folder)
        with pytest.raises(StoreError, match="read-only"):
            first.add(plays(0, 1))


def test_other_folders_and_files_are_left_alone(tmp_path):
    (tmp_path / "song.flac").touch()
    with pytest.raises(NotAStore):
        Recommender(tmp_path / "song.flac")
    with pytest.raises(NotAStore, match="no store"):
        Recommender(tmp_path / "missing", read_only=True)
    assert [path.name for path in tmp_path.iterdir()] == ["song.flac"]
    Recommender(tmp_path).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rocksdb", "song.flac"]


def test_a_store_can_start_beside_tokens_and_an_unfinished_one(tmp_path):
    (tmp_path / "tokens.json").write_text("[]")
    (tmp_path / "rocksdb.new").mkdir()
    (tmp_path / "rocksdb.new" / "CURRENT").write_text("half written")
    with Recommender(tmp_path) as recommender:
        assert recommender.add(plays(0, 1)).plays == 1


def test_only_the_owner_can_enter(folder):
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700] * 2


def test_changed_table_settings_take_a_rebuild(tmp_path):
    changed = EngineSettings(tables=TableSettings(session_gap=300, pair_window=2))
    messages = random_messages(1, 200)
    with Recommender(tmp_path) as recommender:
        recommender.add(messages)
    with pytest.raises(SettingsChanged, match="segue rebuild"):
        Recommender(tmp_path, changed)
    DurableEngine(tmp_path, changed, rebuild=True).close()
    expected = DurableEngine(None, changed)
    expected.apply(checked(messages))
    with closing(DurableEngine(tmp_path)) as rebuilt:
        assert rebuilt.engine.settings == changed
        assert observed(rebuilt.engine) == observed(expected.engine)


def test_a_folder_is_fed_by_kafka_or_directly_and_never_both(folder, tmp_path):
    with pytest.raises(WrongFeed, match="segue export"):
        DurableEngine(folder, fed_by="kafka")
    with closing(DurableEngine(tmp_path / "fed", fed_by="kafka")) as durable:
        durable.apply(checked(plays(0, 3)), LogPosition("plays", "id", {0: 3}))
    with pytest.raises(WrongFeed, match="--broker"):
        DurableEngine(tmp_path / "fed", fed_by="direct")
    with Recommender(tmp_path / "fed") as recommender:
        with pytest.raises(WrongFeed, match="--broker"):
            recommender.add(plays(3, 1))
        assert recommender.stats().plays == 3


@contextmanager
def room_for(size):
    """Writes fail as on a full disk, part-way through a file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_refuses_plays_and_keeps_the_acknowledged_ones(folder):
    with Recommender(folder) as recommender:
        recommender.add(plays(200, 100))
        with room_for(100_000), pytest.raises(DiskFull, match="free some space"):
            recommender.add(plays(300, 5000))
        with pytest.raises(StoreError, match="opened again"):
            recommender.recommend()
    with Recommender(folder) as recommender:
        assert recommender.stats().plays == 300


def test_a_full_disk_in_a_checkpoint_or_a_backup_loses_nothing(folder, tmp_path):
    recommender = Recommender(folder)
    recommender.add(plays(200, 5000))
    with room_for(100_000):
        with pytest.raises(DiskFull):
            recommender.backup(tmp_path / "backup")
        assert recommender.stats().plays == 5200
        with pytest.raises(DiskFull):
            recommender.close()
    assert list(tmp_path.iterdir()) == [folder]
    with Recommender(folder) as recommender:
        assert recommender.stats().plays == 5200


@pytest.mark.parametrize("harm", [flip, halve])
def test_a_damaged_backup_makes_no_store(folder, tmp_path, harm):
    with Recommender(folder) as recommender:
        recommender.backup(backup := tmp_path / "backup")
    harm(backup)
    with pytest.raises(StoreError, match="damaged, or is not a Segue backup"):
        restore_backup(backup, tmp_path / "restored")
    assert not list(tmp_path.glob("restored/*"))


def test_backups_and_restores_overwrite_nothing(folder, tmp_path):
    with Recommender(folder) as recommender:
        recommender.backup(backup := tmp_path / "backup")
        with pytest.raises(StoreError, match="already exists"):
            recommender.backup(backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    with pytest.raises(NotAStore, match="already holds a store"):
        restore_backup(backup, folder)

"""A backup, an export or a restore appears whole, or leaves no copy that nobody knows of."""

import errno
import io
import os
import shutil
import signal
import time
from contextlib import closing

import pytest

from replay.writing import write_export
from state.settings import TableSettings
from state.steps import finish
from state.store.backup import restore_backup, write_backup
from state.store.errors import NotAStore, StoreError
from state.store.folder import locked, require_store
from state.store.manifest import Checkpoint, Manifest
from state.store.store import create
from streamer import Recommender
from topics.errors import SegueError

MANIFEST = Manifest(tables=TableSettings(), checkpoint=Checkpoint(written_at=time.time()))
LINES = b"{}\n" * io.DEFAULT_BUFFER_SIZE
WRITERS = {
    "backup": lambda path, blocks: finish(write_backup(path, MANIFEST, (("a", b) for b in blocks))),
    "export": write_export,
}


def refuse(code):
    def call(*_, **__):
        raise OSError(code, os.strerror(code))

    return call


@pytest.fixture(params=["this system", "no unnamed files", "no links either"])
def system(request, monkeypatch):
    if request.param == "no unnamed files":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elif request.param == "no links either":
        # Opening a folder for writing fails, as O_TMPFILE does on FAT.
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY, raising=False)
        monkeypatch.setattr(os, "link", refuse(errno.EPERM))
    return request.param


def kill_part_way(write):
    def blocks():
        yield LINES
        os.kill(os.getpid(), signal.SIGKILL)

    if (child := os.fork()) == 0:
        try:
            write(blocks())
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_leaves_nothing_or_else_a_plain_draft_until_the_next_write(tmp_path, system, writer):
    kill_part_way(lambda blocks: WRITERS[writer](tmp_path / "monday", blocks))
    unnamed = system == "this system" and hasattr(os, "O_TMPFILE")
    assert [name[:17] for name in names(tmp_path)] == ([] if unnamed else ["segue-unfinished-"])
    WRITERS[writer](tmp_path / "tuesday", [LINES])
    assert names(tmp_path) == ["tuesday"]
    assert LINES in (tmp_path / "tuesday").read_bytes()
    assert (tmp_path / "tuesday").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "write", [WRITERS["backup"], lambda path, blocks: write_export(path, blocks, replace=False)]
)
def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path, system, write):
    def blocks():
        yield LINES
        (tmp_path / "monday").write_text("another's")

    with pytest.raises(SegueError, match="exists"):
        write(tmp_path / "monday", blocks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["another's"]


def test_writers_in_one_folder_spare_each_other(tmp_path, system):
    def blocks():
        yield LINES
        write_export(tmp_path / "inner", [LINES])

    (tmp_path / "outer").write_text("old")
    write_export(tmp_path / "outer", blocks())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [LINES, LINES]


def test_a_backup_that_is_given_up_leaves_nothing(tmp_path, system):
    with closing(write_backup(tmp_path / "monday", MANIFEST, [("a", LINES)] * 3)) as steps:
        next(steps)
    assert names(tmp_path) == []


def test_only_a_file_is_replaced_and_a_link_to_it_stays(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SegueError, match="not a regular file"):
        write_export(tmp_path / "pipe", [LINES])
    (tmp_path / "link").symlink_to("file")
    with pytest.raises(StoreError, match="already exists"):
        WRITERS["backup"](tmp_path / "link", [])
    write_export(tmp_path / "link", [LINES])
    assert (tmp_path / "file").read_bytes() == LINES


def leave_a_killed_restore(folder):
    """Copies a draft part-way, since RocksDB's threads do not survive a fork."""

    def blocks():
        yield "a", LINES
        shutil.copytree(source / "rocksdb.new", folder / "rocksdb.new")
        raise InterruptedError

    source = folder.with_name("source")
    with locked(source), pytest.raises(StoreError):
        create(source, MANIFEST, blocks())


def test_a_killed_restore_is_named_to_readers_and_removed_by_any_writer(tmp_path):
    leave_a_killed_restore(folder := tmp_path / "data")
    with pytest.raises(NotAStore, match=r"unfinished restore.*rocksdb\.new"):
        Recommender(folder, read_only=True)
    assert names(folder) == ["rocksdb.new"]
    with pytest.raises(NotAStore, match="no store"):
        require_store(folder, writing=True)
    assert names(folder) == []

    with Recommender() as recommender:
        recommender.backup(tmp_path / "backup")
    leave_a_killed_restore(folder)
    restore_backup(tmp_path / "backup", folder)
    leave_a_killed_restore(folder)
    with Recommender(folder) as recommender:
        recommender.forget("ana")
    assert names(folder) == ["rocksdb"]

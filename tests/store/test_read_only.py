"""Reading a folder changes nothing in it, and needs no right to."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from streamer import Recommender
from tests.support.logs import random_messages

# Root may write anywhere, until it gives up the capability to.
READ_EVERY_WAY = """
import ctypes, os, sys
from streamer import Recommender
from streamer.cli import main

if os.geteuid() == 0:
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, nothing) == 0
try:
    open("data/rocksdb/CURRENT", "a")
except PermissionError:
    pass
else:
    sys.exit("the folder can be written")
with Recommender("data", read_only=True) as recommender:
    print(recommender.stats(digest=True).digest)
for command in ("stats", "export facts.jsonl", "backup copy.zip", "recommend --user ana"):
    sys.argv = ["segue", *command.split(), "--data", "data"]
    try:
        main()
    except SystemExit as ending:
        assert not ending.code, command
"""


@pytest.fixture
def digest(tmp_path):
    """Of a store in `data` with a checkpoint, and plays that only the write-ahead log holds."""
    with Recommender(tmp_path / "live") as recommender:
        recommender.add(random_messages(1, 100))
    with Recommender(tmp_path / "live") as recommender:
        recommender.add({"user": "ana", "played_at": 1_700_000_000, "track_id": "late"})
        shutil.copytree(tmp_path / "live", tmp_path / "data")
        return recommender.stats(digest=True).digest


def contents(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def test_a_reader_leaves_no_trace(tmp_path, digest, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = contents(tmp_path / "data")
    with Recommender(tmp_path / "data", read_only=True) as recommender:
        assert recommender.stats(digest=True).digest == digest
        recommender.backup(tmp_path / "backup")
        recommender.export(tmp_path / "export")
    assert contents(tmp_path / "data") == before
    assert list(scratch.iterdir()) == []


def test_every_reader_works_on_a_folder_that_cannot_be_written(tmp_path, digest):
    before = contents(tmp_path / "data")
    for path in before:
        path.chmod(0o500 if path.is_dir() else 0o400)
    result = subprocess.run(
        [sys.executable, "-c", READ_EVERY_WAY],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(digest) == 2
    assert contents(tmp_path / "data") == before

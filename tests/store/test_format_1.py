"""What format 1 wrote opens whole.

The fixture was written by commit a4fbb00, from invented plays. `plain` and `long-ids` are folders
as `kill -9` leaves them, with a checkpoint and a journal, and each has a backup. `plain.jsonl` is
an export, and `expected.json` has that version's counts, lists and tokens.
"""

import json
import shutil
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import asdict

from state.store.backup import restore_backup
from state.store.store import Store
from streamer import Recommender
from tests.support.engines import answers
from tests.support.http import call
from tests.support.windows import facts_of, windowed


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


def assert_whole(folder, old, **options):
    expected = json.loads((old / "expected.json").read_text())
    with Recommender(folder, **options) as recommender:
        assert asdict(recommender.stats()) == expected["stats"] | {
            "digest": None,
            "held_shards": None,
            "held_users": expected["stats"]["users"],
        }
        lists = answers(recommender._durable.engine)
        recommender.export(old / "again.jsonl")
    # `hybrid` has other weights now, and requests 1 and 2 are of modes that choose in other ways.
    for name, listed in expected["lists"].items():
        model, number = name.split()
        if model != "hybrid" and number in "03":
            assert [it["track_id"] for it in json.loads(lists[model, int(number)])] == listed, name
    before, after = ((old / it).read_text().splitlines() for it in ("plain.jsonl", "again.jsonl"))
    assert sorted(after) == sorted(before)


def format_of(folder):
    return (folder / "rocksdb" / "SEGUE-FORMAT").read_text().strip()


def test_a_folder_is_migrated_by_its_first_writer(old):
    assert_whole(old / "plain", old, read_only=True)
    assert format_of(old / "plain") == "1"
    for _ in range(2):
        assert_whole(old / "plain", old)
    assert format_of(old / "plain") == "3"


def copy_of(folder, target):
    """As a crash leaves it, at one moment. RocksDB writes and deletes files in the background."""

    def sizes():
        return {path: path.stat().st_size for path in folder.rglob("*")}

    for _ in range(200):
        with suppress(shutil.Error, FileNotFoundError):
            before = sizes()
            shutil.copytree(folder, target)
            if sizes() == before:
                return target
        shutil.rmtree(target, ignore_errors=True)
    raise AssertionError(f"{folder} never stayed the same for as long as a copy takes")


@pytest.mark.parametrize("settings", [None, windowed(30)])
def test_a_crash_at_any_step_of_the_migration_loses_nothing(old, monkeypatch, settings):
    checkpoint, copies = Store.checkpoint, []

    def copying(store, *arguments):
        for number, _ in enumerate(checkpoint(store, *arguments)):
            if number < 4 or number % 40 == 0:
                copies.append(copy_of(store.folder, old / f"crash-{number}"))
            yield

    with monkeypatch.context() as patch:
        patch.setattr(Store, "checkpoint", copying)
        Recommender(old / "plain", settings).close()
    assert len(copies) > 4
    for copy in [*copies[:6], copies[-1], old / "plain"]:
        if settings is None:
            assert_whole(copy, old)
            continue
        with Recommender(copy, settings) as recommender:
            engine = recommender._durable.engine
            assert engine.state.past.totals.plays > 30
            assert facts_of(engine) == sorted((old / "plain.jsonl").read_bytes().splitlines())


def test_a_backup_restores(old):
    restore_backup(old / "plain.backup", old / "restored")
    assert_whole(old / "restored", old)


def test_an_export_imports_to_the_same_state(old):
    with Recommender(old / "imported") as recommender:
        recommender.import_files(old / "plain.jsonl")
    assert_whole(old / "imported", old)
    with Recommender(old / "imported") as imported, Recommender(old / "plain") as migrated:
        assert imported.stats(digest=True) == migrated.stats(digest=True)
        assert answers(imported._durable.engine) == answers(migrated._durable.engine)


def test_tokens_work_until_a_forget(old, new_worker):
    tokens = json.loads((old / "expected.json").read_text())["tokens"]
    worker = new_worker(data=old / "plain").start()
    assert call(worker, "/v1/me", token=tokens["ana"]).json["user"] == "ana"
    forget = {"type": "forget", "user": "ana"}
    assert call(worker, "/v1/plays", forget, tokens["operator"]).json["applied"]["forgotten"] == 1
    assert call(worker, "/v1/me", token=tokens["ana"]).status == 401


def test_a_store_with_overlong_ids_opens_and_exports_whole(old):
    restore_backup(old / "long-ids.backup", old / "restored")
    with Recommender(old / "long-ids") as folder, Recommender(old / "restored") as restored:
        stats = folder.stats(digest=True)
        assert (stats.plays, stats.users, stats.tracks, stats.playlists) == (4, 3, 3, 2)
        assert restored.stats(digest=True) == stats
        assert folder.export(old / "long.jsonl") == 16
    with Recommender() as imported:
        imported.import_files(old / "long.jsonl")
        assert imported.stats(digest=True) == stats


def test_names_are_matched_anew_and_their_ids_still_work(tmp_path):
    """`ids.json` has the ids that a4fbb00 gave to three songs, each spelled in two ways."""
    with tarfile.open(Path(__file__).with_name("fixtures") / "format-1-names.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old_ids = json.loads((tmp_path / "ids.json").read_bytes()).values()
    for _ in range(2):
        with Recommender(tmp_path / "store") as recommender:

            def found(**request):
                return recommender.recommend(**request).tracks

            # One of the nine plays was stamped at both its ends. Two files are "Wade".
            assert (recommender.stats().plays, recommender.stats().tracks) == (8, 5)
            titles = [track.title for it in old_ids for track in found(candidates=[it])]
            assert titles == ["Ferry", "Ferry", "Duet", "Duet", "Brief", "Brief"]
            for tag in ("reed", "mud"):
                assert {it.location for it in found(tags=[tag])} == {"/1.ogg", "/2.ogg"}

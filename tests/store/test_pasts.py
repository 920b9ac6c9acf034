"""Listeners' pasts in the store: through crashes, backups, rebuilds and damage."""

import shutil
from contextlib import closing
from random import Random

import pytest

from state.errors import SettingsChanged
from state.facts.batch import batch_of
from state.past.shelf import CHAPTER
from state.state import SHORT_STEP
from state.steps import finish
from state.store.backup import restore_backup
from state.store.errors import Damaged
from streamer import Recommender
from streamer.durable import DurableEngine
from streamer.settings import InvalidSettings
from tests.support.engines import NOW, engine_of
from tests.support.random_logs import cut
from tests.support.windows import counts_of, facts_of, long_log, outcome, windowed
from topics.positions import LogPosition
from topics.validation import check_message


def checked(messages):
    return batch_of([check_message(it, NOW) for it in messages])


@pytest.mark.parametrize("seed", range(4))
def test_a_crash_at_any_step_loses_no_play_and_counts_none_twice(seed, tmp_path):
    log = long_log(random := Random(seed))
    durable, done, crashes = DurableEngine(tmp_path / "live", windowed(), "kafka"), 0, []

    def crashing(steps):
        for _ in steps:
            if random.random() < 0.3:
                durable.write()
            if random.random() < 0.05 and len(crashes) < 5:
                crashes.append(shutil.copytree(tmp_path / "live", tmp_path / str(len(crashes))))

    with closing(durable):
        for batch in cut(random, log, 12):
            done += len(batch)
            position = LogPosition("plays", "id", {0: done})
            crashing(durable.applying(checked(batch), position, None, SHORT_STEP))
            for _ in range(random.randrange(3)):
                crashing(durable.ageing_slice(random.randint(1, 4)))
            if random.random() < 0.1:
                finish(durable.checkpoint())
        durable.commit()
        crashes.append(shutil.copytree(tmp_path / "live", tmp_path / "last"))
        durable.age()
        counts = counts_of(durable.engine)
    expected = outcome(engine_of(log, windowed()))
    assert len(crashes) > 2
    for folder in crashes:
        with closing(DurableEngine(folder, windowed(), "kafka")) as again:
            again.apply(checked(log[again.position.offsets[0] if again.position else 0 :]))
            assert outcome(again.engine) == expected
            assert counts_of(again.engine)[2:] == counts[2:]


@pytest.fixture
def log():
    return long_log(Random(1), forgets=False)


@pytest.fixture
def folder(log, tmp_path):
    with Recommender(tmp_path / "data", windowed()) as recommender:
        for batch in cut(Random(1), log, 20):
            recommender.add(batch)
    return tmp_path / "data"


def outcome_in(folder, *arguments, **options):
    with closing(DurableEngine(folder, *arguments, **options)) as durable:
        return outcome(durable.engine), facts_of(durable.engine)


def expected(log, window=40):
    return outcome(engine_of(log, windowed(window))), facts_of(engine_of(log))


def test_a_backup_and_an_export_hold_the_pasts(log, folder, tmp_path):
    with Recommender(folder, read_only=True, cache_mb=0) as recommender:
        recommender.backup(tmp_path / "backup.zip")
        recommender.export(tmp_path / "export.jsonl")
    restore_backup(tmp_path / "backup.zip", tmp_path / "restored")
    with Recommender(tmp_path / "imported", windowed()) as recommender:
        recommender.import_files(tmp_path / "export.jsonl")
    for copy in ("restored", "imported"):
        assert outcome_in(tmp_path / copy) == expected(log)


@pytest.mark.parametrize("window", [10, 100])
def test_another_window_takes_a_rebuild(log, folder, window):
    with pytest.raises(SettingsChanged, match="window_plays=40"):
        DurableEngine(folder, windowed(window))
    assert outcome_in(folder, windowed(window), rebuild=True) == expected(log, window)
    assert outcome_in(folder, read_only=True) == expected(log, window)


def test_a_damaged_past_is_refused_and_not_read_as_a_shorter_one(folder):
    with closing(DurableEngine(folder, read_only=True)) as durable:
        files = durable._store._database.families["past"].live_files()
    for file in (it["name"] for it in files if it["end_key"].startswith(CHAPTER)):
        with (folder / "rocksdb" / file.lstrip("/")).open("r+b") as damaged:
            damaged.write(b"\xff" * 40)
    with pytest.raises(Damaged), closing(DurableEngine(folder, read_only=True)) as durable:
        facts_of(durable.engine)


@pytest.mark.parametrize("size", [-1, "64", 0.5])
def test_a_wrong_size_of_cache_is_refused(size):
    with pytest.raises(InvalidSettings, match="cache_mb"):
        Recommender(cache_mb=size)

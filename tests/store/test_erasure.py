"""After a forget and its checkpoint, no file in the folder holds the name."""

import shutil
from contextlib import closing

import pytest
from rocksdict import DBCompressionType

from state.steps import finish
from state.store import database
from streamer import Recommender
from streamer.durable import DurableEngine
from tests.support.broker import wait_until
from tests.support.logs import START, checked, random_messages
from tests.support.windows import windowed

NAME = "Zebulon-Quixote-Ferncastle"
FORGET = {"type": "forget", "user": NAME}
TRACES = [
    {"user": NAME, "played_at": START, "track_id": "t1", "session": NAME},
    {"type": "playing_now", "user": NAME, "played_at": START + 200, "track_id": "t2"},
    {"type": "playlist", "id": f"{NAME}/mix", "user": NAME, "tracks": ["t1", "t2"]},
    {"type": "follow", "user": NAME, "friend": "ana"},
    {"type": "follow", "user": "ben", "friend": NAME},
    {"type": "ban", "user": NAME, "artist": NAME},
]


@pytest.fixture(autouse=True)
def uncompressed(monkeypatch):
    """Compression could hide a name that is still there."""
    monkeypatch.setattr(database, "COMPRESSION", DBCompressionType.none())


def files_with_name(folder):
    def holds(path):
        try:
            return NAME.encode() in path.read_bytes()
        except FileNotFoundError:
            return False

    return [path.name for path in folder.glob("*/*") if holds(path)]


def assert_erased(folder):
    """RocksDB deletes files in the background."""
    wait_until(lambda: not files_with_name(folder), "the name to leave the files", seconds=30)


def test_forget_erases_the_name_from_tables_journal_and_log(tmp_path):
    with Recommender(tmp_path) as recommender:
        recommender.add(random_messages(1, 100) + TRACES)
    with Recommender(tmp_path) as recommender:
        recommender.add(TRACES[0] | {"played_at": START + 9000})
        assert {name[-3:] for name in files_with_name(tmp_path)} == {"sst", "log"}
        assert recommender.forget(NAME)
        assert_erased(tmp_path)
        assert not recommender.forget(NAME)
        assert_erased(tmp_path)
        with Recommender() as never_seen:
            never_seen.add(random_messages(1, 100))
            assert recommender.stats(digest=True) == never_seen.stats(digest=True)


def test_a_forget_during_a_checkpoint_takes_another(tmp_path):
    with closing(DurableEngine(tmp_path)) as durable:
        durable.apply(checked(TRACES))
        steps = durable.checkpoint()
        next(steps)
        for _ in steps:
            durable.apply(checked([FORGET]))
            durable.commit()
        assert durable.erasure_pending
        assert files_with_name(tmp_path)
    assert files_with_name(tmp_path) == []


def test_a_crash_does_not_cancel_an_erasure(tmp_path):
    with closing(DurableEngine(tmp_path / "live")) as durable:
        durable.apply(checked([*TRACES, FORGET]))
        durable.commit()
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    with closing(DurableEngine(tmp_path / "crashed")) as durable:
        assert durable.checkpoint_due()
        finish(durable.checkpoint())
        assert_erased(tmp_path / "crashed")
        assert not durable.erasure_pending


@pytest.mark.parametrize("crashes", [False, True])
def test_forget_erases_a_past_from_the_files(tmp_path, crashes):
    days = [
        [{"user": user, "played_at": START + 1000 * day, "track_id": f"{user}'s {day}"}]
        for day in range(30)
        for user in ([NAME, "ana"] if day < 12 else ["ana"])
    ]
    with closing(DurableEngine(folder := tmp_path / "live", windowed(8))) as durable:
        for number, plays in enumerate(days):
            durable.apply(checked(plays))
            if number % 10 == 0:
                finish(durable.checkpoint())
        finish(durable.checkpoint())
        assert NAME not in durable.engine.state.people.ids and files_with_name(folder)
        assert durable.store(checked([FORGET])).forgotten == 1
        if crashes:
            folder = shutil.copytree(folder, tmp_path / "crashed")
    with Recommender(folder) as recommender:
        assert (recommender.listeners(), recommender.stats().plays) == (["ana"], 30)
    assert_erased(folder)

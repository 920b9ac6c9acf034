from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from state.store.errors import StoreError
from streamer import Recommender
from streamer.demo import LISTENERS, demo_messages
from streamer.settings import InvalidSettings
from tests.support.logs import NOW, START, random_messages
from topics.errors import InvalidMessage, InvalidRequest

PLAY = {"user": "ana", "played_at": START, "track_id": "t1"}


def test_files_plays_and_requests(tmp_path):
    history = tmp_path / "history.csv"
    history.write_text(
        "played_at,artist,title\n"
        f"{START},Old Quillon,Salt Radio\n{START + 200},Old Quillon,Thin Tide\nsoon,Ødegrid,Atlas\n"
    )
    with Recommender(str(tmp_path / "data")) as recommender:
        assert recommender.recommend().tracks == []
        summary = recommender.import_files([str(history)], user="ana")
        assert (summary.plays, summary.duplicates) == (2, 0)
        assert [rows.count for rows in summary.left_out.values()] == [1]
        assert recommender.import_files(history, user="ana").duplicates == 2
        recommender.add([PLAY | {"played_at": START + 400}])
    with Recommender(tmp_path / "data") as recommender:
        assert recommender.stats().plays == 3
        reply = recommender.recommend(id="r1", user="ana", n=10, at=START + 500)
        assert (reply.id, {t.title for t in reply.tracks}) == ("r1", {"Salt Radio", "Thin Tide"})
        assert recommender.search("salt radoi")[0].title == "Salt Radio"
        assert recommender.listeners() == ["ana"]
        assert recommender.profile("ana").top_artists == [("Old Quillon", 2)]


def test_one_bad_message_stores_none():
    with Recommender() as recommender:
        with pytest.raises(InvalidMessage, match=r"message 1: .*milliseconds"):
            recommender.add([PLAY, PLAY | {"played_at": START * 1000}])
        assert recommender.stats().plays == 0
        assert recommender.add([]).plays == 0
        assert recommender.add(PLAY).plays == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"n": 0}, "n must be"), ({"usr": "ana"}, "usr"), ({"model": "oracle"}, "model must be")],
)
def test_a_bad_request_is_refused(fields, cause):
    with Recommender() as recommender, pytest.raises(InvalidRequest, match=cause):
        recommender.recommend(**fields)


def test_settings_can_be_a_dict():
    with Recommender(settings={"tables": {"session_gap": 60}}) as recommender:
        assert recommender.settings.tables.session_gap == 60
    with pytest.raises(InvalidSettings, match="sesion_gap"):
        Recommender(settings={"tables": {"sesion_gap": 60}})


def test_after_close_every_call_is_refused():
    recommender = Recommender()
    recommender.close()
    recommender.close()
    for call in (recommender.recommend, recommender.stats, lambda: recommender.add(PLAY)):
        with pytest.raises(StoreError, match="closed"):
            call()


def test_threads_can_share_one(tmp_path):
    def listen(recommender, user):
        for i in range(40):
            recommender.add({"user": user, "played_at": START + 200 * i, "track_id": f"t{i}"})
            assert f"t{i}" not in [
                t.track_id for t in recommender.recommend(user=user, at=START + 200 * i).tracks
            ]

    with Recommender(tmp_path) as shared, Recommender() as alone, ThreadPoolExecutor(4) as pool:
        list(pool.map(listen, [shared] * 4, LISTENERS))
        for user in LISTENERS[:4]:
            listen(alone, user)
        assert shared.stats(digest=True) == alone.stats(digest=True)


@pytest.mark.parametrize("seed", range(4))
def test_an_export_imports_to_the_same_state(tmp_path, seed):
    with Recommender() as original, Recommender() as copy:
        original.add(random_messages(seed, 300))
        assert original.export(tmp_path / "facts.jsonl.gz") > 0
        assert copy.import_files(tmp_path / "facts.jsonl.gz").left_out == {}
        assert copy.stats(digest=True) == original.stats(digest=True)


def test_the_demo_has_tastes_and_loads_again_without_overlap():
    with Recommender() as recommender:
        first = recommender.add(demo_messages(NOW))
        assert first.duplicates == 0
        assert sorted(recommender.listeners()) == LISTENERS
        assert recommender.add(demo_messages(NOW + 60)).plays == 0
        seed = {"artist": "Otis Vandermere"}
        artists = Counter(track.artist for track in recommender.recommend(recent=[seed]).tracks)
        assert artists["Otis Vandermere"] > artists["Gravel Parliament"]


def test_a_long_batch_is_answered_as_its_requests_are_alone(monkeypatch):
    monkeypatch.setattr("streamer.recommender.cores", lambda: 3)
    with Recommender() as recommender:
        recommender.add(
            {"user": n % 7, "played_at": 10**9 + 99 * n, "track_id": n % 40} for n in range(400)
        )
        batch = [
            {"user": n % 9, "recent": [n % 45], "at": 10**9, "n": 3, "id": n} for n in range(3001)
        ]
        assert recommender.recommend_many(batch) == [recommender.recommend(**it) for it in batch]
        with pytest.raises(InvalidRequest, match="request 3001"):
            recommender.recommend_many([*batch, {"n": 0}])

from hypothesis import given, settings
from hypothesis import strategies as st

from replay.evaluation import corpus
from replay.evaluation.corpus import Corpus
from scoring.engine import Engine
from scoring.models import MODELS
from state.settings import TableSettings
from tests.support.histories import history_of, listening, named, playlists, replayed, session
from tests.support.logs import START, checked, random_messages
from topics.requests import Request

WARM_UP = [play for number in range(20) for play in session("old", number, range(5))]


def asked(plays, monkeypatch):
    """The answer and the time, from the first play's, of each query in some plays."""
    monkeypatch.setattr(corpus, "WARM_UP", 0)
    return [(line["answer"], line["at"] - START) for line in replayed(plays)[1]]


def play(seconds, track, **fields):
    return {"user": "ana", "played_at": START + seconds, **named(track), **fields}


def test_the_first_four_fifths_only_warm_up():
    summary, lines = replayed(WARM_UP)
    assert [line["answer"] for line in lines] == ["t1", "t2", "t3", "t4"] * 4
    assert summary.models["knn"]["hr@10"] == 1


def test_a_query_continues_a_session_with_another_track(monkeypatch):
    plays = [play(0, 1), play(200, 1), play(400, 2), play(2200, 3), play(4001, 4), play(4100, 1)]
    assert asked(plays, monkeypatch) == [("t2", 200), ("t3", 400), ("t1", 4001)]


def test_skips_duplicates_and_bulk_stamps_are_no_answers(monkeypatch):
    plays = [
        play(0, 1),
        play(200, 2, ms_played=3000),
        *[play(210, 3)] * 2,
        play(220, 4),
        play(250, 3, source="phone"),
        *(play(500, track) for track in range(10, 15)),
        play(700, 10),
    ]
    assert asked(plays, monkeypatch) == [("t3", 200), ("t4", 210), ("t10", 500)]
    assert replayed(plays)[1][-1]["heard"]


def test_a_named_session_outlasts_silence(monkeypatch):
    plays = [play(0, 1, session="a"), play(9000, 2, session="a"), play(9100, 3, session="b")]
    assert asked(plays, monkeypatch) == [("t2", 0)]


def test_a_session_stored_in_parts_is_one():
    history = history_of([play(100 * at, at % 7) for at in range(300)])
    sessions = Corpus(history, TableSettings(longest_session=64)).sessions
    assert (sessions["session"].n_unique(), sessions["moves_on"].sum()) == (1, 299)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000))
def test_listens_and_sessions_are_the_engines(seed):
    messages = [it for it in random_messages(seed, 150) if "type" not in it]
    history, engine = history_of(messages), Engine()
    engine.apply([history.plays])
    found, stats = Corpus(history, TableSettings()), engine.stats()
    assert len(found.listens) == stats.plays - stats.skips
    assert found.sessions["session"].n_unique() == stats.sessions
    rows = list(history.plays.messages())
    for position, user, track in found.listens.select("position", "user", "track").rows():
        expected = found.users[user], found.labels.track_ids[track]
        assert (rows[position].user, rows[position].track_id) == expected


def test_each_list_is_that_of_an_engine_which_saw_just_the_plays_before(monkeypatch):
    monkeypatch.setattr(corpus, "_STRETCH", 7)
    plays = sorted(listening(1), key=lambda play: play["played_at"])
    places = {(it["user"], it["played_at"]): place for place, it in enumerate(plays)}
    lines = replayed(plays, ["hybrid"], queries=25)[1]
    assert len(lines) == 25
    for line in lines:
        engine, answer = Engine(), places[line["user"], line["at"] + 200]
        engine.apply(checked(plays[:answer]))
        reply = engine.recommend(Request(user=line["user"], at=line["at"], n=100))
        assert line["answer"] == plays[answer]["track_id"]
        assert line["models"]["hybrid"]["tracks"] == [track.track_id for track in reply.tracks]


@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.integers(0, 1000), st.integers(10, 40))
def test_changing_later_plays_changes_no_earlier_list(seed, changed):
    """Not even that of the query whose own answer changes."""
    plays = sorted(listening(seed), key=lambda play: play["played_at"])
    other = plays[:-changed] + [
        play | named(100 + place) for place, play in enumerate(plays[-changed:])
    ]
    ours, theirs = (
        {
            (line["user"], line["at"]): [it["tracks"] for it in line["models"].values()]
            for line in replayed(log, list(MODELS))[1]
        }
        for log in (plays, other)
    )
    until_changed = {(it["user"], it["played_at"] - 200) for it in plays[: -changed + 1]}
    earlier = until_changed & set(ours)
    assert len(earlier) > 10
    assert all(ours[query] == theirs[query] for query in earlier)
    assert ours != theirs


def test_a_sample_follows_its_seed_and_not_the_models():
    def sample(models, seed):
        lines = replayed(listening(2), models, queries=9, random_seed=seed)[1]
        return [(line["user"], line["at"], line["models"]["knn"]) for line in lines]

    assert sample(["knn"], 1) == sample(["hybrid", "knn"], 1) != sample(["knn"], 2)


def test_heard_answers_and_repetition_mode():
    plays = WARM_UP + session("ana", 0, [1, 2]) + session("ana", 30, [1, 7, 2, 8, 7, 9])
    lines = [line for line in replayed(plays)[1] if line["user"] == "ana"]
    assert [line["heard"] for line in lines] == [False, True, False, True, False]
    assert [line["repeating"] for line in lines] == [True, False, True, False, False]


def test_discover_asks_for_unheard_answers_and_filters_every_model():
    plays = listening(3, sessions=6)
    everything = replayed(plays)[0]
    summary, _ = replayed(plays, ["knn", "hybrid"], mode="discover")
    assert summary.queries == everything.splits["unheard"].queries > 0
    assert everything.models["knn"]["repetition_rate"] > 0
    assert [figures["repetition_rate"] for figures in summary.models.values()] == [0, 0]


def test_playlists_stream_in_order_and_each_is_learned_after_its_queries():
    lines = replayed(playlists([[1, 2]] * 8 + [[3, 4], [3, 4]]))[1]
    assert [line["models"]["knn"]["rank"] for line in lines] == [None, 1]

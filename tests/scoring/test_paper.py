"""The `paper` model's weights, settings and reasons."""

import msgspec
import pytest

from scoring.settings import EngineSettings, Weights
from state.settings import UNBOUNDED
from tests.support.engines import START, ask, engine_of, scores, session, settings_of
from topics.errors import InvalidRequest

DAY = 86400
SILENT = dict.fromkeys(Weights.__struct_fields__, 0)
LOG = [
    *session("ana", START, "a2 x1"),
    *session("benedikt", START, "a1 k1"),
    *session("cleopatra", START, "f1 f1 f1 f1 f1 g1 g1 g1 g1"),
    *session("benedikt", START + DAY, "x1 l1"),
    *session("benedikt", START + 2 * DAY, "t1"),
    *session("ana", START + 3 * DAY, "a1"),
    {"type": "follow", "user": "ana", "friend": "cleopatra"},
    {"type": "tags", "track_id": "a1", "tags": ["folk"]},
    {"type": "tags", "artist": "t", "tags": ["Folk"]},
]
ANA = {"model": "paper", "user": "ana", "at": START + 3 * DAY + 100}


@pytest.mark.parametrize(
    ("signal", "track", "words"),
    [
        ("knn", "k1", "sessions like this one"),
        ("repetition", "a2", "played it"),
        ("favorite_artists", "k1", "your artists"),
        ("topics", "t1", "tagged"),
        ("long_term_knn", "l1", "earlier"),
        ("friends", "f1", "people you follow"),
    ],
)
def test_each_signal_finds_its_track_and_says_why(signal, track, words):
    tracks = ask(engine_of(LOG), **ANA, weights=SILENT | {signal: 1}, explain=True)
    [reason] = next(it.reasons for it in tracks if it.track_id == track and it.score)
    assert words in reason


def test_a_friends_favourite_takes_five_plays():
    assert scores(engine_of(LOG), **ANA, weights=SILENT | {"friends": 2}) == {"f1": 2}


def test_reasons_come_in_the_order_of_their_share_and_a_small_share_is_none():
    def reasons(**weights):
        tracks = ask(engine_of(LOG), **ANA, weights=SILENT | weights, explain=True)
        return next(it.reasons for it in tracks if it.track_id == "k1")

    neighbours, artists = reasons(knn=1, favorite_artists=10)
    assert reasons(knn=1, favorite_artists=300) == [artists, neighbours]
    assert reasons(knn=1, favorite_artists=0.001, friends=5) == [neighbours]


def test_a_requests_weights_replace_only_those_it_names():
    engine = engine_of(LOG, settings_of(paper={"weights": SILENT | {"knn": 1, "friends": 1}}))
    assert scores(engine, **ANA, weights={"friends": 3}) == {"f1": 3, "k1": 1}
    assert scores(engine, **ANA) == {"f1": 1, "k1": 1}


def test_a_history_that_ended_long_ago_is_still_repeated():
    repetition = {"half_life_days": 0.01}
    engine = engine_of(LOG, settings_of(paper={"repetition": repetition}))
    assert scores(engine, **ANA, weights=SILENT | {"repetition": 1})["a2"] == 1


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"model": "paper", "weights": {"kkn": 1}}, "must be among knn, repetition"),
        ({"model": "paper", "weights": {"knn": -1}}, "weights"),
        ({"model": "paper", "weights": {"knn": float("nan")}}, "weights"),
        ({"model": "knn", "weights": {"knn": 1}}, "for the paper model"),
        ({"model": "papers"}, "model must be one of"),
    ],
)
def test_bad_weights_and_models_are_refused(request_, words):
    with pytest.raises(InvalidRequest, match=words):
        ask(engine_of(LOG), **request_)


@pytest.mark.parametrize(
    "tables",
    [
        {"paper": {"weights": {"kkn": 1}}},
        {"paper": {"weights": {"knn": -1}}},
        {"paper": {"repetition": {"strategy": "R5"}}},
        {"paper": {"repetition": {"half_life_days": 0}}},
        {"paper": {"topics": {"alpha": 1.5}}},
        {"bounds": {"session_plays": 0}},
    ],
)
def test_bad_settings_are_refused(tables):
    with pytest.raises(msgspec.ValidationError):
        settings_of(**tables)


def test_lifting_the_bounds_keeps_the_other_settings():
    lifted = settings_of(knn={"neighbours": 7}, tables={"session_gap": 60}).unbounded()
    assert (lifted.knn.neighbours, lifted.tables.session_gap, lifted.padding) == (7, 60, False)
    assert lifted.bounds.sessions_per_track == lifted.tables.pair_window == UNBOUNDED
    assert EngineSettings.unbounded() == EngineSettings().unbounded()

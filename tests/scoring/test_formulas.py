"""The engine equals the plain statement of each formula."""

import math
from random import Random

import pytest
from msgspec.structs import replace

from scoring.models import MODELS
from scoring.settings import Bounds, EngineSettings, Weights
from tests.support.engines import START, engine_of, scores, session, settings_of
from tests.support.formulas import Formulas
from tests.support.plain import Plain
from tests.support.random_logs import TRACKS, USERS, tidy_log

PUBLISHED = [name for name in MODELS if name != "hybrid"]
SIGNALS = Weights.__struct_fields__
TIGHT = {
    "session_plays": 4,
    "sessions_per_track": 3,
    "sessions_per_rule": 5,
    "sessions_per_last_track": 4,
    "history_sessions": 2,
    "history_queries": 2,
    "history_plays": 15,
    "searched_plays": 25,
}
ARTIST_SETTINGS = [
    {"alpha": 0, "similarity": "sessions", "own_artist": 10},
    {"alpha": 0.7, "similarity": "sessions", "own_artist": 1},
    {"alpha": 0.9, "similarity": "cosine", "own_artist": 10},
]


def some_settings(random, **tables):
    paper = {
        "weights": {name: random.choice([0.3, 1, 2]) for name in SIGNALS},
        "repetition": {"hours": 3, "popular_share": 0.5, "half_life_days": 500},
        "favorite_artists": random.choice(ARTIST_SETTINGS),
        "topics": {"alpha": random.choice([0, 0.4, 1])},
        "friends": {"favorite_plays": random.choice([2, 5])},
    }
    return settings_of(paper=paper, rules={"window": random.choice([3, 100])}, **tables)


def requests_about(random, log):
    """An open session, one that is over, seeds in place of either, and strangers."""
    last = [it for it in log if "played_at" in it and not it["skipped"]][-1:]
    user, at = (last[0]["user"], last[0]["played_at"]) if last else ("ana", START)
    seeds = random.choices([*TRACKS[:12], "unknown", "unheard of"], k=random.randint(1, 8))
    requests = [
        {"user": user, "at": at + 60, "recent": seeds},
        {"user": random.choice(USERS), "at": at + 5000, "recent": seeds[::-1]},
        {"at": at, "recent": seeds[:2]},
        {"at": at, "recent": [*seeds[:2], "t0"]},  # the others may all end on an unknown track
        {"user": "stranger", "at": at},
    ]
    return requests + [{"user": user, "at": at + later} for later in (60, 5000) if last]


def check(random, log, settings, models):
    """Returns the models that had a score other than 0 to compare."""
    engine, plain, compared = engine_of(log, settings), Plain(log), set()
    for request in requests_about(random, log):
        formulas = Formulas(plain, settings, **request)
        for model in models:
            got = scores(engine, model=model, **request)
            expected = formulas.all(model)
            expected = {it: expected[it] for it in expected if it not in formulas.h[-1:]}
            got = dict.fromkeys(expected, 0) | got
            assert got == pytest.approx(expected, rel=1e-5, abs=1e-5), (model, request)
            compared |= {model} if any(expected.values()) else set()
    return compared


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("plays", "playlists"), [(150, 0), (100, 8), (0, 25)])
def test_every_model_without_bounds(seed, plays, playlists):
    random = Random(seed)
    settings = some_settings(random, knn={"neighbours": 300 if playlists else 5}).unbounded()
    assert check(random, tidy_log(random, plays, playlists), settings, PUBLISHED) == set(PUBLISHED)


@pytest.mark.parametrize("seed", range(6))
def test_every_model_inside_tight_bounds(seed):
    random = Random(seed)
    settings = some_settings(random, bounds=TIGHT, tables={"pair_window": 2}, knn={"neighbours": 4})
    assert check(random, tidy_log(random), settings, PUBLISHED) == set(PUBLISHED)


@pytest.mark.parametrize("strategy", ["R1", "R2", "R3", "R4"])
@pytest.mark.parametrize("only_in_mode", [False, True])
@pytest.mark.parametrize("decay", ["exponential", "ratio"])
def test_each_kind_of_repetition(strategy, only_in_mode, decay):
    repetition = {"strategy": strategy, "only_in_mode": only_in_mode, "decay": decay}
    repetition |= {"hours": 2, "popular_share": 0.5, "half_life_days": 3}
    weights = dict.fromkeys(SIGNALS, 0) | {"repetition": 1}
    settings = settings_of(paper={"weights": weights, "repetition": repetition}).unbounded()
    randoms = map(Random, range(3))
    compared = [check(it, tidy_log(it, 80), settings, ["paper"]) for it in randoms]
    assert {"paper"} in compared


@pytest.mark.parametrize(
    ("model", "bound", "kept"),
    [("cagh", "related_artists", 8), ("sagh", "tracks_per_artist", 4)],
)
def test_a_bound_on_candidates_leaves_the_other_scores_as_they_are(model, bound, kept):
    engine = engine_of(tidy_log(Random(0)), EngineSettings.unbounded())
    request = {"model": model, "recent": ["t0", "t1"]}
    everything = scores(engine, **request)
    engine.settings = replace(engine.settings, bounds=Bounds(**{bound: 2}))
    some = scores(engine, **request)
    assert 0 < len(some) <= kept < len(everything)
    assert some.items() <= everything.items()


def test_uedas_worked_example():
    lists = [list("abc"), list("abcd"), list("abde")]
    log = [{"type": "playlist", "id": at, "tracks": tracks} for at, tracks in enumerate(lists)]
    rarity = math.log(3 / 3 + 1)
    shares = {"b": 3 / 8, "c": 2 / 8, "d": 2 / 8, "e": 1 / 8}
    assert scores(engine_of(log), model="cooccurrence-track", recent=["a"]) == pytest.approx(
        {track: share * rarity for track, share in shares.items()}
    )


def test_the_minimum_is_that_of_the_whole_catalogue():
    log = session("ben", START, "a1 b1 c1") + session("cleo", START, "a1 b1")
    log += session("dev", START, "a1")
    request = {
        "model": "paper",
        "recent": ["a1"],
        "weights": dict.fromkeys(SIGNALS, 0) | {"knn": 1},
    }
    three, two = 3**-0.5, 2**-0.5
    assert scores(engine_of(log), **request) == pytest.approx({"b1": two / (1 + two)})
    unplayed = {"type": "track", "track_id": "z", "available": False}
    top = 1 + two + three
    assert scores(engine_of([*log, unplayed]), **request) == pytest.approx(
        {"b1": (two + three) / top, "c1": three / top}
    )

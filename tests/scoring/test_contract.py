"""What every model promises."""

import math
import re
from random import Random

import pytest

from scoring.models import MODELS
from tests.support.engines import START, ask, engine_of, feed, ids, session, settings_of
from tests.support.random_logs import tidy_log

# Enough tracks, by enough artists, that a radio can fill a list too.
OTHERS = " ".join(f"{artist}{number}" for number in range(3) for artist in "klmnopqrstuv")
AT = START + 300 * 86400
LOG = [
    *tidy_log(Random(1), 200),
    *session("eve", START, OTHERS.upper()),
    *session("ana", AT - 700, "t4 t2 t1", artist=None),
]
ANA = {"user": "ana", "at": AT}

pytestmark = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(scope="module")
def engine():
    return engine_of(LOG)


def test_an_empty_store_has_no_tracks(model):
    for request in ({}, ANA, {"recent": ["t1"]}, {"mode": "radio"}, {"mode": "discover"}):
        assert ask(engine_of([]), model=model, explain=True, **request) == []


@pytest.mark.parametrize(
    "request_",
    [
        {},
        ANA,
        {"user": "ana"},
        {"user": "stranger"},
        {"recent": ["unknown", {"artist": "Nobody", "title": "Nothing"}]},
        {"recent": [{"artist": "artist 2"}]},
        {"recent": [{"track_id": "t1", "skipped": True}]},
        {"recent": ["t1", "t2", "unknown"] * 333},
    ],
)
def test_the_list_is_full_and_best_first(engine, model, request_):
    tracks = ask(engine, model=model, **request_)
    assert len({it.track_id for it in tracks}) == len(tracks) == 20
    scores = [it.score for it in tracks]
    assert scores == sorted(scores, reverse=True)
    assert all(map(math.isfinite, scores))


def test_a_long_list_holds_everything_but_the_track_just_played(engine, model):
    everything = set(ids(engine, model=model, n=1000))
    assert len(everything) == engine.stats().tracks
    assert everything - set(ids(engine, model=model, n=1000, **ANA)) == {"t1"}
    assert everything - set(ids(engine, model=model, n=1000, recent=["t0", "t0"])) == {"t0"}


def test_a_track_just_skipped_is_left_out(model):
    engine = engine_of(LOG)
    best = ids(engine, model=model, **ANA)[0]
    feed(engine, [{"user": "ana", "played_at": AT - 10, "track_id": best, "skipped": True}])
    assert best not in ids(engine, model=model, n=1000, **ANA)


def test_excluded_tracks_and_artists_are_left_out_of_a_full_list(engine, model):
    best = ids(engine, model=model, **ANA)[:5]
    artist = next(filter(None, (it.artist for it in ask(engine, model=model, exclude=best, **ANA))))
    tracks = ask(engine, model=model, exclude=[*best, {"artist": artist.swapcase()}], **ANA)
    assert len(tracks) == 20
    assert not [it for it in tracks if it.track_id in best or it.artist == artist]


def test_regions_and_availability_are_honoured_in_a_full_list(model):
    engine = engine_of(LOG)
    gone, local = ids(engine, model=model, **ANA)[:2]
    declarations = [{"track_id": gone, "available": False}, {"track_id": local, "regions": ["SE"]}]
    feed(engine, [{"type": "track", **it} for it in declarations])
    abroad = ids(engine, model=model, region="US", **ANA)
    assert len(abroad) == 20
    assert not {gone, local} & set(abroad)
    at_home = ids(engine, model=model, region="se", n=1000, **ANA)
    assert local in at_home
    assert gone not in at_home


def test_lists_can_be_limited_to_declared_tracks(model):
    declared = {"t3", "K1", "never played"}
    log = LOG + [{"type": "track", "track_id": it} for it in sorted(declared)]
    assert set(ids(engine_of(log, settings_of(declared_only=True)), model=model, **ANA)) == declared


def test_discover_has_only_unheard_tracks(engine, model):
    heard = {it["track_id"] for it in LOG if it.get("user") == "ana" and "played_at" in it}
    tracks = ids(engine, model=model, mode="discover", **ANA)
    assert len(tracks) == 20
    assert not heard & set(tracks)


def test_radio_is_full_and_has_nothing_from_the_session(engine, model):
    tracks = ids(engine, model=model, mode="radio", n=10, **ANA)
    assert len(set(tracks)) == 10
    assert not {"t4", "t2", "t1"} & set(tracks)


@pytest.mark.parametrize("mode", ["next", "radio", "discover"])
def test_explaining_adds_reasons_that_name_nobody_and_changes_nothing(engine, model, mode):
    plain = ask(engine, model=model, mode=mode, **ANA)
    explained = ask(engine, model=model, mode=mode, explain=True, **ANA)
    assert [(it.track_id, it.score) for it in explained] == [
        (it.track_id, it.score) for it in plain
    ]
    assert all(it.reasons is None for it in plain)
    assert all(1 <= len(it.reasons) <= 4 for it in explained)
    words = re.findall(r"\w+", str([it.reasons for it in explained]).lower())
    assert not set(words) & {"ben", "cleo", "dev", "eve"}


def test_a_request_changes_no_later_answer_and_no_state(engine, model):
    fresh = engine_of(LOG)
    expected = ask(fresh, model=model, **ANA)
    with fresh.snapshot() as blocks:
        stored = list(blocks)
    for other in MODELS:
        ask(fresh, model=other, recent=["t3", "new"], exclude=["t0", {"artist": "K"}], region="US")
        ask(fresh, model=other, user="ben", mode="radio", explain=True)
        ask(fresh, model=other, mode="discover", n=1000, **ANA)
    assert ask(fresh, model=model, **ANA) == ask(engine, model=model, **ANA) == expected
    with fresh.snapshot() as blocks:
        assert list(blocks) == stored


def test_a_listener_whose_only_playlist_is_deleted_is_answered_as_a_stranger(model):
    playlist = {"type": "playlist", "id": 1, "user": "ben", "tracks": ["a1"]}
    engine = engine_of([*session("ana", START, "a1 a2 b1"), playlist, playlist | {"tracks": []}])
    strangers = ask(engine, recent=["a1"], model=model)
    assert {it.track_id for it in strangers} == {"a2", "b1"}
    assert ask(engine, user="ben", recent=["a1"], model=model) == strangers

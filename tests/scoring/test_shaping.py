"""`candidates`, tags, boosts and `max_per_artist`, in every model and mode."""

from collections import Counter
from random import Random

import pytest

from scoring.models import MODELS
from tests.support.engines import NOW, START, ask, engine_of, feed, ids, session, settings_of
from tests.support.random_logs import crowded_log
from tests.support.windows import windowed
from topics.errors import InvalidRequest
from topics.validation import check_request

MODES = ("next", "radio", "discover")
# Nobody has played them, and no artist has two.
FAR = [f"far{number}" for number in range(30)]
LOG = [
    *crowded_log(Random(0)),
    *({"type": "track", "track_id": it, "artist": it, "tags": ["Rare", "calm"]} for it in FAR),
    *({"type": "tags", "artist": f"Band {it}", "tags": ["loud"]} for it in range(0, 24, 2)),
]
ANA = {"user": "ana", "recent": ["c1", "c2"]}
everywhere = pytest.mark.parametrize(
    "how", [{"model": model, "mode": mode, **ANA} for model in MODELS for mode in MODES], ids=str
)


@pytest.fixture(scope="module")
def engine():
    return engine_of(LOG)


def is_loud(track):
    return track.artist in [f"Band {it}" for it in range(0, 24, 2)]


@everywhere
def test_each_option_holds_in_a_full_list(engine, how):
    listed = ids(engine, candidates=FAR[:25], exclude=FAR[:2], **how)
    assert len(set(listed)) == 20 and set(listed) <= set(FAR[2:25])
    listed = ids(engine, tags=["RARE", "unknown"], **how)
    assert len(set(listed)) == 20 and set(listed) <= set(FAR)
    tracks = ask(engine, tags=["loud", "rare"], without_tags=["calm"], n=10, **how)
    assert len(tracks) == 10 and all(map(is_loud, tracks))
    tracks = ask(engine, without_tags=["loud"], **how)
    assert len(tracks) == 20 and not any(map(is_loud, tracks))
    for most in 1, 3:
        tracks = ask(engine, max_per_artist=most, n=40, **how)
        assert len({it.track_id for it in tracks}) == 40
        assert max(Counter(filter(None, (it.artist for it in tracks))).values()) <= most
    assert ids(engine, candidates=[], **how) == ids(engine, tags=["unknown"], **how) == []


@everywhere
def test_a_boost_raises_and_lowers_and_leaves_no_trace(engine, how):
    def loud(**more):
        return sum(map(is_loud, ask(engine, n=10, **how, **more)))

    before = ask(engine, **how)
    lowered, raised = (loud(boost=[{"tag": "loud", "factor": it}]) for it in (0, 1e6))
    assert lowered <= loud() <= raised and lowered < raised
    assert ask(engine, **how) == before


@pytest.mark.parametrize("model", MODELS)
def test_a_boost_multiplies_the_score_before_the_cut(engine, model):
    how = {"model": model, "n": 100, **ANA}
    scored = [it for it in ask(engine, **how) if it.score and it.artist]
    last = scored[-1]
    factor = 2 * scored[0].score / last.score / 1000
    boost = [
        {"track_id": last.track_id, "factor": factor},
        {"artist": last.artist.upper(), "factor": 1000},
        *({"track_id": it, "factor": 1.5} for it in FAR),
    ]
    after = {it.track_id: it for it in ask(engine, boost=boost, explain=True, **how)}
    assert after[last.track_id].score == pytest.approx(2 * scored[0].score)
    assert after[last.track_id].reasons[0] == "featured"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("subject", [{"track_id": "far3"}, {"artist": "far3"}, {"tag": "rare"}])
def test_a_large_boost_brings_in_what_nothing_points_to(engine, mode, subject):
    def far(**more):
        return set(ids(engine, mode=mode, n=10, **ANA, **more)) & set(FAR)

    assert not far() and far(boost=[subject | {"factor": 1e6}])


@pytest.mark.parametrize("model", [it for it in MODELS if it != "hybrid"])
def test_the_cap_and_candidates_keep_the_models_own_order(engine, model):
    whole = [it for it in ask(engine, model=model, n=1000, **ANA) if it.score]
    seen = Counter()
    capped = [
        it for it in whole if seen.update([it.artist]) or seen[it.artist] < 3 or not it.artist
    ]
    assert ask(engine, model=model, max_per_artist=2, **ANA)[: len(capped)] == capped[:20]
    some = whole[::3][:20]
    named = [it.track_id for it in reversed(some)]
    assert ask(engine, model=model, candidates=named, **ANA) == some


def test_the_hybrid_scores_every_candidate_and_knows_the_near_from_the_far(engine):
    others = [f"c{number}" for number in range(600)]
    reply = engine.recommend(check_request({"candidates": others + FAR, "n": 1000, **ANA}, NOW))
    assert len(reply.tracks) == engine.stats().tracks - 1
    assert all(it.score > 0 for it in reply.tracks)
    assert reply.tracks[0].track_id == ids(engine, **ANA)[0]
    assert not set(FAR) & {it.track_id for it in reply.tracks[:100]}


def test_candidates_are_named_as_seeds_are_and_the_unknown_are_reported():
    log = [*session("ana", START, "a1 a2 b1 b2 c1"), {"type": "ban", "user": "ana", "artist": "c"}]
    log += [{"type": "track", "track_id": 7, "artist": "Oda", "title": "Tide"}]
    log += [{"type": "track", "track_id": "b2", "artist": "b", "available": False}]
    engine = engine_of(log, settings_of(padding=False))
    unknown = {"artist": "Oda", "title": "Ebb"}
    named = ["a1", "a1", {"artist": "B"}, {"artist": "oda", "title": "TIDE"}, 7, "c1", 8, unknown]
    reply = engine.recommend(
        check_request({"user": "ana", "model": "knn", "candidates": named}, NOW)
    )
    assert sorted(it.track_id for it in reply.tracks) == ["7", "a1", "b1"]
    assert [(it.track_id, it.title) for it in reply.unmatched] == [("8", None), (None, "Ebb")]


def test_a_candidate_may_be_a_track_that_only_the_listeners_past_has():
    engine = engine_of([], windowed(4))
    feed(
        engine, session("ana", START, "a1 a2") + session("ben", START + 10**6, "b1 b2 b3 b4 b5 b6")
    )
    engine.state.age()
    assert engine.state.horizon > START + 200
    assert ids(engine, user="ana", recent=["b6"], candidates=["a1"]) == ["a1"]
    assert ids(engine, user="ben", candidates=["a1"]) == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"candidates": list(range(10_001))}, "candidates"),
        ({"candidates": [{"album": "Apsis"}]}, "each item of candidates"),
        ({"max_per_artist": 0}, "max_per_artist"),
        ({"boost": [{"factor": 2}]}, "one of a track"),
        ({"boost": [{"artist": "a", "tag": "b", "factor": 2}]}, "one of a track"),
        ({"boost": [{"artist": "a"}]}, "factor"),
        ({"boost": [{"artist": "a", "factor": -1}]}, "factor"),
        ({"boost": [{"artist": "a", "factor": float("nan")}]}, "factor"),
        ({"tags": "rock"}, "tags"),
    ],
)
def test_a_bad_option_is_named(engine, fields, cause):
    with pytest.raises(InvalidRequest, match=cause):
        ask(engine, **fields)

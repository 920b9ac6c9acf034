"""The window holds the newest plays, and each listener keeps all of theirs."""

from random import Random

import numpy as np
import pytest

from scoring.engine import Engine
from state.facts.batch import batch_of, messages_of
from state.facts.stamps import OLDEST, Arrival
from state.past.keys import keys_of, listener_key, shard_of
from state.state import SHORT_STEP
from state.steps import finish
from state.tables import NONE
from tests.support.engines import NOW, START, answers, ask, engine_of, feed, ids, session
from tests.support.random_logs import USERS, cut, tidy_log
from tests.support.windows import (
    counts_of,
    facts_of,
    long_log,
    outcome,
    personal,
    plain_horizon,
    windowed,
)
from topics.validation import check_message, check_request

DAY = 86_400


@pytest.fixture(params=range(6))
def random(request):
    return Random(request.param)


def plays_in(log):
    return [it for it in log if "type" not in it]


def test_the_horizon_is_where_its_formula_says_and_never_moves_back(random):
    log, engine, seen = long_log(random, forgets=False), Engine(windowed()), set()
    for batch in cut(random, log, 6):
        before = engine.state.horizon
        feed(engine, batch)
        seen |= {(it["user"], it["played_at"], it["track_id"]) for it in plays_in(batch)}
        assert before <= engine.state.horizon == plain_horizon([it[1] for it in seen], 40)
    assert engine.state.horizon > START


def test_the_community_is_that_of_the_plays_since_the_horizon(random):
    engine = engine_of(log := long_log(random), windowed())
    recent = [it for it in log if it.get("played_at", NOW) >= engine.state.horizon]
    alone = engine_of(recent)
    for request in ({"recent": ["t1", "t2"]}, {"recent": ["t0"], "model": "paper"}, {}):
        assert ask(engine, n=100, **request) == ask(alone, n=100, **request)
    assert engine.stats().tracks == alone.stats().tracks < engine_of(log).stats().tracks


def test_a_log_that_just_fits_has_no_horizon(random):
    log = tidy_log(random)
    engine = engine_of(log + log, windowed(len(plays_in(log))))
    assert engine.state.horizon == 0
    assert answers(engine) == answers(engine_of(log))


def test_no_fact_is_lost(random):
    log, engine = long_log(random), Engine(windowed())
    for batch in cut(random, log, 10):
        feed(engine, batch)
    assert facts_of(engine) == facts_of(engine_of(log))


def history_of(engine, user):
    """A listener's timeline and tallies, by hashes of names."""
    tables, own = engine.state.tables, engine.state.cache.own(user)
    rows = tables.own_timeline, tables.own_artist_keys, tables.own_tracks, tables.own_artists
    timeline, keys, tracks, artists = (it[own] for it in rows)
    names = tables.tracks["tiebreak"][timeline["track"]]
    named = [
        {(int(table["tiebreak"][key - 1]), *counts) for key, *counts in it.tolist() if any(counts)}
        for it, table in ((tracks, tables.tracks), (artists, tables.artists))
    ]
    return timeline[["time", "counted_as"]].tolist(), names.tolist(), (keys == NONE).tolist(), named


def test_a_listener_has_the_history_that_they_would_with_no_window(random):
    log, engine, whole = tidy_log(random, playlists=4), Engine(windowed()), Engine()
    for play in plays_in(log):
        play["track_id"] += f" {play['played_at'] // (4 * DAY)}"
    # Duplicates from another source, late plays and corrections.
    log += [it | {"source": "web", "played_at": it["played_at"] + 9} for it in log[:100:7]]
    log += [it | {"ms_played": 10} for it in plays_in(log)[::9]]
    log.sort(
        key=lambda it: it.get("played_at", START + 9 * DAY) + random.choice([0] * 9 + [9 * DAY])
    )
    for batch in cut(random, log, 3):
        assert feed(engine, batch).plays == feed(whole, batch).plays
        user = random.choice(USERS)
        assert history_of(engine, user) == history_of(whole, user)
    assert counts_of(engine) == counts_of(whole)
    assert [engine.profile(it) for it in USERS] == [whole.profile(it) for it in USERS]
    assert engine.state.cache.hits > 5


@pytest.mark.parametrize("cache_bytes", [0, 1 << 30])
def test_neither_the_cache_nor_the_cut_of_the_log_nor_restarts_matter(random, cache_bytes):
    log, engine = long_log(random), Engine(windowed())
    for batch in cut(random, log, 8):
        engine.state.cache.most_bytes = cache_bytes
        feed(engine, batch)
        ask(engine, user=random.choice(USERS))
        if random.random() < 0.1:
            with engine.snapshot() as blocks:
                engine = random.choice([Engine.restore, Engine.rebuild])(windowed(), blocks)
    assert outcome(engine) == outcome(engine_of(log, windowed()))


def test_preloading_spares_requests_their_loading_and_changes_no_answer(random):
    log = long_log(random)
    engine, small = engine_of(log, windowed()), engine_of(log, windowed())
    small.state.cache.most_bytes = 0
    engine.preload(), small.preload()
    people, sessions = engine.state.people, engine.state.tables.sessions
    ask(engine), ask(engine, user=people.names[sessions["owner"][sessions["end"].argmax()]])
    assert (engine.state.cache.hits, engine.state.cache.misses, small.state.cache.size) == (1, 0, 0)
    assert outcome(engine) == outcome(small)


def test_batches_and_requests_may_come_between_the_slices_of_ageing(random):
    log, engine = long_log(random), Engine(windowed())
    for batch in cut(random, log, 8):
        checked = batch_of([check_message(it, NOW) for it in batch])
        for _ in engine.applying(checked, OLDEST, random.choice([2, SHORT_STEP])):
            ask(engine, user=random.choice(USERS))
        for _ in engine.state.ageing_slice(random.randint(1, 3)):
            ask(engine, user=random.choice(USERS))
    feed(engine, [])
    assert outcome(engine) == outcome(engine_of(log, windowed()))


def test_the_order_of_reading_partitions_does_not_matter(random):
    log = long_log(random, forgets=False)
    once = {(it["played_at"], it["track_id"]): it for it in plays_in(log) if it["user"] == "ben"}
    log = [it for it in log if "type" in it or it["user"] != "ben"] + list(once.values())
    log.insert(len(log) - len(once) // 2, {"type": "forget", "user": "ben"})
    engine, partitions = Engine(windowed()), [[], [], []]
    for time, message in enumerate(log, 1000):
        random.choice(partitions).append((time, check_message(message, NOW)))
    while unread := [number for number, records in enumerate(partitions) if records]:
        number, count = random.choice(unread), random.choice([1, 4, 30, 500])
        times, messages = zip(*partitions[number][:count], strict=True)
        engine.apply(batch_of(messages), Arrival(list(times), number, in_order=False))
        del partitions[number][:count]
    assert outcome(engine) == outcome(engine_of(log, windowed()))


def test_an_export_carries_the_horizon_and_importing_it_again_changes_nothing(random):
    log = [*long_log(random), *session("gone", START + 90 * DAY, "a1 " * 25)]
    engine = engine_of([*log, {"type": "forget", "user": "gone"}], windowed())
    exported = batch_of([it for batch in engine.export() for it in messages_of(batch)])
    copy, wide, before = Engine(windowed()), Engine(), outcome(engine)
    copy.apply(exported), wide.apply(exported)
    assert (copy.state.horizon, wide.state.horizon) == (engine.state.horizon, 0)
    assert personal(copy) == personal(engine)
    assert engine.apply(exported).plays == 0
    assert outcome(engine) == before


@pytest.mark.parametrize("window", [15, 44, 90, 10_000])
def test_a_rebuild_gives_the_state_of_its_new_window(random, window):
    with engine_of(log := long_log(random, forgets=False), windowed()).snapshot() as blocks:
        rebuilt = Engine.rebuild(windowed(window), blocks)
    assert outcome(rebuilt) == outcome(engine_of(log, windowed(window)))


@pytest.fixture
def aged():
    """Only ana has played the "z" tracks, and all of her plays are before the horizon."""
    old = [
        play | {"title": f"Song {play['track_id']}", "uri": "mine"}
        for day in range(3)
        for play in session("ana", START + day * DAY, "z1 z2 z3 a1 z1")
    ]
    new = [it for day in range(9, 19) for it in session("ben", START + day * DAY, "a1 a2 b1")]
    return engine_of(old + new, windowed(20))


def test_a_track_of_the_past_is_offered_to_its_listener_alone(aged):
    [z2] = [it for it in ask(aged, user="ana") if it.track_id == "z2" and it.score]
    assert (z2.artist, z2.title, z2.uri) == ("z", "Song z2", "mine")
    by_name = ask(aged, user="ana", recent=[{"artist": "Z", "title": "song z2"}])
    assert by_name == ask(aged, user="ana", recent=["z2"]) != ask(aged, user="ana", recent=["z3"])
    for request in ({"user": "ben"}, {"recent": ["z1"]}, {"user": "ana", "mode": "discover"}):
        assert not {"z1", "z2", "z3"} & {*ids(aged, n=50, **request)}
    assert aged.search("song z2") == []
    assert aged.listeners() == ["ana", "ben"]


@pytest.mark.parametrize("name", ["z2", {"artist": "z"}, {"artist": "z", "title": "Song Z2"}])
def test_a_track_of_the_past_can_be_excluded(aged, name):
    assert "z2" not in ids(aged, user="ana", exclude=[name])


@pytest.mark.parametrize("name", [{"track_id": "z2"}, {"artist": "z", "title": "Song z2"}])
def test_rights_hold_for_a_track_of_a_cached_past(aged, name):
    assert "z2" in ids(aged, user="ana")
    feed(aged, [{"type": "track", "regions": ["se"], "location": "z2.flac", **name}])
    assert "z2" not in ids(aged, user="ana", region="no")
    assert "z2.flac" in [it.location for it in ask(aged, user="ana", region="se")]
    feed(aged, [{"type": "track", "available": False, **name}])
    assert "z2" not in ids(aged, user="ana")


def test_plays_fill_no_cache_and_leave_nothing_of_a_listener_who_has_aged_out(aged):
    state, playing = aged.state, {"type": "playing_now", "user": "cleo", "track_id": "a1"}
    feed(
        aged, [*session("ana", START + 4 * DAY, "z4 z5"), playing | {"played_at": START + 19 * DAY}]
    )
    assert list(state.people.playing_now) == ["cleo"]
    for day in range(20, 220):
        feed(aged, session(f"fan {day}", START + day * DAY, f"x{day} y{day}", source=f"{day}"))
    assert (state.cache.size, state.people.playing_now, state.ledger.playing) == (0, {}, {})
    assert max(state.tables.length(it) for it in ("users", "tracks", "sessions", "sources")) < 40
    assert counts_of(aged) == (447, 0, 202, 202)


def test_friends_are_read_from_the_window(aged):
    feed(aged, [{"type": "follow", "user": "ben", "friend": "ana"}])
    only_friends = dict.fromkeys(["knn", "repetition", "favorite_artists", "long_term_knn"], 0)
    ask(aged, user="ana")
    assert not any(it.score for it in ask(aged, user="ben", model="paper", weights=only_friends))


def test_a_shard_moves_by_its_chapters(random):
    log, giver, taker = long_log(random), Engine(windowed()), Engine(windowed())
    taker.state.past.shards, taker.state.past.held = 2, frozenset()
    giver.state.past.shards, giver.state.past.outbox = 2, []
    for batch in cut(random, log, 10):
        feed(giver, batch), feed(taker, batch)
    reply = taker.recommend(check_request({"user": "ana"}, NOW))
    assert reply.partial and taker.stats().held_users == 0
    chapters = [it for _, it in giver.state.past.outbox if it]
    finish(taker.state.past.adopting(random.sample(chapters * 2, 2 * len(chapters))))
    taker.state.past.held = frozenset({0, 1})
    assert personal(taker) == personal(giver) == personal(engine_of(log, windowed()))
    finish(taker.state.past.releasing(shard := shard_of(listener_key("ana"), 2)))
    keys = keys_of(shard, 2)
    assert list(taker.state.past.names(*keys)) == [] != list(giver.state.past.names(*keys))
    assert np.all([shard_of(listener_key(it), 2) != shard for it in taker.state.past.names()])

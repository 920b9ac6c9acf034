"""What players and exports are known to send, one case at a time."""

import pytest

from scoring.engine import Engine
from tests.support.engines import NOW, START, engine_of, feed, scores, session
from topics.errors import InvalidMessage


def play(track, seconds=0, **fields):
    return {"user": "ana", "played_at": START + seconds, "track_id": track, **fields}


def followers(engine, track):
    return scores(engine, model="sequential-rules", recent=[track])


def anas_followers(engine, seconds):
    """Scores, because padding could put the right track first by chance."""
    return scores(engine, model="sequential-rules", user="ana", at=START + seconds)


@pytest.mark.parametrize(
    ("played_at", "words"),
    [(START * 1000, "milliseconds"), (NOW + 3601, "future"), ("2020-01-01T10:00:00", "zone")],
)
def test_a_wrong_time_is_refused_by_name(played_at, words):
    with pytest.raises(InvalidMessage, match=words):
        engine_of([play("a", played_at=played_at)])


@pytest.mark.parametrize(
    ("times", "size"),
    [(range(1, 51), 1), (range(1, 3001), 3000), ([START] * 5, 1), ([START] * 5, 5)],
)
def test_bulk_stamps_are_plays_in_no_session(times, size):
    engine, untimed = Engine(), 0
    log = [play(f"t{at}", played_at=time) for at, time in enumerate(times)]
    for start in range(0, len(log), size):
        untimed += feed(engine, log[start : start + size]).untimed
    assert (engine.stats().plays, engine.stats().sessions) == (len(log), 0)
    # Sent one by one, the first four are not yet known to be of a bulk.
    assert untimed == len(log) - (4 if size == 1 else 0)
    assert followers(engine, "t1") == {}


def test_plays_with_one_timestamp_keep_their_order():
    engine = engine_of([play("d"), play("b"), play("c")])
    feed(engine, [play("a")])
    assert followers(engine, "d") == {"b": 1, "c": 1 / 4, "a": 1 / 9}


def test_a_resend_is_one_play_and_updates_how_it_ended():
    engine = engine_of([play("a"), play("b", 200)])
    applied = feed(engine, [play("a"), play("b", 200, ms_played=4000)])
    assert (applied.plays, applied.duplicates) == (0, 2)
    assert (engine.stats().plays, engine.stats().skips, followers(engine, "a")) == (2, 1, {})
    feed(engine, [play("b", 200, ms_played=150_000)])
    assert (engine.stats().plays, engine.stats().skips, followers(engine, "a")) == (2, 0, {"b": 1})


@pytest.mark.parametrize(
    ("fields", "skips"),
    [
        ({"skipped": True, "ms_played": 100_000}, 1),
        ({"ms_played": 29_999}, 1),
        ({"ms_played": 30_000}, 0),
        ({"ms_played": 12_000, "duration_ms": 12_000}, 0),
        ({"ms_played": 12_000, "duration_ms": 200_000}, 1),
    ],
)
def test_a_skip_is_marked_or_short_and_unfinished(fields, skips):
    assert engine_of([play("a", **fields)]).stats().skips == skips


@pytest.mark.parametrize(
    ("reports", "plays"),
    [
        ([(0, "phone"), (5, "phone")], 1),
        ([(0, "phone"), (6, "phone")], 2),
        ([(0, "phone"), (90, "web")], 1),
        ([(0, "phone"), (91, "web")], 2),
        ([(0, "phone"), (20, "web"), (40, "car")], 1),
        ([(0, "phone"), (20, "web"), (60, "web")], 2),
        ([(0, "phone"), (10, "web"), (60, "phone"), (70, "web")], 2),
        ([(0, "phone"), (40, "phone"), (50, "web"), (80, "web")], 2),
        ([(60 * at + late, it) for at in range(9) for late, it in [(0, "phone"), (7, "web")]], 9),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_reports_of_one_play_are_matched_one_to_one(reports, plays, order):
    engine = Engine()
    for seconds, source in order(reports):
        feed(engine, [play("a", seconds, source=source)])
    assert engine.stats().plays == plays


def test_a_skip_is_never_matched_with_a_listen():
    stats = engine_of([play("a", skipped=True), play("a", 3)]).stats()
    assert (stats.plays, stats.skips) == (2, 1)


def test_a_skip_is_no_seed():
    log = [*session("ben", START, "a1 b1"), *session("cleo", START, "c1 d1")]
    engine = engine_of([*log, play("a1"), play("c1", 200, skipped=True)])
    assert anas_followers(engine, 210) == {"b1": 1}


@pytest.mark.parametrize(
    ("first", "second", "sessions"),
    [
        ({}, {"seconds": 1800}, 1),
        ({}, {"seconds": 1801}, 2),
        ({"session": 7}, {"seconds": 10**6, "session": "7"}, 1),
        ({"session": "gym"}, {"seconds": 200, "session": "party"}, 2),
        ({"session": "gym"}, {"seconds": 200, "session": "gym", "user": "ben"}, 2),
    ],
)
def test_a_session_ends_with_silence_unless_it_is_named(first, second, sessions):
    assert engine_of([play("a", **first), play("b", **second)]).stats().sessions == sessions


def test_a_late_play_joins_two_sessions():
    engine = engine_of([play("a"), play("c", 3000)])
    feed(engine, [play("b", 1500)])
    assert (engine.stats().sessions, followers(engine, "a")) == (1, {"b": 1, "c": 1 / 4})


def test_an_old_history_after_live_plays_leaves_the_open_session_open():
    old, live = session("ana", START - 10**6, "a1 b1 c1"), session("ana", START, "a1")
    engine = engine_of(live)
    feed(engine, old)
    assert engine.digest() == engine_of(old + live).digest()
    assert anas_followers(engine, 60) == {"b1": 1, "c1": 1 / 4}


def test_an_answer_has_seen_the_play_before_it():
    engine = engine_of(session("ben", START, "a1 b1 c1 d1"))
    for at, (track, following) in enumerate([("a1", "b1"), ("c1", "d1")]):
        feed(engine, [play(track, 200 * at)])
        assert anas_followers(engine, 300)[following] == 1


def test_playing_now_is_context_and_not_a_play():
    playing = {"type": "playing_now", "user": "ana", "track_id": "b1", "played_at": START}
    engine = engine_of([*session("ben", START, "a1 b1 c1"), playing])
    assert anas_followers(engine, 60) == {"c1": 1}
    assert engine.stats().plays == 3


def test_no_play_is_refused_for_the_length_of_its_session():
    stats = engine_of([play(f"t{at % 50}", 100 * at) for at in range(6000)]).stats()
    assert (stats.plays, stats.sessions) == (6000, 1)


@pytest.mark.parametrize(
    ("later", "plays"),
    [
        ([play("a", 210, source="end", duration_ms=210_000)], 1),
        ([play("b", 209, source="start"), play("a", 211, source="end", duration_ms=210_000)], 2),
        ([play("a", 900, source="end", ms_played=210_000)], 1),
        ([play("a", 900, source="end", duration_ms=210_000)], 2),
        ([play("a", 210, source="end")], 2),
        ([play("a", 900, ms_played=210_000)], 2),
        ([play("a", 210, source="start", duration_ms=210_000)], 2),
        ([play("b", 210, source="start"), play("a", 420, source="end", ms_played=210_000)], 3),
        ([play("a", 2000, source="end", ms_played=210_000)], 2),
    ],
)
def test_a_play_that_another_source_stamps_at_its_end_counts_once(later, plays):
    log = [play("a", source="start"), *later]
    assert engine_of(log).stats().plays == engine_of(log[::-1]).stats().plays == plays


@pytest.mark.parametrize(
    ("heard", "length", "skips"),
    [(250_000, None, 0), (112_000, 120_000, 0), (112_000, None, 1), (40_000, 240_000, 1)],
)
def test_a_track_that_is_left_near_its_end_is_no_skip(heard, length, skips):
    left = play("a", skipped=True, ms_played=heard, duration_ms=length)
    assert engine_of([left]).stats().skips == skips

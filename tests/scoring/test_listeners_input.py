"""What a listener's token sent changes no known track for anyone else."""

from random import Random

import pytest

from scoring.circles import SMALLEST_CROWD, Circles
from scoring.engine import Engine
from state.facts.batch import batch_of
from state.steps import finish
from tests.support.engines import (
    NOW,
    START,
    answers,
    ask,
    engine_of,
    feed,
    ids,
    session,
    settings_of,
)
from tests.support.random_logs import cut, messy_log
from topics.validation import check_message

TIDE = {"artist": "Heron", "title": "Tide"}
FIRST, LATER = {"listener_sent_us": 1}, {"listener_sent_us": 2}
BENS = {"user": "ben", "played_at": 5} | LATER
MEDDLING = [
    BENS | TIDE | {"uri": "https://elsewhere.example/x", "album": "Other"},
    BENS | {"artist": "HERON", "title": "Tide (feat. anything at all)"},
    {"type": "playlist", "id": 1, "user": "ben", "tracks": [TIDE | {"title": "tide"}]} | LATER,
    BENS | TIDE | {"track_id": "made up", "uri": "https://elsewhere.example/x"},
]


def as_offered_to_cleo(log, **settings):
    tracks = ask(engine_of(log, settings_of(**settings)), user="cleo", recent=["x"])
    return [(it.track_id, it.artist, it.title, it.album, it.uri, it.location) for it in tracks]


@pytest.mark.parametrize("meddling", MEDDLING, ids=["uri", "backdated", "playlist", "new id"])
@pytest.mark.parametrize(
    "known, declared_only",
    [
        ({"user": "ana", "played_at": START, **TIDE}, False),
        ({"user": "ana", "played_at": START, **TIDE, **FIRST}, False),
        ({"type": "track", **TIDE, "location": "/tide.flac"}, False),
        ({"type": "track", **TIDE, "location": "/tide.flac"}, True),
    ],
    ids=["imported", "scrobbled", "declared", "declared only"],
)
def test_a_known_track_is_offered_as_before(known, declared_only, meddling):
    before = as_offered_to_cleo([known], declared_only=declared_only)
    assert len(before) == 1
    for log in ([known, meddling], [meddling, known]):
        assert as_offered_to_cleo(log, declared_only=declared_only) == before


def test_a_track_with_an_id_gains_no_name_from_a_listener():
    known = {"user": "ana", "played_at": START, "track_id": "t1"}
    named_by_ben = BENS | TIDE | {"track_id": "t1"}
    assert as_offered_to_cleo([known, named_by_ben]) == [("t1", None, None, None, None, None)]


def test_a_play_by_the_id_of_a_reply_leaves_a_scrobbled_track_its_name():
    [(track_id, *_)] = before = as_offered_to_cleo([BENS | TIDE])
    by_id = {"user": "ana", "played_at": 1, "track_id": track_id}
    assert as_offered_to_cleo([BENS | TIDE, by_id]) == before


def test_a_play_by_name_does_not_get_round_a_takedown():
    takedown = {"type": "track", "track_id": "t1", **TIDE, "available": False}
    assert as_offered_to_cleo([BENS | TIDE, takedown | {"available": True}])
    assert as_offered_to_cleo([BENS | TIDE, takedown]) == []


def test_a_name_in_a_request_does_not_mean_a_listeners_copy():
    log = [*session("ana", START, "a1 a2"), {"type": "track", "track_id": "a1", **TIDE}]
    for user in ("ben", "cleo"):
        log += [it | LATER for it in session(user, START, "copy b1")]
        log[-2] |= TIDE
    assert ids(engine_of(log), recent=[TIDE], model="knn", n=1) == ["a2"]


def test_a_listener_keeps_their_own_uri_and_their_own_id():
    library = {"type": "track", **TIDE, "location": "/tide.flac"}
    engine = engine_of([library, MEDDLING[3]], settings_of(declared_only=True))
    [own] = [it for it in ask(engine, user="ben", recent=["x"]) if it.track_id == "made up"]
    assert (own.uri, own.location) == ("https://elsewhere.example/x", "/tide.flac")


def seen_by(members, log):
    """The log without the listening of anyone else."""
    for message in log:
        if message.get("user") in (None, *members) or "friend" in message:
            yield message
        elif message.get("type") == "playlist":
            yield message | {"tracks": []}
        elif message.get("type") == "forget":
            yield message


@pytest.mark.parametrize("seed", range(6))
def test_a_circle_answers_as_if_nobody_else_had_listened(seed):
    log, whole = messy_log(random := Random(seed)), Engine()
    circles, done = Circles(whole), []
    for messages in cut(random, log, 30):
        whole.apply(batch := batch_of([check_message(it, NOW) for it in messages]))
        circles.note(batch)
        done += messages
        members = {"ana", *whole.state.people.follows.get("ana", ())}
        circle, alone = finish(circles.engine_for("ana")), engine_of(seen_by(members, done))
        assert circle.digest() == alone.digest()
    assert answers(circle) == answers(alone)


def test_a_crowd_shares_its_listening():
    whole = engine_of([it for n in range(SMALLEST_CROWD - 1) for it in session(n, START, "a1")])
    circles = Circles(whole)
    assert finish(circles.engine_for("0")).stats().users == 1
    feed(whole, session("one more", START, "a1"))
    assert finish(circles.engine_for("0")) is whole


def test_a_search_shows_no_track_that_gives_one_person_away():
    log = [*session("ana", START, "a1"), *session("ben", START, "a2 a3 a4 a5 a2")]
    log += [*session("cleo", START, "a3"), {"type": "track", "track_id": "a4"}]
    engine = engine_of([*log, {"type": "playlist", "id": 1, "tracks": ["a5"]}])
    for found in (finish(engine.searching("a", 10, "ana")), engine.find("a", viewer="ana")):
        assert {track.track_id for track in found} == {"a1", "a3", "a4", "a5"}
    assert "a2" not in [it.track_id for it in finish(engine.searching("a a2x", 10, "ana"))]
    assert len(engine.search("a")) == 5

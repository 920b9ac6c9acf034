"""A banned track is in none of its listener's lists, and a loved one comes more often."""

from random import Random

import pytest

from scoring.models import MODELS
from tests.support.engines import START, ask, engine_of, feed, ids, scores, session
from tests.support.formulas import DAY
from tests.support.random_logs import crowded_log
from tests.support.sources.loves import weighed
from tests.support.windows import windowed
from topics.errors import InvalidMessage

MODES = ("next", "radio", "discover")


def said(kind, user="ana", **subject):
    return {"type": kind, "user": user, **subject}


@pytest.fixture
def crowd():
    return engine_of(crowded_log(Random(0)))


def test_a_ban_holds_in_every_model_and_mode_and_lists_stay_full(crowd):
    at = crowd.state.newest_time()
    for user in ("ana", "someone with no plays"):
        for request in ({"model": model, "mode": mode} for model in MODELS for mode in MODES):
            before, others = (ask(crowd, user=it, at=at, **request) for it in (user, "fan 1"))
            artists = {it.artist for it in before[:10]} - {None}
            subjects = [{"track_id": it.track_id} for it in before]
            subjects += [{"artist": it.upper()} for it in artists]
            feed(crowd, [said("ban", user, **it) for it in subjects])
            after = ask(crowd, user=user, at=at, **request)
            assert len(after) == 20
            assert not {it.track_id for it in after} & {it.track_id for it in before}
            assert not {it.artist for it in after} & artists
            assert ask(crowd, user="fan 1", at=at, **request) == others
            feed(crowd, [said("unmark", user, **it) for it in subjects])
            assert ask(crowd, user=user, at=at, **request) == before


@pytest.mark.parametrize("window", [1000, 4])
@pytest.mark.parametrize(
    "subject, gone",
    [
        ({"track_id": "a1"}, {"a1"}),
        ({"artist": "A", "title": "tide"}, {"a1", "a2"}),
        ({"artist": "a"}, {"a1", "a2", "a3"}),
    ],
)
def test_a_verdict_may_come_first_and_reaches_tracks_of_the_past(subject, gone, window):
    plays = session("ana", START, "a1 a2", title="Tide") + session("ana", START + 400, "a3 b1 b2")
    plays += session("ben", START + 9000, "c1 " * 9)
    everything = set(ids(engine_of(plays, windowed(window)), user="ana"))
    banned = engine_of([said("ban", **subject), *plays], windowed(window))
    assert gone <= everything and set(ids(banned, user="ana")) == everything - gone
    loved = engine_of([said("love", **subject), *plays], windowed(window))
    reasons = {it.track_id: it.reasons[0] for it in ask(loved, user="ana", explain=True)}
    assert {track for track, why in reasons.items() if "you love" in why} == gone


def test_the_last_word_holds_and_a_ban_of_the_artist_beats_a_love():
    engine = engine_of(session("ben", START, "a1 a2 b1"))
    for message, expected in [
        (said("ban", track_id="a1"), {"a2", "b1"}),
        (said("love", track_id="a1"), {"a1", "a2", "b1"}),
        (said("ban", artist="a"), {"b1"}),
        (said("unmark", track_id="a2"), {"b1"}),
        (said("forget"), {"a1", "a2", "b1"}),
    ]:
        feed(engine, [message])
        assert set(ids(engine, user="ana")) == expected


def test_loves_weigh_as_stated(crowd):
    request = {"user": "ana", "recent": ["c1", "c2"], "at": crowd.state.newest_time()}
    listed = ask(crowd, n=1000, **request)
    chances = {it.track_id: it.score for it in listed if it.score}
    theirs = {it.track_id for it in listed if it.artist == "Band 2"}
    hits = {it.track_id for it in crowd.find("Band 2", n=2)}
    loved = {min(theirs - hits), [it for it in chances if it not in theirs][30]}
    drawn = loved | hits
    assert len(drawn) == 4 and drawn <= chances.keys()
    feed(crowd, [said("love", artist="Band 2"), *(said("love", track_id=it) for it in loved)])
    assert scores(crowd, **request) == pytest.approx(weighed(chances, loved, theirs, drawn), 1e-4)


@pytest.mark.parametrize("mode", ["next", "radio"])
@pytest.mark.parametrize("field", ["track_id", "artist"])
def test_a_loved_one_comes_more_often(crowd, mode, field):
    def lists():
        days = (crowd.state.newest_time() + DAY * day for day in range(2, 12))
        return [it for at in days for it in ask(crowd, user="ana", mode=mode, at=at, explain=True)]

    before = [getattr(it, field) for it in lists()]
    known = sorted({getattr(it, field) for it in ask(crowd, user="ana", n=100)} - {None})
    rare = sorted(known, key=before.count)[:3]
    feed(crowd, [said("love", **{field: it}) for it in rare])
    after = lists()
    theirs = [it for it in after if getattr(it, field) in rare]
    assert len(theirs) >= 2 * sum(map(before.count, rare)) + 5
    assert theirs == [it for it in after if any("you love" in why for why in it.reasons)]


@pytest.mark.parametrize("mode", ["next", "radio"])
def test_loves_count_for_a_listener_who_has_played_nothing(crowd, mode):
    rare = ask(crowd, n=400)[-1]
    feed(
        crowd, [said("love", "new", track_id=rare.track_id), said("love", "new", artist="Band 20")]
    )
    listed = ask(crowd, user="new", mode=mode)
    assert rare.track_id in {it.track_id for it in listed}
    assert "Band 20" in {it.artist for it in listed}


@pytest.mark.parametrize(
    "subject",
    [
        {},
        {"artist": " "},
        {"title": "Tide"},
        {"artist": "a", "album": "One"},
        {"artist": "a", "title": ""},
    ],
)
def test_a_verdict_on_neither_a_track_nor_an_artist_is_refused(subject):
    with pytest.raises(InvalidMessage, match="`artist` alone"):
        engine_of([said("ban", **subject)])

"""`discover` and `radio` as a listener meets them, and seeds that little is known of."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from scoring.engine import Engine
from state.tables import DAY
from tests.support.engines import NOW, START, ask, engine_of, feed
from tests.support.scenes import crowd, named, session
from tests.support.windows import windowed
from topics.messages import TrackName
from topics.validation import check_request

LATER = START + 200 * DAY
ANA = {"user": "ana", "at": LATER, "explain": True}


def scenes():
    """Folk and metal have 30 artists each, and all play the star. Ana knows 12 of the folk."""
    dice, plays = random.Random(0), []
    for number in range(30):
        scene = ("folk", "metal")[number % 2]
        for day in range(6):
            tracks = [f"{scene}{dice.randrange(30)}-{dice.randrange(20)}" for _ in range(12)]
            plays += session(f"user{number}", day, [*tracks, f"star-{day}"])
    for day in range(10, 50):
        tracks = [f"folk{dice.randrange(12)}-{dice.randrange(15)}" for _ in range(12)]
        plays += session("ana", day, ["folk0-0", *tracks])
    return plays


@pytest.fixture(scope="module")
def unchanging():
    return engine_of(scenes())


@pytest.fixture
def engine():
    return engine_of(scenes())


def declared(track, **fields):
    return {"type": "track", **named(track), **fields}


def artists(tracks):
    return [track.artist for track in tracks]


def ids(tracks):
    return [track.track_id for track in tracks]


def test_discover_takes_known_and_new_artists_by_turns(unchanging):
    tracks, known = ask(unchanging, mode="discover", **ANA), {f"folk{n}" for n in range(12)}
    assert [it in known for it in artists(tracks)] == [True, False] * 10
    assert max(Counter(artists(tracks)).values()) <= 2
    assert len(set(artists(tracks[1::2]))) == 10
    assert not any(it.startswith("metal") for it in artists(tracks))
    assert {it.reasons[0] for it in tracks[1::2]} == {
        "by an artist often played with those you listen to"
    }
    assert all(first.score > second.score for first, second in pairwise(tracks))


def test_discover_learns_from_the_listeners_plays_and_from_others(engine):
    def offered():
        return set(artists(ask(engine, mode="discover", user="ana", at=LATER + 300)))

    feed(engine, crowd("jazz-1 swing-1") + session("ben", 0, "blues-1"))
    assert "swing" not in offered()
    feed(engine, session("ana", 200, "jazz-2"))
    assert "swing" in offered() and "blues" not in offered()
    feed(engine, [it for n in range(20) for it in session(f"fan{n}", 70, "jazz-1 blues-1")])
    assert "blues" in offered()


@pytest.mark.parametrize("window", [10**6, 20])
def test_discover_has_no_other_version_of_a_song_however_long_ago_it_was_heard(window):
    titles = {"a-1": "Words", "a-2": "Words (Live)", "b-1": "Tide", "b-2": "Tide - Radio Edit"}
    plays = session("ana", -50, "a-1") + crowd("a-2 a-3 b-1 b-2")
    plays = [it | {"title": titles.get(it["track_id"], it["title"])} for it in plays]
    tracks = ask(engine_of(plays, windowed(window)), mode="discover", **ANA)
    assert sorted(ids(tracks)) in (["a-3", "b-1"], ["a-3", "b-2"])


@pytest.mark.parametrize("request_", [ANA, {}, {"recent": ["big-0"]}])
def test_discover_is_full_when_one_artist_has_all_the_best_tracks(request_):
    plays = crowd([f"big-{n}" for n in range(60)], 3) + session("ana", 20, "big-0")
    library = [declared(f"small{n}-{k}") for n in range(9) for k in range(30)]
    tracks = ask(engine_of(plays + library), mode="discover", **request_)
    assert list(Counter(artists(tracks)).values()) == [2] * 10


def test_alone_discover_draws_on_the_library_and_first_on_what_is_tagged_alike():
    library = [
        declared(f"{genre}{n}-{k}", tags=[genre] if genre == "folk" else None)
        for genre, size in (("folk", 12), ("other", 80))
        for n in range(size)
        for k in range(4)
    ]
    alone = engine_of(library + session("ana", 0, [f"folk{n}-0" for n in range(6)]))
    today, tomorrow = (
        ask(alone, mode="discover", n=30, **ANA | {"at": at}) for at in (LATER, LATER + DAY)
    )
    assert set(artists(today[:20:2])) <= {f"folk{n}" for n in range(6)}
    assert set(artists(today[1:12:2])) == {f"folk{n}" for n in range(6, 12)}
    assert today[1].reasons == ["tagged like the artists you listen to"]
    assert today[-1].reasons == ["from the rest of the library"]
    assert set(ids(today[25::2])) != set(ids(tomorrow[25::2]))


@pytest.mark.parametrize("mode", ["discover", "radio"])
def test_a_fan_is_offered_a_new_release_where_its_rights_allow(engine, mode):
    def offered(**fields):
        tracks = ask(engine, mode=mode, n=50, **ANA, **fields)
        return [it.track_id for it in tracks if it.reasons[0].startswith("new to you")]

    feed(engine, [declared("folk0-new", regions=["GB"]), declared("metal0-new")])
    assert offered() == ["folk0-new"]
    assert offered(region="US") == offered(exclude=["folk0-new"]) == []
    # A date keeps it new after others have played it, and ahead of the back catalogue.
    feed(engine, [declared("folk0-newer", album="Now", number=1, released=LATER - 5 * DAY)])
    feed(engine, session("user0", 199, "folk0-newer"))
    assert offered() == ["folk0-newer"]


@pytest.mark.parametrize("recent", [None, ["folk3-1"]])
def test_a_radio_is_the_same_all_day_and_another_the_next(unchanging, recent):
    morning = LATER // DAY * DAY
    first, evening, *others = (
        ids(ask(unchanging, user="ana", recent=recent, mode="radio", at=morning + hours * 3600))
        for hours in (1, 23, 25, 49, 73, 97)
    )
    assert first == evening
    assert sum(len({*first} & {*other}) for other in others) < 4 * 20 * 0.4


def test_a_radio_with_no_session_plays_favourites_and_rests_them(engine):
    heard, days = {it["track_id"] for it in scenes() if it["user"] == "ana"}, []
    for day in range(200, 205):
        days.append(ask(engine, mode="radio", **ANA | {"at": START + day * DAY}))
        feed(engine, session("ana", day, ids(days[-1])))
    served = [track for tracks in days for track in tracks]
    assert len(set(ids(served))) >= 95
    assert 60 <= sum(track in heard for track in ids(served)) < 100
    assert all(it.track_id in heard for it in days[0] if "you have played it before" in it.reasons)


def test_a_radio_seldom_plays_what_is_always_skipped(engine):
    def days_with_it():
        queues = (ask(engine, user="ana", mode="radio", at=LATER + n * DAY) for n in range(20))
        return sum("folk0-0" in ids(queue) for queue in queues)

    assert days_with_it() >= 18
    skips = [session("ana", 50 + n / 10, "folk0-0", skipped=True)[0] for n in range(600)]
    feed(engine, skips)
    assert days_with_it() <= 10


@pytest.mark.parametrize("is_stored", [False, True])
def test_three_skips_steer_a_radio_away_from_an_artist(engine, is_stored):
    def turns(*plays):
        if is_stored:
            feed(engine, plays)
        recent = [named(it["track_id"]) | {"skipped": it.get("skipped")} for it in plays]
        request = ANA | {"at": LATER + 1500, "recent": None if is_stored else recent}
        return artists(ask(engine, mode="radio", n=40, **request)).count("folk3")

    listens = session("ana", 200, "folk3-1 folk3-2")
    skips = session("ana", 200.006, "folk3-3 folk3-4 folk3-5", skipped=True)
    assert turns(*listens) >= 5
    assert turns(*listens, *skips) == 0
    assert turns(*listens, *skips, *session("ana", 200.015, "folk3-6")) > 0


def test_a_radio_goes_on_when_its_only_artist_is_skipped():
    engine = engine_of(session("ana", 0, [f"a-{n}" for n in range(9)]))
    skips = [named(f"a-{n}") | {"skipped": True} for n in range(6, 9)]
    assert len(ask(engine, mode="radio", recent=skips, **ANA)) == 6


@pytest.mark.parametrize("mode", ["next", "radio", "discover"])
@pytest.mark.parametrize("user", [None, "ana"])
def test_an_unplayed_seed_stays_near_its_album_its_artist_and_its_tags(engine, mode, user):
    library = [declared(f"rare-{n}", album=f"Album {n // 4}") for n in range(40)]
    library += [declared(f"alike{n}-{k}") for n in range(3) for k in range(4)]
    tagged = ("rare", "alike0", "alike1", "alike2")
    feed(engine, library + [{"type": "tags", "artist": it, "tags": ["drone"]} for it in tagged])
    tracks = ask(engine, user=user, recent=["rare-0"], mode=mode, n=8, at=LATER)
    assert set(artists(tracks)) <= set(tagged)
    if mode != "next":
        assert next(it for it in tracks if it.artist == "rare").album == "Album 0"


def test_a_radio_from_an_artist_with_no_neighbour_gives_it_every_other_turn(engine):
    feed(engine, [declared(f"rare-{n}") for n in range(12)])
    tracks = ask(engine, recent=["rare-0"], mode="radio", **ANA)
    assert artists(tracks[1::2]) == ["rare"] * 10
    assert all(it.artist.startswith("folk") and it.score == 0 for it in tracks[::2])


@pytest.mark.parametrize("mode", ["next", "radio", "discover"])
def test_a_seed_that_matches_nothing_is_reported(unchanging, mode):
    def unmatched(*recent):
        request = check_request({"recent": list(recent), "mode": mode}, NOW)
        return unchanging.recommend(request).unmatched

    nobody, nothing = {"artist": "Nobody"}, {"artist": "Nobody", "title": "Nothing"}
    assert unmatched("gone", "folk1-1", nobody, "gone", nothing | {"skipped": True}) == [
        TrackName(track_id="gone"),
        TrackName(**nobody),
        TrackName(**nothing),
    ]
    assert unmatched("folk1-1", {"artist": "FOLK1"}, {"artist": "folk1", "title": "New"}) is None
    assert len(unmatched(*range(1000))) == 100


def test_a_track_playing_now_is_no_unmatched_seed():
    engine = Engine()
    feed(engine, [{"type": "playing_now", "user": "ana", "played_at": LATER, "track_id": "new"}])
    assert engine.recommend(check_request(ANA, NOW)).unmatched is None

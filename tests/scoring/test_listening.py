"""The hybrid as a listener meets it: habits, skips, bots, reasons and the radio."""

import random
from itertools import pairwise

import pytest

from scoring.engine import Engine
from state.tables import DAY
from tests.support import engines
from tests.support.engines import START, feed
from tests.support.scenes import crowd, named, session


def learn(engine, *groups):
    feed(engine, [message for group in groups for message in group])
    return engine


def ask(engine, recent=None, **fields):
    seeds = recent and [named(track) for track in recent.split()]
    return engines.ask(engine, recent=seeds, **fields)


def ids(engine, recent=None, **fields):
    return [track.track_id for track in ask(engine, recent, **fields)]


@pytest.fixture
def two_scenes():
    """Folk and metal have 12 artists of 12 tracks each, and nobody plays both."""
    dice, plays = random.Random(0), []
    for number in range(40):
        scene = ("folk", "metal")[number % 2]
        for day in range(8):
            tracks = [f"{scene}{dice.randrange(12)}-{dice.randrange(12)}" for _ in range(12)]
            plays += session(f"user{number}", day, tracks)
    return learn(Engine(), plays)


def test_a_listeners_own_order_beats_the_crowds():
    own = [play for day in range(20, 24) for play in session("ana", day, "a-1 a-2 b-1 b-2")]
    engine = learn(Engine(), crowd("a-1 a-2 c-1 c-2", 4), own)
    assert ids(engine, "a-1 a-2", user="ana")[0] == "b-1"
    assert ids(engine, "a-1 a-2", user="stranger")[0] == "c-1"


def test_the_tracks_before_the_last_choose_between_two_orders():
    other = [play for n in range(12) for play in session(f"other{n}", n, "d-1 a-2 e-1 e-2")]
    engine = learn(Engine(), crowd("b-1 a-2 c-1 c-2"), other)
    assert ids(engine, "b-1 a-2")[0] == "c-1"
    assert ids(engine, "d-1 a-2")[0] == "e-1"


def test_a_play_changes_the_very_next_answer():
    engine = learn(Engine(), crowd("a-1 a-2 a-3 a-4"), session("ana", 30, "a-1"))
    assert ids(engine, user="ana", at=START + 30 * DAY + 100)[0] == "a-2"
    learn(engine, session("ana", 30, "a-1 a-2"))
    assert ids(engine, user="ana", at=START + 30 * DAY + 300)[0] == "a-3"


def test_a_skip_is_no_vote_and_tells_of_its_listener_only():
    engine = learn(Engine(), crowd("a-1 a-2 a-3 a-4 a-5"), session("ana", 20, "z-1 z-2"))
    before = ask(engine, "a-1", user="ana"), ask(engine, "a-1", user="fan0")
    learn(engine, *(session("ana", day, "a-2", skipped=True) for day in (21, 22)))
    assert before[0][0].track_id == "a-2"
    after = {track.track_id: track.score for track in ask(engine, "a-1", user="ana")}
    assert after["a-2"] != before[0][0].score
    assert ask(engine, "a-1", user="fan0") == before[1]


@pytest.mark.parametrize("mode", ["next", "radio", "discover"])
def test_a_bot_cannot_take_over(mode):
    sessions = [session("bot", 50 + n / 20, "a-1 spam-1 spam-1 a-1 spam-1") for n in range(2000)]
    loop = session("looper", 200, ["a-1", "spam-1"] * 2000)
    engine = learn(Engine(), crowd("a-1 b-1 c-1 d-1"), *sessions, loop)
    assert ids(engine, "a-1", mode=mode)[0] == "b-1"
    assert "spam-1" not in ids(engine, mode=mode, n=3)


def test_autoplay_counts_for_less():
    pushed = [play | {"user": "auto" + play["user"]} for play in crowd("a-1 b-1", 10)]
    pushed = [play | {"autoplay": play["track_id"] == "b-1"} for play in pushed]
    assert ids(learn(Engine(), crowd("a-1 c-1", 6), pushed), "a-1")[0] == "c-1"
    chosen = [play | {"autoplay": False} for play in pushed]
    assert ids(learn(Engine(), crowd("a-1 c-1", 6), chosen), "a-1")[0] == "b-1"


def test_an_unplayed_track_is_reached_through_its_artist_and_its_tags(two_scenes):
    declared = [
        {"type": "track", **named("folk0-new")},
        {"type": "track", **named("unheard-1"), "tags": ["sea shanty"]},
        {"type": "track", **named("unheard2-1"), "tags": ["sea shanty"]},
        {"type": "tags", "artist": "folk0", "tags": ["sea shanty"]},
    ]
    learn(two_scenes, declared)
    assert "folk0-new" in ids(two_scenes, "folk0-1 folk0-2", n=40)
    assert "unheard2-1" in ids(two_scenes, "unheard-1")
    assert "unheard-1" in ids(two_scenes, "folk0-1", mode="radio", n=30)


def test_an_artist_will_do_as_a_seed(two_scenes):
    tracks = engines.ask(two_scenes, recent=[{"artist": "METAL3"}])
    assert {track.artist[:5] for track in tracks} == {"metal"}
    assert "metal3" in {track.artist for track in tracks[:5]}


def test_reasons_come_from_the_evidence_and_name_nobody():
    own = [play for day in range(20, 24) for play in session("ana", day, "a-1 b-1")]
    engine = learn(Engine(), crowd("a-1 c-1"), own, session("fan0", 40, "z-1"))
    tracks = ask(engine, "a-1", user="ana", explain=True)
    reasons = {track.track_id: track.reasons for track in tracks}
    assert "you usually play this next" in reasons["b-1"]
    assert "often played next" in ask(engine, "a-1", explain=True)[0].reasons
    assert not any(reason.startswith("you") for reason in reasons["c-1"])
    assert reasons["z-1"] == ["popular now"]
    assert "fan" not in str(reasons)
    assert [track.score for track in ask(engine, "a-1", user="ana")] == [it.score for it in tracks]


def play_radio(engine, user, seeds, length):
    heard = seeds.split()
    learn(engine, session(user, 100, heard))
    while len(heard) < length:
        queue = ids(engine, user=user, mode="radio", n=7, at=START + 100 * DAY + 200 * len(heard))
        assert queue
        learn(engine, session(user, 100, heard + queue, autoplay=True)[len(heard) :])
        heard += queue
    return heard


def test_radio_stays_near_its_seeds_without_repeats_or_runs(two_scenes):
    heard = play_radio(two_scenes, "user0", "folk1-1", 100)
    artists = [track.split("-")[0] for track in heard]
    assert len(set(heard)) == len(heard)
    assert all(len(set(artists[at : at + 5])) == 5 for at in range(len(artists) - 4))
    assert all(artist.startswith("folk") for artist in artists)


def test_radio_plays_one_version_of_a_song():
    versions = {"a-2": "Words", "a-3": "Words (Live)", "a-4": "Words - Radio Edit"}
    plays = crowd("a-1 b-1 a-2 c-1 a-3 d-1 a-4 e-1")
    plays = [play | {"title": versions.get(play["track_id"], play["title"])} for play in plays]
    engine = learn(Engine(), plays)
    assert len(set(ids(engine, "b-1", mode="radio")) & versions.keys()) == 1
    assert not set(ids(engine, "a-3", mode="radio")) & versions.keys()


def test_radio_goes_round_a_small_library_without_end():
    library = [f"{artist}-{number}" for artist in "abc" for number in range(4)]
    heard = play_radio(learn(Engine(), session("ana", 0, library)), "ana", "a-0", 60)
    assert set(heard[:12]) == set(library)
    assert all(len(set(heard[at : at + 4])) == 4 for at in range(len(heard) - 3))


def test_radio_spaces_artists_when_the_seeds_know_only_one():
    engine = learn(Engine(), crowd([f"a-{n}" for n in range(300)], 2))
    learn(engine, *(session(f"solo{n}", 20, [f"b{n}-{k}" for k in range(9)]) for n in range(8)))
    artists = [track.artist for track in ask(engine, "a-1", mode="radio")]
    assert len(artists) == 20
    assert all(first != second for first, second in pairwise(artists))

"""What the hybrid makes of skips, shuffling and albums, with the shipped weights."""

from random import Random

import pytest

from state.tables import DAY
from tests.support.engines import START, ask, engine_of, feed, ids, scores, session

LATER = START + 100 * DAY
ALBUM = [
    {
        "type": "track",
        "track_id": f"n{at}",
        "artist": "n",
        "album": "New",
        "disc": disc,
        "number": n,
    }
    for at, (disc, n) in enumerate([(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)], 1)
]


def days_of(user, lists, **fields):
    return [
        play
        for day, tracks in enumerate(lists)
        for play in session(user, START + day * DAY, " ".join(tracks), **fields)
    ]


def test_a_track_that_is_often_skipped_is_still_foreseen():
    log = days_of("ana", [["a1", "b1", "c1", "d1"]] * 12)
    log = [it | {"skipped": at % 8 == 5} for at, it in enumerate(log)]
    engine = engine_of(log + session("ana", LATER, "a1"))
    assert ids(engine, user="ana", at=LATER + 200)[0] == "b1"


@pytest.mark.parametrize("stored", [True, False])
def test_after_a_skip_the_list_goes_on_from_the_skipped_track(stored):
    engine = engine_of(days_of("ana", [["a1", "b1", "c1", "d1"], ["w1", "x1", "y1", "z1"]] * 8))
    starts = [{"track_id": "a1"}] + [{"track_id": it, "skipped": True} for it in ("w1", "x1")]
    if stored:
        times = LATER - 210, LATER - 10, LATER - 5
        feed(
            engine,
            [{"user": "ana", "played_at": t} | it for t, it in zip(times, starts, strict=True)],
        )
    assert ids(engine, user="ana", at=LATER, recent=None if stored else starts)[0] == "y1"


def test_the_playlist_that_is_being_shuffled_is_found_by_its_skips():
    random, artists = Random(0), "abcdefghijklmnopqrstuvwxyz"
    playlists = [[f"{artist}{number}" for artist in artists] for number in range(4)]
    log = days_of("ana", [random.sample(it, 20) for it in playlists * 6], shuffle=True)
    log += session("ana", LATER, "zz a1 b1 c1 d1 e1 f1", shuffle=True, skipped=True)
    log[-7]["skipped"] = False
    assert set(ids(engine_of(log), user="ana", at=LATER + 1205, n=10)) <= set(playlists[1])


def test_three_skips_lower_an_artist_for_one_who_seldom_skips():
    random = Random(0)
    tracks = [f"{artist}{number}" for artist in "aaabc" for number in range(12)]
    log = [it for user in "uvwxyz" for it in days_of(user, [random.sample(tracks, 12)] * 3)]
    engine, heard = engine_of(log), [{"track_id": it} for it in ("b1", "a1", "a2")]
    three = [{"track_id": f"a{n}", "skipped": True} for n in (3, 4, 5)]

    def chance(**request):
        found = scores(engine, user="u", at=LATER, **request)
        return sum(score for track, score in found.items() if track[0] == "a") / sum(found.values())

    assert chance(recent=heard + three) < 0.85 * chance(recent=heard, exclude=["a3", "a4", "a5"])
    assert chance(recent=heard + three + heard[1:2]) > chance(recent=heard + three)


def test_an_album_in_order_goes_on_to_a_track_that_nobody_has_played():
    habit = days_of("ana", [["n1", "n2", "n3", "b1", "b2"]] * 10)
    loves = [{"type": "love", "user": "ana", "track_id": "b1"}]
    engine = engine_of(ALBUM + habit + loves + session("ana", LATER, "n2 n3"))
    for request in ({"user": "ana", "at": LATER + 300}, {"recent": ["n2", "n3"]}):
        first, *others = ask(engine, explain=True, **request)
        assert (first.track_id, first.reasons[0]) == ("n4", "next on the album")
        assert "next on the album" not in str([it.reasons for it in others])
        assert first.score + sum(it.score for it in others) == pytest.approx(1)
    assert ids(engine, recent=["n2", {"track_id": "n3", "skipped": True}])[0] == "n4"
    assert ids(engine, user="ana", at=LATER + 300, exclude=["n4"])[0] == "b1"


@pytest.mark.parametrize(("tracks", "shuffle"), [("n2 n3", True), ("n1 n3", False)])
def test_an_album_out_of_order_does_not_overrule_a_habit(tracks, shuffle):
    habit = days_of("ana", [[*tracks.split(), "b1", "b2"]] * 10)
    engine = engine_of(ALBUM + habit + session("ana", LATER, tracks, shuffle=shuffle))
    assert ids(engine, user="ana", at=LATER + 300)[0] == "b1"

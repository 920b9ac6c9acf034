"""A list is scored once, against the play that came next while it was the user's last."""

import pytest

from scoring.engine import Engine
from streamer.worker.hit_rate import OPEN_SECONDS, HitRates
from tests.support.logs import START, checked
from topics.requests import Recommendation, Request

HIT, MISS, UNSCORED = (1, 1), (0, 1), (0, 0)


class Player:
    """Steps are a time from START, and then a message or a list to serve."""

    def __init__(self, **limits):
        self.now, self.engine = START, Engine()
        self.rates = HitRates(clock=lambda: self.now, **limits)

    def run(self, *steps):
        for seconds, step in steps:
            self.now = START + seconds
            if isinstance(step, dict):
                with self.rates.watching(self.engine.state, batch := checked([step])):
                    self.engine.apply(batch)
            else:
                self.rates.served(self.engine.state, *step)
        return self

    def score(self, model="new"):
        rate = self.rates.rates().get(model)
        self.now += OPEN_SECONDS + 1
        hits, trials = self.rates.hits[model], self.rates.trials[model]
        assert rate == (hits / trials if trials else None)
        return hits, trials


def serve(at, track_ids, model="new", user="ana", asks_at=None, **fields):
    request = Request(user=user, at=START + (at if asks_at is None else asks_at), **fields)
    return at, (request, model, [Recommendation(1.0, it, None, None) for it in track_ids])


def play(at, track_id, sent=None, **fields):
    message = {"user": "ana", "played_at": START + at, "track_id": track_id} | fields
    return at if sent is None else sent, message


def playing(at, track_id, sent=None):
    return play(at, track_id, sent, type="playing_now")


LIST = serve(0, "xy")
CASES = {
    "a listen": (HIT, LIST, play(10, "x")),
    "only the next play": (MISS, LIST, play(10, "z"), play(200, "x")),
    "a slow clock": (HIT, LIST, play(-1, "x", sent=1)),
    "a skip": (MISS, LIST, play(10, "x", skipped=True), play(20, "y")),
    "a short play": (MISS, LIST, play(10, "x", ms_played=9000)),
    "a short track": (HIT, LIST, play(10, "x", ms_played=9000, duration_ms=9000)),
    "a start, then a skip": (MISS, LIST, play(10, "x"), play(10, "x", 90, skipped=True)),
    "a start at 0 ms, then an end": (
        HIT,
        *(LIST, play(10, "x", ms_played=0), play(10, "x", 200, ms_played=190_000)),
    ),
    "a skip reported after the next start and list": (
        MISS,
        *(LIST, play(10, "x"), play(20, "z"), serve(20, "y"), play(10, "x", 21, skipped=True)),
    ),
    "a later empty list": (UNSCORED, LIST, serve(5, ""), play(10, "x")),
    "a later list": (UNSCORED, LIST, serve(5, "x", "other"), play(10, "x")),
    "a late play that moved on": (UNSCORED, LIST, play(-60, "z", sent=5), play(10, "x")),
    "the same, reported last": (UNSCORED, LIST, play(10, "x"), play(-60, "z", sent=20)),
    "a late play that was next": (MISS, LIST, play(300, "x"), play(10, "z", sent=310)),
    "a gap filled in": (HIT, play(-100, "a"), LIST, play(-300, "z", sent=5), play(10, "x")),
    "yesterday's play": (HIT, LIST, play(-86400, "z", sent=5), play(10, "x")),
    "an unreported track between": (UNSCORED, LIST, playing(10, "z"), play(30, "x")),
    "announced, then reported": (HIT, LIST, playing(10, "x"), play(9, "x", sent=200)),
    "the next one announced first": (HIT, LIST, playing(200, "z"), play(10, "x", sent=201)),
    "the playing track's report": (
        HIT,
        *(playing(-1, "a"), LIST, playing(60, "a"), play(8, "a", sent=200), play(200, "x")),
    ),
    "a track on repeat": (
        HIT,
        *(play(-200, "a"), playing(0, "a"), LIST, play(0, "a", sent=200), play(200, "x")),
    ),
    "the reports of recent": (
        HIT,
        serve(0, "x", recent=["a", "b"]),
        *(play(-200, "a", sent=5), play(0, "b", sent=200), play(200, "x")),
    ),
    "a resend of the last play": (HIT, play(0, "a"), LIST, play(0, "a", sent=9), play(10, "x")),
    "a near duplicate of it": (HIT, play(0, "a"), LIST, play(3, "a"), play(200, "x")),
    "another source's echo": (HIT, play(0, "a"), LIST, play(60, "a", source="b"), play(200, "x")),
    "a play stamped ahead": (HIT, play(100, "a", sent=-5), LIST, play(10, "x")),
    "a past at": (UNSCORED, serve(0, "x", asks_at=-600), play(-300, "x", sent=5)),
    "a future at": (HIT, serve(0, "x", asks_at=600), play(10, "x"), play(700, "z")),
    "a stale list": (UNSCORED, LIST, play(OPEN_SECONDS + 10, "x")),
    "plays stamped in bulk": (UNSCORED, LIST, *(play(10, it) for it in "xabcd")),
    "a forget": (UNSCORED, LIST, (5, {"type": "forget", "user": "ana"}), play(10, "x")),
    "another user": (UNSCORED, LIST, play(10, "x", user="ben")),
    "an import that buries the next play": (
        UNSCORED,
        *(LIST, play(10, "z"), *(play(20 * n, "x") for n in range(1, 70))),
    ),
    "a long history": (
        HIT,
        *(play(-200 * n, f"t{n}") for n in range(100, 0, -1)),
        *(LIST, play(10, "x")),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_list_is_scored_against_the_play_that_followed_it(case):
    expected, *steps = CASES[case]
    assert Player().run(*steps).score() == expected


@pytest.mark.parametrize(
    ("between", "later"),
    [
        ([serve(60, "y", "later")], UNSCORED),
        ([playing(10, "x"), serve(10, "y", "later")], HIT),
        ([serve(10, "y", "later", recent=["x"])], HIT),
        ([play(10, "x"), serve(10, "y", "later")], HIT),
    ],
)
def test_a_list_served_during_a_play_does_not_take_it_from_the_one_before(between, later):
    player = Player().run(LIST, *between, play(10, "x", sent=200), play(200, "y"))
    assert (player.score(), player.score("later")) == (HIT, later)


@pytest.mark.parametrize(("knows_the_play", "expected"), [(False, MISS), (True, HIT)])
def test_a_list_served_in_mid_batch_knows_what_was_applied_by_then(knows_the_play, expected):
    player, batch = Player(), checked([play(0, "z")[1]])
    with player.rates.watching(player.engine.state, batch):
        player.engine.apply(batch if knows_the_play else [])
        player.run(LIST)
        player.engine.apply([] if knows_the_play else batch)
    assert player.run(play(200, "x")).score() == expected


def test_the_counters_wait_for_corrections_and_the_rate_does_not():
    rates = Player().run(LIST, play(10, "x")).rates
    assert (rates.rates(), rates.hits, rates.trials) == ({"new": 1}, {}, {})


def test_without_room_a_list_is_unscored_but_still_ends_the_one_before():
    player = Player(most_tracks=130).run(
        *(serve(0, "x", user=user) for user in ("ana", "ben", "cleo", "ben")),
        *(play(10, "x", user=user) for user in ("ana", "ben", "cleo")),
    )
    assert player.score() == HIT
    assert player.run(serve(5000, "x"), play(5010, "x")).score() == (2, 2)

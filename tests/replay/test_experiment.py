"""Simulated listeners, whose taste for each variant is known."""

import numpy as np
import polars as pl

from replay.evaluation.experiment import MEASURES, SERVED, judge
from replay.reading import History
from state.facts.batch import Plays
from tests.support.engines import START
from topics.messages import Forget, Play


def served(rows):
    return pl.DataFrame(rows, SERVED, orient="row")


def simulated(seed, gain=0.0, listeners=60):
    """Each has their own appetite, so their lists are far from independent."""
    dice, lists, plays = np.random.default_rng(seed), [], []
    for number in range(listeners):
        user, variant = f"user{number}", ("control", "new")[number % 2]
        appetite = dice.beta(2, 3) * (1 + gain * (variant == "new"))
        for at in range(START, START + 1000 * dice.integers(5, 15), 1000):
            lists.append((f"{len(lists) + 1:016x}", user, at, "hybrid", variant, ["a", "b"]))
            how = {"list_id": lists[-1][0], "skipped": dice.random() > appetite}
            plays.append(Play(user=user, played_at=at + 5, track_id="a", **how))
    return served(lists), History(Plays.of(sorted(plays, key=lambda it: it.played_at)))


def test_equal_variants_differ_about_one_time_in_twenty():
    runs = [judge(*simulated(seed)).variants["new"].measures for seed in range(200)]
    for name in MEASURES:
        assert 3 <= sum(run[name].comparison.significant for run in runs) <= 18
    assert sum(low < 0.4 < high for low, high in (it["lists_used"].interval for it in runs)) >= 180


def test_a_planted_gain_is_found():
    new = judge(*simulated(0, gain=0.3, listeners=1000)).variants["new"].measures
    for name, sign in ("listens", 1), ("lists_used", 1), ("skips", -1):
        assert new[name].comparison.significant and sign * new[name].comparison.gain > 0
    low, high = new["lists_used"].comparison.gain_interval
    assert low < 0.3 < high


def play(user, after, track, **more):
    return Play(user=user, played_at=START + after, track_id=track, **more)


LISTS = served(
    [
        ("1", "ana", START, "hybrid", "a", ["x", "y"]),
        ("1", "ana", START, "hybrid", "a", ["x", "y"]),
        ("2", "ana", START + 500, "knn", None, ["y", "z"]),
        ("3", "ben", START, "hybrid", "a", ["x"]),
        ("4", None, START, "hybrid", None, ["x"]),
    ]
)


def means(plays, facts=()):
    result = judge(LISTS, History(Plays.of(plays), list(facts)))
    return result.by_list_id, {
        name: (it.listeners, it.lists, *(measure.mean for measure in it.measures.values()))
        for name, it in result.variants.items()
    }


def test_a_play_counts_once_for_the_last_list_that_offered_it():
    plays = [play("ana", -100, "y"), play("ana", 9, "x"), play("ana", 11, "x")]
    plays += [play("ana", 200, "z"), play("ana", 600, "y", ms_played=900), play("ben", 20_000, "x")]
    assert means(plays) == (False, {"(knn)": (1, 1, 0, 1, 0), "a": (2, 2, 0.5, 0, 0.5)})


def test_where_plays_name_their_lists_only_those_count_and_the_forgotten_do_not():
    plays = [play("ana", 9, "x"), play("ana", 600, "y", list_id="1")]
    plays += [play("cleo", 700, "y", list_id="2")]
    expected = {"(knn)": (1, 1, 0, 0, 0), "a": (1, 1, 1, 0, 1)}
    assert means(plays, [Forget(user="ben")]) == (True, expected)


def test_few_listeners_get_no_interval():
    new = judge(*simulated(0, listeners=8)).variants["new"].measures["listens"]
    assert new.interval is new.comparison.interval is None and not new.comparison.significant

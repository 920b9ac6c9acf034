"""`replay.evaluate`, with users' own models."""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

from replay import evaluate
from replay.other_process import in_another_process
from replay.ranker.fitting import random_weights
from scoring.hybrid.weights import save_weights
from tests.support.histories import listening, playlists, write
from tests.support.plugins import Together
from topics.errors import InvalidRequest

PLAYS = pl.DataFrame(listening(0))


class Counting:
    """It checks that it is never asked after it has learned the answer."""

    name = "counter"

    def __init__(self):
        self.counts, self.learned = Counter(), []

    def learn(self, plays):
        self.counts.update(plays["track_id"])
        self.learned += plays.select("user", "played_at").rows()

    def score(self, view):
        own = [at for user, at in self.learned if user == view.user and at]
        assert not own or max(own) == view.at
        return self.counts


def test_it_gives_frames_for_names_and_objects():
    learner, settings = Counting(), {"models": {"named": "tests.support.plugins:Together"}}
    results = evaluate(PLAYS, ["hybrid", Together, learner, "named"], queries=50, settings=settings)
    assert results.table["model"].to_list() == ["hybrid", "Together", "counter", "named"]
    assert results.metrics["Together"]["hr@20"] == results.metrics["named"]["hr@20"] > 0
    hits = results.queries.group_by("model").agg((pl.col("rank") <= 20).sum() / pl.len())
    assert dict(hits.rows()) == {name: it["hr@20"] for name, it in results.metrics.items()}
    assert set(results.comparisons["model"]) == {"Together", "counter", "named"}
    assert len(set(learner.learned)) == len(learner.learned) > 0.8 * len(PLAYS)
    assert "HR@20" in repr(results)


def test_a_learner_starts_afresh_in_each_fold(tmp_path):
    write(path := tmp_path / "lists.jsonl", playlists([[2 * it, 2 * it + 1] for it in range(20)]))
    results = evaluate(path, [learner := Counting()])
    assert results.summary.protocol == "cross-validation"
    assert results.metrics["counter"]["hr@100"] == 0 and not learner.learned


def test_two_files_of_weights_are_compared_and_a_leak_is_warned_of(tmp_path):
    for name, until in ("early", 0), ("late", 2**32):
        save_weights(random_weights(np.random.default_rng(until)), name, tmp_path / name, until)
    labels = [f"hybrid:ranker={tmp_path / name}" for name in ("early", "late")]
    results = evaluate(PLAYS, [*labels, "hybrid"])
    assert results.table["mrr@20"].n_unique() == 3
    used = results.summary.provenance.weights.values()
    assert [bool(it.warning) for it in used] == [False, True, False]
    old = PLAYS.with_columns(pl.col("played_at") - 500_000_000)
    assert "2009-04-01" in evaluate(old, "hybrid").summary.provenance.weights["hybrid"].warning


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"models": ["none"]}, "unknown model"),
        ({"models": [7]}, "nor has a `score`"),
        ({"models": [Together(), Together()]}, "give each a `name`"),
        ({"protocol": "random"}, "protocol"),
        ({"queries": 0}, "queries"),
    ],
)
def test_a_bad_argument_is_named(given, cause):
    with pytest.raises(InvalidRequest, match=cause):
        evaluate(PLAYS, **given)


@pytest.mark.parametrize("protocol", ["stream", "sliding-window"])
def test_two_processes_give_what_one_does(monkeypatch, protocol):
    def outcome():
        results = evaluate(PLAYS, protocol=protocol, queries=301)
        return results.queries.drop("seconds").rows(), results._outcome.coverage

    alone, helped = outcome(), []

    @contextmanager
    def watched(*call):
        with in_another_process(*call) as result:
            yield lambda: helped.append(result()) or helped[0]

    monkeypatch.setattr("replay.evaluation.scores.LISTS_FOR_TWO_CORES", 2)
    monkeypatch.setattr("replay.evaluation.scores.in_another_process", watched)
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    assert outcome() == alone
    assert helped[0] is not None

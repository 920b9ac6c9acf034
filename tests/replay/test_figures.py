"""Each figure against a plain statement of it."""

from itertools import combinations
from statistics import mean

import numpy as np
import pytest
from scipy.stats import ttest_rel

from replay.evaluation.comparing import compare_paired
from replay.evaluation.result_tables import HIGHER, LOWER, tables, verdict
from replay.evaluation.summary import CUTOFFS
from tests.support.histories import listening, replayed, session

TAGS = {track: {f"tag{track % 3}", f"tag{track % 7}"} for track in range(60) if track % 4}
PLAYS = listening(5, users=8)
MODELS = ["knn", "knn:knn.neighbours=1"]


@pytest.fixture(scope="module")
def run():
    tags = [{"type": "tags", "track_id": f"t{it}", "tags": sorted(TAGS[it])} for it in TAGS]
    return replayed(PLAYS + tags, MODELS)


def rank(line, model="knn"):
    tracks = line["models"][model]["tracks"]
    return tracks.index(line["answer"]) + 1 if line["answer"] in tracks else np.inf


def head(line):
    return line["models"]["knn"]["tracks"][:20]


def played(line, seconds=np.inf):
    own = (it for it in PLAYS if it["user"] == line["user"])
    return [it["track_id"] for it in own if 0 <= line["at"] - it["played_at"] < seconds]


@pytest.mark.parametrize("n", CUTOFFS)
def test_hit_rate_and_reciprocal_rank(run, n):
    summary, lines = run
    groups = [
        (summary, lines),
        (summary.splits["unheard"], [it for it in lines if it["answer"] not in played(it)]),
        (summary.splits["exploring"], [it for it in lines if not it["repeating"]]),
    ]
    for figures, some in groups:
        ranks, knn = list(map(rank, some)), figures.models["knn"]
        assert knn[f"hr@{n}"] == pytest.approx(mean(it <= n for it in ranks))
        assert knn[f"mrr@{n}"] == pytest.approx(mean((it <= n) / it for it in ranks))


@pytest.mark.parametrize(
    ("kind", "labels"), [("artist", lambda track: {track // 5}), ("tag", TAGS.get)]
)
def test_diversity_and_coherence(run, kind, labels):
    def sets(tracks):
        return list(filter(None, (labels(int(track[1:])) for track in tracks)))

    def diversity(line):
        pairs = combinations(sets(head(line)), 2)
        return 1 - mean(len(a & b) / (len(a) * len(b)) ** 0.5 for a, b in pairs)

    def coherence(line):
        opening = set().union(*sets(played(line, 5000)))
        return mean(len(own & opening) / len(own) for own in sets(head(line)))

    summary, lines = run
    figures = summary.models["knn"]
    assert figures[f"{kind}_diversity"] == pytest.approx(mean(map(diversity, lines)))
    assert figures[f"{kind}_coherence"] == pytest.approx(mean(map(coherence, lines)))


def test_coverage_and_repetition(run):
    summary, lines = run
    figures, catalogue = summary.models["knn"], {play["track_id"] for play in PLAYS}
    assert figures["coverage"] == len(set().union(*map(head, lines))) / len(catalogue)
    repeats = (mean(track in played(line) for track in head(line)) for line in lines)
    assert figures["repetition_rate"] == pytest.approx(mean(repeats))
    histories = [played({"user": f"user{user}", "at": 2**32}) for user in range(8)]
    rates = (1 - len(set(tracks)) / len(tracks) for tracks in histories)
    assert summary.data["repetition_rate"] == pytest.approx(mean(rates))


def test_a_gain_is_that_of_the_tables_figures_and_agrees_with_its_mark(run):
    summary, _ = run
    for name, test in summary.comparisons[MODELS[1]].items():
        baseline, ours = (summary.models[model][name] for model in MODELS)
        assert test.gain == pytest.approx(ours / baseline - 1)
        assert test.significant == (test.gain_interval[0] * test.gain_interval[1] > 0)
    assert not {HIGHER, LOWER} & set(next(tables(summary)).rows[1][3])
    assert "may be chance" in verdict(summary)


def test_with_equal_listeners_the_test_is_the_paired_t_test():
    ours, baseline = np.random.default_rng(0).integers(5, size=(2, 30))
    test = compare_paired(*(np.c_[it, np.full(30, 4)] for it in (ours, baseline)))
    expected = ttest_rel(ours / 4, baseline / 4)
    assert test.p == pytest.approx(expected.pvalue)
    assert test.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_tables_mark_significant_differences_from_the_baseline():
    """Everyone plays one album of their own, so its tracks are near and not popular."""
    albums = {f"user{user}": range(5 * user, 5 * user + 5) for user in range(8)}
    plays = [it for n in range(5) for user in albums for it in session(user, n, albums[user])]
    for models, mark in (["popular", "knn"], HIGHER), (["knn", "popular"], LOWER):
        hit_rates = next(tables(replayed(plays, models)[0]))
        baseline, other = (row[hit_rates.headings.index("HR@10")] for row in hit_rates.rows)
        assert (baseline[5:].strip(), other[5:].strip()) == ("", mark)


def test_the_interval_holds_the_truth_19_times_in_20_with_unequal_listeners():
    dice, held = np.random.default_rng(0), 0
    for _ in range(1000):
        queries, rates = 1 + dice.lognormal(3, 1, 40).astype(int), dice.uniform(0.2, 0.6, 40)
        hits = (dice.binomial(queries, it) for it in (rates + dice.uniform(0, 0.2, 40), rates))
        low, high = compare_paired(*(np.c_[it, queries] for it in hits)).interval
        held += low < 0.1 < high
    assert 930 < held < 970


def test_equal_models_do_not_differ_and_few_listeners_are_not_tested():
    assert compare_paired(*[np.c_[range(6), [9] * 6]] * 2).p == 1
    summary = replayed(listening(0, users=4), MODELS)[0]
    assert {it.interval for it in summary.comparisons[MODELS[1]].values()} == {None}
    assert "need 5 listeners" in summary.notes[0] and "too few listeners" in verdict(summary)


def test_an_empty_list_is_a_miss_and_has_no_qualities():
    plays = [play for n in range(9) for play in session("ana", n, [2 * n, 2 * n + 1])]
    summary, lines = replayed(plays, protocol="sliding-window")
    assert lines[0]["models"]["knn"] == {"rank": None, "tracks": []}
    figures = summary.models["knn"]
    assert (figures["mrr@100"], figures["coverage"], figures["artist_diversity"]) == (0, 0, None)

"""Each figure against a plain statement of it."""

from itertools import combinations
from statistics import mean

import numpy as np
import pytest
from scipy.stats import ttest_rel

from replay.evaluation.result_tables import HIGHER, LOWER, tables
from replay.evaluation.summary import CUTOFFS, compare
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


def test_the_t_test_pairs_per_user_means(run):
    summary, lines = run
    users = sorted({line["user"] for line in lines})
    baseline, ours = (
        [mean(rank(it, model) <= 20 for it in lines if it["user"] == user) for user in users]
        for model in MODELS
    )
    expected, test = ttest_rel(ours, baseline), summary.comparisons[MODELS[1]]["hr@20"]
    assert test.p == pytest.approx(expected.pvalue)
    assert test.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert test.gain == pytest.approx(mean(ours) / mean(baseline) - 1)
    assert expected.pvalue > 0.05 and not test.significant
    assert not {HIGHER, LOWER} & set(next(tables(summary)).rows[1][3])


def test_tables_mark_significant_differences_from_the_baseline():
    """Everyone plays one album of their own, so its tracks are near and not popular."""
    albums = {f"user{user}": range(5 * user, 5 * user + 5) for user in range(8)}
    plays = [it for n in range(5) for user in albums for it in session(user, n, albums[user])]
    for models, mark in (["popular", "knn"], HIGHER), (["knn", "popular"], LOWER):
        hit_rates = next(tables(replayed(plays, models)[0]))
        baseline, other = (row[hit_rates.headings.index("HR@10")] for row in hit_rates.rows)
        assert (baseline[5:].strip(), other[5:].strip()) == ("", mark)


def test_the_gains_interval_holds_the_true_gain_19_times_in_20():
    dice, held = np.random.default_rng(0), 0
    for _ in range(1000):
        baseline = dice.uniform(0, 0.6, 80)
        low, high = compare(baseline * 1.5 + dice.normal(0, 0.05, 80), baseline).gain_interval
        held += low < 0.5 < high
    assert 930 < held < 970


def test_equal_models_do_not_differ_and_one_user_is_not_tested():
    assert compare(np.array([0.1, 0.4]), np.array([0.1, 0.4])).p == 1
    summary = replayed(listening(0, users=1), MODELS)[0]
    assert summary.comparisons == {MODELS[1]: {}}
    assert "two users" in summary.notes[0]


def test_an_empty_list_is_a_miss_and_has_no_qualities():
    plays = [play for n in range(9) for play in session("ana", n, [2 * n, 2 * n + 1])]
    summary, lines = replayed(plays, protocol="sliding-window")
    assert lines[0]["models"]["knn"] == {"rank": None, "tracks": []}
    figures = summary.models["knn"]
    assert (figures["mrr@100"], figures["coverage"], figures["artist_diversity"]) == (0, 0, None)

"""From a row for each query to the figures of a run, with their tests."""

from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct
from scipy.special import stdtr, stdtrit

from replay.evaluation.corpus import Corpus
from replay.evaluation.metrics import MISS
from replay.evaluation.protocols import PROTOCOLS, Plan
from replay.evaluation.scores import Outcome

CUTOFFS = (1, 10, 20, 50, 100)
SIGNIFICANCE = 0.05
QUALITIES = (
    "artist_diversity",
    "artist_coherence",
    "tag_diversity",
    "tag_coherence",
    "repetition_rate",
)
SPLITS = {
    "heard": pl.col("heard"),
    "unheard": ~pl.col("heard"),
    "repeating": pl.col("repeating"),
    "exploring": ~pl.col("repeating"),
}


def hit(cutoff: int) -> pl.Expr:
    return pl.col("rank").is_between(MISS + 1, cutoff)


MEANS = {
    **{f"hr@{n}": hit(n).mean() for n in CUTOFFS},
    **{f"mrr@{n}": pl.when(hit(n)).then(1 / pl.col("rank")).otherwise(0).mean() for n in CUTOFFS},
    **{name: pl.col(name).cast(pl.Float64).mean() for name in QUALITIES},
}
_milliseconds = pl.col("seconds").cast(pl.Float64) * 1000
TIMES = {
    "mean_ms": _milliseconds.mean(),
    **{f"p{share}_ms": _milliseconds.quantile(share / 100) for share in (50, 90, 99)},
}


class Comparison(Struct):
    """A paired t-test on per-user means. Intervals are at 1 − SIGNIFICANCE."""

    difference: float
    interval: tuple[float, float]
    p: float
    significant: bool
    # The difference as a share of the baseline's mean, unless that is 0.
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None


class Figures(Struct):
    """The results on some of the queries. `comparisons` sets each model against the baseline."""

    queries: int
    users: int
    models: dict[str, dict[str, Any]]
    comparisons: dict[str, dict[str, Comparison]]


class Summary(Figures):
    protocol: str
    mode: str
    random_seed: int
    baseline: str
    data: dict[str, Any]
    splits: dict[str, Figures]
    notes: list[str]


def compare(ours: np.ndarray, baseline: np.ndarray) -> Comparison | None:
    """Test two models' means for the same users. It takes two users who have both."""
    paired = ~np.isnan(ours - baseline)
    ours, baseline = ours[paired], baseline[paired]
    if len(ours) < 2:
        return None
    freedom = len(ours) - 1

    def error(values: np.ndarray) -> float:
        return float(values.std(ddof=1) / len(values) ** 0.5)

    def interval(centre: float, standard_error: float) -> tuple[float, float]:
        margin = float(stdtrit(freedom, 1 - SIGNIFICANCE / 2)) * standard_error
        return centre - margin, centre + margin

    difference, spread = float(np.mean(ours - baseline)), error(ours - baseline)
    p = float(2 * stdtr(freedom, -abs(difference) / spread) if spread else difference == 0)
    result = Comparison(difference, interval(difference, spread), p, p < SIGNIFICANCE)
    if base := float(baseline.mean()):
        result.gain = difference / base
        # The delta method, as the baseline's mean is an estimate too.
        residuals = ours - (1 + result.gain) * baseline
        result.gain_interval = interval(result.gain, error(residuals) / base)
    return result


def _figures(outcome: Outcome, chosen: pl.Expr, baseline: str) -> Figures:
    queries = outcome.queries.select("user", "heard", "repeating")
    models, by_user = {}, {}
    for label, scores in outcome.scores.items():
        rows = queries.hstack(scores).filter(chosen)
        models[label] = rows.select(**MEANS, **TIMES).row(0, named=True)
        by_user[label] = rows.group_by("user").agg(**MEANS).sort("user")
    theirs = by_user.pop(baseline)
    comparisons = {
        label: {
            name: comparison
            for name in MEANS
            if (comparison := compare(ours[name].to_numpy(), theirs[name].to_numpy()))
        }
        for label, ours in by_user.items()
    }
    return Figures(len(rows), len(theirs), models, comparisons)


def summarise(outcome: Outcome, corpus: Corpus, plan: Plan, baseline: str) -> Summary:
    whole = _figures(outcome, pl.lit(True), baseline)
    for label, figures in whole.models.items():
        figures["coverage"] = outcome.coverage[label]
    notes = [caveat] if (caveat := PROTOCOLS[plan.protocol].caveat) else []
    if plan.mode == "discover":
        notes.append("Only unheard answers are asked for, and no model may list a heard track.")
    if whole.users < 2 and whole.comparisons:
        notes.append("The t-tests need two users or more, so no difference is marked.")
    # Kamehkhosh et al., eq. 3.
    repeats = corpus.listens.group_by("user").agg(rate=1 - pl.col("track").n_unique() / pl.len())
    return Summary(
        whole.queries,
        whole.users,
        whole.models,
        whole.comparisons,
        plan.protocol,
        plan.mode,
        plan.random_seed,
        baseline,
        {
            "listens": len(corpus.listens),
            "users": len(repeats),
            "tracks": len(corpus.labels.numbers),
            "sessions": corpus.sessions["session"].n_unique(),
            "repetition_rate": repeats["rate"].sort().mean(),
        },
        {name: _figures(outcome, chosen, baseline) for name, chosen in SPLITS.items()},
        notes,
    )

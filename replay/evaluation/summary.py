"""From a row for each query to the figures of a run, with their tests."""

from typing import Any, cast

import numpy as np
import polars as pl
from msgspec import Struct

from replay.evaluation.comparing import LEAST_LISTENERS, Comparison, compare_paired
from replay.evaluation.corpus import Corpus
from replay.evaluation.metrics import MISS
from replay.evaluation.protocols import PROTOCOLS
from replay.evaluation.provenance import Provenance, provenance_of
from replay.evaluation.query_loop import Asker
from replay.evaluation.scores import Outcome

CUTOFFS = (1, 10, 20, 50, 100)
HEADLINE = "hr@20"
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


# Each figure is the mean of one of these over the queries.
VALUES = {
    **{f"hr@{n}": hit(n).cast(pl.Float64) for n in CUTOFFS},
    **{f"mrr@{n}": pl.when(hit(n)).then(1 / pl.col("rank")).otherwise(0) for n in CUTOFFS},
    **{name: pl.col(name).cast(pl.Float64) for name in QUALITIES},
}
_milliseconds = pl.col("seconds").cast(pl.Float64) * 1000
TIMES = {
    "mean_ms": _milliseconds.mean(),
    **{f"p{share}_ms": _milliseconds.quantile(share / 100) for share in (50, 90, 99)},
}


class Figures(Struct):
    """The results on some of the queries. `comparisons` sets each model against the baseline."""

    queries: int
    users: int
    models: dict[str, dict[str, Any]]
    comparisons: dict[str, dict[str, Comparison]]


class Lead(Struct):
    """The best model by HEADLINE, against the next."""

    first: str
    second: str
    comparison: Comparison


class Summary(Figures):
    protocol: str
    mode: str
    random_seed: int
    baseline: str
    data: dict[str, Any]
    splits: dict[str, Figures]
    notes: list[str]
    lead: Lead | None
    provenance: Provenance


def _by_listener(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """For each figure, each listener's sum and count."""
    sums = {name: pl.struct(sum=it.sum(), count=it.count()) for name, it in VALUES.items()}
    totals = rows.group_by("user").agg(**sums).sort("user")
    return {name: totals[name].struct.unnest().to_numpy() for name in VALUES}


def _figures(outcome: Outcome, chosen: pl.Expr, baseline: str) -> Figures:
    queries = outcome.queries.select("user", "heard", "repeating")
    models, totals = {}, {}
    for label, scores in outcome.scores.items():
        rows = queries.hstack(scores).filter(chosen)
        means = {name: value.mean() for name, value in VALUES.items()}
        models[label] = rows.select(**means, **TIMES).row(0, named=True)
        totals[label] = _by_listener(rows)
    theirs = totals.pop(baseline)
    comparisons = {
        label: {name: it for name in VALUES if (it := compare_paired(ours[name], theirs[name]))}
        for label, ours in totals.items()
    }
    return Figures(len(rows), rows["user"].n_unique(), models, comparisons)


def _lead(outcome: Outcome, whole: Figures) -> Lead | None:
    if len(ranking := sorted(whole.models, key=lambda it: -whole.models[it][HEADLINE])) < 2:
        return None
    users = outcome.queries.select("user")
    first, second = (_by_listener(users.hstack(outcome.scores[it]))[HEADLINE] for it in ranking[:2])
    return Lead(ranking[0], ranking[1], cast(Comparison, compare_paired(first, second)))


def summarise(outcome: Outcome, corpus: Corpus, asker: Asker, baseline: str) -> Summary:
    whole, plan = _figures(outcome, pl.lit(True), baseline), asker.plan
    for label, figures in whole.models.items():
        figures["coverage"] = outcome.coverage[label]
    provenance = provenance_of(corpus, outcome.queries, asker)
    notes = [caveat] if (caveat := PROTOCOLS[plan.protocol].caveat) else []
    if plan.mode == "discover":
        notes.append("Only unheard answers are asked for, and no model may list a heard track.")
    if whole.users < LEAST_LISTENERS and whole.comparisons:
        notes.append(f"Intervals need {LEAST_LISTENERS} listeners, so no difference is marked.")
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
        _lead(outcome, whole),
        provenance,
    )

"""A summary as tables of plain text, for the terminal and for the report."""

from collections.abc import Iterator
from typing import NamedTuple

from replay.evaluation.metrics import HEAD
from replay.evaluation.summary import CUTOFFS, SIGNIFICANCE, Comparison, Figures, Summary

HIGHER, LOWER, NOTHING = "▲", "▼", "–"
SPLIT_TITLES = {
    "heard": "The user had heard the answer",
    "unheard": "The user had not heard the answer",
    "repeating": "Repetition mode: over half of the opening was heard before",
    "exploring": "Exploration mode",
}
_QUALITY_HEADINGS = {
    "artist_diversity": "Artist diversity",
    "artist_coherence": "Artist coherence",
    "tag_diversity": "Tag diversity",
    "tag_coherence": "Tag coherence",
    "repetition_rate": "Heard before",
    "coverage": "Coverage",
}
_TIME_HEADINGS = {"mean_ms": "Mean", "p50_ms": "p50", "p90_ms": "p90", "p99_ms": "p99"}
_HEADLINES = ("hr@20", "hr@100", "mrr@20")


class ResultTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def heading(summary: Summary) -> str:
    return (
        f"{summary.protocol}, mode {summary.mode}, seed {summary.random_seed}. "
        f"Queries: {summary.queries:,}. Users asked: {summary.users:,}."
    )


def footnotes(summary: Summary) -> list[str]:
    data = (
        "The data has {listens:,} listens of {tracks:,} tracks in {sessions:,} sessions, "
        "with a repetition rate of {repetition_rate:.3f}."
    ).format(**summary.data)
    marks = (
        f"{HIGHER} {LOWER} Higher or lower than {summary.baseline}: "
        f"a paired t-test on per-user means, p < {SIGNIFICANCE}."
    )
    return [marks] * any(summary.comparisons.values()) + [data, *summary.notes]


def tables(summary: Summary) -> Iterator[ResultTable]:
    """The tables that have something to show, the most wanted first."""
    yield _table("Hit rate", summary, _capitals(*(f"hr@{n}" for n in CUTOFFS)))
    yield _table("Mean reciprocal rank", summary, _capitals(*(f"mrr@{n}" for n in CUTOFFS)))
    if any(summary.comparisons.values()):
        yield ResultTable(
            f"Gain over {summary.baseline} in per-user means ({1 - SIGNIFICANCE:.0%} interval)",
            ["Model", *map(str.upper, _HEADLINES)],
            [
                [label, *(_gain(tests[name]) for name in _HEADLINES)]
                for label, tests in summary.comparisons.items()
            ],
        )
    for name, split in summary.splits.items():
        if 0 < split.queries < summary.queries:
            title = f"{SPLIT_TITLES[name]} ({split.queries:,} queries)"
            yield _table(title, split, _capitals(*_HEADLINES))
    yield _table(f"The first {HEAD} tracks of a list", summary, _QUALITY_HEADINGS)
    yield _table("Milliseconds a query", summary, _TIME_HEADINGS)


def _capitals(*names: str) -> dict[str, str]:
    return {name: name.upper() for name in names}


def _table(title: str, figures: Figures, headings: dict[str, str]) -> ResultTable:
    models = figures.models
    names = [name for name in headings if any(row[name] is not None for row in models.values())]
    rows = [
        [label, *(_cell(row[name], figures.comparisons.get(label, {}).get(name)) for name in names)]
        for label, row in models.items()
    ]
    return ResultTable(title, ["Model", *(headings[name] for name in names)], rows)


def _mark(comparison: Comparison | None) -> str:
    """Two characters, so that the digits of a column line up."""
    if comparison is None or not comparison.significant:
        return "\N{NO-BREAK SPACE}" * 2
    return "\N{NO-BREAK SPACE}" + (HIGHER if comparison.difference > 0 else LOWER)


def _cell(value: float | None, comparison: Comparison | None) -> str:
    return (NOTHING if value is None else f"{value:.3f}") + _mark(comparison)


def _gain(comparison: Comparison) -> str:
    if comparison.gain_interval is None:
        return NOTHING + _mark(comparison)
    low, high = comparison.gain_interval
    return f"{comparison.gain:+.1%} ({low:+.0%}, {high:+.0%}){_mark(comparison)}"

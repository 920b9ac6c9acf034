"""A summary as tables of plain text, for the terminal and for the report."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import astuple

from replay.evaluation.comparing import LEAST_LISTENERS, SIGNIFICANCE, Comparison
from replay.evaluation.metrics import HEAD
from replay.evaluation.summary import CUTOFFS, HEADLINE, Figures, Summary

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


def verdict(summary: Summary) -> str:
    """Who won, by how much, and how surely."""
    asked = f"{summary.queries:,} queries of {summary.users:,} listener" + "s" * (summary.users > 1)
    rates = {label: f"{row[HEADLINE]:.3f}" for label, row in summary.models.items()}
    if summary.lead is None:
        [(label, rate)] = rates.items()
        return f"{label} has an HR@20 of {rate}, on {asked}."
    first, second, lead = astuple(summary.lead)
    if not lead.difference:
        return f"{first} and {second} tie for the best HR@20, at {rates[first]}, on {asked}."
    by = f"{lead.difference:.3f}" if lead.gain is None else f"{lead.gain:.1%}"
    if lead.interval is None:
        surely = "That is too few listeners to say that it would hold for others."
    else:
        spread = (
            _span(lead.gain_interval, ".1%") if lead.gain_interval else _span(lead.interval, ".3f")
        )
        surely = "The lead is significant" if lead.significant else "The lead may be chance"
        surely += f": its {1 - SIGNIFICANCE:.0%} interval is {spread}."
    return (
        f"{first} {'wins' if lead.significant else 'is ahead'}, with an HR@20 of {rates[first]}"
        f" against {rates[second]} for {second}: {by} higher, on {asked}. {surely}"
    )


def _span(interval: tuple[float, float], style: str) -> str:
    return " to ".join(f"{it:+{style}}" for it in interval)


def warnings(summary: Summary) -> list[str]:
    return [
        f"The weights of {label} {it.warning}. If this is that data, its figures are too high."
        for label, it in summary.provenance.weights.items()
        if it.warning
    ]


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
        f"p < {SIGNIFICANCE}, by a jackknife over listeners. Every figure is a mean over queries."
    )
    is_tested = summary.comparisons and summary.users >= LEAST_LISTENERS
    return [marks] * bool(is_tested) + [data, *summary.notes]


def tables(summary: Summary) -> Iterator[ResultTable]:
    """The tables that have something to show, the most wanted first."""
    yield _table("Hit rate", summary, _capitals(*(f"hr@{n}" for n in CUTOFFS)))
    yield _table("Mean reciprocal rank", summary, _capitals(*(f"mrr@{n}" for n in CUTOFFS)))
    if any(summary.comparisons.values()):
        yield ResultTable(
            f"Gain over {summary.baseline} ({1 - SIGNIFICANCE:.0%} interval)",
            ["Model", *map(str.upper, _HEADLINES)],
            [
                [label, *(gain_text(tests[name]) for name in _HEADLINES)]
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


def gain_text(comparison: Comparison) -> str:
    gain = NOTHING if comparison.gain is None else f"{comparison.gain:+.1%}"
    spread = f" ({_span(comparison.gain_interval, '.1%')})" if comparison.gain_interval else ""
    return gain + spread + _mark(comparison)

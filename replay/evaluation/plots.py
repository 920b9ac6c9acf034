"""The report's plots, as SVG."""

from collections.abc import Callable, Iterator
from io import StringIO
from itertools import cycle
from typing import Any, NamedTuple, cast

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from replay.evaluation.query_loop import LIST_LENGTH
from replay.evaluation.scores import Outcome
from replay.evaluation.summary import CUTOFFS, Summary, hit

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
# In grey, these tell the models apart.
_LINES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv*PX<>hpd"
FEWEST_PERIODS, PERIODS = 3, 12
# A point or a bar of fewer would be mostly chance.
LEAST_QUERIES = 20
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "svg.fonttype": "none",
    "svg.hashsalt": "segue",
    "text.parse_math": False,
}


class Model(NamedTuple):
    label: str
    scores: pl.DataFrame
    colour: str
    line: str
    marker: str


def by_length(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Accuracy by list length"""
    for model in models:
        at_rank = np.bincount(model.scores["rank"], minlength=LIST_LENGTH + 1)[1:]
        rates = at_rank.cumsum() / summary.queries
        axes.plot(
            range(1, LIST_LENGTH + 1), rates, markevery=np.subtract(CUTOFFS, 1), **_line(model)
        )
    axes.set(xscale="log", xlabel="List length", ylabel="Hit rate")
    axes.set_xticks(CUTOFFS, map(str, CUTOFFS))
    axes.minorticks_off()


def over_time(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Accuracy over time"""
    when = outcome.queries["at"].cast(pl.Int64).alias("when")
    count = min(PERIODS, summary.queries // LEAST_QUERIES)
    period = (pl.col("when").rank("ordinal") - 1) * count // pl.len()
    for model in models:
        periods = model.scores.with_columns(when).group_by(period=period)
        points = periods.agg(pl.col("when").median(), rate=hit(20).mean()).sort("when")
        places = points["when"].to_numpy().astype("datetime64[s]")
        axes.plot(places, points["rate"], **_line(model))
    axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    axes.set(xlabel="Time (UTC), in groups of equally many queries", ylabel="HR@20")


def by_answer(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Heard against unheard answers"""
    splits = {name: summary.splits[name] for name in ("heard", "unheard")}
    width = 0.8 / len(models)
    for place, model in enumerate(models):
        rates = [split.models[model.label]["hr@20"] or 0 for split in splits.values()]
        centres = np.arange(2) - 0.4 + (place + 0.5) * width
        axes.bar(centres, rates, width * 0.9, color=model.colour, alpha=0.35)
        axes.scatter(centres, rates, 36, color=model.colour, marker=model.marker, zorder=3)
    axes.set_xticks([0, 1], [f"{name} ({split.queries:,})" for name, split in splits.items()])
    axes.set(xlabel="Answers", ylabel="HR@20")
    axes.grid(False, axis="x")


def trade_off(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Diversity against accuracy"""
    for model in models:
        figures = summary.models[model.label]
        point = figures["artist_diversity"], figures["hr@20"]
        if None not in point:
            axes.scatter(*point, 60, color=model.colour, marker=model.marker, clip_on=False)
    axes.set(xlabel="Artist diversity", ylabel="HR@20", xlim=(0, 1))


def latency(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Latency"""
    percentiles = np.linspace(0, 99.5, 200)
    for model in models:
        milliseconds = np.percentile(model.scores["seconds"], percentiles) * 1000
        axes.plot(percentiles, milliseconds, markevery=(20, 40), **_line(model))
    axes.set(xlabel="Percentile of queries", ylabel="Milliseconds", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _line(model: Model) -> dict[str, Any]:
    return {"color": model.colour, "linestyle": model.line, "marker": model.marker, "markersize": 5}


def _worth_drawing(outcome: Outcome, summary: Summary) -> Iterator[Callable[..., None]]:
    """Only those that the run has the data for."""
    if summary.queries >= LEAST_QUERIES:
        yield by_length
    if summary.protocol == "stream" and summary.provenance.test_period:  # noqa: SIM102
        if summary.queries >= FEWEST_PERIODS * LEAST_QUERIES:
            yield over_time
    if min(summary.splits[name].queries for name in ("heard", "unheard")) >= LEAST_QUERIES:
        yield by_answer
    if sum(it["artist_diversity"] is not None for it in summary.models.values()) > 1:
        yield trade_off
    if summary.queries >= 5 * LEAST_QUERIES:
        yield latency


def _svg(figure: Figure) -> str:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text := StringIO(), format="svg", metadata=blank, transparent=True)
    return "<svg" + text.getvalue().partition("<svg")[2]


def _key(model: Model) -> str:
    axes = Figure(figsize=(0.55, 0.2)).add_axes((0, 0, 1, 1))
    axes.plot([0, 1, 2], [0, 0, 0], markevery=[1], **_line(model))
    axes.set_axis_off()
    return _svg(cast(Figure, axes.figure))


def plots(outcome: Outcome, summary: Summary) -> tuple[dict[str, str], dict[str, str]]:
    """SVG elements: each plot by its title, and each model's key by its label."""
    looks = zip(outcome.scores.items(), cycle(COLOURS), cycle(_LINES), cycle(_MARKERS))
    models = [Model(*named, *look) for named, *look in looks]
    drawn = {}
    with matplotlib.rc_context(_STYLE):
        for draw in _worth_drawing(outcome, summary):
            figure = Figure(figsize=(5.2, 3.2), layout="constrained")
            draw(axes := figure.subplots(), models, outcome, summary)
            if axes.get_yscale() == "linear":
                axes.set_ylim(0, max(0.01, axes.dataLim.ymax) * 1.15)
            drawn[draw.__doc__ or ""] = _svg(figure)
        return drawn, {model.label: _key(model) for model in models}

"""The report's plots, as SVG."""

from collections.abc import Callable, Iterator
from io import StringIO
from itertools import cycle, product
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from replay.evaluation.query_loop import LIST_LENGTH
from replay.evaluation.scores import Outcome
from replay.evaluation.summary import CUTOFFS, Summary, hit

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_LOOKS = (("-", "o", ""), ("--", "s", "///"), (":", "^", "..."))
PERIODS = 12
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "hatch.color": "white",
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
    hatch: str


def by_length(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Accuracy by list length"""
    for model in models:
        at_rank = np.bincount(model.scores["rank"], minlength=LIST_LENGTH + 1)[1:]
        rates = at_rank.cumsum() / summary.queries
        axes.plot(range(1, LIST_LENGTH + 1), rates, **_line(model))
    axes.set(xscale="log", xlabel="List length", ylabel="Hit rate")
    axes.set_xticks(CUTOFFS, map(str, CUTOFFS))
    axes.minorticks_off()


def over_time(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Accuracy over time"""
    timed = outcome.queries["at"].null_count() == 0
    when = outcome.queries["at" if timed else "position"].cast(pl.Int64).alias("when")
    period = (pl.col("when").rank("ordinal") - 1) * PERIODS // pl.len()
    for model in models:
        periods = model.scores.with_columns(when).group_by(period=period)
        points = periods.agg(pl.col("when").median(), rate=hit(20).mean()).sort("when")
        places = points["when"].to_numpy().astype("datetime64[s]" if timed else int)
        axes.plot(places, points["rate"], marker=model.marker, markersize=3, **_line(model))
    if timed:
        axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    along = "Time (UTC)" if timed else "Playlist"
    axes.set(xlabel=f"{along}, in groups of equally many queries", ylabel="HR@20")


def by_answer(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Heard against unheard answers"""
    splits = {name: summary.splits[name] for name in ("heard", "unheard")}
    width = 0.8 / len(models)
    for place, model in enumerate(models):
        rates = [split.models[model.label]["hr@20"] or 0 for split in splits.values()]
        centres = np.arange(2) - 0.4 + (place + 0.5) * width
        axes.bar(centres, rates, width * 0.9, color=model.colour, hatch=model.hatch)
    axes.set_xticks([0, 1], [f"{name} ({split.queries:,})" for name, split in splits.items()])
    axes.set(xlabel="Answers", ylabel="HR@20")
    axes.grid(False, axis="x")


def trade_off(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Diversity against accuracy"""
    for model in models:
        figures = summary.models[model.label]
        point = figures["artist_diversity"], figures["hr@20"]
        axes.scatter(*point, 60, color=model.colour, marker=model.marker, clip_on=False)
    axes.set(xlabel="Artist diversity", ylabel="HR@20", xlim=(0, 1))
    if all(figures["artist_diversity"] is None for figures in summary.models.values()):
        axes.text(0.5, 0.5, "No list names two artists", ha="center", transform=axes.transAxes)


def latency(axes: Axes, models: list[Model], outcome: Outcome, summary: Summary) -> None:
    """Latency"""
    percentiles = np.linspace(0, 99.5, 200)
    for model in models:
        milliseconds = np.percentile(model.scores["seconds"], percentiles) * 1000
        axes.plot(percentiles, milliseconds, **_line(model))
    axes.set(xlabel="Percentile of queries", ylabel="Milliseconds", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


_PLOTS: tuple[Callable[..., None], ...] = (by_length, over_time, by_answer, trade_off, latency)


def _line(model: Model) -> dict[str, Any]:
    return {"color": model.colour, "linestyle": model.line}


def plots(outcome: Outcome, summary: Summary) -> Iterator[tuple[str, str]]:
    """Each plot's title and its SVG element."""
    looks = cycle(product(_LOOKS, COLOURS))
    models = [
        Model(label, scores, colour, *look)
        for (label, scores), (look, colour) in zip(outcome.scores.items(), looks, strict=False)
    ]
    columns = max(1, 56 // (max(map(len, outcome.scores)) + 6))
    rows = -(-len(models) // columns)
    for draw in _PLOTS:
        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=(5.2, 3.2 + 0.22 * rows), layout="constrained")
            draw(axes := figure.subplots(), models, outcome, summary)
            if axes.get_yscale() == "linear":
                axes.set_ylim(0, max(0.01, axes.dataLim.ymax) * 1.1)
            keys = [Line2D([], [], marker=m.marker, label=m.label, **_line(m)) for m in models]
            figure.legend(handles=keys, loc="outside lower center", ncols=columns, frameon=False)
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(text := StringIO(), format="svg", metadata=blank)
        yield draw.__doc__ or "", "<svg" + text.getvalue().partition("<svg")[2]

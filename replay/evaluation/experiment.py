"""What listeners did with each variant's lists."""

from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from replay.evaluation.comparing import Comparison, Interval, compare_groups, interval_of_mean
from replay.evaluation.corpus import Corpus
from replay.reading import History
from state.settings import TableSettings
from topics.errors import SegueError
from topics.messages import Forget
from topics.served import Served

# A play that names no list may come this long after one, or a little before it by its own clock.
OFFER_SECONDS, CLOCK_SLACK = 3 * 3600, 2
SERVED: dict[str, Any] = {
    "list_id": pl.String,
    "user": pl.String,
    "at": pl.Int64,
    "model": pl.String,
    "variant": pl.String,
    "tracks": pl.List(pl.String),
}
# Each is one number for a listener.
MEASURES = {
    "listens": pl.col("listens").sum(),
    "skips": pl.col("skips").sum(),
    "lists_used": (pl.col("listens") > 0).mean(),
}
_STARTS = {"user": pl.String, "time": pl.Int64, "tracks": pl.String, "named": pl.String}


class Measure(Struct):
    """A mean over listeners. The baseline has no `comparison`."""

    mean: float
    interval: Interval | None
    comparison: Comparison | None


class VariantFigures(Struct):
    listeners: int
    lists: int
    measures: dict[str, Measure]


class Experiment(Struct):
    baseline: str
    # Whether plays were matched to lists by their `list_id`, and not by track and time.
    by_list_id: bool
    # Lists that had no variant go by their model's name, in brackets.
    variants: dict[str, VariantFigures]


def read_served(paths: Iterable[Path]) -> tuple[pl.DataFrame, int]:
    """The lists in some logs, and a count of the lines that are none, as a kill can leave."""
    decode, fields = msgspec.json.Decoder(Served).decode, attrgetter(*SERVED)
    frames, unread = [pl.DataFrame(schema=SERVED)], 0
    for path in paths:
        with path.open("rb") as file:
            while lines := file.readlines(2**24):
                rows = []
                for line in lines:
                    with suppress(msgspec.DecodeError, ValueError, RecursionError):
                        rows.append(fields(decode(line)))
                frames.append(pl.DataFrame(rows, SERVED, orient="row"))
                unread += len(lines) - len(rows)
    return pl.concat(frames), unread


def _starts(history: History, since: int) -> pl.DataFrame:
    """Listens and skips, as the engine tells them from each other and from duplicates."""
    plays = history.plays.take(history.plays.rows["played_at"] >= since - CLOCK_SLACK)
    if not len(plays):
        return pl.DataFrame(schema=_STARTS | {"is_skip": pl.Boolean})
    corpus = Corpus(History(plays), TableSettings())
    found = pl.concat(
        rows.select("position", "user", "track", is_skip=is_skip)
        for rows, is_skip in ((corpus.listens, False), (corpus.skips, True))
    )
    rows = plays.rows[found["position"].to_numpy()]
    return found.select(
        "is_skip",
        user=pl.Series(corpus.users, dtype=pl.String)[found["user"]],
        time=pl.Series(rows["played_at"], dtype=pl.Int64),
        tracks=pl.Series(corpus.labels.track_ids)[found["track"]],
        named=pl.Series([*plays.list_ids, None], dtype=pl.String)[rows["list_id"].copy()],
    )


def _remembered(served: pl.DataFrame, history: History) -> pl.DataFrame:
    """Without a forgotten listener's lists, from before any play that they have made since."""
    if not (forgotten := [str(it.user) for it in history.facts if isinstance(it, Forget)]):
        return served
    rows, users = history.plays.rows, pl.Series(history.plays.users, dtype=pl.String)
    plays = pl.DataFrame({"user": users[rows["user"].copy()], "back": rows["played_at"].copy()})
    served = served.join(plays.group_by("user").min(), "user", "left")
    return served.filter(~pl.col("user").is_in(forgotten) | (pl.col("at") >= pl.col("back")))


def _credited(lists: pl.DataFrame, starts: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The starts that came from a list, with its id, and whether they named it."""
    named = starts.join(lists, left_on=["user", "named"], right_on=["user", "list_id"], how="semi")
    if len(named):
        return named.with_columns(list_id="named"), True
    offers = lists.select("user", "list_id", "tracks", time=pl.col("at") - CLOCK_SLACK)
    offers = offers.explode("tracks").sort("time", maintain_order=True)
    credited = starts.sort("time").join_asof(
        offers, on="time", by=["user", "tracks"], tolerance=OFFER_SECONDS, check_sortedness=False
    )
    return credited.drop_nulls("list_id"), False


def judge(served: pl.DataFrame, history: History, baseline: str | None = None) -> Experiment:
    """`served` has the columns of SERVED. The baseline is by default `control`, else the first."""
    lists = served.drop_nulls("user")
    lists = _remembered(lists.unique(["user", "list_id"], maintain_order=True), history)
    if lists.is_empty():
        raise SegueError("the log has no list that was served to a listener")
    credited, by_list_id = _credited(lists, _starts(history, lists["at"].to_numpy().min()))
    skips = pl.col("is_skip")
    use = credited.group_by("user", "list_id").agg(listens=(~skips).sum(), skips=skips.sum())
    listeners = (
        lists.join(use, ["user", "list_id"], "left")
        .with_columns(pl.col("listens", "skips").fill_null(0))
        .group_by("user", variant=pl.coalesce("variant", "(" + pl.col("model") + ")"))
        .agg(**MEASURES, lists=pl.len())
        .sort("variant", "user")
    )
    groups = {
        str(name): it for (name,), it in listeners.partition_by("variant", as_dict=True).items()
    }
    baseline = baseline or ("control" if "control" in groups else next(iter(groups)))
    if baseline not in groups:
        raise SegueError(f"the baseline must be one of {', '.join(groups)}")

    def measure(variant: str, name: str) -> Measure:
        ours, theirs = (groups[it][name].cast(float).to_numpy() for it in (variant, baseline))
        comparison = None if variant == baseline else compare_groups(ours, theirs)
        return Measure(float(ours.mean()), interval_of_mean(ours), comparison)

    variants = {
        variant: VariantFigures(
            len(rows), int(rows["lists"].sum()), {it: measure(variant, it) for it in MEASURES}
        )
        for variant, rows in groups.items()
    }
    return Experiment(baseline, by_list_id, variants)

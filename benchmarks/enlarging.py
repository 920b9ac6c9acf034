"""Write an enlarged log: copies of a real one, with about the plays, listeners and tracks asked."""

import argparse
from bisect import bisect_left
from math import ceil
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.split import COPY_SHIFT, enlarged, read_log, with_sessions


def scaled(
    log: pl.DataFrame, plays: int, listeners: int, tracks: int, first: int | None = None
) -> pl.LazyFrame:
    """Copy after copy, each by listener. `first` keeps only about that many, the earliest."""
    copies = ceil(plays / len(log))
    base = log.tail(ceil(plays / copies))
    end = _time_of_play(first or plays, base["played_at"].to_numpy(), copies)
    new_tracks = ceil((tracks - base["track_id"].n_unique()) / max(1, copies // 2))
    base = _dealt(_with_editions(base, new_tracks), ceil(listeners / copies))
    edition = pl.col("edition")
    parts = []
    for number, copy in enumerate(enlarged(base, copies)):
        if number % 2:
            new = (pl.col(name) + f"-{number}." + edition for name in ("artist", "title"))
            copy = copy.with_columns(
                *(
                    pl.when(edition.is_null()).then(it.meta.output_name()).otherwise(it)
                    for it in new
                ),
                track_id=pl.coalesce(pl.col("track_id") + "." + edition, "original"),
            )
        parts.append(copy.filter(pl.col("played_at") <= end).select(log.columns))
    return pl.concat(parts)


def _time_of_play(number: int, times: np.ndarray, copies: int) -> int:
    def plays_until(at: int) -> int:
        return int(times.searchsorted(at + COPY_SHIFT * np.arange(copies), "right").sum())

    return bisect_left(range(int(times[-1])), number, key=plays_until)


def _with_editions(plays: pl.DataFrame, wanted: int) -> pl.DataFrame:
    """Give `wanted` tracks an `edition`. Users fall into as few groups as that takes, and each
    group plays an edition of its own, so sessions still agree with each other."""
    user = pl.col("user").rank("dense")
    heard = plays.select("user", "track_id").unique(maintain_order=True)
    for groups in range(1, heard["user"].n_unique() + 1):
        grouped = heard.with_columns(edition=(user % groups).cast(pl.String))
        editions = grouped.select("track_id", "edition").unique(maintain_order=True)
        if len(editions) >= wanted:
            break
    chosen = grouped.join(editions.head(max(0, wanted)), ["track_id", "edition"], "semi")
    plays = plays.join(chosen, ["user", "track_id"], "left", maintain_order="left")
    return plays.with_columns(original="track_id")


def _dealt(plays: pl.DataFrame, listeners: int) -> pl.DataFrame:
    """Deal each user's sessions in turn to several listeners, who so keep coming back."""
    plays = with_sessions(plays)
    session = pl.col("session").cast(pl.Int64)
    share = listeners / plays["session"][-1]
    hands = (session.max() * share).round() - ((session.min() - 1) * share).round()
    hand = (session % hands.cast(pl.Int64).clip(1)).over("user")
    return plays.with_columns(pl.col("user") + "." + hand.cast(pl.String))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.enlarging", description=__doc__)
    add = parser.add_argument
    add("log", type=Path, help="a log of plays, in any layout that `segue import` reads")
    add("output", type=Path, help="the Parquet file to write")
    add("--plays", type=int, default=100_000_000, metavar="N")
    add("--listeners", type=int, default=500_000, metavar="N")
    add("--tracks", type=int, default=2_000_000, metavar="N")
    add("--first", type=int, metavar="N", help="write only the log's earliest N plays")
    asked = parser.parse_args()
    log = scaled(read_log(asked.log), asked.plays, asked.listeners, asked.tracks, asked.first)
    log.sink_parquet(asked.output, metadata={"enlarged_from": asked.log.name})
    counts = pl.scan_parquet(asked.output).select(pl.len(), pl.col("user", "track_id").n_unique())
    plays, listeners, tracks = counts.collect(engine="streaming").row(0)
    print(f"An enlarged log of {plays:,} plays, {listeners:,} listeners and {tracks:,} tracks")


if __name__ == "__main__":
    main()

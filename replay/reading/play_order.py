"""The order in which a file's plays were played, and the moments at which they started."""

import polars as pl

from replay.reading.table import FileTable

_BULK_PLAYS = 5
_MINUTE = 60


def is_newest_first(rows: pl.DataFrame) -> bool:
    """Whether three in four steps go back in time. A log with late plays has fewer."""
    steps = rows.select(
        step=pl.col("played_at").diff(), own=pl.col("user") == pl.col("user").shift()
    )
    turns, steps = (~steps["own"]).sum(), steps.filter(pl.col("step") != 0)
    # Where users alternate, the order of the whole file shows more than each user's.
    if steps["own"].sum() * 4 >= len(steps) or turns < rows["user"].n_unique():
        steps = steps.filter("own")
    return len(steps) > 0 and (steps["step"] < 0).sum() * 4 >= len(steps) * 3


def move_to_start(table: FileTable) -> None:
    """Turn the times at which plays ended into those at which they started."""
    table.rows = table.rows.sort("played_at", maintain_order=True)
    end = pl.col("played_at")
    length = pl.col("ms_played").fill_null(0) / 1000 if "ms_played" in table else pl.lit(0)
    start = (end - length).floor().clip(0)
    if table.layout.to_the_second or (table.rows["played_at"] % _MINUTE != 0).any():
        # Plays that were stamped in bulk must stay recognisable.
        in_bulk = pl.len().over("user", "played_at") >= _BULK_PLAYS
        table.set(played_at=pl.when(in_bulk).then(end).otherwise(start))
        return
    # Starts are now up to a minute early, so the order of the rows wins: each play starts at
    # least a second after the one before.
    row = pl.int_range(pl.len())
    table.set(played_at=((start - row).cum_max() + row).over("user"))
    if table.layout.source:
        # In a file that overlaps this one, earlier rows may have moved the opening plays.
        # As a source of their own, they match loosely.
        first, source = pl.col("played_at").min(), pl.col("source")
        own = pl.format("{}@{}", source, first.cast(pl.Int64))
        table.set(source=pl.when(pl.col("played_at") < first + _MINUTE).then(own).otherwise(source))

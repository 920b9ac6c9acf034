"""The order in which a file's plays were played, and the moments at which they started."""

from collections.abc import Iterable, Iterator

import polars as pl

from replay.reading.files import marking_last
from replay.reading.table import FileTable, Layout
from replay.reading.whole_file import WholeFile

START = "start"
_BULK_PLAYS = 5
_MINUTE = 60


def is_newest_first(plays: pl.DataFrame, whole: WholeFile) -> bool:
    """Whether three in four steps go back in time. A log with late plays has fewer."""
    rows = plays.select("user", pl.col("played_at").cast(pl.Int64))
    rows = pl.concat([whole.carried.get("last play", rows.clear()), rows])
    known = whole.carried.get("users", pl.Series(dtype=pl.UInt64))
    users = pl.concat([known, rows["user"].hash().unique()]).unique()
    whole.carried |= {"last play": rows.tail(1), "users": users}
    step, own = pl.col("played_at").diff(), pl.col("user") == pl.col("user").shift()
    kinds = (step != 0, step < 0, own & (step != 0), own & (step < 0), ~own)
    counts = rows.select(kind.sum().alias(str(n)) for n, kind in enumerate(kinds)).row(0)
    return whole.decide("newest first", _goes_back, *counts, len(users) - len(known))


def _goes_back(steps: int, back: int, own: int, own_back: int, turns: int, users: int) -> bool:
    # Where users alternate, the order of the whole file shows more than each user's.
    if own * 4 >= steps or turns < users:
        steps, back = own, own_back
    return steps > 0 and back * 4 >= steps * 3


def start_of(table: FileTable) -> pl.Expr:
    """When a play started, if `played_at` is exactly when it ended."""
    length = pl.col("ms_played").fill_null(0) / 1000 if "ms_played" in table else pl.lit(0)
    return (pl.col("played_at") - length).floor().clip(0).cast(pl.Int64)


class Starts:
    """Turns the times at which a file's plays ended into those at which they started."""

    def __init__(self, layout: Layout) -> None:
        self._has_source = layout.source is not None
        self._to_the_second = layout.to_the_second

    def note_precision(self, plays: pl.DataFrame) -> None:
        self._to_the_second |= (plays["played_at"] % _MINUTE != 0).any()

    def moved(self, stretches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        move = self._by_length if self._to_the_second else self._by_order
        for plays in move(_whole_seconds(stretches)):
            yield plays.drop(START).cast({"played_at": pl.UInt32})

    def _by_length(self, stretches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        # Plays that were stamped in bulk must stay recognisable.
        in_bulk = pl.len().over("user", "played_at") >= _BULK_PLAYS
        for plays in stretches:
            yield plays.with_columns(pl.when(in_bulk).then("played_at").otherwise(START))

    def _by_order(self, stretches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Starts are up to a minute early, so the order of the rows wins: each play starts at
        least a second after the one before."""
        at, row, source = pl.col("played_at"), pl.int_range(pl.len()), pl.col("source")
        latest = pl.DataFrame(schema={"user": pl.String, "played_at": pl.Int64})
        first = None
        for plays in stretches:
            before = pl.col("user").replace_strict(latest["user"], latest["played_at"], default=-1)
            plays = plays.with_columns(played_at=pl.max_horizontal(START, before + 1))
            plays = plays.with_columns(((at - row).cum_max() + row).over("user"))
            latest = pl.concat([latest, plays.select("user", at)]).unique("user", keep="last")
            if self._has_source:
                # In a file that overlaps this one, earlier rows may have moved the opening plays.
                # As a source of their own, they match loosely.
                first = plays.select(at.min()).item() if first is None else first
                own = pl.when(at < first + _MINUTE).then(source + f"@{first}")
                plays = plays.with_columns(own.otherwise(source))
            yield plays


def _whole_seconds(stretches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The plays in order, and cut only between two seconds."""
    rest = pl.DataFrame()
    for stretch, is_last in marking_last(stretches):
        plays = pl.concat([rest, stretch], how="diagonal").sort("played_at", maintain_order=True)
        times = plays["played_at"]
        end = len(plays) if is_last else times.search_sorted(times[-1], "left")
        rest = plays.slice(end)
        if end:
            yield plays.head(end)

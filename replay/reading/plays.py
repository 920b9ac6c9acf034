"""From a table of plays to checked columns, and from those to `Plays`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from replay.reading import layouts
from replay.reading.checks import TRACK_FIELDS, check_fields, check_flag, check_text
from replay.reading.errors import UnreadableFile
from replay.reading.table import LINE, Table
from replay.reading.times import seconds_of
from state.facts.batch import ABSENT, Plays, blank_rows
from topics import limits
from topics.rules import PLAY_RULES, latest_play_time

_LISTED = [field for field in PLAY_RULES.texts if field not in TRACK_FIELDS]
_NUMBERS = [*PLAY_RULES.numbers, *PLAY_RULES.flags]
_BULK = 5
_MINUTE = 60


def checked_plays(table: Table) -> pl.DataFrame:
    """The plays that `topics.validation` would accept, with ties in the order played."""
    _leave_out_other_listening(table)
    _name_user(table)
    check_fields(table, PLAY_RULES)
    if table.layout.source and "source" not in table:
        table.set(source=pl.lit(table.layout.source))
    if "reasonend" in table and "ms_played" in table:
        table.set(duration_ms=pl.when(table.text("reasonend") == "trackdone").then("ms_played"))
    ended = "played_at" not in table
    _check_times(table, "ended_at" if ended else "played_at")
    if _is_newest_first(table.rows):
        table.rows = table.rows.reverse()
    if ended:
        _move_to_start(table)
    present = table.rows.columns
    return table.rows.select(
        LINE,
        pl.col("played_at").cast(pl.UInt32),
        *(field for field in PLAY_RULES.texts if field in present),
        *(pl.col(field).cast(pl.Int64) for field in _NUMBERS if field in present),
    )


def _leave_out_other_listening(table: Table) -> None:
    if table.layout is layouts.SPOTIFY_EXTENDED:
        spoken = table.filled("episodename") | table.filled("audiobooktitle")
        table.leave_out("a podcast or an audiobook", spoken)
    if table.layout is layouts.SPOTIFY_BASIC:
        unknown = table.text("artist") + table.text("title") == "Unknown ArtistUnknown Track"
        table.leave_out("a track that Spotify no longer knows", unknown)
    if "incognitomode" in table:
        check_flag(table, "incognitomode")
        table.leave_out("played in a private session", pl.col("incognitomode"))


def _name_user(table: Table) -> None:
    user = table.reading.options.user
    check_text(table, "user", PLAY_RULES.texts["user"])
    names = table.rows["user"].drop_nulls() if "user" in table else pl.Series(dtype=pl.String)
    if user is None:
        if names.is_empty() and len(table.rows):
            raise UnreadableFile(
                f"{table.name} names no user: say whose plays they are with --user"
            )
    elif table.layout.personal or names.n_unique() <= 1:
        table.set(user=pl.lit(user))
    else:
        table.note("it holds several users, who keep their names in spite of --user")
    table.set(user=table.text("user"))
    table.leave_out("no user", pl.col("user").is_null())


def _check_times(table: Table, field: str) -> None:
    table.leave_out("no time", pl.col(field).is_null())
    table.set(played_at=seconds_of(table, field))
    at = pl.col("played_at")
    table.leave_out("the time is not a date with a time of day, or a Unix time", at.is_null())
    table.leave_out("the time is before 1970", at < 0)
    table.set(played_at=at.floor())
    latest = latest_play_time(table.reading.now)
    table.leave_out(
        f"the time is over {limits.SECONDS_AHEAD // 60} minutes in the future", at > latest
    )


def _is_newest_first(rows: pl.DataFrame) -> bool:
    """Whether three in four steps go back in time. A log with late plays has fewer."""
    steps = rows.select(
        step=pl.col("played_at").diff(), own=pl.col("user") == pl.col("user").shift()
    )
    turns, steps = (~steps["own"]).sum(), steps.filter(pl.col("step") != 0)
    # Where users alternate, the order of the whole file shows more than each user's.
    if steps["own"].sum() * 4 >= len(steps) or turns < rows["user"].n_unique():
        steps = steps.filter("own")
    return len(steps) > 0 and (steps["step"] < 0).sum() * 4 >= len(steps) * 3


def _move_to_start(table: Table) -> None:
    """Turn the times at which plays ended into those at which they started."""
    table.rows = table.rows.sort("played_at", maintain_order=True)
    end = pl.col("played_at")
    length = pl.col("ms_played").fill_null(0) / 1000 if "ms_played" in table else pl.lit(0)
    start = (end - length).floor().clip(0)
    if table.layout is layouts.SPOTIFY_EXTENDED or (table.rows["played_at"] % _MINUTE != 0).any():
        # Plays that were stamped in bulk must stay recognisable.
        in_bulk = pl.len().over("user", "played_at") >= _BULK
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


def plays_of(frames: Sequence[pl.DataFrame]) -> Plays:
    """The checked plays of all files, stably sorted by time."""
    if not frames:
        return Plays(blank_rows(0), [], [])
    frame = pl.concat(frames, how="diagonal")
    rows = blank_rows(len(frame))
    rows["played_at"] = frame["played_at"].to_numpy()
    lists: dict[str, list[str]] = {}
    for field in set(frame.columns).intersection(_LISTED):
        rows[field], first = _numbered(frame.select(field))
        lists[f"{field}s"] = frame[field][first].to_list()
    for field in set(frame.columns).intersection(_NUMBERS):
        rows[field] = frame[field].fill_null(blank_rows(1)[field].item()).to_numpy()
    names = frame.select(field for field in TRACK_FIELDS if field in frame.columns)
    rows["mention"], first = _numbered(names)
    absent = [None] * len(first)
    spellings = (names[f][first].to_list() if f in names.columns else absent for f in TRACK_FIELDS)
    # With the row's number in its low bits, a plain sort of the key is stable.
    order = rows["played_at"].astype(np.uint64) << 32 | np.arange(len(rows), dtype=np.uint64)
    order.sort()
    rows = rows.take(order.astype(np.uint32))
    mentions = list(zip(*spellings, strict=True))
    return Plays(rows, mentions=mentions, **lists)


def _numbered(columns: pl.DataFrame) -> tuple[np.ndarray, pl.Series]:
    """Number the distinct rows in order of appearance, and give the place where each first is.

    A row of nulls is ABSENT.
    """
    key, bound = pl.zeros(len(columns), pl.UInt64, eager=True), 1
    for column in columns:
        codes = column.cast(pl.Categorical(pl.Categories.random())).to_physical()
        codes = (codes.cast(pl.UInt64) + 1).fill_null(0)
        size = int(codes.to_numpy().max()) + 1
        if bound * size >= 2**64:
            key, bound = (key.rank("dense") - (key == 0).any()).cast(pl.UInt64), len(key) + 1
        key, bound = key * size + codes, bound * size
    first = key.arg_unique()
    first = first.filter(key[first] != 0)
    numbers = key.replace_strict(
        key[first], np.arange(len(first)), default=ABSENT, return_dtype=pl.Int32
    )
    return numbers.to_numpy(), first

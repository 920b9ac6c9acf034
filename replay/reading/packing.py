"""From checked plays to `Plays`, the columns that the engine takes."""

import numpy as np
import polars as pl

from replay.reading.checks import TRACK_FIELDS
from state.facts.batch import ABSENT, Plays, blank_rows
from topics.rules import PLAY_RULES

# A row holds these as a place in a list: `user` in `Plays.users`, and so on.
_LISTED = [field for field in PLAY_RULES.texts if field not in TRACK_FIELDS]
_NUMBERS = [*PLAY_RULES.numbers, *PLAY_RULES.flags]


def packed_plays(frame: pl.DataFrame) -> Plays:
    """Checked plays, stably sorted by time."""
    if frame.is_empty():
        return Plays(blank_rows(0), [], [])
    # With the row's number in its low bits, a plain sort of the key is stable.
    keys = frame["played_at"].to_numpy().astype(np.int64) << 31 | np.arange(len(frame))
    keys.sort()
    rows, order = blank_rows(len(frame)), keys & (1 << 31) - 1
    rows["played_at"] = keys >> 31
    lists: dict[str, list[str]] = {}
    for field in set(frame.columns).intersection(_LISTED):
        rows[field], first = _numbered(frame.select(field), order)
        lists[f"{field}s"] = frame[field][first].to_list()
    for field in set(frame.columns).intersection(_NUMBERS):
        rows[field] = frame[field].fill_null(blank_rows(1)[field].item()).to_numpy()[order]
    names = frame.select(field for field in TRACK_FIELDS if field in frame.columns)
    rows["mention"], first = _numbered(names, order)
    absent = [None] * len(first)
    spellings = (names[f][first].to_list() if f in names.columns else absent for f in TRACK_FIELDS)
    mentions = list(zip(*spellings, strict=True))
    return Plays(rows, mentions=mentions, **lists)


def _numbered(columns: pl.DataFrame, order: np.ndarray) -> tuple[np.ndarray, pl.Series]:
    """Number the distinct rows in order of appearance, and give the place where each first is.

    The numbers come in this `order` of the rows. A row of nulls is ABSENT.
    """
    place, is_given = (
        pl.int_range(pl.len(), dtype=pl.UInt32),
        pl.any_horizontal(pl.all().is_not_null()),
    )
    marked = columns.with_columns(place=place, is_given=is_given)
    firsts = marked.select(pl.col("place").min().over(columns.columns)).to_series()
    first = ((firsts == marked["place"]) & marked["is_given"]).arg_true()
    numbers = np.full(len(columns), ABSENT, np.int32)
    numbers[first.to_numpy()] = np.arange(len(first))
    return numbers[firsts.to_numpy()][order], first

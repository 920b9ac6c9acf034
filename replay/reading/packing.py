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

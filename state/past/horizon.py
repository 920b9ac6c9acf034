"""Where the window ends: a function of how many plays the log has in each five minutes.

The window may begin anywhere that leaves it between 7/8 and all of `window_plays`, and it begins at
the roundest such time in binary. More plays only move both ends of that range forward. So the
horizon never moves back, takes long steps, and does not depend on the order of reading.
"""

import numpy as np

from state.kernel import Array, edit, kernel, resize, routine
from state.tables import DAY, Tables

SLOT_SECONDS = 300
_SLOTS_A_DAY = DAY // SLOT_SECONDS


@routine
def count_play(tables: Tables, time: int, plays: int) -> None:
    """No `forget` takes this back: whether it came first can depend on the order of reading."""
    if time >= tables.totals.horizon:
        if not len(tables.day_plays[time // DAY]):
            resize(tables.day_plays, time // DAY, _SLOTS_A_DAY)[:] = 0
        edit(tables.day_plays, time // DAY)[time % DAY // SLOT_SECONDS] += plays
        tables.totals.since_horizon += plays


@kernel
def _count_plays(tables: Tables, times: Array[int], plays: Array[int]) -> None:
    for at in range(len(times)):
        count_play(tables, times[at], plays[at])


def count_plays(tables: Tables, times: np.ndarray, plays: np.ndarray | int = 1) -> None:
    tables.extend("days", int(times.max(initial=0)) // DAY + 1)
    _count_plays(tables, times.astype(np.int64), np.full(len(times), plays, np.int64))


def copy_counts(source: Tables, target: Tables) -> None:
    days = np.flatnonzero(source.day_plays.sizes)
    times = (days[:, None] * DAY + np.arange(0, DAY, SLOT_SECONDS)).ravel()
    plays = source.day_plays.joined()
    count_plays(target, times[plays > 0], plays[plays > 0])


@routine
def _last_slot_with_over(tables: Tables, plays: int) -> int:
    """The last slot from which the log has over so many plays, or else the horizon's."""
    left, found = tables.totals.since_horizon, tables.totals.horizon // SLOT_SECONDS
    for day in range(tables.totals.horizon // DAY, tables.count.days):
        for slot, count in enumerate(tables.day_plays[day]):
            if left <= plays:
                return found
            found = day * _SLOTS_A_DAY + slot if count else found
            left -= count
    return found


@routine
def _move(tables: Tables, time: int) -> None:
    """Forward only, and to the start of a slot."""
    totals, stop = tables.totals, time // SLOT_SECONDS
    if stop * SLOT_SECONDS <= totals.horizon:
        return
    for day in range(totals.horizon // DAY, min(time // DAY + 1, tables.count.days)):
        counts = edit(tables.day_plays, day)
        passed = counts[: stop - day * _SLOTS_A_DAY]
        for count in passed:
            totals.since_horizon -= count
        passed[:] = 0
        if len(passed) == len(counts):
            resize(tables.day_plays, day, 0)
    totals.horizon = stop * SLOT_SECONDS


@kernel
def advance(tables: Tables, at_least: int) -> None:
    """Move the horizon to where the counts put it."""
    window = tables.rules.window_plays
    _move(tables, at_least)
    first = _last_slot_with_over(tables, window)
    roundest = _last_slot_with_over(tables, window - window // 8) if first else 0
    while roundest and roundest & (roundest - 1) >= first:
        roundest &= roundest - 1
    _move(tables, roundest * SLOT_SECONDS)

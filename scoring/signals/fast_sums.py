"""Faster ways to fill `Sums`, for inner loops."""

import numpy as np

from scoring.sums import Sums
from state.kernel import Array, Rows, int64, routine, unsigned
from state.records import Pair

# How many items ahead a loop starts to load what it will need.
AHEAD = 8
# It leaves room for sums up to 2**28.
_UNIT = 2.0**-34


@routine
def add_at(sums: Sums, size: int, item: int, value: float) -> int:
    """`add` with no branch. The caller keeps the size, and stores it at last."""
    place = int64(sums.places[unsigned(item)])
    new = int64(place == 0)
    place += new * (size + 1)
    sums.values[unsigned(size)] = 0.0
    sums.places[unsigned(item)], sums.items[unsigned(size)] = place, item
    sums.values[unsigned(place - 1)] += value
    return size + new


@routine
def count_at(counts: Array[int], items: Array[int], size: int, item: int, count: int) -> int:
    """Twice as fast, and the same in any order: add whole numbers, and then `settle` them.

    `counts` has a zero for each item, and `items` are those of empty sums.
    """
    before = counts[unsigned(item)]
    # The lowest bit says that the item is listed, even if its count is 0.
    counts[unsigned(item)], items[unsigned(size)] = (before + 2 * count) | 1, item
    return size + (before == 0)


@routine
def settle(sums: Sums, counts: Array[int], size: int, unit: float) -> None:
    """Move counts into the sums. Small counts may have been kept in the sums' own `places`."""
    places, items, values = sums.places, sums.items, sums.values
    for place in range(size):
        item = unsigned(items[place])
        values[place] = (counts[item] >> 1) * unit
        counts[item] = 0
        places[item] = place + 1
    sums.state.size = size


@routine
def sum_pairs(
    rows: Rows[Pair], seeds: Array[int], weights: Array[float], spare: Sums, sums: Sums
) -> None:
    """Fill the sums with Σ over seeds of weight × the sessions that an item shares with it.

    A row of pairs is in no fixed order, so they are counted in units, in the `spare` sums' values.
    """
    counts, items, size = spare.values.view(np.int64), sums.items, 0
    for at in range(len(seeds)):
        weight = int(weights[at] / _UNIT + 0.5)
        for pair in rows[seeds[at]]:
            size = count_at(counts, items, size, pair.item, pair.count * weight)
    settle(sums, counts, size, _UNIT)

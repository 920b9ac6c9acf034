"""Co-occurrence: in how many sessions two tracks, or two artists, are within a window.

A row is a log of signed changes, so an update is an append, and a full row is summed up in place.
An item may stand in a row many times, in any order: read the whole row, and add exactly.
"""

from state.kernel import Array, Rows, edit, empty, grow, i4, is_full, reserve, routine, truncate
from state.records import Pair
from state.tables import NONE

_LARGEST_COUNT = 127


@routine
def compact(rows: Rows[Pair], item: int, sums: Array[int]) -> None:
    """Sum up each partner, and leave none whose count is 0. `sums` is zero before and after."""
    row = edit(rows, item)
    for pair in row:
        sums[pair.item] += pair.count
    size = 0
    for place in range(len(row)):
        partner = row[place].item
        count = min(sums[partner], _LARGEST_COUNT)
        row[size].item, row[size].count = partner, count
        size += count != 0
        sums[partner] -= count
    truncate(rows, item, size)


@routine
def _add(rows: Rows[Pair], item: int, partner: int, change: int, sums: Array[int]) -> None:
    if is_full(rows, item):
        compact(rows, item, sums)
        reserve(rows, item, len(rows[item]) // 6 + 4)
    row = grow(rows, item)
    pair = row[len(row) - 1]
    pair.item, pair.count = partner, change


@routine
def link_repeats(items: Array[int], marks: Array[int]) -> Array[int]:
    """For each place, the previous place of the same item, or NONE."""
    previous = empty(len(items), i4)
    for place in range(len(items)):
        previous[place] = NONE
        if items[place] != NONE:
            previous[place] = marks[items[place]] - 1
            marks[items[place]] = place + 1
    for item in items:
        if item != NONE:
            marks[item] = 0
    return previous


@routine
def count_pairs(
    rows: Rows[Pair],
    items: Array[int],
    previous: Array[int],
    start: int,
    window: int,
    sign: int,
    marks: Array[int],
    sums: Array[int],
) -> None:
    """Add, or retract, the pairs that first come within the window at `start` or later."""
    for place in range(start, len(items)):
        item = items[place]
        if item == NONE:
            continue
        nearest = max(0, place - window)
        partners = 0
        for near in range(nearest, place):
            partner = items[near]
            if partner != NONE and partner != item and not marks[partner]:
                marks[partner] = 1
                partners += 1
        # Strike out the partners that an earlier listen of the item has already met.
        earlier, seen_from = previous[place], place
        while partners and earlier != NONE:
            stop = min(seen_from, earlier + window + 1)
            seen_from = max(0, earlier - window)
            for near in range(seen_from, stop):
                if items[near] != NONE and marks[items[near]]:
                    marks[items[near]] = 0
                    partners -= 1
            earlier = previous[earlier]
        for near in range(nearest, place if partners else 0):
            partner = items[near]
            if partner != NONE and marks[partner]:
                marks[partner] = 0
                _add(rows, item, partner, sign, sums)
                _add(rows, partner, item, sign, sums)

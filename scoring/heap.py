"""The best few of many: by score, then by tiebreak."""

import numpy as np

from state.kernel import Array, Record, empty, f8, i4, i8, routine, unsigned

_BUCKETS = 512
_BUCKET_SHIFT = 47  # of a float's bits, which leaves 32 buckets to an octave


class Scored(Record):
    score: f8
    tiebreak: i8
    item: i8


@routine
def is_below(entry: Scored, score: float, tiebreak: int) -> bool:
    return entry.score < score or (entry.score == score and entry.tiebreak < tiebreak)


@routine
def _sink(
    heap: Array[Scored], place: int, size: int, score: float, tiebreak: int, item: int
) -> None:
    while 2 * place + 1 < size:
        left = 2 * place + 1
        right = min(left + 1, size - 1)
        child = left + is_below(heap[right], heap[left].score, heap[left].tiebreak)
        if not is_below(heap[child], score, tiebreak):
            break
        heap[place] = heap[child]
        place = child
    heap[place].score, heap[place].tiebreak, heap[place].item = score, tiebreak, item


@routine
def challenge(heap: Array[Scored], place: int, score: float, tiebreak: int, item: int) -> None:
    """Keep the better of an item and the one at a place in a full heap."""
    if is_below(heap[place], score, tiebreak):
        _sink(heap, place, len(heap), score, tiebreak, item)


@routine
def offer(heap: Array[Scored], size: int, score: float, tiebreak: int, item: int) -> int:
    """Keep the item if it is among the `len(heap)` best so far, and return the new size.

    The worst that is kept is `heap[0]`.
    """
    if size == len(heap):
        if size:
            challenge(heap, 0, score, tiebreak, item)
        return size
    place = size
    while place and not is_below(heap[(place - 1) // 2], score, tiebreak):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place].score, heap[place].tiebreak, heap[place].item = score, tiebreak, item
    return size + 1


@routine
def best_first(heap: Array[Scored], size: int) -> Array[Scored]:
    """Sort a heap in place."""
    for last in range(size - 1, 0, -1):
        score, tiebreak, item = heap[last].score, heap[last].tiebreak, heap[last].item
        heap[last] = heap[0]
        _sink(heap, 0, last, score, tiebreak, item)
    return heap[:size]


@routine
def bracket(scores: Array[float], count: int) -> tuple[float, float]:
    """For positive scores, a narrow range that holds the `count`-th largest, in linear time.

    Fewer than `count` are above the range. It is (0, 0) if there are no more than `count`.
    """
    if len(scores) <= count:
        return 0.0, 0.0
    bits = scores.view(np.int64)
    top = 0
    for place in range(len(bits)):
        top = max(top, bits[place])
    histogram = np.zeros(_BUCKETS, np.int32)
    for place in range(len(bits)):
        histogram[unsigned(min(_BUCKETS - 1, (top - bits[place]) >> _BUCKET_SHIFT))] += 1
    bucket, above = 0, 0
    while above + histogram[bucket] < count:
        above += histogram[bucket]
        bucket += 1
    high = top - (bucket << _BUCKET_SHIFT)
    low = 0 if bucket == _BUCKETS - 1 else max(0, high - (1 << _BUCKET_SHIFT) + 1)
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@routine
def leaders(scores: Array[float], count: int) -> Array[int]:
    """The places of about the `count` largest positive scores. Of near ties, the first win."""
    low, high = bracket(scores, count)
    places, room, taken = empty(count + 1, i4), count, 0
    for at in range(len(scores)):
        room -= scores[at] > high
    for at in range(len(scores)):
        close = (low <= scores[at]) & (scores[at] > 0) & (scores[at] <= high) & (room > 0)
        room -= close
        places[unsigned(taken)] = at
        taken += close | (scores[at] > high)
    return places[:taken]

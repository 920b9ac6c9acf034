"""Each fact's place in the log, as one number that every worker agrees on.

A stamp is the millisecond of the append, then the partition, then a turn within those. Stamps never
fall within a partition, whatever its broker's clock does.
"""

from typing import Any

import numpy as np
from msgspec import Struct

from state.kernel import Array, kernel

PARTITION_SHIFT = 11
TIME_SHIFT = 21
_LATEST_MS = (1 << 42) - 2
_TURNS = 1 << PARTITION_SHIFT
_WITHIN_MS = (1 << TIME_SHIFT) - 1


class Arrival(Struct, frozen=True):
    """Where and when the messages of a batch were appended."""

    # In Unix milliseconds: one for each message, or one for all.
    times: list[int]
    partition: int = 0
    # The log has no other partition, so nothing older can still be read.
    in_order: bool = True


# For facts from before the log's times, and where only their order matters.
OLDEST = Arrival([0])


@kernel
def stamp_all(times: Array[int], partition: int, last: int, own_turn: Array[bool]) -> np.ndarray:
    """The stamps that follow `last`. Late in a crowded millisecond, only `own_turn` ones differ."""
    stamps = np.empty(len(own_turn), np.int64)
    for at in range(len(stamps)):
        if own_turn[at] or last % _TURNS < _TURNS // 2:
            last += 1 if last % _TURNS < _TURNS - 1 else _WITHIN_MS + 2 - _TURNS
        time = min(max(0, times[min(at, len(times) - 1)]), _LATEST_MS)
        stamps[at] = last = max(last, time << TIME_SHIFT | partition << PARTITION_SHIFT)
    return stamps


def ties(stamp: Any, other: Any) -> Any:
    """Whether nothing tells which came first: one millisecond, and two partitions."""
    same_time = stamp >> TIME_SHIFT == other >> TIME_SHIFT
    return same_time & (stamp >> PARTITION_SHIFT != other >> PARTITION_SHIFT)


def partition_of(stamp: int) -> int:
    return (stamp & _WITHIN_MS) >> PARTITION_SHIFT


def end_of_millisecond(stamp: int) -> int:
    return stamp | _WITHIN_MS

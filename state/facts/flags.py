"""A report's `skipped` and `shuffle`, which share a byte. Each is 0, 1 or ABSENT."""

from state.kernel import int64, routine
from state.records import ArrivedPlay, TimelineEntry


@routine
def flags_of(play: ArrivedPlay) -> int:
    return (play.shuffle + 1) << 2 | play.skipped + 1


@routine
def skipped_of(entry: TimelineEntry) -> int:
    """What the player said. `counted_as` tells whether it is a skip."""
    return int64(entry.flags & 3) - 1


@routine
def shuffle_of(entry: TimelineEntry) -> int:
    return int64(entry.flags >> 2) - 1

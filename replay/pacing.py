"""Feed a log to a service at a multiple of real time."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from state.facts.batch import Plays

LARGEST_BATCH = 1000
# A silence is cut short once it has lasted both this long in the log and this long in the feed.
LOG_SILENCE, FEED_SILENCE = 1800, 10


def schedule(plays: Plays, speed: float) -> np.ndarray:
    """The seconds from the start of the feed at which each play of a sorted log is due."""
    times = plays.rows["played_at"].astype(np.int64)
    pauses = np.diff(times, prepend=times[:1]) / speed
    return np.minimum(pauses, max(LOG_SILENCE / speed, FEED_SILENCE)).cumsum()


def paced(
    plays: Plays,
    speed: float,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Plays]:
    """Yield plays as they fall due. A slow receiver gets larger batches, so delays don't add up."""
    due, start, sent = schedule(plays, speed), clock(), 0
    while sent < len(plays):
        sleep(max(0, due[sent] - (clock() - start)))
        ready = int(np.searchsorted(due, max(due[sent], clock() - start), "right"))
        end = min(ready, sent + LARGEST_BATCH)
        yield plays.take(slice(sent, end))
        sent = end

"""Sharing one event loop between requests and long work."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator

from state.steps import Job, paced

# How long after a request the next one is expected.
_BUSY_SECONDS = 2
# A request needs about this many turns of the loop from its socket to its reply's.
_TURNS = 12
# Requests are a crowd at 500 a second.
_CROWD, _CROWD_SECONDS = 50, 0.1


class Pacer:
    """While requests are arriving, long work goes in slices of about 1 ms with pauses between."""

    def __init__(self) -> None:
        # When the latest requests arrived, by `time.perf_counter`.
        self.arrivals = deque([-float("inf")] * _CROWD, maxlen=_CROWD)

    @property
    def busy(self) -> bool:
        return time.perf_counter() - self.arrivals[-1] < _BUSY_SECONDS

    @property
    def crowded(self) -> bool:
        return time.perf_counter() - self.arrivals[0] < _CROWD_SECONDS

    @property
    def slice_size(self) -> int:
        """How many plays to apply at once."""
        return 250 if self.busy else 2000

    async def give_way(self) -> None:
        """Let requests that have arrived go ahead, without ever leaving the processor idle."""
        for _ in range(_TURNS if self.busy else 1):
            await asyncio.sleep(0)

    async def run_in_turns[Result](self, job: Job[Result]) -> Result:
        """Do work that someone waits for, taking turns with requests."""
        steps = paced(job)
        try:
            while True:
                next(steps)
                await self.give_way()
        except StopIteration as end:
            return end.value

    async def run_in_background(self, steps: Iterator[None]) -> None:
        """Do work that is not urgent, leaving most of the time to requests if there are any."""
        for _ in steps:
            # A step sets off several times its own work in RocksDB's threads.
            await asyncio.sleep(0.06 if self.crowded else 0.004 if self.busy else 0)

"""Taking a topic's partitions in about the order in which their records were appended.

One that ran ahead would move the horizon past the others' plays, and a late play costs far more.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from topics.fetched import Fetched
from topics.log_reader import LogReader


class Interleaver:
    def __init__(self, reader: LogReader) -> None:
        self._reader = reader
        self._waiting: dict[int, deque[Fetched]] = defaultdict(deque)
        self._reached_ms = dict.fromkeys(reader.ends, 0)

    def turns(self, new: Iterable[Fetched]) -> Iterator[Fetched]:
        """Whose records to `take` next, until the partition that is furthest back needs a fetch."""
        reader, waiting = self._reader, self._waiting
        for fetched in new:
            waiting[fetched.partition].append(fetched)
        behind = set(filter(self._is_behind, reader.ends))
        while behind:
            oldest = min(behind, key=self._reached_ms.__getitem__)
            if not (theirs := waiting[oldest]):
                break
            yield theirs[0]
            if theirs[0].position == theirs[0].end:
                theirs.popleft()
            if not self._is_behind(oldest):
                behind.remove(oldest)
        reader.paused = {partition for partition, theirs in waiting.items() if theirs}

    def _is_behind(self, partition: int) -> bool:
        unfetched = self._reader.offsets.get(partition, 0) < self._reader.ends[partition]
        return unfetched or bool(self._waiting[partition])

    def take(self, fetched: Fetched, count: int) -> list[Any]:
        if records := fetched.take(count):
            self._reached_ms[fetched.partition] = records[-1].timestamp
        return records

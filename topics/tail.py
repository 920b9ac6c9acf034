"""Following requests or replies, whose older records nobody will miss.

Any producer can write to those topics, and one odd record would stop a library's consumer for
every caller: see `log_reader`.
"""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress

from topics.client_errors import Unavailable
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained
from topics.fetched import Fetched
from topics.log_reader import END, LogReader
from topics.positions import Offsets

_FETCH_BYTES = 8 * 2**20
_RETRY_SECONDS = 0.1
_LEADERLESS_SECONDS = 1


class Tail:
    """It outlasts leaders that move or fail, and a topic that is replaced. Close it afterwards.

    A partition without an offset, or whose offset is gone, is read from its oldest record.
    """

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        partitions: Collection[int],
        offsets: Offsets,
        committed_only: bool,
    ) -> None:
        self._cluster = cluster
        self._name = name
        self._partitions = partitions
        self._reader = LogReader(cluster, name, _FETCH_BYTES, committed_only)
        self._reader.offsets.update(offsets)
        self._identity: str | None = None
        self._next_look = 0.0
        self.close = self._reader.close
        # Why some records cannot be fetched now, if they cannot.
        self.trouble: str | None = None

    async def skip_to_end(self) -> None:
        """Wait for the leaders if need be, so give this a timeout."""
        while True:
            await self._look()
            with suppress(Unavailable), kafka_errors_explained(self._cluster.broker):
                self._reader.offsets.update(await self._reader.look_up(END))
            if len(self._reader.offsets) == len(self._partitions):
                return
            await asyncio.sleep(_RETRY_SECONDS)

    async def fetch(self) -> list[Fetched]:
        """The next records, or nothing after a short wait. It raises only BrokerRefusal."""
        try:
            with kafka_errors_explained(self._cluster.broker):
                if time.monotonic() >= self._next_look:
                    await self._look()
                fetched = await self._reader.fetch()
        except Unavailable as problem:
            self.trouble, self._next_look = str(problem), 0
            await asyncio.sleep(_RETRY_SECONDS)
            return []
        if not self._reader.failing:
            self.trouble = None
        return fetched

    async def _look(self) -> None:
        topic = (await self._cluster.ensure([self._name]))[self._name]
        if self._identity not in (None, topic.identity):
            self._reader.close()
            self._reader.offsets.clear()
        self._identity = topic.identity
        self._reader.read(topic, self._partitions)
        pause = float("inf") if all(topic.leaders) else _LEADERLESS_SECONDS
        self._next_look = time.monotonic() + pause

"""Taking this worker's share of the requests topic, and handing it to the recommend agent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord

from streamer.worker.plays_feed import RETRY_SECONDS
from streamer.worker.responder import Responder
from topics.client_errors import Unavailable
from topics.cluster import Cluster
from topics.connections import explained, started

log = logging.getLogger("segue")

# The least that a broker allows by default. A killed worker's share waits this long.
_SESSION_MS = 6000
_POLL_MS = 200


class RequestFeed:
    """A consumer of its own, so that a backlog of plays never stands before a request."""

    def __init__(
        self,
        cluster: Cluster,
        responder: Responder,
        recommend: Callable[[list[ConsumerRecord]], Awaitable[Any]],
        caught_up: asyncio.Event,
    ) -> None:
        self._caught_up = caught_up
        self._cluster = cluster
        self._responder = responder
        self._recommend = recommend
        self._stopping = False
        self.joined = asyncio.Event()

    def stop(self) -> None:
        """Make `run` answer what it has taken, leave the group and return."""
        self._stopping = True

    async def run(self) -> None:
        try:
            while not self._stopping:
                await self._caught_up.wait()
                try:
                    with explained(self._cluster.broker):
                        await self._take_share()
                except Unavailable as problem:
                    # The plays feed reports outages.
                    log.debug("Not taking requests: %s", problem)
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await self._responder.aclose()

    async def _take_share(self) -> None:
        await self._responder.connect()
        consumer = AIOKafkaConsumer(
            self._cluster.settings.requests_topic,
            group_id=self._cluster.settings.group,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            auto_commit_interval_ms=1000,
            session_timeout_ms=_SESSION_MS,
            heartbeat_interval_ms=500,
            metadata_max_age_ms=30_000,
            fetch_max_bytes=8 * 2**20,
            **self._cluster.options,
        )
        async with started(consumer):
            self.joined.set()
            while self._caught_up.is_set() and not self._stopping:
                if fetched := await consumer.getmany(timeout_ms=_POLL_MS):
                    await self._recommend([each for part in fetched.values() for each in part])

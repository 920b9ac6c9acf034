"""Sending replies, so that a topic that is missing delays no reply but its own."""

import asyncio
import logging
import time
from collections import defaultdict

from aiokafka.errors import KafkaError

from streamer.worker.metrics import Metrics
from topics.client_errors import BrokerRefusal
from topics.cluster import Cluster
from topics.errors import SegueError
from topics.writer import Record, Writer

log = logging.getLogger("segue")

_IDLE_TOPIC_SECONDS = 60
_MOST_HELD_BYTES = 32 * 2**20
_MOST_HELD_TOPICS = 1000


class Outbox:
    """A producer would wait for an unknown topic. Here replies are held while it is looked up."""

    def __init__(self, cluster: Cluster, metrics: Metrics) -> None:
        self._cluster = cluster
        self._metrics = metrics
        self._default = cluster.settings.replies_topic
        self._needed = {self._default, *cluster.settings.passing_topics}
        self._writer = Writer(cluster, self._default)
        self._last_used: dict[str, float] = {}
        self._held: dict[str, list[tuple[int, Record]]] = defaultdict(list)
        self._held_bytes = 0
        self._looking_up: asyncio.Task | None = None

    async def connect(self) -> None:
        await self._writer.partitions(self._default)

    def check_writable(self) -> None:
        """A private reply topic is its client's concern, but the others must take what is sent."""
        for topic in self._writer.forbidden & self._needed:
            raise BrokerRefusal(f"this Kafka account may not write to {topic}: grant it the ACLs")

    async def flush(self, seconds: float) -> None:
        """A flood of replies to missing topics is not waited out."""
        if self._looking_up is not None:
            await asyncio.wait([self._looking_up], timeout=seconds)
        async with asyncio.timeout(seconds):
            await self._writer.flush()

    async def aclose(self) -> None:
        if self._looking_up is not None:
            await self._looking_up
        await self._writer.close()

    async def send(self, topic: str, reply: Record, partition: int = 0) -> None:
        if self._writer.knows(topic):
            self._last_used[topic] = time.monotonic()
            await self._writer.send(topic, partition, reply)
            return
        if self._held_bytes > _MOST_HELD_BYTES or len(self._held) > _MOST_HELD_TOPICS:
            self._metrics.counts["replies_undelivered"] += 1
            return
        self._held[topic].append((partition, reply))
        self._held_bytes += len(reply[1])
        if self._looking_up is None or self._looking_up.done():
            self._looking_up = asyncio.create_task(self._release())

    async def _release(self) -> None:
        while self._held:
            held, self._held, self._held_bytes = self._held, defaultdict(list), 0
            try:
                for topic in await self._existing(list(held)):
                    for partition, reply in held[topic]:
                        await self._writer.send(topic, partition, reply)
                    del held[topic]
            except (SegueError, KafkaError) as problem:
                log.debug("Replies were dropped: %s", problem)
            self._metrics.counts["replies_undelivered"] += sum(map(len, held.values()))

    async def _existing(self, topics: list[str]) -> list[str]:
        if not (found := await self._cluster.describe(topics)):
            return []
        now = time.monotonic()
        self._last_used = {
            topic: when
            for topic, when in self._last_used.items()
            if when > now - _IDLE_TOPIC_SECONDS and self._writer.knows(topic)
        } | dict.fromkeys(found, now)
        await self._writer.track_only([self._default, *self._last_used])
        return [topic for topic in found if self._writer.knows(topic)]

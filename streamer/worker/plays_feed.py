"""Reading the whole plays topic, from the store's own position, into the ingest agent."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from state.batch import Batch, batch_of
from streamer.worker.rejections import Rejections
from streamer.worker.replica import Replica
from streamer.worker.resuming import resume_at
from topics.client_errors import Unavailable
from topics.cluster import PLAYS_CONFIG, Cluster, Topic
from topics.connections import explained, started
from topics.errors import InvalidMessage
from topics.messages import Message
from topics.positions import LogPosition, Offsets
from topics.validation import decode_message

log = logging.getLogger("segue")

RETRY_SECONDS = 0.5
_WATCH_SECONDS = 1
_POLL_MS = 200
# A worker that finds this many records waiting after an outage hands its requests to the others.
_FAR_BEHIND = 10_000


class PlaysFeed:
    """It has no consumer group: the position lives in the store, with the state that it gave."""

    def __init__(
        self,
        cluster: Cluster,
        replica: Replica,
        ingest: Callable[[Batch, LogPosition], Awaitable[Any]],
        rejections: Rejections,
        accept_gap: bool,
    ) -> None:
        self._cluster = cluster
        self._topic = cluster.settings.plays_topic
        self._replica = replica
        self._ingest = ingest
        self._rejections = rejections
        self._accept_gap = accept_gap
        self._ends: Offsets = {}
        # Why Kafka cannot be used now, if it cannot.
        self.outage: str | None = f"connecting to Kafka at {cluster.broker}"
        # Set once the worker has applied what the topic held, and is close behind its end.
        self.caught_up = asyncio.Event()

    @property
    def lag(self) -> int:
        offsets = self._replica.position.offsets
        return sum(max(0, end - offsets.get(partition, 0)) for partition, end in self._ends.items())

    async def run(self) -> None:
        reported = False
        async with aclosing(self._rejections):
            while True:
                try:
                    with explained(self._cluster.broker):
                        await self._follow(reported)
                    reported = False
                except Unavailable as problem:
                    if self.outage is None or not reported:
                        log.warning("Waiting for Kafka: %s", problem)
                    self.outage, reported = f"waiting for Kafka: {problem}", True
                    await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, after_outage: bool) -> None:
        """Read until the topic changes, or no longer holds the position."""
        topic = await self._describe()
        consumer = AIOKafkaConsumer(
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=4 * 2**20,
            fetch_max_bytes=16 * 2**20,
            **self._cluster.options,
        )
        async with started(consumer):
            partitions = await self._take_up(consumer, topic)
            if after_outage:
                log.info("Kafka is back")
            self.outage = None
            watching = asyncio.create_task(self._watch(topic))
            try:
                await self._read(consumer, partitions, watching)
                watching.result()
            except OffsetOutOfRangeError:
                await asyncio.sleep(RETRY_SECONDS)
            finally:
                watching.cancel()

    async def _describe(self) -> Topic:
        return (await self._cluster.ensure(self._cluster.settings.topics))[self._topic]

    async def _watch(self, topic: Topic) -> None:
        """Return when the topic gains partitions or is replaced. Raise when Kafka is away."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if await self._describe() != topic:
                return

    async def _take_up(self, consumer: Any, topic: Topic) -> list[TopicPartition]:
        partitions = [TopicPartition(self._topic, index) for index in range(topic.partitions)]
        starts = _by_index(await consumer.beginning_offsets(partitions))
        ends = _by_index(await consumer.end_offsets(partitions))
        oldest = LogPosition(self._topic, topic.identity, starts)
        position = resume_at(self._replica.position, oldest, ends, self._accept_gap)
        if not self._ends:
            await self._warn_of_config()
        self._ends, self._accept_gap = ends, False
        await self._ingest([], position)
        consumer.assign(partitions)
        for partition in partitions:
            consumer.seek(partition, position.offsets[partition.partition])
        if self.lag > _FAR_BEHIND:
            self.caught_up.clear()
            log.info("Catching up on %s records of %s", f"{self.lag:,}", self._topic)
        return partitions

    async def _warn_of_config(self) -> None:
        config = await self._cluster.config_of(self._topic)
        differences = [f"{k}={v}" for k, v in PLAYS_CONFIG.items() if config.get(k, v) != v]
        if differences:
            log.warning(
                "%s should have %s. Without that, a new worker may not find the whole history",
                self._topic,
                ", ".join(differences),
            )

    async def _read(
        self, consumer: Any, partitions: list[TopicPartition], watching: asyncio.Task
    ) -> None:
        replica, pacer = self._replica, self._replica.pacer
        goal, goal_set = dict(self._ends), time.monotonic()
        while not watching.done():
            if not self.caught_up.is_set() and replica.has_seen(goal):
                # More has arrived meanwhile. A stretch that took little time left little behind.
                if not self.lag or time.monotonic() - goal_set < _WATCH_SECONDS:
                    gc.freeze()
                    self.caught_up.set()
                goal, goal_set = dict(self._ends), time.monotonic()
            size = pacer.slice_size
            fetched = await consumer.getmany(timeout_ms=_POLL_MS, max_records=size)
            # Markers and aborted transactions take offsets too, so ask the consumer where it is.
            offsets = {}
            for partition in partitions:
                index = partition.partition
                offsets[index] = await consumer.position(partition)
                self._ends[index] = consumer.last_stable_offset(partition) or self._ends[index]
            if offsets != replica.position.offsets:
                messages = await self._checked(fetched)
                await self._ingest(batch_of(messages), replica.position.advanced(offsets))
                if len(messages) >= size // 2:
                    await pacer.give_way()

    async def _checked(self, fetched: dict[Any, list[ConsumerRecord]]) -> list[Message]:
        """The record's time is the clock, so every worker refuses the same plays, always."""
        messages, refused = [], []
        for records in fetched.values():
            for record in records:
                try:
                    messages.append(decode_message(record.value or b"", record.timestamp / 1000))
                except InvalidMessage as problem:
                    refused.append((record, str(problem)))
        if refused:
            await self._rejections.report(refused)
        return messages


def _by_index(offsets: dict[TopicPartition, int]) -> Offsets:
    return {partition.partition: offset for partition, offset in offsets.items()}

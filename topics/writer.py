"""Appending records to topics, one at a time or in bulk."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import TopicAuthorizationFailedError

from topics.cluster import Cluster
from topics.connections import started

# A key and a value.
Record = tuple[bytes | None, bytes]

_BATCH_BYTES = 500_000
# Fewer records than this share a batch with other callers' records.
_BULK = 32
# A send to a leader that has gone silent takes a whole timeout to fail.
_LEADERS_AGE_MS = 3000


class Writer:
    """A producer that connects when first used. Records keep their order within a partition.

    A retry can write a record twice. Applying a fact twice changes nothing, so it is not
    idempotent in Kafka's sense: that kind of producer never gives up on a broker that is down.
    """

    def __init__(self, cluster: Cluster, *topics: str) -> None:
        self._cluster = cluster
        self._topics = topics
        self._producer: Any = None
        self._connecting = asyncio.Lock()
        self._exits = AsyncExitStack()
        # The topics that the account has turned out not to be allowed to write.
        self.forbidden: set[str] = set()

    async def connect(self) -> None:
        async with self._connecting:
            if self._producer is None:
                await self._cluster.ensure(self._topics)
                producer = AIOKafkaProducer(
                    acks="all",
                    max_batch_size=_BATCH_BYTES,
                    metadata_max_age_ms=_LEADERS_AGE_MS,
                    **self._cluster.options,
                )
                self._cluster.take_over_look_ups(producer.client)
                self._producer = await self._exits.enter_async_context(started(producer))

    async def close(self) -> None:
        """Send what is waiting, if the broker is there to take it."""
        self._producer = None
        await self._exits.aclose()

    async def flush(self) -> None:
        """Wait until Kafka has taken, or refused, all that is queued now."""
        await self._producer.flush()

    async def partitions(self, topic: str) -> int:
        if self._producer is None:
            await self.connect()
        return len(await self._producer.partitions_for(topic))

    async def track_only(self, topics: Sequence[str]) -> None:
        """Learn where these topics are, and stop asking about any others."""
        self._producer.client.set_topics(topics)
        await self._producer.client.force_metadata_update()

    def knows(self, topic: str) -> bool:
        """Whether `send` can queue a record for this topic without waiting to find it."""
        return bool(self._producer.client.cluster.available_partitions_for_topic(topic))

    async def send(self, topic: str, partition: int, record: Record) -> asyncio.Future:
        """Queue one record on a connected writer. Nobody has to wait for the result."""
        sent = await self._producer.send(topic, record[1], record[0], partition)
        sent.add_done_callback(self._note_failure)
        return sent

    async def write(self, topic: str, partition: int, records: Sequence[Record]) -> int:
        """Append some records, and give the offset after the last once Kafka has them all."""
        if self._producer is None:
            await self.connect()
        if len(records) < _BULK:
            for sent in [await self.send(topic, partition, record) for record in records]:
                result = await sent
            return result.offset + 1
        done, in_flight = 0, None
        while done < len(records):
            batch = self._producer.create_batch()
            for at in range(done, len(records)):
                key, value = records[at]
                if batch.append(timestamp=None, key=key, value=value) is None:
                    break
            batch.close()
            done += batch.record_count()
            if in_flight is not None:
                await in_flight
            in_flight = await self._send_batch(batch, topic, partition)
        assert in_flight is not None
        return (await in_flight).offset + batch.record_count()

    async def _send_batch(self, batch: Any, topic: str, partition: int) -> Awaitable[Any]:
        sent = await self._producer.send_batch(batch, topic, partition=partition)
        # The producer's tasks need a few turns to put it on the wire while the next one is built.
        for _ in range(4):
            await asyncio.sleep(0)
        return sent

    def _note_failure(self, sent: asyncio.Future) -> None:
        error: Any = not sent.cancelled() and sent.exception()
        if isinstance(error, TopicAuthorizationFailedError):
            self.forbidden.update(error.args)

"""Writing in transactions that Kafka refuses once another worker has taken the writer's place."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer

from topics.cluster import Cluster
from topics.connections import started

# A key, and a value or None for a tombstone.
Record = tuple[bytes, bytes | None]
# Brokers take 1 MB in a batch by default.
RECORD_BYTES = 500_000
TRANSACTION_BYTES = 4 << 20
# Kafka compacts no segment until a later record has closed it, so even an idle worker writes.
IDLE_SECONDS = 3 * 3600
# After this long Kafka aborts a transaction, and readers get past that of a worker that died.
_TRANSACTION_SECONDS = 15
_LEADERS_AGE_MS = 30_000


class FencedWriter:
    def __init__(self, producer: Any) -> None:
        self._producer = producer

    async def commit(self, *writes: tuple[str, int, Iterable[Record]]) -> int:
        """Write records to topics' partitions, all or none. Gives the offset after the last.

        After a failure, which leaves it unknown whether they were written, open another writer.
        """
        producer = self._producer
        # This kind of producer never gives up by itself.
        async with asyncio.timeout(_TRANSACTION_SECONDS):
            await producer.begin_transaction()
            for topic, partition, records in writes:
                for batch in _batches(producer.create_batch, records):
                    # aiokafka would commit a transaction of which a batch has failed.
                    stored = await (await producer.send_batch(batch, topic, partition=partition))
            await producer.commit_transaction()
        return stored.offset + batch.record_count()


def _batches(create: Callable[[], Any], records: Iterable[Record]) -> Iterable[Any]:
    batch = create()
    for key, value in records:
        while batch.append(timestamp=None, key=key, value=value) is None:
            yield batch
            batch = create()
    if batch.record_count():
        yield batch


@asynccontextmanager
async def fenced_writer(cluster: Cluster, role: str) -> AsyncIterator[FencedWriter]:
    """Once it is open, the role's earlier writers can commit nothing, even if they were paused."""
    producer = AIOKafkaProducer(
        transactional_id=role,
        transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
        compression_type="lz4",
        max_batch_size=RECORD_BYTES,
        metadata_max_age_ms=_LEADERS_AGE_MS,
        **cluster.options,
    )
    cluster.take_over_look_ups(producer.client)
    async with started(producer):
        yield FencedWriter(producer)

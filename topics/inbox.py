"""Reading a reply topic, and handing each reply to the call that waits for it."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from topics.cluster import Cluster
from topics.connections import started


class Inbox:
    """A reply's key is its request's id, so other clients' replies are never parsed."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster = cluster
        self._topic = topic
        self._waiting: dict[bytes, asyncio.Future] = {}
        self._reading: asyncio.Task | None = None
        self._connecting = asyncio.Lock()
        self._exits = AsyncExitStack()

    def __len__(self) -> int:
        return len(self._waiting)

    async def connect(self) -> None:
        """Every reply that is written after this returns will be read."""
        if self._reading is not None and not self._reading.done():
            return
        async with self._connecting:
            if self._reading is not None and not self._reading.done():
                return
            await self.close()
            topic = (await self._cluster.ensure([self._topic]))[self._topic]
            consumer = AIOKafkaConsumer(enable_auto_commit=False, **self._cluster.options)
            partitions = [TopicPartition(self._topic, i) for i in range(len(topic.leaders))]
            await self._exits.enter_async_context(started(consumer))
            consumer.assign(partitions)
            for partition in partitions:
                await consumer.position(partition)
            self._reading = asyncio.create_task(self._read(consumer))

    async def close(self) -> None:
        if self._reading is not None:
            self._reading.cancel()
        await self._exits.aclose()

    async def receive(self, key: bytes, seconds: float) -> bytes | None:
        """The reply with this key, or None if it does not come in time."""
        loop = asyncio.get_running_loop()
        reply = self._waiting[key] = loop.create_future()
        timer = loop.call_later(seconds, self._deliver, key, None)
        try:
            return await reply
        finally:
            timer.cancel()
            del self._waiting[key]

    def _deliver(self, key: bytes, value: bytes | None) -> None:
        if (reply := self._waiting.get(key)) is not None and not reply.done():
            reply.set_result(value)

    async def _read(self, consumer: Any) -> None:
        try:
            while True:
                for records in (await consumer.getmany(timeout_ms=60_000)).values():
                    for record in records:
                        self._deliver(record.key, record.value)
        except KafkaError as error:
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_exception(error)

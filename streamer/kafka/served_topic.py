"""The log of served lists, in Kafka."""

import asyncio

from topics import limits
from topics.cluster import Cluster
from topics.connections import REQUEST_SECONDS
from topics.requests import to_json
from topics.served import Served
from topics.writer import Writer


class ServedTopic:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self._name, self._writer, self._turn = name, Writer(cluster, name), 0

    async def aclose(self) -> None:
        await self._writer.close()

    async def append(self, lists: list[Served]) -> None:
        # Over HTTP, a list can be longer than any record.
        records = [
            (it.list_id.encode(), value)
            for it in lists
            if len(value := to_json(it)) <= limits.MESSAGE_BYTES
        ]
        self._turn += 1
        async with asyncio.timeout(REQUEST_SECONDS):
            partition = self._turn % await self._writer.partitions(self._name)
            if records:
                await self._writer.write(self._name, partition, records)

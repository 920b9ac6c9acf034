"""Fetching a topic's committed records straight from its leaders.

aiokafka's consumer copies each record into a Python object, which costs as much as checking the
play. This uses its connections, requests and compiled record parser, and nothing above them.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.record.memory_records import MemoryRecords

from topics.client_errors import BrokerRefusal, Unavailable
from topics.cluster import Address, Cluster, Topic
from topics.positions import Offsets

OLDEST, END = -2, -1
_READ_COMMITTED = 1
_NOT_A_BROKER = -1
_WAIT_MS = 200
# A broker sends a larger batch of records whole.
_FETCH_BYTES = 2**20


class TopicChanged(Exception):
    """A leader has moved, or the topic no longer holds an offset. Look it up again."""


class Fetched(NamedTuple):
    partition: int
    # Each has `offset`, `timestamp` and `value`.
    records: Iterator[Any]
    # Markers and aborted transactions take offsets too, so this can lie past the last record.
    next_offset: int


class LogReader:
    """One reading of one topic, for as long as its leaders stay. Close it afterwards."""

    def __init__(self, cluster: Cluster, name: str, topic: Topic) -> None:
        self._cluster = cluster
        self._name = name
        self._leaders = topic.leaders
        # The partitions of each leader's connection.
        self._partitions: dict[Any, list[int]] = {}
        self._fetching: dict[Any, asyncio.Task] = {}
        # Where to fetch from, and where the committed records were last seen to end.
        self.offsets: Offsets = {}
        self.ends: Offsets = {}

    async def connect(self) -> None:
        led: dict[Address, list[int]] = defaultdict(list)
        for partition, leader in enumerate(self._leaders):
            if leader is None:
                raise Unavailable(f"{self._name}[{partition}] has no leader")
            led[leader].append(partition)
        for leader, partitions in led.items():
            self._partitions[await self._cluster.connect_to(leader)] = partitions
        self.ends = await self.look_up(END)

    def close(self) -> None:
        for task in self._fetching.values():
            if not task.cancel():
                task.exception()
        for connection in self._partitions:
            connection.close()

    async def look_up(self, which: int) -> Offsets:
        """Each partition's OLDEST or END offset."""
        offsets = {}
        for connection, partitions in self._partitions.items():
            asked = [(self._name, [(partition, which) for partition in partitions])]
            response = await connection.send(OffsetRequest(_NOT_A_BROKER, _READ_COMMITTED, asked))
            for partition, code, _, offset in response.topics[0][1]:
                self._check(code)
                offsets[partition] = offset
        return offsets

    async def fetch(self) -> list[Fetched]:
        """The next records, or nothing after a short wait."""
        self._ask()
        await asyncio.wait(self._fetching.values(), return_when=asyncio.FIRST_COMPLETED)
        answered = [connection for connection, task in self._fetching.items() if task.done()]
        responses = [self._fetching.pop(connection).result() for connection in answered]
        fetched = [each for response in responses for each in self._unpack(response)]
        if any(offset < self.ends[partition] for partition, offset in self.offsets.items()):
            # The broker can prepare the next records while these are applied.
            self._ask()
        return fetched

    def _ask(self) -> None:
        for connection, partitions in self._partitions.items():
            if connection not in self._fetching:
                # The broker fills a response in this order, so the partitions take turns to lead.
                partitions.append(partitions.pop(0))
                asked = [(self._name, [(p, self.offsets[p], _FETCH_BYTES) for p in partitions])]
                request = FetchRequest(_WAIT_MS, 1, _FETCH_BYTES, _READ_COMMITTED, asked)
                self._fetching[connection] = asyncio.ensure_future(connection.send(request))

    def _unpack(self, response: Any) -> Iterator[Fetched]:
        self._check(response.error_code)
        for _, partitions in response.topics:
            for partition, code, _, stable_end, _, aborted, _, data in partitions:
                self._check(code)
                self.ends[partition], first = stable_end, self.offsets[partition]
                batches, end = _committed(MemoryRecords(data or b""), aborted or [], first)
                if end > first:
                    self.offsets[partition] = end
                    yield Fetched(partition, _records_from(first, batches), end)

    def _check(self, code: int) -> None:
        if code:
            error = errors.for_code(code)
            if error.invalid_metadata or error is errors.OffsetOutOfRangeError:
                raise TopicChanged(error(self._name))
            raise error(self._name)


def _committed(data: Any, aborted: list[tuple[int, int]], end: int) -> tuple[list[Any], int]:
    """The batches that hold committed records, and the offset after the last batch of any kind.

    `aborted` has the producer and first offset of each aborted transaction. A marker ends it.
    """
    not_begun = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    batches = []
    while data.has_next():
        batch = data.next_batch()
        if not batch.validate_crc():
            raise BrokerRefusal(f"Kafka's copy of the plays is damaged at offset {end}: repair it")
        while not_begun and not_begun[-1][1] <= batch.base_offset:
            aborting.add(not_begun.pop()[0])
        if batch.is_control_batch:
            aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            batches.append(batch)
        end = batch.next_offset
    return batches, end


def _records_from(first: int, batches: list[Any]) -> Iterator[Any]:
    """A fetch starts with the whole batch that holds its offset."""
    return dropwhile(lambda record: record.offset < first, chain.from_iterable(batches))

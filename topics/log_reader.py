"""Fetching a topic's records straight from its leaders.

It uses only aiokafka's requests, since neither library's consumer reads all that a broker accepts,
and every worker must get past every record. aiokafka's raises on a header key that is not UTF-8.
confluent-kafka's reads only the first member of a gzip batch. Both fail on bytes after an lz4 frame
or on joined snappy streams, and drop a record whose offset in its batch is negative.

aiokafka's consumer also takes 1.5 µs more of processor time a play. confluent-kafka's takes
0.6 more, and 16 MB to install.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from topics.broker_connection import Address, BrokerConnection
from topics.client_errors import Unavailable
from topics.cluster import Cluster, Topic
from topics.fetched import Fetched
from topics.positions import Offsets

OLDEST, END = -2, -1
_NOT_A_BROKER = -1
_WAIT_MS = 200
_SILENCE_SECONDS = 1
# A broker sends a larger batch of records whole.
_PARTITION_BYTES = 2**20


class TopicChanged(Unavailable):
    """A leader has moved, or the topic no longer holds an offset. Look it up again."""


class LogReader:
    """Tell it what to `read`, and close it afterwards. It can be used on after a failure."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        fetch_bytes: int = _PARTITION_BYTES,
        committed_only: bool = True,
    ) -> None:
        self._cluster = cluster
        self._name = name
        self._fetch_bytes = fetch_bytes
        self._isolation = int(committed_only)
        # The partitions of each leader.
        self._partitions: dict[BrokerConnection, list[int]] = {}
        self._fetching: dict[BrokerConnection, asyncio.Task] = {}
        self._at_end: dict[int, float] = {}
        # Where to fetch from, by default the oldest record, and where the records last ended.
        self.offsets: Offsets = {}
        self.ends: Offsets = {}
        # No new fetch asks for these. Leave at least one.
        self.paused: set[int] = set()
        # The leaders whose last fetch failed.
        self.failing: set[BrokerConnection] = set()

    def read(self, topic: Topic, partitions: Iterable[int]) -> None:
        """Read those of these partitions that have a leader. Fetches that still fit go on."""
        led: dict[Address, list[int]] = defaultdict(list)
        for partition in sorted(partitions):
            if partition < len(topic.leaders) and (leader := topic.leaders[partition]):
                led[leader].append(partition)
        for connection, had in list(self._partitions.items()):
            if led.get(connection.address) == sorted(had):
                del led[connection.address]
            else:
                self._drop(connection)
        self._partitions |= {
            self._cluster.connection_to(leader): some for leader, some in led.items()
        }

    def close(self) -> None:
        for connection in list(self._partitions):
            self._drop(connection)

    def _drop(self, connection: BrokerConnection) -> None:
        if (task := self._fetching.pop(connection, None)) and not task.cancel():
            task.exception()
        del self._partitions[connection]
        self.failing.discard(connection)
        connection.close()

    async def look_up(self, which: int) -> Offsets:
        """Each partition's OLDEST or END offset."""
        offsets: Offsets = {}
        for connection, partitions in self._partitions.items():
            offsets |= await self._offsets_of(connection, partitions, which)
        return offsets

    async def _offsets_of(
        self, connection: BrokerConnection, partitions: list[int], which: int
    ) -> Offsets:
        asked = [(self._name, [(partition, which) for partition in partitions])]
        response = await connection.send(OffsetRequest(_NOT_A_BROKER, self._isolation, asked))
        offsets = {}
        for partition, code, _, offset in response.topics[0][1]:
            self._check(code)
            offsets[partition] = offset
        return offsets

    async def fetch(self) -> list[Fetched]:
        """The next records, or nothing after a short wait."""
        if not self._partitions:
            raise TopicChanged(f"{self._name} has no leader")
        if not any(task.done() for task in self._fetching.values()):
            self._ask()
            await asyncio.wait(
                self._fetching.values(), timeout=_SILENCE_SECONDS, return_when="FIRST_COMPLETED"
            )
        answered = [connection for connection, task in self._fetching.items() if task.done()]
        for connection in answered:
            # Before any offset moves, so that the other leaders' answers keep for the next call.
            if failure := self._fetching[connection].exception():
                del self._fetching[connection]
                self.failing.add(connection)
                raise failure
        self.failing.difference_update(answered)
        fetched = [
            f
            for connection in answered
            for f in self._unpack(*self._fetching.pop(connection).result())
        ]
        if any(each.end < self.ends[each.partition] for each in fetched):
            # The broker can prepare the next records while these are applied.
            self._ask()
        return fetched

    def _ask(self) -> None:
        for connection, partitions in self._partitions.items():
            if connection not in self._fetching and not self.paused.issuperset(partitions):
                # The broker fills a response in this order, so the partitions take turns to lead.
                partitions.append(partitions.pop(0))
                self._fetching[connection] = asyncio.create_task(
                    self._fetch_from(connection, [it for it in partitions if it not in self.paused])
                )

    async def _fetch_from(
        self, connection: BrokerConnection, partitions: list[int]
    ) -> tuple[float, list[Any]]:
        if unplaced := [partition for partition in partitions if partition not in self.offsets]:
            self.offsets.update(await self._offsets_of(connection, unplaced, OLDEST))
        asked = [(self._name, [(p, self.offsets[p], _PARTITION_BYTES) for p in partitions])]
        asked_at = time.monotonic()
        response = await connection.send(
            FetchRequest(_WAIT_MS, 1, self._fetch_bytes, self._isolation, asked)
        )
        self._check(response.error_code)
        answers = [answer for _, some in response.topics for answer in some]
        for partition, code, *_ in answers:
            if code == errors.OffsetOutOfRangeError.errno:
                del self.offsets[partition]
            self._check(code)
        return asked_at, answers

    def _unpack(self, asked_at: float, answers: list[Any]) -> Iterable[Fetched]:
        for partition, _, _, stable_end, _, aborted, _, data in answers:
            self.ends[partition] = stable_end
            if data:
                fetched = Fetched(partition, data, aborted or [], self.offsets[partition])
                fetched.absent_at = self._at_end.get(partition, fetched.absent_at)
                if fetched.end > fetched.position:
                    self.offsets[partition] = fetched.end
                    yield fetched
            if self.offsets[partition] >= stable_end:
                self._at_end[partition] = asked_at

    def _check(self, code: int) -> None:
        if code:
            error = errors.for_code(code)
            if error.invalid_metadata or error is errors.OffsetOutOfRangeError:
                raise TopicChanged(error(self._name))
            raise error(self._name)

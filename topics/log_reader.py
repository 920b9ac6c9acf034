"""Fetching a topic's records straight from its leaders.

aiokafka's consumer copies each record into a Python object, which costs as much as checking the
play, and it cannot get past a record that it fails to parse. This uses only its requests.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from topics.client_errors import Unavailable
from topics.cluster import Cluster, Topic
from topics.fetched import Fetched
from topics.link import Address, Link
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
        self._partitions: dict[Link, list[int]] = {}
        self._fetching: dict[Link, asyncio.Task] = {}
        self._at_end: dict[int, float] = {}
        # Where to fetch from, by default the oldest record, and where the records last ended.
        self.offsets: Offsets = {}
        self.ends: Offsets = {}
        # The leaders whose last fetch failed.
        self.failing: set[Link] = set()

    def read(self, topic: Topic, partitions: Iterable[int]) -> None:
        """Read those of these partitions that have a leader. Fetches that still fit go on."""
        led: dict[Address, list[int]] = defaultdict(list)
        for partition in sorted(partitions):
            if partition < len(topic.leaders) and (leader := topic.leaders[partition]):
                led[leader].append(partition)
        for link, had in list(self._partitions.items()):
            if led.get(link.address) == sorted(had):
                del led[link.address]
            else:
                self._drop(link)
        self._partitions |= {self._cluster.link_to(leader): some for leader, some in led.items()}

    def close(self) -> None:
        for link in list(self._partitions):
            self._drop(link)

    def _drop(self, link: Link) -> None:
        if (task := self._fetching.pop(link, None)) and not task.cancel():
            task.exception()
        del self._partitions[link]
        self.failing.discard(link)
        link.close()

    async def look_up(self, which: int) -> Offsets:
        """Each partition's OLDEST or END offset."""
        offsets: Offsets = {}
        for link, partitions in self._partitions.items():
            offsets |= await self._offsets_of(link, partitions, which)
        return offsets

    async def _offsets_of(self, link: Link, partitions: list[int], which: int) -> Offsets:
        asked = [(self._name, [(partition, which) for partition in partitions])]
        response = await link.send(OffsetRequest(_NOT_A_BROKER, self._isolation, asked))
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
        answered = [link for link, task in self._fetching.items() if task.done()]
        for link in answered:
            # Before any offset moves, so that the other leaders' answers keep for the next call.
            if failure := self._fetching[link].exception():
                del self._fetching[link]
                self.failing.add(link)
                raise failure
        self.failing.difference_update(answered)
        fetched = [f for link in answered for f in self._unpack(*self._fetching.pop(link).result())]
        if any(each.end < self.ends[each.partition] for each in fetched):
            # The broker can prepare the next records while these are applied.
            self._ask()
        return fetched

    def _ask(self) -> None:
        for link, partitions in self._partitions.items():
            if link not in self._fetching:
                # The broker fills a response in this order, so the partitions take turns to lead.
                partitions.append(partitions.pop(0))
                self._fetching[link] = asyncio.create_task(self._fetch_from(link, partitions))

    async def _fetch_from(self, link: Link, partitions: list[int]) -> tuple[float, list[Any]]:
        if unplaced := [partition for partition in partitions if partition not in self.offsets]:
            self.offsets.update(await self._offsets_of(link, unplaced, OLDEST))
        asked = [(self._name, [(p, self.offsets[p], _PARTITION_BYTES) for p in partitions])]
        asked_at = time.monotonic()
        response = await link.send(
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

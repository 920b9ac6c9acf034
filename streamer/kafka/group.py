"""A worker's place in Faust's consumer group, which shares out the requests and the shards."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError
from faust.exceptions import ConsumerNotStarted

from streamer.kafka.assignor import Assignor
from streamer.kafka.group_driver import GroupThread, Places, Transport
from streamer.kafka.shard_topics import ensure_shard_topics
from streamer.kafka.terms import Terms
from streamer.settings import Settings
from streamer.shards.holdings import Holdings
from streamer.worker.agents import AgentsOnly, FaustApp
from topics.client_errors import Unavailable
from topics.cluster import Cluster

Share = frozenset[TopicPartition]


class _WithConsumer(AgentsOnly):
    def kafka_consumer(self) -> list:
        return [self.app.consumer]


class GroupApp(FaustApp):
    """The app of a worker that has a broker."""

    BootStrategy = _WithConsumer

    def __init__(self, fail: Callable[[Any], None]) -> None:
        super().__init__(PartitionAssignor=Assignor)
        self._fail = fail

    async def crash(self, reason: BaseException) -> None:
        """After an error in a rebalance, Faust would stop its agents and leave the process up."""
        self._fail(reason)

    def _new_transport(self) -> Transport:
        return Transport([], self)


class Group:
    """Only a sharded worker has `holdings`. Its shards are its partitions of `passed_topic`."""

    def __init__(
        self, app: Any, cluster: Cluster, settings: Settings, holdings: Holdings | None
    ) -> None:
        self._cluster = cluster
        self._holdings = holdings
        self._topics = [cluster.settings.requests_topic]
        self._thread: GroupThread = app.consumer.thread
        self._assignor: Assignor = app.assignor
        self.terms = Terms(settings)
        self._assignor.name, self._assignor.is_member = self.terms.name, self._thread.is_member
        self._shards_file = settings.data / "last-shards"
        if holdings is not None:
            self._topics.append(cluster.settings.passed_topic)
            if self._shards_file.exists():
                self._assignor.last_shards = frozenset(self._shards_file.read_bytes())
        self._share: Share | None = None
        self._hand_over: Callable[[], Awaitable[None]] | None = None
        self.is_admitted = self._thread.is_admitted
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)

    @asynccontextmanager
    async def joined(
        self, session_seconds: int, hand_over: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """A rebalance waits for `hand_over`, which may still commit."""
        if self._holdings is not None:
            await ensure_shard_topics(self._cluster)
        thread, self._hand_over = self._thread, hand_over
        await thread.run(
            thread.join(self._cluster.for_another_loop(), self._topics, session_seconds)
        )
        try:
            yield
        finally:
            self._share = self._hand_over = None
            await thread.run(thread.leave())

    def share(self) -> Share | None:
        """A new object after each rebalance, and None during one. It raises the group's errors."""
        self._thread.check_errors()
        return self._share

    def give_up_shards(self) -> None:
        if self._holdings is not None:
            self._holdings.assign(frozenset())

    async def committed(self, share: Share, seconds: float) -> Places:
        return await self._ask(self._thread.committed(share), seconds)

    async def commit(self, offsets: Places, seconds: float) -> None:
        await self._ask(self._thread.commit_places(offsets), seconds)

    async def _ask(self, work: Any, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):
                return await self._thread.run(work)
        except ConsumerNotStarted, IllegalStateError:
            self._thread.check_errors()
            raise Unavailable("the group has shared the requests out again") from None

    async def _on_revoked(self, *_: object, **__: object) -> None:
        self._share = None
        if self._hand_over is not None:
            await self._hand_over()

    async def _on_assigned(self, _: object, assigned: set, **__: object) -> None:
        if self._hand_over is None:
            return
        self._share = frozenset([TopicPartition(*place) for place in assigned])
        if self._holdings is not None:
            topic = self._cluster.settings.passed_topic
            shards = frozenset(place.partition for place in assigned if place.topic == topic)
            self._holdings.assign(shards)
            if shards != self._assignor.last_shards:
                self._assignor.last_shards = shards
                # A byte for each. It is only a wish, so a torn or missing file does no harm.
                with suppress(OSError):
                    self._shards_file.write_bytes(bytes(shards))

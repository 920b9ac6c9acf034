"""Faust's Kafka driver, cut down to taking part in the group.

Its own thread joins once, when the app starts, and any error from Kafka crashes the app. This one
joins when it is told to, reports what went wrong, and fetches nothing.
"""

import asyncio
from collections.abc import Collection, Coroutine
from contextlib import closing
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.transport.drivers import aiokafka as driver

from topics.cluster import Cluster
from topics.connections import started

# A rebalance waits this long for a member, however long its session is.
REBALANCE_SECONDS = 6
_POLL_MS = 500
Places = dict[TopicPartition, int]


class _Member(AIOKafkaConsumer):
    @property
    def client(self) -> Any:
        return self._client


class _Listener(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Any) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)


class GroupThread(driver.AIOKafkaConsumerThread):
    """Give its coroutines to `run`."""

    _consumer: Any

    async def on_start(self) -> None:
        """The worker has yet to catch up."""

    async def _keepalive2(self) -> None:
        """It only logs an error after the whole process has been paused."""

    async def run[Result](self, work: Coroutine[Any, Any, Result]) -> Result:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.thread_loop))

    async def join(self, cluster: Cluster, topics: Collection[str], session_seconds: int) -> None:
        self._membership = asyncio.create_task(self._take_part(cluster, topics, session_seconds))

    async def leave(self) -> None:
        self._membership.cancel()
        await asyncio.gather(self._membership, return_exceptions=True)

    def check_errors(self) -> None:
        if self._membership.done():
            self._membership.result()

    async def _take_part(self, cluster: Cluster, topics: Collection[str], seconds: int) -> None:
        member = _Member(
            group_id=cluster.settings.group,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=seconds * 1000,
            rebalance_timeout_ms=REBALANCE_SECONDS * 1000,
            heartbeat_interval_ms=500,
            metadata_max_age_ms=30_000,
            enable_auto_commit=False,
            **cluster.options,
        )
        cluster.take_over_look_ups(member.client)
        try:
            with closing(cluster):
                async with started(member):
                    self._consumer = member
                    member.subscribe(list(topics), listener=self._rebalance_listener)
                    while True:
                        # Every partition is paused, so this only raises the group's errors.
                        await member.getmany(timeout_ms=_POLL_MS)
        finally:
            self._consumer = None

    async def committed(self, places: Collection[TopicPartition]) -> Places:
        found = await self._ensure_consumer()._coordinator.fetch_committed_offsets(places)
        return {place: commit.offset for place, commit in found.items()}

    async def commit_places(self, offsets: Places) -> None:
        await self._ensure_consumer().commit(offsets)

    def is_admitted(self) -> bool:
        """Whether a coordinator has accepted this member, though it may have no share yet."""
        group = (member := self._consumer) and member._coordinator
        return bool(group and group.coordinator_id is not None and group.member_id)

    def is_member(self) -> bool:
        """Whether it has been in every rebalance since its last assignment."""
        return self._ensure_consumer()._coordinator.generation > 0

    def assignment(self) -> set:
        """Faust reads nothing, so it has nothing to pause, watch or commit."""
        return set()


class _Consumer(driver.Consumer):
    RebalanceListener = _Listener

    def _new_consumer_thread(self) -> GroupThread:
        self.thread = GroupThread(self, loop=self.loop, beacon=self.beacon)
        return self.thread


class Transport(driver.Transport):
    Consumer = _Consumer

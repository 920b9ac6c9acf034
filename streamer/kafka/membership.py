"""A worker's place in the consumer group that shares the requests out."""

from typing import Any

from aiokafka import TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState

from topics.cluster import Cluster
from topics.positions import Offsets

# A rebalance waits this long for a member, however long its session is.
REBALANCE_SECONDS = 6


class Membership:
    """The group's half of aiokafka's consumer: it joins, and commits what is marked as `taken`."""

    def __init__(self, cluster: Cluster, session_seconds: int) -> None:
        self._group, self._topic = cluster.settings.group, cluster.settings.requests_topic
        self._session_seconds = session_seconds
        self.client = AIOKafkaClient(metadata_max_age_ms=30_000, **cluster.options)
        cluster.take_over_look_ups(self.client)
        self._state = SubscriptionState()
        self._state.subscribe({self._topic})
        self._state.register_fetch_waiters(set())
        self._coordinator: Any = None

    async def start(self) -> None:
        await self.client.bootstrap()
        await self.client.add_topic(self._topic)
        self._coordinator = GroupCoordinator(
            self.client,
            self._state,
            group_id=self._group,
            session_timeout_ms=self._session_seconds * 1000,
            rebalance_timeout_ms=REBALANCE_SECONDS * 1000,
            heartbeat_interval_ms=500,
            auto_commit_interval_ms=1000,
            # Its own fetcher is not there to show that the member is at work.
            max_poll_interval_ms=float("inf"),
        )

    async def stop(self) -> None:
        if self._coordinator is not None:
            await self._coordinator.close()

    @property
    def is_admitted(self) -> bool:
        """Whether a coordinator has accepted this member, though it may have no share yet."""
        return self._coordinator.coordinator_id is not None and bool(self._coordinator.member_id)

    def share(self) -> Any:
        """A new object after each rebalance, and None during one. It raises the group's errors."""
        self._coordinator.check_errors()
        return None if self._state.reassignment_in_progress else self._state.subscription.assignment

    async def committed(self, share: Any) -> Offsets:
        found = await self._coordinator.fetch_committed_offsets(share.tps)
        return {place.partition: commit.offset for place, commit in found.items()}

    def taken(self, partition: int, offset: int) -> None:
        self._state.seek(TopicPartition(self._topic, partition), offset)

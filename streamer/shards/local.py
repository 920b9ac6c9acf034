"""A sharded worker's own store and place in the log, as the tasks of its shards use them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from state.steps import Steps, paced
from streamer.shards.partition import bounds_of
from streamer.worker.backlog import Backlog
from streamer.worker.replica import Replica
from topics.client_errors import Overloaded, Unavailable
from topics.cluster import Cluster
from topics.connections import kafka_errors_explained

log = logging.getLogger("segue")

_RETRY_SECONDS = 0.5
_AGEING_SECONDS = 0.02
_READING_SECONDS = 3600


class Local:
    def __init__(self, cluster: Cluster, replica: Replica, backlog: Backlog) -> None:
        durable = replica.durable
        assert durable.shards is not None
        self.cluster, self.durable, self.shards = cluster, durable, durable.shards
        self.state, self.pacer = durable.engine.state, replica.pacer
        self._replica, self.caught_up = replica, backlog.caught_up

    async def run(self, job: Steps, aged: bool = False) -> None:
        """Take a job's steps between batches, and commit each. It is safe to cancel.

        A job that changes pasts must be `aged`: it then waits while any play is overdue.
        """
        steps, state = paced(job), self.state
        while True:
            while state.busy or (aged and state.is_overdue):
                await asyncio.sleep(_AGEING_SECONDS if aged and state.is_overdue else 0)
            if not self.durable.change_past(steps):
                return
            await self.pacer.give_way()

    async def reach_end_of_log(self) -> None:
        """Then this worker has read all that any other had, and so knows of their forgets."""
        await self.caught_up.wait()
        ends = await bounds_of(self.cluster, self.cluster.settings.plays_topic)
        await self._replica.wait_until_seen(ends, _READING_SECONDS)


async def keep_trying(cluster: Cluster, what: str, work: Callable[[], Awaitable[None]]) -> None:
    """Start again after an outage, or after being fenced. The plays feed reports outages."""
    while True:
        try:
            with kafka_errors_explained(cluster.broker):
                return await work()
        except (Unavailable, Overloaded) as problem:
            log.debug("%s starts again: %s", what, problem)
            await asyncio.sleep(_RETRY_SECONDS)

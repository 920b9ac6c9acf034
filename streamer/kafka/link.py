"""All of a worker's dealings with Kafka, started and stopped in the right order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from streamer.kafka.courier import Courier
from streamer.kafka.group import Group
from streamer.kafka.outbox import Outbox
from streamer.kafka.plays_feed import PlaysFeed
from streamer.kafka.publisher import KafkaPublisher
from streamer.kafka.rejections import Rejections
from streamer.kafka.request_feed import RequestFeed
from streamer.kafka.responder import Responder
from streamer.settings import Settings
from streamer.shards.holdings import Holdings
from streamer.shards.local import Local
from streamer.worker.agents import Agent, FaustApp
from streamer.worker.answering import Answerer
from streamer.worker.backlog import Backlog
from streamer.worker.lifetime import Lifetime
from streamer.worker.metrics import Metrics
from streamer.worker.replica import Replica
from topics.client import Client
from topics.cluster import Cluster

_PUBLISH_SECONDS = 8
_DRAIN_SECONDS = 4


class KafkaLink:
    def __init__(
        self,
        settings: Settings,
        app: FaustApp,
        ingest: Agent,
        answerer: Answerer,
        replica: Replica,
        backlog: Backlog,
        metrics: Metrics,
        lifetime: Lifetime,
    ) -> None:
        assert settings.broker
        self._backlog = backlog
        self._lifetime = lifetime
        self._drain_seconds = settings.after_timeout + _DRAIN_SECONDS
        # They all share it, so that each knows of every broker that any has seen.
        self._cluster = cluster = Cluster(settings.broker, settings.kafka)
        self._client = Client(cluster, settings.kafka, timeout=_PUBLISH_SECONDS)
        self.publisher = KafkaPublisher(replica, backlog, self._client)
        rejections = Rejections(cluster, metrics.counts, settings.kafka.plays_topic)
        self._plays = PlaysFeed(cluster, replica, backlog, ingest, rejections, settings.accept_gap)
        self.holdings = (
            Holdings(Local(cluster, replica, backlog), lifetime) if settings.sharded else None
        )
        self._outbox = Outbox(cluster, metrics)
        self._responder = Responder(settings, answerer, self._outbox, metrics)
        recommend = Agent(app, "recommend", self._responder.respond, lifetime.fail)
        self._group = group = Group(app, cluster, settings, self.holdings)
        self._requests = RequestFeed(
            cluster, group, backlog, self._outbox, self._responder, recommend
        )
        if self.holdings:
            metrics.snapshot_offsets = self.holdings.snapshot_offsets
            wait = settings.after_timeout
            answerer.courier = Courier(cluster, self.holdings, self._outbox, metrics, wait)
        self._courier = answerer.courier

    def why_not_ready(self, is_starting: bool = False) -> str | None:
        reason = self._backlog.why_not_ready() or self._requests.why_not_ready()
        # Later, a dead worker's shards would make all the others unready at once.
        if is_starting and self.holdings:
            return reason or self.holdings.why_not_ready()
        return reason

    def gauges(self) -> dict[str, float]:
        return self.holdings.gauges() if self.holdings else {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = self._lifetime.task
        try:
            async with (
                task(self._follow_plays()),
                self.holdings.running() if self.holdings else nullcontext(),
                task(self._answer_requests()) as answering,
            ):
                yield
                self._requests.stop()
                if self.why_not_ready() is None:
                    await asyncio.wait([answering], timeout=self._drain_seconds)
        finally:
            if self._courier:
                await self._courier.aclose()
            await self._client.stop()

    async def _follow_plays(self) -> None:
        # Joining would show it too, but only after catching up.
        await self._group.terms.check(self._cluster)
        await self._plays.run()

    async def _answer_requests(self) -> None:
        try:
            await self._requests.run()
        finally:
            await self._responder.finish_waiting_requests()
            await self._outbox.aclose()

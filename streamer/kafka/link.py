"""All of a worker's dealings with Kafka, started and stopped in the right order."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from streamer.kafka.outbox import Outbox
from streamer.kafka.plays_feed import PlaysFeed
from streamer.kafka.rejections import Rejections
from streamer.kafka.request_feed import RequestFeed
from streamer.kafka.responder import Responder
from streamer.worker.app import Agent
from topics.client import Client
from topics.client_errors import Unavailable
from topics.cluster import Cluster
from topics.messages import Message

if TYPE_CHECKING:
    from streamer.worker.service import Service

_PUBLISH_SECONDS = 8
_DRAIN_SECONDS = 4


class KafkaLink:
    def __init__(self, service: "Service", broker: str) -> None:
        settings = service.settings
        self._service = service
        # They all share it, so that each knows of every broker that any has seen.
        cluster = Cluster(broker, settings.kafka)
        self._client = Client(cluster, settings.kafka, timeout=_PUBLISH_SECONDS)
        rejections = Rejections(cluster, service.meter)
        self.plays = PlaysFeed(
            cluster, service.replica, service.ingest, rejections, settings.accept_gap
        )
        responder = Responder(service, Outbox(cluster, service.meter))
        recommend = Agent(service.app, "recommend", responder.respond, service.fail)
        self._requests = RequestFeed(cluster, responder, recommend, self.plays)

    def readiness(self) -> str | None:
        if self.plays.outage is not None:
            return self.plays.outage
        if not self.plays.caught_up.is_set():
            return f"catching up, {self.plays.lag:,} records behind"
        return self._requests.readiness()

    async def publish(self, messages: Iterable[Message]) -> str:
        if self.plays.outage is not None:
            raise Unavailable(self.plays.outage)
        return await self._client.publish(messages)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = self._service.task
        try:
            async with task(self.plays.run()), task(self._requests.run()) as taking:
                yield
                self._requests.stop()
                if self.readiness() is None:
                    patience = self._service.settings.after_timeout + _DRAIN_SECONDS
                    await asyncio.wait([taking], timeout=patience)
        finally:
            await self._client.stop()
